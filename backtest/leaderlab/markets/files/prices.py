"""One series of prices out of a file."""

from typing import Unpack

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.markets import provenance
from leaderlab.markets.files import names, rows
from leaderlab.markets.files.date_column import find_times, own_dates
from leaderlab.markets.files.formats import read_grid
from leaderlab.markets.files.grid import Grid, Mask
from leaderlab.markets.files.jumps import suspicious_jumps
from leaderlab.markets.files.numbers import read_numbers
from leaderlab.markets.files.price_column import choose_price
from leaderlab.markets.files.request import Account, Moment, Overrides, Request
from leaderlab.markets.files.source import Source, argument_for, load, name_of, naming
from leaderlab.markets.files.symbols import symbol_rows
from leaderlab.text import counted


def read_prices(
    source: Source,
    column: str | None = None,
    symbol: str | None = None,
    *,
    start: Moment = None,
    end: Moment = None,
    symbol_column: str | None = None,
    keep_zeros: bool = False,
    **overrides: Unpack[Overrides],
) -> pd.Series:
    """The prices in a file, oldest first. `source` is a path, "-" for standard input, or an open file.

    `column` and `symbol` pick one series out of a wide or a long file. `start` and `end` both count.
    What is ambiguous raises `InputError`, which names the option that settles it.
    """
    return explain_prices(source, Request(column, symbol, symbol_column, keep_zeros, start, end, **overrides))[0]


def explain_prices(source: Source, request: Request) -> tuple[pd.Series, dict[str, str]]:
    """The prices, and what was chosen to get them."""
    account = Account()
    with naming(source):
        data, sha256 = load(source)
        grid = read_grid(data, request, account)
        del data
        prices, symbol = _pick(grid, request, account)
    for note in suspicious_jumps(prices, "volume" in map(names.role, grid.names)):
        account.note(note)
    facts = {"source": name_of(source), "sha256": sha256, "column": prices.name, "symbol": symbol}
    arguments = [argument_for(source), *request.arguments()]
    return provenance.stamp(prices, facts | account.facts(), arguments), account.choices


def _pick(grid: Grid, request: Request, account: Account) -> tuple[pd.Series, str | None]:
    dates, times = find_times(grid, request, account) or (None, None)
    own, symbol = symbol_rows(grid, times, request, account)
    grid, times = grid.take(own), times and times.take(own)
    wide_symbol = None if symbol or request.symbol is None else str(request.symbol)
    place, why = choose_price(grid, dates, times, request, wide_symbol)
    account.choices["price"] = f"{grid.quoted(place)}, {why}"
    if dates and request.date_column is None and (twin := own_dates(grid, dates, place)):
        dates, times = find_times(grid, request, account, twin) or (None, None)
    values = read_numbers(grid, [place], request, account)[0]
    missing, zeros = np.isnan(values), _suspended(values, request)
    if dates is None or times is None:
        rows.undated_rows(request, account)
        prices = pd.Series(values[_count_dropped(missing, zeros, account)])
    else:
        index, keep = rows.dated_rows(grid, dates, times, ~missing, request, account)
        priced = _count_dropped(missing[keep], zeros[keep], account)
        keep[keep] = priced
        index, table = rows.in_order(index[priced], values[keep, None], grid, keep, request, account)
        prices = pd.Series(table[:, 0], index)
    if prices.empty:
        raise InputError(f"{grid.quoted(place)} has no prices. Give another --column or another period.")
    prices.name = grid.name(place)
    return prices, symbol or wide_symbol


def _suspended(values: Floats, request: Request) -> Mask:
    """Zeros among otherwise positive prices."""
    are_real = request.keep_zeros or (values < 0).any() or not (values > 0).any()
    return np.zeros(len(values), dtype=bool) if are_real else values == 0


def _count_dropped(missing: Mask, zeros: Mask, account: Account) -> Mask:
    account.missing_dropped += int(missing.sum())
    account.zeros_dropped = int(zeros.sum())
    if account.missing_dropped:
        account.note(f"Dropped {counted(account.missing_dropped, 'row')} with no price.")
    if account.zeros_dropped:
        account.note(f"Dropped {counted(account.zeros_dropped, 'row')} with a price of 0, as suspended trading.")
    return ~(missing | zeros)
