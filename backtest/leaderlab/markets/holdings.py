"""What a user really holds, from Python or from a broker's file. The assets' names show which column is which."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import listed, printable
from leaderlab.markets.intake import files
from leaderlab.markets.intake.cells import MISSING, kind
from leaderlab.markets.intake.columns import Columns, Log, padded
from leaderlab.markets.intake.numbers import read_numbers
from leaderlab.markets.intake.options import Advice, Options, Unclear, refusing, with_own_options
from leaderlab.markets.intake.vocabulary import CURRENCIES, PRICE_ROLES, TOTALS, fold, has_any, is_one_of

_SHARES = """shares quantity qty units position holding holdings aantal anzahl stück stücke bestand antal antall
    quantité cantidad quantità quantidade ilość количество 数量 수량"""
_NOT_SHARES = (
    r"(?i)weight|alloc|value|percent|pct|price|cost|outstanding|notional|long|short|\b(?:usd|eur|gbp)\b|[%$€£]"
)
_VALUE = "value val amount balance wert waarde valeur valor valore wartość стоимость"
_NOT_VALUE = "cost basis book beginning previous prior gain loss change percent %"
_CASH = r"(?i)\b(?:cash|money market|sweep|deposit|bargeld|liquidit[ée]s?|efectivo|pending activity|margin balance)\b"
_NOT_MONEY = r"(?i)available|buying power|purchasing power"
_SHORT = r"(?:.*\W)?short|sell|sold"
_NO_SIDE = """term period duration tax gain rating analyst size cap recommendation consensus description name investment
    product notes note comment remarks actions"""
_TRADED = "buy sell bought sold sale purchase bot sld kauf verkauf koop verkoop achat vente filled rejected reinvest"
_OF_TRADES = r"(?i)^(?:trades|transactions)$|order.?id|proceeds|(?:trade|transaction|execution|settle\w*|closed?).?date"
_OF_LOTS = "acquired acquisition purchase purchased open opened entry"
_MONEY = "cash balance"

Held = list[tuple[str, float]]


class Holdings(NamedTuple):
    shares: Floats
    cash: float | None
    reading: str = ""
    """What was read from a table, and what was left out, in words."""


class _Trades(Unclear):
    """The table is a list of trades, or the positions of several days."""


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
    known, held, columns, doubts = {*map(fold, assets)}, Held(), [], []
    for line, table in _tables(rows, known, log):
        where = f"the table from line {line or table.lines[0]}"
        if log.options.header_line not in (None, line) or (names := _name_column(table, known)) is None:
            log.notes.append(where)
            continue
        try:
            _refuse_trades(table, names)
            shares = _shares_column(table, names)
        except Unclear as doubt:
            log.notes.append(f"{where} ({str(doubt).removesuffix('.')})")
            doubts.append((doubt, set() if isinstance(doubt, _Trades) else known & {*_cells(table, names)}))
            continue
        columns.append(table.quoted(shares))
        held = _joined(held, _positions(table, names, shares, known))
    for doubt_left, named in doubts:  # an unclear table may be passed over only if a plain one has all its assets
        if not columns or named - {fold(name) for name, _ in held}:
            raise doubt_left
    left_out = f" Left out: {'; '.join(log.notes[:10])}." * bool(log.notes)
    if not columns and (log.notes or not _ends_with_header(rows)):
        raise InputError(f"it has no table of positions in these assets.{left_out} Holdings are lines such as SPY,120.")
    found = _added_up(held, assets)
    return found._replace(reading=printable(_in_words(found, assets, columns) + left_out))


def _ends_with_header(rows: dict[int, list[str]]) -> bool:
    """As the export of an empty account does."""
    last = " ".join(rows[max(rows)]) if rows else ""
    return has_any(last, _SHARES) and not re.search(r"\d", last)


def _joined(held: Held, more: Held) -> Held:
    if twice := dict(held).keys() & dict(more).keys() - {_MONEY}:
        cause = f"{min(twice)!r} is in several tables. If they are accounts, join them, with a column named account."
        raise Unclear(cause, Advice("header-line", purpose="for the names of the right table"))
    return held + more


def _in_words(found: Holdings, assets: list[str], columns: list[str]) -> str:
    shares = [f"{name} {count:,.10g}" for name, count in zip(assets, found.shares, strict=True) if count]
    source = f" from column {listed(dict.fromkeys(columns))}" * bool(columns)
    cash = "" if found.cash is None else f", and {found.cash:,.2f} in cash"
    return f"Holdings read{source}: {listed(shares, 25) or 'no shares'}{cash}."


def _tables(rows: dict[int, list[str]], assets: set[str], log: Log) -> Iterator[tuple[int, Columns]]:
    """Each with the line of its names, or 0."""
    bodies: dict[int, list[int]] = {(header := 0): []}
    for line, row in rows.items():
        if line == log.options.header_line or _is_header(row, assets, header == 0, line - 1 not in rows):
            bodies[header := line] = []
        else:
            bodies[header].append(line)
    for header, body in bodies.items():
        if any(kind(cell) == "number" or (header and fold(cell) in assets) for line in body for cell in rows[line]):
            yield header, _as_columns(rows.get(header, []), {line: rows[line] for line in body}, log)


def _is_header(row: list[str], assets: set[str], is_first: bool, follows_gap: bool) -> bool:
    """A row of words. A heading inside a table has only one or two, or gaps between them."""
    kinds = ["number" if fold(cell) in assets else kind(cell) for cell in row]
    count, needed = kinds.count("text"), 2 if is_first or any(has_any(cell, _SHARES) for cell in row) else 3
    may_start = is_first or follows_gap or kinds[:count] == ["text"] * count
    return may_start and count >= needed and not {"number", "date"} & {*kinds}


def _as_columns(names: list[str], body: dict[int, list[str]], log: Log) -> Columns:
    width = len(names) or max(map(len, body.values()))
    if long := [line for line, row in body.items() if any(row[width:])]:
        raise InputError(
            f"line {long[0]} has more cells than the header. Put numbers that hold the separator in quotes."
        )
    rows = (padded([cell or None for cell in row], width, None) for row in body.values())
    data = [pa.chunked_array([column], pa.string()) for column in zip(*rows, strict=True)]
    ignored = {fold(name) for name, role in log.options.roles().items() if role == "ignore"}
    kept = [at for at in range(width) if not names or fold(names[at]) not in ignored]
    return Columns([names[at] if names else "" for at in kept], [data[at] for at in kept], np.array(list(body)), log)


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


def _words(table: Columns, names: int) -> dict[int, list[str]]:
    """The cells of the columns that may say what a row is. Tax lots are long or short too, but in their term."""
    places = (at for at in table.places if at != names and not has_any(table.names[at], _NO_SIDE))
    return {at: _cells(table, at) for at in places if "text" in map(kind, table.sample(at))}


def _is_dated(table: Columns, at: int) -> bool:
    return table.kind(at) in ("date", "clock") or (table.role(at) == "date" and table.matches(at, r"\d{8}.*"))


def _has_several_days(table: Columns, names: int, dates: int) -> bool:
    """A plain "Date" may be a trade's. "As of" and the like matter only where one asset has several."""
    pairs = {pair for pair in zip(_cells(table, names), _cells(table, dates), strict=True) if MISSING.isdisjoint(pair)}
    if is_one_of(table.names[dates], "date datum"):
        return len({day for _, day in pairs}) > 1
    return len(pairs) > len(dict(pairs))


