"""Exponential weights, and Herbster and Warmuth's fixed share: v ∝ p·exp(η·g), and then p = α/N + (1 − α)·v.

regret <= (ln N − T·ln(1 − α))/η + Σ_t min(r, η·r²/8, η·exp(η·r)·Var_p(g)/2)
"""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import anywhere, extremes, log, normalise, smaller, step_kernel
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner, advance_standings, fade, variance_over

# The state: η, α, what a step of sharing adds to the bound, the bound, and ln p/η up to a constant.
_RATE, _SHARE, _COST_OF_SHARING, _BOUND, _STANDINGS = range(5)


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    for i in range(len(weights)):
        weights[i] = fade(state[_STANDINGS + i], state[_RATE])
    normalise(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    rate, share, standings = state[_RATE], state[_SHARE], state[_STANDINGS:]
    low, high = extremes(gains)
    spread = high - low
    by_variance = 0.5 * variance_over(weights, gains, spread, rate) / fade(-spread, rate)
    state[_BOUND] += state[_COST_OF_SHARING] + smaller(by_variance, spread * smaller(0.125 * rate * spread, 1.0))
    advance_standings(standings, gains, high)
    if anywhere(share > 0):
        for i in range(len(gains)):
            standings[i] = fade(standings[i], rate)
        normalise(standings)
        for i in range(len(gains)):
            standings[i] = log(share / len(gains) + (1.0 - share) * standings[i] + 1e-300) / rate
    return state[_BOUND]


class Hedge(CompiledLearner):
    """Exponential weights at a fixed rate, with a share that goes back to all experts."""

    name = "hedge"
    parameters: ClassVar = {
        "rate": Parameter(0.05, "the learning rate, per unit of gain", partial(checks.number, above=1e-300)),
        "share": Parameter(0, "the weight spread evenly after each step", partial(checks.number, at_least=0, below=1)),
    }
    shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        rate, share = self.setting("rate"), self.setting("share")
        return np.concatenate([[rate, share, -math.log1p(-share) / rate, math.log(experts) / rate], np.zeros(experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        head, old, rate = state[:_STANDINGS].copy(), state[_STANDINGS:], state[_RATE]
        head[_BOUND] += math.log1p(newcomers / len(old)) / rate
        if state[_SHARE] > 0:  # sharing pulls a sleeper's weight to 1/N
            standings = np.append(old, np.full(newcomers, math.log(np.exp(rate * old).mean()) / rate))
        else:
            standings = np.pad(regrets, (0, newcomers))
        return np.concatenate([head, standings - standings.max()])
