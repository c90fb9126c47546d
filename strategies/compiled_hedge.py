"""A learner in the built-ins' form, which plays at their speed: exponential weights at a rate that shrinks.

leaderlab study --learner strategies/compiled_hedge.py --learner fpl --seed 1
"""

import math

import numpy as np

import leaderlab as ll
from leaderlab.kernels import exp, extremes, hypot, normalise, step_kernel, where

# The state: √(8 ln N), the root of the summed squares of the steps' ranges, and each expert's total.
FACTOR, SPREAD, TOTALS = 0, 1, 2


@step_kernel
def decide(state, frictions, weights):
    _, best = extremes(state[TOTALS:])
    # `where` stands for an `if`: eight games may be played at once, and each takes its own side.
    rate = where(state[SPREAD] > 0, state[FACTOR] / state[SPREAD], 0.0)
    for i in range(len(weights)):
        weights[i] = exp(rate * (state[TOTALS + i] - best))
    normalise(weights)


@step_kernel
def update(state, frictions, weights, gains, own_gain):
    low, high = extremes(gains)
    state[SPREAD] = hypot(state[SPREAD], high - low)
    for i in range(len(gains)):
        state[TOTALS + i] += gains[i] - high
    return np.nan  # it claims no regret bound


class ShrinkingHedge(ll.CompiledLearner):
    name = "shrinking-hedge"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> np.ndarray:
        return np.concatenate([[math.sqrt(8 * math.log(experts)), 0.0], np.zeros(experts)])
