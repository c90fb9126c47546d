"""What a pool's exits came to, and the levels at which they wait after the last close."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.engine.books import STOP, TARGET, TIME
from leaderlab.engine.exits import bars_without_range, needs_range
from leaderlab.experts import Expert
from leaderlab.markets.bars import Bars

_COLUMNS = ["asset", "expert", "shares", "stop", "target", "bars_left"]


@dataclass(frozen=True)
class ExitFigures:
    """The counts are of an asset's bars on which it happened to some rule that had weight."""

    stops: int
    targets: int
    time_limits: int
    both_touched: int
    """The bar reached the stop and the target, and the stop was assumed to come first."""
    bars: int
    bars_without_range: int
    """Those that lack an open, a high or a low, so that stops and targets were tested on the close alone."""
    bars_without_gap: int
    """Those that open at exactly the close before, as when a vendor has no real opens."""
    gain_without: float
    """Of the same rules and learner with no exits."""

    @classmethod
    def of(cls, exits: Any, pool: Mapping[str, Expert], scored: Iterable[tuple[Bars, int]], without: float) -> Self:
        """`scored` has each asset's bars, and how many of the last count."""
        cells = exits["bar"].astype(np.int64) << 32 | exits["asset"]
        kinds = [*(exits["reason"] == reason for reason in (STOP, TARGET, TIME)), exits["touched_both"]]
        stops, targets, time_limits, both = (len(pd.unique(cells[kind])) for kind in kinds)
        flaws = sum(_flaws(*each) for each in scored) * np.array([1, *[needs_range(pool)] * 2])
        bars, lacking, gapless = flaws.tolist()
        return cls(stops, targets, time_limits, both, bars, lacking, gapless, without)


def _flaws(bars: Bars, count: int) -> Any:
    """Of the last `count` bars: all, those without a range, and those without a gap."""
    lacking, last = bars_without_range(bars)[1:], slice(max(len(bars) - 1 - count, 0), None)
    gapless = ~lacking & (bars.open is not None and np.isclose(bars.open[1:], bars.close[:-1], 1e-7, 0))
    return np.array([len(lacking[last]), lacking[last].sum(), gapless[last].sum()])


def waiting(
    asset: str, experts: Sequence[str], parts: Floats, levels: Floats, held: float, lot: float | None
) -> list[Any]:
    """A row for each rule with exits that has a part in what is `held`, with the order that would take it out."""
    if not (gross := np.abs(parts).sum()):
        return []
    shares = -(parts + (held - parts.sum()) * np.abs(parts) / gross)
    if np.count_nonzero(parts) == 1:
        shares = -held * (parts != 0)
    elif lot:
        shares = np.round(lot * np.round(shares / lot), 12)
    places = np.flatnonzero((np.abs(shares) > 1e-9 * gross) & ~np.isnan(levels).all(axis=1)).tolist()
    return [(asset, experts[place], shares[place], *levels[place]) for place in places]


def as_table(rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_COLUMNS).astype(
        dict.fromkeys(_COLUMNS[:2], str) | dict.fromkeys(_COLUMNS[2:], float)
    )
