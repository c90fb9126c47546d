"""Operations on one step's row of values, one for each expert."""

from leaderlab.kernels.compiled import inlined
from leaderlab.kernels.lanes import Row, Value, larger, smaller, where


@inlined
def extremes(values: Row) -> tuple[Value, Value]:
    """The least and the largest."""
    low = high = values[0]
    for i in range(1, len(values)):
        low, high = smaller(values[i], low), larger(values[i], high)
    return low, high


@inlined
def mix(weights: Row, values: Row) -> Value:
    """The weighted mean, kept within the values' range so that rounding makes no regret out of a tie."""
    low = high = values[0]
    total = weights[0] * low
    for i in range(1, len(values)):
        total += weights[i] * values[i]
        low, high = smaller(values[i], low), larger(values[i], high)
    return smaller(high, larger(low, total))


@inlined
def normalise(weights: Row) -> None:
    """Scale to a sum of 1, in place. Weights that are all zero become even."""
    total = weights[0]
    for i in range(1, len(weights)):
        total += weights[i]
    for i in range(len(weights)):
        weights[i] = where(total == 0, 1 / len(weights), weights[i] / total)


@inlined
def copy(source: Row, target: Row) -> None:
    for i in range(len(target)):
        target[i] = source[i]
