"""The rows between two dates, for a reader and for a part of a result alike."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.errors import InputError
from leaderlab.markets.suspect import time_text


def within(index: pd.DatetimeIndex, start: object, end: object, names: tuple[str, str]) -> Any:
    """A mask. Both ends count, and None is open. A bound with no time zone is on the rows' own clock."""
    inside = np.ones(len(index), dtype=bool)
    for name, moment, is_end in zip(names, (start, end), (False, True), strict=True):
        if moment is not None:
            bound, stamps = _bound(name, str(moment).strip(), is_end), index
            if bound.tz is None or index.tz is None:
                stamps, bound = index.tz_localize(None), bound.tz_localize(None)
            inside &= stamps <= bound if is_end else stamps >= bound
    return inside


def _bound(name: str, text: str, is_end: bool) -> pd.Timestamp:
    """A day, a month or a year counts whole."""
    if found := re.fullmatch(r"\d{4}(?:-\d\d(?:-\d\d([T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?)?)?", text):
        with suppress(ValueError):
            return pd.Period(text).end_time if is_end and not found[1] else pd.Timestamp(text)
    raise InputError(f"{name} must be like 2024, 2024-03, 2024-03-15 or '2024-03-15 09:30', not {text!r}.")


def _bar_number(name: str, given: object) -> int:
    if not re.fullmatch(r"-?\d+", text := str(given).strip()):
        raise InputError(f"The rows have no dates, so {name.lower()} must be a row's number, not {text!r}.")
    return int(text)


@dataclass(frozen=True)
class Part:
    """The steps of a run that are scored: those that end from `first_time` to `last_time`."""

    first_time: str
    last_time: str
    steps_before: int
    """Played and learned from, but not scored."""
    ends_early: bool
    """Whether the data go on after it."""

    @classmethod
    def of(cls, ends: pd.Index, number: int, start: object, end: object, outer: Self | None) -> tuple[Self, int]:
        """The part, and the steps until its end. `ends` label all steps so far, of which `outer` are scored.

        Labels that are neither dates nor rising whole numbers are counted from `number`.
        """
        names, skipped = ("The part's start", "The part's end"), outer.steps_before if outer else 0
        if isinstance(ends, pd.DatetimeIndex):
            if isinstance(start, int | np.integer) and start < ends[0].year:  # as a year, it would hold nothing out
                raise InputError(
                    f"The rows have dates, so {start} is a year, and the steps begin in {ends[0].year}. Give a date."
                )
            # A bare date would stand for its whole day.
            inside, text = within(ends, start, end, names), time_text if ends.is_normalized else str
        else:
            if not (ends.dtype.kind in "iu" and ends.is_monotonic_increasing and ends.is_unique):
                ends = pd.RangeIndex(number, number + len(ends))
            low = ends[0] if start is None else _bar_number(names[0], start)
            high = ends[-1] if end is None else _bar_number(names[1], end)
            if low < 0 <= ends[0]:
                raise InputError(f"Rows are not counted from the end. Start the part at {ends[0]} or later, not {low}.")
            inside, text = (ends >= low) & (ends <= high), str
        if not (steps := skipped + np.flatnonzero(inside[skipped:])).size:
            asked = f"from {'the start' if start is None else start} to {'the end' if end is None else end}"
            raise InputError(
                f"No step ends in the period {asked}. This result's steps end from {text(ends[skipped])} to "
                f"{text(ends[-1])}: choose a period among those."
            )
        first, stop = int(steps[0]), int(steps[-1]) + 1
        return cls(
            text(ends[first]), text(ends[stop - 1]), first, stop < len(ends) or bool(outer and outer.ends_early)
        ), stop

    def options(self) -> list[str]:
        return [f"--score-from={self.first_time}", *[f"--score-to={self.last_time}"] * self.ends_early]
