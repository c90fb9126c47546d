"""Bernstein Online Aggregation (Wintenberger, 2017), tuned as in R's opera.

With η_i = 1/√(2.2·Σρ_i²) and Q_i = Ση_i·ρ_i², p_i ∝ η_i·exp(η_i·(R_i − Q_i)). An expert whose ρ has always been 0
keeps 1/N. The potential Σ exp(η_i·(R_i − Q_i)) stays below a C that docs/reference/theory.md defines, so

    regret <= ln C/η_best + Q_best
"""

import math

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import exp, extremes, hypot, larger, log, smaller, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner, widened

# The state: ln C, and for each expert 1/η, η·(R − Q) and Q.
_LOG_POTENTIAL, _SCALES = 0, 1
_CAUTION = math.sqrt(2.2)  # keeps η·ρ above −0.68, where exp(x − x²) <= 1 + x
_ROUNDING = 1e-10  # of a step's range. A first ρ below it would take all the weight, and is rounding


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    experts = len(weights)
    scales, exponents = state[_SCALES:], state[_SCALES + experts :]
    top, least, moved, total = -np.inf, np.inf, 0.0, 0.0
    for i in range(experts):
        top = where(scales[i] > 0, larger(exponents[i], top), top)
        least = where(scales[i] > 0, smaller(scales[i], least), least)
        moved += where(scales[i] > 0, 1.0, 0.0)
    for i in range(experts):
        weights[i] = where(scales[i] > 0, exp(smaller(exponents[i] - top, 0.0)) * (least / scales[i]), 0.0)
        total += weights[i]
    factor = moved / (experts * total)
    for i in range(experts):
        weights[i] = where(scales[i] > 0, weights[i] * factor, 1 / experts)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    experts = len(gains)
    scales, exponents, penalties = state[_SCALES:], state[_SCALES + experts :], state[_SCALES + 2 * experts :]
    low, high = extremes(gains)
    overshoot, rise, slowing, slowing_times_rise = 0.0, 0.0, 0.0, 0.0
    best, best_scale, best_penalty = -np.inf, 0.0, 0.0
    for i in range(experts):
        regret, was_idle = gains[i] - own_gain, scales[i] == 0
        regret = where(was_idle & (abs(regret) <= _ROUNDING * (high - low)), 0.0, regret)
        scale = hypot(scales[i], _CAUTION * regret)
        rate = 1.0 / larger(scale, 1e-300)
        step, kept = regret * rate, where(regret == 0, 1.0, smaller(scales[i] * rate, 1.0))
        excess = (1.0 - kept) * (-(1.0 + kept) * step / kept - 1.0)
        overshoot = larger(where(was_idle & (scale > 0), np.inf, excess), overshoot)
        rise, slowing = larger(step, rise), slowing + (1.0 - kept)
        slowing_times_rise += (1.0 - kept) * (1.0 + step)
        scales[i], exponents[i] = scale, kept * exponents[i] + step - step * step
        penalties[i] += step * regret
        total = exponents[i] * scale + penalties[i]
        best_scale = where(total > best, scale, best_scale)
        best_penalty = where(total > best, penalties[i], best_penalty)
        best = larger(total, best)
    inverse = exp(-state[_LOG_POTENTIAL])
    growth = smaller(1.0 + overshoot + slowing_times_rise * inverse, (1.0 + rise) * (1.0 + slowing * inverse))
    state[_LOG_POTENTIAL] += log(growth)
    return state[_LOG_POTENTIAL] * best_scale + best_penalty


class Boa(CompiledLearner):
    """Bernstein Online Aggregation: exponential weights with a rate for each expert, as in R's opera."""

    name = "boa"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.concatenate([[math.log(experts)], np.zeros(3 * experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        wider = widened(state, _SCALES, len(regrets), newcomers)
        wider[_LOG_POTENTIAL] = np.logaddexp(state[_LOG_POTENTIAL], math.log(newcomers))
        return wider
