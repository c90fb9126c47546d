"""Following argmax(G + η·ξ), ξ standard exponential: its exact probabilities and its bound.

Every FPL variant is this, with its own non-decreasing η:

    regret <= (H_N − 1)·η_T + Σ_t [r_t − η_t·(1 − exp(−r_t/η_t))]
"""

import math

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined, kernel, step_kernel
from leaderlab.elementary import exp
from leaderlab.learners.vectors import advance_standings, extremes, normalise

# The state: η, the bound's sum, H_N − 1, four places for the variant's own use, and G − max G.
ETA, _CURVATURE, _HARMONIC, OWN, STANDINGS = 0, 1, 2, 3, 7

_MOST_NODES = 24


def _gauss_legendre_rules() -> Floats:
    """rules[k] holds the nodes and the weights of the k-point rule on [0, 1]."""
    rules = np.zeros((_MOST_NODES + 1, 2, _MOST_NODES))
    for count in range(1, _MOST_NODES + 1):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (nodes + 1) / 2, weights / 2
    return rules


_RULES = _gauss_legendre_rules()


def perturbed_state(experts: int, eta: float, *own: float) -> Floats:
    state = np.zeros(STANDINGS + experts)
    state[ETA] = eta
    state[_HARMONIC] = math.fsum(1 / k for k in range(2, experts + 1))
    state[OWN : OWN + len(own)] = own
    return state


@kernel
def _many_probabilities(standings: Floats, eta: float, weights: Floats) -> None:
    """p_i = a_i·∫₀¹ Π_{j≠i}(1 − a_j·u) du, with a = exp((G − max G)/η)."""
    experts = len(weights)
    for i in range(experts):
        weights[i] = exp(standings[i] / eta)
    total = 0.0
    for i in range(experts):
        total += weights[i]
    # Past 40/Σa the integrand is below e^−39. N/2 nodes are exact for its degree, N − 1.
    reach = min(1.0, 40.0 / total)
    count = min(_MOST_NODES, (experts + 1) // 2)
    work = np.empty(count + experts)
    products, integrals = work[:count], work[count:]
    for k in range(count):
        products[k] = _RULES[count, 1, k]
    for i in range(experts):
        integrals[i] = 0.0
        slope = weights[i] * reach
        for k in range(count):
            products[k] *= 1.0 - slope * _RULES[count, 0, k]
    for k in range(count):
        product, node = products[k], reach * _RULES[count, 0, k]
        for i in range(experts):
            integrals[i] += product / (1.0 - weights[i] * node)
    for i in range(experts):
        weights[i] *= integrals[i]
    normalise(weights)


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    eta = state[ETA]
    if eta == 0:
        for i in range(len(weights)):
            weights[i] = 1.0 if state[STANDINGS + i] == 0 else 0.0
        normalise(weights)
    elif len(weights) == 2:
        lead = state[STANDINGS] - state[STANDINGS + 1]
        laggard = 0.5 * exp(-abs(lead) / eta)
        weights[0] = 1.0 - laggard if lead > 0 else laggard
        weights[1] = laggard if lead > 0 else 1.0 - laggard
    else:
        _many_probabilities(state[STANDINGS:], eta, weights)


@inlined
def absorb(state: Floats, gains: Floats) -> tuple[float, float, float]:
    """Take in a step that was played at the state's η.

    Returns the bound, the step's range r, and the growth of max G above the step's least gain.
    """
    low, high = extremes(gains)
    spread, eta = high - low, state[ETA]
    shortfall = advance_standings(state[STANDINGS:], gains, high)
    state[_CURVATURE] += spread if eta == 0 else max(0.0, spread + eta * math.expm1(-spread / eta))
    return state[_HARMONIC] * eta + state[_CURVATURE], spread, spread - shortfall
