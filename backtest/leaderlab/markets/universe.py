"""Several assets on one calendar: each with bars of its own, or as the one panel that a portfolio strategy sees."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints, Mask
from leaderlab.core.errors import InputError
from leaderlab.markets.bars import SHAPE, Bars
from leaderlab.markets.intake.assets import FIELDS
from leaderlab.markets.intake.tables import Table
from leaderlab.markets.provenance import Origin
from leaderlab.markets.spans import Redated, last_days

IDLE_BARS = 10
"""An asset that has had no price for so many of the account's bars is closed."""


@dataclass(frozen=True, eq=False)
class Universe:
    """`times` are all those at which some asset has a price, and `rows` place each asset's bars among them."""

    times: pd.Index
    names: list[str]
    assets: list[Bars]
    rows: list[Ints]
    source: Origin
    adjusted: list[bool]
    """Which closes are named as adjusted, and so include dividends."""
    is_compounded: bool
    """Whether some prices were made from returns, and so are not those of any real share."""
    unpriced_end: str | None
    """The time of a last row that had no price at all."""
    moves: Mapping[str, Redated]
    """The assets whose prices count later than their dates."""
    at_open: bool
    """Whether orders fill at the next open."""
    extra: Mapping[str, Floats] = field(default_factory=dict)
    """Other series on these `times`, for strategies that see all the assets at once."""
    period_ends: Sequence[pd.Index | None] = ()
    """For each asset, when each bar's period is over, if its label says."""

    def column(self, name: str) -> Floats:
        """Times × assets of one field of the bars, NaN where an asset has none."""
        table = np.full((len(self.times), len(self.names)), np.nan)
        for place, (bars, rows) in enumerate(zip(self.assets, self.rows, strict=True)):
            if (values := getattr(bars, name)) is not None:
                table[:, place][rows if len(rows) < len(table) else slice(None)] = values
        return table

    @cached_property
    def closes(self) -> Floats:
        return self.column("close")

    @cached_property
    def opens(self) -> Floats:
        return self.column("open")

    @cached_property
    def is_whole(self) -> bool:
        return all(len(rows) == len(self.times) for rows in self.rows)

    @cached_property
    def last_closes(self) -> Floats:
        """The latest close at each time, and 0 before the first."""
        if self.is_whole:
            return self.closes
        return np.array(pd.DataFrame(self.closes, copy=False).ffill().fillna(0.0), order="C")

    @cached_property
    def listed(self) -> Mask:
        """Times × assets: whether it has had a price in the last IDLE_BARS bars."""
        if (priced := ~np.isnan(self.closes)).all():
            return priced
        listed = priced.copy()
        for back in range(1, IDLE_BARS):
            listed[back:] |= priced[:-back]
        return listed

    def until(self, row: int) -> "Universe":
        """Up to and including this row, without the assets that begin later. It still comes from the same files."""
        counts = {place: int(count) for place, rows in enumerate(self.rows) if (count := (rows <= row).sum())}
        return replace(
            self,
            times=self.times[: row + 1],
            names=[self.names[place] for place in counts],
            assets=[self.assets[place].until(count - 1) for place, count in counts.items()],
            rows=[self.rows[place][:count] for place, count in counts.items()],
            source=self.source.noted([], sha256=self.origin.facts["sha256"]),
            adjusted=[self.adjusted[place] for place in counts],
            unpriced_end=None,
            extra={name: values[: row + 1] for name, values in self.extra.items()},
        )

    @property
    def closing_dates(self) -> pd.Index:
        """The times or, where all bars are labelled as periods such as 2024-03, the last days of those."""
        ends = [pd.Series(own, rows) for own, rows in zip(self.period_ends, self.rows, strict=True) if own is not None]
        if len(ends) < len(self.names) or self.moves:
            return self.times
        return last_days(pd.Index(pd.concat(ends).groupby(level=0).max()))

    def only(self, place: int) -> "Universe":
        """One asset, on the same calendar."""
        own = slice(place, place + 1)
        return replace(self, names=self.names[own], assets=self.assets[own], rows=self.rows[own])

    def with_closes(self, closes: Floats, whole_bars: bool) -> "Universe":
        """The same calendar with another table of closes. Without `whole_bars` it has the closes alone."""
        columns = closes.T if self.is_whole else map(np.take, closes.T, self.rows)
        pairs = zip(self.assets, columns, strict=True)
        copy = replace(self, assets=[a.with_closes(new) if whole_bars else Bars(a.times, new) for a, new in pairs])
        vars(copy).update(closes=closes, listed=self.listed, is_whole=self.is_whole)
        return copy

    @cached_property
    def origin(self) -> Origin:
        found = self.source.of(self.times, (bars.close for bars in self.assets))
        found.facts.pop("unpriced_end", None)
        is_simulated = "simulated" in found.facts["source"].split(", ")
        return found.noted(["These prices are simulated. They say nothing about real markets."] * is_simulated)

    def table(self) -> Table:
        source = self.source.noted([], adjusted=self.adjusted[0], unpriced_end=self.unpriced_end)
        return Table("prices", self.assets[0].close[:, np.newaxis], self.times, self.names, source)


