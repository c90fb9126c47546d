"""What an account's broker allows and charges, and what time is worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.engine.broker import Broker
from leaderlab.engine.exits import needs_range
from leaderlab.engine.trading import FILLS, require_opens
from leaderlab.experts import Expert
from leaderlab.markets.building import as_universe
from leaderlab.markets.deposits import as_deposits, flows_at, require_within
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
    flows: Floats
    """The money to pay in at each bar's close."""

    def start_in(self, times: pd.Index) -> int:
        """The row at which these steps begin, as they end with `times`."""
        return len(times) - 1 - len(self.years)

    def since(self, step: int) -> "Carry":
        flows = np.append(0.0, self.flows[step + 1 :]) if step else self.flows
        return Carry(self.years[step:], self.interest[step:], self.rates[step:], self.unit, flows)


@dataclass(frozen=True)
class Terms:
    capital: float
    broker: Broker
    leverage: float
    borrow: float
    fill: str
    rate: Any
    rate_unit: str | None
    periods_per_year: float | None
    long_only: bool
    deposit: Any = 0.0
    """An amount a month, or a Series of dated ones."""

    def checked(self) -> Self:
        leverage = checks.number("leverage", self.leverage, above=0)
        if leverage * self.broker.dearest.rates[0] > 0.5:
            raise InputError(
                "At this leverage and these costs, one trade would take half the equity. 0.001 is 10 basis points."
            )
        return type(self)(
            checks.number("capital", self.capital, above=0),
            self.broker,
            leverage,
            checks.number("borrow (0.01 is 1% a year)", self.borrow, at_least=0, below=1),
            checks.one_of("fill", self.fill, FILLS),
            as_series(self.rate),
            self.rate_unit,
            checked_periods(self.periods_per_year),
            checks.switch("long_only", self.long_only),
            as_deposits(self.deposit),
        )

    @property
    def at_open(self) -> bool:
        return self.fill == "next-open"

    @property
    def least_signal(self) -> float:
        return 0.0 if self.long_only else -np.inf

    def universe(self, prices: Any, options: Options, extras: Extras, experts: Mapping[str, Expert]) -> Universe:
        """The prices, with as much of their bars as these terms and experts need."""
        are_read = any(each.reads_bars for each in experts.values())
        universe = as_universe(prices, options, extras, self.at_open, are_read, with_range=needs_range(experts))
        for name, bars in zip(universe.names, universe.assets, strict=True) if self.at_open else ():
            with naming(name, len(universe.names)):
                require_opens(bars)
        require_within(self.deposit, universe.times)
        flows = flows_at(self.deposit, universe.times, self.periods_per_year)
        if isinstance(self.deposit, float) and self.deposit and not flows.any():
            raise InputError(
                "No month begins within these prices, so nothing would be deposited. If they have no dates and are not "
                "daily, give periods_per_year."
            )
        paid_in = flows.clip(0).sum()
        self.broker.require_to_suit(universe, (self.capital + paid_in) * self.leverage)
        return universe

    def carry(self, times: pd.Index) -> Carry:
        rates, unit = yearly_rates(self.rate, times, self.rate_unit)
        years = years_between(times, self.periods_per_year)
        flows = flows_at(self.deposit, times, self.periods_per_year)
        if flows[0] <= -self.capital * (1 - 1e-9):
            raise InputError("The withdrawals up to the account's first bar take all its capital. Give more capital.")
        return Carry(years, np.expm1(np.log1p(rates[:-1]) * years), rates, unit, flows)
