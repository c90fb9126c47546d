"""Following argmax(G + η·ξ), ξ standard exponential: its exact probabilities and its bound.

Every FPL variant is this, with its own non-decreasing η:

    regret <= (H_N − 1)·η_T + Σ_t min(r − η·(1 − exp(−r/η)), exp(r/η)·Var_p(g)/η)

With a prior π it follows argmax(G + η·(ξ + ln π)), and H_N becomes E max(ξ + ln π) + ln(1/π_best).
"""

import math

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import exp, extremes, inlined, larger, normalise, smaller, step_kernel, where
from leaderlab.kernels.lanes import Row, Value, scratch
from leaderlab.learners.base import CompiledLearner, advance_standings, fade, standings_with, variance_over
from leaderlab.learners.prior import handicap, prior_of

# The state: η, the bound's sum, H_N − 1, four places for the variant's own use, G − max G, and with a prior ln π.
ETA, _CURVATURE, _HARMONIC, OWN, STANDINGS = 0, 1, 2, 3, 7

_MOST_NODES, _EXPERTS_AT_ONCE = 24, 64
_REACH = 40.0  # past u = 40/Σa, the product Π(1 − a·u) is below e^−39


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


def _expected_max(levels: Floats) -> float:
    """E max(levels + ξ), which is max(levels) + ∫₀¹ (1 − Π(1 − a·u))/u du, with a = exp(levels − max(levels))."""
    odds = np.exp(levels - levels.max())
    reach = min(_REACH / odds.sum(), 1.0)
    nodes, weights = _RULES[_MOST_NODES]
    passed = -np.expm1(np.log1p(-np.outer(reach * nodes, odds)).sum(axis=1))
    return float(levels.max() + weights @ (passed / nodes) - math.log(reach))


def with_logs_of_prior(state: Floats, logs: Floats) -> Floats:
    extended = np.append(state, logs)
    extended[_HARMONIC] = _expected_max(logs) - 1
    return extended


@inlined
def _odds(standings: Row, logs: Row, rate: Value, odds: Row) -> None:
    """a ∝ π·exp(G/η), with 1 for the largest."""
    if not len(logs):
        for i in range(len(odds)):
            odds[i] = fade(standings[i], rate)
        return
    for i in range(len(odds)):
        odds[i] = smaller(standings[i] * rate, 0.0) + logs[i]
    _, top = extremes(odds)
    for i in range(len(odds)):
        odds[i] = exp(odds[i] - top)


@inlined
def _many_probabilities(weights: Row) -> None:
    """Turn the odds a into p_i = a_i·∫₀¹ Π_{j≠i}(1 − a_j·u) du."""
    experts = len(weights)
    total = weights[0]
    for i in range(1, experts):
        total += weights[i]
    # N/2 nodes are exact for the integrand's degree, N − 1. They go in pairs.
    reach = smaller(_REACH / total, 1.0)
    count = min(_MOST_NODES, (experts + 3) // 4 * 2)
    nodes, products = scratch(_MOST_NODES, weights), scratch(_MOST_NODES, weights)
    for k in range(count):
        nodes[k], products[k] = reach * _RULES[count, 0, k], _RULES[count, 1, k]
    for i in range(0, experts, 2):
        one, other = weights[i], weights[i + 1] if i + 1 < experts else 0.0
        for k in range(count):
            products[k] *= (1.0 - one * nodes[k]) * (1.0 - other * nodes[k])
    # Σ products/(1 − a·node) over a common denominator, as a division takes as long as ten products.
    tops, bottoms = scratch(_EXPERTS_AT_ONCE, weights), scratch(_EXPERTS_AT_ONCE, weights)
    for first in range(0, experts, _EXPERTS_AT_ONCE):
        some = weights[first : first + _EXPERTS_AT_ONCE]
        for i in range(len(some)):
            tops[i], bottoms[i] = 0.0, 1.0
        for k in range(0, count, 2):
            node, next_node, product, next_product = nodes[k], nodes[k + 1], products[k], products[k + 1]
            for i in range(len(some)):
                factor, next_factor = 1.0 - some[i] * node, 1.0 - some[i] * next_node
                top, bottom = product * next_factor + next_product * factor, factor * next_factor
                tops[i], bottoms[i] = tops[i] * bottom + top * bottoms[i], bottoms[i] * bottom
        for i in range(len(some)):
            some[i] *= tops[i] / bottoms[i]
    normalise(weights)


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    rate, logs = 1.0 / state[ETA], state[STANDINGS + len(weights) :]
    if len(weights) == 2 and not len(logs):
        lead = state[STANDINGS] - state[STANDINGS + 1]
        laggard = 0.5 * fade(-abs(lead), rate)
        weights[0] = where(lead > 0, 1.0 - laggard, laggard)
        weights[1] = where(lead > 0, laggard, 1.0 - laggard)
    else:
        _odds(state[STANDINGS:], logs, rate, weights)
        _many_probabilities(weights)


@inlined
def absorb(state: Row, weights: Row, gains: Row) -> tuple[Value, Value, Value]:
    """Take in a step that was played at the state's η.

    Returns the bound, the step's range r, and the growth of max G above the step's least gain.
    """
    low, high = extremes(gains)
    spread, eta, rate = high - low, state[ETA], 1.0 / state[ETA]
    standings, logs = state[STANDINGS : STANDINGS + len(gains)], state[STANDINGS + len(gains) :]
    shortfall = advance_standings(standings, gains, high)
    variance, decay = variance_over(weights, gains, spread, rate), fade(-spread, rate)
    # At η = 0 the variance form is NaN, and the other counts.
    state[_CURVATURE] += smaller(variance / decay, larger(spread + eta * (decay - 1.0), 0.0))
    noise = state[_HARMONIC] + handicap(standings, logs) if len(logs) else state[_HARMONIC]
    return noise * eta + state[_CURVATURE], spread, spread - shortfall


class Perturbed(CompiledLearner):
    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        head = state[:STANDINGS].copy()
        if prior := prior_of(self):
            logs = prior.logs()
            wider = with_logs_of_prior(np.append(head, standings_with(regrets, newcomers)), logs)
            if eta := state[ETA]:  # the bound grows by as much as the potential does
                levels = (regrets - min(regrets.max(), 0.0)) / eta
                before = _expected_max(levels + state[-len(regrets) :]) - state[_HARMONIC]
                after = _expected_max(np.pad(levels, (0, newcomers)) + logs) - wider[_HARMONIC]
                wider[_CURVATURE] += eta * max(after - before, 0.0)
            return wider
        head[_HARMONIC] = perturbed_state(len(regrets) + newcomers, 0.0)[_HARMONIC]
        head[_CURVATURE] += (0.5 * newcomers - (head[_HARMONIC] - state[_HARMONIC])) * state[ETA]
        return np.append(head, standings_with(regrets, newcomers))
