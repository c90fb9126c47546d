"""The best fixed weights in hindsight: a blend of forecasts, or a constant mix of assets.

Where an expert sleeps, the others share its weight in proportion. The problem is then not convex, and what is found
is the best of several searches. A tiny weight still counts there: it decides the rows on which the large ones sleep.
"""

from collections.abc import Callable

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.forecasts import Loss, OwnLoss, Square

_LARGEST_PROGRAM = 300_000  # cells. Past it the kinks are so many that the loss is as good as smooth
_SEARCH_CELLS, _MOST_STARTS = 400_000, 24  # a larger table gets fewer random starts
_DEEPEST = 60.0  # the log of the largest ratio of two weights


def _times(table: Floats, vector: Floats) -> Floats:
    """Not by BLAS, whose threads take thirty times as long while another program has a core."""
    return np.asarray(np.einsum("ij,j->i", table, vector))


def blended(weights: Floats, values: Floats) -> Floats:
    """Each row's mean under fixed weights. NaN is asleep, and those awake count evenly if they have no weight."""
    awake = ~np.isnan(values)
    floor = np.maximum(weights, 1e-100)
    return _times(np.where(awake, values, 0.0), floor) / _times(awake.astype(np.float64), floor)


def best_blend(loss: Loss, forecasts: Floats, outcomes: Floats) -> Floats:
    from scipy.optimize import linprog, nnls

    experts, is_whole = forecasts.shape[1], not np.isnan(forecasts).any()
    if is_whole and not isinstance(loss, OwnLoss):
        misses = (forecasts - outcomes[:, np.newaxis]) / loss.units(outcomes)[:, np.newaxis]
        misses /= np.abs(misses).mean() or 1.0
        if isinstance(loss, Square):  # with the sum as one more row, the solution is the simplex's, scaled
            rows = np.vstack([_shortened(misses / np.sqrt(len(misses))), np.ones(experts)])
            weights = nnls(rows, np.append(np.zeros(len(rows) - 1), 1.0), maxiter=100 * experts)[0]
            return np.asarray(weights / weights.sum())
        if misses.size <= _LARGEST_PROGRAM:  # the dual: choose each row's slope, to make the least total the largest
            under, over = loss.slopes()
            limits = [(-under, over)] * len(misses) + [(None, None)]
            below_totals = np.column_stack([-misses.T, np.ones(experts)])
            dual = linprog(np.append(np.zeros(len(misses)), -1.0), below_totals, np.zeros(experts), bounds=limits)
            if dual.success:
                return np.asarray(np.abs(dual.ineqlin.marginals) / np.abs(dual.ineqlin.marginals).sum())

    def judge(blends: Floats) -> tuple[float, Floats]:
        return -float(loss.gains(blends[:, np.newaxis], outcomes).sum()), loss.derivatives(blends, outcomes)

    return _descend(judge, forecasts, 200 if isinstance(loss, OwnLoss) else 2000)


def _shortened(table: Floats) -> Floats:
    """Few rows on which every blend of the columns has the same sum of squares."""
    if len(table) < 10 * table.shape[1]:
        return table
    products = table.T @ table
    sizes = np.sqrt(np.maximum(np.diag(products), 1e-300))
    squares, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    return np.asarray(np.sqrt(np.maximum(squares, 0))[:, np.newaxis] * axes.T * sizes)


def best_mix(relatives: Floats) -> Floats:
    """The weights that end richest if they are restored, free of cost, before each row of price relatives."""
    return _descend(lambda growth: (-float(np.log(growth).sum()), -1 / growth), relatives, 2000)


def is_best_mix(weights: Floats, relatives: Floats) -> bool:
    """Whether no other mix can end 0.01% richer. Log wealth is concave, so its steepest slope limits what is left."""
    slopes = _times(relatives.T, 1 / _times(relatives, weights)) - len(relatives)
    return bool(slopes.max() <= 1e-4)


def _descend(judge: Callable[[Floats], tuple[float, Floats]], values: Floats, most_tries: int) -> Floats:
    """`judge` gives the total loss of the rows' blends, and its slope in each. Weights are free in scale."""
    from scipy.optimize import minimize

    if (is_absent := np.isnan(values).all(axis=0)).any():
        weights = np.zeros(values.shape[1])
        weights[~is_absent] = _descend(judge, values[:, ~is_absent], most_tries)
        return weights
    awake, experts = (~np.isnan(values)).astype(np.float64), values.shape[1]
    centres = np.nanmean(values, axis=1)
    gaps = np.nan_to_num(values - centres[:, np.newaxis])

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        present = _times(awake, weights)
        offsets = _times(gaps, weights) / present
        total, slopes = judge(centres + offsets)
        return total, _times(gaps.T, slopes / present) - _times(awake.T, slopes * offsets / present)

    start, gradient = loss_and_gradient(even := np.full(experts, 1 / experts))
    if not (unit := float(np.ptp(gradient))) > 0:
        return even

    def scaled(weights: Floats) -> tuple[float, Floats]:
        total, gradient = loss_and_gradient(weights)
        return (total - start) / unit, gradient / unit

    options = {"ftol": 1e-14, "gtol": 1e-10, "maxfun": most_tries, "maxcor": 30}
    found = minimize(scaled, even, jac=True, method="L-BFGS-B", bounds=[(1e-12, None)] * experts, options=options).x
    if awake.all():
        found[found <= 1e-12] = 0
        return np.asarray(found / found.sum()) if found.any() else even

    def in_logs(logs: Floats) -> tuple[float, Floats]:
        total, gradient = scaled(weights := np.exp(logs))
        return total, gradient * weights

    count = min(_MOST_STARTS, _SEARCH_CELLS // values.size) * most_tries // 2000
    starts = [np.log(found / found.max()), np.zeros(experts), *np.random.default_rng(0).normal(0, 3, (count, experts))]
    limits = [(-_DEEPEST / 2, _DEEPEST / 2)] * experts
    options |= {"ftol": 1e-11, "maxfun": most_tries // 10}
    searches = (minimize(in_logs, each, jac=True, method="L-BFGS-B", bounds=limits, options=options) for each in starts)
    best = np.exp(min(searches, key=lambda search: search.fun).x)
    return np.asarray(best / best.sum())


def nearly_exact(forecasts: Floats, outcomes: Floats) -> list[int]:
    """The forecasters that err a hundred times less than the rest, and than the outcome moves. NaN is asleep."""
    forecasts, outcomes = forecasts[-2000:], outcomes[-2000:]
    places = np.flatnonzero(np.isfinite(forecasts).sum(axis=0) >= 20)
    if len(places) < 2:
        return []
    errors = np.nanmean(np.abs(forecasts[:, places] - outcomes[:, np.newaxis]), axis=0)
    usual = min(np.quantile(errors, 0.5, method="higher"), np.abs(np.diff(outcomes)).mean())
    return [int(place) for place in places[errors < usual / 100]]
