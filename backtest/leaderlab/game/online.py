"""One step at a time, with the same weights as a batch run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab import checks, outputs
from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.game import state_file
from leaderlab.game.modes import checked_mode, follow
from leaderlab.inputs import distinct_names
from leaderlab.learners import Learner, as_learner, built_in
from leaderlab.learners.base import NO_FRICTIONS
from leaderlab.learners.vectors import mixed_gain
from leaderlab.limits import MAX_EXPERTS


@dataclass(frozen=True)
class _Progress:
    state: Floats
    totals: Floats
    regrets: Floats
    steps: int = 0
    gain: float = 0.0
    volume: float = 0.0
    regret_bound: float | None = None


class Online:
    """A learner in live use: ask for `weights()`, act on them, then `update` with the step's gains."""

    def __init__(
        self,
        learner: str | Learner = "fpl",
        experts: int | Sequence[str] = 2,
        *,
        mode: str = "mix",
        seed: int | None = None,
    ) -> None:
        listed = hasattr(experts, "__len__") and not isinstance(experts, str)
        count = checks.whole("The number of experts", len(experts) if listed else experts, 1, MAX_EXPERTS)  # type: ignore[arg-type]
        self._names = pd.Index(distinct_names(experts if listed else range(count)))
        self._learner = as_learner(learner)
        self._decide, self._update = self._learner.steppers()
        self._mode, self._seed = checked_mode(mode, seed)
        self._progress = _Progress(self._learner.fresh_state(count), np.zeros(count), np.zeros(count))

    def _weights(self, state: Floats) -> Floats:
        weights = np.empty(len(self._names))
        self._decide(state, NO_FRICTIONS, weights)
        return weights

    def _followed(self, weights: Floats) -> Floats:
        followed: Floats = follow(weights[np.newaxis], self._mode, self._seed, self._progress.steps)[0]
        return followed

    def weights(self) -> Floats:
        """The weights for the coming step, in the experts' order. In `sample` and `lazy`, probabilities."""
        return self._weights(self._progress.state.copy())

    def allocation(self) -> pd.Series:
        """What to hold in the coming step: the weights, or in `sample` and `lazy` all of the drawn expert."""
        return pd.Series(self._followed(self.weights()), index=self._names)

    def update(self, gains: Sequence[float] | Mapping[str, float] | Floats | pd.Series) -> float:
        """Take a step's gains, in the experts' order or by name. Returns the learner's own gain."""
        before, values = self._progress, self._checked(gains)
        state = before.state.copy()
        weights = self._weights(state)
        bound = self._update(state, NO_FRICTIONS, weights, values, mixed_gain(weights, values))
        gain = mixed_gain(self._followed(weights), values)
        with np.errstate(over="ignore", invalid="ignore"):
            after = _Progress(
                state,
                before.totals + values,
                before.regrets + (values - gain),
                before.steps + 1,
                before.gain + gain,
                float(before.volume + np.ptp(values) / 2),
                None if np.isnan(bound) else float(bound),
            )
        sums = [after.gain, 2 * after.volume, after.regret_bound or 0.0]
        if not np.isfinite(np.concatenate([state, after.totals, after.regrets, sums])).all():
            name = self._names[int(np.argmax(np.abs(values)))]
            raise InputError(f"The sums overflow at step {after.steps}, expert {name!r}. Rescale the gains.")
        self._progress = after
        return gain

    def _checked(self, gains: Any) -> Floats:
        if isinstance(gains, Mapping) or (isinstance(gains, pd.Series) and not _positional(gains)):
            by_name = {str(name): gain for name, gain in gains.items()}
            if len(gains) != len(self._names) or set(by_name) != set(self._names):
                raise InputError(f"The gains name {list(by_name)}, but the experts are {list(self._names)}.")
            gains = [by_name[name] for name in self._names]
        values = np.asarray(gains, dtype=object)
        if values.shape != self._names.shape:
            raise InputError(f"Give {len(self._names)} gains, one for each expert, not shape {values.shape}.")
        step = self._progress.steps + 1
        return np.array(
            [checks.number(f"At step {step}, the gain of {n!r}", v) for n, v in zip(self._names, values, strict=True)]
        )

    def summary(self) -> dict[str, Any]:
        progress = self._progress
        best = int(np.argmax(progress.totals))
        figures = {
            "learner": self._learner.spec,
            "mode": self._mode,
            "seed": self._seed,
            "steps": progress.steps,
            "experts": dict(zip(self._names, progress.totals, strict=True)),
            "best_expert": self._names[best],
            "best_gain": progress.totals[best],
            "gain": progress.gain,
            "regret": progress.regrets.max(),
            "regret_bound": progress.regret_bound,
            "volume": progress.volume,
        }
        return dict(outputs.strict(figures))

    def save(self, path: outputs.PathLike) -> None:
        saved = {
            "learner": self._learner.spec,
            "built_in": self._learner.is_built_in,
            "experts": list(self._names),
            "mode": self._mode,
            "seed": self._seed,
            "progress": vars(self._progress),
        }
        state_file.write(path, saved)

    @classmethod
    def load(cls, path: outputs.PathLike, learner: Learner | None = None) -> Self:
        """Go on from a saved file. A file never runs code: pass a learner of your own again as `learner`."""
        saved = state_file.read(path)
        if learner is None and not saved["built_in"]:
            raise InputError(f"{path} was saved with your own learner {saved['learner']}. Pass it as learner=.")
        rule = built_in(saved["learner"]) if learner is None else as_learner(learner)
        online = cls(rule, saved["experts"], mode=saved["mode"], seed=saved["seed"])
        arrays = {key: np.array(saved["progress"][key], dtype=np.float64) for key in ("state", "totals", "regrets")}
        if rule.spec != saved["learner"] or any(
            array.shape != getattr(online._progress, key).shape for key, array in arrays.items()
        ):
            raise InputError(f"{path} holds a state of {saved['learner']} that does not fit {rule.spec}.")
        online._progress = replace(online._progress, **saved["progress"] | arrays)
        return online


def _positional(gains: pd.Series) -> bool:
    return gains.index.equals(pd.RangeIndex(len(gains)))
