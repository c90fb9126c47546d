"""Tables of gains, checked, and the limits and words that all inputs share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_CELLS, MAX_EXPERTS, MAX_STEPS
from leaderlab.markets import totals
from leaderlab.markets.intake.options import Options
from leaderlab.markets.intake.tables import Table, as_table
from leaderlab.markets.suspect import time_text as time_text

MISSING = ("refuse", "asleep")
ASLEEP_REMEDY = (
    "A gap may hide a loss, so fill it in. If that expert took no part, "
    'give --missing asleep (in Python, missing="asleep").'
)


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
    told = {} if values is None else {"values": checks.one_of("values", values, totals.TABLE_VALUES)}
    told |= {"missing": missing} if checks.one_of("missing", missing, MISSING) == "asleep" else {}
    table = as_table(gains, "losses" if losses else "gains", options)
    check_size(len(table.index) - 1, len(table.names))
    facts, arguments = table.source
    words = arguments and arguments + [f"--{option}={value}" for option, value in told.items()]
    table, awake = replace(table, source=table.source._replace(facts=facts | told, arguments=words)), table.awake()
    if values is None:
        totals.refuse_restarting_totals(table.values, table.index, losses)
        totals.refuse_totals(table.values if awake.all() else _bridged(table.values), table.names, losses)
    if "missing" not in told:
        table.refuse(~awake, "a missing value (NaN)", ASLEEP_REMEDY)
    if values == "totals":
        table = _differences(table)
    return table if values == "gains" else _without_total(table)


def _differences(table: Table) -> Table:
    if len(table.index) < 2:
        raise InputError("Running totals need at least two rows, and there is one. Pass more.")
    # What a total moved during a gap counts on its return, so that no loss is hidden.
    before, anew = pd.DataFrame(numbers := table.values).ffill().to_numpy()[:-1], ""
    if restarts := totals.restarts(numbers, table.index):
        opened = pd.DataFrame(np.where(restarts[1][:, np.newaxis], 0.0, numbers[:-1]))
        before = opened.groupby(np.cumsum(restarts[1])).ffill().to_numpy()
        anew = f" that start anew each {restarts[0]}"
    source = table.source.noted([f"The numbers are running totals{anew}, so their differences were played."])
    table = replace(table, values=numbers[1:] - before, index=table.index[1:], source=source)
    table.awake()
    return table


def _without_total(table: Table) -> Table:
    numbers, names = table.values, table.names
    total = totals.total_column(np.nan_to_num(numbers) if np.isnan(numbers).any() else numbers, names)
    if total is None or (name := names[total]) in table.kept:
        return table
    facts, reason = table.source.facts, "the sum of the other columns"
    roles = {"columns": facts["columns"] | {name: "ignore"}, "ignored": facts["ignored"] | {name: reason}}
    source = table.source.noted([f"Left out {name!r}, which is {reason}."], left_out=[name], **roles)
    numbers = np.ascontiguousarray(np.delete(numbers, total, axis=1))
    return replace(table, values=numbers, names=names[:total] + names[total + 1 :], source=source)


def _bridged(numbers: Floats) -> Floats:
    """Gaps hold the last number, or else the first."""
    return np.asarray(pd.DataFrame(numbers).ffill().bfill().fillna(0.0))
