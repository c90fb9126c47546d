"""What a pandas object's labels say, read as in a file: when each row is, whose it is, and which column is what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from leaderlab.core.errors import InputError
from leaderlab.markets.files import vocabulary
from leaderlab.markets.files.columns import find_times
from leaderlab.markets.files.dates import Times, as_index, dropped_zone
from leaderlab.markets.files.grid import Grid, Reading, listed
from leaderlab.markets.files.prices import Price, fields_behave, find_bars, find_prices
from leaderlab.markets.files.vocabulary import is_exactly
from leaderlab.markets.suspect import time_text

FIELDS = ("open", "high", "low", "close", "volume")
ADJUSTED_CLOSE = ("adjclose", "adjustedclose")
_CALENDAR = (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
_COUNTERS = f"{vocabulary.ROW_NUMBERS} {vocabulary.STEPS}"
_SYMBOL = re.compile("symbol|ticker|asset", re.IGNORECASE)
_FIGURES = (*vocabulary.PRICE_ROLES, *vocabulary.RANGE_ROLES, "volume")  # numbers, even if they come as text
_SERIALS = 20_000, 60_000  # a spreadsheet's days, from 1954 to 2064
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_YEAR_FIRST = r"(?:19|20)\d\d(?:$|\D|[01]\d(?:[0-3]\d)?$)"


def field_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()


def has_close(columns: Iterable[object]) -> bool:
    """Whether these are the columns of one asset's bars."""
    return any(field_key(name) in ("close", *ADJUSTED_CLOSE) for name in columns)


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
    top = _oldest_first(frame).iloc[:2000].to_numpy(np.float64, na_value=np.nan)
    return find_bars(dict(enumerate(top.T[:8]))) is not None


def _oldest_first(frame: pd.DataFrame) -> pd.DataFrame:
    times = as_times(frame.index)
    return (
        frame
        if not isinstance(times, pd.DatetimeIndex) or times.is_monotonic_increasing
        else frame.iloc[times.argsort()]
    )


def _by_columns(frame: pd.DataFrame) -> Any:
    grid = _grid(list(map(str, frame.columns)), [column for _, column in _oldest_first(frame).iloc[:2000].items()])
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


def _grid(names: list[str], columns: Sequence[Any]) -> Grid:
    """As if they stood in a file."""
    typed = [each if each.dtype.kind in "iufM" else each.astype(str) for each in columns]
    lines, reading = np.arange(1, len(columns[0]) + 1), Reading(choices={"format": "pandas"})
    return Grid(names, pa.table(typed, names).columns, lines, [""] * len(names), reading)


def _times_in(names: list[str], columns: Sequence[Any]) -> Times | None:
    return find_times(_grid([*names, "price"], [*columns, np.ones(len(columns[0]))]))


def _cause(error: InputError) -> str:
    """Without its remedy, which is for files."""
    return re.sub(r"\. (?:Give|Correct|Write|Download).*", "", str(error))


def period_ends(data: Any) -> pd.Index:
    """For the rows of `as_table`: when each is over, if the index holds periods or intervals, and else its time."""
    return as_times(dated(pd.DataFrame(data, copy=False)).index, ends=True).sort_values()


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
        grid = _grid(names, levels)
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
