"""Cells as numbers: decimal commas, thousands marks, currency signs and accountants' negatives."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.arrays import Floats
from leaderlab.markets.files import cells
from leaderlab.markets.files.grid import Cells, Grid, Mask, mask, tidy
from leaderlab.markets.files.request import Account, Request

_MARKS = {".": "point", ",": "comma"}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """Numbers with this decimal mark, grouped in threes or as in India."""
    grouped = (rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}" for mark in (_OTHER[decimal], " ", "'"))
    whole = rf"(?:\d+|{'|'.join(grouped)})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


def read_numbers(grid: Grid, places: Sequence[int], request: Request, account: Account) -> Floats:
    """A row for each of the columns at `places`, NaN where a cell is missing. One convention serves all."""
    values = np.empty((len(places), len(grid.lines)))
    written = []
    for at, place in enumerate(places):
        kind = grid.columns[place].type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            values[at] = grid.columns[place].to_numpy(zero_copy_only=False)
        else:
            written.append(at)
    if written:
        block = _Block(grid, [places[at] for at in written])
        values[written] = block.read(request, account).reshape(len(written), -1)
    if np.isinf(values).any():
        row, at = np.argwhere(np.isinf(values.T))[0]
        raise grid.refuse(row, places[at], "is not a finite number. Correct the cell or empty it.")
    return values


def plain_numbers(column: Cells) -> Floats | None:
    """The column as floats, if it is written as programs write numbers."""
    try:
        column[:20].cast(pa.float64())  # pyarrow is slow to fail on a long column
        return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowException:
        return None


class _Block:
    """Several columns end to end, so that a wide table costs no more calls than a narrow one."""

    def __init__(self, grid: Grid, places: list[int]) -> None:
        self.grid, self.places = grid, places
        self.text = tidy(
            pa.chunked_array(
                [chunk for place in places for chunk in grid.columns[place].cast(pa.string()).chunks], pa.string()
            )
        )

    def read(self, request: Request, account: Account) -> Floats:
        decimal = {"point": ".", "comma": ","}.get(request.decimal or "", request.decimal)
        why = "as asked"
        values = plain_numbers(self.text)
        if values is None:
            self._strip_signs()
        if decimal is None:
            decimal, why = self._settle(is_plain=values is not None)
        account.choices["decimal"] = f"{_MARKS[decimal]}, {why}"
        if values is not None and decimal == ".":
            return values
        self._refuse_any(
            ~self._matching(_pattern(decimal)),
            f"is not a number with a decimal {_MARKS[decimal]}. Correct the cell, or give --decimal.",
        )
        text = self.text
        for mark in (_OTHER[decimal], " ", "'"):
            text = pc.replace_substring(text, mark, "")
        return np.asarray(pc.replace_substring(text, decimal, ".").cast(pa.float64()).to_numpy())

    def _strip_signs(self) -> None:
        text = self.text
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
            text = pc.replace_substring_regex(pc.replace_substring(text, "’", "'"), r"\p{Cf}", "")
        if pc.any(pc.match_substring_regex(text, r"[^\d.,]")).as_py():
            self._check_one_currency(text)
            sign = f"(?:{cells.CURRENCY})"
            text = pc.replace_substring_regex(text, rf"^([-+(]?) *{sign} *| *{sign}(\)?)$", r"\1\2")
            text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
            text = tidy(pc.replace_substring_regex(text, " ?%$", "e-2"))
        self.text = text

    def _check_one_currency(self, text: Cells) -> None:
        signs = pc.struct_field(pc.extract_regex(text, "(?P<sign>[$€£¥₹₽₩])"), "sign")
        rows = len(self.grid.lines)
        for at, place in enumerate(self.places):
            column = signs.slice(at * rows, rows)
            if len(found := pc.unique(column.drop_null())) > 1:
                row = pc.index(column, found[1]).as_py()
                raise self.grid.refuse(row, place, f"follows amounts in {found[0]}. Use one currency.")

    def _settle(self, is_plain: bool) -> tuple[str, str]:
        if is_plain and _proof(cell for cell in self.text[:200].to_pylist() if cell)["."]:
            return ".", "as the numbers show"
        fits = {mark: self._matching(_pattern(mark)) for mark in _MARKS}
        self._refuse_any(~(fits["."] | fits[","]), "is not a number. Correct the cell or empty it.")
        point, comma = fits["."] & ~fits[","], fits[","] & ~fits["."]
        if comma.any() and not mask(pc.match_substring(self.text, ",")).any():
            self._check_points_survived(comma, bool(point.any()))
        if point.any() or comma.any():
            return ("." if point.sum() >= comma.sum() else ","), "as the numbers show"
        either = mask(pc.match_substring_regex(self.text, _EITHER))
        if not either.any():
            return ".", "although no number has one"
        others = self._other_cells()
        proof = _proof(others)
        if proof["."] != proof[","]:
            return ("." if proof["."] else ","), "as the other columns show"
        if not (is_plain and not proof[","] and self._point_is_natural(others)):
            self._refuse_any(
                either,
                "may have a decimal mark or a thousands mark. Give --decimal=point or --decimal=comma.",
            )
        return ".", "as nothing suggests thousands marks"

    def _check_points_survived(self, grouped: Mask, has_decimals: bool) -> None:
        """A spreadsheet that expects decimal commas turns 4494.649902 into 4.494.649.902."""
        huge = mask(pc.match_substring_regex(self.text, r"(?:\.\d{3}){4}$")).any()
        if has_decimals or huge or not any(re.search(r"\d,\d\d?\D?$", cell) for cell in self._other_cells()):
            self._refuse_any(
                grouped,
                "seems to have lost its decimal point in a spreadsheet. Download the file again, "
                "or give --decimal=comma if the points mark thousands.",
            )

    def _point_is_natural(self, others: list[str]) -> bool:
        """Whether to read 1.234 as programs do, when no cell of the file settles it."""
        sizes = np.abs(self.text.cast(pa.float64()).to_numpy()).reshape(len(self.places), -1)
        whole = sizes % 1 == 0
        if (((sizes < 2) & ~whole).any(axis=1) & ((sizes >= 500) & whole).any(axis=1)).any():  # 998, then 1.002
            return False
        if any(re.fullmatch(r"[1-9]\d{3,4}|[1-9]\d{6}", cell) for cell in others):
            return True  # the file does not mark thousands
        dotted_dates = any(re.match(r"\d\d?\.\d\d?\.\d{4}", cell) for cell in others)
        return self.grid.separator == "," or not (self.grid.separator == ";" or dotted_dates)

    def _other_cells(self) -> list[str]:
        others = sorted(set(self.grid.places) - set(self.places))
        return [cell for place in others[:100] for cell in self.grid.sample(place)]

    def _matching(self, pattern: str) -> Mask:
        return mask(pc.match_substring_regex(self.text, pattern).fill_null(True))

    def _refuse_any(self, bad: Mask, cause: str) -> None:
        if bad.any():
            row, at = np.argwhere(bad.reshape(len(self.places), -1).T)[0]
            raise self.grid.refuse(row, self.places[at], cause)


def _proof(texts: Iterable[str]) -> dict[str, bool]:
    """For each decimal mark, whether some cell can be read only with it."""
    bare = [re.sub(rf"{cells.CURRENCY}|\s?[%KMB]$", "", text).strip() for text in texts]
    fits = {mark: {text for text in bare if re.match(_pattern(mark), text)} for mark in _MARKS}
    return {mark: bool(fits[mark] - fits[_OTHER[mark]]) for mark in _MARKS}
