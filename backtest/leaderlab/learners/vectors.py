"""Small operations on one step's vectors that the rules share."""

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined


@inlined
def extremes(values: Floats) -> tuple[float, float]:
    low = high = values[0]
    for i in range(1, len(values)):
        low = min(low, values[i])
        high = max(high, values[i])
    return low, high


@inlined
def mixed_gain(weights: Floats, gains: Floats) -> float:
    """p·g, kept within the gains' range so that rounding makes no regret out of a tie."""
    total = 0.0
    low = high = gains[0]
    for i in range(len(gains)):
        total += weights[i] * gains[i]
        low = min(low, gains[i])
        high = max(high, gains[i])
    return float(min(max(total, low), high))


@inlined
def normalise(weights: Floats) -> None:
    """Scale to a sum of 1. Weights that are all zero become even."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    for i in range(len(weights)):
        weights[i] = weights[i] / total if total != 0 else 1 / len(weights)


@inlined
def advance_standings(standings: Floats, gains: Floats, high: float) -> float:
    """Add a step whose largest gain is `high` to the standings, G − max G.

    Returns how far the growth of max G fell short of `high`. Standings keep their precision where
    the totals themselves are huge.
    """
    for i in range(len(gains)):
        standings[i] += gains[i] - high
    _, top = extremes(standings)
    for i in range(len(gains)):
        standings[i] -= top
    return -top
