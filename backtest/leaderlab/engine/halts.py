"""An asset with no price for long is closed at its last one. If prices return, nobody could have made that sale.

It is then undone. The shares come back, and the account gives up the part of its equity that the proceeds had become.
"""

from typing import NamedTuple

from leaderlab.core.arrays import Floats
from leaderlab.kernels import inlined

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
def note_closing(closed: Floats, bar: int, shares: float, price: float, part: float, equity: float) -> None:
    closed[BAR], closed[SHARES], closed[PRICE], closed[TIED_UP], closed[PART] = bar, shares, price, part * equity, part


@inlined
def reopen(closed: Floats, asset: int, price: float, equity: float) -> tuple[float, float, float]:
    """Undo an asset's sale. Returns its shares, what the proceeds had earned, and the gain in equity."""
    bar, shares, part = closed[asset, BAR], closed[asset, SHARES], closed[asset, PART]
    earned = part * equity - closed[asset, TIED_UP]
    gain = shares * (price - closed[asset, PRICE]) - earned
    closed[asset, SHARES] = 0.0
    for other in closed:
        if other[SHARES] and other[BAR] >= bar:
            real = 1.0 - part if other[BAR] > bar else 1.0  # the rest was bought with these proceeds
            other[SHARES] *= real
            other[TIED_UP] *= real
            other[PART] *= real * equity / (equity + gain)
    return shares, earned, gain
