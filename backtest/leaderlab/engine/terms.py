"""What an account's broker allows and charges, and what time is worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.trading import FILLS, Costs, require_opens
from leaderlab.experts import Expert
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras, as_series
from leaderlab.markets.intake.options import Options
from leaderlab.markets.rates import yearly_rates
from leaderlab.markets.universe import Universe, naming
from leaderlab.stats.calendar import checked_periods, years_between

NEXT_CLOSE = "next-close"
"""A fill that makes every decision one bar late."""


class Carry(NamedTuple):
    """For each step of an account: its length in years, and the return of cash."""

    years: Floats
    interest: Floats
    rates: Floats
    """Fractions a year, at each bar."""
    unit: str | None
    """That of the rates as given, if they were a series."""

    def start_in(self, times: pd.Index) -> int:
        """The row at which these steps begin, as they end with `times`."""
        return len(times) - 1 - len(self.years)

    def since(self, step: int) -> "Carry":
        return Carry(self.years[step:], self.interest[step:], self.rates[step:], self.unit)


@dataclass(frozen=True)
class Terms:
    capital: float
    costs: Costs
    leverage: float
    borrow: float
    fill: str
    rate: Any
    rate_unit: str | None
    periods_per_year: float | None
    long_only: bool

    def checked(self) -> Self:
        leverage = checks.number("leverage", self.leverage, above=0)
        if leverage * self.costs.rates[0] > 0.5:
            raise InputError(
                "At this leverage and these costs, one trade would take half the equity. 0.001 is 10 basis points."
            )
        return type(self)(
            checks.number("capital", self.capital, above=0),
            self.costs,
            leverage,
            checks.number("borrow (0.01 is 1% a year)", self.borrow, at_least=0, below=1),
            checks.one_of("fill", self.fill, FILLS),
            as_series(self.rate),
            self.rate_unit,
            checked_periods(self.periods_per_year),
            checks.switch("long_only", self.long_only),
        )

    @property
    def at_open(self) -> bool:
        return self.fill == "next-open"

    def universe(self, prices: Any, options: Options, extras: Extras, experts: Mapping[str, Expert]) -> Universe:
        """The prices, with as much of their bars as these terms and experts need."""
        universe = as_universe(prices, options, extras, self.at_open, any(each.reads_bars for each in experts.values()))
        for name, bars in zip(universe.names, universe.assets, strict=True) if self.at_open else ():
            with naming(name, len(universe.names)):
                require_opens(bars)
        return universe

    def carry(self, times: pd.Index) -> Carry:
        rates, unit = yearly_rates(self.rate, times, self.rate_unit)
        years = years_between(times, self.periods_per_year)
        return Carry(years, np.expm1(np.log1p(rates[:-1]) * years), rates, unit)
