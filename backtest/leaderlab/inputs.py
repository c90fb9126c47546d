"""Users' series and tables, checked and turned into the plain arrays that the kernels take."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.limits import MAX_CELLS, MAX_EXPERTS, MAX_STEPS
from leaderlab.markets import provenance

_DATE_AS_TEXT = r"\d+[-/.]\w+[-/.]\d+|\d, \d{4}|^(?:[A-Z][a-z]{2}|Q[1-4]|\d\d?)[-/. ](?:19|20)\d\d$"
_YEAR_FIRST = r"(?:19|20)\d\d(?:$|\D|[01]\d(?:[0-3]\d)?$)"


def time_text(label: object) -> str:
    """A row's label as reports show it: a daily bar has no time of day."""
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return label.strftime("%Y-%m-%d")
    return str(label)


def bar_text(times: pd.Index, bar: int) -> str:
    """A bar's number, counted from 0, with its time where it has one."""
    label = time_text(times[bar])
    return f"bar {bar}" if label == str(bar) else f"bar {bar} ({label})"


def check_size(steps: int, experts: int) -> None:
    for what, size, limit in (
        ("steps", steps, MAX_STEPS),
        ("experts", experts, MAX_EXPERTS),
        ("steps × experts", steps * experts, MAX_CELLS),
    ):
        if size > limit:
            raise InputError(f"{size:,} {what} are past the limit of {limit:,}. Use fewer.")


def distinct_names(labels: Any) -> list[str]:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"Two experts are named {twice!r}. Give each its own name.")
    return names


@dataclass(frozen=True)
class Table:
    """A private copy of a user's numbers, oldest row first."""

    what: str
    values: Floats
    index: pd.Index
    names: list[str]
    attrs: dict[Any, Any]
    reordered: bool = False

    def refuse(self, faulty: Any, fault: str, remedy: str) -> None:
        """Raise for the first cell that the mask `faulty` marks, if any."""
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            raise InputError(f"The {self.what} have {fault} {self.place(row, column)}. {remedy}")

    def place(self, row: int, column: int) -> str:
        return f"at row {row + 1} (index {time_text(self.index[row])}), column {self.names[column]!r}"

    def require_finite(self) -> None:
        if not np.isfinite(self.values).all():
            self.refuse(np.isnan(self.values), "a missing value (NaN)", "Fill it in or drop the row.")
            self.refuse(np.isinf(self.values), "an infinite value", "Correct it or drop the row.")

    @cached_property
    def origin(self) -> tuple[dict[str, Any], list[str] | None]:
        """The summary's `data`, and the command-line arguments that give these data, if there are any."""
        frame = pd.DataFrame(self.values, index=self.index, copy=False)
        frame.attrs = self.attrs
        facts, arguments = provenance.origin(frame)
        if self.reordered:
            facts |= {"reordered": True, "notes": [*facts.get("notes", []), "The rows were sorted by time."]}
        ends = {"first_time": time_text(self.index[0]), "last_time": time_text(self.index[-1])}
        return {"notes": [], **facts, "rows": len(self.index), **ends}, arguments


def as_table(data: Any, what: str) -> Table:
    """`data` may be a DataFrame, a Series, a dict of columns, an array or nested lists."""
    try:
        frame = pd.DataFrame(data, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot use the {what}: {error} Pass a DataFrame, Series, array or list.") from None
    if frame.empty:
        raise InputError(f"There are no {what}. Pass at least one row and one column.")
    check_size(len(frame) - 1, frame.shape[1])
    index = _as_times(frame.index)
    reordered = isinstance(index, pd.DatetimeIndex) and not index.is_monotonic_increasing
    if isinstance(index, pd.DatetimeIndex) and index.hasnans:
        raise InputError(f"Row {np.argmax(index.isna()) + 1} of the {what} has no time. Fill it in or drop it.")
    if isinstance(index, pd.DatetimeIndex) and not index.is_unique:
        raise InputError(f"The {what} have two rows for {time_text(index[index.duplicated()][0])}. Keep one.")
    _refuse_backward_labels(index, what)
    if reordered:
        order = index.argsort(kind="stable")
        frame, index = frame.iloc[order], index[order]
    names = distinct_names(frame.columns)
    return Table(what, _numbers(frame, what), index, names, dict(getattr(data, "attrs", {})), reordered)


def as_prices(prices: Any) -> Table:
    if isinstance(prices, str) or hasattr(prices, "__fspath__"):
        raise InputError("Prices are a Series, an array or a list. Read a file with leaderlab.read_prices.")
    table = as_table(prices, "prices")
    if len(table.names) > 1:
        raise InputError(f"The prices have {len(table.names)} columns. Pass one, such as prices['Close'].")
    if len(table.index) < 2:
        raise InputError("A backtest needs at least two prices, and there is one. Pass more.")
    table.require_finite()
    return table


def _as_times(index: pd.Index) -> pd.Index:
    """Dates in any of pandas' guises as a DatetimeIndex, so that newest-first data are never played."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type in ("date", "datetime"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=getattr(index[0], "tzinfo", None) is not None))
    if index.inferred_type == "string" and index.str.match(r"\d{4}-\d\d(?:$|-\d\d)").all():
        try:
            return pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601"))
        except ValueError:
            pass
    if index.inferred_type == "string" and index.str.contains(_DATE_AS_TEXT).all():
        raise InputError(
            f"The index holds dates as text, such as {index[0]!r}, so their order is unknown. "
            "Convert it with pandas.to_datetime, or read the file with leaderlab.read_prices."
        )
    return index


def _refuse_backward_labels(index: pd.Index, what: str) -> None:
    """Times that cannot be sorted here, such as 2024Q1, 20240314 or a level of a MultiIndex, must run forwards."""
    if isinstance(index, pd.DatetimeIndex):
        return
    for level in range(index.nlevels):
        labels = _as_times(index.get_level_values(level))
        starts_with_year = level == 0 and all(re.match(_YEAR_FIRST, str(end)) for end in labels[[0, -1]])
        if (isinstance(labels, pd.DatetimeIndex) and not labels.is_monotonic_increasing) or (
            starts_with_year and labels.is_monotonic_decreasing and labels[0] != labels[-1]
        ):
            raise InputError(
                f"The {what} are labelled from {time_text(labels[0])} to {time_text(labels[-1])}, and not in time "
                "order. Sort them oldest first, or reset the index if the labels are not times."
            )


def _numbers(frame: pd.DataFrame, what: str) -> Floats:
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind in "fiub":
            continue
        cells = frame.iloc[:, place].astype(object)
        unreadable = cells.notna() & (dtype.kind in "Mmc" or pd.to_numeric(cells, errors="coerce").isna())
        if unreadable.any():
            row = int(np.argmax(unreadable))
            raise InputError(
                f"The {what} have {cells.iloc[row]!r} at row {row + 1}, column {str(frame.columns[place])!r}, "
                "which is not a real number. Correct it, or move a column of labels into the index."
            )
    return np.array(frame.to_numpy(dtype=np.float64, na_value=np.nan), order="C")
