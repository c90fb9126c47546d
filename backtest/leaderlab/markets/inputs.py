"""Tables of gains, checked for running totals and for columns that add others up, and what all inputs share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS, MAX_EXPERTS, MAX_STEPS
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.markets.intake.vocabulary import words
from leaderlab.markets.suspect import roughness
from leaderlab.markets.suspect import time_text as time_text
from leaderlab.stats import calendar

_VALUES = ("gains", "totals", "returns", "percent")
MISSING = ("refuse", "asleep")
ASLEEP_REMEDY = (
    "A gap may hide a loss, so fill it in. If that expert took no part, "
    'give --missing asleep (in Python, missing="asleep").'
)
_SAMPLE = 2000  # rows
_FEWEST_TOTALS = 10  # rows
_CLEAR_RESTART = 36
_MOST_NOTED = 5
_NAMES_TOTAL = re.compile("total|sum", re.IGNORECASE)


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


def as_gains(gains: Any, losses: bool, values: str | None, missing: str, options: Options) -> Table:
    """A table of each step's gains or losses, where NaN is asleep. With values="gains" it is taken as it is."""
    told = {} if values is None else {"values": checks.one_of("values", values, _VALUES)}
    told |= {"missing": missing} if checks.one_of("missing", missing, MISSING) == "asleep" else {}
    table = as_table(gains, "losses" if losses else "gains", options)
    check_size(len(table.index) - 1, len(table.names))
    facts, arguments = table.source
    words = arguments and arguments + [f"--{option}={value}" for option, value in told.items()]
    table, awake = replace(table, source=table.source._replace(facts=facts | told, arguments=words)), table.awake()
    if values is None:
        refuse_restarting_totals(table.values, table.index, losses)
        refuse_totals(table.values if awake.all() else _bridged(table.values), table.names, losses)
    if "missing" not in told:
        table.refuse(~awake, "a missing value (NaN)", ASLEEP_REMEDY)
    if values == "totals":
        table = _differences(table)
    if values == "percent":
        table = replace(table, values=table.values / 100)
    return table if values == "gains" else _without_total(table)


def _differences(table: Table) -> Table:
    if len(table.index) < 2:
        raise InputError("Running totals need at least two rows, and there is one. Pass more.")
    # What a total moved during a gap counts on its return, so that no loss is hidden.
    before, anew = pd.DataFrame(numbers := table.values).ffill().to_numpy()[:-1], ""
    if found := restarts(numbers, table.index):
        opened = pd.DataFrame(np.where(found[1][:, np.newaxis], 0.0, numbers[:-1]))
        before = opened.groupby(np.cumsum(found[1])).ffill().to_numpy()
        anew = f" that start anew each {found[0]}"
    source = table.source.noted([f"The numbers are running totals{anew}, so their differences were played."])
    table = replace(table, values=numbers[1:] - before, index=table.index[1:], source=source)
    table.awake()
    return table


def _without_total(table: Table) -> Table:
    numbers, names = table.values, table.names
    total = total_column(np.nan_to_num(numbers) if np.isnan(numbers).any() else numbers, names)
    if total is None or (name := names[total]) in table.kept:
        return table
    facts, reason = table.source.facts, "the sum of the other columns"
    roles = {"columns": facts["columns"] | {name: "ignore"}, "ignored": facts["ignored"] | {name: reason}}
    source = table.source.noted([f"Left out {name!r}, which is {reason}."], left_out=[name], **roles)
    numbers = np.ascontiguousarray(np.delete(numbers, total, axis=1))
    return replace(table, values=numbers, names=names[:total] + names[total + 1 :], source=source)


def _bridged(numbers: Floats) -> Floats:
    return np.asarray(pd.DataFrame(numbers).ffill().bfill().fillna(0.0))