def _refuse_trades(table: Columns, names: int) -> None:
    """A list of trades may have begun with shares that it does not show. Undated rows of buy and sell are positions."""
    dates = [at for at in table.places if _is_dated(table, at) and not has_any(table.names[at], _OF_LOTS)]
    signs = [at for at in table.places if re.search(_OF_TRADES, table.names[at]) and table.kind(at) != "missing"]
    traded = {at: {cell for cell in found if has_any(cell, _TRADED)} for at, found in _words(table, names).items()}
    if actions := [at for at in traded if traded[at] - {"buy", "sell", "sell short"}]:
        raise _Trades(f"column {table.quoted(actions[0])} shows trades, and not positions.")
    signs += dates * any(traded.values())
    signs += [at for at in dates if _has_several_days(table, names, at)]
    if signs:
        cause = f"column {table.quoted(signs[0])} shows trades or several days, and not positions."
        ignored = ",".join(f"{table.name(at)}=ignore" for at in dict.fromkeys(signs))
        raise _Trades(cause, Advice("columns", ignored, "if these are all that you hold, each once"))


def _shares_column(table: Columns, names: int) -> int:
    if table.options.column is not None:
        return table.find(table.options.column, "column")
    places = [at for at in table.places if at != names]
    fit = [at for at in places if not re.search(_NOT_SHARES, table.names[at]) and not table.matches(at, ".*[$€£].*")]
    numbers = list(filter(table.has_numbers, places))
    found = _named_shares(table, fit) or _unnamed_shares(table, numbers, fit)
    if not found or any(_cells(table, at) != _cells(table, found[0]) for at in found):
        among = Advice.among("column", map(table.name, found or numbers or table.places))
        raise Unclear("no one column is clearly the number of shares.", among)
    return found[0]


