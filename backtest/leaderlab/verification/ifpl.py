"""Infeasible FPL: the paper's learner, allowed to see the step that it is about to play.

It is a device of the proof and not a `Learner`, so no backtest can select it.
"""

import numpy as np

from leaderlab.arrays import Floats


def ifpl_gains(gains: Floats, noise: Floats) -> Floats:
    """The expected gain at each step of following argmax(G_t + noise_t·ξ), between two experts."""
    lead = np.cumsum(gains[:, 0] - gains[:, 1])
    laggard = np.exp(-np.abs(lead) / noise) / 2
    first, second = np.where(lead > 0, [1 - laggard, laggard], [laggard, 1 - laggard])
    expected: Floats = first * gains[:, 0] + second * gains[:, 1]
    return expected
