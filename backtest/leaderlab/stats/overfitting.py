"""How much of the best of many Sharpe ratios is owed to picking it. docs/sweeps.md has the formulas."""

from itertools import combinations

import numpy as np
from scipy import special

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels.compiled import kernel

BLOCKS = 16
_NOISE = 1e-26  # a squared return: cash differs from its own rate by rounding


def sharpes_from_sums(sums: Floats, squares: Floats, steps: int | Ints) -> Floats:
    """Per bar, from the sums of returns and of their squares. NaN where they do not vary."""
    with np.errstate(all="ignore"):
        spread = squares - sums * sums / steps
        varies = (spread > 1e-12 * squares + _NOISE * steps) & (steps > 1)
        return np.where(varies, sums / steps / np.sqrt(spread / (steps - 1)), np.nan)


def sharpe_by_chance(sharpes: Floats) -> float:
    """The expected best of so many independent rules with no edge, if their ratios vary as these do."""
    if (rules := len(sharpes)) < 2:
        return 0.0
    quantiles = -special.ndtri([1 / rules, 1 / (rules * np.e)])
    return float(sharpes.std(ddof=1) * (quantiles @ [1 - np.euler_gamma, np.euler_gamma]))


def deflated_sharpe(returns: Floats, by_chance: float) -> float:
    """Bailey and López de Prado's probability that the true Sharpe ratio of these returns is above `by_chance`."""
    sharpe, scores = returns.mean() / returns.std(ddof=1), (returns - returns.mean()) / returns.std()
    variance = 1 - np.mean(scores**3) * sharpe + (np.mean(scores**4) - 1) * sharpe**2 / 4
    return float(special.ndtr((sharpe - by_chance) * np.sqrt((len(returns) - 1) / max(variance, 1e-12))))


def overfit_probability(sums: Floats, squares: Floats) -> float:
    """The share of the halves of the blocks whose best rule is no better than the median on the other half.

    The tables are blocks × rules, of the returns and of their squares.
    """
    halves = np.array(list(combinations(range(len(sums)), len(sums) // 2)))
    return _count_overfit(np.ascontiguousarray(sums), np.ascontiguousarray(squares), halves) / len(halves)


@kernel
def _count_overfit(sums: Floats, squares: Floats, halves: Ints) -> int:
    """Each half's other half stands as far from the end. On as many returns, S·|S|/Σr² ranks as Sharpe's ratio does."""
    rules, count = sums.shape[1], 0
    merits, totals, bests = np.empty((2, rules)), np.empty((2, 512)), np.zeros(2, np.int64)
    for pair in range(len(halves) // 2):
        for first in range(0, rules, 512):
            for side, half in enumerate((halves[pair], halves[-1 - pair])):
                own, total, square = merits[side, first : first + 512], totals[0], totals[1]
                total[:], square[:] = 0.0, 1e-20
                for at in range(0, len(half), 2):
                    a, b = sums[half[at], first:], sums[half[at + 1], first:]
                    c, d = squares[half[at], first:], squares[half[at + 1], first:]
                    for i in range(len(own)):
                        total[i] += a[i] + b[i]
                        square[i] += c[i] + d[i]
                for i in range(len(own)):
                    own[i] = total[i] * abs(total[i]) / square[i]
                best, beaten = merits[side, bests[side] * (first > 0)], 0
                for i in range(len(own)):
                    beaten += own[i] > best
                if beaten or not first:
                    bests[side] = first + own.argmax()
        for side in range(2):
            others, lead = merits[1 - side], 0
            for i in range(rules):
                lead += int(others[i] < others[bests[side]]) - int(others[i] > others[bests[side]])
            count += lead <= 0
    return count
