"""Which column of a long table names the assets, and which rows are whose."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leaderlab.core.arrays import Ints
from leaderlab.markets.intake.columns import Columns, distinct
from leaderlab.markets.intake.dates import Times
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import fold, owner, words

_NEAR = 30  # columns
# NSE lists block deals, bonds and warrants under the company's symbol, beside these series of its shares.
_NSE_SHARES = ("EQ", "BE", "BZ")


class Symbols(NamedTuple):
    place: int | None
    names: list[str]
    codes: Ints
    """Each row's place among the names. -1 leaves it out."""


def find_symbols(columns: Columns, told: int | None, free: list[int], times: Times | None, several: bool) -> Symbols:
    nse = (at for at in free if words(columns.names[at]) in (("series",), ("scty", "srs")))
    series = next((at for at in nse if "EQ" in _spelled(columns, at)[0]), None)
    place = _symbol_column(columns, [at for at in free[:_NEAR] if at != series], times) if told is None else told
    symbols = Symbols(None, [""], np.broadcast_to(0, len(columns.lines)))
    if place is not None:
        symbols = _chosen(columns, place, times, several)
    if series is not None and told is None:
        kinds, codes = _spelled(columns, series)
        others = (symbols.codes >= 0) & ~np.isin(kinds, _NSE_SHARES)[codes]
        if 0 < others.sum() < np.sum(symbols.codes >= 0):
            columns.log.counts["other_series"] = int(others.sum())
            return symbols._replace(codes=np.where(others, -1, symbols.codes))
    return symbols


def _chosen(columns: Columns, place: int, times: Times | None, several: bool) -> Symbols:
    found, codes = _spelled(columns, place)
    named, wanted = [each for each in found if each], columns.options.symbol
    names = [each for each in named if wanted is None or fold(each) == fold(str(wanted))]
    if len(named) == 1 and names:
        return Symbols(place, names, np.zeros_like(codes))
    if "" in found:
        raise columns.refuse(int(np.argmax(codes == found.index(""))), place, "names no symbol. Fill it in.")
    _refuse_misspelled(columns, place, found, codes, times)
    if not names or (len(names) > 1 and not (several and times)):
        cause = f"no symbol {wanted!r}." if not names else "several symbols, and no dates to match them by."
        cause = "several symbols. `leaderlab invest` holds several assets." if names and times else cause
        joined = Advice("symbol-column", "none", "if they are one asset")
        raise Unclear(f"column {columns.quoted(place)} has {cause}", Advice.among("symbol", named), joined)
    return Symbols(place, names, codes if wanted is None else np.where(codes == found.index(names[0]), 0, -1))


def _refuse_misspelled(columns: Columns, place: int, found: list[str], codes: Ints, times: Times | None) -> None:
    """Symbols that differ only in their punctuation are two assets only if they have a time in common."""
    first: dict[str, int] = {}
    for code, name in enumerate(found):
        twin = first.setdefault(re.sub(r"[\W_]", "", fold(name)), code)
        if twin != code and times and not np.isin(times.wall[codes == code], times.wall[codes == twin]).any():
            rare, usual = sorted((code, twin), key=lambda each: np.count_nonzero(codes == each))
            cause = f"may be {found[usual]!r} misspelled. Correct it, or give it a name of its own."
            raise columns.refuse(int(np.argmax(codes == rare)), place, cause)


def _spelled(columns: Columns, place: int) -> tuple[list[str], Ints]:
    # Not `columns.text`: NA and NAN are tickers.
    spellings, rows = distinct(pc.utf8_trim(columns.column(place).cast(pa.string()), " \t\xa0'"))
    spellings = [re.sub(r"^(\d+)\.0$", r"\1", each) for each in spellings]
    _, first, same = np.unique(list(map(fold, spellings)), return_index=True, return_inverse=True)
    return [spellings[at] for at in np.sort(first)], np.argsort(np.argsort(first))[same][rows]


def _symbol_column(columns: Columns, places: list[int], times: Times | None) -> int | None:
    def is_label(at: int) -> bool:
        """Text or numeric codes, unlike the prices of a column that is called "Asset"."""
        role = columns.role(at)
        is_code = role == "symbol" and fold(columns.names[at]) != "asset" and columns.matches(at, r"\d+(?:\.0)?")
        is_text = role in ("symbol", "name", None) and columns.kind(at) == "text" and not columns.is_boolean(at)
        return is_code or is_text or at < columns.levels > 1

    labels = sorted(filter(is_label, places), key=lambda at: (columns.role(at) is None, len(owner(columns.names[at]))))
    named = next((at for at in labels if columns.role(at) == "symbol"), None)
    if (wanted := columns.options.symbol) is not None:
        return next((at for at in labels if fold(str(wanted)) in map(fold, _spelled(columns, at)[0])), named)
    return named if named is not None else next((at for at in labels if _tells_rows_apart(columns, at, times)), None)


def _tells_rows_apart(columns: Columns, place: int, times: Times | None) -> bool:
    """Other text, such as a company's changing name, is a symbol only where it explains the rows of one time."""
    if times is None and columns.role(place) is None:
        return False
    names, codes = _spelled(columns, place)
    if times is None or len(names) > max(2, len(codes) / 2):
        return 2 * len(names) <= len(codes)
    pairs = pd.DataFrame({"time": times.wall, "label": codes})
    by_day = pairs.assign(time=times.wall.astype("M8[D]"))  # each asset's day may close at another hour
    pairs = pairs if by_day.duplicated().any() else by_day
    is_level = place < columns.levels and len(names) > 1 and columns.kind(place) == "text"
    return is_level or bool(2 * pairs.duplicated().mean() + 0.1 < pairs["time"].duplicated().mean())
