"""How far runs that follow one drawn expert a step stray from the expected gain."""

from dataclasses import dataclass

import numpy as np

from leaderlab.arrays import Floats, Ints
from leaderlab.game.scores import mixed_gains

_CELLS_TO_DRAW = 50_000_000
_POINTS = 400


@dataclass(frozen=True)
class SampledRuns:
    steps: Ints
    """The steps, from 0, after which the totals stand."""
    expected: Floats
    runs: Floats
    """Runs × steps."""


def sample_runs(weights: Floats, gains: Floats, seed: int) -> SampledRuns:
    """Up to 200 runs, and no fewer than 20 on a large game."""
    count = len(gains)
    steps = np.unique(np.linspace(0, count - 1, _POINTS).astype(np.int64))
    thresholds = np.cumsum(weights[:count, :-1], axis=1)
    generator = np.random.default_rng(seed)
    runs = []
    for _ in range(int(np.clip(_CELLS_TO_DRAW // gains.size, 20, 200))):
        picks = (generator.random((count, 1)) >= thresholds).sum(axis=1)
        runs.append(np.cumsum(gains[np.arange(count), picks])[steps])
    return SampledRuns(steps, np.cumsum(mixed_gains(weights, gains))[steps], np.array(runs))
