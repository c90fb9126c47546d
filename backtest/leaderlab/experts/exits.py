"""A rule with a stop, a target, a trailing stop or a time limit. `engine/exits.py` carries them out."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from math import prod
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STEPS
from leaderlab.core.specs import WITH, require_few_rules, share, values_in
from leaderlab.experts.base import Expert, Signals, Wrapper
from leaderlab.markets.bars import Bars

ATR_BARS = 14


class Distance(NamedTuple):
    """A share of the price, or so many average true ranges."""

    share: float
    atrs: float

    @classmethod
    def checked(cls, kind: str, given: Any) -> Self:
        text = given.strip().lower() if isinstance(given, str) else ""
        try:
            size: Any = float(text[:-3]) if text.endswith("atr") else share(text) if text else given
        except ValueError:
            size = None
        is_number = isinstance(size, Real) and not isinstance(size, bool) and 0 < float(size) < np.inf
        if is_number and text.endswith("atr"):
            return cls(0.0, size)
        if is_number and (size < 1 or (kind == "target" and text.endswith("%"))):
            return cls(float(size), 0.0)
        meant = f' For {size:g}%, give {size / 100:g} or "{size:g}%".' if is_number and "%" not in text else ""
        raise InputError(
            f'{kind} must be a share of the price between 0 and 1, such as 0.05 or "5%", or a number of average true '
            f'ranges, such as "2atr", and not {given!r}.{meant}'
        )

    def __str__(self) -> str:
        return f"{self.atrs:.12g}atr" if self.atrs else f"{100 * self.share:.12g}%"


class Exits(NamedTuple):
    stop: Distance | None
    target: Distance | None
    trail: Distance | None
    max_bars: int | None

    @property
    def distances(self) -> list[Distance]:
        return [each for each in (self.stop, self.target, self.trail) if each]

    @property
    def uses_atr(self) -> bool:
        return any(each.atrs for each in self.distances)

    @property
    def warm_up(self) -> int:
        return ATR_BARS * self.uses_atr

    @lru_cache(maxsize=4096)  # noqa: B019  # a grid gives the same few to thousands of rules
    def __str__(self) -> str:
        return ",".join(f"{kind}={value}" for kind, value in self._asdict().items() if value)


def exits_grid(settings: Mapping[str, Any]) -> list[Exits]:
    """Each setting is one value or a list, in which None is for doing without."""
    choices = []
    for kind in Exits._fields:
        given = settings.get(kind)
        given = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
        require_few_rules(len(given), kind)
        values = (value for each in given for value in (values_in(each) if isinstance(each, str) else [each]))
        choices.append(list(dict.fromkeys(_checked(kind, value) for value in values)))
    require_few_rules(prod(map(len, choices)), "This grid of exits")
    if not any(map(any, grid := [Exits(*each) for each in product(*choices)])):
        raise InputError("No exit is set. Give a stop, a target, a trail or max_bars.")
    return grid


def _checked(kind: str, value: Any) -> Any:
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return None
    if kind != "max_bars":
        return Distance.checked(kind, value)
    is_spelled = isinstance(value, str) and value.strip().isdecimal()
    return checks.whole(kind, int(value) if is_spelled else value, 1, MAX_STEPS)


def split_exits(spec: str) -> tuple[str, list[Exits]]:
    """`trend with stop=2%,5%,max_bars=20` as the rule and its grid of exits, which is empty if there are none."""
    if not (found := re.fullmatch(rf"(.*){WITH}(\w+=[^/\\]*)", spec.replace("max-bars=", "max_bars="))):
        if re.search(rf"(?:{WITH}|[:,])(?:{'|'.join(Exits._fields)})[ =]", spec):
            raise InputError(
                f'Cannot read {spec!r}. Write exits after the rule, as in "trend:lookback=5 with stop=5%".'
            )
        return spec, []
    settings: dict[str, list[str]] = {}
    for kind, values in re.findall(r"(\w+)=(.*?)(?=,\s*\w+=|$)", found[2]):
        if checks.one_of("exit", kind, Exits._fields) in settings:
            raise InputError(f"{spec!r} sets {kind} twice. List its values once, as in {kind}=2%,5%.")
        settings[kind] = values.split(",")
    return found[1], exits_grid(settings)


def each_with(experts: list[Expert], grid: list[Exits]) -> list[Expert]:
    if twice := next((each for each in experts if each.exits), None):
        raise InputError(f"{twice.spec!r} has exits already. Set all of a rule's exits in one place.")
    require_few_rules(len(experts) * len(grid), f"A grid of {len(experts):,} rules, each with {len(grid):,} exits,")
    return [WithExits(expert, exits) if any(exits) else expert for expert in experts for exits in grid]


class WithExits(Wrapper):
    def __init__(self, inner: Expert, exits: Exits) -> None:
        super().__init__(inner)
        self.exits = exits

    @property
    def spec(self) -> str:
        return f"{self.inner.spec}{WITH}{self.exits}"

    @property
    def argument(self) -> str | None:
        return self.file_spec or (self.inner.argument and f"{self.inner.argument}{WITH}{self.exits}")

    def signals(self, bars: Bars) -> Signals:
        positions, entries = self.inner.signals(bars)
        return np.where(np.arange(len(bars)) < self.exits.warm_up, np.nan, positions), entries

    def positions(self, bars: Bars) -> Floats:
        """For the look-ahead check, which must also see the entry signals that change no position."""
        positions, entries = self.signals(bars)
        return np.asarray(positions * (1 + entries * (np.diff(positions, prepend=np.nan) == 0)))

    def fill(self, bars: Bars, closes: Floats, paths: int, out: Floats) -> None:
        self.inner.fill(bars, closes, paths, out)
        out[: self.exits.warm_up] = np.nan


class Late(Wrapper):
    """Gives another rule's signals one bar later."""

    def signals(self, bars: Bars) -> Signals:
        positions, entries = self.inner.signals(bars)
        return np.append(np.nan, positions[:-1]), np.roll(entries, 1)

    def positions(self, bars: Bars) -> Floats:
        return np.append(np.nan, self.inner.positions(bars)[:-1])

    def fill(self, bars: Bars, closes: Floats, paths: int, out: Floats) -> None:
        self.inner.fill(bars, closes, paths, out)
        out[1:], out[0] = out[:-1].copy(), np.nan


def bare(expert: Expert) -> Expert:
    """The rule without its exits."""
    if not (expert.exits and isinstance(expert, Wrapper)):
        return expert
    if isinstance(expert, WithExits):
        return expert.inner
    outer = expert.around(bare(expert.inner))
    outer.exits = None
    return outer
