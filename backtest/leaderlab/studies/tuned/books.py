"""The accounts of the default pair, momentum and contrarian, for a path in each lane.

A tuned kernel asks for a step, decides its weight from earlier steps alone, and settles.
"""

from typing import NamedTuple

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined
from leaderlab.markets.batches.lanes import Lanes, filled, larger, load, store
from leaderlab.studies.record import BEST_GAIN, BREACH, COSTS, FIGURES, GAIN, REGRET, REGRET_BOUND, VOLUME

_FIGURES = len(FIGURES)


class Step(NamedTuple):
    costly: bool
    level: Lanes
    """Momentum's shares. Contrarian holds the opposite."""
    raising: Lanes
    lowering: Lanes
    momentum_toll: Lanes
    contrarian_toll: Lanes
    gross: Lanes
    """Momentum's gain before its toll. This and the rest are not known when the weight is decided."""
    momentum: Lanes
    contrarian: Lanes
    half_spread: Lanes


class Books(NamedTuple):
    level: Lanes
    position: Lanes
    momentum: Lanes
    contrarian: Lanes
    mixed: Lanes
    """Σp·g: the gain that the learner's own bound speaks of."""
    gain: Lanes
    costs: Lanes
    volume: Lanes
    bound: Lanes
    breach: Lanes


@inlined
def toll(change: Lanes, raising: Lanes, lowering: Lanes) -> Lanes:
    return larger(change * raising, -change * lowering)


@inlined
def open_books() -> Books:
    zero = filled(0.0)
    return Books(zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)


@inlined
def next_step(books: Books, prices: Floats, t: int, buying: float, selling: float) -> Step:
    price = load(prices, t)
    level = 2.0 * (price - load(prices, 0))
    gross = level * (load(prices, t + 1) - price)
    if buying == 0:
        zero = filled(0.0)
        return Step(False, level, zero, zero, zero, zero, gross, gross, -gross, abs(gross))
    raising, lowering = buying * abs(price), selling * abs(price)
    tolls = toll(level - books.level, raising, lowering), toll(books.level - level, raising, lowering)
    momentum, contrarian = gross - tolls[0], -gross - tolls[1]
    half_spread = 0.5 * abs(momentum - contrarian)
    return Step(True, level, raising, lowering, tolls[0], tolls[1], gross, momentum, contrarian, half_spread)


@inlined
def settle(books: Books, step: Step, tilt: Lanes, bound: Lanes) -> Books:
    """Book a step. `tilt` is momentum's weight less contrarian's, and `bound` the learner's own after the step."""
    position, costs = books.position, books.costs
    momentum, volume = books.momentum + step.momentum, books.volume + step.half_spread
    gain = books.gain + tilt * step.gross
    mixed, contrarian = gain, -momentum
    if step.costly:
        position = tilt * step.level
        paid = toll(position - books.position, step.raising, step.lowering)
        gain, costs, contrarian = gain - paid, costs + paid, books.contrarian + step.contrarian
        mixed = books.mixed + 0.5 * (step.momentum + step.contrarian + tilt * (step.momentum - step.contrarian))
    breach = larger(books.breach, larger(momentum, contrarian) - mixed - bound - 1e-9 * volume)
    return Books(step.level, position, momentum, contrarian, mixed, gain, costs, volume, bound, breach)


@inlined
def note(books: Books, record: Floats, mark: int) -> None:
    best, row = larger(books.momentum, books.contrarian), mark * _FIGURES
    store(record, row + GAIN, books.gain)
    store(record, row + BEST_GAIN, best)
    store(record, row + REGRET, best - books.gain)
    store(record, row + REGRET_BOUND, books.bound + (books.mixed - books.gain))
    store(record, row + VOLUME, books.volume)
    store(record, row + COSTS, books.costs)
    store(record, row + BREACH, books.breach)
