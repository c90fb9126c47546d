"""One asset's bars, and the operations that must treat all their columns alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.markets.intake.assets import FIELDS
from leaderlab.markets.intake.tables import GivenRows

SHAPE = FIELDS[:3]
_PRICES = FIELDS[:4]
_OTHER_CALENDAR = pd.Timedelta(days=100, hours=5, minutes=17)
_MOST_CODES = 20  # a column with no more values than this holds flags or ratings, which noise would make invalid


@dataclass(frozen=True, eq=False)
class Bars:
    """Every column has one row for each of `times`. Only the close is required, and it is never NaN."""

    times: pd.Index
    close: Floats
    open: Floats | None = None
    high: Floats | None = None
    low: Floats | None = None
    volume: Floats | None = None
    extra: Mapping[str, Floats] = field(default_factory=dict)
    given: GivenRows | None = None

    def __len__(self) -> int:
        return len(self.close)

    def columns(self) -> dict[str, Floats]:
        return {name: values for name in FIELDS if (values := getattr(self, name)) is not None} | dict(self.extra)

    def prices(self) -> pd.Series | pd.DataFrame:
        """The closes, as a copy that a user's rule may change."""
        return pd.Series(self.close, index=self.times, name="price", copy=True)

    def frame(self) -> pd.DataFrame:
        """A copy, which a user's rule may change."""
        return pd.DataFrame(self.columns(), index=self.times, copy=True)

    def until(self, bar: int) -> Self:
        """The bars up to and including this one."""
        return self._rebuilt(self.times[: bar + 1], lambda _, values: values[: bar + 1])

    def since(self, bar: int) -> Self:
        return self._rebuilt(self.times[bar:], lambda _, values: values[bar:])

    def starting_with(self, first: "Bars") -> Self:
        given, count = first.columns(), len(first)
        return self._rebuilt(
            self.times, lambda name, values: np.concatenate([given.get(name, values[:count]), values[count:]])
        )

    def there_and_back(self) -> Self:
        """These bars, and then the same in reverse at later times."""
        times: pd.Index = pd.RangeIndex(2 * len(self))
        if isinstance(self.times, pd.DatetimeIndex):
            first = self.times.as_unit("us") if self.times.unit == "ns" else self.times
            times = first.append(first + np.timedelta64((first[-1] - first[0]).days // 7 + 1, "W"))
        elif not self.times.equals(pd.RangeIndex(len(self))):
            times = self.times.append(self.times)
        # A series that began late must not end early: a rule that reads it would seem to run out of data.
        return self._rebuilt(times, lambda _, values: np.concatenate([values, _filled_down(values[::-1])]))

    def off_calendar(self) -> Self:
        """The same prices on other weekdays and in other months."""
        return replace(self, times=self.times + _OTHER_CALENDAR) if isinstance(self.times, pd.DatetimeIndex) else self

    def with_reversals(self, at: Ints) -> Self:
        """The bars `at` these rows move the other way in every column: far if they moved little, else a little."""

        def reversed_at(name: str, values: Floats) -> Floats:
            values = values.copy()
            values[at] = self._reversals[name][at]
            return values

        return self._rebuilt(self.times, reversed_at)

    @cached_property
    def _reversals(self) -> dict[str, Floats]:
        columns = {name: _reversed(values) for name, values in self.columns().items()}
        body = [columns["close"], columns.get("open", columns["close"])]
        for name, edge in (("high", np.max), ("low", np.min)):
            if name in columns:
                columns[name] = edge([columns[name], *body], axis=0)
        return columns

    def with_future(self, bar: int, direction: int) -> Self:
        """The same up to `bar`. Then every column jumps and drifts up (1) or down (−1), or stands still (0).

        The bars stay valid, and what was positive stays so. A rising future has wide bars, a falling one narrow.
        Of several assets, every other one goes the opposite way, and each by its own amount.
        """
        ahead = np.arange(len(self) - bar - 1)
        shock = direction * (0.5 + ahead * (0.5 / len(self)) + 0.05 * (ahead & 1))
        places = np.arange(self.close[0].size)
        shocks = np.outer(shock, (-1) ** places * (1 + places / len(places))).reshape(self.close[bar + 1 :].shape)
        width = {1: 0.2, -1: 0.0005, 0: 0.0}[direction]
        offsets = {"open": -direction * width / 2, "high": width, "low": -width, "close": 0.0}

        def altered(name: str, values: Floats) -> Floats:
            if name in offsets:
                future = _moved(self.close, bar, shocks + offsets[name])
            else:
                future = _moved(values, bar, 3 * (shocks if values.ndim > 1 else shock))  # a VIX can double in a day
            return np.concatenate([values[: bar + 1], future])

        return self._rebuilt(self.times, altered)

    def with_closes(self, closes: Floats) -> Self:
        """Valid bars around other closes. Each keeps its gap and its wicks, mirrored where its move changed sign.

        Volume and the extras stay. They go with the size of each move, which a no-edge copy keeps, and they
        can say nothing of signs that were drawn at random.
        """
        shape = {name: values for name in SHAPE if (values := getattr(self, name)) is not None}
        if not shape:
            return replace(self, close=closes)
        in_logs = not any((values <= 0).any() for values in (self.close, closes, *shape.values()))
        old, new = (np.log(self.close), np.log(closes)) if in_logs else (self.close, closes)
        shape = {name: np.log(values) if in_logs else values for name, values in shape.items()}
        old_before, new_before = (np.concatenate([values[:1], values[:-1]]) for values in (old, new))
        mirrored = (old - old_before) * (new - new_before) < 0
        old_open = shape.get("open", old)
        new_open = new_before + np.where(mirrored, -1, 1) * (old_open - old_before) if "open" in shape else new
        above = np.maximum(shape.get("high", old) - np.fmax(old_open, old), 0)
        below = np.maximum(np.fmin(old_open, old) - shape.get("low", old), 0)
        built = {
            "open": new_open,
            "high": np.fmax(new_open, new) + np.where(mirrored, below, above),
            "low": np.fmin(new_open, new) - np.where(mirrored, above, below),
        }
        if in_logs:  # as multiples of the close, so that rounding cannot put a high below it
            built = {name: closes * np.exp(values - new) for name, values in built.items()}
        columns = self.columns() | {name: built[name] for name in shape} | {"close": closes}
        return self._rebuilt(self.times, lambda name, _: columns[name])

    def unrelated(self, generator: np.random.Generator) -> Self:
        """Bars on the same times in which no column says anything about the real ones."""
        order = np.append(0, 1 + generator.permutation(len(self) - 1))
        in_logs = self.close.min() > 0
        levels = np.log(self.close) if in_logs else self.close
        moves = np.diff(levels, axis=0, prepend=levels[:1])[order] * generator.choice([-1.0, 1.0], levels.shape)
        walk = moves.cumsum(axis=0)
        closes: Floats = self.close[0] * np.exp(walk) if in_logs else self.close[0] + walk

        def shuffled(name: str, values: Floats) -> Floats:
            if name == "close":
                return closes
            if name in SHAPE:
                beside = closes * (values / self.close)[order] if in_logs else closes + (values - self.close)[order]
                return np.asarray(beside)
            mixed, known = values.copy(), ~np.isnan(values)
            mixed[known] = generator.permutation(values[known])
            return mixed

        return self._rebuilt(self.times, shuffled)

    def blurred(self, generator: np.random.Generator) -> Self:
        """With noise in every column that is about half as large as its moves. The first bar is as it was."""
        around = self.with_closes(_blurred(self.close, generator))
        return around._rebuilt(
            self.times, lambda name, values: values if name in _PRICES else _blurred(values, generator)
        )

    def upside_down(self) -> Self:
        """The prices and the extra series, all mirrored about the first close. Volume stays."""
        in_logs = self.close.min() > 0

        def mirrored(values: Floats) -> Floats:
            first = self.close[0] if values.ndim > 1 else self.close.flat[0]
            return np.asarray(first * (first / values) if in_logs and not (values <= 0).any() else -values)

        extra = {name: mirrored(values) for name, values in self.extra.items()}
        return replace(self.with_closes(mirrored(self.close)), extra=extra)

    def _rebuilt(self, times: pd.Index, change: Callable[[str, Floats], Floats]) -> Self:
        columns: dict[str, Any] = {name: change(name, values) for name, values in self.columns().items()}
        extra = {name: columns.pop(name) for name in self.extra}
        return replace(self, times=times, extra=extra, **columns)


def _filled_down(values: Floats) -> Floats:
    return np.asarray(pd.DataFrame(values).ffill()).reshape(values.shape)


def _reversed(values: Floats) -> Floats:
    """What each value would be if it had moved the other way from the one before, and by another amount."""
    in_logs = not (values <= 0).any()
    levels = np.log(values) if in_logs else values
    moves = np.nan_to_num(np.diff(levels, axis=0, prepend=levels[:1]), posinf=0.0, neginf=0.0)
    small, usual, large = np.quantile(np.abs(moves[moves != 0]), [0.05, 0.5, 0.99]) if moves.any() else (1.0,) * 3
    levels = levels - moves - np.copysign(np.where(np.abs(moves) > usual, small, large), moves)
    return np.asarray(np.exp(levels) if in_logs else levels if (values < 0).any() else np.maximum(levels, 0))


def _blurred(values: Floats, generator: np.random.Generator) -> Floats:
    if values.ndim > 1:
        return np.column_stack([_blurred(column, generator) for column in values.T])
    known = values[np.isfinite(values)]
    if len(np.unique(known)) <= _MOST_CODES:
        return values
    in_logs = known.min() > 0
    usual_move = np.median(np.abs(np.diff(np.log(known) if in_logs else known)))
    noise = np.append(0.0, generator.normal(0, usual_move / 2, len(values) - 1))
    return np.asarray(values * np.exp(noise) if in_logs else np.maximum(values + noise, known.min()))


def _moved(values: Floats, bar: int, shock: Floats) -> Floats:
    """The value at `bar`, shocked by a factor where all values are positive, and else by a share of their range."""
    known = values[np.isfinite(values)]
    if not known.size:
        return shock
    last = np.where(np.isfinite(values[bar]), values[bar], known[0])
    if known.min() > 0:
        return np.asarray(last * np.exp(shock))
    moved = last + (np.ptp(known) or 1.0) * shock
    return np.asarray(np.maximum(moved, 0) if known.min() == 0 else moved)
