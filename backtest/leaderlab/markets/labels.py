"""When each row of a user's pandas object is: from its index, or from its columns as in a file."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core.errors import InputError
from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.columns import find_times
from leaderlab.markets.files.dates import Times, as_index, dropped_zone
from leaderlab.markets.files.grid import Grid, Reading
from leaderlab.markets.files.vocabulary import is_exactly
from leaderlab.markets.suspect import time_text

_CALENDAR = (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
_COUNTERS = f"{vocabulary.ROW_NUMBERS} {vocabulary.STEPS}"
_SERIALS = 20_000, 60_000  # a spreadsheet's days, from 1954 to 2064
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_YEAR_FIRST = r"(?:19|20)\d\d(?:$|\D|[01]\d(?:[0-3]\d)?$)"


class GivenRows(NamedTuple):
    """The user's labels of the prices' rows and the time of each, both in the user's order."""

    labels: pd.Index
    times: pd.DatetimeIndex

    @staticmethod
    def of(given: Any, taken: Any) -> "GivenRows | None":
        """None if the prices are played as they were given. `taken` is `given` with its dates in the index."""
        if not isinstance(given, pd.Series | pd.DataFrame) or not isinstance(taken, pd.Series | pd.DataFrame):
            return None
        if not isinstance(times := as_times(taken.index), pd.DatetimeIndex) or len(times) != len(given):
            return None
        return None if times.is_monotonic_increasing and times.equals(given.index) else GivenRows(given.index, times)

    def beside(self, values: Any, what: str) -> Any:
        """Values that came with the prices, such as another column of their table, in the order that is played."""
        if isinstance(values, pd.Series | pd.DataFrame):
            if values.index.equals(self.labels) and (values.ndim == 1 or values.shape[1] == 1):
                return values.set_axis(self.times).sort_index()
            if isinstance(as_times(dated(pd.DataFrame(values)).index), pd.DatetimeIndex):
                return values
        if not self.times.is_monotonic_increasing:
            raise InputError(
                f"The prices are not in time order, and {what} has no dates to tell which order it is in. "
                "Give it the prices' index, or sort both oldest first."
            )
        return values


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    """With its column of times as the index, if it is as `pd.read_csv` leaves it."""
    if isinstance(frame.index, pd.DatetimeIndex) or frame.shape[1] < 2 or frame.empty:
        return frame
    if "leaderlab" not in frame.attrs and _counts_rows(frame):  # a reader keeps one only if asked to
        return dated(frame.iloc[:, 1:])
    if is_unnamed := isinstance(frame.columns, pd.RangeIndex) and (top := frame.iloc[:1].to_numpy()).dtype.kind == "f":
        is_epoch = top[0, 0] > max(1e8, 1000 * abs(top[0, 1]))  # as exchanges send them
        places = [0] if is_epoch and _is_steady(frame.iloc[:, 0]) and not (frame.iloc[:, 0] % 1).any() else []
    else:
        places = [
            at for at, (name, dtype) in enumerate(frame.dtypes.items()) if _may_hold_times(frame, at, name, dtype)
        ]
    if not places or isinstance(as_times(frame.index), pd.DatetimeIndex):
        return frame
    columns = [frame.iloc[:, at] for at in places]
    try:
        times = _times_in(["" if is_unnamed else str(column.name) for column in columns], columns)
    except InputError as error:
        if all(column.dtype.kind in "fiu" for column in columns):
            return frame
        raise InputError(f"In the table, {_cause(error)}. Make its times the index, with pandas.to_datetime.") from None
    if times is None:
        return frame
    first, used = columns[times.places[0]], [places[at] for at in times.places]
    if (index := pd.Index(first) if len(used) == 1 and first.dtype.kind == "M" else _index_of(times)) is None:
        raise InputError(f"Only some times in the column {first.name!r} have an offset from UTC. Give all one.")
    if is_exactly(first.name, vocabulary.YEAR) and not index.is_unique:
        return frame
    return frame.iloc[:, np.delete(np.arange(frame.shape[1]), used)].set_axis(index)


