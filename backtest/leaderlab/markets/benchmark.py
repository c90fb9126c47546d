"""The user's own benchmark: one of the assets, or other prices on the account's calendar."""

import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.specs import split_path
from leaderlab.core.text import listed, shorten
from leaderlab.markets.bars import Bars
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import aligned_closes
from leaderlab.markets.intake.gather import take_in
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.prices import Wanted
from leaderlab.markets.intake.vocabulary import role
from leaderlab.markets.provenance import word_of
from leaderlab.markets.suspect import time_text
from leaderlab.markets.universe import IDLE_BARS, Universe, naming

UNNAMED = "your benchmark"


class Benchmark(NamedTuple):
    name: str
    closes: Floats
    """The latest at each of the universe's rows, and 0 before the first."""
    is_asset: bool
    adjusted: bool
    argument: str | None
    """How the command line names it, if it can."""
    notes: list[str]

    def as_universe(self, universe: Universe, start: int) -> Universe:
        """It alone, on the same calendar, with a price on every row from `start` on."""
        rows = np.arange(start, len(universe.times))
        bars = Bars(universe.times[start:], self.closes[rows])
        return replace(universe, names=[self.name], assets=[bars], rows=[rows])


def as_benchmark(given: Any, universe: Universe, start: int, jumps: str) -> Benchmark | None:
    """It must have prices throughout the account's time, which begins at row `start`."""
    if given is None:
        return None
    if isinstance(given, str | int) and str(given) in universe.names:
        place = universe.names.index(name := str(given))
        found = Benchmark(name, universe.last_closes[:, place], True, universe.adjusted[place], name, [])
        rows = universe.rows[place]
    else:
        is_name = isinstance(given, str) and not any(mark in split_path(given)[0] for mark in "./\\")
        if is_name or isinstance(given, Real | Mapping):
            raise InputError(
                f"The benchmark {shorten(repr(given), 60)} is not among the assets: {listed(universe.names)}. "
                "Name one of them, or give its prices as a file or a Series."
            )
        with naming("The benchmark"):
            found, rows = _on_calendar(given, universe, jumps)
    _require_throughout(found.name, rows, universe.times, start)
    return found


def _on_calendar(given: Any, universe: Universe, jumps: str) -> tuple[Benchmark, Any]:
    options = Options(jumps=jumps)
    try:
        own = as_universe(take_in(given, options, Wanted(is_aside=True)), options, for_account=False)
    except InputError as error:  # --values would speak to the assets' prices
        advice = re.sub(r'in Python, (values="\w+")', r"in Python, ll.read_prices(…, \1)", str(error))
        raise InputError(advice.replace("--values ", "FILE:values=")) from None
    table = own.table()
    if table.values.min() <= 0:
        raise InputError("Its prices must be positive. If they are returns, give FILE:values=returns.")
    closes, rows = aligned_closes(table, own.closing_dates, universe.closing_dates)
    names = (str(each or "0") for each in (*map(table.origin.facts.get, ("symbol", "column")), table.names[0]))
    name = next((each for each in names if each not in ("0", "asset") and not role(each)), UNNAMED)
    notes = [f"The benchmark: {note}" for note in table.origin.facts["notes"]]
    return Benchmark(name, closes, False, own.adjusted[0], word_of(table.origin), notes), rows


def _require_throughout(name: str, rows: Any, times: pd.Index, start: int) -> None:
    """`rows` are those on which it has a new price."""
    played = f"the account runs from {time_text(times[start])} to {time_text(times[-1])}"
    is_old = len(rows) and isinstance(times, pd.DatetimeIndex) and (times[-1] - times[rows[-1]]).days > 6
    if not len(rows) or rows[0] > start or rows[-1] < len(times) - IDLE_BARS // 2 or is_old:
        span = f"from {time_text(times[rows[0]])} to {time_text(times[rows[-1]])}" if len(rows) else "on other dates"
        raise InputError(
            f"The benchmark {name!r} has prices {span}, and {played}. Give it prices for all that time, or shorten "
            "the account's."
        )
    if 2 * (fresh := np.count_nonzero(rows >= start)) < len(times) - start:
        raise InputError(
            f"The benchmark {name!r} has a new price on only {fresh:,} of the account's {len(times) - start:,} bars, "
            "so beta and the tracking error would be wrong. Give both the same kind of bars."
        )
