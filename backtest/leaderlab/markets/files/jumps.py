"""Jumps in price that look like faults of the data, not moves of the market."""

import numpy as np
import pandas as pd

from leaderlab.markets.files.period import when

_MOST_NAMED = 5
_UNUSUAL = 8  # times the median move


def suspicious_jumps(prices: pd.Series, has_volume: bool) -> list[str]:
    """Commodities do fall by a third in a day, so 3-for-2 is suspected only where shares are traded."""
    values = prices.to_numpy()
    if len(values) < 2 or values.min() <= 0:
        return []
    moves = np.diff(np.log(values))
    large = np.flatnonzero(np.abs(moves) > np.log(1.45))
    if not len(large):
        return []
    others = np.abs(np.delete(moves, large))
    usual = np.median(others) if len(others) > len(large) else 0 if len(large) == 1 else np.inf
    notes = []
    returned = -1
    for at in large[np.abs(moves[large]) > _UNUSUAL * usual]:
        factor = np.exp(min(abs(moves[at]), 50))
        is_whole = factor > 1.8 and abs(factor / round(factor) - 1) < 0.13
        is_three_for_two = has_volume and moves[at] < 0 and abs(factor / 1.5 - 1) < 0.03
        if at == returned or not (is_whole or is_three_for_two or factor > 2):
            continue
        dated = isinstance(prices.index, pd.DatetimeIndex)
        where = f"On {when(prices.index[at + 1])}" if dated else f"At price number {at + 2:,}"
        jump = f"{where} the price goes from {values[at]:g} to {values[at + 1]:g}"
        if at + 1 < len(moves) and abs(moves[at] + moves[at + 1]) < 0.1:
            returned = at + 1
            notes.append(f"{jump} and straight back, which looks like a wrong price.")
            continue
        shares = (f"{factor:,.0f}", "1") if is_whole else ("3", "2") if is_three_for_two else (f"{factor:.1f}", "1")
        ratio = "-for-".join(shares if moves[at] < 0 else shares[::-1])
        notes.append(f"{jump}, which looks like an unadjusted split of about {ratio}. Use adjusted prices.")
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"There are {len(notes) - _MOST_NAMED:,} more such jumps."]
    return notes
