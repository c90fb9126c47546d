"""What a user really holds, from Python or from a broker's file. The assets' names show which column is which."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import printable
from leaderlab.markets.intake import files
from leaderlab.markets.intake.cells import MISSING, kind
from leaderlab.markets.intake.columns import Columns, Log, listed
from leaderlab.markets.intake.numbers import read_numbers
from leaderlab.markets.intake.options import Advice, Options, Unclear, refusing, with_own_options
from leaderlab.markets.intake.vocabulary import CURRENCIES, TOTALS, fold, has_any, is_one_of

_SHARES = """shares quantity qty units position holding holdings aantal anzahl stück stücke bestand antal antall
    quantité cantidad quantità quantidade ilość количество 数量 수량"""
_NOT_SHARES = (
    r"(?i)weight|value|percent|pct|price|cost|outstanding|notional|long|short|amount|\b(?:usd|eur|gbp)\b|[%$€£]"
)
_VALUE = "value val amount balance wert waarde valeur valor valore wartość стоимость"
_NOT_VALUE = "cost basis book beginning previous prior gain loss change percent %"
_CASH = r"(?i)\b(?:cash|money market|sweep|bargeld|liquidit[ée]s?|efectivo)\b"
_LONG, _SHORT = {"long", "l", "buy", "b"}, {"short", "s", "ss", "sell", "sell short"}
_NO_SIDE = "term period tax gain rating analyst size cap recommendation description name security investment product"
_TRADED = r"(?i)\b(?:buy|sell|bought|sold|sale|purchase|bot|sld|kauf|verkauf|koop|verkoop|achat|vente)\b"
_TRADE_DATES = "trade transaction execution activity settlement settled"
_OTHER_DATES = (
    "acquired acquisition purchase purchased open opened entry expiry expiration dividend earnings price last"
)
_MONEY = "cash balance"

Held = list[tuple[str, float]]


class Holdings(NamedTuple):
    shares: Floats
    cash: float | None
    reading: str = ""
    """What was read from a table, and what was left out, in words."""


def as_holdings(given: Any, assets: list[str]) -> Holdings:
    if isinstance(given, Mapping | pd.Series):
        held = [(str(name), checks.number(f"The holding of {name!r}", count)) for name, count in given.items()]
        return _added_up(held, assets)
    if not (files.is_file(given) or hasattr(given, "__arrow_c_stream__")):
        raise InputError("holdings must be a file, a table, or a dict from assets to shares, such as {'SPY': 120}.")
    source, rest, options = with_own_options(given, Options())
    with refusing(files.name_of(source) if files.is_file(source) else "The holdings", rest):
        rows = files.read_rows(source, log := Log(options, {"header": ""}))
        return _read({line: [cell.strip() for cell in row] for line, row in rows.items() if any(row)}, assets, log)


def _added_up(held: Held, assets: list[str]) -> Holdings:
    """Names that differ only in case match. Beside an asset named Cash, the money needs a name of its own."""
    places = {fold(name): at for at, name in enumerate(assets)} | {"cash": len(assets), _MONEY: len(assets)}
    places |= {name: at for at, name in enumerate(assets)}
    found: dict[int, float] = {}
    for name, count in held:
        if (place := places.get(name, places.get(fold(name)))) is None:
            cause = f"There are no prices for the holding {name!r}."
            raise InputError(f"{cause} Name it as one of {listed(assets, 10)}, or leave it out.")
        if fold(name) == "cash" and name in assets and not any(fold(other) == _MONEY for other, _ in held):
            cause = f"{name!r} may be money, or shares of the asset of that name."
            raise InputError(f"{cause} Give the money as a holding named {_MONEY!r}, even if it is 0.")
        found[place] = found.get(place, 0.0) + count
    return Holdings(np.array([found.get(at, 0.0) for at in range(len(assets))]), found.get(len(assets)))


def _read(rows: dict[int, list[str]], assets: list[str], log: Log) -> Holdings:
    """`log.notes` gather what is left out."""
    known, held, columns = {*map(fold, assets)}, Held(), []
    for line, table in _tables(rows, known, log):
        where = f"the table from line {line or table.lines[0]}"
        if log.options.header_line not in (None, line) or (names := _name_column(table, known)) is None:
            log.notes.append(where)
        elif sign := _sign_of_trades(table, names):
            log.notes.append(f"{where}, whose column {sign} shows trades or a history")
        else:
            columns.append(table.quoted(shares := _shares_column(table, names)))
            own = _positions(table, names, shares, known)
            if twice := dict(held).keys() & dict(own).keys():
                one = Advice("header-line", purpose="for the names of the right one")
                raise Unclear(f"{min(twice)!r} is in several tables.", one)
            held += own
    left_out = f" Left out: {'; '.join(log.notes[:10])}." * bool(log.notes)
    is_header_alone = not log.notes and any(has_any(cell, _SHARES) for row in rows.values() for cell in row)
    if not (columns or is_header_alone):
        raise InputError(f"it has no table of positions in these assets.{left_out} Holdings are lines such as SPY,120.")
    found = _added_up(held, assets)
    return found._replace(reading=printable(_in_words(found, assets, columns) + left_out))


def _in_words(found: Holdings, assets: list[str], columns: list[str]) -> str:
    shares = [f"{name} {count:,.10g}" for name, count in zip(assets, found.shares, strict=True) if count]
    source = f" from column {listed(dict.fromkeys(columns))}" * bool(columns)
    cash = "" if found.cash is None else f", and {found.cash:,.2f} in cash"
    return f"Holdings read{source}: {listed(shares, 25) or 'no shares'}{cash}."


def _tables(rows: dict[int, list[str]], assets: set[str], log: Log) -> Iterator[tuple[int, Columns]]:
    """Each with the line of its names, or 0. That is a row of words, unlike a heading, which has one or two."""
    bodies: dict[int, list[int]] = {(header := 0): []}
    for line, row in rows.items():
        kinds = Counter("number" if fold(cell) in assets else kind(cell) for cell in row)
        needed = 2 if header == 0 or any(has_any(cell, _SHARES) for cell in row) else 3
        if line == log.options.header_line or (kinds["text"] >= needed and not (kinds["number"] or kinds["date"])):
            bodies[header := line] = []
        else:
            bodies[header].append(line)
    for header, body in bodies.items():
        if any(kind(cell) == "number" or (header and fold(cell) in assets) for line in body for cell in rows[line]):
            yield header, _as_columns(rows.get(header, []), {line: rows[line] for line in body}, log)


def _as_columns(names: list[str], body: dict[int, list[str]], log: Log) -> Columns:
    width = len(names) or max(map(len, body.values()))
    if long := [line for line, row in body.items() if any(row[width:])]:
        raise InputError(
            f"line {long[0]} has more cells than the header. Put numbers that hold the separator in quotes."
        )
    padded = ([cell or None for cell in row[:width]] + [None] * (width - len(row)) for row in body.values())
    data = [pa.chunked_array([column], pa.string()) for column in zip(*padded, strict=True)]
    return Columns(names or [""] * width, data, np.array(list(body)), log)


def _cells(table: Columns, place: int) -> list[str]:
    return [fold(cell or "") for cell in table.data[place].to_pylist()]


def _name_column(table: Columns, assets: set[str]) -> int | None:
    if (told := table.options.symbol_column) is not None:
        return table.find(told, "symbol-column")
    places = [at for at in table.places if not has_any(table.names[at], "underlying currency")]
    ranks = {at: (sum(cell in assets for cell in _cells(table, at)), table.role(at) == "symbol") for at in places}
    best = max(ranks, key=ranks.__getitem__, default=None)
    has_cash = len(table.names) == 2 and not {"cash", _MONEY}.isdisjoint(_cells(table, 0))
    is_positions = best is not None and (
        ranks[best][0] or has_cash or any(has_any(name, _SHARES) for name in table.names)
    )
    return best if is_positions else None


def _sides(table: Columns, names: int) -> dict[int, set[str]]:
    """The cells of the columns that may say which way a row goes. Tax lots are long or short too, but in their term."""
    places = (at for at in table.places if at != names and not has_any(table.names[at], _NO_SIDE))
    return {at: {*_cells(table, at)} - MISSING for at in places if table.kind(at) == "text"}


def _sign_of_trades(table: Columns, names: int) -> str | None:
    """A list of trades may have begun with shares that it does not show. Undated rows of buy and sell are positions."""
    dates = [at for at in table.places if table.kind(at) == "date" and not has_any(table.names[at], _OTHER_DATES)]
    signs = [at for at in dates if has_any(table.names[at], _TRADE_DATES) or len({*_cells(table, at)} - MISSING) > 1]
    signs += [at for at in table.places if is_one_of(table.names[at], "trades transactions")]
    for at, found in _sides(table, names).items():
        if any(re.search(_TRADED, cell) for cell in found) and (dates or not found <= _LONG | _SHORT):
            signs.append(at)
    return table.quoted(signs[0]) if signs else None


def _shares_column(table: Columns, names: int) -> int:
    if table.options.column is not None:
        return table.find(table.options.column, "column")
    numbers = [at for at in table.places if at != names and table.has_numbers(at)]
    fit = [at for at in numbers if not re.search(_NOT_SHARES, table.names[at])]
    named = [at for at in fit if has_any(table.names[at], _SHARES)]
    found = [at for at in named if is_one_of(table.names[at], _SHARES)] or named or (fit if len(numbers) == 1 else [])
    if not found or any(_cells(table, at) != _cells(table, found[0]) for at in found):
        among = Advice("column", purpose=f"with one of: {listed(map(table.name, found or numbers or table.places))}")
        raise Unclear("no one column is clearly the number of shares.", among)
    return found[0]


def _numbers(table: Columns, place: int, rows: list[int]) -> Floats:
    values = read_numbers(own := table.take(np.array(rows, np.int64)), [place])[0] if rows else np.empty(0)
    if faulty := [row for row, value in enumerate(values) if not np.isfinite(value) or "%" in own.cell(row, place)]:
        raise own.refuse(faulty[0], place, "is no number of shares, or of money.")
    return values


def _positions(table: Columns, names: int, shares: int, assets: set[str]) -> Held:
    held, cash = [], []
    for row, name in enumerate(_cells(table, names)):
        texts = [cell for cell in table.row(row) if kind(cell) == "text"]
        has_shares, has_numbers = kind(table.cell(row, shares)) != "missing", "number" in map(kind, table.row(row))
        if name in assets:
            held.append(row)
        elif has_any(name or "".join(texts[:1]), TOTALS) or not (has_shares or has_numbers):
            continue
        elif _is_cash(table, row, name, shares):
            cash.append(row)
        elif has_shares:
            held.append(row)
        else:
            table.log.notes.append(f"line {table.lines[row]} ({listed(texts[:1])}), which has no shares")
    counts = _numbers(table, shares, held := _without_lots(table, held))
    for side, found in _sides(table, names).items():
        if found <= _LONG | _SHORT and (
            max(map(len, found), default=0) > 1 or has_any(table.names[side], "side direction s short")
        ):
            counts = np.where([fold(table.cell(row, side)) in _SHORT for row in held], -np.abs(counts), counts)
    _refuse_totals(table, names, held, counts)
    pairs = [(table.cell(row, names), count) for row, count in zip(held, counts.tolist(), strict=True) if count]
    return pairs + [(_MONEY, amount) for amount in _cash(table, cash, shares)]


def _is_cash(table: Columns, row: int, name: str, shares: int) -> bool:
    """Unlike "US Cash Cows", a fund of cash has no shares, or has shares that are worth 1."""
    figures = [re.sub(r"[.,]0*$|\D", "", cell) for cell in table.row(row) if kind(cell) == "number"]
    count = re.sub(r"[.,]0*$|\D", "", table.cell(row, shares))
    is_money = not (count and name) or re.search(_CASH, name) or figures.count(count) > 1
    return bool(is_money and re.search(_CASH, " ".join(table.row(row))))


def _cash(table: Columns, rows: list[int], shares: int) -> Iterator[float]:
    found = {word for row in rows for word in re.findall(r"\b[A-Z]{3}\b", " ".join(table.row(row)))}
    if len(currencies := sorted(found & {*CURRENCIES.split()})) > 1:
        raise InputError(f"it has cash in {listed(currencies)}. Give one row of cash, in the prices' currency.")
    values = [at for at, name in enumerate(table.names) if has_any(name, _VALUE) and not has_any(name, _NOT_VALUE)]
    for row in rows:
        filled = [at for at in table.places if kind(table.cell(row, at)) == "number"]
        among = [at for at in filled if at in values] or [at for at in filled if at == shares] or filled or [shares]
        if len({table.cell(row, at) for at in among}) > 1:
            raise InputError(f"line {table.lines[row]} is cash, and has several amounts. Keep one.")
        yield float(_numbers(table, among[0], [row])[0])


def _without_lots(table: Columns, rows: list[int]) -> list[int]:
    """Where a column says which rows are summaries and which are their lots."""
    for at in table.places:
        if {"summary", "lot"} == {*(levels := [fold(table.cell(row, at)) for row in rows])}:
            table.log.notes.append(f"the lots, which {table.quoted(at)} marks as parts of other rows")
            return [row for row, level in zip(rows, levels, strict=True) if level == "summary"]
    return rows


def _refuse_totals(table: Columns, names: int, rows: list[int], counts: Floats) -> None:
    """An asset's rows are added up, unless in every such asset one row is the sum of its others."""
    keys = [at for at in table.places if at == names or has_any(table.names[at], "account")]
    labels = [
        " ".join(table.cell(row, at) for at in keys if not has_any(table.cell(row, at), f"{TOTALS} all"))
        for row in rows
    ]
    groups = [own for own in pd.Series(counts).groupby(labels).indices.values() if len(own) > 1] if rows else []
    if groups and all(np.isclose(2 * counts[own], counts[own].sum()).any() for own in groups):
        lines = listed(table.lines[rows[at]] for at in groups[0])
        raise InputError(f"one of the lines {lines} may be the total of the others. Keep one row for each asset.")
