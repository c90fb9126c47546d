"""Users' own experts: functions of the prices, positions or signals that were computed elsewhere, and files of them."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core import user_code
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import shorten
from leaderlab.experts.base import Expert, Signals, Wrapper
from leaderlab.kernels.compiled import kernel
from leaderlab.markets.bars import Bars


class WrongLengthError(InputError):
    def __init__(self, expert: str, found: tuple[int, ...], prices: int) -> None:
        size = " × ".join(f"{length:,}" for length in found) or "no series of"
        super().__init__(
            f"The expert {expert!r} gives {size} values for {prices:,} prices. "
            "Return one position for each price, with NaN for the warm-up."
        )
        self.found = found


class OwnExpert(Expert):
    """`rule` is, or returns, one position for each price or a tuple of two or four signal series."""

    def __init__(self, rule: Any, name: str, given: Mapping[str, Any] | None = None) -> None:
        self.source, self._name, self._given = rule, name, given or {}
        self.is_function = callable(rule)
        self._bars_parameter = bars_parameter(rule)
        self._warned: set[user_code.WarningPlace] = set()

    @property
    def spec(self) -> str:
        return self._name

    @property
    def is_built_in(self) -> bool:
        return False

    @property
    def reads_bars(self) -> bool:
        return self._bars_parameter is not None

    def positions(self, bars: Bars) -> Floats:
        return self.signals(bars)[0]

    def signals(self, bars: Bars) -> Signals:
        answer = self._call(bars) if self.is_function else self.source
        if isinstance(answer, tuple) and len(answer) in (2, 4) and np.ndim(answer[0]):
            return self._from_signals(answer, bars)
        return self._series(answer, bars), False

    def _call(self, bars: Bars) -> Any:
        culprit = f"The {self.noun} {self._name!r}"
        culprit += f", given bars with {', '.join(bars.columns())}," * self.reads_bars
        given = bars.prices(), bars.frame() if self.reads_bars else None
        with user_code.warning_once(self._warned), user_code.blamed_on(culprit):
            return self._answer(*given)

    def _answer(self, prices: Any, bars: pd.DataFrame | None = None) -> Any:
        if self._bars_parameter is None:
            return self.source(prices)
        if self._bars_parameter.kind is inspect.Parameter.POSITIONAL_ONLY:
            return self.source(prices, bars)
        return self.source(prices, bars=bars)

    def holds_data(self, rows: int) -> bool:
        stored = (value for value in user_code.values_used(self.source) if hasattr(value, "__array__"))
        return any(np.ndim(value) and len(value) >= rows for value in stored if not isinstance(value, type))

    def untouched(self) -> Self:
        return type(self)(user_code.untouched_copy(self.source, {}), self._name)

    def _from_signals(self, parts: tuple[Any, ...], bars: Bars) -> Signals:
        signals = np.zeros((4, len(bars)))
        signals[: len(parts)] = [self._series(part, bars) for part in parts]
        missing = np.isnan(signals)
        if not np.isin(signals[~missing], (0, 1)).all():
            raise InputError(
                f"The expert {self._name!r} gives {len(parts)} series, which would be entries and exits, "
                "but they are not all True or False. Return such signals, or one series of positions."
            )
        positions, entries = signal_positions(np.nan_to_num(signals))
        return np.where(missing.any(axis=0), np.nan, positions), entries

    def _series(self, answer: Any, bars: Bars) -> Floats:
        times = bars.times
        if bars.given and not self.is_function:
            answer = bars.given.beside(answer, f"the expert {self._name!r}")
        if isinstance(answer, pd.DataFrame) and answer.shape[1] == 1:
            answer = answer.iloc[:, 0]
        is_stored = not self.is_function and isinstance(answer, pd.Series) and isinstance(times, pd.DatetimeIndex)
        if is_stored and len(answer) > len(times) and times.isin(answer.index).all():  # as after a repair
            answer = answer[answer.index.isin(times)]
        try:
            plain = answer.to_numpy(np.float64, na_value=np.nan) if isinstance(answer, pd.Series) else answer
            values = np.array(plain, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The expert {self._name!r} must give numbers: {error}.") from None
        if values.shape != times.shape:
            raise WrongLengthError(self._name, values.shape, len(times))
        if isinstance(answer, pd.Series) and not (
            answer.index.equals(times) or answer.index.equals(pd.RangeIndex(len(times)))
        ):
            raise InputError(
                f"The expert {self._name!r} gives a Series whose index is not the prices'. "
                "Return it on the same index, oldest first."
            )
        return values


class Forgetful(Wrapper):
    """Comes to each call as it was before its first."""

    def positions(self, bars: Bars) -> Floats:
        return self.inner.untouched().positions(bars)


class Shortened(Wrapper):
    """A user's expert in a part that ends early. One that needs its whole length is given the later bars again."""

    def __init__(self, inner: Expert, wholes: Sequence[Bars]) -> None:
        super().__init__(inner)
        self._wholes = wholes

    @classmethod
    def pool(cls, pool: dict[str, Expert], wholes: Sequence[Bars]) -> dict[str, Expert]:
        return {name: each if each.is_built_in else cls(each, wholes) for name, each in pool.items()}

    def positions(self, bars: Bars) -> Floats:
        return self.signals(bars)[0]

    def signals(self, bars: Bars) -> Signals:
        try:
            return self.inner.signals(bars)
        except InputError:
            for whole in self._wholes:
                if whole.times[: len(bars)].equals(bars.times):
                    positions, entries = self.inner.signals(whole.starting_with(bars))
                    return positions[: len(bars)], np.resize(entries, len(bars))
            raise


