"""Catching a user's expert that reads bars from after the one it decides on.

The expert is rerun with the future cut off, and with other futures. No earlier position may change. The reruns
depend only on the bars and on the expert's answers, so every machine comes to the same result.
"""

import math
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError, LookAheadError
from leaderlab.experts.base import Expert
from leaderlab.experts.outside_data import (
    fitted_to_assets,
    fitted_to_prices,
    foretold,
    kept_by_date_or_row,
    outside_data,
)
from leaderlab.experts.own import Forgetful, is_precomputed
from leaderlab.experts.reruns import AT_ONCE, Fill, Reruns, by_bar
from leaderlab.markets.bars import Bars
from leaderlab.markets.inputs import bar_text
from leaderlab.markets.universe import Panel, Universe, naming

_CUTS_OF_EACH_KIND = 4
_SCAN_STRIDE = 101  # a prime, so that one pass does not always meet the same weekday or hour
_BARS_TO_SCAN = 5_000_000  # over all passes
_BARS_TO_CUT = 250_000  # over all further cuts: enough to cut 500 bars at each one
_FEWEST_RERUNS = 16
_PRICES_IN_FULL = 20_000
_ASSETS_IN_FULL = 3
_USE_THE_PAST = "Use only prices up to each bar: no shift(-1), centred window or whole-sample statistic."
_USE_THE_CALENDAR = (
    "It seems to count the rows or read later dates, which it could not do live. Let no position depend on "
    "len(prices): a guard against too few prices needs a warm-up as long. For month ends, use prices.resample('BME')."
)


@dataclass(frozen=True)
class LookAheadCheck:
    bars_covered: int
    """Bars whose position stayed the same when the next bar was cut off or changed. The last bar has no next."""
    reason: str | None = None
    """Why look-ahead is not ruled out, to follow the expert's name."""

    @property
    def checked(self) -> bool:
        return self.reason is None

    def __bool__(self) -> bool:
        return self.checked


def check_pool(
    pool: Mapping[str, Expert], bars: Bars, skip: bool = False, delay: int = 0, at_open: bool = False
) -> dict[str, LookAheadCheck]:
    skipped = LookAheadCheck(0, "was not checked, on request")
    own = {name: expert for name, expert in pool.items() if not expert.is_built_in}
    fill = Fill(delay, at_open)
    return {name: skipped if skip else check_lookahead(name, expert, bars, fill) for name, expert in own.items()}


def check_assets(
    pool: Mapping[str, Expert], universe: Universe, skip: bool = False
) -> tuple[dict[str, LookAheadCheck], list[str]]:
    """Each own expert's weakest result, and the assets on which all of them had the whole check.

    A rule is the same code on every asset, so the longest few with each set of columns get the whole check. On each
    of the others, the future is cut off at a few bars, and positions that foretell the prices are looked into.
    """
    own = {name: expert for name, expert in pool.items() if not expert.is_built_in}
    places = [place for place, bars in enumerate(universe.assets) if own and len(bars) > 1]
    places.sort(key=lambda place: -len(universe.assets[place]))
    if skip or not places:
        return check_pool(own, universe.assets[0], skip) if places else {}, []
    in_full, counts = [], Counter[tuple[str, ...]]()
    for place in places:
        counts[kind := tuple(universe.assets[place].columns())] += 1
        if counts[kind] <= _ASSETS_IN_FULL:
            in_full.append(place)
    found = {name: _on_assets(name, expert, universe, places, in_full) for name, expert in own.items()}
    return found, [universe.names[place] for place in in_full]


def _on_assets(name: str, expert: Expert, universe: Universe, places: list[int], in_full: list[int]) -> LookAheadCheck:
    fill = Fill(at_open=universe.at_open)

    def whole(place: int) -> LookAheadCheck:
        with naming(universe.names[place], len(universe.names)):
            return check_lookahead(name, expert, universe.assets[place], fill)

    checks = list(map(whole, in_full))
    if len(places) > 1 and not is_precomputed(expert):
        with warnings.catch_warnings(action="ignore"):
            unaware, reruns = _unaware(name, expert, universe.assets[in_full[0]]), {}
            for place in places:
                with naming(universe.names[place], len(universe.names)):
                    reruns[place] = Reruns(name, expert, universe.assets[place], stand_in=unaware)
                    _Cuts(reruns[place]).glance()
            suspects = foretold({place: reruns[place] for place in places if place not in in_full}, fill)
            checks += map(whole, suspects[:_ASSETS_IN_FULL])
            if all(checks):
                reasons = (fitted_to_prices(reruns[place], fill) for place in suspects[_ASSETS_IN_FULL:])
                rows = [universe.rows[place] for place in places]
                reason = next(filter(None, reasons), None) or fitted_to_assets(list(reruns.values()), rows, fill)
                checks.append(replace(checks[-1], reason=reason))
    return next((check for check in checks if not check), checks[-1])


