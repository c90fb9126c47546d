"""The learners as plain numpy loops, straight from their formulas. Each gives its weights and its last bound."""

import numpy as np
from numpy.polynomial import Polynomial


def perturbed_weights(totals, eta):
    if eta == 0:
        return (totals == totals.max()) / np.sum(totals == totals.max())
    a = np.exp((totals - totals.max()) / eta)
    products = [
        np.prod([Polynomial([1, -other]) for other in np.delete(a, i)] or [Polynomial(1)]) for i in range(len(a))
    ]
    return a * np.array([product.integ()(1) for product in products])


def perturbed(gains, etas):
    before = np.cumsum(gains, axis=0) - gains
    weights = np.array([perturbed_weights(totals, eta) for totals, eta in zip(before, etas, strict=True)])
    terms = [r - eta * (1 - np.exp(-r / eta)) if eta else r for r, eta in zip(np.ptp(gains, axis=1), etas, strict=True)]
    return weights, sum(1 / k for k in range(2, gains.shape[1] + 1)) * etas[-1] + sum(terms)


def fpl(gains, mu=None):
    ranges = np.append(0, np.ptp(gains, axis=1)[:-1])
    volumes = np.cumsum(ranges) / 2
    return perturbed(gains, mu * volumes if mu else np.maximum.accumulate(volumes / np.sqrt(np.cumsum(ranges > 0) + 1)))


def fpl_leader(gains, mu=0.5, start=1):
    leader = start + np.cumsum(gains - gains.min(axis=1, keepdims=True), axis=0).max(axis=1)
    return perturbed(gains, mu * np.append(start, leader[:-1]))


def ftl(gains):
    totals = np.vstack([np.zeros(gains.shape[1]), np.cumsum(gains, axis=0)])
    leaders = totals == totals.max(axis=1, keepdims=True)
    changes = (leaders[1:] != leaders[:-1]).any(axis=1)
    return (leaders / leaders.sum(axis=1, keepdims=True))[:-1], np.ptp(gains, axis=1)[changes].sum()


def poly(gains, alpha=None, own_gain=lambda t, p, g: p @ g):
    experts = gains.shape[1]
    alpha = alpha or max(2, 2 * np.log(experts))
    regrets, squares, weights = np.zeros(experts), 0.0, np.empty_like(gains)
    for t, g in enumerate(gains):
        top = regrets.max()
        p = (np.maximum(regrets, 0) / top) ** (alpha - 1) if top > 0 else np.ones(experts)
        weights[t] = p = p / p.sum()
        instant = g - own_gain(t, p, g)
        regrets += instant
        squares += np.sum(np.abs(instant) ** alpha) ** (2 / alpha)
    return weights, np.sqrt((alpha - 1) * squares)


def adahedge(gains):
    log_experts = np.log(gains.shape[1])
    totals, gap, weights = np.zeros(gains.shape[1]), 0.0, np.empty_like(gains)

    def soften(totals):
        top = totals.max()
        p = np.exp((totals - top) * (log_experts / gap)) if gap else (totals == top) * 1.0
        total = p.sum()
        return p / total, top + gap / log_experts * np.log(total)

    for t, g in enumerate(gains):
        weights[t], before = soften(totals)
        totals += g
        gap += max(0.0, soften(totals)[1] - before - weights[t] @ g)
    return weights, 2 * gap


def mlpol(gains):
    experts = gains.shape[1]
    regrets, squares, weights = np.zeros(experts), np.zeros(experts), np.empty_like(gains)
    largest = potential = 0.0
    for t, g in enumerate(gains):
        before = largest + squares
        p = np.maximum(regrets, 0) / before if regrets.max() > 0 else np.ones(experts)
        weights[t] = p = p / p.sum()
        instant = g - p @ g
        square = instant**2
        regrets += instant
        squares += square
        grown = potential + np.sum(square / before) if largest else np.inf
        largest = max(largest, square.max())
        if largest:
            potential = min(grown, (np.sqrt(potential) + np.sqrt(np.sum(square / (largest + squares)))) ** 2)
    return weights, np.sqrt(potential * (largest + squares[regrets.argmax()]))
