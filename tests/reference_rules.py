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
    return weights, sum(1 / k for k in range(2, gains.shape[1] + 1)) * etas[-1] + curvature(weights, gains, etas)


def curvature(weights, gains, etas):
    terms = []
    for p, g, eta in zip(weights, gains, etas, strict=True):
        r, variance = np.ptp(g), p @ np.subtract.outer(g, g) ** 2 @ p / 2
        by_variance = np.exp(r / eta) * variance / eta if r < 590 * eta else np.inf
        terms.append(min(r - eta * (1 - np.exp(-r / eta)), by_variance) if eta else r)
    return sum(terms)


def fpl_etas(gains, mu=None):
    halves = np.append(0, np.ptp(gains, axis=1)[:-1]) / 2
    volumes = np.cumsum(halves)
    shrinking = np.maximum(volumes / np.sqrt(np.cumsum(halves > 0) + 1), np.sqrt(np.cumsum(halves**2)) / 2)
    return mu * volumes if mu else np.maximum.accumulate(shrinking)


def fpl(gains, mu=None):
    return perturbed(gains, fpl_etas(gains, mu))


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


DISCOUNTS, FORGETTING = np.array([0.3, 0.85, 0.98]), (1.0, 0.996)


def forecasts(rows):
    """The next row by each of the tracker's two ridge regressions, fitted afresh on all of `rows`."""
    gram, harmonic = 1 / (1 - np.outer(DISCOUNTS, DISCOUNTS)), -np.log(1 - DISCOUNTS) / DISCOUNTS
    along = np.outer(harmonic, harmonic) / (harmonic @ np.linalg.inv(gram) @ harmonic)
    ridge = np.round(20 * along + 500 * (gram - along), 6)
    rows = rows[np.cumsum(np.abs(rows).sum(axis=1)) > 0]
    if not len(rows):
        return np.zeros((2, rows.shape[1]))
    ages = np.subtract.outer(np.arange(len(rows)), np.arange(len(rows)))

    def discounted(discount):
        return np.tril(discount ** np.abs(ages))

    sizes = discounted(0.99) @ np.abs(rows).mean(axis=1) / discounted(0.99).sum(axis=1)
    scaled = np.clip(rows / sizes[:, np.newaxis], -5, 5)
    sums = np.stack([discounted(discount) @ scaled for discount in DISCOUNTS], axis=2)
    fits = []
    for forgetting in FORGETTING:
        counts = discounted(forgetting)[-1, 1:] / rows.shape[1]
        moments = np.einsum("t,tia,tib->ab", counts, sums[:-1], sums[:-1])
        beta = np.linalg.solve(moments + ridge, np.einsum("t,tia,ti->a", counts, sums[:-1], scaled[1:]))
        fits.append(sizes[-1] * sums[-1] @ beta)
    return np.array(fits)


def tracker(gains, prices=None, shares=None, fee=0.0):
    """With `prices` and the experts' `shares`, as in a backtest. `gains` are then net of the experts' own fees."""
    steps, experts = gains.shape
    trades = prices is not None
    moves = np.diff(prices) if trades else None
    gross = shares * moves[:, np.newaxis] if trades else gains
    centred, differ = gross - gross.mean(axis=1, keepdims=True), np.ptp(gross, axis=1) > 0
    plans, net, held = np.empty((steps, 5, experts)), np.empty((steps, 5)), np.zeros(5)
    plans[:, 0], fpl_bound = fpl(gains)
    for t in range(steps):
        worth = np.tile(forecasts(centred[:t][differ[:t]]), (2, 1))
        if trades:
            worth[2:] = forecasts(moves[:t][shares[:t].any(axis=1), np.newaxis]) * shares[t]
            worth = 2 * worth - fee * abs(prices[t]) * np.abs(shares[t] - held[1:, np.newaxis])
        best = worth >= worth.max(axis=1, keepdims=True) - 1e-12 * np.abs(worth).max()
        plans[t, 1:] = best / best.sum(axis=1, keepdims=True)
        net[t] = plans[t] @ gross[t]
        if trades:
            net[t] -= fee * abs(prices[t]) * np.abs(plans[t] @ shares[t] - held)
            held = plans[t] @ shares[t]
        if np.ptp(net[t]) <= 1e-13 * np.abs(gains[t]).max():
            net[t] = net[t].max()
    trust, hedge_bound = adahedge(net)
    costs = net - np.einsum("tri,ti->tr", plans, gains)
    return np.einsum("tr,tri->ti", trust, plans), fpl_bound + hedge_bound + np.sum(trust * costs) - costs[:, 0].sum()