def _unaware(name: str, expert: Expert, checked: Bars) -> Expert:
    """A rule may keep what it first saw of each asset. A copy of it can first see each with the future cut off."""
    reruns = Reruns(name, expert, checked, stand_in=expert.untouched())
    return expert if reruns.reacts_to(checked) else reruns.expert


def check_lookahead(name: str, expert: Expert, bars: Bars, fill: Fill = AT_ONCE) -> LookAheadCheck:
    if is_precomputed(expert):
        return LookAheadCheck(0, "was computed elsewhere")
    if expert.sees_only_the_past:
        return LookAheadCheck(len(bars) - 1, _besides_the_past(name, expert, bars))
    _cut_before_it_remembers(name, expert, bars)
    reruns = Reruns(name, expert, bars)
    with warnings.catch_warnings(action="ignore"):  # what it says of made-up prices is of no use to its author
        _require_same_answer(reruns)
        covered = _Cuts(reruns).make()
        reason = outside_data(reruns, fill)
        if not reason and isinstance(bars, Panel):
            reason = fitted_to_assets([reruns], [np.arange(len(bars))], fill)
        _require_same_answer(reruns)
    return LookAheadCheck(covered, reason or (None if covered else "fails on any prices but these"))


def _besides_the_past(name: str, expert: Expert, bars: Bars) -> str | None:
    """What else may tell it the future. Only copies of it are called, and they on a few bars alone."""
    with warnings.catch_warnings(action="ignore"):
        try:
            twice = Reruns(name, expert.untouched(), bars)
        except InputError:
            return "fails unless it is called on every due bar in turn"
        again = twice.on(bars)
        # An optimiser that starts from its last answer ends a little elsewhere.
        if again is None or not np.allclose(again, twice.positions, rtol=0, atol=1e-3, equal_nan=True):
            return "remembers its calls or draws at random, so an earlier run may show in its weights"
        return kept_by_date_or_row(Reruns(name, Forgetful(expert), bars))


def _cut_before_it_remembers(name: str, expert: Expert, bars: Bars) -> None:
    """A function that keeps what it saw on its first call would pass every later cut."""
    with warnings.catch_warnings(action="ignore"):
        try:
            reruns = Reruns(name, Forgetful(expert), bars)
            _require_same_answer(reruns)
        except InputError:
            return  # the function itself will show why
        _Cuts(reruns).glance()


def _require_same_answer(reruns: Reruns) -> None:
    if (changed := reruns.changed(reruns.expert.positions(reruns.bars))).any():
        raise InputError(
            f"{reruns.title} gives other positions on the same prices, first at "
            f"{bar_text(reruns.bars.times, int(changed.argmax()))}. "
            "Seed its random numbers inside the function, and keep no state between calls."
        )


