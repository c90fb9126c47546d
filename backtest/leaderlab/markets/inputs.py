"""Users' series and tables, checked and turned into the plain arrays that the kernels take."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS, MAX_EXPERTS, MAX_STEPS
from leaderlab.markets import labels, provenance, suspect, totals
from leaderlab.markets.files.grid import RETURNS
from leaderlab.markets.files.vocabulary import TOTALS, is_one_of
from leaderlab.markets.suspect import Findings
from leaderlab.markets.suspect import time_text as time_text

MISSING = ("refuse", "asleep")
ASLEEP_REMEDY = (
    "A gap may hide a loss, so fill it in. If that expert took no part, "
    'give --missing asleep (in Python, missing="asleep").'
)
_NAMES_ADJUSTED = re.compile(r"(?<!un)(?<!non.)(?<!not.)adj", re.IGNORECASE)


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


def distinct_names(given: Any) -> list[str]:
    names = [str(label) for label in given]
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
    findings: Findings = field(default_factory=Findings)
    options: dict[str, str] = field(default_factory=dict)  # `jumps` and `values`, where they were given
    unchecked: "Table | None" = None  # the numbers as they came
    adjusted: bool = False  # whether they are named as an adjusted close, and so include dividends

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

    def until(self, rows: int) -> "Table":
        """The first rows. They still come from the same file, by the same command."""
        cut, (facts, arguments) = replace(self, values=self.values[:rows], index=self.index[:rows]), self.origin
        ends = {"rows": rows, "last_time": time_text(cut.index[-1])} | dict.fromkeys({"unpriced_end"} & set(facts))
        vars(cut)["origin"] = facts | ends, arguments
        return cut

    def awake(self) -> Any:
        """Which cells hold a number. Every row must have one. With no gaps at all, it is a mask of no rows."""
        if (awake := np.isfinite(self.values)).all():
            return awake[:0, :0]
        self.refuse(np.isinf(self.values), "an infinite value", "Correct it or drop the row.")
        if not (is_played := awake.any(axis=1)).all():
            row = int(np.argmin(is_played))
            raise InputError(
                f"Nobody is awake at row {row + 1} (index {time_text(self.index[row])}): all its {self.what} are "
                "missing (NaN). Fill one in or drop the row."
            )
        return awake

    @cached_property
    def origin(self) -> tuple[dict[str, Any], list[str] | None]:
        """The summary's `data`, and the command-line arguments that give these data, if there are any."""
        facts, arguments = (self.unchecked or self).stamp
        sorting = {"reordered": True} if self.reordered else {}
        notes = [*facts.get("notes", []), *(["The rows were sorted by time."] if sorting else []), *self.findings.notes]
        ends = {"rows": len(self.index), "first_time": time_text(self.index[0]), "last_time": time_text(self.index[-1])}
        if arguments is not None:
            words = [f"--{option}={value}" for option, value in self.options.items()]
            arguments = arguments + [word for word in words if word not in arguments]
        return facts | sorting | self.options | self.findings.facts | ends | {"notes": notes}, arguments

    @cached_property
    def stamp(self) -> tuple[dict[str, Any], list[str] | None]:
        """What the reader or the simulator recorded, if these are still the very numbers that it gave."""
        frame = pd.DataFrame(self.values, index=self.index, copy=False)
        frame.attrs = self.attrs
        return provenance.origin(frame)


