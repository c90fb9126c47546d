"""The game of forecasts: predict ŷ = Σ p·f, and score everyone by minus a convex loss ℓ.

With the gradient trick the learner is told ℓ′(ŷ)·(ŷ − f) in place of the gains. Its own feedback is then 0.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.specs import Parameter, Specified, single
from leaderlab.core.user_code import blamed_on
from leaderlab.engine.loop import ALL_AWAKE, OWN_GAIN, STEP_GAIN, Game, nothing_to_prepare
from leaderlab.engine.run import Player, Run, mix_each_row
from leaderlab.engine.tables import TABLE, play_columns
from leaderlab.kernels import inlined, larger, mix, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.kernels.rows import copy

LossFunction = Callable[[float, float], float]


@inlined
def _loss(miss: Value, under: float, over: float) -> Value:
    """Linear, with these slopes below and above the outcome. With no slopes, the square."""
    return larger(miss * over, -miss * under) if under else miss * miss


@inlined
def _slope(miss: Value, under: float, over: float) -> Value:
    return where(miss > 0, over, where(miss < 0, -under, 0.0)) if under else 2.0 * miss


@step_kernel
def _settle(data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row) -> Value:
    all_gains, all_forecasts, outcomes, units, (under, over), has_gradient = data
    forecasts = all_forecasts[t][: len(gains)]
    copy(all_gains[t], gains)
    blend = mix(weights, forecasts)
    tally[OWN_GAIN] = tally[STEP_GAIN] = -_loss(blend - outcomes[t], under, over) / units[t]
    if len(held):
        tally[STEP_GAIN] = -_loss(mix(held, forecasts) - outcomes[t], under, over) / units[t]
    if has_gradient:
        slope = _slope(blend - outcomes[t], under, over) / units[t]
        for i in range(len(feedback)):
            feedback[i] = slope * (blend - forecasts[i])
        return 0.0
    copy(gains, feedback)
    return tally[OWN_GAIN]


class Loss(Specified):
    game = Game(nothing_to_prepare, _settle)

    def slopes(self) -> tuple[float, float]:
        return 0.0, 0.0

    def units(self, outcomes: Floats) -> Floats:
        """What each row's loss is divided by."""
        return np.ones(len(outcomes))

    def gains(self, forecasts: Floats, outcomes: Floats) -> Floats:
        """Minus the loss of each forecast, rows × forecasters."""
        with np.errstate(all="ignore"):
            gains: Floats = _loss(forecasts - outcomes[:, np.newaxis], *self.slopes())
            gains /= -self.units(outcomes)[:, np.newaxis]
        return gains

    def derivatives(self, blends: Floats, outcomes: Floats) -> Floats:
        """The loss's slope at one forecast a row."""
        return np.asarray(_slope(blends - outcomes, *self.slopes()) / self.units(outcomes))


class Square(Loss):
    """(forecast − outcome)²"""

    name = "square"


class Absolute(Loss):
    """|forecast − outcome|"""

    name = "absolute"

    def slopes(self) -> tuple[float, float]:
        return 1.0, 1.0


class Percentage(Absolute):
    """|forecast − outcome| / |outcome|, so that 0.02 is 2%"""

    name = "percentage"

    def units(self, outcomes: Floats) -> Floats:
        if not outcomes.all():
            row = f" at row {np.argmin(outcomes != 0) + 1}" if len(outcomes) > 1 else ""
            raise InputError(f"The outcome{row} is 0, and a percentage of 0 has no meaning. Use the absolute loss.")
        return np.abs(outcomes)


class Pinball(Loss):
    """tau per unit too low, 1 − tau per unit too high."""

    name = "pinball"
    parameters: ClassVar = {"tau": Parameter(0.5, "the quantile forecast", partial(checks.number, above=0, below=1))}

    def slopes(self) -> tuple[float, float]:
        return self.setting("tau"), 1 - self.setting("tau")


def _blend(weights: Floats, forecasts: Floats) -> float:
    return float(mix_each_row(weights[np.newaxis], forecasts[np.newaxis])[0])