class _Cuts:
    def __init__(self, reruns: Reruns) -> None:
        self._reruns, self._bars = reruns, (bars := reruns.bars)
        self._covered = np.zeros(len(bars) - 1, dtype=bool)
        trades = np.diff(np.nan_to_num(reruns.positions[:-1], posinf=0.0, neginf=0.0), axis=0, prepend=0.0)
        moves = np.diff(bars.close, axis=0) / (bars.close[:-1] if trades.ndim > 1 else 1.0)
        self._traded, self._paid, self._moved = map(by_bar, (np.abs(trades), trades * moves, np.abs(moves)))
        self._ready = np.flatnonzero(by_bar(~np.isnan(reruns.positions[:-1]), np.any))[:1]
        # One call of a strategy on many assets does the work of many, and shows a peek at any of them.
        self._effort = min(1.0, _PRICES_IN_FULL / bars.close.size) if trades.ndim > 1 else 1.0
        self._each_kind = math.ceil(_CUTS_OF_EACH_KIND * self._effort)

    def _reruns_for(self, bars: int) -> int:
        return math.ceil(self._effort * max(_FEWEST_RERUNS, bars // self._bars.close.size))

    def _most(self, merit: Floats) -> Ints:
        return np.argsort(-merit, kind="stable")[: self._each_kind]

    def glance(self) -> None:
        """Cut only at the first position, and where the trades paid most."""
        for cut in [*self._ready, *self._most(self._paid)]:
            self._truncate(cut)

    def make(self) -> int:
        """Raise at the first peek. Otherwise, the number of bars covered."""
        suspects = self._suspects()
        for cut in suspects:
            self._truncate(cut)
        for cut in suspects if self._effort == 1 else np.union1d(self._ready, self._most(self._paid)):
            self._alter(cut)
        doubt = self._scan()
        order = np.lexsort((self._traded == 0, self._covered, -doubt))
        for cut in order[: self._each_kind * 2]:
            if doubt[cut]:
                self._alter(cut)
        for cut in order[: self._reruns_for(_BARS_TO_CUT)]:
            self._truncate(cut)
        return int(self._covered.sum())

    def _suspects(self) -> Ints:
        kinds = [
            self._ready,
            self._ready + 1,
            np.linspace(0, len(self._moved) - 1, 2 * self._each_kind).astype(np.int64),
            np.flatnonzero(self._traded)[: self._each_kind],
            *map(self._most, (self._traded, self._paid, self._moved)),
        ]
        cuts = np.unique(np.concatenate(kinds))
        return cuts[cuts < len(self._moved)]

    def _scan(self) -> Floats:
        """Cover many bars with each rerun, by reversing the moves of bars that lie far apart.

        A position just before such a bar may change because the expert remembers an earlier one, so a change
        proves nothing. But memory fades and a peek comes suddenly: each bar's doubt is how sudden its change was.
        """
        count, real = len(self._bars), self._reruns.positions
        doubt = np.zeros(count - 1)
        for first in range(min(_SCAN_STRIDE, count - 1, self._reruns_for(_BARS_TO_SCAN))):
            cuts = np.arange(first, count - 1, _SCAN_STRIDE)
            if (positions := self._reruns.on(self._bars.with_reversals(cuts + 1))) is None:
                continue
            changed = self._reruns.changed(positions, cuts)
            self._covered[cuts[~changed]] = True
            if (cuts := cuts[changed]).size:
                recent = np.maximum(cuts - np.arange(4)[:, np.newaxis], 0)
                with np.errstate(all="ignore"):
                    gaps = np.abs(positions[recent] - real[recent]).reshape(*recent.shape, -1).sum(axis=2)
                    sudden = gaps[0] / (gaps[0] + np.nansum(gaps[1:], axis=0))
                doubt[cuts] = np.nan_to_num(sudden, nan=1.0)
                doubt[first] += cuts[0] == first  # nothing before the first one was changed
        return doubt

    def _truncate(self, cut: int) -> None:
        if (change := self._change(self._bars.until(cut), cut)) is None:
            return
        if any(self._change(self._bars.with_future(cut, direction), cut) for direction in (1, -1, 0)):
            raise self._refusal(change, f"the prices after bar {cut} are cut off", _USE_THE_PAST)
        raise self._refusal(change, f"the rows after bar {cut} are cut off", _USE_THE_CALENDAR)

    def _alter(self, cut: int) -> None:
        for direction in (1, -1):
            if change := self._change(self._bars.with_future(cut, direction), cut):
                raise self._refusal(change, f"the prices after bar {cut} are changed", _USE_THE_PAST)

    def _change(self, bars: Bars, cut: int) -> str | None:
        """How the first position up to `cut` that differs on these bars does so."""
        if (positions := self._reruns.on(bars)) is None:
            return None
        real, positions = self._reruns.positions[: cut + 1], positions[: cut + 1]
        changed = self._reruns.differ(real, positions)
        # A rule may stay flat on too few bars, where it gives NaN on all of them. Neither holds anything.
        if not changed.any() or not (changed := changed & ~(np.isnan(real) & (positions == 0))).any():
            self._covered[cut] = True
            return None
        cell = tuple(np.argwhere(changed)[0])
        what = f"weight on {bars.names[cell[1]]}" if isinstance(bars, Panel) else "position"
        return f"{what} at {bar_text(self._bars.times, cell[0])} goes from {real[cell]:.6g} to {positions[cell]:.6g}"

    def _refusal(self, change: str, cause: str, remedy: str) -> LookAheadError:
        return LookAheadError(f"{self._reruns.title} looks ahead: its {change} when {cause}. {remedy}")
