"""Jumps that are very likely faults of the data: codes for a missing price, bad ticks and unadjusted splits.

A jump counts only if it dwarfs the moves around it, so that volatile and coarsely quoted series pass.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints

_NINES = [10.0**digits - part for digits in range(2, 11) for part in (1, 0.1, 0.01)]
SENTINELS = np.array([*_NINES, *np.negative(_NINES), -999.25, -32768, 0, -1])
UNITS = np.array([1e2, 1e3, 1e4, 1e5, 1e6])
_RARE_SPLITS = (9, 16, 35, 45, 60, 70, 75, 80, 90, 120, 125, 300, 400)  # beside a commoner one, they must fit better
_SPLITS = np.array([*range(2, 9), 10, 12, 15, 20, 25, 30, 40, 50, 150, 200, 250, 500, *_RARE_SPLITS, *UNITS])
_LARGEST_RISE, _LARGEST_FALL = 10, 20  # past these, any ratio is likelier a split than a real move
_WIDE = 1.7  # a 2-for-1 split on a day with a large move of its own
_UNUSUAL = 10  # times the median move, which is 6.7 standard deviations of a Gaussian
_SIDE = 20  # moves
_WIDE_TO_CODE = 1.2
_LONGEST_TICK = 10  # bars


class Jumps(NamedTuple):
    """The bars whose prices are wrong, and for each bar that follows a split, the factor that the price took."""

    wrong: Ints
    splits: dict[int, float]


def find_jumps(prices: Floats, excused: Ints, adjusted: bool = False, real_zeros: bool = False) -> Jumps:
    """No split is looked for in the steps `excused`, and in `adjusted` prices only a change of unit is."""
    wide = _wide_steps(prices, _WIDE_TO_CODE)
    if not len(wide):
        return Jumps(wide, {})
    bars = np.arange(len(prices))
    wrong = np.union1d(_sentinels(prices, wide, real_zeros), _ticks_in_a_peg(prices, wide))
    bars, prices = np.delete(bars, wrong), np.delete(prices, wrong)
    spread = _is_spread(prices, prices <= 0)
    steps, noise = _unusual_steps(prices, spread)
    while len(ticks := _fewest_ticks(prices, steps, noise, spread)):  # one may have hidden another
        wrong = np.union1d(wrong, bars[ticks])
        bars, prices = np.delete(bars, ticks), np.delete(prices, ticks)
        steps, noise = _unusual_steps(prices, spread)
    splits: dict[int, float] = {}
    if not spread and len(prices) >= 10:
        moves = np.array([_quiet_move(prices, step) for step in steps])
        undone = (np.abs(moves[1:]) >= math.log(4)) & (np.abs(moves[1:] + moves[:-1]) < 0.15)
        for place, (step, move, deviation) in enumerate(zip(steps, moves, noise, strict=True)):
            if bars[step] in excused or not move:
                continue
            # A stretch that comes exactly back was left out of the adjustment.
            factor = _split_factor(move, deviation, adjusted and not undone[max(place - 1, 0) : place + 1].any())
            if 0 < step < len(prices) - 2:
                splits |= {int(bars[step + 1]): factor} if factor else {}
            elif factor or abs(move) > math.log(8 if adjusted else 4):
                # Nothing shows whether a jump at either end would have come back, so that bar is a tick.
                wrong = np.union1d(wrong, [bars[-1 if step else 0]])
    return Jumps(wrong, splits)


def stray_in_bars(closes: Floats, values: Floats, field: str) -> Ints:
    """The bars whose open, high or low lies far beyond both their own close and the one before."""
    if len(closes) < 10 or closes.min() <= 0:
        return np.empty(0, np.int64)
    before = np.append(closes[0], closes[:-1])
    # A real high or low may spike, but only to its own side.
    up, down = {"open": (2, 2), "high": (4, 2), "low": (2, 4)}[field]
    top, bottom = np.maximum(closes, before), np.minimum(closes, before)
    bars = np.flatnonzero((values > up * top) | ((values < bottom / down) & (values != 0)))
    if not len(bars):
        return bars
    usual, count = _usual(_log_moves(before, closes), bars, skip=0)
    distances = np.minimum(_log_moves(top[bars], values[bars]), _log_moves(bottom[bars], values[bars]))
    return np.extract(~(distances <= _threshold(count) * np.fmax(*usual)), bars)


def _wide_steps(prices: Floats, factor: float) -> Ints:
    with np.errstate(all="ignore"):
        ratios = prices[1:] / prices[:-1]
    return np.flatnonzero((ratios > factor) | (ratios < 1 / factor))


def _is_spread(prices: Floats, below: Any) -> bool:
    """Whether the series spends time at or below zero, where a ratio of two prices means little."""
    if np.count_nonzero(below) > max(1, 0.02 * len(below)):
        return True
    # A few bars below zero count if the series comes close to zero too. Otherwise they may be wrong signs.
    return bool((below[1:] & below[:-1]).any() and np.abs(prices).min() < 5 * np.median(np.abs(np.diff(prices))))


def _sentinels(prices: Floats, wide: Ints, real_zeros: bool) -> Ints:
    """The bars that hold a code such as −999, far from the last real price and from the next."""
    ends = prices[np.append(wide, wide + 1)]
    codes = np.intersect1d(ends[(np.abs(ends) >= 99) | (ends == 0) | (ends == -1)], SENTINELS)
    if len(negative := prices[prices < 0]) > 1 and (negative == negative[0]).all():  # a vendor's own code
        codes = np.append(codes, negative[0])
    if not len(codes):
        return wide[:0]
    if real_zeros or _is_spread(prices, (prices < 0) & ~np.isin(prices, codes)):
        codes = codes[np.abs(codes) > 1]
    coded = np.isin(prices, codes)
    bars = np.flatnonzero(coded)
    if not len(bars) or len(real := prices[~coded]) < 2:
        return bars[:0]
    following = bars - np.arange(len(bars))
    beside = real[np.clip([following - 1, following], 0, len(real) - 1)]
    distances, sizes = np.abs(beside - prices[bars]), np.abs(np.diff(real))
    usual, count = _usual(sizes, following - 1, skip=0)
    code = np.abs(prices[bars])
    least = np.maximum(np.abs(beside), code) / np.where(code < 100, 2, 6)  # a takeover may well be at 99
    far = (distances >= least).all(axis=0) & ((beside[0] > prices[bars]) == (beside[1] > prices[bars]))
    is_pegged = len(real) >= 10 and not sizes.any()
    return np.extract(
        far & ((distances.min(axis=0) > _threshold(count) * np.fmin(*usual)) | (is_pegged & (code > 1))), bars
    )


def _ticks_in_a_peg(prices: Floats, wide: Ints) -> Ints:
    """A price that otherwise never moves has no usual move to judge by. Its lone bars at twice or half are ticks."""
    peg = prices[wide[0]]
    off = np.flatnonzero(prices != peg)
    are_lone = peg > 0 and len(off) <= len(prices) / 20 and (np.diff(off, append=len(prices)) > 1).all()
    return off[(prices[off] >= 2 * peg) | ((prices[off] <= peg / 2) & (prices[off] != 0))] if are_lone else off[:0]


def _threshold(count: Ints) -> Floats:
    """A median of few moves may be small by chance."""
    return _UNUSUAL * (1 + 4 / np.maximum(count, 1))


def _usual(sizes: Floats, steps: Ints, skip: int = 1) -> tuple[Floats, Ints]:
    """The median move before each step and after it, or NaN, and how many moves that is from. Zeros do not count."""
    moving = np.flatnonzero(sizes)
    padded = np.pad(sizes[moving], _SIDE + 2, constant_values=np.nan)
    places, reach = np.searchsorted(moving, steps)[:, None] + _SIDE + 2, skip + np.arange(_SIDE)
    sides = np.sort(padded[np.array([places - 1 - reach, places + skip + reach])], axis=2)
    counts = np.isfinite(sides).sum(axis=2)
    return np.take_along_axis(sides, np.maximum(counts - 1, 0)[..., None] // 2, axis=2)[..., 0], counts.sum(axis=0)


def _log_moves(before: Any, after: Any) -> Any:
    """Their sizes. A change of sign counts as 1."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(np.log(after / before)), nan=1.0, posinf=1.0) * (before != after)


