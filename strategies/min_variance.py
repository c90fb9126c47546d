"""The long-only portfolio that would have varied least over the last 252 bars.

An optimiser is easiest to write for one date at a time. `ll.stepwise` calls it on each month's first bar, or on those
of `--every`, and hands it only the closes so far. It returns one row of weights, or None while it has too few prices.

leaderlab allocate etfs.csv --strategy strategies/min_variance.py --strategy equal
"""

import numpy as np
import pandas as pd
from scipy.optimize import nnls

import leaderlab as ll

LOOKBACK = 252
SHRINKAGE = 0.1  # of the covariances towards 0, or noise in them would decide the weights


@ll.stepwise
def min_variance(closes: pd.DataFrame) -> pd.Series | None:
    window = closes.to_numpy()[-LOOKBACK - 1 :]
    moves = np.ptp(window, axis=0) > 0  # false for an asset with a missing price too
    if len(window) <= LOOKBACK or not moves.any():
        return None
    returns = window[1:, moves] / window[:-1, moves] - 1
    covariance = np.atleast_2d(np.cov(returns, rowvar=False))
    covariance = (1 - SHRINKAGE) * covariance + SHRINKAGE * np.diag(np.diag(covariance))
    # The least of w'Cw − 2Σw over w ≥ 0 lies on the same ray as the least variance with Σw = 1.
    root = np.linalg.cholesky(covariance)
    weights, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))
    return pd.Series(weights / weights.sum(), closes.columns[moves])
