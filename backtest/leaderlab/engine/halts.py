"""An asset with no price for long is closed at its last one. If prices return, nobody could have made that sale.

It is then undone. The shares come back, and the account gives up the part of its equity that the proceeds had become.
"""

from typing import NamedTuple

from leaderlab.kernels import inlined, larger, where
from leaderlab.kernels.lanes import Row, Table, Value

# For each closed asset: the bar, the shares, their price, the equity that they tied up, and its share today.
BAR, SHARES, PRICE, TIED_UP, PART, CLOSED_FIELDS = range(6)


class Halt(NamedTuple):
    asset: int
    closed: int
    reopened: int
    shares: float
    earned: float
    """What the proceeds had seemed to earn in between, which is taken back."""


@inlined
def money_at_work(gross: Value, equity: Value, cap: float) -> Value:
    """What a closed holding is a part of."""
    return larger(gross, equity * min(cap, 1.0))


@inlined
def note_closing(closed: Row, bar: int, shares: Value, price: Value, part: Value, equity: Value) -> None:
    closed[BAR], closed[SHARES], closed[PRICE], closed[TIED_UP], closed[PART] = bar, shares, price, part * equity, part


@inlined
def reopen(closed: Table, asset: int, price: float, equity: Value) -> tuple[Value, Value, Value]:
    """Undo an asset's sale. Returns its shares, what the proceeds had earned, and the gain in equity."""
    bar, shares, part = closed[asset, BAR], closed[asset, SHARES], closed[asset, PART]
    earned = part * equity - closed[asset, TIED_UP]
    gain = shares * (price - closed[asset, PRICE]) - earned
    closed[asset, SHARES] = closed[asset, TIED_UP] = closed[asset, PART] = 0.0
    for i in range(len(closed)):
        other = closed[i]
        real = where(other[BAR] > bar, 1.0 - part, 1.0)  # the rest was bought with these proceeds
        other[SHARES] *= real
        other[TIED_UP] *= real
        other[PART] *= where(other[BAR] >= bar, real * equity / (equity + gain), 1.0)
    return shares, earned, gain
