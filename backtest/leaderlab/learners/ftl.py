"""Follow the Leader: even weights on the experts with the largest total.

regret <= Σ r_t over the steps at which the set of leaders changes.
"""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import extremes, larger, normalise, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.kernels.rows import copy
from leaderlab.learners.base import CompiledLearner, widened

# The state: the bound, then for each expert whether it leads, its total, and its total's rounding margin.
_BOUND, _LEADS = 0, 1
# Totals this close, relative to the gains summed, are tied: 0.1 + 0.2 must tie with 0.3 as 1 + 2 does with 3.
_ROUNDING = 2.0**-50


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    copy(state[_LEADS:], weights)
    normalise(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    experts = len(gains)
    leads, totals, margins = state[_LEADS:], state[_LEADS + experts :], state[_LEADS + 2 * experts :]
    low, high = extremes(gains)
    differ = high > low
    top, top_margin = -np.inf, 0.0
    for i in range(experts):
        totals[i] += where(differ, gains[i], 0.0)
        margins[i] += where(differ, _ROUNDING * abs(gains[i]), 0.0)
        top, top_margin = larger(totals[i], top), where(totals[i] > top, margins[i], top_margin)
    changes = 0.0
    for i in range(experts):
        leading = where(top - totals[i] <= top_margin + margins[i], 1.0, 0.0)
        changes += abs(leading - leads[i])
        leads[i] = leading
    state[_BOUND] += where(changes > 0, high - low, 0.0)
    return state[_BOUND]


class Ftl(CompiledLearner):
    """Follow the Leader, with no noise."""

    name = "ftl"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.concatenate([[0.0], np.ones(experts), np.zeros(2 * experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        wider, leader = widened(state, _LEADS, len(regrets), newcomers), int(np.argmax(regrets))
        leads, totals, margins = wider[_LEADS:].reshape(3, -1)
        totals[-newcomers:], margins[-newcomers:] = totals[leader] - regrets[leader], margins[leader]
        leads[:] = totals.max() - totals <= margins[np.argmax(totals)] + margins
        return wider
