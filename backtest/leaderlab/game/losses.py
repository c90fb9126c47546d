"""Convex losses of a forecast, given the outcome."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import inlined, kernel
from leaderlab.errors import InputError
from leaderlab.game.loop import Score
from leaderlab.learners.vectors import mixed_gain
from leaderlab.specs import Parameter, Specified, single
from leaderlab.user_code import blamed_on

# A step's context: the outcome, the slopes of a linear loss below and above it, and the forecasts.
_OUTCOME, _UNDER, _OVER, _FORECASTS = 0, 1, 2, 3


@inlined
def _loss(forecast: float, context: Floats) -> float:
    miss = forecast - context[_OUTCOME]
    if context[_UNDER] == 0:
        return float(miss * miss)
    return float(miss * context[_OVER] if miss > 0 else -miss * context[_UNDER])


@kernel
def _blend_score(weights: Floats, gains: Floats, context: Floats) -> float:
    return -_loss(mixed_gain(weights, context[_FORECASTS:]), context)


@kernel
def _expert_gains(contexts: Floats, gains: Floats) -> None:
    for t in range(gains.shape[0]):
        for i in range(gains.shape[1]):
            gains[t, i] = -_loss(contexts[t, _FORECASTS + i], contexts[t])


class Loss(Specified):
    def slopes(self) -> tuple[float, float]:
        return 0.0, 0.0

    def contexts(self, forecasts: Floats, outcomes: Floats) -> Floats:
        slopes = np.broadcast_to(self.slopes(), (len(outcomes), 2))
        return np.ascontiguousarray(np.column_stack([outcomes, slopes, forecasts]))

    def gains(self, contexts: Floats) -> Floats:
        """Minus each expert's loss."""
        gains = np.empty((len(contexts), contexts.shape[1] - _FORECASTS))
        _expert_gains(contexts, gains)
        return gains

    def score(self) -> Score:
        """Minus the loss of the blended forecast."""
        return _blend_score


class Square(Loss):
    """(forecast − outcome)²"""

    name = "square"


class Absolute(Loss):
    """|forecast − outcome|"""

    name = "absolute"

    def slopes(self) -> tuple[float, float]:
        return 1.0, 1.0


class Pinball(Loss):
    """tau per unit too low, 1 − tau per unit too high."""

    name = "pinball"
    parameters: ClassVar = {"tau": Parameter(0.5, "the quantile forecast", partial(checks.number, above=0, below=1))}

    def slopes(self) -> tuple[float, float]:
        return self.setting("tau"), 1 - self.setting("tau")


class OwnLoss(Loss):
    """A user's function of one forecast and one outcome."""

    def __init__(self, function: Callable[[float, float], float]) -> None:
        self._function = function

    @property
    def spec(self) -> str:
        return str(getattr(self._function, "__name__", "own"))

    def gains(self, contexts: Floats) -> Floats:
        with blamed_on(f"The loss {self.spec}"):
            rows = contexts.tolist()
            return -np.array([[float(self._function(y, row[_OUTCOME])) for y in row[_FORECASTS:]] for row in rows])

    def score(self) -> Score:
        def score(weights: Floats, gains: Floats, context: Floats) -> float:
            blend, outcome = mixed_gain(weights, context[_FORECASTS:]), float(context[_OUTCOME])
            ceiling = 1e-9 * np.abs(gains).max() - mixed_gain(weights, gains)
            with blamed_on(f"The loss {self.spec}"):
                loss = float(self._function(blend, outcome))
                convex = loss <= ceiling or loss - self._rounding(blend, outcome, context[_FORECASTS:]) <= ceiling
            if not convex:
                raise InputError(
                    f"The loss {self.spec} is not convex: at the outcome {outcome:g}, the blend {blend:g} loses "
                    "more than its parts do on average. No bound would hold. Use a convex loss."
                )
            return -loss

        return score

    def _rounding(self, blend: float, outcome: float, forecasts: Floats) -> float:
        """How much the last digits of the blend can change its loss."""
        nudge = 4 * len(forecasts) * float(np.spacing(np.abs(forecasts).max()))
        return float(np.ptp([self._function(blend + side * nudge, outcome) for side in (-1, 0, 1)]))


LOSSES: dict[str, type[Loss]] = {loss.name: loss for loss in (Square, Absolute, Pinball)}


def as_loss(loss: object) -> Loss:
    if callable(loss):
        return OwnLoss(loss)
    return single(str(loss), "loss", LOSSES)
