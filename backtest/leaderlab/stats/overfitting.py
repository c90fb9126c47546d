"""How much of the best of many Sharpe ratios is owed to picking it. docs/reference/sweeps.md has the formulas."""

import numpy as np
from scipy import special

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels import inlined, step_kernel

BLOCKS = 16
_TILE = 128  # rules, whose sums stay in the cache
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
    blocks, rules = sums.shape
    halves = np.flatnonzero(np.bitwise_count(np.arange(2**blocks)) == blocks // 2)  # a bit for each block
    early, late = np.divmod(halves, 2 ** (blocks // 2))
    records, others, leads = np.full(len(halves), -np.inf), np.zeros(len(halves)), np.zeros(len(halves), np.int64)
    for is_ranking in (False, True):
        for first in range(0, rules, _TILE):
            subsets = np.zeros((2, 1, 2, min(_TILE, rules - first)))
            tile = np.stack([sums[:, first : first + _TILE], squares[:, first : first + _TILE]], axis=1)
            for block in tile.reshape(2, blocks // 2, 1, 2, -1).swapaxes(0, 1):
                subsets = np.concatenate([subsets, subsets + block], axis=1)
            _compare(subsets, early, late, is_ranking, records, others, leads)
    return float(np.mean(leads <= 0))


@inlined
def _merit(half: tuple[Floats, Floats], i: int) -> float:
    """On as many returns, S·|S|/Σr² ranks the rules as Sharpe's ratio does."""
    early, late = half
    total: float = early[0, i] + late[0, i]
    return total * abs(total) / float(early[1, i] + late[1, i] + 1e-20)


@step_kernel
def _compare(
    subsets: Floats, earlies: Ints, lates: Ints, is_ranking: bool, records: Floats, others: Floats, leads: Ints
) -> None:
    """For each half, note the best rule's merit on it and on the other half, or count the rules that it leads there.

    `subsets` has the sums over each subset of the early blocks, and of the late ones.
    """
    for half in range(len(records)):
        own = subsets[0, earlies[half]], subsets[1, lates[half]]
        other, count = (subsets[0, -1 - earlies[half]], subsets[1, -1 - lates[half]]), 0
        if is_ranking:
            for i in range(subsets.shape[-1]):
                merit = _merit(other, i)
                count += int(merit < others[half]) - int(merit > others[half])
            leads[half] += count
            continue
        for i in range(subsets.shape[-1]):
            count += _merit(own, i) > records[half]
        for i in range(subsets.shape[-1] * (count > 0)):
            if _merit(own, i) > records[half]:
                records[half], others[half] = _merit(own, i), _merit(other, i)
