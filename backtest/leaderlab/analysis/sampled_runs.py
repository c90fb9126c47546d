"""How far runs that follow one drawn expert a step stray from their mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.run import mix_each_row
from leaderlab.kernels.compiled import kernel

_CELLS_TO_DRAW = 50_000_000
_POINTS = 400


@dataclass(frozen=True)
class SampledRuns:
    steps: Ints
    """The steps, from 0, after which the totals stand."""
    expected: Floats
    runs: Floats
    """Runs × steps, after all costs."""
    low: Floats
    high: Floats
    """Nine in ten of the runs lie between `low` and `high`."""


@kernel
def _picks(weights: Floats, uniforms: Floats) -> Ints:
    picks = np.zeros(len(uniforms), np.int64)
    for t in range(len(uniforms)):
        threshold = 0.0
        for i in range(weights.shape[1] - 1):
            threshold += weights[t, i]
            picks[t] += uniforms[t] >= threshold
    return picks


def sample_runs(weights: Floats, gains: Floats, follow: Callable[[Ints], Floats], seed: int) -> SampledRuns:
    """Up to 200 runs, and no fewer than 20 on a large game. `follow` turns each step's expert into the net gain."""
    count = len(gains)
    steps = np.unique(np.linspace(0, count - 1, _POINTS).astype(np.int64))
    generator = np.random.default_rng(seed)
    runs, switching = np.empty((2, int(np.clip(_CELLS_TO_DRAW // gains.size, 20, 200)), len(steps)))
    for run, paid in zip(runs, switching, strict=True):
        picks = _picks(weights, generator.random(count))
        run[:] = np.cumsum(follow(picks))[steps]
        paid[:] = np.cumsum(gains[np.arange(count), picks])[steps] - run
    expected = np.cumsum(mix_each_row(weights, gains))[steps] - switching.mean(axis=0)
    return SampledRuns(steps, expected, runs, *np.quantile(runs, [0.05, 0.95], axis=0))
