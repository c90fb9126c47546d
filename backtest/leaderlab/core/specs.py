"""Specs such as `fpl:mu=0.5`: a name, and numbers for its parameters."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_EXPERTS
from leaderlab.core.outputs import public_name

NAMED = " as "
"""Between a strategy and the name that it is given."""
WITH = " with "
"""Between a rule and its exits."""


@dataclass(frozen=True)
class Parameter:
    default: float | None
    meaning: str
    check: Callable[[str, object], float]


class Specified:
    """Something that a spec can name. Its docstring's first line describes it in `leaderlab list`."""

    name: ClassVar[str] = ""
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    file_spec: str | None = None
    """`FILE.py:name` as reports show it, for what was loaded from a user's file."""
    file: Path | None = None
    _given: Mapping[str, float] = MappingProxyType({})

    def __init_subclass__(cls) -> None:
        # A user's subclass of a built-in must not pass for it.
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, **given: object) -> None:
        for key in given:
            if key not in self.parameters:
                takes = ", ".join(self.parameters) or "none"
                raise InputError(f"{self.name} has no parameter {key!r}. Its parameters: {takes}.")
        self._given = {key: self.parameters[key].check(f"{self.name}'s {key}", value) for key, value in given.items()}

    def came_from(self, file: Path, name: str) -> None:
        """Note that this is `name` in a user's `file`."""
        self.file, self.file_spec = file.absolute(), f"{public_name(file)}:{name}"

    def conflict(self) -> str | None:
        """Why these settings do not go together, if they do not. A grid leaves such cells out."""
        return None

    def setting(self, key: str) -> Any:
        return self._given.get(key, self.parameters[key].default)

    @property
    def spec(self) -> str:
        settings = ",".join(f"{key}={repr(value).removesuffix('.0')}" for key, value in self._given.items())
        return self.name + (f":{settings}" if settings else "")

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("leaderlab.")

    @property
    def argument(self) -> str | None:
        """How the command line names this, if it can."""
        return self.file_spec or (self.spec if self.is_built_in else None)

    def __repr__(self) -> str:
        return f"<{self.spec}>"


Kind = TypeVar("Kind", bound=Specified)


def expand(spec: str, kind: str, known: Mapping[str, type[Kind]]) -> list[Kind]:
    """Everything that `spec` names: `crossover:fast=5,10,slow=50` is a grid of two."""
    name, _, settings = spec.partition(":")
    maker = known[checks.one_of(kind, name.strip().lower(), known)]
    grid: dict[str, list[float]] = {}
    key = ""
    for item in settings.split(",") if settings.strip() else []:
        new_key, equals, value = (part.strip() for part in item.rpartition("="))
        if equals and new_key in grid:
            raise InputError(f"{spec!r} sets {new_key} twice. List its values once, as in {new_key}=5,10.")
        key = new_key if equals else key
        if not key:
            raise InputError(f"Cannot read {spec!r}. Write it as {maker.name}:PARAMETER=NUMBER.")
        grid.setdefault(key, []).append(_number(value, spec))
    if prod(map(len, grid.values())) > MAX_EXPERTS:
        raise InputError(f"{spec!r} expands past the limit of {MAX_EXPERTS:,}. List fewer values.")
    cells = [maker(**dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
    if not (sound := [cell for cell in cells if cell.conflict() is None]):
        raise InputError(f"In {spec!r}, {cells[0].conflict()}.")
    return sound


def single(spec: str, kind: str, known: Mapping[str, type[Kind]]) -> Kind:
    found = expand(spec, kind, known)
    if len(found) > 1:
        raise InputError(f"{spec!r} lists several values. Give each parameter one, with a decimal point.")
    return found[0]


def share(text: str) -> float:
    """0.05, or 5%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _number(text: str, spec: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise InputError(f"{text!r} in {spec!r} is not a number. Write one such as 20 or 0.5.") from None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def split_path(text: str) -> tuple[str, str]:
    """FILE:COLUMN:option=value as the file, and the rest from its colon on. A file's own name may hold a colon."""
    paths = [text, *(text[:at] for at in reversed(range(len(text))) if text[at] == ":")]
    path = next((each for each in paths if each == "-" or os.path.exists(os.path.expanduser(each))), text)  # noqa: PTH110, PTH111
    return path, text.removeprefix(path)
