"""Tests and intervals on per-step gains. They know nothing of prices or learners."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft, special

from leaderlab.core.arrays import Floats

LEVEL = 0.05
FEWEST_STEPS = 30
_MOST_ROWS = 1_000
_RESAMPLES = 1_000
_HANDFUL = 10
_OUTSIZE = 5
# Chosen on simulated accounts. benchmarks/calibration.py measures the coverage that they give.
_SLOWEST_COSINES = 8
_LEAST_WIDENING = 1.15
_WIDENING_BY_GAIN = 0.75


def gain_interval(gains: Floats, miss: float = LEVEL) -> tuple[float, float] | None:
    """An interval of the total gain that misses its expectation with probability `miss`.

    Student's interval is right for uncorrelated gains, however their size drifts; methods that work on blocks are
    then too narrow. Only where neighbouring gains are correlated does the variance come from the slowest cosines.
    """
    steps = len(gains)
    if steps < FEWEST_STEPS:
        return None
    total, unit = float(gains.sum()), float(np.ptp(gains))
    if unit == 0:
        return total, total
    centred = (gains - total / steps) / unit
    half = unit * _half_width(steps * centred.var(ddof=1), steps - 1, miss)
    correlation = t_ratios((centred[1:] * centred[:-1])[:, np.newaxis])[0]
    if not -3 < correlation < 1.5:  # it takes more evidence to narrow the interval than to widen it
        long_run = _half_width_by_swings(gains, int(0.4 * steps ** (2 / 3)), miss)
        half = max(half, long_run) if correlation > 0 else long_run
    return total - half, total + half


def learners_interval(gains: Floats, miss: float = LEVEL) -> tuple[float, float] | None:
    """An interval of the mean total over all paths of the process, for gains whose weights depend on the path.

    With nothing to earn, the weights cannot matter, and `gain_interval` is right. With something to earn, a lucky
    path also draws more weight to it, so totals differ by more than the steps show. Each candidate for the mean is
    therefore allowed a half-width that grows with its own size, up to that of the gains' slowest swings. So zero
    is excluded exactly when `gain_interval` excludes it.
    """
    if (narrow := gain_interval(gains, miss)) is None or narrow[0] == narrow[1]:
        return narrow
    low, high = narrow
    total, half = (low + high) / 2, (high - low) / 2
    widest = max(_LEAST_WIDENING * half, _half_width_by_swings(gains, _SLOWEST_COSINES, miss))
    low /= 1 + math.copysign(_WIDENING_BY_GAIN, low)
    high /= 1 - math.copysign(_WIDENING_BY_GAIN, high)
    return max(low, total - widest), min(high, total + widest)


def _half_width(variance: float, freedom: int, miss: float) -> float:
    return float(special.stdtrit(freedom, 1 - miss / 2) * np.sqrt(variance))


def _half_width_by_swings(gains: Floats, cosines: int, miss: float) -> float:
    """With the total's variance estimated from the first terms of the cosine transform."""
    unit = float(np.ptp(gains))  # so that squares cannot overflow
    swings = fft.dct((gains - gains.mean()) / unit, norm="ortho")[1 : cosines + 1]
    return unit * _half_width(len(gains) * np.mean(swings**2), cosines, miss)


def t_ratios(edges: Floats) -> Floats:
    """Each column's sum, over the root of its sum of squares."""
    with np.errstate(all="ignore"):
        size = max(edges.max(), -edges.min()) or 1.0
        scaled = edges if 1e-100 < size < 1e100 else edges / size  # a copy only where squares need it
        squares = np.einsum("ti,ti->i", scaled, scaled)
        return np.where(squares == 0, 0.0, np.einsum("ti->i", scaled) / np.sqrt(squares))


def p_value(on_copies: Floats, real: float, tie: float = 1e-9) -> float:
    """The real figure's rank among those of copies. One within `tie`, or one that overflows, counts against it."""
    return (1 + int(np.count_nonzero(~(on_copies < real - tie)))) / (1 + len(on_copies))


