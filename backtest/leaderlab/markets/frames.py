"""Whose prices a user's table holds, and which column is what, judged as in a file."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.errors import InputError
from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.grid import listed
from leaderlab.markets.files.prices import SAMPLE, Price, fields_behave, find_bars, find_prices
from leaderlab.markets.labels import GivenRows, as_grid, as_times, dated

FIELDS = ("open", "high", "low", "close", "volume")
ADJUSTED_CLOSE = ("adjclose", "adjustedclose")
_SYMBOL = re.compile("symbol|ticker|asset", re.IGNORECASE)
_FIGURES = (*vocabulary.PRICE_ROLES, *vocabulary.RANGE_ROLES, "volume")  # numbers, even if they come as text


def field_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()


def has_close(columns: Iterable[object]) -> bool:
    """Whether these are the columns of one asset's bars."""
    return any(field_key(name) in ("close", *ADJUSTED_CLOSE) for name in columns)


def by_symbol(data: Any) -> Any:
    """A dict from a table of several assets' bars. Other data come back `dated`, and bars under the names in FIELDS."""
    if isinstance(data, list | tuple | np.ndarray) and len(data) and np.ndim(data[0]) == 1:
        with suppress(ValueError, TypeError):  # as_table says what is wrong
            data = pd.DataFrame(data, copy=False)
    elif isinstance(data, Mapping) and has_close(data) and {*map(field_key, data)} & {*vocabulary.RANGE_ROLES}:
        with suppress(ValueError, TypeError):
            data = pd.DataFrame(data)
    found = _by_labels(data)
    return _by_columns(found) if isinstance(found, pd.DataFrame) and _may_hold_bars(found) else found


def _may_hold_bars(frame: pd.DataFrame) -> bool:
    """Under other names than those in FIELDS."""
    if frame.shape[1] < 2 or frame.empty or "leaderlab" in frame.attrs or frame.columns.nlevels > 1:
        return False
    names = list(map(str, frame.columns))
    if has_close(names):
        adjusted = [name for name in names if vocabulary.role(name) == "adjusted" and not vocabulary.subject(name)]
        return bool(adjusted) and not has_close(adjusted)
    if any(vocabulary.role(name) in _FIGURES for name in names):
        return True
    return _behaves_as_bars(frame)


def _behaves_as_bars(frame: pd.DataFrame) -> bool:
    if not 4 <= frame.shape[1] <= 12 or len(frame) < 30 or any(dtype.kind not in "fiu" for dtype in frame.dtypes):
        return False
    top = _oldest_first(frame).iloc[:SAMPLE].to_numpy(np.float64, na_value=np.nan)
    return find_bars(dict(enumerate(top.T[:8]))) is not None


def _oldest_first(frame: pd.DataFrame) -> pd.DataFrame:
    times = as_times(frame.index)
    return (
        frame
        if not isinstance(times, pd.DatetimeIndex) or times.is_monotonic_increasing
        else frame.iloc[times.argsort()]
    )


def _by_columns(frame: pd.DataFrame) -> Any:
    grid = as_grid(list(map(str, frame.columns)), [column for _, column in _oldest_first(frame).iloc[:SAMPLE].items()])
    try:
        found = find_prices(grid, None, None, every=True)
    except InputError as error:
        if not _behaves_as_bars(frame):
            return frame
        cause = re.sub(r" (?:Choose|Give) .*", "", str(error))
        raise InputError(f"In the table, {cause} Name the price close, or pass several assets as a dict.") from None
    # Names alone are no proof: an asset may be called "Price Index" or "Vol".
    if not any(price.fields and fields_behave(grid, price) for price in found.values()):
        return frame
    if len(found) == 1:
        return _renamed(frame, found.popitem()[1], keeps_others=True)
    return {owner: _renamed(frame, price, keeps_others=False) for owner, price in found.items()}


def _renamed(frame: pd.DataFrame, price: Price, keeps_others: bool) -> pd.DataFrame:
    names = {place: field for field, place in price.fields.items()}
    ranges = [str(frame.columns[place]) for place, field in names.items() if field in vocabulary.RANGE_ROLES]
    if any(vocabulary.has_any(name, vocabulary.ROLES["adjusted"]) for name in ranges):
        names[price.fields.get("close", price.place)] = "unadjusted close"  # or it would scale them a second time
    names[price.place] = "adj close" if price.adjusted else "close"
    if keeps_others:
        taken = (*FIELDS, *ADJUSTED_CLOSE)
        names = {place: name for place, name in enumerate(frame.columns) if field_key(name) not in taken} | names
    return frame.iloc[:, list(names)].set_axis(list(names.values()), axis=1)


def _by_labels(data: Any) -> Any:
    """A dict from a long table, or from columns of fields and symbols as yfinance gives them."""
    if not isinstance(data, pd.DataFrame | pd.Series) or (data.ndim == 1 and data.index.nlevels == 1):
        return data
    if isinstance(data, pd.DataFrame) and data.columns.nlevels == 2:
        level = int(has_close(data.columns.get_level_values(0)))
        return {symbol: data.xs(symbol, axis=1, level=level) for symbol in data.columns.unique(level)}
    is_labelled = data.index.nlevels > 1 or _SYMBOL.search(str(data.index.name))
    flat: Any = pd.DataFrame(data).reset_index() if is_labelled else data
    frame = dated(flat)
    words = (name for name, kind in frame.dtypes.items() if kind.kind not in "fiubM")
    if not (texts := {name: frame[name].nunique() for name in words if vocabulary.role(str(name)) not in _FIGURES}):
        return frame if isinstance(frame.index, pd.DatetimeIndex) or not is_labelled else data
    varying = [name for name, count in texts.items() if count > 1]
    named = [name for name in varying if _SYMBOL.search(str(name))]
    if not isinstance(as_times(frame.index), pd.DatetimeIndex):
        if named:
            raise InputError(f"The prices have several of {named[0]!r}, and no dates to match them by. Add dates.")
        return data
    if not named and (frame.index.is_unique or not varying):
        return frame.drop(columns=[name for name in texts if name not in varying])
    groups = frame.groupby(frame[(named or varying)[0]].to_numpy(), sort=False).indices
    is_zoned = getattr(frame.index, "tz", None)  # then each symbol may have offsets of its own
    parts = {symbol: dated(flat.iloc[rows]) if is_zoned else frame.iloc[rows] for symbol, rows in groups.items()}
    return {symbol: part.drop(columns=list(texts)) for symbol, part in parts.items()}


def one_asset(given: Any) -> tuple[Any, GivenRows | None]:
    """Its prices, `dated`, and their rows as they were given."""
    data = given if isinstance(given, pd.Series) else by_symbol(given)
    if isinstance(data, dict) and data is not given:
        if len(data) > 1:
            raise InputError(
                f"The prices have several symbols: {listed(data)}. Select one, or pass them all to invest. "
                "If they are one series, drop the column of symbols."
            )
        data = by_symbol(next(iter(data.values())))
    return data, GivenRows.of(given, data)
