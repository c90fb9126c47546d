"""Block-bootstrap questions, answered by the `arch` package."""

import numpy as np

from leaderlab.arrays import Floats

FEWEST_STEPS = 30
_MOST_ROWS = 1_000
_RESAMPLES = 1_000


def _coarse(gains: Floats) -> Floats:
    """Sums over short runs of steps. That keeps the totals, and a block spans many steps anyway."""
    starts = np.linspace(0, len(gains), min(len(gains), _MOST_ROWS), endpoint=False).astype(np.int64)
    return np.add.reduceat(gains, starts, axis=0)


def _block_size(rows: int) -> int:
    return max(2, round(rows**0.5))


def gain_interval(gains: Floats, seed: int) -> tuple[float, float] | None:
    """A 95% stationary-bootstrap interval of the total gain."""
    if len(gains) < FEWEST_STEPS:
        return None
    from arch.bootstrap import StationaryBootstrap

    sums = _coarse(gains)
    bootstrap = StationaryBootstrap(_block_size(len(sums)), sums, seed=seed)
    totals = bootstrap.apply(lambda resampled: np.array([resampled.sum()]), _RESAMPLES)
    low, high = np.quantile(totals, [0.025, 0.975])
    return float(low), float(high)


def best_beats(gains: Floats, benchmark: Floats, seed: int) -> float | None:
    """Hansen's SPA p-value for "no column of `gains` beats the benchmark", given how many there are."""
    if len(gains) < FEWEST_STEPS:
        return None
    from arch.bootstrap import SPA

    edges = _coarse(gains - benchmark[:, np.newaxis])
    sizes = np.abs(edges).max(axis=0)
    edges = edges[:, sizes > 0] / sizes[sizes > 0]
    steady = np.ptp(edges, axis=0) <= 1e-12
    if (edges[0, steady] > 0).any():
        return 1 / _RESAMPLES
    edges = edges[:, ~steady]
    if not (edges.sum(axis=0) > 0).any():
        return 1.0
    test = SPA(np.zeros(len(edges)), -edges, block_size=_block_size(len(edges)), reps=_RESAMPLES, seed=seed)
    test.compute()
    return max(float(test.pvalues["consistent"]), 1 / _RESAMPLES)
