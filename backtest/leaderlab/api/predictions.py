"""The predictions that a live learner has made, kept until their outcomes come. A row is known by its forecasts."""

import hashlib
import warnings
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError

MOST_KEPT = 100_000
_SAVED = ("last_row", "last_settled", "has_waited", "has_forgotten")


class Prediction(NamedTuple):
    step: int
    """How many outcomes the learner had seen."""
    value: float


def row_key(forecasts: Floats) -> str:
    """The same after experts were added, who are asleep in this row."""
    awake = np.flatnonzero(~np.isnan(forecasts))
    cells = np.append(awake, forecasts[awake] + 0.0).astype("<f8")  # adding 0.0 turns -0.0 into 0.0
    return hashlib.blake2b(cells.tobytes(), digest_size=12).hexdigest()


@dataclass
class OpenPredictions:
    by_row: OrderedDict[str, Counter[Prediction]] = field(default_factory=OrderedDict)
    """How often each was made. The row that was predicted longest ago comes first."""
    last_row: str | None = None
    """The one that was predicted last, if no outcome has come since."""
    last_settled: tuple[str, Prediction] | None = None
    has_waited: bool = False
    """Whether an outcome ever came, without its prediction, for another row than the one predicted last."""
    has_forgotten: bool = False
    _size: int = 0

    def note(self, row: str, prediction: Prediction, times: int = 1) -> None:
        made = self.by_row.setdefault(row, Counter())
        self._size += prediction not in made
        made[prediction] += times
        self.by_row.move_to_end(row)
        self.last_row = row
        while self._size > MOST_KEPT:
            self._size -= len(self.by_row.popitem(last=False)[1])
            self.has_forgotten = True

    def find(self, row: str) -> Prediction | None:
        """The prediction that an outcome of this row belongs to, or None if the row was not predicted."""
        if row not in self.by_row:
            if self.has_forgotten:
                self._doubt(f"This row is not among the last {MOST_KEPT:,} that were predicted", self.has_waited)
            elif len(self.by_row) > 1:
                self._doubt("Several predictions await an outcome, and none was made from exactly this row", False)
            return None
        made = self.by_row[row]
        if any(each.value != next(iter(made)).value for each in made):
            waits = self.has_waited or row != self.last_row
            self._doubt("These forecasts have been given several predictions that still await an outcome", waits)
        return next(reversed(made))

    @staticmethod
    def _doubt(cause: str, waits: bool) -> None:
        """A program that has never waited for an outcome may be doing nothing wrong, and must not be stopped."""
        remedy = "pass the one to score, as in update(row, outcome, prediction)."
        if waits:
            raise InputError(f"{cause}. With such a row, {remedy}")
        warnings.warn(f"{cause}, so today's prediction is scored. If outcomes come late, {remedy}", stacklevel=5)

    def settle(self, row: str, passed_back: float | None) -> None:
        """A prediction that is passed back may have been rounded, and so stands for the nearest."""
        made = self.by_row.get(row)
        if made and passed_back is not None:
            self._remove(row, min(made, key=lambda each: abs(each.value - passed_back)))
        elif made:
            settled = next(reversed(made))
            self.has_waited |= row != self.last_row
            self._remove(row, settled)
            # In a program that never waits, what the outcome before this one left over were repeated calls.
            if self.last_settled and not self.has_waited:
                self._remove(*self.last_settled, every_call=True)
            self.last_settled = row, settled
        self.last_row = None

    def _remove(self, row: str, prediction: Prediction, every_call: bool = False) -> None:
        made = self.by_row.get(row, Counter())
        if made[prediction] > 1 and not every_call:
            made[prediction] -= 1
        elif prediction in made:
            del made[prediction]
            self._size -= 1
            if not made:
                del self.by_row[row]

    def saved(self) -> dict[str, Any]:
        listed = [[row, each, times] for row, made in self.by_row.items() for each, times in made.items()]
        return {"open": listed, **{key: getattr(self, key) for key in _SAVED}}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        restored = cls(has_waited=saved["has_waited"], has_forgotten=saved["has_forgotten"])
        for row, prediction, times in saved["open"]:
            restored.note(row, Prediction(*prediction), times)
        restored.last_row = saved["last_row"]
        if saved["last_settled"]:
            row, prediction = saved["last_settled"]
            restored.last_settled = row, Prediction(*prediction)
        return restored
