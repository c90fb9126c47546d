"""Even weights. Nothing bounds their regret."""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import step_kernel
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    for i in range(len(weights)):
        weights[i] = 1 / len(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    return np.nan


class Uniform(CompiledLearner):
    """Equal weights: the baseline that learns nothing."""

    name = "uniform"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.empty(0)
