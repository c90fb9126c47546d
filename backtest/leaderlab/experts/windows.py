"""Statistics of the last few prices, at a cost that does not grow with the window."""

import math

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import kernel

# Averages that differ by less than this share of the price are equal: the rest is rounding.
ROUNDING = 1e-12


def change(prices: Floats, lookback: int) -> Floats:
    """S_t − S_t−lookback."""
    changes = np.full(len(prices), np.nan)
    changes[lookback:] = prices[lookback:] - prices[:-lookback]
    return changes


@kernel
def mean_and_deviation(prices: Floats, window: int) -> tuple[Floats, Floats]:
    """The mean and sample standard deviation of the `window` prices up to each bar."""
    means, deviations = np.empty(len(prices)), np.empty(len(prices))
    for t in range(min(window - 1, len(prices))):
        means[t] = deviations[t] = np.nan
    # The sums start afresh once a window, around a recent price, so that rounding cannot build up.
    for first in range(window - 1, len(prices), window):
        anchor, total, squares = prices[first], 0.0, 0.0
        for t in range(first - window + 1, first):
            total += prices[t] - anchor
            squares += (prices[t] - anchor) ** 2
        for t in range(first, min(first + window, len(prices))):
            new, old = prices[t] - anchor, prices[t - window + 1] - anchor
            total, squares = total + new, squares + new * new
            means[t] = anchor + total / window
            deviations[t] = math.sqrt(max(0.0, squares - total * total / window) / max(1, window - 1))
            total, squares = total - old, squares - old * old
    return means, deviations


@kernel
def highest_before(prices: Floats, window: int) -> Floats:
    """The highest of the `window` prices before each bar, from maxima within blocks of that length."""
    count = len(prices)
    highest, to_block_end = np.empty(count), np.empty(count)
    for first in range(0, count, window):
        running = -np.inf
        for t in range(min(first + window, count) - 1, first - 1, -1):
            running = to_block_end[t] = max(running, prices[t])
        running = -np.inf
        for t in range(first, min(first + window, count)):
            highest[t] = max(running, to_block_end[t - window]) if first > 0 else np.nan
            running = max(running, prices[t])
    return highest
