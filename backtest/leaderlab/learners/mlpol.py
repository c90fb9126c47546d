"""ML-Poly: p_i ∝ max(R_i, 0)/D_i, with D_i = B + Σρ_i² and B the largest ρ² so far.

The potential Σ max(R_i, 0)²/D_i stays below C, where C_0 = 0 and

    C_t = min(C_t−1 + Σρ_i²/D_i,t−1, (√C_t−1 + √(Σρ_i²/D_i,t))²)

so regret <= sqrt(C_T·D_best). docs/reference/theory.md has the proof.
"""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import extremes, larger, normalise, smaller, sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner, widened

# The state: √B, C, R, and Σρ²/B. Squares are kept in units of B, where they cannot overflow.
_UNIT, _POTENTIAL, _REGRETS = 0, 1, 2


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    regrets, squares = state[_REGRETS:], state[_REGRETS + len(weights) :]
    for i in range(len(weights)):
        weights[i] = larger(regrets[i], 0.0) / (1.0 + squares[i])
    normalise(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    regrets, squares = state[_REGRETS:], state[_REGRETS + len(gains) :]
    low, high = extremes(gains)
    unit = larger(state[_UNIT], larger(high - own_gain, own_gain - low))
    per_unit = where(unit > 0, 1.0 / larger(unit, 1e-300), 0.0)
    shrink = where(unit > state[_UNIT], (state[_UNIT] * per_unit) * (state[_UNIT] * per_unit), 1.0)
    at_old_rates, at_new_rates, best, best_squares = 0.0, 0.0, -np.inf, 0.0
    for i in range(len(gains)):
        regret = gains[i] - own_gain
        square = (regret * per_unit) * (regret * per_unit)
        at_old_rates += square / (1.0 + squares[i])
        squares[i] = squares[i] * shrink + square
        at_new_rates += square / (1.0 + squares[i])
        regrets[i] += regret
        best, best_squares = larger(regrets[i], best), where(regrets[i] > best, squares[i], best_squares)
    root = sqrt(state[_POTENTIAL]) + sqrt(at_new_rates)
    state[_UNIT], state[_POTENTIAL] = unit, smaller(state[_POTENTIAL] + at_old_rates / shrink, root * root)
    return unit * sqrt(state[_POTENTIAL] * (1.0 + best_squares))


class MlPol(CompiledLearner):
    """Polynomial weights with a rate for each expert, as in R's opera."""

    name = "mlpol"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.zeros(_REGRETS + 2 * experts)

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        return widened(state, _REGRETS, len(regrets), newcomers)
