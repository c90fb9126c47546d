"""Where a table begins among a file's first rows, and what its columns are called."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from leaderlab.errors import InputError
from leaderlab.markets.files import cells, names

_LOOKED_AT = 40  # columns


@dataclass(frozen=True)
class Header:
    names: list[str]  # empty if the file has none
    tickers: list[str]
    row: int | None
    first_data_row: int


def find_header(rows: list[list[str]], line: int | None) -> Header:
    rows = [[cell.strip() for cell in row] for row in rows]
    if rows and rows[0][:1] == ["#"] and len(rows[0]) > len(rows[-1]) > 0:  # "# a b", split at its spaces
        rows[0][:2] = [" ".join(rows[0][:2])]
    if line == 0:
        return Header([], [], None, 0)
    if line is not None:
        if line > len(rows) or not any(rows[line - 1]):
            raise InputError(f"line {line} has no column names. Give another --header-line.")
        return _with_lower_rows(rows, line - 1)
    kinds = [[cells.kind(cell) for cell in row[:_LOOKED_AT]] for row in rows]
    body = _body_kinds(kinds)
    first = next((at for at, row in enumerate(kinds) if _fits(row, body)), None)
    if first is None:
        raise InputError(
            "it has no rows of numbers. Check that the download worked, or give --separator or --header-line."
        )
    if _is_numbered(rows[first], rows[first + 1 :]):
        return Header(rows[first], [""] * len(rows[first]), first, first + 1)
    above = [at for at in range(first) if _may_name(rows[at], kinds[at], body)]
    touching = list(takewhile(lambda at: any(rows[at]), reversed(range(first))))
    above = [at for at in above if at in touching or len(set(rows[at]) - {""}) >= len(body)]
    if not above:
        dirty = takewhile(lambda at: not _is_remark(rows[at]), touching)
        return Header([], [], None, min(dirty, default=first))
    # With no name that we know, the header is the first of the fullest rows that touch the data.
    best = max(above, key=lambda at: (_known(rows[at]), at in touching, sum(map(bool, rows[at][1:])), -at))
    return _with_lower_rows(rows, best)


def _body_kinds(kinds: list[list[cells.Kind]]) -> dict[int, cells.Kind]:
    """The kind of each column that holds dates or numbers."""
    rows = [row for row in kinds if "number" in row] or [row for row in kinds if "date" in row]
    tallies: dict[int, Counter[cells.Kind]] = {}
    for row in rows[len(rows) // 2 :]:
        for place, kind in enumerate(row):
            if kind != "missing":
                tallies.setdefault(place, Counter())[kind] += 1
    usual = {place: tally.most_common(1)[0][0] for place, tally in tallies.items()}
    return {place: kind for place, kind in usual.items() if kind in ("date", "number")}


def _fits(row: list[cells.Kind], body: dict[int, cells.Kind]) -> bool:
    found = [(row[place] if place < len(row) else "missing", kind) for place, kind in body.items()]
    dates = [have for have, want in found if want == "date"]
    if "number" in body.values() and ("number", "number") not in found:
        return False
    return dates[0] == "date" if dates else bool(found) and all(have != "text" for have, _ in found)


def _is_numbered(row: list[str], below: list[list[str]]) -> bool:
    """Whether the columns are named 0, 1, 2 as pandas does it, or 1, 2, 3, above cells of another sort."""
    numbers = row[1:] if row[0] == "" else row
    start = int(len(numbers) > 1 and numbers[0] == "1")
    if numbers != [str(start + place) for place in range(len(numbers))]:
        return False
    if row[0] == "" and any(later[:1] == ["0"] for later in below[:1]):
        return True
    figures = [cell for later in below for cell in later[len(row) - len(numbers) :]]
    return 3 * sum("." in cell or "," in cell for cell in figures) > 2 * len(figures)


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith(("# ", "```")) or row[0].lower().startswith("sep=")


def _known(row: list[str]) -> int:
    wanted = (*names.PRICE_ROLES, *names.TIME_ROLES, "range", "volume")
    return len({cell for cell in row[:_LOOKED_AT] if names.role(cell) in wanted and not names.subject(cell)})


def _may_name(row: list[str], kinds: list[cells.Kind], body: dict[int, cells.Kind]) -> bool:
    if not any(row) or any(kinds[place] == "date" for place in body if place < len(kinds)):
        return False
    if _known(row):
        return True
    if _is_remark(row):  # numpy.savetxt writes its header as a remark
        return row[0].startswith("# ") and len(row) == len(body) > 1
    numbers = [cell for cell, kind in zip(row, kinds, strict=False) if kind == "number"]
    are_codes = all(cell.isdigit() for cell in numbers)  # such as Tokyo's tickers
    if "date" in body.values():
        return are_codes and (bool(numbers) or "text" in kinds)
    return "text" in kinds and (are_codes or 2 * len(numbers) < len(kinds))


def _with_lower_rows(rows: list[list[str]], at: int) -> Header:
    """Take in rows of tickers or units, and the row where pandas names its index."""
    header = list(rows[at])
    header[0] = header[0].removeprefix("# ")
    labels = [row for row in rows[max(at - 1, 0) : at] if _is_ticker_row(row)]
    first = at + 1
    while first < len(rows) and len(header) > 1 and _is_lower_row(row := rows[first]):
        if any(cell.strip("-") for cell in row[1:]):
            labels.append(row)
        elif row and row[0].strip("-") and (not header[0] or labels):
            header[0] = row[0]
        first += 1
    label_row = labels[0] if labels else []
    tickers = ["", *label_row[1:], *[""] * len(header)][: len(header)]
    if len(set(tickers) - {""}) > 1 and len(set(header)) < len(header):
        header = [f"{name} {ticker}".strip() for name, ticker in zip(header, tickers, strict=True)]
    return Header([name or ticker for name, ticker in zip(header, tickers, strict=True)], tickers, at, first)


def _is_ticker_row(row: list[str]) -> bool:
    return len(row) > 1 and names.role(row[0]) == "symbol" and not names.subject(row[0])


def _is_lower_row(row: list[str]) -> bool:
    if any(cell.startswith("#") for cell in row[1:]):  # a spreadsheet's error, so data
        return False
    if len(row) > 2 and row[0] in ("0", "1") and row[1] in ("Ticker", "Date"):  # yfinance, saved twice
        row = row[1:]
    kinds = {cells.kind(cell) for cell in row[:_LOOKED_AT]}
    return not "".join(row).strip("-") or _is_ticker_row(row) or kinds - {"missing"} == {"text"}
