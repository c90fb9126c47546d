"""Users' own experts: a function of the prices, or positions or signals that were computed elsewhere."""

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
            return self._from_signals(answer, times)
        return self._series(answer, times)

    def holds_data(self, rows: int) -> bool:
        stored = (value for value in user_code.values_used(self._rule) if hasattr(value, "__array__"))
        return any(np.ndim(value) and len(value) >= rows for value in stored if not isinstance(value, type))

    def _from_signals(self, parts: tuple[Any, ...], times: pd.Index) -> Floats:
        signals = np.zeros((4, len(times)))
        signals[: len(parts)] = [self._series(part, times) for part in parts]
        missing = np.isnan(signals)
        if not np.isin(signals[~missing], (0, 1)).all():
            raise InputError(
                f"The expert {self._name!r} gives {len(parts)} series, which would be entries and exits, "
                "but they are not all True or False. Return such signals, or one series of positions."
            )
        return np.where(missing.any(axis=0), np.nan, signal_positions(np.nan_to_num(signals)))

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


def is_signal(value: Any) -> bool:
    return isinstance(value, pd.Series | np.ndarray) and value.ndim == 1 and value.dtype.kind == "b"
