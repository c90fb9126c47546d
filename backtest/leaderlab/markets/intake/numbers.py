"""Cells as numbers: decimal commas, thousands marks, currency signs and accountants' negatives."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core.arrays import Floats, Mask
from leaderlab.markets.intake import cells
from leaderlab.markets.intake.columns import Cells, Columns, mask, tidy
from leaderlab.markets.intake.options import Advice

_Fits = Callable[[str], Mask]  # which cells are numbers with this decimal mark

_MARKS = {".": "point", ",": "comma"}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WORTH_THREADS = 100_000  # cells
_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """Numbers with this decimal mark, grouped in threes or as in India."""
    grouped = (rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}" for mark in (_OTHER[decimal], " ", "'"))
    whole = rf"(?:\d+|{'|'.join(grouped)})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


def plain_numbers(column: Cells | list[str]) -> Floats | None:
    """The column as floats, if it is written as programs write numbers."""
    column = pa.array(column, pa.string()) if isinstance(column, list) else column
    try:
        column[:20].cast(pa.float64())  # pyarrow is slow to fail on a long column
        if len(column) < _WORTH_THREADS:
            return _floats(column)
        with ThreadPoolExecutor(2) as threads:
            return np.concatenate([*threads.map(_floats, (column[: len(column) // 2], column[len(column) // 2 :]))])
    except pa.ArrowException:
        return None


def _floats(column: Cells) -> Floats:
    return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))


def read_numbers(columns: Columns, places: Sequence[int], order: Literal["C", "F"] = "C") -> Floats:
    """A new row for each of the columns at `places`, NaN where a cell is missing. One convention serves all."""
    if columns.block is not None and list(places) == list(columns.places[columns.levels :]):
        return np.array(columns.block.T, np.float64, order=order)
    by_place = {at: columns.data[at] for at in places if isinstance(columns.data[at], np.ndarray)}
    for at in (at for at in places if at not in by_place and columns.is_boolean(at)):
        by_place[at] = _floats(pc.equal(pc.utf8_lower(columns.text(at)), "true"))
    written = [place for place in places if place not in by_place]
    parsed = _parse(columns, written).reshape(len(written), -1) if written else np.empty((0, len(columns.lines)))
    if len(written) == len(places):
        return np.require(parsed, requirements=[order, "W"])
    by_place |= zip(written, parsed, strict=True)
    return np.array([by_place[place] for place in places], np.float64, order=order)


def refuse_infinite(columns: Columns, places: Sequence[int], values: Floats) -> None:
    _refuse_any(columns, places, np.isinf(values), "is infinite. Correct the cell or empty it.")


def _refuse_any(columns: Columns, places: Sequence[int], bad: Mask, cause: str, *advice: Advice | str) -> None:
    if bad.any():
        row, at = np.argwhere(bad.reshape(len(places), -1).T)[0]
        raise columns.refuse(row, places[at], cause, *advice)


def _parse(columns: Columns, places: list[int]) -> Floats:
    """The columns are laid end to end, so that a wide table costs no more calls than a narrow one."""
    chunks = [chunk for place in places for chunk in columns.column(place).chunks]
    chunks = [chunk if chunk.type == pa.string() else chunk.cast(pa.string()) for chunk in chunks]
    values = plain_numbers(text := pa.chunked_array(chunks, pa.string()))
    if values is None or np.isnan(values).sum() > text.null_count:  # tidying is slow, and few files need it
        values = plain_numbers(text := tidy(text))
    if values is None:
        text = _without_signs(columns, places, text)
    fits = cache(lambda mark: mask(pc.match_substring_regex(text, _pattern(mark)).fill_null(True)))
    decimal = {"point": ".", "comma": ","}.get(columns.options.decimal or "", columns.options.decimal)
    decimal, why = (decimal, "as asked") if decimal else _decimal_mark(columns, places, text, fits, values)
    columns.log.choices["decimal"] = f"{_MARKS[decimal]}, {why}"
    if values is not None and decimal == ".":
        return values
    cause = f"is not a number with a decimal {_MARKS[decimal]}."
    _refuse_any(columns, places, ~fits(decimal), cause, Advice("decimal", purpose="if the cell is right"))
    for mark in (_OTHER[decimal], " ", "'"):
        text = pc.replace_substring(text, mark, "")
    return _floats(pc.replace_substring(text, decimal, "."))


def _without_signs(columns: Columns, places: list[int], text: Cells) -> Cells:
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
        text = pc.replace_substring_regex(pc.replace_substring(text, "’", "'"), r"\p{Cf}", "")
    if not pc.any(pc.match_substring_regex(text, r"[^\d.,]")).as_py():
        return text
    signs = pc.struct_field(pc.extract_regex(text, "(?P<sign>[$€£¥₹₽₩])"), "sign")
    for at, place in enumerate(places):
        column = signs.slice(at * len(columns.lines), len(columns.lines))
        if len(found := pc.unique(column.drop_null())) > 1:
            row = pc.index(column, found[1]).as_py()
            raise columns.refuse(row, place, f"follows amounts in {found[0]}. Use one currency.")
    sign = f"(?:{cells.CURRENCY})"
    changes = {rf"^([-+(]?) *{sign} *| *{sign}(\)?)$": r"\1\2", r"^\((.*)\)$|^(.*\d)-$": r"-\1\2", " ?%$": "e-2"}
    if columns.role(places[0]) == "volume":
        changes |= {" ?[Kk]$": "e3", " ?M$": "e6", " ?B$": "e9"}
    for pattern, change in changes.items():
        text = pc.replace_substring_regex(text, pattern, change)
    return tidy(text)


def _decimal_mark(
    columns: Columns, places: list[int], text: Cells, fits: _Fits, plain: Floats | None
) -> tuple[str, str]:
    """The mark, and the reason for it. `plain` holds the numbers if they can be read as programs write them."""
    if plain is not None and "." in _proven(text[:200].drop_null().to_pylist()):
        return ".", "as the numbers show"
    _refuse_any(columns, places, ~(fits(".") | fits(",")), "is not a number. Correct the cell or empty it.")
    point, comma = fits(".") & ~fits(","), fits(",") & ~fits(".")
    others = [cell for place in sorted(set(columns.places) - set(places))[:100] for cell in columns.sample(place)]
    if comma.any() and not mask(pc.match_substring(text, ",")).any():
        # A spreadsheet that expects decimal commas turns 4494.649902 into 4.494.649.902.
        is_huge = mask(pc.match_substring_regex(text, r"(?:\.\d{3}){4}$")).any()
        if point.any() or is_huge or not any(re.search(r"\d,\d\d?\D?$", cell) for cell in others):
            cause = "seems to have lost its decimal point in a spreadsheet. Download the file again."
            _refuse_any(columns, places, comma, cause, Advice("decimal", "comma", "if the points mark thousands"))
    if point.any() or comma.any():
        return ("." if point.sum() >= comma.sum() else ","), "as the numbers show"
    if not (either := mask(pc.match_substring_regex(text, _EITHER))).any():
        return ".", "although no number has one"
    if len(proven := _proven(others)) == 1:
        return proven.pop(), "as the other columns show"
    if plain is None or proven or not _is_point_natural(columns, np.abs(plain).reshape(len(places), -1), others):
        marks = (Advice("decimal", mark) for mark in _MARKS.values())
        _refuse_any(columns, places, either, "may have a decimal mark or a thousands mark.", *marks)
    return ".", "as nothing suggests thousands marks"


def _is_point_natural(columns: Columns, sizes: Floats, others: list[str]) -> bool:
    """Whether to read 1.234 as programs do, when no cell of the file settles it."""
    whole, separator = sizes % 1 == 0, columns.log.choices.get("separator")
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
