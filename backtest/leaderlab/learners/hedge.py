"""Exponential weights, and Herbster and Warmuth's fixed share: v ∝ p·exp(η·g), and then p = α/N + (1 − α)·v.

regret <= (ln N − T·ln(1 − α))/η + Σ_t min(r, η·r²/8, η·exp(η·r)·Var_p(g)/2)

With a prior π, the weights start from π and are shared back by it, and ln N becomes ln(1/π_best).
"""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import anywhere, exp, extremes, log, normalise, smaller, step_kernel
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import CompiledLearner, advance_standings, fade, standings_with, variance_over
from leaderlab.learners.prior import TakesPrior, handicap

# The state: η, α, what a step of sharing adds to the bound, the bound, and ln p/η up to a constant.
# With a prior, ln π and G − max G follow, and the stored bound lacks the leader's ln(1/π)/η.
_RATE, _SHARE, _COST_OF_SHARING, _BOUND, _STANDINGS = range(5)


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    for i in range(len(weights)):
        weights[i] = fade(state[_STANDINGS + i], state[_RATE])
    normalise(weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    rate, share, rows, experts = state[_RATE], state[_SHARE], state[_STANDINGS:], len(gains)
    standings, logs, totals = rows[:experts], rows[experts : 2 * experts], rows[2 * experts :]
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
            shared = share * exp(logs[i]) if len(logs) else share / experts
            standings[i] = log(shared + (1.0 - share) * standings[i] + 1e-300) / rate
    if not len(logs):
        return state[_BOUND]
    advance_standings(totals, gains, high)
    return state[_BOUND] + handicap(totals, logs) / rate


class Hedge(CompiledLearner, TakesPrior):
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
        settings = [rate, share, -math.log1p(-share) / rate]
        if not self.given_prior:
            return np.concatenate([settings, [math.log(experts) / rate], np.zeros(experts)])
        logs = self.given_prior.logs()
        return np.concatenate([settings, [0.0], (logs - logs.max()) / rate, logs, np.zeros(experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        head, rate, known, prior = state[:_STANDINGS].copy(), state[_RATE], len(regrets), self.given_prior
        rows = state[_STANDINGS:].reshape(-1, known)
        old_logs = rows[1] if prior else np.full(known, -math.log(known))
        # With no prior the stored bound holds ln N, so the newcomers add to a prior that stays at 1/N each.
        logs = prior.logs() if prior else np.pad(old_logs, (0, newcomers), "edge")
        over_prior = rate * rows[0] - np.logaddexp.reduce(rate * rows[0]) - old_logs
        carried = logs + np.pad(over_prior, (0, newcomers))
        head[_BOUND] += max(np.logaddexp.reduce(carried), 0.0) / rate
        # A newcomer stands where a sleeper would, whose weight sharing pulls to its prior.
        standings = carried / rate if state[_SHARE] > 0 else np.pad(regrets, (0, newcomers)) + logs / rate
        of_prior = [logs, standings_with(regrets, newcomers)] if prior else []
        return np.concatenate([head, standings - standings.max(), *of_prior])
