"""Every column's role: as the user told it, or else as the table shows. This is the one place that decides."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leaderlab.core.errors import InputError
from leaderlab.core.text import listed
from leaderlab.markets.intake.columns import Columns
from leaderlab.markets.intake.dates import Times
from leaderlab.markets.intake.labels import Symbols, counts_rows, find_symbols, find_times
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.prices import Candidates, Price, Wanted, find_prices
from leaderlab.markets.intake.vocabulary import CALENDAR, FIELD_ROLES, fold, is_exactly, owner, words

_JUDGED = 500  # rows
_SPOILED_NUMBER = r"[-+]?\d[\d.,]* ?[^\d\s]{1,4}|#[\w/]+[!?]|-?[^\0-\x7f][\d.,]+"  # "2.5 kg", "#REF!", "Ł2.5"
_AS_TOLD, _LABELS, _TEXT, _SCALES = "as told", "labels of the rows", "not numbers", "only scales the bars"


@dataclass
class Schema:
    columns: Columns
    told: dict[int, str]
    times: Times | None = None
    roles: dict[int, str] = field(default_factory=dict)
    ignored: dict[int, str] = field(default_factory=dict)
    """The reason for each column that has no role."""
    own_dates: dict[int, int] = field(default_factory=dict)

    @property
    def free(self) -> list[int]:
        return [at for at in self.columns.places if at not in self.roles and at not in self.ignored]

    def facts(self) -> dict[str, Any]:
        """For the summary's `data`. A name that recurs gets its column's number."""
        roles: dict[str, str] = {}
        ignored: dict[str, str] = {}
        for at in sorted({*self.roles, *self.ignored}):
            name = f"{name} (column {at + 1})" if (name := self.columns.name(at)) in roles else name
            roles[name] = self.roles.get(at, "ignore")
            ignored |= {name: self.ignored[at]} if at in self.ignored else {}
        return {"columns": roles, "ignored": ignored}

    def note_ignored(self, quiet: Collection[str]) -> None:
        for reason in dict.fromkeys(each for each in self.ignored.values() if each not in quiet):
            if places := [at for at, each in self.ignored.items() if each == reason and at >= self.columns.levels]:
                self.columns.log.notes.append(f"Ignored {listed(map(self.columns.name, places), 8)} ({reason}).")

    def find_own_dates(self, places: list[int]) -> None:
        """Series pasted side by side each have theirs to the left, under the first dates' name or with their own."""
        if self.times is None or "time" in self.told.values():
            return
        names, first = self.columns.names, self.times.places[0]
        for dates in sorted(at for at, reason in self.ignored.items() if reason == _TEXT and at > first):
            is_twin = len({re.sub(r"[._ ]?\d+$", "", names[at]) for at in (first, dates)}) == 1
            own = [at for at in places if at > dates and (is_twin or owner(names[at]) == owner(names[dates]) != "")]
            if own and self.columns.kind(dates) == "date":
                self.own_dates |= dict.fromkeys(own, dates)
                self.roles[dates], _ = "time", self.ignored.pop(dates)


def _with_times(columns: Columns, assets: Collection[str], is_one_of_several: bool) -> Schema:
    """`assets` are known to be such. Among several tables, the option `columns` may name those of another."""
    options, known = columns.options, {*assets, columns.options.keep_column}
    told = {at: "asset" for at in columns.places[columns.levels :] if columns.names[at] in known}
    present = {*map(fold, columns.names)} if is_one_of_several else None
    for name, role in options.roles().items():
        if present is None or fold(name) in present:
            told[columns.find(name, "columns")] = role
    if str(options.symbol_column).lower() != "none":
        told[columns.find(options.symbol_column, "symbol-column")] = "symbol"
    if str(options.date_column).lower() != "none":
        told[columns.find(options.date_column, "date-column")] = "time"
    schema = Schema(columns, told, ignored={at: _AS_TOLD for at, role in told.items() if role == "ignore"})
    if (times := sorted(at for at in told if told[at] == "time")) or options.date_column is None:
        schema.times = find_times(columns, times, [at for at in columns.places if at not in told])
    schema.roles |= dict.fromkeys(schema.times.places if schema.times else (), "time")
    columns.log.choices["dates"] = schema.times.spelling if schema.times else "none, so the rows keep their order"
    return schema


def _numbers(schema: Schema, are_prices: bool) -> list[int]:
    """The free columns that hold numbers, or should. The others are ignored."""
    columns, places = schema.columns, []
    for at in schema.free:
        if at in schema.told and schema.told[at] not in ("time", "symbol"):
            places.append(at)
        elif at < columns.levels or at in schema.told or counts_rows(columns, at) or _is_setting(schema, at):
            schema.ignored[at] = _LABELS
        elif _are_numbers(columns, at, are_prices):
            places.append(at)
        elif columns.kind(at) != "missing":
            schema.ignored[at] = _TEXT
    if not places:
        raise Unclear(f"no column holds {'closing prices' if are_prices else 'numbers'}.", "separator", "header-line")
    return places


def _is_setting(schema: Schema, at: int) -> bool:
    """The year or the month beside a date, or the length of a bar, which a file with no header has before it."""
    if not schema.times:
        return False
    columns = schema.columns
    if columns.headed:
        return is_exactly(columns.names[at], CALENDAR) and columns.matches(at, r"\d{1,4}")
    return at < schema.times.places[0] and len({*columns.sample(at)}) == 1 < len(columns.lines)


