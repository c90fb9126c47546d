"""One step at a time, with the same weights as a batch run. A saved learner is versioned JSON with a checksum."""

import hashlib
import json
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.api.predictions import OpenPredictions, Prediction, row_key
from leaderlab.core import checks, outputs, own_files
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_EXPERTS
from leaderlab.engine.forecasts import LossFunction, OwnLoss, Scoring
from leaderlab.engine.loop import ALLOWANCE, GAIN, REGRET_BOUND, VOLUME
from leaderlab.engine.run import Player, mix_each_row
from leaderlab.engine.tables import TABLE, Lineup, LiveGame, filled
from leaderlab.learners import Learner, as_learner, built_in
from leaderlab.markets.inputs import ASLEEP_REMEDY, MISSING, distinct_names

_FORMAT = "leaderlab online state"
_VERSION = 2
_TALLIED = {"allowance": ALLOWANCE, "gain": GAIN, "volume": VOLUME, "regret_bound": REGRET_BOUND}

Numbers = Sequence[float] | Mapping[str, float] | Floats | pd.Series


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _write_state(path: outputs.PathLike, content: dict[str, Any]) -> None:
    outputs.require_replaceable(path, lambda file: own_files.read_json(file).get("format") == _FORMAT, "saved learner")
    plain = outputs.strict(content)
    document = {"format": _FORMAT, "version": _VERSION, "sha256": _checksum(plain), "content": plain}
    outputs.write_file(path, outputs.json_text(document).encode())


def _read_state(path: outputs.PathLike) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}). Restore it from a copy.") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{path} is not a saved learner. Pass a file that Online.save wrote.")
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(f"{path} has format version {version}, newer than {_VERSION}. Upgrade leaderlab.")
    if version not in (1, _VERSION) or document.get("sha256") != _checksum(document.get("content")):
        raise InputError(f"{path} is damaged: its content does not match its checksum. Restore it from a copy.")
    return dict(document["content"])


