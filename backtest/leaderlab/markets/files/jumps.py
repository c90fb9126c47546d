"""Jumps in price that look like faults of the data, not moves of the market."""

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats, Ints
from leaderlab.markets.files.period import when

_MOST_NAMED = 5
_LARGEST_SPLIT = 300
_UNUSUAL = 8  # times the median move


def suspicious_jumps(prices: pd.Series, has_volume: bool) -> list[str]:
    values = prices.to_numpy()
    if len(values) < 2 or values.min() <= 0:
        return []
    moves = np.diff(np.log(values))
    notes = []
    returned = -1
    for at in _outliers(moves):
        ratio = _split_ratio(moves[at], has_volume)
        if at == returned or ratio is None:
            continue
        dated = isinstance(prices.index, pd.DatetimeIndex)
        where = f"On {when(prices.index[at + 1])}" if dated else f"At price number {at + 2:,}"
        jump = f"{where} the price goes from {values[at]:g} to {values[at + 1]:g}"
        if at + 1 < len(moves) and abs(moves[at] + moves[at + 1]) < 0.1:
            returned = at + 1
            notes.append(f"{jump} and straight back, which looks like a wrong price.")
        elif abs(moves[at]) > np.log(_LARGEST_SPLIT):
            notes.append(f"{jump}, which looks like a wrong price or a change of unit.")
        else:
            notes.append(f"{jump}, which looks like an unadjusted split of about {ratio}. If so, use adjusted prices.")
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"There are {len(notes) - _MOST_NAMED:,} more such jumps."]
    return notes


def _outliers(moves: Floats) -> Ints:
    large = np.flatnonzero(np.abs(moves) > np.log(1.45))
    if len(large) == 0 or len(large) == len(moves) == 1:
        return large
    if 2 * len(large) > len(moves):
        return large[:0]
    usual = float(np.median(np.abs(np.delete(moves, large))))
    return np.extract(np.abs(moves[large]) > _UNUSUAL * usual, large)


def _split_ratio(move: float, has_volume: bool) -> str | None:
    factor = np.exp(min(abs(move), 50))
    if factor > 1.8:
        shares = f"{factor:,.0f}" if abs(factor / round(factor) - 1) < 0.13 else f"{factor:.1f}"
        return f"{shares}-for-1" if move < 0 else f"1-for-{shares}"
    # Commodities do fall by a third in a day, so 3-for-2 is suspected only where something is traded in lots.
    return "3-for-2" if has_volume and move < 0 and abs(factor / 1.5 - 1) < 0.03 else None