def as_table(data: Any, what: str) -> Table:
    """`data` may be a DataFrame, a Series, a dict of columns, an array or nested lists."""
    if isinstance(data, set | frozenset):
        raise InputError(f"The {what} are a set, which has no order. Pass a DataFrame, Series, array or list.")
    try:
        frame = pd.DataFrame(data, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot use the {what}: {error} Pass a DataFrame, Series, array or list.") from None
    if (frame := labels.dated(frame)).empty:
        raise InputError(f"There are no {what}. Pass at least one row and one column.")
    check_size(len(frame) - 1, frame.shape[1])
    index = labels.as_times(frame.index)
    reordered = isinstance(index, pd.DatetimeIndex) and not index.is_monotonic_increasing
    if isinstance(index, pd.DatetimeIndex) and index.hasnans:
        raise InputError(f"Row {np.argmax(index.isna()) + 1} of the {what} has no time. Fill it in or drop it.")
    if isinstance(index, pd.DatetimeIndex) and not index.is_unique:
        raise InputError(f"The {what} have two rows for {time_text(index[index.duplicated()][0])}. Keep one.")
    labels.refuse_backward(index, what)
    if reordered:
        order = index.argsort(kind="stable")
        frame, index = frame.iloc[order], index[order]
    names = distinct_names(frame.columns)
    return Table(what, _numbers(frame, what), index, names, dict(getattr(data, "attrs", {})), reordered)


def as_prices(prices: Any, jumps: str = "refuse", values: str | None = None) -> Table:
    """One series of prices that has passed the checks on suspect data. A Table has passed them already."""
    if isinstance(prices, Table):
        return prices
    checks.one_of("jumps", jumps, suspect.JUMPS)
    if isinstance(prices, str) or hasattr(prices, "__fspath__"):
        raise InputError("Prices are a Series, an array or a list. Read a file with leaderlab.read_prices.")
    table = as_table(prices := list(prices) if isinstance(prices, Iterator) else prices, "prices")
    if len(table.names) > 1:
        raise InputError(f"The prices have {len(table.names)} columns. Pass one, such as prices['Close'].")
    if len(table.index) < 2:
        raise InputError("A backtest needs at least two prices, and there is one. Pass more.")
    if pd.api.types.infer_dtype(pd.DataFrame(prices, copy=False).iloc[:, 0]) == "boolean":
        raise InputError("The prices are all True or False. Pass the prices themselves, not a condition on them.")
    return checked_prices(table, jumps, values)


def checked_prices(table: Table, jumps: str, values: str | None, timing: suspect.Timing | None = None) -> Table:
    # Slices and arithmetic keep the stamp. They are still of that column, but no longer those numbers.
    stamped = table.attrs.get("leaderlab", {})
    known = provenance.facts(table.attrs)
    if known.get("source") == "simulated" and values is None and table.stamp[1] is not None:
        return table
    if known.get("values") and values in (known["values"], "prices") and table.stamp[1] is not None:
        values = None  # the reader has seen to it
    settled = values is None and known.get("values") and (known["values"] == "prices" or table.stamp[1] is not None)
    numbers, is_compounded = table.values[:, 0], values in RETURNS
    if not settled:
        numbers = suspect.as_levels(numbers, table.index, table.names[0], values)
    if not np.isfinite(numbers).all():
        replace(table, values=numbers[:, None]).require_finite()
    is_adjusted = bool(_NAMES_ADJUSTED.search(table.names[0]))
    compounded = {values, known.get("values")} & {*RETURNS}
    numbers, bars, findings = suspect.check_prices(
        numbers,
        timing or suspect.Timing(table.index),
        jumps,
        adjusted=bool(compounded or known.get("adjusted") or is_adjusted),
        real_zeros="--keep-zeros" in stamped.get("arguments", []),
    )
    if is_adjusted and values is None and not known and numbers.min() < 0:  # a file's was judged by the reader
        raise InputError(
            f"{table.names[0]!r} is below zero, as when dividends were subtracted from old prices, so its returns "
            'mean nothing. Pass the plain close (from a file, with --column), or give values="prices" to play it.'
        )
    if is_compounded:
        findings.notes.insert(0, "The returns were compounded into prices, starting from 100.")
    return replace(
        table,
        values=np.array(numbers[:, None]) if is_compounded or bars is not None else table.values,
        index=table.index if bars is None else table.index[bars],
        findings=findings,
        options=({} if jumps == "refuse" else {"jumps": jumps}) | ({"values": values} if values else {}),
        unchecked=table,
        adjusted=bool(known.get("adjusted") or is_adjusted),
    )


def as_gains(gains: Any, losses: bool, values: str | None, missing: str = "refuse") -> Table:
    """A table of each step's gains or losses, where NaN is asleep. With values="gains" it is taken as it is."""
    findings = Findings()
    last = gains.index[-1] if isinstance(gains, pd.DataFrame) and len(gains) > 1 and values != "gains" else None
    if isinstance(last, str) and is_one_of(last, f"{TOTALS} grand"):
        gains = gains.iloc[:-1].set_axis(gains.index[:-1].infer_objects())
        findings.notes.append(f"Skipped the last row, {last!r}.")
    table = as_table(gains, "losses" if losses else "gains")
    options = {} if values is None else {"values": checks.one_of("values", values, totals.TABLE_VALUES)}
    if checks.one_of("missing", missing, MISSING) == "asleep":
        options["missing"] = missing
    awake = table.awake()
    if "missing" not in options and not awake.all():
        if values is None:
            totals.refuse_totals(_bridged(table.values), table.names, losses)
        table.refuse(~awake, "a missing value (NaN)", ASLEEP_REMEDY)
    numbers, index, names = table.values, table.index, table.names
    if values is None:
        totals.refuse_restarting_totals(numbers, index, losses)
        totals.refuse_totals(numbers if awake.all() else _bridged(numbers), names, losses)
    elif values == "totals":
        if len(index) < 2:
            raise InputError("Running totals need at least two rows, and there is one. Pass more.")
        # What a total moved during a gap counts on its return, so that no loss is hidden.
        before, anew = pd.DataFrame(numbers).ffill().to_numpy()[:-1], ""
        if restarts := totals.restarts(numbers, index):
            opened = pd.DataFrame(np.where(restarts[1][:, np.newaxis], 0.0, numbers[:-1]))
            before = opened.groupby(np.cumsum(restarts[1])).ffill().to_numpy()
            anew = f" that start anew each {restarts[0]}"
        numbers, index = numbers[1:] - before, index[1:]
        replace(table, values=numbers, index=index).awake()
        findings.notes.append(f"The numbers are running totals{anew}, so their differences were played.")
    total = (
        None
        if values == "gains"
        else totals.total_column(np.nan_to_num(numbers) if np.isnan(numbers).any() else numbers, names)
    )
    if total is not None and f"--keep-column={names[total]}" not in (table.stamp[1] or []):
        findings.facts["left_out"] = [names[total]]
        findings.notes.append(f"Left out {names[total]!r}, which is the sum of the other columns.")
        numbers, names = np.ascontiguousarray(np.delete(numbers, total, axis=1)), names[:total] + names[total + 1 :]
    return replace(table, values=numbers, index=index, names=names, findings=findings, options=options, unchecked=table)


def _bridged(numbers: Floats) -> Floats:
    """Gaps hold the last number, or else the first."""
    return np.asarray(pd.DataFrame(numbers).ffill().bfill().fillna(0.0))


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
