"""A sheet of an .xlsx workbook as tab-separated text, a line for each row."""

import csv
import datetime
import io
import re
import warnings
from typing import Any

from leaderlab.errors import InputError
from leaderlab.markets.files import cells, sizes
from leaderlab.markets.files.grid import listed
from leaderlab.markets.files.names import fold
from leaderlab.markets.files.request import Account, Request


def sheet_as_text(data: bytes, request: Request, account: Account) -> bytes:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheet = _choose(book.worksheets, request.sheet)
            rows = _rows(sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise
        raise InputError(f"this is not a readable workbook ({error}). Save it again as .xlsx.") from None
    account.choices["format"] = f"workbook, sheet {sheet.title!r}"
    width = max(map(len, rows), default=0)
    sizes.check_shape(len(rows), width)
    if width == 1:  # perhaps a CSV file that was opened with the wrong separator
        return "\n".join("".join(row) for row in rows).encode()
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _choose(sheets: list[Any], wanted: str | None) -> Any:
    if wanted is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(str(wanted)):
                return sheet
        titles = listed(sheet.title for sheet in sheets)
        raise InputError(f"there is no sheet {wanted!r}. Give --sheet one of: {titles}.")
    shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tables = [sheet for sheet in shown if _has_figures(sheet)]
    if len(tables) > 1:
        titles = listed(sheet.title for sheet in tables)
        raise InputError(f"several sheets hold figures: {titles}. Choose one with --sheet.")
    return (tables or shown)[0]


def _has_figures(sheet: Any) -> bool:
    return sum("number" in map(cells.kind, row[:30]) for row in _rows(sheet, 100)) >= 2


def _rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    rows = []
    for values in sheet.iter_rows(max_row=most, values_only=True):
        row = [_spell(value) for value in values]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
    return rows


def _spell(value: object) -> str:
    if isinstance(value, float):
        # A fourth decimal says that the point in 1.234 is no thousands mark.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else " ".join(str(value).splitlines())
