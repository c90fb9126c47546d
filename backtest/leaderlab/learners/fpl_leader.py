"""V'yugin's FPL (arXiv:0806.4391): η_t = μ·v_t−1, with v = max_i(start + Σ(g_i − min g)).

For two experts the paper promises, with c = exp(−2/μ)·(1 − μ):

    gain >= c·v_T − start + Σ min g
"""

import math
from functools import partial
from typing import ClassVar

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import extremes, step_kernel
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.perturbation import ETA, OWN, STANDINGS, Perturbed, absorb, decide, perturbed_state

_MU, _LEADER, _WORST_TOTAL = OWN, OWN + 1, OWN + 2


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    bound, _, growth = absorb(state, weights, gains)
    state[_LEADER] += growth
    state[_WORST_TOTAL] += extremes(gains)[0]
    state[ETA] = state[_MU] * state[_LEADER]
    return bound


class FplLeader(Perturbed):
    """The paper's own FPL, with noise scaled by the leader's total."""

    name = "fpl-leader"
    parameters: ClassVar = {
        "mu": Parameter(0.5, "noise per unit of the leader's total", partial(checks.number, above=0, below=1)),
        "start": Parameter(1.0, "each expert's total before the game", partial(checks.number, above=0)),
    }
    shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        mu, start = self.setting("mu"), self.setting("start")
        return perturbed_state(experts, mu * start, mu, start)

    def floor(self, state: Floats) -> float | None:
        if len(state) - STANDINGS != 2:
            return None
        factor = math.exp(-2 / state[_MU]) * (1 - state[_MU])
        return float(factor * state[_LEADER] - self.setting("start") + state[_WORST_TOTAL])
