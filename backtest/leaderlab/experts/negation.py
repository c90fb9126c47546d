"""Any expert, turned around."""

import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.experts.base import Expert

PREFIX = "opposite:"


class Opposite(Expert):
    """Holds minus what another expert holds."""

    def __init__(self, inner: Expert) -> None:
        self.inner = inner

    @property
    def spec(self) -> str:
        return PREFIX + self.inner.spec

    @property
    def argument(self) -> str | None:
        return self.inner.argument and PREFIX + self.inner.argument

    @property
    def is_built_in(self) -> bool:
        return self.inner.is_built_in

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        return -self.inner.positions(prices, times)

    def holds_data(self, rows: int) -> bool:
        return self.inner.holds_data(rows)
