"""What is noted of each path, and when. Stored studies rely on this order and on these steps."""

import numpy as np

from leaderlab.arrays import Ints

FIGURES = ("gain", "best_gain", "regret", "regret_bound", "volume", "costs", "breach")
GAIN, BEST_GAIN, REGRET, REGRET_BOUND, VOLUME, COSTS, BREACH = range(len(FIGURES))
"""BREACH is positive once the regret has passed its bound at any step."""

TRACED_FIGURES = VOLUME + 1
TRACED_PATHS = 1000
"""Only so many paths keep their figures at every mark, so that memory does not grow with the paths."""


def marks(steps: int) -> Ints:
    """The step counts at which figures are noted: doubling at first, then evenly. The last is `steps`."""
    even = -(-steps * np.arange(1, 33) // 32)
    return np.union1d(2 ** np.arange(1, int(even[0]).bit_length()), even)
