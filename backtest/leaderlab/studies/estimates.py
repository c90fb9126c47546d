"""What many paths say about one cell, with 95% intervals. NaN stands for what they cannot say."""

import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from leaderlab.core.arrays import Floats
from leaderlab.engine.loop import BEST_GAIN, BREACH, COSTS, GAIN, REGRET, REGRET_BOUND, THEOREM_REGRET, VOLUME

QUANTILES = {"gain_q05": 0.05, "gain_q25": 0.25, "gain_median": 0.5, "gain_q75": 0.75, "gain_q95": 0.95}


def mean_interval(values: Floats) -> tuple[float, float]:
    """Student's interval."""
    if len(values) < 2:
        return math.nan, math.nan
    reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return values.mean() - reach, values.mean() + reach


def gain_interval(gains: Floats, tail: float) -> tuple[float, float]:
    """Student's, widened for the paths that are too rare to be drawn, if gains have a lognormal `tail` of that σ."""
    low, high = mean_interval(gains)
    if not tail or len(gains) < 2:
        return low, high
    seen = ndtr(ndtri(1 - 1 / len(gains)) - tail)  # the part of a lognormal's mean that so many draws reach
    size, sides = np.abs(gains).mean(), (np.maximum(side * gains, 0).mean() for side in (-1, 1))
    with np.errstate(all="ignore"):  # where hardly any path loses, the rare ones will not either
        down, up = (min(size, 4 * side) * (1 - seen) / seen for side in sides)
    return (low - down, high + up) if math.isfinite(down + up) else (math.nan, math.nan)


def ratio_of_means(top: Floats, bottom: Floats) -> float:
    return float(top.mean() / bottom.mean()) if bottom.mean() > 0 else math.nan


def ratio_interval(top: Floats, bottom: Floats) -> tuple[float, float]:
    """Fieller's interval: the ratios r at which top − r·bottom may have mean 0. It needs a clearly positive bottom."""
    if not mean_interval(bottom)[0] > 0:
        return math.nan, math.nan
    ratio = ratio_of_means(top, bottom)
    spread = np.cov((top - ratio * bottom) / bottom.mean(), bottom / bottom.mean())
    (residual, cross), (_, relative) = spread * stdtrit(len(top) - 1, 0.975) ** 2 / len(top)
    reach = math.sqrt(cross**2 + (1 - relative) * residual)
    return ratio - (cross + reach) / (1 - relative), ratio - (cross - reach) / (1 - relative)


def chance_interval(count: int, trials: int) -> tuple[float, float]:
    """Wilson's interval."""
    z2 = ndtri(0.975) ** 2
    middle, reach = count + z2 / 2, math.sqrt(z2 * (count * (trials - count) / trials + z2 / 4))
    return max(0.0, (middle - reach) / (trials + z2)), min(1.0, (middle + reach) / (trials + z2))


def outlier_share(values: Floats) -> float:
    """The share of the variance that comes from one value. Where it is large, the mean has not settled."""
    squares = (values - values.mean()) ** 2
    return float(squares.max() / squares.sum()) if squares.any() else math.nan


def common_figures(record: Floats) -> dict[str, float]:
    """From paths × figures, at any one step."""
    gain, best, regret, bound, volume = (record[:, at] for at in (GAIN, BEST_GAIN, REGRET, REGRET_BOUND, VOLUME))
    return {
        "gain": gain.mean(),
        **dict(zip(QUANTILES, np.quantile(gain, list(QUANTILES.values())), strict=True)),
        "best_gain": best.mean(),
        "share": ratio_of_means(gain, best),
        "regret": regret.mean(),
        "regret_bound": bound.mean(),
        "volume": volume.mean(),
        "regret_over_bound": ratio_of_means(record[:, THEOREM_REGRET], bound),
        "regret_over_volume": ratio_of_means(regret, volume),
    }


def cell_figures(record: Floats, tail: float) -> dict[str, float]:
    """From paths × figures, at the last step."""
    gain, losses = record[:, GAIN], int(np.count_nonzero(record[:, GAIN] < 0))
    intervals = {
        "gain": gain_interval(gain, tail),
        "share": ratio_interval(gain, record[:, BEST_GAIN]),
        "loss_chance": chance_interval(losses, len(gain)),
    }
    if tail and not intervals["gain"][0] * intervals["gain"][1] > 0:  # a share must not settle what the gain cannot
        intervals["share"] = math.nan, math.nan
    figures = {}
    for key, value in (
        common_figures(record) | {"costs": record[:, COSTS].mean(), "loss_chance": losses / len(gain)}
    ).items():
        figures[key] = value
        if key in intervals:
            figures[f"{key}_low"], figures[f"{key}_high"] = intervals[key]
    return figures | {
        "outlier_share": outlier_share(gain),
        "broken_bounds": int(np.count_nonzero(record[:, BREACH] > 0)),
        "worst_path": int(gain.argmin()),
        "worst_gain": gain.min(),
    }