def _index_of(times: Times) -> pd.DatetimeIndex | None:
    """Unlike a reader's, it keeps the zone of daily bars, having no other place for it."""
    index = as_index(times, None)
    return index if index is None or index.tz else in_zone(index, dropped_zone(times, None))


def in_zone(times: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    return times if times.tz else times.tz_localize(zone, np.zeros(len(times), bool), "shift_forward")


def _counts_rows(frame: pd.DataFrame) -> bool:
    """Whether the first column does nothing else."""
    if len(frame) < 10 or not vocabulary.is_one_of(str(frame.columns[0]), _COUNTERS):
        return False
    column = frame.iloc[:, 0].to_numpy()
    return column.dtype.kind in "iu" and column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _may_hold_times(frame: pd.DataFrame, place: int, name: object, dtype: Any) -> bool:
    """Numbers need more than their name: a forecaster may well be called "dt"."""
    if dtype.kind not in "fiub":
        return bool(2 * frame.iloc[:, place].count() > len(frame))  # dividends' dates leave most rows empty
    if is_exactly(name, vocabulary.MONTH) or is_exactly(name, vocabulary.DAY):
        return bool(dtype.kind in "iu")
    if vocabulary.role(str(name)) not in vocabulary.TIME_ROLES and not is_exactly(name, f"{vocabulary.YEAR} t ts"):
        return False
    column = frame.iloc[:, place]
    is_clock = dtype.kind in "iu" and vocabulary.role(str(name)) == "time"
    return bool(is_clock or _is_steady(column) or (column.min() > 1e7 and not (column % 1).any()))


def _is_steady(column: pd.Series) -> bool:
    return len(column) > 2 and (column.is_monotonic_increasing or column.is_monotonic_decreasing)


def as_grid(names: list[str], columns: Sequence[Any]) -> Grid:
    """As if they stood in a file."""
    typed = [each if each.dtype.kind in "iufM" else each.astype(str) for each in columns]
    lines, reading = np.arange(1, len(columns[0]) + 1), Reading(choices={"format": "pandas"})
    return Grid(names, pa.table(typed, names).columns, lines, [""] * len(names), reading)


def _times_in(names: list[str], columns: Sequence[Any]) -> Times | None:
    return find_times(as_grid([*names, "price"], [*columns, np.ones(len(columns[0]))]))


def _cause(error: InputError) -> str:
    """Without its remedy, which is for files."""
    return re.sub(r"\. (?:Give|Correct|Write|Download).*", "", str(error))


def period_ends(data: Any) -> pd.Index:
    """For the rows of `as_table`: when each is over, if the index holds periods or intervals, and else its time."""
    return as_times(dated(pd.DataFrame(data, copy=False)).index, ends=True).sort_values()


def stated_ends(labels: Any, starts: pd.Index) -> pd.Index | None:
    """When the periods or intervals among `labels` that begin at `starts` are over. None for other labels."""
    if not isinstance(labels, pd.PeriodIndex | pd.IntervalIndex) or not isinstance(starts, pd.DatetimeIndex):
        return None
    labels = labels.unique()
    return as_times(labels, ends=True)[as_times(labels).get_indexer(starts)]


def as_times(index: pd.Index, ends: bool = False) -> pd.Index:
    """Dates in any of pandas' guises as a DatetimeIndex, so that newest-first data are never played."""
    if index.nlevels == 1 and index.dtype == object and all(isinstance(label, tuple) for label in index):
        index = pd.MultiIndex.from_tuples(index)
    if _counts_calendar(index) and (dates := label_times(index)) is not None:
        return dates
    if index.nlevels > 1:  # one symbol's rows, cut out of a (date, ticker) index
        varying = [labels for at in range(index.nlevels) if (labels := index.get_level_values(at)).nunique() > 1]
        times = as_times(varying[0], ends) if len(varying) == 1 else index
        return times if isinstance(times, pd.DatetimeIndex) else index
    if isinstance(index, pd.IntervalIndex):
        return as_times(index.right if ends else index.left)
    if isinstance(index, pd.PeriodIndex):
        return index.end_time.ceil("s") if ends else index.to_timestamp()
    if index.inferred_type in ("date", "datetime"):
        return pd.DatetimeIndex(pd.to_datetime(index, utc=getattr(index[0], "tzinfo", None) is not None))
    is_plain = isinstance(index, pd.DatetimeIndex) or (isinstance(index, pd.RangeIndex) and abs(index.step) == 1)
    found = None if is_plain or index.empty else label_times(index)
    return index if found is None else found


def _counts_calendar(index: pd.Index) -> bool:
    """Whether the levels are named as a year, a month and a day, or the first of these, and tell the rows apart."""
    are_named = all(map(is_exactly, index.names, _CALENDAR))
    return are_named and index.nlevels <= 3 and index.is_unique


def label_times(index: pd.Index) -> pd.DatetimeIndex | None:
    """An index of text or numbers, read as a file's first columns would be. None if it holds row numbers or names."""
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    is_named = vocabulary.role(str(index.name)) == "date" or _counts_calendar(index)
    names = [str(level.name) if is_named else "" for level in levels]
    try:
        return None if (times := _times_in(names, levels)) is None else _index_of(times)
    except InputError as error:
        grid = as_grid(names, levels)
        if grid.kind(0) != "date" and not (is_named and grid.matches(0, r"(?:\D*\d){5}.*")):
            return None
        cause = re.sub(r", column [^:]*", "", _cause(error))
        raise InputError(f"In the index, {cause}. Convert it with pandas.to_datetime and a format.") from None


def refuse_backward(index: pd.Index, what: str) -> None:
    """Times that cannot be sorted here, such as years or a level of a MultiIndex, must run forwards."""
    if isinstance(index, pd.DatetimeIndex):
        return
    levels = [as_times(index.get_level_values(level)) for level in range(index.nlevels)]
    times = next((each for each in levels if each.dtype.kind in "Mm" or each.inferred_type == "time"), None)
    if isinstance(times, pd.DatetimeIndex):
        symbols = (each for each in levels if each.inferred_type in ("string", "categorical") and each.nunique() > 1)
        if not times.is_unique or next(symbols, None) is not None:
            twice = times[times.duplicated()]
            repeated = f"rows for {time_text(twice[0])}, as if for several " if len(twice) else ""
            raise InputError(
                f"The {what} have several {repeated}symbols. "
                "Select one with .xs(symbol, level=...), or give each its own column with .unstack()."
            )
        is_backward = not times.is_monotonic_increasing
    else:
        ends = levels[0][[0, -1]]
        are_times = times is levels[0] or all(re.match(_YEAR_FIRST, str(end)) for end in ends)
        are_times |= all(isinstance(end, str) and re.fullmatch(r"\d\d[01]\d[0-3]\d", end) for end in ends)
        if levels[0].dtype.kind in "iuf" and abs(ends[0] - ends[1]) != len(index) - 1:  # unlike reversed row numbers
            are_times |= all(_SERIALS[0] <= end < _SERIALS[1] for end in ends)
        order = levels[0] if ends[0] != ends[1] else index  # (year, month, day) may lie within one year
        is_backward = are_times and order.is_monotonic_decreasing and order[0] != order[-1]
        years = [re.findall(_YEAR, end) if isinstance(end, str) else [] for end in ends]
        is_backward |= years[0] > years[1] > []  # dates in an unknown spelling
    if is_backward:
        first, last = (" ".join(time_text(each[end]) for each in levels) for end in (0, -1))
        raise InputError(
            f"The {what} are labelled from {first} to {last}, and not in time order. "
            "Sort them oldest first, or reset the index if the labels are not times."
        )
