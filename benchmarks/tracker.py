"""The tracker against the best expert, an oracle that is told H, and the other learners."""

from functools import partial

import numpy as np
from scipy import linalg

import leaderlab as ll
from leaderlab.core.text import amount, columns
from leaderlab.learners import LEARNERS
from leaderlab.markets.fbm.single_paths import autocovariance
from leaderlab.studies.results import ratio_interval
from timing import best_seconds

PATHS = 2000


def oracle_gains(hurst, steps, seed):
    """Follow the expert that the best linear forecast of the next log return favours."""
    prices = np.column_stack([ll.simulate(hurst, steps, seed, path=path) for path in range(PATHS)])
    returns = np.diff(np.log(prices), axis=0)
    factor = np.linalg.cholesky(linalg.toeplitz(autocovariance(hurst, steps - 1)))
    surprises = np.diag(factor)[:, np.newaxis] * linalg.solve_triangular(factor, returns, lower=True)
    shares = np.abs(2 * (prices[:-1] - prices[0])) * np.sign(returns - surprises)
    return (shares * np.diff(prices, axis=0)).sum(axis=0)


def ratio(top, bottom):
    top, bottom = np.asarray(top), np.asarray(bottom)
    low, high = ratio_interval(top, bottom)
    return f"{top.mean() / bottom.mean():.2f} ({low:.2f} to {high:.2f})"


def show(header, rows):
    print(columns([header, *rows]), end="\n\n", flush=True)


def against_the_oracle(hurst, steps, seed):
    paths = ll.study(hurst, PATHS, steps, "tracker", seed).paths
    oracle = oracle_gains(hurst, steps, seed)
    return f"{hurst}", f"{steps:,}", ratio(paths["gain"], paths["best_gain"]), ratio(paths["gain"], oracle)


def cells(hurst, learners, **terms):
    return [
        (
            f"{cell.hurst}",
            cell.learner,
            ", ".join(f"{key} {value}" for key, value in terms.items()),
            f"{amount(cell.gain)} ({amount(cell.gain_low)} to {amount(cell.gain_high)})",
            f"{cell.share:.2f} ({cell.share_low:.2f} to {cell.share_high:.2f})",
        )
        for cell in ll.study(hurst, PATHS, 2520, learners, 1, **terms).cells.itertuples()
    ]


header = ("H", "Steps", "× best expert", "× oracle")
show(header, [against_the_oracle(hurst, 2520, 1) for hurst in (0.1, 0.3, 0.4, 0.6, 0.7, 0.9)])
others = [(0.2, 2520), (0.45, 2520), (0.55, 2520), (0.8, 2520), (0.35, 500), (0.65, 500), (0.35, 6000), (0.65, 6000)]
show(header, [against_the_oracle(hurst, steps, 2) for hurst, steps in others])
show(
    ("H", "Learner", "Terms", "Mean gain", "× best expert"),
    [
        *cells(0.5, "tracker"),
        *cells(0.5, "tracker", market="arithmetic"),
        *cells([0.5, 0.7], ["fpl", "tracker"], fees=0.001),
        *cells("0.7/0.3", list(LEARNERS)),
    ],
)
fpl, tracker = best_seconds(*(partial(ll.study, 0.7, 20_000, 2520, name, 1) for name in ("fpl", "tracker")), repeats=3)
print(f"A study takes {tracker / fpl:.1f} times as long with tracker as with fpl.")
