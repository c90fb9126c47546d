"""Users' own experts: a function of the prices, or positions or signals that were computed elsewhere."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaderlab import user_code
from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.experts.base import Expert
from leaderlab.experts.signals import signal_positions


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

    def __init__(self, rule: Any, name: str) -> None:
        self._rule, self._name = rule, name

    @property
    def spec(self) -> str:
        return self._name

    @property
    def is_built_in(self) -> bool:
        return False

    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        answer = self._rule
        if callable(answer):
            with user_code.blamed_on(f"The expert {self._name!r}"):
                answer = answer(pd.Series(prices, index=times, name="price", copy=True))
        if isinstance(answer, tuple) and len(answer) in (2, 4) and np.ndim(answer[0]):
            signals = np.zeros((4, len(prices)))
            signals[: len(answer)] = [np.nan_to_num(self._series(part, times)) != 0 for part in answer]
            return signal_positions(signals)
        return self._series(answer, times)

    def _series(self, answer: Any, times: pd.Index) -> Floats:
        if isinstance(answer, pd.DataFrame) and answer.shape[1] == 1:
            answer = answer.iloc[:, 0]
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


def rules_in_file(path: Path, name: str | None) -> dict[str, Any]:
    """The file's EXPERTS dict or, without one, its public functions that need one argument."""
    members = vars(user_code.load(path))
    listed = members.get("EXPERTS")
    if listed is not None and not isinstance(listed, dict):
        raise InputError(f"EXPERTS in {path} must be a dict from names to functions.")
    rules = {str(key): rule for key, rule in (listed or {}).items()} or {
        key: value
        for key, value in members.items()
        if not key.startswith("_") and _takes_prices(value) and value.__module__ == members["__name__"]
    }
    if name is not None and (name in rules or callable(members.get(name))):
        return {name: rules[name] if name in rules else members[name]}
    if name is not None:
        raise InputError(f"{path} has no expert {name!r}. It has: {', '.join(rules) or 'none'}.")
    if not rules:
        raise InputError(f"{path} has no expert. Define a function that takes the prices and returns positions.")
    return rules


def _takes_prices(value: Any) -> bool:
    if not callable(value) or not inspect.isfunction(inspect.unwrap(value)):
        return False
    try:
        inspect.signature(value).bind(None)
    except TypeError:
        return False
    return True