def _are_numbers(columns: Columns, at: int, are_prices: bool) -> bool:
    """A price that cannot be read must be refused, and not replaced by another column."""
    if columns.is_boolean(at):  # beside prices a rule may read it, and beside gains it is no expert
        return are_prices or all(map(columns.is_boolean, columns.places[columns.levels :]))
    if columns.has_numbers(at):
        return True
    if (kind := columns.kind(at)) == "missing":
        return bool(columns.names[at])
    is_field = are_prices and columns.role(at) in FIELD_ROLES and not owner(columns.names[at])
    is_label = are_prices and columns.matches(at, r"\d+ ?[A-Za-z]+")  # such as 5m
    return kind == "text" and (is_field or (columns.matches(at, _SPOILED_NUMBER) and not is_label))


def table_schema(columns: Columns, assets: Collection[str]) -> tuple[Schema, list[int]]:
    """For a table in which every column of numbers is an expert, and those columns."""
    places = _numbers(schema := _with_times(columns, assets, False), False)
    first: dict[str, int] = {}
    for at in places:
        if (other := first.setdefault(columns.name(at), at)) != at:
            raise InputError(f"columns {other + 1} and {at + 1} have the same name, {columns.quoted(at)}. Rename one.")
    schema.roles |= dict.fromkeys(places, "asset")
    schema.find_own_dates(places)
    for dates in {*schema.own_dates.values()}:
        if schema.times and not columns.text(dates).equals(columns.text(schema.times.places[0])):
            raise InputError(f"the dates in column {dates + 1} are not the first column's. Align the columns.")
    schema.note_ignored([_AS_TOLD])
    return schema, places


def price_schema(
    columns: Columns, assets: Collection[str], wanted: Wanted, is_one_of_several: bool
) -> tuple[Schema, Symbols, list[Price]]:
    schema, options = _with_times(columns, assets, is_one_of_several), columns.options
    told = next((at for at, role in schema.told.items() if role == "symbol"), None)
    free = [at for at in schema.free if at not in schema.told and options.symbol_column is None]
    symbols = find_symbols(columns, told, free, schema.times, wanted.several)
    is_long = symbols.place is not None
    schema.roles |= {} if symbols.place is None else {symbols.place: "symbol"}
    rows = np.flatnonzero(symbols.codes[: 200 * _JUDGED] == 0)[:_JUDGED]
    rows = rows[np.argsort(schema.times.wall[rows], kind="stable")] if schema.times else rows
    found = Candidates(columns, places := _numbers(schema, True), schema.told, rows)
    if options.column is not None or (options.symbol is not None and not is_long):
        _narrow(found, options.column, None if is_long else options.symbol)
    prices = find_prices(found, wanted._replace(several=wanted.several and not is_long))
    _assign(schema, found, prices, places)
    schema.find_own_dates([price.close for price in prices])
    schema.note_ignored([_AS_TOLD, _LABELS, _TEXT, _SCALES])
    return schema, symbols, prices


def _narrow(found: Candidates, column: object, symbol: object) -> None:
    """To one symbol's columns, and with `column` as the close."""
    if symbol is None and column in {*found.columns.tickers.values()} - {*found.columns.names}:
        symbol, column = column, None
    if symbol is not None:
        wanted = fold(str(symbol))
        found.places = [at for at in found.places if wanted in (fold(found.owner[at]), fold(found.name[at]))]
        if not found.places:
            known = filter(None, dict.fromkeys(found.owner.values()))
            raise Unclear(f"no row or column has the symbol {symbol!r}.", Advice.among("symbol", known))
    closes = _named_closes(found, str(column)) if column is not None else found.places * (len(found.places) == 1)
    found.told = {at: role for at, role in found.told.items() if role != "asset"} | dict.fromkeys(closes, "close")


def _named_closes(found: Candidates, column: str) -> list[int]:
    """One column, or that field of every asset."""
    field = {at: [word for word in words(found.name[at]) if word not in words(found.owner[at])] for at in found.places}
    closes = [at for at in found.places if found.owner[at] and field[at] and field[at] == [*words(column)]]
    if closes and column not in found.columns.names:
        return closes
    if (place := found.columns.find(column, "column")) not in found.places:
        raise Unclear(f"{found.columns.quoted(place)} holds no numbers, or another symbol's.", "column")
    return [place]


def _assign(schema: Schema, found: Candidates, prices: list[Price], places: list[int]) -> None:
    for price in prices:
        role = found.told.get(price.close) or ("close" if price.fields or found.word[price.close] else "asset")
        schema.roles |= {price.close: role} | {at: name for name, at in price.fields.items() if name != "plain"}
        schema.ignored |= {at: _SCALES for name, at in price.fields.items() if name == "plain"}
    for at in {*places} & {*schema.free}:
        if at not in found.places or "close" in found.told.values():
            schema.ignored[at] = _AS_TOLD
        else:
            reason = "not a price" if found.word[at] == "other" else "not needed beside the price"
            schema.ignored[at] = "empty" if schema.columns.kind(at) == "missing" else reason
