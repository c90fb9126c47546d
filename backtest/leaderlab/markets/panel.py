"""A whole universe as one set of bars, which is what a portfolio strategy sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.markets.bars import SHAPE, Bars
from leaderlab.markets.intake.assets import FIELDS
from leaderlab.markets.universe import Universe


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
