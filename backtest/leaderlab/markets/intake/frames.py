"""Tables in Python as `Columns`: pandas, polars, Arrow, dicts, arrays and lists."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core.errors import InputError
from leaderlab.markets.intake import layout
from leaderlab.markets.intake.columns import Columns, Log, check_shape, from_objects
from leaderlab.markets.intake.dates import Times, months_in_label

_LATEST_ROW_NUMBER = 10**8  # larger labels may be epochs


def in_pandas(data: Any) -> pd.DataFrame | pd.Series:
    """A Series if it is one row of numbers with no more to it."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if isinstance(data, set | frozenset):
        raise InputError("a set has no order. Pass a DataFrame, Series, array or list.")
    try:
        if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
            if len(getattr(data, "shape", ())) == 2 or hasattr(data, "schema"):
                return from_arrow(pa.table(data))
            cells = pa.chunked_array(data) if hasattr(data, "__arrow_c_stream__") else pa.array(data)
            return pd.Series(cells.to_pandas(), name=getattr(data, "name", None) or None)
        frame = pd.DataFrame(list(data) if isinstance(data, Iterator) else data, copy=False)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"it is no table ({error}). Pass a DataFrame, Series, array or list.") from None
    is_one_row = frame.shape[1] == 1 and isinstance(frame.columns, pd.RangeIndex) and not isinstance(data, Mapping)
    return pd.Series(frame[0].array, copy=False) if is_one_row else frame


def from_arrow(table: Any) -> pd.DataFrame:
    check_shape(*table.shape)
    return pd.DataFrame(table.to_pandas(date_as_object=False))


def columns_of(data: pd.DataFrame | pd.Series, log: Log) -> Columns:
    """The index comes first, as it would in a file, unless it merely numbers the rows."""
    if data.empty:
        raise InputError("it has no numbers. Pass at least one row and one column.")
    check_shape(len(data), 1 if data.ndim == 1 else data.shape[1])
    names, tickers = _header(data.columns) if data.ndim == 2 else (["0" if data.name is None else str(data.name)], {})
    levels = _levels(data.index)
    kinds = {data.dtype} if isinstance(data, pd.Series) else set(data.dtypes)
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "fiub":
        own = list((block := data.to_numpy().reshape(len(data), -1)).T)
    else:
        own, block = [_cells(column) for _, column in pd.DataFrame(data, copy=False).items()], None
    names = ["" if level.name is None else str(level.name).strip() for level in levels] + names
    by_place = {len(levels) + at: ticker for at, ticker in tickers.items()}
    lines = pd.RangeIndex(1, len(data) + 1)
    columns = Columns(names, [*map(_cells, levels), *own], lines, log, by_place, 0, data.index, len(levels), block)
    has_text = any(isinstance(column, pa.ChunkedArray) for column in columns.data)
    return layout.without_footer(columns) if has_text else columns


def _header(labels: pd.Index) -> tuple[list[str], dict[int, str]]:
    levels = map(labels.get_level_values, range(labels.nlevels))
    *upper, lower = ([str(label).strip() for label in level.tolist()] for level in levels)
    tickers = [" ".join(parts).strip() for parts in zip(*upper, strict=True)]
    return layout.joined(lower, tickers) if upper else (lower, {})


def _levels(index: pd.Index) -> list[pd.Index]:
    if isinstance(index, pd.RangeIndex) and index.name is None and max(index.start, index.stop) < _LATEST_ROW_NUMBER:
        return []
    if index.nlevels == 1 and index.dtype == object and all(isinstance(label, tuple) for label in index):
        index = pd.MultiIndex.from_tuples(index)
    return [index.get_level_values(at) for at in range(index.nlevels)]


def _cells(values: Any) -> Any:
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Series(np.asarray(values.array))
    if isinstance(values.dtype, pd.IntervalDtype):
        return _cells(values.array.left)
    if isinstance(values.dtype, pd.PeriodDtype):
        return pd.DatetimeIndex(values.array.to_timestamp(), name=values.name)
    if values.dtype.kind == "M":
        return values if isinstance(values, pd.DatetimeIndex) else pd.DatetimeIndex(values)
    if values.dtype.kind in ("fiub" if (is_plain := isinstance(values.dtype, np.dtype)) else "fiu"):
        return values.to_numpy() if is_plain else values.to_numpy(np.float64, na_value=np.nan)
    if pd.api.types.is_string_dtype(values) and values.dtype != object:
        return pa.chunked_array(pa.table([values], ["text"])[0].cast(pa.string()))
    if values.dtype.kind == "m":
        return from_objects(list(map(str, values)))
    found = pd.api.types.infer_dtype(objects := np.asarray(values.astype(object)))
    if found in ("decimal", "floating", "mixed-integer-float"):
        return pd.Series(objects).to_numpy(np.float64, na_value=np.nan)
    return from_objects([None if is_empty else each for each, is_empty in zip(objects, pd.isna(objects), strict=True)])


def stated_ends(columns: Columns, times: Times | None, starts: pd.Index) -> pd.Index | None:
    """When the periods or intervals that begin at `starts` are over. None if the rows' labels are no such."""
    if times is None or not isinstance(starts, pd.DatetimeIndex):
        return None
    if not isinstance(labels := columns.labels, pd.PeriodIndex | pd.IntervalIndex):
        months = months_in_label(columns, times)
        return starts + pd.DateOffset(months=months) if months else None
    spans: Any = labels.unique()
    ends = spans.end_time.ceil("s") if isinstance(spans, pd.PeriodIndex) else spans.right
    found: pd.Index = ends[_cells(spans).get_indexer(starts)]
    return found