class OwnLoss(Loss):
    """A user's function of one forecast and one outcome, and perhaps its derivative in the forecast."""

    def __init__(self, function: LossFunction, derivative: LossFunction | None = None) -> None:
        self._function, self._derivative = function, derivative
        self.game = Game(nothing_to_prepare, self._settle)
        self.parts = ["loss", "gradient"][: 1 + (derivative is not None)]
        """The arguments that hold the user's code."""

    @property
    def spec(self) -> str:
        return str(getattr(self._function, "__name__", "own"))

    def gains(self, forecasts: Floats, outcomes: Floats) -> Floats:
        with blamed_on(f"The loss {self.spec}"):
            rows = zip(forecasts.tolist(), outcomes.tolist(), strict=True)
            return -np.array([[float(self._function(y, to)) if y == y else y for y in row] for row, to in rows])

    def derivatives(self, blends: Floats, outcomes: Floats) -> Floats:
        with blamed_on(f"The loss {self.spec}"):
            return np.array(list(map(self._slope, blends.tolist(), outcomes.tolist())))

    def _slope(self, blend: float, outcome: float) -> float:
        """By central differences if none is given. They narrow where they would leave the loss's domain."""
        if self._derivative is not None:
            return float(self._derivative(blend, outcome))
        for width in (1e-5, 1e-8, 1e-11, 0.0):
            nudge = max(width * abs(blend - outcome), 4 * float(np.spacing(abs(blend))))
            low, high = blend - nudge, blend + nudge
            with suppress(ValueError, ArithmeticError, TypeError), np.errstate(all="ignore"):
                slope = (float(self._function(high, outcome)) - float(self._function(low, outcome))) / (high - low)
                if np.isfinite(slope):
                    return slope
        raise InputError(f"It has no slope at the forecast {blend:g}. Pass its derivative as gradient=, or False.")

    def _settle(
        self, data: Any, t: int, _: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
    ) -> Value:
        gains[:] = feedback[:] = data[0][t, : len(gains)]
        forecasts, outcome, has_gradient = data[1][t, : len(gains)], float(data[2][t]), data[-1]
        tally[OWN_GAIN] = tally[STEP_GAIN] = self._gain_of_blend(weights, gains, forecasts, outcome)
        if len(held):
            tally[STEP_GAIN] = self._gain_of_blend(held, gains, forecasts, outcome)
        if not has_gradient:
            return tally[OWN_GAIN]
        blend = _blend(weights, forecasts)
        with blamed_on(f"The loss {self.spec}"):
            slope = self._slope(blend, outcome)
            feedback[:] = slope * (blend - forecasts)
            shortfall = (gains - tally[OWN_GAIN] - feedback).max() - 1e-4 * np.abs(gains).max()
            is_tangent = shortfall <= 0 or shortfall <= self._rounding(blend, outcome, forecasts)
        if not is_tangent:
            cause = "is not convex" if self._derivative is None else "is not convex, or the derivative is not its own"
            raise InputError(
                f"The loss {self.spec} {cause}: at the outcome {outcome:g} it falls below its tangent, of slope "
                f"{slope:g} at the forecast {blend:g}. No bound would hold. Check the loss and its slope."
            )
        return 0.0

    def _gain_of_blend(self, weights: Floats, gains: Floats, forecasts: Floats, outcome: float) -> float:
        blend = _blend(weights, forecasts)
        ceiling = 1e-9 * np.abs(gains).max() - weights @ gains
        with blamed_on(f"The loss {self.spec}"):
            loss = float(self._function(blend, outcome))
            convex = loss <= ceiling or loss - self._rounding(blend, outcome, forecasts) <= ceiling
        if not convex:
            raise InputError(
                f"The loss {self.spec} is not convex: at the outcome {outcome:g}, the blend {blend:g} loses "
                "more than its parts do on average. No bound would hold. Use a convex loss."
            )
        return -loss

    def _rounding(self, blend: float, outcome: float, forecasts: Floats) -> float:
        """How much the last digits of the blend can change its loss."""
        nudge = 4 * len(forecasts) * float(np.spacing(np.abs(forecasts).max()))
        return float(np.ptp([self._function(blend + side * nudge, outcome) for side in (-1, 0, 1)]))


LOSSES: dict[str, type[Loss]] = {loss.name: loss for loss in (Square, Absolute, Percentage, Pinball)}


@dataclass(frozen=True)
class Scoring:
    """A loss, and what the learner is told of it."""

    loss: Loss
    gradient: bool
    blends: bool = True
    """False where one forecaster is followed. Its expected loss is linear in the weights, and so its own gradient."""

    @classmethod
    def checked(cls, loss: object, gradient: object, player: Player) -> Self:
        if not (isinstance(gradient, bool | np.bool_) or (callable(gradient) and callable(loss))):
            raise InputError(f"gradient must be True, False, or your own loss's derivative, not {gradient!r}.")
        derivative = gradient if callable(gradient) else None
        rule = OwnLoss(loss, derivative) if callable(loss) else single(str(loss), "loss", LOSSES)
        return cls(rule, bool(gradient) and player.mode == "mix", player.mode == "mix")

    @property
    def game(self) -> Game:
        return self.loss.game if self.blends else TABLE

    def data(self, gains: Floats, forecasts: Floats, outcomes: Floats) -> tuple[tuple[Floats, ...], tuple[Any, ...]]:
        """The game's tables, and the rest. `gains` are the loss's own, for these forecasts and outcomes."""
        if not self.blends:
            return (gains,), ()
        outcomes, slopes = np.array(outcomes, np.float64), tuple(map(float, self.loss.slopes()))
        return (gains, forecasts), (outcomes, self.loss.units(outcomes), slopes, self.gradient)


def play_forecasts(
    player: Player,
    scoring: Scoring,
    gains: Floats,
    forecasts: Floats,
    outcomes: Floats,
    awake: Any = ALL_AWAKE,
    horizon: int = 1,
) -> Run:
    """A row's outcome is first used for the row `horizon` later."""
    tables, rest = scoring.data(gains, forecasts, outcomes)
    return play_columns(player, scoring.game, tables, rest, awake, horizon - 1, first_is_gains=True)