@contextmanager
def naming(subject: str, among: int | None = None) -> Iterator[None]:
    """A refusal says what it is about, unless that is the only one."""
    try:
        yield
    except InputError as error:
        if among != 1:
            error.args = (f"{subject}: {error}",)
        raise


@dataclass(frozen=True, eq=False)
class Panel(Bars):
    """Its columns are times × assets, but for the extras. On a holiday an asset has a flat bar at its last close.

    The arrays have prices even where an asset is not `listed`. A strategy is given NaN there.
    """

    names: Sequence[str] = ()
    listed: Any = None
    due: Any = None
    """The rows of the regular rebalancing."""
    closing_dates: Any = None
    """As the universe has them. Only the panel of the real prices does."""

    @classmethod
    def of(cls, universe: Universe, names: Sequence[str], due: Ints) -> Self:
        """`names` may have more assets than the universe: those that list after a part's end."""
        closes, listed = universe.last_closes, universe.listed
        if not listed[0].all():
            closes = np.where(closes > 0, closes, [bars.close[0] for bars in universe.assets])
        tables = {"close": closes}
        for name in FIELDS:
            if name != "close" and any(getattr(bars, name) is not None for bars in universe.assets):
                idle = closes if name in SHAPE else 0.0
                tables[name] = np.where(np.isnan(universe.closes), idle, universe.column(name))
        if len(names) > len(universe.names):
            places = pd.Index(universe.names).get_indexer(pd.Index(names))
            tables = {name: table[:, places] for name, table in tables.items()}
            listed = listed[:, places] & (places >= 0)
        shape: dict[str, Any] = tables
        return cls(universe.times, **shape, extra=universe.extra, names=names, listed=listed, due=due)

    def _as_frame(self, values: Floats) -> pd.DataFrame:
        by_asset = np.array(values, order="F")  # as pandas works fastest
        if not self.listed.all():
            by_asset[~self.listed] = np.nan
        return pd.DataFrame(by_asset, self.times, pd.Index(self.names), copy=False)

    @cached_property
    def _closes(self) -> pd.DataFrame:
        return self._as_frame(self.close)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        parts = {
            name: self._as_frame(values) if values.ndim > 1 else pd.DataFrame({"": values}, self.times)
            for name, values in self.columns().items()
        }
        return pd.concat(parts, axis=1)

    def prices(self) -> pd.DataFrame:
        return self._closes.copy()

    def frame(self) -> pd.DataFrame:
        """`bars["high"]` has a column for each asset, and `bars["vix"]` is one series."""
        return self._frame.copy()

    def until(self, bar: int) -> Self:
        return replace(super().until(bar), listed=self.listed[: bar + 1])

    def since(self, bar: int) -> Self:
        return replace(super().since(bar), listed=self.listed[bar:])

    def there_and_back(self) -> Self:
        return replace(super().there_and_back(), listed=np.vstack([self.listed, self.listed[::-1]]))

    def off_calendar(self) -> Self:
        """When assets list and stop is part of a universe's calendar."""
        return replace(super().off_calendar(), listed=np.ones_like(self.listed))