def p_values_of_several(on_copies: Floats, real: Floats, ties: Floats) -> list[float]:
    """Each column's p-value, allowing for the choice among the columns (Westfall and Young's largest statistic).

    A copy counts against a column if any column does as well on it, each measured by its own spread.
    """
    alone = [p_value(on_copies[:, i], real[i], ties[i]) for i in range(len(real))]
    if len(alone) == 1:
        return alone
    figures = np.vstack([real - ties, on_copies])
    finite = np.where(np.isfinite(figures), figures, 0.0)
    with np.errstate(all="ignore"):
        unit = np.abs(finite).max(axis=0) + np.finfo(np.float64).tiny
        spread = (finite / unit).std(axis=0)
        scores = (figures / unit - (finite / unit).mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    return [max(own, p_value(scores[1:].max(axis=1), score)) for own, score in zip(alone, scores[0], strict=True)]


def best_beats(edges: Floats, seed: int) -> float | None:
    """Hansen's consistent SPA p-value for "no column of `edges` has a positive mean", given how many there are."""
    if len(edges) < FEWEST_STEPS:
        return None
    # Sums over short runs of steps keep the totals, and a block spans many steps anyway.
    rows = min(len(edges), _MOST_ROWS)
    edges = np.add.reduceat(edges, np.linspace(0, len(edges), rows, endpoint=False).astype(np.int64), axis=0)
    sizes = np.abs(edges).max(axis=0)
    edges = edges[:, sizes > 0] / sizes[sizes > 0]
    steady = np.ptp(edges, axis=0) <= 1e-12
    if (edges[0, steady] > 0).any():
        return 1 / _RESAMPLES
    edges = edges[:, ~steady]
    totals = edges.sum(axis=0)
    if not (totals > 0).any():
        return 1.0
    strays = _resampling_counts(rows, seed) @ edges - totals
    errors = strays.std(axis=0)
    ratios = totals / errors
    hopeless = ratios < -np.sqrt(2 * np.log(np.log(rows)))
    best_by_chance = (strays / errors + np.where(hopeless, ratios, 0.0)).max(axis=1)
    return max(float(np.mean(best_by_chance > ratios.max())), 1 / _RESAMPLES)


@lru_cache(maxsize=1)
def _resampling_counts(rows: int, seed: int) -> Floats:
    """How often each stationary-bootstrap resample, in blocks of about √rows, takes each row."""
    generator = np.random.default_rng(seed)
    new_block = generator.random((_RESAMPLES, rows), dtype=np.float32) < 1 / max(2, round(rows**0.5))
    new_block[:, 0] = True
    starts = np.flatnonzero(new_block)
    shifts = np.repeat(generator.integers(rows, size=len(starts)), np.diff(starts, append=new_block.size))
    taken = (shifts.reshape(-1, rows) + np.arange(rows)) % rows + rows * np.arange(_RESAMPLES)[:, np.newaxis]
    return np.bincount(taken.ravel(), minlength=taken.size).reshape(-1, rows).astype(np.float64)


def decisive_steps(gains: Floats) -> list[int]:
    """The few outsize steps without which the total would change by a third or more. Mostly there are none."""
    active = int(np.count_nonzero(gains))
    if (handful := min(_HANDFUL, active // 10)) == 0:
        return []
    gains = gains / np.abs(gains).max()
    squares = gains**2
    order = np.argpartition(squares, -handful)
    largest = order[-handful:][np.argsort(-squares[order[-handful:]], kind="stable")]
    largest = largest[squares[largest] > _OUTSIZE**2 * squares[order[:-handful]].sum() / (active - handful)]
    moved, variance = np.abs(np.cumsum(gains[largest])), squares.sum()
    # Any few steps swing a total that is near zero. They count if they outweigh its noise, or make much of that.
    enough = (moved >= abs(gains.sum()) / 3) & ((moved**2 >= variance) | (np.cumsum(squares[largest]) >= variance / 4))
    # Steps of a like size go together, and so do neighbours: a price that jumps out and back gives two.
    ends_a_group = np.append(squares[largest[1:]] < squares[largest[:-1]] / 4, True)[: len(largest)]
    if not (found := np.flatnonzero(enough & ends_a_group)).size:
        return []
    return sorted(int(step) for step in largest if np.abs(largest[: found[0] + 1] - step).min() <= 1)
