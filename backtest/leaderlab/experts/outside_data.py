"""Catching an expert that knows more than the bars that it is given, wherever it keeps that.

Cutting the bars does not cut outside data. So the expert gets unrelated prices, other dates and more rows. One that
proves to depend on such data is unchecked. If it also foretells the real moves, it is refused. A model that was fitted
beforehand to the very prices foretells them too, and fails on copies that keep what an honest rule could gain from.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import LookAheadError
from leaderlab.core.text import counted
from leaderlab.experts.reruns import (
    AT_ONCE,
    BEYOND_CHANCE,
    Fill,
    Foresight,
    Reruns,
    beyond_chance_among,
    foresight,
    knowledge_of,
)
from leaderlab.markets.bars import Bars
from leaderlab.markets.universe import Panel

_SAME_CALENDAR_DAYS = (146_097, 10_227)  # 400 years; and 28, for a rule whose library cannot count that far
_DRAWS = 3  # of unrelated prices. Outside data show on all of them, and chance does not
_NEARLY_PERFECT = 0.8
_FITTED = "foretells these prices and no others like them, as a model that was fitted to them would"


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


class _Trial(NamedTuple):
    """Bars to give the expert, and those by which to score its positions."""

    bars: Bars
    scored: Bars
    is_reversed: bool = False
    leeway: float = 0.0
    """The standard deviations by which an honest rule may fall short of half its edge here."""


def _reversed_with_drift(bars: Bars) -> _Trial:
    """The same moves in reverse have the same correlations, and so the same edge."""
    first, last = bars.close[[0, -1]]
    closes = first * (last / bars.close[::-1]) if bars.close.min() > 0 else first + (last - bars.close[::-1])
    copy = bars.with_closes(closes)
    return _Trial(copy, copy, is_reversed=True)


def _reversed(bars: Bars) -> _Trial:
    copy = bars.with_closes(bars.close[::-1])
    return _Trial(copy, copy, is_reversed=True)


def _calendar_alone(bars: Bars) -> _Trial:
    return _Trial(bars.unrelated(np.random.default_rng(0)), bars)


def _blurred(bars: Bars) -> _Trial:
    """Noise leaves most of an edge that comes from other columns, and spoils the exact values that a model recalls."""
    return _Trial(bars.blurred(np.random.default_rng(0)), bars, leeway=2.0)


def _upside_down(bars: Bars) -> _Trial:
    """It keeps an edge that lies in the opens, or in small differences between the price and another series."""
    mirrored = bars.upside_down()
    return _Trial(mirrored, mirrored)


def _trials(all_reruns: Sequence[Reruns], fill: Fill) -> Iterator[Callable[[Bars], _Trial]]:
    yield from (_reversed_with_drift, _reversed, _calendar_alone)
    if any(map(_uses_other_columns, all_reruns)):
        yield from (_blurred, _upside_down)
    elif fill.at_open:
        yield _upside_down


def _uses_other_columns(reruns: Reruns) -> bool:
    bars, generator = reruns.bars, np.random.default_rng(0)
    return reruns.expert.reads_bars and reruns.reacts_to(bars.unrelated(generator).with_closes(bars.close))


def _judged(fill: Fill) -> list[Fill]:
    """The very next move, and the one that a position earns."""
    return list(dict.fromkeys([AT_ONCE, fill]))


def fitted_to_prices(reruns: Reruns, fill: Fill = AT_ONCE) -> str | None:
    fills = _judged(fill)
    past = foresight(reruns.positions, reruns.bars.close, 1).past
    for each in fills:
        known = _foresight(reruns.positions, reruns.bars, each)
        is_clear = known.deviations > beyond_chance_among(len(fills)) and known.correlation >= 1.25 * past
        if is_clear and not _survives(reruns, known, each):
            return _FITTED
    return None


def _foresight(positions: Floats, bars: Bars, fill: Fill) -> Foresight:
    prices = fill.prices(bars)
    return foresight(positions[: max(1, len(prices))], prices, 1)


def _survives(reruns: Reruns, known: Foresight, fill: Fill) -> bool:
    for make in _trials([reruns], fill):
        trial = make(reruns.bars)
        positions = reruns.on(trial.bars)
        enough = known.correlation / 2 - trial.leeway * known.chance
        if positions is not None and _foresight(positions, trial.scored, fill).correlation > enough:
            return True
    return False


def foretold(by_asset: dict[int, Reruns], fill: Fill) -> list[int]:
    """The assets whose moves the expert foretells better than chance would on any of so many, the clearest first.

    Only the moves' signs count. Among hundreds of assets, some rule's few trades will meet a huge move by luck.
    """
    fills = _judged(fill)
    deviations = {
        asset: max(abs(_deviations(_hits(reruns.positions, reruns.bars, each))) for each in fills)
        for asset, reruns in by_asset.items()
    }
    tests = len(by_asset) * len(fills)
    suspects = [asset for asset, found in deviations.items() if found > beyond_chance_among(tests)]
    return sorted(suspects, key=lambda asset: -deviations[asset])


def fitted_to_assets(all_reruns: Sequence[Reruns], rows: Sequence[Ints], fill: Fill) -> str | None:
    """One model of many assets may know too little of each to show there. `rows` place their bars on one calendar."""
    fills = _judged(fill)
    for each in fills:
        real = _joint_deviations([_hits(reruns.positions, reruns.bars, each) for reruns in all_reruns], rows)
        if real > beyond_chance_among(len(fills)) and not _survive_together(all_reruns, rows, real, each):
            return _FITTED
    return None


def _survive_together(all_reruns: Sequence[Reruns], rows: Sequence[Ints], real: float, fill: Fill) -> bool:
    enough = min(real / 2, real - BEYOND_CHANCE)
    for make in _trials(all_reruns, fill):
        hits = []
        for reruns in all_reruns:
            trial = make(reruns.bars)
            own = _hits(reruns.on(trial.bars), trial.scored, fill)
            hits.append(own[::-1] if trial.is_reversed else own)
        if _joint_deviations(hits, rows) > enough:
            return True
    return False


def _hits(positions: Floats | None, bars: Bars, fill: Fill) -> Floats:
    """For each step, how far the position's rank and the sign of its move lie on the same side of their means."""
    hits, moves = np.zeros(len(bars) - 1), np.diff(fill.prices(bars), axis=0)
    if positions is None or not len(moves):
        return hits
    stances = pd.DataFrame(positions[: len(moves)]).ffill().to_numpy()
    if (held := np.flatnonzero(np.isfinite(stances).all(axis=1))).size:
        ranks, signs = pd.DataFrame(stances[held]).rank().to_numpy(), np.sign(moves[held]).reshape(len(held), -1)
        spreads = np.where(ranks.std(axis=0) > 0, ranks.std(axis=0), 1.0)
        hits[held] = ((ranks - ranks.mean(axis=0)) / spreads * (signs - signs.mean(axis=0))).sum(axis=1)
    return hits


def _joint_deviations(hits: Sequence[Floats], rows: Sequence[Ints]) -> float:
    """Steps at the same time are added up first, so that assets which move together do not count as more evidence."""
    by_time = np.bincount(np.concatenate([each[1:] for each in rows]), np.concatenate(hits))
    return _deviations(np.asarray(by_time, np.float64))


def _deviations(hits: Floats) -> float:
    return float(hits.sum() / (np.linalg.norm(hits) or 1.0))
