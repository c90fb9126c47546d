"""Polynomial weights: p ∝ max(R, 0)^(α−1), where R sums the instant regrets ρ = g − own gain.

regret <= sqrt((α − 1)·Σ_t ‖ρ_t‖²_α)
"""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import anywhere, exp, extremes, hypot, inlined, larger, log, normalise, sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner, widened

# The state: α, sqrt(Σ‖ρ‖²), R, and working space as long as R.
_ALPHA, _NORM, _REGRETS = 0, 1, 2


@inlined
def _power(base: Value, exponent: Value) -> Value:
    """0 where the base is not positive. Two experts have α = 2, which needs no logarithm."""
    return where(base > 1e-300, exp(exponent * log(base)) if anywhere(exponent != 1) else base, 0.0)


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    regrets = state[_REGRETS : _REGRETS + len(weights)]
    _, top = extremes(regrets)
    unit, exponent = where(top > 0, top, 1.0), state[_ALPHA] - 1.0
    for i in range(len(weights)):
        weights[i] = _power(regrets[i] / unit, exponent)
    normalise(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    alpha, regrets, powers = state[_ALPHA], state[_REGRETS:], state[_REGRETS + len(gains) :]
    low, high = extremes(gains)
    largest = larger(larger(high - own_gain, own_gain - low), 1e-300)
    for i in range(len(gains)):
        size = abs(gains[i] - own_gain) / largest
        powers[i] = size * _power(size, alpha - 1.0)
    total = 0.0
    for i in range(len(gains)):
        regrets[i] += gains[i] - own_gain
        total += powers[i]
    state[_NORM] = hypot(state[_NORM], largest * sqrt(_power(total, 2.0 / alpha)))
    return sqrt(alpha - 1.0) * state[_NORM]


class Poly(CompiledLearner):
    """Polynomial weights on the experts that the learner trails."""

    name = "poly"
    parameters: ClassVar = {
        "alpha": Parameter(None, "the power; unset, max(2, 2 ln N)", partial(checks.number, at_least=2))
    }
    scale_free = shift_free = True
    kernels = (decide, update)

    def alpha(self, experts: int) -> float:
        return float(self.setting("alpha") or max(2, 2 * math.log(experts)))

    def start(self, experts: int) -> Floats:
        return np.concatenate([[self.alpha(experts), 0.0], np.zeros(2 * experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        wider = widened(state, _REGRETS, len(regrets), newcomers)
        wider[_ALPHA] = self.alpha(len(regrets) + newcomers)
        return wider