def _sampled(table: Floats) -> Floats:
    """Rows from all over the table, in a unit in which their squares cannot overflow."""
    rows = np.clip(10 * _SAMPLE // table.shape[1], 100, _SAMPLE)
    sample = table[:: len(table) // rows | 1]
    return np.asarray(sample / (np.abs(sample).max() or 1))


def refuse_totals(table: Floats, names: Sequence[str], losses: bool) -> None:
    if len(table) < _FEWEST_TOTALS:
        return
    sample = _sampled(table)
    totals = [place for place in np.flatnonzero(_is_smooth(sample)).tolist() if _wanders(sample[:, place], losses)]
    if not losses and _are_few_prices(sample):
        totals = list(range(len(names)))
    if not totals:
        return
    moving = np.ptp(sample, axis=0) > 0
    sizes = np.abs(sample).mean(axis=0) * moving
    if 2 * len(totals) <= moving.sum() and sizes[totals].max() < 3 * np.delete(sizes, totals).max():
        return
    what = "losses" if losses else "gains"
    shown = ", ".join(repr(names[place]) for place in totals[:_MOST_NOTED]) + ", ..." * (len(totals) > _MOST_NOTED)
    raise InputError(
        f"The numbers in {shown} look like running totals or prices, not each step's {what}: each stays close to the "
        'one before. Give --values totals (in Python, values="totals") to play the differences of every column. '
        f"To divide money between assets by their prices, use leaderlab allocate. If they are {what}, "
        "give --values gains, and if they are forecasts, --outcome COLUMN (in Python, use combine)."
    )


def refuse_restarting_totals(table: Floats, times: pd.Index, losses: bool) -> None:
    if (found := restarts(table, times)) and not (losses and (np.diff(table, axis=0)[~found[1]] < 0).any()):
        raise InputError(
            f"The numbers look like running totals that start anew each {found[0]}, not like each step's. "
            'Give --values totals (in Python, values="totals") to play their differences, or --values gains if they '
            "are each step's."
        )


def restarts(table: Floats, times: pd.Index) -> tuple[str, Any] | None:
    """Of totals such as a month's so far: the period, and a mask of the later rows that open one. NaN is no number."""
    top = table[:_SAMPLE, :20]
    with np.errstate(all="ignore"):
        if not isinstance(times, pd.DatetimeIndex) or not np.nansum(np.diff(top, axis=0) ** 2) < np.nansum(top**2):
            return None
        table = np.nan_to_num(table[:, :20] / np.nanmax(np.abs(top)))
        levels, moves = table[1:] ** 2, np.diff(table, axis=0) ** 2
    for name, code in calendar.PERIODS.items():
        opens = np.diff(times.tz_localize(None).to_period(code).astype(np.int64)) != 0
        if opens.any() and np.count_nonzero(~opens) >= max(_FEWEST_TOTALS, 2 * opens.sum()):
            usual = moves[~opens].mean(axis=0) + 1e-300
            first, fall = ((each[opens] / usual).mean() for each in (levels, moves))
            # In ordinary steps, squared: how much better a fresh start explains those rows than a move does.
            is_clear = (fall - first) * moves[opens].size > _CLEAR_RESTART and fall > 2 * first
            if is_clear and first < 6 and usual.sum() < levels.mean(axis=0).sum() / 2:
                return name, opens
    return None


def _is_smooth(numbers: Floats) -> Any:
    return roughness(numbers) < min(len(numbers) / 25, np.clip(25 / len(numbers), 0.15, 0.7))


def _is_jagged(column: Floats) -> bool:
    moves = np.diff(column)
    bends = np.diff(moves)
    turns = np.sign(bends[np.abs(bends) > 0.05 * np.abs(moves[1:])])
    return bool(np.count_nonzero(np.diff(turns)) > 0.15 * len(moves))


def _are_few_prices(table: Floats) -> bool:
    """One short column says little. But prices all stay far above zero, and together are smoother than chance."""
    if len(table) >= 100 or not (table.min(axis=0) > 15 * np.median(np.abs(np.diff(table, axis=0)), axis=0)).any():
        return False
    is_smooth = np.mean(roughness(table)) < min(2 - 3.3 / np.sqrt(table.size), 1.4)
    return bool(table.min() > 0 and is_smooth and all(map(_is_jagged, table.T)))


def _wanders(column: Floats, losses: bool) -> bool:
    """Whether random moves add up. They do not in gains that switch between regimes, grow, or follow a formula."""
    changes = np.flatnonzero(np.diff(column, prepend=np.nan))
    is_sparse, column = 5 <= len(changes) < len(column) / 4 and np.ptp(np.diff(changes)) > 1, column[changes]
    if (
        is_sparse
        and not losses
        and (column[0] == 0 or roughness(column) < 0.8)
        and all(len(np.unique(each.round(9))) == len(each) for each in (column, np.diff(column)))
    ):
        return True  # the total of a few trades: regimes would recur, and rates move in even steps
    if len(column) < _FEWEST_TOTALS or not _is_smooth(column):
        return False
    moves, long_moves = np.diff(column), column[6:] - column[:-6]
    trend = moves.mean() if len(column) >= 100 else 0  # fewer rows cannot tell a trend from a walk
    return bool(
        _is_jagged(column)
        and np.median(np.abs(long_moves - 6 * trend)) > 1.4 * np.median(np.abs(moves - trend))
        and (not losses or moves.min() >= 0)  # a forecaster's loss may well drift, but its total only rises
    )


def total_column(table: Floats, names: Sequence[str]) -> int | None:
    """The column that is the sum of two or more others, up to rounding."""
    if table.shape[1] < 3 or len(table) < 2:
        return None
    sample = _sampled(table)
    misses = np.sqrt(np.mean((2 * sample - sample.sum(axis=1, keepdims=True)) ** 2, axis=0))
    place, runner_up = np.argsort(misses)[:2]
    is_sum = misses[place] < 0.03 * sample[:, place].std() and misses[place] < misses[runner_up] / 2 - 1e-12
    if is_sum and _NAMES_TOTAL.search(names[place]):
        return int(place)
    if len(table) < 20:
        return None
    # "long" is the sum of "short" and "long-short", and yet no total.
    if is_sum and not any(set(words(names[place])) < set(words(name)) for name in names):
        return int(place)
    named = [at for at, name in enumerate(names) if _NAMES_TOTAL.search(name)]
    return next((at for at in named[-2:] if 2 * len(names) < len(sample) and _sums_some(sample, at)), None)


def _sums_some(table: Floats, place: int) -> bool:
    """Whether a column is made of several others, as a total is beside a benchmark or subtotals."""
    total, others = table[:, place], np.delete(table, place, axis=1)
    shares = np.linalg.lstsq(others, total, rcond=1e-3)[0]
    return bool(shares.sum() > 1.5 and shares.min() > -0.03 and (others @ shares - total).std() < 0.03 * total.std())
