"""ML-Poly: p_i ∝ max(R_i, 0)/D_i, with D_i = B + Σρ_i² and B the largest ρ² so far.

The potential Σ max(R_i, 0)²/D_i stays below C, where C_0 = 0 and

    C_t = min(C_t−1 + Σρ_i²/D_i,t−1, (√C_t−1 + √(Σρ_i²/D_i,t))²)

so regret <= sqrt(C_T·D_best). docs/theory.md has the proof.
"""

import math

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.vectors import extremes, normalise

# The state: √B, C, R, and Σρ²/B. Squares are kept in units of B, where they cannot overflow.
_UNIT, _POTENTIAL, _REGRETS = 0, 1, 2


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    regrets, squares = state[_REGRETS:], state[_REGRETS + len(weights) :]
    for i in range(len(weights)):
        weights[i] = max(regrets[i], 0.0) / (1.0 + squares[i])
    normalise(weights)


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    regrets, squares = state[_REGRETS:], state[_REGRETS + len(gains) :]
    low, high = extremes(gains)
    unit = max(state[_UNIT], high - own_gain, own_gain - low)
    if unit == 0:
        return 0.0
    shrink = (state[_UNIT] / unit) ** 2
    at_old_rates, at_new_rates, best = 0.0, 0.0, 0
    for i in range(len(gains)):
        regret = gains[i] - own_gain
        square = (regret / unit) ** 2
        at_old_rates += square / (1.0 + squares[i])
        squares[i] = squares[i] * shrink + square
        at_new_rates += square / (1.0 + squares[i])
        regrets[i] += regret
        if regrets[i] > regrets[best]:
            best = i
    potential = (math.sqrt(state[_POTENTIAL]) + math.sqrt(at_new_rates)) ** 2
    if shrink > 0:
        potential = min(potential, state[_POTENTIAL] + at_old_rates / shrink)
    state[_UNIT], state[_POTENTIAL] = unit, potential
    return float(unit * math.sqrt(potential * (1.0 + squares[best])))


class MlPol(CompiledLearner):
    """Polynomial weights with a rate for each expert, as in R's opera."""

    name = "mlpol"
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.zeros(_REGRETS + 2 * experts)
