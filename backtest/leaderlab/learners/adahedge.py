"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): p ∝ exp(G·ln N/Δ).

Δ sums the mixability gaps Ψ(G_t) − Ψ(G_t−1) − p·g, with Ψ(G) = (Δ/ln N)·ln Σexp(G·ln N/Δ).

    regret <= 2·Δ_T
"""

import math

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined, step_kernel
from leaderlab.elementary import exp
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.vectors import advance_standings, extremes, normalise

# The state: Δ, ln N, G − max G, and working space as long as G.
_GAP, _LOG_EXPERTS, _STANDINGS = 0, 1, 2


@inlined
def _exponentials(state: Floats, out: Floats) -> None:
    standings = state[_STANDINGS:]
    temperature = state[_GAP] / state[_LOG_EXPERTS] if state[_GAP] > 0 else 0.0
    for i in range(len(out)):
        out[i] = exp(standings[i] / temperature) if standings[i] < 0 else 1.0


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    _exponentials(state, weights)
    normalise(weights)


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    experts = len(gains)
    low, high = extremes(gains)
    if high > low:
        gap = -advance_standings(state[_STANDINGS : _STANDINGS + experts], gains, high)
        after = state[_STANDINGS + experts :]
        _exponentials(state, after)
        total, leader_weight = 0.0, 0.0
        for i in range(experts):
            gap += weights[i] * (high - gains[i])
            total += after[i]
            leader_weight = max(leader_weight, weights[i])
        # The leader's weight was one over the sum of the exponentials before the step.
        gap += state[_GAP] / state[_LOG_EXPERTS] * math.log(total * leader_weight)
        state[_GAP] += max(0.0, gap)
    return float(2 * state[_GAP])


class AdaHedge(CompiledLearner):
    """Exponential weights that tune their own rate."""

    name = "adahedge"
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return np.concatenate([[0.0, math.log(experts)], np.zeros(2 * experts)])