def _unusual_steps(prices: Floats, spread: bool) -> tuple[Ints, Floats]:
    """The wide steps that dwarf ordinary ones, and the standard deviation of the moves around each."""

    def sizes(steps: Any) -> Any:
        before, after = prices[:-1][steps], prices[1:][steps]
        return np.abs(after - before) if spread else _log_moves(before, after)

    margin = 3 if spread else 1  # spreads have fat tails, and no scale of their own
    wide = _wide_steps(prices, _WIDE)
    apart = wide[:0] if spread else _apart(wide, sizes(wide), len(prices))
    every = len(prices) // 4000 | 1
    sample = np.delete(sizes(slice(None, None, every)), apart[apart % every == 0] // every)
    overall = np.quantile(sample[sample > 0], 0.5, method="lower") if sample.any() else 0
    steps = wide[sizes(wide) > margin * _UNUSUAL * overall]
    if not len(steps):
        return steps, np.empty(0)
    # A price that drifts close to zero makes large ratios out of ordinary differences.
    differences, ordinary = np.abs(np.diff(prices)), np.ones(len(prices) - 1)
    ordinary[apart] = 0
    usual, count = _usual(sizes(slice(None)) * ordinary, steps)
    beside = _usual(differences * ordinary, steps)[0]
    if len(apart) and overall:  # the ordinary moves may be too few to lie beside each
        usual, beside = np.nan_to_num(usual, nan=overall), np.nan_to_num(beside)
    least = margin * _threshold(count)
    unusual = sizes(steps) > least * np.fmax(*usual)
    unusual &= differences[steps] > least * np.fmin(*beside)
    return steps[unusual], np.fmax(*usual)[unusual] / 0.6745


def _apart(wide: Ints, sizes: Floats, bars: int) -> Ints:
    """The huge steps, if hardly any lie between them and the ordinary ones. Many would pass for the usual move."""
    is_huge = sizes > math.log(6)
    between = np.count_nonzero(~is_huge)
    return wide[is_huge] if between < min(len(wide), bars - len(wide) - 10) / 10 else wide[:0]


def _fewest_ticks(prices: Floats, steps: Ints, noise: Floats, spread: bool) -> Ints:
    """If the very first prices are wrong, the first jump is one back, and good prices would pass for the ticks."""
    ticks = _ticks(prices, steps, noise, spread)
    if len(ticks) and steps[0] < 3 and len(later := _ticks(prices, steps[1:], noise[1:], spread)):
        return min(ticks, np.append(np.arange(steps[0] + 1), later), key=len)
    return ticks


def _ticks(prices: Floats, steps: Ints, noise: Floats, spread: bool) -> Ints:
    """The bars between a jump out and a jump back: up to three for a factor of 2, and ten for a factor of 4."""
    bars: list[int] = []
    for place, out in enumerate(steps.tolist()):
        if bars and out <= bars[-1]:
            continue
        for back in steps[place + 1 : place + 4].tolist():
            left, first, last, right = prices[[out, out + 1, back, back + 1]]
            if spread:
                is_tick = back == out + 1 and abs(right - left) < abs(first - left) / 4
            else:
                there, home, missed = _log_moves(np.array([left, last, left]), np.array([first, right, right]))
                least = math.log(2 if back - out <= 3 or first * left < 0 else 4) - np.clip(2 * noise[place], 0.05, 0.1)
                is_tick = back - out <= _LONGEST_TICK and (there + home) / 2 >= least and missed < there / 4
                # Beside a split, the price does not come back to where it was.
                is_tick |= back == out + 1 and min(there, home) >= math.log(4) and missed < max(there, home) / 2
            if is_tick:
                bars += range(out + 1, back + 1)
                break
    return np.array(bars, dtype=np.int64)


def _quiet_move(prices: Floats, step: int) -> float:
    """The step's log move, or 0 if it comes among other large moves, as the VIX's did in February 2018."""
    if min(prices[step], prices[step + 1]) <= 0:
        return 0
    move = math.log(prices[step + 1]) - math.log(prices[step])
    beside = np.array([each for each in (step - 1, step + 1) if 0 <= each < len(prices) - 1])
    return move if _log_moves(prices[beside], prices[beside + 1]).max() < abs(move) / 4 else 0


def _split_factor(move: float, deviation: float, adjusted: bool) -> float | None:
    """The ratio that leaves an ordinary day's move, if any does. Even a calm share can move 7% on such a day."""
    ratios = UNITS if adjusted else _SPLITS
    misses = np.abs(np.log(ratios) - abs(move))
    if misses.min() <= np.clip(3.5 * deviation, 0.075, min(abs(move) / 6, 0.15)):
        return float(ratios[np.argmin(misses + 0.03 * np.isin(ratios, _RARE_SPLITS))] ** np.sign(move))
    if adjusted or -math.log(_LARGEST_FALL) < move < math.log(_LARGEST_RISE):
        return None
    return float(np.rint(np.exp(abs(move))) ** np.sign(move))
