"""What the user asked for, and the account that the reader gives in return."""

import datetime
from dataclasses import dataclass, field, fields
from typing import TypedDict
from zoneinfo import ZoneInfo

from leaderlab import checks
from leaderlab.errors import InputError
from leaderlab.text import printable

Moment = str | datetime.date | None


class Overrides(TypedDict, total=False):
    """One for each guess. docs/price-files.md explains them."""

    date_column: str | None
    date_format: str | None
    timezone: str | None
    decimal: str | None
    separator: str | None
    encoding: str | None
    header_line: int | None
    sheet: str | None
    duplicates: str | None


@dataclass(frozen=True)
class Request:
    column: str | None = None
    symbol: str | None = None
    symbol_column: str | None = None
    keep_zeros: bool = False
    start: Moment = None
    end: Moment = None
    date_column: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    duplicates: str | None = None
    keep_column: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",", "point", "comma"):
            raise InputError(f"--decimal must be point or comma, not {self.decimal!r}.")
        if self.duplicates is not None:
            checks.one_of("--duplicates", self.duplicates, ("first", "last"))
        if self.header_line is not None:
            checks.whole("--header-line", self.header_line, 0, 10_000)
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError, TypeError):
                raise InputError(
                    f"Unknown --timezone {self.timezone!r}. Give a name such as America/New_York."
                ) from None

    def arguments(self) -> list[str]:
        """The same request as command-line options."""
        given = {f"--{each.name.replace('_', '-')}": getattr(self, each.name) for each in fields(self)}
        return [
            option if value is True else f"{option}={value}"
            for option, value in given.items()
            if value is not None and value is not False
        ]


@dataclass
class Account:
    """`choices` say what was chosen and why. `notes` say what was dropped, moved or looks wrong."""

    choices: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    blank_rows: int = 0  # between rows of data. Without dates, each may be a missing step.
    missing_dropped: int = 0
    zeros_dropped: int = 0
    duplicates_dropped: int = 0
    outside_period: int = 0
    reordered: bool = False

    def note(self, sentence: str) -> None:
        self.notes.append(printable(sentence))

    def facts(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("choices", "blank_rows")}
