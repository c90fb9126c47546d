"""Which orders are worth placing: the no-trade band, and what gives way at the cap. Amounts are in money."""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.broker import ROUNDING, Tariff, kept, linear_cost
from leaderlab.kernels import anywhere, inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.lanes import Mask, Row, Value

HALF_WIDTH, LEAST_ORDER = range(2)
"""The columns of a bar's bands, in shares of the equity."""
_DEEPEST_CUT = 2.0  # in least orders
_SLACKS = (1.0, 0.5, 0.25, 0.125, 0.0)


@inlined
def _exposures(held: Floats, wanted: Floats) -> tuple[float, float]:
    """The gross value that is kept, and that which the orders add."""
    stay, added = 0.0, 0.0
    for i in range(len(held)):
        base = kept(held[i], wanted[i])
        stay, added = stay + abs(base), added + abs(wanted[i] - base)
    return stay, added


@step_kernel
def _fit_cap(held: Floats, weights: Floats, bands: Floats, equity: float, leverage: float, wanted: Floats) -> None:
    """Cut the orders that add exposure, and if that is not enough, every holding whose weight is not NaN."""
    stay, added = _exposures(held, wanted)
    room = leverage * equity - stay
    if added <= room + ROUNDING * equity:
        return
    free = 0.0
    for i in range(len(held)):
        base = kept(held[i], wanted[i])
        cut = base + (wanted[i] - base) * (room / added if room > 0 else 0.0)
        wanted[i] = where(abs(cut - held[i]) < equity * bands[i, LEAST_ORDER], base, cut)
        free += where(np.isnan(weights[i]), 0.0, abs(base))
    if room < -ROUNDING * equity:
        for i in range(len(held)):
            wanted[i] *= where(np.isnan(weights[i]), 1.0, larger(1.0 + room / free, 0.0))


@inlined
def _is_crowded_out(held: Floats, bands: Floats, equity: float, leverage: float, wanted: Floats) -> bool:
    """Whether the holdings pass the cap, or it would take so much from an order that the rules are not followed."""
    stay, added = _exposures(held, wanted)
    room = leverage * equity - stay
    if added <= room + ROUNDING * equity:
        return False
    if room < -ROUNDING * equity:
        return True
    lost, is_deep = 1.0 - room / added, False
    for i in range(len(held)):
        is_deep |= lost * abs(wanted[i] - kept(held[i], wanted[i])) > _DEEPEST_CUT * equity * bands[i, LEAST_ORDER]
    return is_deep


@step_kernel
def band_orders(
    held: Floats, weights: Floats, bands: Floats, equity: float, leverage: float, long_only: bool, wanted: Floats
) -> None:
    """The values to hold, before costs. An asset whose weight is NaN cannot be traded.

    Holdings a little above their targets can use up the cap between them. Their bands then narrow until there is room.
    """
    for slack in _SLACKS:
        for i in range(len(held)):
            target = equity * weights[i]
            unit = equity * where(abs(held[i]) > abs(target), slack, 1.0)
            half, least = unit * bands[i, HALF_WIDTH], unit * bands[i, LEAST_ORDER]
            edge = smaller(target + half, larger(target - half, held[i]))
            if long_only and held[i] < 0:
                edge, least = larger(edge, 0.0), 0.0
            wanted[i] = where(np.isnan(target) | (abs(edge - held[i]) < least), held[i], edge)
        if not _is_crowded_out(held, bands, equity, leverage, wanted):
            break
    _fit_cap(held, weights, bands, equity, leverage, wanted)


@step_kernel
def fill_within_cap(held: Row, equity: Value, leverage: float, tariff: Tariff, wanted: Row) -> Mask:
    """After a gap, orders that add exposure may fill only in part. Returns whether they fill at all."""
    room, needed = leverage * equity, 0.0
    for i in range(len(held) * (leverage < np.inf)):
        base = kept(held[i], wanted[i])
        room -= abs(base) + leverage * linear_cost(base - held[i], i, tariff)
        needed += abs(wanted[i] - base) + leverage * linear_cost(wanted[i] - base, i, tariff)
    has_room = room > ROUNDING * equity
    for i in range(len(held) * anywhere(needed > room)):
        base = kept(held[i], wanted[i])
        wanted[i] = where(needed > room, base + (wanted[i] - base) * where(has_room, room / needed, 0.0), wanted[i])
    return ((needed > 0) | (leverage == np.inf)) & has_room
