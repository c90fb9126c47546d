"""Catching a model that was fitted beforehand to the very prices that it trades.

It foretells them, and fails on copies that keep what an honest rule could gain from.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.experts.foresight import BEYOND_CHANCE, Foresight, beyond_chance_among, foresight
from leaderlab.experts.reruns import AT_ONCE, Fill, Reruns
from leaderlab.markets.bars import Bars

_FITTED = "foretells these prices and no others like them, as a model that was fitted to them would"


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
    """The reason to doubt the expert, if there is one."""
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