def _named_shares(table: Columns, places: list[int]) -> list[int]:
    """A plain "Quantity" comes before "Quantity available". In an account of cash alone, it is empty."""
    named = [at for at in places if has_any(table.names[at], _SHARES)]
    named = list(filter(table.has_numbers, named)) or [at for at in named if table.kind(at) == "missing"]
    return [at for at in named if is_one_of(table.names[at], _SHARES)] or named


def _unnamed_shares(table: Columns, numbers: list[int], fit: list[int]) -> list[int]:
    """An "Amount" beside a price, or the only numbers, unless they are named as money or add up to 1 as weights do."""
    if len(numbers) > 1:
        has_price = any(table.role(at) in PRICE_ROLES for at in numbers)
        return [at for at in numbers if has_price and is_one_of(table.names[at], "amount")]
    plain = [
        at for at in numbers if at in fit and table.role(at) not in PRICE_ROLES and not has_any(table.names[at], _VALUE)
    ]
    return [
        at
        for at in plain
        if not (table.matches(at, r"0[.,]\d+") and 0.99 < _numbers(table, at, [*range(len(table.lines))]).sum() < 1.01)
    ]


def _numbers(table: Columns, place: int, rows: list[int]) -> Floats:
    """The column's other numbers help to settle its decimal mark."""
    cells = [table.cell(row, place) for row in range(len(table.lines))]
    amounts = [row for row, cell in enumerate(cells) if kind(cell) == "number" and "%" not in cell]
    values = np.full(len(table.lines), np.nan)
    if rows and amounts:
        values[amounts] = read_numbers(table.take(np.array(amounts)), [place])[0]
    if faulty := [row for row in rows if not np.isfinite(values[row])]:
        raise table.refuse(faulty[0], place, "is no number of shares, or of money.")
    return values[rows]


def _positions(table: Columns, names: int, shares: int, assets: set[str]) -> Held:
    held, cash, totals = list[int](), list[int](), list[int]()
    for row, name in enumerate(_cells(table, names)):
        texts = [cell for cell in table.row(row) if kind(cell) == "text"]
        label = "".join(texts[:1]) if name in MISSING else table.cell(row, names)
        has_shares = bool(re.search(r"\d", table.cell(row, shares))) or len(table.names) == 2 == len(texts)
        if name in assets:
            held.append(row)
        elif re.search(_NOT_MONEY, label) or not (has_shares or "number" in map(kind, table.row(row))):
            continue
        elif _is_cash(table, row, label, shares):
            (totals if _is_total(label) else cash).append(row)
        elif has_shares and not _is_total(label):
            held.append(row)
        elif has_shares or not _is_total(label):
            table.log.notes.append(f"line {table.lines[row]} ({listed([label])})")
    counts = _signed(table, names, held := _without_lots(table, held), _numbers(table, shares, held))
    _refuse_totals(table, names, held, counts)
    pairs = [(table.cell(row, names), count) for row, count in zip(held, counts.tolist(), strict=True) if count]
    return pairs + [(_MONEY, amount) for amount in _cash(table, cash or totals[:1], shares)]


def _is_total(label: str) -> bool:
    """Unlike "Vanguard Total Market"."""
    return len(words := label.split()) <= 4 and has_any(" ".join(words[:1] + words[-1:]), TOTALS)


