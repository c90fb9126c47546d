"""Catching an expert that uses data besides the bars that it is given, wherever it keeps them.

Cutting the bars does not cut such data. So the expert gets unrelated prices, other dates and more rows. One that
proves to depend on outside data is unchecked. If it also foretells the real moves, it is refused.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import LookAheadError
from leaderlab.core.text import counted
from leaderlab.experts.reruns import Reruns
from leaderlab.markets.bars import Bars

_SAME_CALENDAR_DAYS = (146_097, 10_227)  # 400 years; and 28, for a rule whose library cannot count that far
_OTHER_CALENDAR = pd.Timedelta(days=100, hours=5, minutes=17)
_HORIZONS = (1, 2, 5, 10, 20, 60)
_BARS_A_HORIZON = 20
_DRAWS = 3  # of unrelated prices. Outside data show on all of them, and chance does not
_BEYOND_CHANCE = 4.0  # standard deviations
_BEYOND_THE_PAST = 0.2  # in correlation
_NEARLY_PERFECT = 0.8


class Foresight(NamedTuple):
    """How positions go with the real moves over the next `horizon` bars."""

    horizon: int
    correlation: float
    chance: float
    """The standard deviation of that correlation when the positions are slid along the moves."""
    past: float
    """The correlation with moves that had already happened. On trending prices that explains as much foresight."""

    @property
    def is_significant(self) -> bool:
        return self.correlation > _BEYOND_CHANCE * self.chance

    @property
    def is_knowledge(self) -> bool:
        return self.is_significant and self.correlation - self.past > max(_BEYOND_THE_PAST, 2 * self.chance)


def outside_data(reruns: Reruns) -> str | None:
    """How the expert depends on outside data, if it does. Raises if they tell it the future."""
    bars, generator = reruns.bars, np.random.default_rng(0)
    unrelated = bars.unrelated(generator)
    blind = reruns.on(unrelated)
    knowledge = _knowledge(reruns.positions, bars.close)
    reason = (
        _keyed_by_date(reruns, unrelated, blind)
        or _ignores_prices(reruns)
        or _recognises_prices(reruns, knowledge, generator)
        or _foretells_blind(reruns, generator)
        or _keyed_by_row(reruns, generator)
    )
    if reason and (known := knowledge or (None if blind is None else _knowledge(blind, bars.close))):
        raise LookAheadError(
            f"The expert {reruns.name!r} looks ahead: it {reason}, and its positions foretell the real price "
            f"{counted(known.horizon, 'bar')} ahead, with a correlation of {known.correlation:.2f}. Compute them from "
            "the prices that it is given, with no stored, cached or reread data."
        )
    if knowledge and bars.extra and knowledge.correlation > _NEARLY_PERFECT:
        return "foretells nearly every move, so an extra series may hold later prices"
    if not reason and reruns.expert.holds_data(max(len(bars) // 2, min(len(bars) - 1, 50))):
        return "refers to a long series besides its prices"
    return reason or _fitted_to_prices(reruns, blind)


def _fitted_to_prices(reruns: Reruns, blind: Floats | None) -> str | None:
    """The same moves in reverse have the same correlations, and so the same edge. A model that saw them has none there.

    An edge that comes from the calendar or from other columns would be lost too, so such rules are not judged.
    """
    bars, known = reruns.bars, _foresight(reruns.positions, reruns.bars.close, 1)
    if reruns.expert.reads_bars or not known.is_significant or known.correlation < 1.25 * known.past:
        return None
    first, last = bars.close[[0, -1]]
    same_drift = first * last / bars.close[::-1] if bars.close.min() > 0 else first + last - bars.close[::-1]
    trials = [(blind, bars.close)] + [
        (reruns.on(bars.with_closes(each)), each) for each in (same_drift, bars.close[::-1])
    ]
    if any(held is None or _foresight(held, closes, 1).correlation > known.correlation / 2 for held, closes in trials):
        return None
    return "foretells these prices and no others like them, as a model that was fitted to them would"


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


def _off_calendar(bars: Bars) -> Bars:
    return replace(bars, times=bars.times + _OTHER_CALENDAR) if isinstance(bars.times, pd.DatetimeIndex) else bars


def _ignores_prices(reruns: Reruns) -> str | None:
    if reruns.fixed_length:
        return "returns a stored series"
    if reruns.reacted or len(np.unique(reruns.positions[~np.isnan(reruns.positions)])) <= 1:
        return None
    moved = reruns.on(_off_calendar(reruns.bars))
    return None if moved is None or reruns.changed(moved).any() else "trades without regard to prices or the calendar"


def _recognises_prices(reruns: Reruns, known: Foresight | None, generator: np.random.Generator) -> str | None:
    """A real edge survives on the same moves at another level and in other rows. A table of answers does not."""
    if known is None:  # there may be too few bars to prove knowledge
        known = _foresight(reruns.positions, reruns.bars.close, 1)
        if known.correlation < _NEARLY_PERFECT or len(reruns.bars) < 8:
            return None
    bars = reruns.bars.since(1)
    level = 1.0 if bars.extra else 1.37  # a rule may compare the price with an extra series
    blur = 1e-3 * np.median(np.abs(np.diff(bars.close))) * generator.standard_normal(len(bars))
    positions = reruns.on(bars.with_closes(level * (bars.close + blur)))
    if positions is not None and _foresight(positions, bars.close, known.horizon).correlation > known.correlation / 2:
        return None
    return "works only on these very prices"


def _foretells_blind(reruns: Reruns, generator: np.random.Generator) -> str | None:
    """With unrelated prices and the wrong calendar, it can know the real moves only from elsewhere."""
    for _ in range(_DRAWS):
        positions = reruns.on(_off_calendar(reruns.bars.unrelated(generator)))
        if positions is None or not _foresight(positions, reruns.bars.close, 1).is_significant:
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
            was_busy = np.count_nonzero(np.diff(np.nan_to_num(blind[count // 2 :]))) >= 20
            if not (np.isnan(added[count // 2 :]).all() or (was_busy and (added == added[0]).all())):
                return None
    return "depends on data kept by row"


def _knowledge(positions: Floats, closes: Floats) -> Foresight | None:
    horizons = [horizon for horizon in _HORIZONS if horizon == 1 or horizon * _BARS_A_HORIZON <= len(closes)]
    found = [each for horizon in horizons if (each := _foresight(positions, closes, horizon)).is_knowledge]
    return max(found, key=lambda each: each.correlation, default=None)


def _foresight(positions: Floats, closes: Floats, horizon: int) -> Foresight:
    ready = int(np.argmin(np.isnan(positions)))
    held = np.nan_to_num(positions[ready:-horizon], posinf=0.0, neginf=0.0)
    if len(held) <= 2 * horizon:
        return Foresight(horizon, 0.0, 1.0, 0.0)
    is_two_sided = min((held > 0).mean(), (held < 0).mean()) > 0.1
    sides, moves = (
        np.sign(held if is_two_sided else held - np.median(held)),
        closes[ready + horizon :] - closes[ready:-horizon],
    )
    # Knowledge may show in the side taken, in the size of the position, or only before the few large moves.
    ranks = np.searchsorted(np.sort(held), held).astype(np.float64)
    sizes = moves / (np.abs(moves).max() or 1.0)
    views = (
        (sides, np.sign(moves)),
        (ranks, np.sign(moves)),
        (ranks, sizes),
        (held / (np.abs(held).max() or 1.0), sizes),
    )
    found = [_correlate(stance, outcome, horizon) for stance, outcome in views]
    return max(found, key=lambda each: (each.is_knowledge, each.correlation / each.chance))


def _correlate(sides: Floats, moves: Floats, horizon: int) -> Foresight:
    count = len(sides)
    sides, moves, size = sides - sides.mean(), moves - moves.mean(), next_fast_len(2 * count)
    # by_lag[k] pairs each position with the move that began k bars before it. Negative k lie at the end.
    by_lag = np.abs(irfft(rfft(sides, size) * rfft(moves, size).conj(), size))
    by_lag /= count * sides.std() * moves.std() or 1.0
    slid = by_lag[horizon : size - horizon + 1]
    past = slid[: min(10, 1 + count // 40)].max()
    return Foresight(horizon, float(by_lag[0]), float(np.sqrt(max(1.0, slid @ slid) / count)), float(past))
