"""Catching an expert that uses data besides the bars that it is given, wherever it keeps them.

Cutting the bars does not cut such data. So the expert gets unrelated prices, other dates and more rows. One that
proves to depend on outside data is unchecked. If it also foretells the real moves, it is refused.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import LookAheadError
from leaderlab.core.text import counted
from leaderlab.experts.fitted import fitted_to_prices
from leaderlab.experts.foresight import Foresight, foresight, knowledge_of
from leaderlab.experts.reruns import Fill, Reruns
from leaderlab.markets.bars import Bars
from leaderlab.markets.panel import Panel

_SAME_CALENDAR_DAYS = (146_097, 10_227)  # 400 years; and 28, for a rule whose library cannot count that far
_DRAWS = 3  # of unrelated prices. Outside data show on all of them, and chance does not
_NEARLY_PERFECT = 0.8


def outside_data(reruns: Reruns, fill: Fill) -> str | None:
    """How the expert depends on outside data, if it does. Raises if they tell it the future."""
    bars, generator = reruns.bars, np.random.default_rng(0)
    unrelated = bars.unrelated(generator)
    blind = reruns.on(unrelated)
    knowledge = knowledge_of(reruns.positions, bars.close)
    reason = (
        _keyed_by_date(reruns, unrelated, blind)
        or _ignores_prices(reruns)
        or _recognises_prices(reruns, knowledge, generator)
        or _foretells_blind(reruns, generator)
        or _keyed_by_row(reruns, generator)
    )
    if reason and (known := knowledge or (None if blind is None else knowledge_of(blind, bars.close))):
        raise LookAheadError(
            f"{reruns.title} looks ahead: it {reason}, and its positions foretell the real price "
            f"{counted(known.horizon, 'bar')} ahead, with a correlation of {known.correlation:.2f}. Compute them from "
            "the prices that it is given, with no stored, cached or reread data."
        )
    reason = reason or _refers_to_data(reruns, max(len(bars) // 2, min(len(bars) - 1, 50)))
    if reason := reason or fitted_to_prices(reruns, fill):
        return reason
    if knowledge and bars.extra and knowledge.correlation > _NEARLY_PERFECT:
        return "foretells nearly every move, so an extra series may hold later prices"
    return None


def kept_by_date_or_row(reruns: Reruns) -> str | None:
    """For a strategy that is handed only the past. Its table may have a row for each rebalancing alone."""
    bars = reruns.bars
    assert isinstance(bars, Panel)
    unrelated = bars.unrelated(np.random.default_rng(0))
    reason = _keyed_by_date(reruns, unrelated, reruns.on(unrelated)) or _ignores_prices(reruns)
    return reason or _refers_to_data(reruns, max(len(bars.due) // 2, len(bars.names) + 1, 12))


def _refers_to_data(reruns: Reruns, rows: int) -> str | None:
    return "refers to a long series besides its prices" if reruns.expert.holds_data(rows) else None


def _keyed_by_date(reruns: Reruns, unrelated: Bars, blind: Floats | None) -> str | None:
    """Weekdays and months repeat after 400 years, where no table reaches.

    The unrelated prices go there first: a rule that remembers its answer for each date then gives itself away.
    """
    if not isinstance(times := reruns.bars.times, pd.DatetimeIndex):
        return None
    real = [(bars, known) for bars, known in ((unrelated, blind), (reruns.bars, reruns.positions)) if known is not None]
    for later in _same_calendar(times):
        answers = ((reruns.on(replace(bars, times=later)), known) for bars, known in real)
        if all(moved is not None and not reruns.differ(known, moved).any() for moved, known in answers):
            return None
    return "depends on particular dates, or on data kept by date"


def _same_calendar(times: pd.DatetimeIndex) -> Iterator[pd.DatetimeIndex]:
    """Summer time began on other days in other years, so both the same instants and the same clock times are tried."""
    wide = times.as_unit("us") if times.unit == "ns" else times  # nanoseconds end in 2262
    for days in _SAME_CALENDAR_DAYS:
        shift = np.timedelta64(days, "D")
        yield wide + shift
        if wide.tz is not None:
            summer = np.ones(len(wide), dtype=bool)
            yield (wide.tz_localize(None) + shift).tz_localize(wide.tz, ambiguous=summer, nonexistent="shift_forward")


def _ignores_prices(reruns: Reruns) -> str | None:
    if reruns.fixed_length:
        return "returns a stored series"
    if reruns.reacted or not (np.fmax.reduce(reruns.positions) > np.fmin.reduce(reruns.positions)).any():
        return None
    return None if reruns.reacts_to(reruns.bars.off_calendar()) else "trades without regard to prices or the calendar"


def _recognises_prices(reruns: Reruns, known: Foresight | None, generator: np.random.Generator) -> str | None:
    """A real edge survives on the same moves at another level and in other rows. A table of answers does not."""
    if known is None:  # there may be too few bars to prove knowledge
        known = foresight(reruns.positions, reruns.bars.close, 1)
        if known.correlation < _NEARLY_PERFECT or len(reruns.bars) < 8:
            return None
    bars = reruns.bars.since(1)
    level = 1.0 if bars.extra else 1.37  # a rule may compare the price with an extra series
    blur = 1e-3 * np.median(np.abs(np.diff(bars.close, axis=0)), axis=0) * generator.standard_normal(bars.close.shape)
    positions = reruns.on(bars.with_closes(level * (bars.close + blur)))
    if positions is not None and foresight(positions, bars.close, known.horizon).correlation > known.correlation / 2:
        return None
    return "works only on these very prices"


def _foretells_blind(reruns: Reruns, generator: np.random.Generator) -> str | None:
    """With unrelated prices and the wrong calendar, it can know the real moves only from elsewhere."""
    for _ in range(_DRAWS):
        positions = reruns.on(reruns.bars.unrelated(generator).off_calendar())
        if positions is None or not foresight(positions, reruns.bars.close, 1).is_significant:
            return None
    return "follows the real prices when it is given others"


def _keyed_by_row(reruns: Reruns, generator: np.random.Generator) -> str | None:
    """Data kept by row run out when there are twice the rows: the rule fails, or stops trading."""
    count = len(reruns.bars)
    for _ in range(_DRAWS):
        bars = reruns.bars.unrelated(generator)
        if (blind := reruns.on(bars)) is None or np.isnan(blind[count // 2 :]).all():
            return None
        if (positions := reruns.on(bars.there_and_back())) is not None:
            added = positions[count:]
            was_busy = np.count_nonzero(np.diff(np.nan_to_num(blind[count // 2 :]), axis=0)) >= 20
            if not (np.isnan(added[count // 2 :]).all() or (was_busy and (added == added[0]).all())):
                return None
    return "depends on data kept by row"