class Online:
    """A learner in live use. It plays gains or forecasts, whichever its first `update` brings.

    With gains, ask for `weights()`, act on them, and `update(gains)`. With forecasts, `predict(forecasts)`, and
    `update(forecasts, outcome)` once that is known. An expert that a dict or a Series leaves out is asleep.

    experts: their names, or their number.
    learner, mode, seed, missing: as in `play`.
    loss, gradient: as in `combine`.

    >>> import leaderlab as ll
    >>> online = ll.Online("ftl", ["a", "b"])
    >>> online.update({"a": 1.0, "b": 3.0})
    2.0
    >>> online.add("c")
    >>> online.weights(awake=["a", "c"]).tolist()
    [0.5, 0.0, 0.5]
    """

    def __init__(
        self,
        learner: str | Learner = "fpl",
        experts: int | Sequence[str] = 2,
        *,
        mode: str = "mix",
        seed: int | None = None,
        missing: str = "refuse",
        loss: str | LossFunction = "square",
        gradient: bool | LossFunction = True,
    ) -> None:
        listed = hasattr(experts, "__len__") and not isinstance(experts, str)
        count = checks.whole("The number of experts", len(experts) if listed else experts, 1, MAX_EXPERTS)  # type: ignore[arg-type]
        self._names = distinct_names(experts if listed else range(count))
        self._player, self._missing = Player.checked(learner, mode, seed), checks.one_of("missing", missing, MISSING)
        self._scoring, self._has_forecasts = Scoring.checked(loss, gradient, self._player), False
        self._game, self._lock = LiveGame(self._player, count), threading.RLock()
        self._open = OpenPredictions()

    def add(self, name: str) -> None:
        """Add an expert, after the others. It counts as asleep on every step so far.

        name: one that no other expert has.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.add("c")
        >>> len(online.weights())
        3
        """
        if not np.isscalar(name):
            raise InputError(f"add takes one name, not {name!r}. Call it once for each expert.")
        with self._lock:
            checks.whole("The number of experts", len(self._names) + 1, 1, MAX_EXPERTS)
            self._names = distinct_names([*self._names, name])
            self._game.add()

    def weights(self, awake: Iterable[str] | None = None) -> Floats:
        """The weights for the coming step, in the experts' order. In `sample` and `lazy`, probabilities.

        awake: the names of the experts that take part, or True or False for each. By default, all do.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.weights().tolist()
        [0.5, 0.5]
        """
        with self._lock:
            return self._game.weights(None if awake is None else self._mask(awake))

    def allocation(self, awake: Iterable[str] | None = None) -> pd.Series:
        """What to hold in the coming step: the weights, or in `sample` and `lazy` all of the drawn expert.

        awake: as in `weights`.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.allocation(["b"]).to_dict()
        {'a': 0.0, 'b': 1.0}
        """
        with self._lock:
            return pd.Series(self._game.weights(None if awake is None else self._mask(awake), True), self._names)

    def predict(self, forecasts: Numbers) -> float:
        """The combined forecast. It is kept, also by `save`, until `update` brings the same row and scores it.

        So several rows may be forecast before their outcomes come.

        forecasts: in the experts' order, or by name. NaN is asleep.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.predict([10, 14])
        12.0
        """
        with self._lock:
            values, awake = self._checked(forecasts, "forecast")
            weights = self._game.weights(awake, self._player.mode != "mix")
            row = values[np.newaxis]
            prediction = float(mix_each_row(weights[np.newaxis], filled(row, ~np.isnan(row)))[0])
            self._open.note(row_key(values), Prediction(self._game.steps, prediction))
            return prediction

    def update(self, gains: Numbers, outcome: float | None = None, prediction: float | None = None) -> float:
        """Learn from a step. Returns the learner's own gain, which for forecasts is minus its loss.

        gains: the experts' gains, or their forecasts, in their order or by name.
        outcome: what the forecasts were of. Leave it out for gains.
        prediction: the forecast to score. By default it is what `predict` gave for this row, or today's blend if it
            gave none. It is needed only if identical rows await their outcomes with different predictions.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.update([1, 3])
        2.0
        """
        with self._lock:
            has_forecasts, scoring = outcome is not None, self._scoring
            if has_forecasts != self._has_forecasts and self._game.steps:
                played, remedy = ("gains", "Leave out") if has_forecasts else ("forecasts", "Give")
                raise InputError(f"This learner has played {played} so far. {remedy} the outcome.")
            if not has_forecasts and (
                prediction is not None or (not self._game.steps and scoring.loss.spec != "square")
            ):
                raise InputError("A loss and a prediction are for forecasts. Give the outcome too.")
            values, awake = self._checked(gains, "forecast" if has_forecasts else "gain")
            if has_forecasts:
                gain = self._settle(values, awake, outcome, prediction)
            else:
                gain = self._game.update((values,), (), awake)
            if gain is None:
                name = self._names[int(np.nanargmax(np.abs(values)))]
                raise InputError(
                    f"The sums overflow at step {self._game.steps + 1}, expert {name!r}. Rescale the numbers."
                )
            self._has_forecasts = has_forecasts
            return gain

    def _settle(self, forecasts: Floats, awake: Any, outcome: object, passed_back: float | None) -> float | None:
        """Play a row of forecasts, and score the prediction that was made for it. None if a sum overflows."""
        scoring, row = self._scoring, row_key(forecasts)
        outcomes = np.array([checks.number(f"At step {self._game.steps + 1}, the outcome", outcome)])
        data = scoring.data(scoring.loss.gains(forecasts[np.newaxis], outcomes)[0], forecasts, outcomes)
        issued = earned = None
        if passed_back is not None:
            issued = checks.number("prediction", passed_back)
        elif (made := self._open.find(row)) and made.step < self._game.steps:
            issued = made.value
        if issued is not None:
            earned = checks.number("Its gain", scoring.loss.gains(np.array([[issued]]), outcomes).item())
        if (gain := self._game.update(*data, awake, scoring.game)) is None:
            return None
        self._open.settle(row, None if passed_back is None else issued)
        if earned is None:
            return gain
        # As in a batch run, the wait lies outside the theorem.
        self._game.lineup.accounts()[0][[GAIN, ALLOWANCE]] += earned - gain, gain - earned
        return earned

    def _mask(self, names: Iterable[object]) -> Any:
        if isinstance(names, pd.Series) and names.dtype == bool and not self._is_positional(names):
            names = names.index[names]
        if not np.iterable(names):
            raise InputError(f"awake must list the experts' names, or True or False for each, not {names!r}.")
        listed = [names] if isinstance(names, str) else list(names)
        if len(listed) == len(self._names) and all(isinstance(each, bool | np.bool_) for each in listed):
            return self._someone(np.array(listed))
        given = set(map(str, listed))
        if unknown := given.difference(self._names):
            raise InputError(f"No expert is named {min(unknown)!r}. They are {self._names[:30]}, and `add` adds one.")
        return self._someone(np.array([name in given for name in self._names]))

    def _someone(self, awake: Any) -> Any:
        if not awake.any():
            raise InputError(f"Nobody is awake at step {self._game.steps + 1}. Give one expert, or skip the step.")
        return None if awake.all() else awake

    def _checked(self, numbers: Any, what: str) -> tuple[Floats, Any]:
        """The numbers in the experts' order, with NaN for a sleeper, and who is awake, or None if all are."""
        named = None
        if not isinstance(numbers, (np.ndarray, list)):
            numbers, named = self._in_order(numbers)
        is_array = isinstance(numbers, np.ndarray)
        is_floats = numbers.dtype == np.float64 if is_array else set(map(type, numbers)) == {float}
        values = np.asarray(numbers, dtype=None if is_floats else object)
        if values.shape != (len(self._names),):
            raise InputError(f"Give {len(self._names)} {what}s, one for each expert, not shape {values.shape}.")
        if is_floats and math.isfinite(sum(values.tolist())):
            return values, None
        place, awake = f"At step {self._game.steps + 1}, the {what} of", ~pd.isna(values)
        if what == "gain" and self._missing == "refuse" and (gaps := ~awake & (True if named is None else named)).any():
            raise InputError(f"{place} {self._names[int(np.argmax(gaps))]!r} is missing (NaN). {ASLEEP_REMEDY}")
        cells = zip(self._names, values.tolist(), awake, strict=True)
        checked = [checks.number(f"{place} {name!r}", value) if is_awake else np.nan for name, value, is_awake in cells]
        return np.array(checked), self._someone(awake)

    def _in_order(self, numbers: Any) -> tuple[Any, Any]:
        if not isinstance(numbers, Mapping | pd.Series) or (
            isinstance(numbers, pd.Series) and self._is_positional(numbers)
        ):
            return numbers.to_numpy() if isinstance(numbers, pd.Series) else np.asarray(numbers, dtype=object), None
        by_name = dict(zip(distinct_names(numbers.keys()), (value for _, value in numbers.items()), strict=True))
        named = None if by_name.keys() == set(self._names) else self._mask(by_name)
        return [by_name.get(name, np.nan) for name in self._names], named

    def _is_positional(self, numbers: pd.Series) -> bool:
        return numbers.index.equals(pd.RangeIndex(len(self._names)))

    def _progress(self) -> dict[str, Any]:
        lineup, steps = self._game.lineup, self._game.steps
        tally, totals, regrets, learned = lineup.accounts()
        return {
            "state": lineup.state,
            "joined": lineup.columns,
            "keeps_bound": lineup.keeps_bound,
            "has_forecasts": self._has_forecasts,
            "totals": totals,
            "regrets": regrets,
            "learned": learned,
            "steps": steps,
            **{key: tally[place] if steps or key != "regret_bound" else None for key, place in _TALLIED.items()},
        }

    def _state(self) -> dict[str, Any]:
        return self._progress() | {"predictions": self._open.saved()}

    def _resume(self, progress: dict[str, Any]) -> bool:
        """Whether the progress fits the learner."""
        # Format 1 knows no sleepers and no forecasts, and counts the allowance in the regrets.
        progress = {"allowance": 0.0, "joined": range(len(self._names)), "learned": progress["regrets"]} | progress
        self._has_forecasts = progress.get("has_forecasts", False)
        game = self._scoring.game if self._has_forecasts else TABLE
        lineup = Lineup.of(self._player, game, np.array(progress["joined"], np.int64))
        tally, *accounts = lineup.accounts()
        for key, array in zip(("state", "totals", "regrets", "learned"), (lineup.state, *accounts), strict=True):
            if len(progress[key]) != len(array):
                return False
            array[:] = progress[key]
        tally[list(_TALLIED.values())] = np.array([progress[key] for key in _TALLIED], float)
        self._game.seat(replace(lineup, keeps_bound=progress.get("keeps_bound", True)))
        self._game.steps = progress["steps"]
        saved = progress.get("predictions")
        self._open = OpenPredictions.restored(saved) if saved else OpenPredictions()
        return True

    def summary(self) -> dict[str, Any]:
        """The figures so far, under the keys of a batch run's summary.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> gain = online.update([1, 3])
        >>> online.summary()["regret"]
        1.0
        """
        with self._lock:
            progress, names = outputs.strict(self._progress()), self._names
        totals = sorted(zip(progress["joined"], progress["totals"], strict=True))
        joined = {names[column]: total for column, total in totals}
        figures = {
            "learner": self._player.learner.spec,
            "mode": self._player.mode,
            "seed": self._player.seed,
            "experts": dict.fromkeys(names, progress["gain"] + progress["allowance"]) | joined,
            "best_expert": max(joined, key=joined.__getitem__),
            "best_gain": max(joined.values()),
            "regret": max(progress["regrets"]) + progress["allowance"],
            **{key: progress[key] for key in ("steps", "gain", "regret_bound", "volume")},
        }
        if progress["has_forecasts"]:
            figures |= {"loss": self._scoring.loss.spec, "mean_loss": -progress["gain"] / progress["steps"]}
        return figures

    def save(self, path: outputs.PathLike) -> None:
        """Write the state as JSON.

        path: the file. It is replaced whole, and only if it is a saved learner.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> online.save("learner.json")
        """
        player, loss = self._player, self._scoring.loss
        saved = {"learner": player.learner.spec, "built_in": player.learner.is_built_in}
        saved |= {"mode": player.mode, "seed": player.seed, "missing": self._missing}
        saved |= {"loss": loss.spec, "own_loss": loss.parts if isinstance(loss, OwnLoss) else []}
        with self._lock:
            game = {"gradient": self._scoring.gradient, "experts": self._names, "progress": self._state()}
            _write_state(path, saved | game)

    @classmethod
    def load(
        cls,
        path: outputs.PathLike,
        learner: Learner | None = None,
        *,
        loss: LossFunction | None = None,
        gradient: LossFunction | None = None,
    ) -> Self:
        """Go on from a saved file.

        path: a file that `save` wrote.
        learner, loss, gradient: those that were your own code. A file never runs code, so pass them again.

        >>> import leaderlab as ll
        >>> online = ll.Online("ftl", ["a", "b"])
        >>> gain = online.update([1, 3])
        >>> online.save("learner.json")
        >>> ll.Online.load("learner.json").weights().tolist()
        [0.0, 1.0]
        """
        saved: dict[str, Any] = {"missing": "refuse", "loss": "square", "own_loss": [], "gradient": True}
        saved |= _read_state(path)
        if learner is None and not saved["built_in"]:
            raise InputError(f"{path} was saved with your own learner {saved['learner']}. Pass it as learner=.")
        if [key for key, given in (("loss", loss), ("gradient", gradient)) if callable(given)] != saved["own_loss"]:
            remedy = " and ".join(f"{key}=" for key in saved["own_loss"]) or "no function for it"
            raise InputError(f"{path} was saved with the loss {saved['loss']}. Pass {remedy}, as you did then.")
        rule = built_in(saved["learner"]) if learner is None else as_learner(learner)
        settings = {key: saved[key] for key in ("mode", "seed", "missing")}
        settings |= {"loss": loss or saved["loss"], "gradient": gradient or saved["gradient"]}
        online = cls(rule, saved["experts"], **settings)
        if online._scoring.loss.spec != saved["loss"]:
            raise InputError(f"{path} was saved with the loss {saved['loss']}, not {online._scoring.loss.spec}.")
        if rule.spec != saved["learner"] or not online._resume(saved["progress"]):
            raise InputError(f"{path} holds a state of {saved['learner']} that does not fit {rule.spec}.")
        return online

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            return self._player, self._names, self._missing, self._scoring, outputs.strict(self._state())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._player, self._names, self._missing, self._scoring, progress = state
        self._game, self._lock = LiveGame(self._player, len(self._names)), threading.RLock()
        self._resume(progress)