def _signed(table: Columns, names: int, rows: list[int], counts: Floats) -> Floats:
    """Some brokers give every quantity as positive."""
    for at, found in _words(table, names).items():
        if options := [row for row in rows if found[row] in ("call", "put")]:
            raise table.refuse(options[0], at, "marks an option, and not shares. Leave the row out.")
        short = _SHORT + "|ss?" * has_any(table.names[at], "side direction s short")
        counts = np.where([bool(re.fullmatch(short, found[row])) for row in rows], -np.abs(counts), counts)
    return counts


def _values(table: Columns, row: int) -> list[int]:
    named = (at for at, name in enumerate(table.names) if has_any(name, _VALUE) and not has_any(name, _NOT_VALUE))
    return [at for at in named if kind(table.cell(row, at)) == "number"]


def _is_cash(table: Columns, row: int, label: str, shares: int) -> bool:
    """By its name. By its description only if it has no shares, or shares that are worth 1, unlike "US Cash Cows"."""
    if re.match(_CASH, label) or fold(label).endswith(" cash"):
        return True
    if not any(re.search(_CASH, cell) and (cell == label or fold(cell) != "cash") for cell in table.row(row)):
        return False
    if kind(table.cell(row, shares)) != "number":
        return True
    return any(_numbers(table, at, [row]) == _numbers(table, shares, [row]) for at in _values(table, row))


def _cash(table: Columns, rows: list[int], shares: int) -> list[float]:
    found = {word for row in rows for word in re.findall(r"\b[A-Z]{3}\b", " ".join(table.row(row)))}
    if len(currencies := sorted(found & {*CURRENCIES.split()})) > 1:
        raise InputError(f"it has cash in {listed(currencies)}. Give one row of cash, in the prices' currency.")
    amounts = []
    for row in rows:
        amount, *others = {float(_numbers(table, at, [row])[0]) for at in _values(table, row) or [shares]}
        if others or (amount > 0 and "margin balance" in map(fold, table.row(row))):
            raise InputError(
                f"line {table.lines[row]} is cash, and its amount is unclear. Give one, below 0 if it is owed."
            )
        amounts.append(amount)
    if len(amounts) > 1 and _has_sum(np.array(amounts)):
        raise InputError(
            f"one of the lines {listed(table.lines[rows])} may be the total of the cash. Keep one row of it."
        )
    return amounts


def _has_sum(numbers: Floats) -> bool:
    """Whether one is the sum of the others, up to rounding. Beside zeros, that proves nothing."""
    numbers = numbers[numbers != 0]
    return len(numbers) > 1 and bool(np.isclose(numbers, numbers.sum() - numbers, rtol=2e-3).any())


def _without_lots(table: Columns, rows: list[int]) -> list[int]:
    """Where a column says which rows are summaries and which are their lots."""
    for at in table.places:
        if {*(levels := [fold(table.cell(row, at)) for row in rows])} in ({"summary", "lot"}, {"position", "lot"}):
            table.log.notes.append(f"the lots, which {table.quoted(at)} marks as parts of other rows")
            return [row for row, level in zip(rows, levels, strict=True) if level != "lot"]
    return rows


def _refuse_totals(table: Columns, names: int, rows: list[int], counts: Floats) -> None:
    """An asset's rows are added up, unless one may be the total of its lots. A total has no lot's date."""
    dates = [at for at in table.places if has_any(table.names[at], _OF_LOTS) and _is_dated(table, at)]
    groups: dict[tuple[str, ...], list[int]] = {}
    for place, row in enumerate(rows):
        cells = zip(table.names, map(fold, table.row(row)), strict=True)
        accounts = [cell for name, cell in cells if has_any(name, "account") or cell in ("cash", "margin")]
        groups.setdefault((fold(table.cell(row, names)), *accounts), []).append(place)
    for own in (own for own in groups.values() if len(own) > 1 and _has_sum(counts[own])):
        are_lots = any(all(kind(table.cell(rows[place], at)) == "date" for place in own) for at in dates)
        if not are_lots and len({tuple(table.row(rows[place])) for place in own}) > 1:
            lines = listed(table.lines[rows[place]] for place in own)
            raise InputError(f"one of the lines {lines} may be the total of the others. Keep one row for each asset.")