def hedge(gains, rate, share, prior=None):
    prior = np.full(gains.shape[1], 1 / gains.shape[1]) if prior is None else prior
    weights, bound = [prior], -(np.log(prior[gains.sum(axis=0).argmax()]) + len(gains) * np.log(1 - share)) / rate
    for row in gains:
        p, spread = weights[-1], np.ptp(row)
        bound += min(spread, rate * spread**2 / 8, rate * np.exp(rate * spread) * (p @ (row - p @ row) ** 2) / 2)
        moved = p * np.exp(rate * row)
        weights.append(share * prior + (1 - share) * moved / moved.sum())
    return np.array(weights[:-1]), bound


def _boa_weights(squares, regrets):
    weights, moved = np.full(len(squares), 1 / len(squares)), squares > 0
    if moved.any():
        rates = 1 / np.sqrt(2.2 * squares[moved])
        raw = rates * np.exp(rates * regrets[moved])
        weights[moved] = moved.mean() * raw / raw.sum()
    return weights


def boa(gains):
    """It also checks the proof's claim, that the potential stays below C."""
    squares, regrets, penalties = np.zeros((3, gains.shape[1]))
    weights, ceiling, rates = [], gains.shape[1], None
    for row in gains:
        weights.append(_boa_weights(squares, regrets - penalties))
        instant = row - weights[-1] @ row
        if not instant.any():
            continue
        kept = np.sqrt(squares / (squares + instant**2))
        squares = squares + instant**2
        rates = 1 / np.sqrt(2.2 * squares)
        x, regrets, penalties = rates * instant, regrets + instant, penalties + rates * instant**2
        excess = max(0, ((1 - kept) * (-(1 + kept) * x / kept - 1)).max()) if kept.all() else np.inf
        ceiling = min(ceiling * (1 + excess) + (1 - kept) @ (1 + x), (1 + x.max()) * (ceiling + (1 - kept).sum()))
        assert np.exp(rates * (regrets - penalties)).sum() <= ceiling
    return np.array(weights), (np.log(ceiling) / rates + penalties)[regrets.argmax()]


def aggregate(rule, forecasts, outcomes, derivative):
    """The predictions of `mlpol` or `boa` with the gradient trick. NaN is asleep."""
    squares, regrets = np.zeros((2, forecasts.shape[1]))
    predictions, largest = np.empty(len(outcomes)), 0.0
    for t, (row, awake) in enumerate(zip(np.nan_to_num(forecasts), ~np.isnan(forecasts), strict=True)):
        raw = _boa_weights(squares, regrets) if rule == "boa" else np.maximum(regrets, 0) / (squares + (largest or 1))
        raw = raw * awake if raw @ awake > 0 else awake
        predictions[t] = blend = raw @ row / raw.sum()
        instant = awake * derivative(blend, outcomes[t]) * (blend - row)
        squares += instant**2
        if rule == "boa":
            regrets += instant - instant**2 / np.sqrt(2.2 * np.maximum(squares, 1e-300))
        else:
            regrets, largest = regrets + instant, max(largest, (instant**2).max())
    return predictions


def allocate(closes, rate, fee, every=1):
    """The equity of the exponentiated gradient from 1, with costs on the drifted holdings. Every price is known."""
    count, equity = closes.shape[1], np.ones(len(closes))
    weights, held, last = np.full(count, 1 / count), np.zeros(count), 0
    for t in range(len(closes) - 1):
        if t % every == 0:
            relatives, last = closes[t] / closes[last], t
            weights = weights * np.exp(rate * relatives / (weights @ relatives))
            weights /= weights.sum()
            after, before = equity[t], 0.0
            while abs(after - before) > 1e-13 * after:
                before, after = after, equity[t] - fee * np.abs(after * weights - held).sum()
            held = after * weights
        held = held * closes[t + 1] / closes[t]
        equity[t + 1] = held.sum()
    return equity
