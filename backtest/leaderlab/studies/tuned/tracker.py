"""`tracker` on the default pair. Its gains are ±y, so each forecaster follows one series, and a rule is a tilt."""

import math

import numpy as np

from leaderlab.arrays import Floats, Ints
from leaderlab.compiled import inlined, kernel, step_kernel
from leaderlab.learners.autoregression import DISCOUNTS, FORGETTING, LARGEST_VALUE, SIZE_DISCOUNT, coefficients
from leaderlab.learners.tracker import PAYBACK_STEPS, ROUNDING, RULES
from leaderlab.markets.batches.lanes import LANES, Lanes, filled, larger, load, smaller, sqrt, store, where
from leaderlab.markets.batches.series import exp, log
from leaderlab.studies.tuned.books import next_step, note, open_books, settle, toll

# A forecaster's rows: the sums of sizes and of 1, the three discounted sums, nine for each fit, and their forecasts.
_SIZE, _COUNT, _SUMS, _FITS, _FORECASTS, _FORECASTER_ROWS = 0, 1, 2, 5, 23, 25
# The rules' rows, in runs of RULES.
_HELD, _NET, _STANDING, _TRUST = 0, RULES, 2 * RULES, 3 * RULES
_NO_NOISE = 1e-200  # stands for an η or a Δ of 0, at which all are level


@step_kernel
def _observe(rows: Floats, value: Lanes, seen: Lanes) -> None:
    """Take in `value` where `seen` is 1 and not 0, and forecast the next."""
    on = seen > 0.0
    size = where(on, SIZE_DISCOUNT, 1.0) * load(rows, _SIZE) + seen * abs(value)
    count = where(on, SIZE_DISCOUNT, 1.0) * load(rows, _COUNT) + seen
    store(rows, _SIZE, size)
    store(rows, _COUNT, count)
    mean_size = larger(size / larger(count, 1.0), _NO_NOISE)
    value = seen * smaller(larger(value / mean_size, -LARGEST_VALUE), LARGEST_VALUE)
    sums = load(rows, _SUMS), load(rows, _SUMS + 1), load(rows, _SUMS + 2)
    s0, s1, s2 = seen * sums[0], seen * sums[1], seen * sums[2]
    news = (s0 * s0, s1 * s0, s1 * s1, s2 * s0, s2 * s1, s2 * s2, s0 * value, s1 * value, s2 * value)
    for k in range(3):
        store(rows, _SUMS + k, where(on, DISCOUNTS[k], 1.0) * sums[k] + value)
    for fit in range(2):
        at, kept = _FITS + 9 * fit, where(on, FORGETTING[fit], 1.0)
        for k in range(9):
            store(rows, at + k, kept * load(rows, at + k) + news[k])
        m00, m10, m11 = load(rows, at), load(rows, at + 1), load(rows, at + 2)
        m20, m21, m22 = load(rows, at + 3), load(rows, at + 4), load(rows, at + 5)
        beta = coefficients(m00, m10, m11, m20, m21, m22, load(rows, at + 6), load(rows, at + 7), load(rows, at + 8))
        fitted = beta[0] * load(rows, _SUMS) + beta[1] * load(rows, _SUMS + 1) + beta[2] * load(rows, _SUMS + 2)
        store(rows, _FORECASTS + fit, mean_size * fitted)


@inlined
def _trust(rules: Floats, gap: Lanes) -> Lanes:
    """Store AdaHedge's weights, not yet scaled, and return their sum."""
    rate, total = math.log(RULES) / larger(gap, _NO_NOISE), filled(0.0)
    for rule in range(RULES):
        weight = exp(load(rules, _STANDING + rule) * rate)
        store(rules, _TRUST + rule, weight)
        total += weight
    return total


@step_kernel
def _hedge(rules: Floats, gap: Lanes, total: Lanes, rounding: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """AdaHedge's step on the rules' net gains. Returns its own gain, Δ and the sum of its next weights."""
    low = high = load(rules, _NET)
    for rule in range(1, RULES):
        low, high = smaller(low, load(rules, _NET + rule)), larger(high, load(rules, _NET + rule))
    behind, top = filled(0.0), filled(-np.inf)
    for rule in range(RULES):
        shortfall = where(high - low > rounding, high - load(rules, _NET + rule), 0.0)
        behind += load(rules, _TRUST + rule) * shortfall
        store(rules, _STANDING + rule, load(rules, _STANDING + rule) - shortfall)
        top = larger(top, load(rules, _STANDING + rule))
    for rule in range(RULES):
        store(rules, _STANDING + rule, load(rules, _STANDING + rule) - top)
    behind /= total
    gap += larger(top + behind + gap * (1 / math.log(RULES)) * log(_trust(rules, gap) / total), 0.0)
    return high - behind, gap, _trust(rules, gap)


@kernel
def play(start: Floats, prices: Floats, buying: float, selling: float, marks: Ints, record: Floats) -> None:
    forecasters, rules, books = np.zeros((2, _FORECASTER_ROWS, LANES)), np.zeros((4 * RULES, LANES)), open_books()
    eta, moves, curvature, gap, toll_sum = filled(_NO_NOISE), filled(1.0), filled(0.0), filled(0.0), filled(0.0)
    of_gains, of_units, total = forecasters[0], forecasters[1], _trust(rules, gap)
    for mark in range(len(marks)):
        for t in range(marks[mark - 1] if mark else 0, marks[mark]):
            step = next_step(books, prices, t, buying, selling)
            lead = books.momentum - books.contrarian
            edge = 1.0 - exp(-abs(lead) / eta)
            fpl_tilt, tilt = where(lead > 0.0, edge, -edge), filled(0.0)
            for rule in range(RULES):
                held, own = load(rules, _HELD + rule), fpl_tilt
                if rule:
                    fit = _FORECASTS + (rule - 1) % 2
                    worth = PAYBACK_STEPS * (load(of_units, fit) * step.level if rule > 2 else load(of_gains, fit))
                    up = worth - toll(step.level - held, step.raising, step.lowering)
                    down = -worth - toll(-step.level - held, step.raising, step.lowering)
                    own = where(up > down, 1.0, 0.0) - where(up < down, 1.0, 0.0)
                level = own * step.level
                store(rules, _NET + rule, own * step.gross - toll(level - held, step.raising, step.lowering))
                store(rules, _HELD + rule, level)
                tilt += load(rules, _TRUST + rule) * own
            tilt /= total
            middle, swing = 0.5 * (step.momentum + step.contrarian), 0.5 * (step.momentum - step.contrarian)
            hedged, gap, total = _hedge(rules, gap, total, ROUNDING * (abs(middle) + step.half_spread))
            toll_sum += (fpl_tilt - tilt) * swing + hedged - load(rules, _NET)
            curvature += 2.0 * step.half_spread + eta * (exp(-2.0 * step.half_spread / eta) - 1.0)
            books = settle(books, step, tilt, 0.5 * eta + curvature + 2.0 * gap + toll_sum)
            moves += where(step.half_spread > 0.0, 1.0, 0.0)
            eta = larger(eta, books.volume / sqrt(moves))
            move = load(prices, t + 1) - load(prices, t)
            _observe(of_gains, step.gross, where(step.gross == 0.0, 0.0, 1.0))
            _observe(of_units, move, where(abs(step.level) * (load(of_units, _SIZE) + abs(move)) > 0.0, 1.0, 0.0))
        note(books, record, mark)
