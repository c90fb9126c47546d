"""Even weights. Nothing bounds their regret."""

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import CompiledLearner


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    for i in range(len(weights)):
        weights[i] = 1 / len(weights)


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    return np.nan


class Uniform(CompiledLearner):
    """Equal weights: the baseline that learns nothing."""

    name = "uniform"
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.empty(0)
