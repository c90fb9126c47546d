"""What a user can say about a table, and the refusals that ask for it."""

import datetime
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from inspect import signature
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.specs import split_path
from leaderlab.core.text import listed, printable

ROLES = ("time", "symbol", "open", "high", "low", "close", "volume", "asset", "ignore")
RETURNS = ("returns", "percent")  # the --values that are compounded
_CHOICES = {
    "values": ("prices", *RETURNS),
    "decimal": ("point", "comma", ".", ","),
    "duplicates": ("first", "last"),
    "jumps": ("refuse", "keep", "repair"),
}


@dataclass(frozen=True)
class Options:
    """docs/reference/data.md explains them."""

    column: str | None = None
    symbol: str | None = None
    columns: Mapping[Any, str] | str | None = None
    symbol_column: str | None = None
    keep_zeros: bool = False
    values: str | None = None
    start: str | datetime.date | None = None
    end: str | datetime.date | None = None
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
    jumps: str = "refuse"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None:
                checks.one_of(f"--{name}", value, choices)
        if self.header_line is not None:
            checks.whole("--header-line", self.header_line, 0, 100_000)
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError, TypeError):
            raise InputError(f"Unknown --timezone {self.timezone!r}. Give a name such as America/New_York.") from None

    @classmethod
    def given_to(cls, function: Callable[..., Any], /, **keywords: Any) -> Self:
        """An unknown keyword may be a slip for one of the `function`'s own."""
        if unknown := keywords.keys() - (known := vars(cls()).keys()):
            own = [name for name, each in signature(function).parameters.items() if each.default is not each.empty]
            nearest = get_close_matches(min(unknown), choices := sorted({*own, *known}), 1)
            remedy = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
            raise InputError(f"Unknown keyword {min(unknown)!r}. {remedy}")
        return cls(**keywords)

    def roles(self) -> dict[str, str]:
        """What `columns` says, by name. A name may itself hold a comma or an equals sign."""
        if isinstance(given := self.columns or {}, Mapping):
            names = (" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in given)
            return {name: checks.one_of("role", role, ROLES) for name, role in zip(names, given.values(), strict=True)}
        *pieces, rest = re.split(rf"= *({'|'.join(ROLES)}) *(?:,|$)", str(given))
        if rest:
            raise InputError(f"--columns takes NAME=ROLE,NAME=ROLE, not {rest!r}. The roles are: {', '.join(ROLES)}.")
        return dict(zip(map(str.strip, pieces[::2]), pieces[1::2], strict=True))

    def words(self) -> list[str]:
        """Those that were given, as on the command line without the dashes."""
        given = {name: value for name, value in vars(self).items() if value != getattr(Options, name)}
        if self.columns:
            given["columns"] = ",".join(map("=".join, self.roles().items()))
        return [name.replace("_", "-") + f"={value}" * (value is not True) for name, value in given.items()]


_OWN_OPTION = re.compile(rf":({'|'.join(each.name.replace('_', '-') for each in fields(Options))})(?:=|(?=:|$))")


def with_own_options(source: Any, options: Options) -> tuple[Any, str, Options]:
    path, rest = split_path(source) if isinstance(source, str) else (source, "")
    column, *pieces = _OWN_OPTION.split(rest)
    own: dict[str, Any] = {"column": column[1:]} if column[1:] else {}
    for name, value in zip(pieces[::2], pieces[1::2], strict=True):
        is_number = name == "header-line" and value.isdecimal()
        own[name.replace("-", "_")] = True if name == "keep-zeros" else int(value) if is_number else value
    return path, rest, replace(options, **own) if own else options


class Advice(NamedTuple):
    option: str
    value: str = ""
    purpose: str = ""

    @classmethod
    def among(cls, option: str, choices: Iterable[object], most: int = 12) -> Self:
        return cls(option, purpose=f"with one of: {listed(choices, most)}")

    def for_command(self) -> str:
        gap = " " if self.option == "columns" and self.value[:1] != "-" else "="
        return f"--{self.option}{gap + shlex.quote(self.value) if self.value else ''} {self.purpose}".strip()

    def for_file(self, name: str, rest: str) -> str:
        option = "" if self.option == "column" and not rest else f"{self.option}="
        value = self.value or self.option.split("-")[-1].upper()
        return f"{shlex.quote(f'{name}{rest}:{option}{value}')} {self.purpose}".strip()


class Unclear(InputError):
    """A refusal that an option settles. How to spell that option depends on where the table was given."""

    def __init__(self, cause: str, *advice: Advice | str) -> None:
        super().__init__(cause)
        self.advice = [each if isinstance(each, Advice) else Advice(each) for each in advice]


@contextmanager
def refusing(name: str, rest: str | None = None, is_in_python: bool = False) -> Iterator[None]:
    """Every refusal gets the source's name. With the `rest` that follows a file's name, advice is for it alone."""
    try:
        yield
    except InputError as error:
        text, advice = f"{'The input' if name == '-' else name}: {error}", getattr(error, "advice", [])
        spelled = [each.for_command() if rest is None else each.for_file(name, rest) for each in advice]
        text += f" Give {', or '.join(spelled)}." * bool(advice)
        if advice and is_in_python:
            value = repr(advice[0].value) if advice[0].value else "…"
            text += f" In Python, an option is a keyword: {advice[0].option.replace('-', '_')}={value}."
        raise InputError(printable(text)) from None
