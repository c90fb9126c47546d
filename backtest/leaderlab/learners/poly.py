"""Polynomial weights: p ∝ max(R, 0)^(α−1), where R sums the instant regrets ρ = g − own gain.

regret <= sqrt((α − 1)·Σ_t ‖ρ_t‖²_α)
"""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.elementary import power
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.vectors import extremes, normalise
from leaderlab.specs import Parameter

# The state: α, sqrt(Σ‖ρ‖²), R, and working space as long as R.
_ALPHA, _NORM, _REGRETS = 0, 1, 2


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    regrets = state[_REGRETS : _REGRETS + len(weights)]
    _, top = extremes(regrets)
    unit, exponent = top if top > 0 else 1.0, state[_ALPHA] - 1
    for i in range(len(weights)):
        weights[i] = power(regrets[i] / unit, exponent)
    normalise(weights)


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    experts, alpha = len(gains), state[_ALPHA]
    regrets, powers = state[_REGRETS:], state[_REGRETS + experts :]
    low, high = extremes(gains)
    largest = max(high - own_gain, own_gain - low)
    if largest > 0:
        for i in range(experts):
            powers[i] = power(abs(gains[i] - own_gain) / largest, alpha)
        total = 0.0
        for i in range(experts):
            regrets[i] += gains[i] - own_gain
            total += powers[i]
        state[_NORM] = math.hypot(state[_NORM], largest * total ** (1 / alpha))
    return float(math.sqrt(alpha - 1) * state[_NORM])


class Poly(CompiledLearner):
    """Polynomial weights on the experts that the learner trails."""

    name = "poly"
    parameters: ClassVar = {
        "alpha": Parameter(None, "the power; unset, max(2, 2 ln N)", partial(checks.number, at_least=2))
    }
    kernels = (decide, update)

    def alpha(self, experts: int) -> float:
        return float(self.setting("alpha") or max(2, 2 * math.log(experts)))

    def start(self, experts: int) -> Floats:
        return np.concatenate([[self.alpha(experts), 0.0], np.zeros(2 * experts)])
