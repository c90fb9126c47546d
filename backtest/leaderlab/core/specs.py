"""Specs such as `fpl:mu=0.5`: a name, and numbers for its parameters."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from math import prod
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

from leaderlab.core import checks
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_RULES
from leaderlab.core.outputs import public_name
from leaderlab.core.text import shorten

NAMED = " as "
"""Between a strategy and the name that it is given."""
WITH = " with "
"""Between a rule and its exits."""
_RANGE = re.compile(r"(-?\d*\.?\d+)(%|atr|)\.\.(-?\d*\.?\d+)\2(?::(\d*\.?\d+)\2)?")


@dataclass(frozen=True)
class Parameter:
    default: float | None
    meaning: str
    check: Callable[[str, object], float]


class Specified:
    """Something that a spec can name. Its docstring's first line describes it in `leaderlab list`."""

    name: ClassVar[str] = ""
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    rising: ClassVar[tuple[str, ...]] = ()
    """Two parameters, of which the first must be the smaller. A grid leaves the other cells out."""
    left_out = ""
    """On a grid's first cell, which of the others were left out."""
    file_spec: str | None = None
    """`FILE.py:name` as reports show it, for what was loaded from a user's file."""
    file: Path | None = None
    _given: Mapping[str, Any] = MappingProxyType({})
    _spec = ""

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
        self.file, self.file_spec = file.absolute(), f"{public_name(file)}:{name}"

    @property
    def given(self) -> Mapping[str, Any]:
        """The settings that were spelled out."""
        return self._given

    def setting(self, key: str) -> Any:
        return self._given.get(key, self.parameters[key].default)

    @property
    def spec(self) -> str:
        return self._spec or specs_of(self.name, {key: [value] for key, value in self._given.items()})[0]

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
        grid.setdefault(key, []).extend(_number(each, spec) for each in values_in(value))
        require_few_rules(prod(map(len, grid.values())), repr(spec))
    return cells(maker, grid, spec)


def cells(maker: type[Kind], grid: Mapping[str, list[Any]], spec: str) -> list[Kind]:
    """Each value is checked once, however many cells it is in."""
    axes = {key: list(dict.fromkeys(maker(**{key: each}).given[key] for each in grid[key])) for key in grid}
    (low, high), found = maker.rising or ("", ""), []
    least, most = (maker.parameters[key].default if key else value for key, value in ((low, 0), (high, 1)))
    for values, name in zip(product(*axes.values()), specs_of(maker.name, axes), strict=True):
        given = dict(zip(axes, values))  # noqa: B905  # the check would take a fifth of the time
        if given.get(low, least) < given.get(high, most):  # type: ignore[operator]
            found.append(cell := object.__new__(maker))
            cell._given, cell._spec = given, name
    if not found:
        raise InputError(f"In {spec!r}, {low} must be less than {high}.")
    if len(found) < prod(map(len, axes.values())):
        found[0].left_out = f"{low} is not below {high}" + f", which is {most} by default" * (high not in axes)
    return found


def specs_of(name: str, axes: Mapping[str, list[Any]]) -> list[str]:
    words = [[f"{key}={setting_text(each)}" for each in values] for key, values in axes.items()]
    return [f"{name}:{each}" for each in map(",".join, product(*words))] if axes else [name]


def setting_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else getattr(value, "__name__", str(value))


def values_in(text: str) -> list[str]:
    """One value, or those of a range such as 2..100, 110..300:5 or 2%..10%:2%. Both ends count."""
    if ".." not in text:
        return [text]
    found = _RANGE.fullmatch(text.replace(" ", "").lower())
    first, last, step = (Decimal(found[place] or 1) if found else Decimal(0) for place in (1, 3, 4))
    if not found or last < first or not step or (not found[4] and "." in found[1] + found[3]):
        raise InputError(
            f"Cannot read the range {shorten(text, 60)!r}. Write FIRST..LAST for whole numbers, or FIRST..LAST:STEP, "
            "from the least up and all in one unit: 2..100, 0.5..2:0.25 or 2%..10%:2%."
        )
    require_few_rules(count := int((last - first) / step) + 1, f"The range {shorten(text, 60)}")
    return [f"{first + place * step}{found[2]}" for place in range(count)]


def require_few_rules(count: int, what: str) -> None:
    if count > MAX_RULES:
        raise InputError(
            f"{shorten(what, 200)} expands past the limit of {MAX_RULES:,}. List fewer values, or take longer steps."
        )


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
        hint = "Write one such as 20 or 0.5, or a range such as 10..50:5."
        raise InputError(f"{text!r} in {spec!r} is not a number. {hint}") from None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def split_path(text: str) -> tuple[str, str]:
    """FILE:COLUMN:option=value as the file, and the rest from its colon on. A file's own name may hold a colon."""
    paths = [text, *(text[:at] for at in reversed(range(len(text))) if text[at] == ":")]
    path = next((each for each in paths if each == "-" or _exists(each)), text)
    return path, text.removeprefix(path)


def public_spec(text: str) -> str:
    """A spec, or one that begins with a user's file, as reports show it."""
    head = split_path(re.split(f"{WITH}|{NAMED}", text)[0])[0]
    path = next((each for each in (split_path(text)[0], head) if _exists(each)), "")
    return (path and public_name(path)) + text.removeprefix(path)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111  # Path's raises on a spec that is too long
