"""Catching a model that was fitted beforehand to the very prices that it trades.

It foretells them, and fails on copies that keep what an honest rule could gain from.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.experts.foresight import BEYOND_CHANCE, beyond_chance_among, foresight
from leaderlab.experts.reruns import Reruns
from leaderlab.markets.bars import Bars

_FITTED = "foretells these prices and no others like them, as a model that was fitted to them would"


class _Trial(NamedTuple):
    """Bars to give the expert, and the closes by which to score its positions."""

    bars: Bars
    closes: Floats
    is_reversed: bool = False
    leeway: float = 0.0
    """The standard deviations by which an honest rule may fall short of half its edge here."""


def _reversed_with_drift(bars: Bars) -> _Trial:
    """The same moves in reverse have the same correlations, and so the same edge."""
    first, last = bars.close[[0, -1]]
    closes = first * (last / bars.close[::-1]) if bars.close.min() > 0 else first + (last - bars.close[::-1])
    return _Trial(bars.with_closes(closes), closes, is_reversed=True)


def _reversed(bars: Bars) -> _Trial:
    return _Trial(bars.with_closes(bars.close[::-1]), bars.close[::-1], is_reversed=True)


def _calendar_alone(bars: Bars) -> _Trial:
    return _Trial(bars.unrelated(np.random.default_rng(0)), bars.close)


def _blurred(bars: Bars) -> _Trial:
    """Noise leaves most of an edge that comes from other columns, and spoils the exact values that a model recalls."""
    return _Trial(bars.blurred(np.random.default_rng(0)), bars.close, leeway=2.0)


def _upside_down(bars: Bars) -> _Trial:
    """It keeps an edge that lies in small differences between the price and another series."""
    mirrored = bars.upside_down()
    return _Trial(mirrored, mirrored.close)


def _trials(all_reruns: Sequence[Reruns]) -> Iterator[Callable[[Bars], _Trial]]:
    yield from (_reversed_with_drift, _reversed, _calendar_alone)
    if any(map(_uses_other_columns, all_reruns)):
        yield from (_blurred, _upside_down)


def _uses_other_columns(reruns: Reruns) -> bool:
    if not reruns.expert.reads_bars:
        return False
    others = reruns.bars.unrelated(np.random.default_rng(0)).with_closes(reruns.bars.close)
    positions = reruns.on(others)
    return positions is None or bool(reruns.changed(positions).any())


def fitted_to_prices(reruns: Reruns) -> str | None:
    """The reason to doubt the expert, if there is one."""
    known = foresight(reruns.positions, reruns.bars.close, 1)
    if not known.is_significant or known.correlation < 1.25 * known.past:
        return None
    for make in _trials([reruns]):
        trial = make(reruns.bars)
        positions = reruns.on(trial.bars)
        enough = known.correlation / 2 - trial.leeway * known.chance
        if positions is not None and foresight(positions, trial.closes, 1).correlation > enough:
            return None
    return _FITTED


def foretold(by_asset: dict[int, Reruns]) -> list[int]:
    """The assets whose moves the expert foretells better than chance would on any of so many, the clearest first.

    Only the moves' signs count. Among hundreds of assets, some rule's few trades will meet a huge move by luck.
    """
    deviations = {asset: abs(_deviations(_hits(each.positions, each.bars.close))) for asset, each in by_asset.items()}
    suspects = [asset for asset, found in deviations.items() if found > beyond_chance_among(len(by_asset))]
    return sorted(suspects, key=lambda asset: -deviations[asset])


def fitted_to_assets(all_reruns: Sequence[Reruns], rows: Sequence[Ints]) -> str | None:
    """One model of many assets may know too little of each to show there. `rows` place their bars on one calendar."""
    real = _joint_deviations([_hits(each.positions, each.bars.close) for each in all_reruns], rows)
    if real <= BEYOND_CHANCE:
        return None
    enough = min(real / 2, real - BEYOND_CHANCE)
    for make in _trials(all_reruns):
        hits = []
        for reruns in all_reruns:
            trial = make(reruns.bars)
            own = _hits(reruns.on(trial.bars), trial.closes)
            hits.append(own[::-1] if trial.is_reversed else own)
        if _joint_deviations(hits, rows) > enough:
            return None
    return _FITTED


def _hits(positions: Floats | None, closes: Floats) -> Floats:
    """For each step, how far the position's rank and the next move's sign lie on the same side of their means."""
    hits = np.zeros(len(closes) - 1)
    if positions is not None and (is_held := np.isfinite(positions[:-1])).any():
        ranks = pd.Series(positions[:-1][is_held]).rank().to_numpy()
        signs = np.sign(np.diff(closes))[is_held]
        hits[is_held] = (ranks - ranks.mean()) / (ranks.std() or 1.0) * (signs - signs.mean())
    return hits


def _joint_deviations(hits: Sequence[Floats], rows: Sequence[Ints]) -> float:
    """Steps at the same time are added up first, so that assets which move together do not count as more evidence."""
    by_time = np.bincount(np.concatenate([each[1:] for each in rows]), np.concatenate(hits))
    return _deviations(np.asarray(by_time, np.float64))


def _deviations(hits: Floats) -> float:
    return float(hits.sum() / (np.linalg.norm(hits) or 1.0))
