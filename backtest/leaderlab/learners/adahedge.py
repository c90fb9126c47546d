"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): p ∝ exp(G·ln N/Δ).

Δ sums the mixability gaps Ψ(G_t) − Ψ(G_t−1) − p·g, with Ψ(G) = (Δ/ln N)·ln Σexp(G·ln N/Δ).

    regret <= 2·Δ_T
"""

import math

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import extremes, larger, log, normalise, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.kernels.rows import copy
from leaderlab.learners.base import CompiledLearner, advance_standings, fade, standings_with

# The state: Δ, ln N, G − max G, and the weights that the rule prescribed for the step.
_GAP, _LOG_EXPERTS, _STANDINGS = 0, 1, 2


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    rate, prescribed = state[_LOG_EXPERTS] / state[_GAP], state[_STANDINGS + len(weights) :]
    for i in range(len(weights)):
        prescribed[i] = fade(state[_STANDINGS + i], rate)
    normalise(prescribed)
    copy(prescribed, weights)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    experts = len(gains)
    rate, prescribed = state[_LOG_EXPERTS] / state[_GAP], state[_STANDINGS + experts :]
    low, high = extremes(gains)
    gap, total = -advance_standings(state[_STANDINGS : _STANDINGS + experts], gains, high), 0.0
    for i in range(experts):
        gap += prescribed[i] * (high - gains[i])
        total += fade(state[_STANDINGS + i], rate)
    # The leader's weight was one over the sum of the exponentials before the step.
    gap += log(total * extremes(prescribed)[1]) / rate
    state[_GAP] += where(high > low, larger(gap, 0.0), 0.0)
    return 2.0 * state[_GAP]


class AdaHedge(CompiledLearner):
    """Exponential weights that tune their own rate."""

    name = "adahedge"
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.concatenate([[0.0, math.log(experts)], np.zeros(2 * experts)])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        experts = len(regrets) + newcomers
        gap = state[_GAP] * (1 + newcomers / (experts**2 * math.log(experts)))  # pays for their part of Ψ
        return np.concatenate([[gap, math.log(experts)], standings_with(regrets, newcomers), np.zeros(experts)])