def bars_parameter(rule: Any) -> inspect.Parameter | None:
    """A second parameter named `bars`. One with a default such as 20 is a count of bars, and is left alone."""
    try:
        second = list(inspect.signature(rule).parameters.values())[1]
    except (TypeError, ValueError, IndexError):
        return None
    return second if second.name == "bars" and (second.default is second.empty or second.default is None) else None


def is_precomputed(expert: Expert) -> bool:
    """Whether it is finished positions or signals, which cannot be rerun."""
    if isinstance(expert, Wrapper):
        return is_precomputed(expert.inner)
    return isinstance(expert, OwnExpert) and not expert.is_function


def refuse_finished_positions(pool: Mapping[str, Expert], assets: Sequence[str]) -> None:
    """An account plays each expert on every asset, so none may be meant for just one."""
    if len(assets) == 1:
        return
    finished = [name for name, expert in pool.items() if expert.source is not None and is_precomputed(expert)]
    if len(pool) > 1 and set(pool) <= set(assets):
        cause = f"The experts are named like the assets ({shorten(', '.join(pool), 60)}), as a table of weights is"
    elif finished:
        cause = f"The expert {finished[0]!r} is finished positions or weights, which were made for one asset"
    else:
        return
    raise InputError(
        f"{cause}. But invest plays every expert as a rule on every asset, and cannot give each asset its own "
        "weights. Give a function from an asset's prices to its positions, or pass weights to allocate's strategies."
    )


def is_signal(value: Any) -> bool:
    return isinstance(value, pd.Series | np.ndarray) and value.ndim == 1 and value.dtype.kind == "b"


@kernel
def signal_positions(signals: Floats) -> tuple[Floats, Any]:
    """Rows: entries, exits, short entries, short exits. The rules are `Portfolio.from_signals`' defaults.

    Signals that contradict each other are ignored, and an entry on the other side reverses the position.
    Returns the positions, and the bars whose entry counts.
    """
    positions, entries, side = np.empty(signals.shape[1]), np.empty(signals.shape[1], np.bool_), 0.0
    for t in range(signals.shape[1]):
        enter_long, leave_long = signals[0, t] > signals[1, t], signals[1, t] > signals[0, t]
        enter_short, leave_short = signals[2, t] > signals[3, t], signals[3, t] > signals[2, t]
        if enter_long != enter_short:
            side = 1.0 if enter_long else -1.0
        elif (side > 0 and leave_long) or (side < 0 and leave_short):
            side = 0.0
        positions[t], entries[t] = side, enter_long != enter_short
    return positions, entries


def rules_in_file(path: Path, name: str | None, noun: str = "expert", listing: str = "EXPERTS") -> dict[str, Any]:
    """The file's dict named `listing` or, without one, its public functions of the prices, or of those and `bars`."""
    members = vars(user_code.load(path))
    listed = members.get(listing)
    listed = {listing: listed} if _experts(listed) else listed
    if listed is not None and not isinstance(listed, dict):
        raise InputError(f"{listing} in {path} must be a dict from names to functions, or a grid.")
    rules = {str(key): rule for key, rule in (listed or {}).items()} or _offered(members)
    if name is not None and (name in rules or callable(members.get(name)) or _experts(members.get(name))):
        return {name: rules[name] if name in rules else members[name]}
    if name is not None:
        raise InputError(f"{path} has no {noun} {name!r}. It has: {', '.join(rules) or 'none'}.")
    if not rules:
        answer = "positions" if noun == "expert" else "weights"
        raise InputError(f"{path} has no {noun}. Define a function that takes the prices and returns {answer}.")
    if not listed:
        _refuse_helpers(path, rules, listing)
    return rules


def _experts(value: Any) -> list[Expert]:
    several = value if isinstance(value, list) else [value]
    return several if all(isinstance(each, Expert) for each in several) else []


def _offered(members: dict[str, Any]) -> dict[str, Any]:
    """A function that was given to `stepwise`, `with_exits` or `grid` is offered only in that form."""
    made = [
        value
        for value in members.values()
        if any(each.sees_only_the_past or each.exits or each.given for each in _experts(value))
    ]
    sources = [each.source for value in made for each in _experts(value)]
    taken = {id(each.func if isinstance(each, partial) else each) for each in sources}

    def is_offered(value: Any) -> bool:
        is_own_function = _takes_prices(value) and value.__module__ == members["__name__"]
        return any(value is each for each in made) or (is_own_function and id(value) not in taken)

    return {key: value for key, value in members.items() if not key.startswith("_") and is_offered(value)}


def _refuse_helpers(path: Path, rules: dict[str, Any], listing: str) -> None:
    """A moving average that another function uses would otherwise be traded as a number of shares."""
    for user, rule in rules.items():
        used = user_code.values_used([*(each.source for each in _experts(rule)), rule][0])
        for name, other in rules.items():
            if other is not rule and any(other is value for value in used):
                raise InputError(
                    f"In {path}, {user} uses {name}, which may be a helper or an expert. Give {path}:{user}, "
                    f"rename the helper _{name}, or list the experts in a dict named {listing}."
                )


def _takes_prices(value: Any) -> bool:
    if not callable(value) or not inspect.isfunction(inspect.unwrap(value)):
        return False
    try:
        required = [each for each in inspect.signature(value).parameters.values() if each != bars_parameter(value)]
        inspect.Signature(required).bind(None)
    except TypeError:
        return False
    return True
