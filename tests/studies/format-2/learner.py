import numpy as np

import leaderlab as ll
from leaderlab.kernels import exp, normalise, step_kernel


@step_kernel
def decide(state, frictions, weights):
    for i in range(len(weights)):
        weights[i] = exp(0.1 * state[i])
    normalise(weights)


@step_kernel
def update(state, frictions, weights, gains, own_gain):
    for i in range(len(gains)):
        state[i] += gains[i] - own_gain
    return np.nan


class Soft(ll.CompiledLearner):
    kernels = (decide, update)

    def start(self, experts):
        return np.zeros(experts)
