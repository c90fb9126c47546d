"""Follow the Leader: even weights on the experts with the largest total.

regret <= Σ r_t over the steps at which the set of leaders changes.
"""

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.vectors import extremes, normalise

# The state: the bound, then for each expert whether it leads, its total, and its total's rounding margin.
_BOUND, _LEADS = 0, 1
# Totals this close, relative to the gains summed, are tied: 0.1 + 0.2 must tie with 0.3 as 1 + 2 does with 3.
_ROUNDING = 2.0**-50


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    for i in range(len(weights)):
        weights[i] = state[_LEADS + i]
    normalise(weights)


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    experts = len(gains)
    leads, totals, margins = state[_LEADS:], state[_LEADS + experts :], state[_LEADS + 2 * experts :]
    low, high = extremes(gains)
    if high == low:
        return float(state[_BOUND])
    top = 0
    for i in range(experts):
        totals[i] += gains[i]
        margins[i] += _ROUNDING * abs(gains[i])
        if totals[i] > totals[top]:
            top = i
    changed = False
    for i in range(experts):
        leading = 1.0 if totals[top] - totals[i] <= margins[top] + margins[i] else 0.0
        changed |= leading != leads[i]
        leads[i] = leading
    if changed:
        state[_BOUND] += high - low
    return float(state[_BOUND])


class Ftl(CompiledLearner):
    """Follow the Leader, with no noise."""

    name = "ftl"
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.concatenate([[0.0], np.ones(experts), np.zeros(2 * experts)])
