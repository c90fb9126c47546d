"""Cells as numbers: decimal commas, thousands marks, currency signs and accountants' negatives."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core.arrays import Floats
from leaderlab.markets.files import cells
from leaderlab.markets.files.grid import Cells, Grid, Mask, mask, tidy

_Fits = Callable[[str], Mask]  # which cells are numbers with this decimal mark

_MARKS = {".": "point", ",": "comma"}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """Numbers with this decimal mark, grouped in threes or as in India."""
    grouped = (rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}" for mark in (_OTHER[decimal], " ", "'"))
    whole = rf"(?:\d+|{'|'.join(grouped)})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


def plain_numbers(column: Cells) -> Floats | None:
    """The column as floats, if it is written as programs write numbers."""
    try:
        column[:20].cast(pa.float64())  # pyarrow is slow to fail on a long column
        return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowException:
        return None


def read_numbers(grid: Grid, places: Sequence[int]) -> Floats:
    """A row for each of the columns at `places`, NaN where a cell is missing. One convention serves all."""
    values = np.empty((len(places), len(grid.lines)))
    written = {}
    for at, place in enumerate(places):
        if pa.types.is_floating((column := grid.columns[place]).type) or pa.types.is_integer(column.type):
            values[at] = column.to_numpy(zero_copy_only=False)
        else:
            written[at] = place
    if written:
        values[list(written)] = _parse(grid, list(written.values())).reshape(len(written), -1)
    _refuse_any(grid, places, np.isinf(values), "is not a finite number. Correct the cell or empty it.")
    return values


def _refuse_any(grid: Grid, places: Sequence[int], bad: Mask, cause: str) -> None:
    if bad.any():
        row, at = np.argwhere(bad.reshape(len(places), -1).T)[0]
        raise grid.refuse(row, places[at], cause)


def _parse(grid: Grid, places: list[int]) -> Floats:
    """The columns are laid end to end, so that a wide table costs no more calls than a narrow one."""
    chunks = [chunk for place in places for chunk in grid.columns[place].cast(pa.string()).chunks]
    values = plain_numbers(text := pa.chunked_array(chunks, pa.string()))
    if values is None or np.isnan(values).sum() > text.null_count:  # tidying is slow, and few files need it
        values = plain_numbers(text := tidy(text))
    if values is None:
        text = _without_signs(grid, places, text)
    fits = cache(lambda mark: mask(pc.match_substring_regex(text, _pattern(mark)).fill_null(True)))
    decimal = {"point": ".", "comma": ","}.get(grid.options.decimal or "", grid.options.decimal)
    decimal, why = (decimal, "as asked") if decimal else _decimal_mark(grid, places, text, fits, values)
    grid.reading.choices["decimal"] = f"{_MARKS[decimal]}, {why}"
    if values is not None and decimal == ".":
        return values
    cause = f"is not a number with a decimal {_MARKS[decimal]}. Correct the cell, or give --decimal."
    _refuse_any(grid, places, ~fits(decimal), cause)
    for mark in (_OTHER[decimal], " ", "'"):
        text = pc.replace_substring(text, mark, "")
    return np.asarray(pc.replace_substring(text, decimal, ".").cast(pa.float64()).to_numpy())


def _without_signs(grid: Grid, places: list[int], text: Cells) -> Cells:
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
        text = pc.replace_substring_regex(pc.replace_substring(text, "’", "'"), r"\p{Cf}", "")
    if not pc.any(pc.match_substring_regex(text, r"[^\d.,]")).as_py():
        return text
    signs = pc.struct_field(pc.extract_regex(text, "(?P<sign>[$€£¥₹₽₩])"), "sign")
    for at, place in enumerate(places):
        if len(found := pc.unique((column := signs.slice(at * len(grid.lines), len(grid.lines))).drop_null())) > 1:
            row = pc.index(column, found[1]).as_py()
            raise grid.refuse(row, place, f"follows amounts in {found[0]}. Use one currency.")
    sign = f"(?:{cells.CURRENCY})"
    changes = {rf"^([-+(]?) *{sign} *| *{sign}(\)?)$": r"\1\2", r"^\((.*)\)$|^(.*\d)-$": r"-\1\2", " ?%$": "e-2"}
    if grid.role(places[0]) == "volume":
        changes |= {" ?[Kk]$": "e3", " ?M$": "e6", " ?B$": "e9"}
    for pattern, change in changes.items():
        text = pc.replace_substring_regex(text, pattern, change)
    return tidy(text)


def _decimal_mark(grid: Grid, places: list[int], text: Cells, fits: _Fits, plain: Floats | None) -> tuple[str, str]:
    """The mark, and the reason for it. `plain` holds the numbers if they can be read as programs write them."""
    if plain is not None and "." in _proven(text[:200].drop_null().to_pylist()):
        return ".", "as the numbers show"
    _refuse_any(grid, places, ~(fits(".") | fits(",")), "is not a number. Correct the cell or empty it.")
    point, comma = fits(".") & ~fits(","), fits(",") & ~fits(".")
    others = [cell for place in sorted(set(grid.places) - set(places))[:100] for cell in grid.sample(place)]
    if comma.any() and not mask(pc.match_substring(text, ",")).any():
        # A spreadsheet that expects decimal commas turns 4494.649902 into 4.494.649.902.
        is_huge = mask(pc.match_substring_regex(text, r"(?:\.\d{3}){4}$")).any()
        if point.any() or is_huge or not any(re.search(r"\d,\d\d?\D?$", cell) for cell in others):
            cause = "seems to have lost its decimal point in a spreadsheet. Download the file again, or give "
            _refuse_any(grid, places, comma, f"{cause}--decimal=comma if the points mark thousands.")
    if point.any() or comma.any():
        return ("." if point.sum() >= comma.sum() else ","), "as the numbers show"
    if not (either := mask(pc.match_substring_regex(text, _EITHER))).any():
        return ".", "although no number has one"
    if len(proven := _proven(others)) == 1:
        return proven.pop(), "as the other columns show"
    if plain is None or proven or not _is_point_natural(grid, np.abs(plain).reshape(len(places), -1), others):
        cause = "may have a decimal mark or a thousands mark. Give --decimal=point or --decimal=comma."
        _refuse_any(grid, places, either, cause)
    return ".", "as nothing suggests thousands marks"


def _is_point_natural(grid: Grid, sizes: Floats, others: list[str]) -> bool:
    """Whether to read 1.234 as programs do, when no cell of the file settles it."""
    whole, separator = sizes % 1 == 0, grid.reading.choices.get("separator")
    if (((sizes < 2) & ~whole).any(axis=1) & ((sizes >= 500) & whole).any(axis=1)).any():  # 998, then 1.002
        return False
    if separator == "comma" or any(re.fullmatch(r"[1-9]\d{3,4}|[1-9]\d{6}", cell) for cell in others):
        return True  # the file does not mark thousands
    return separator != "semicolon" and not any(re.match(r"\d\d?\.\d\d?\.\d{4}", cell) for cell in others)


def _proven(texts: Iterable[str]) -> set[str]:
    """The decimal marks without which some cell cannot be read."""
    bare = [re.sub(rf"{cells.CURRENCY}|\s?[%KMB]$", "", text).strip() for text in texts]
    fits = {mark: {text for text in bare if re.match(_pattern(mark), text)} for mark in _MARKS}
    return {mark for mark in _MARKS if fits[mark] - fits[_OTHER[mark]]}
