"""The promises that every learner keeps, as one check that users can run on their own."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.errors import ContractError, InputError
from leaderlab.game.online import Online
from leaderlab.game.result import Game
from leaderlab.game.tables import play
from leaderlab.learners import Learner, as_learner

_STEPS = 120


def check_learner(learner: str | Learner | type[Learner]) -> None:
    """Raise ContractError, naming the promise and the game, unless the learner keeps every promise."""
    rule = as_learner(learner)
    for name, gains in _games():
        try:
            broken = next(_broken_promises(rule, gains), None)
        except InputError as error:
            raise ContractError(f"On {name}: {error}") from error
        if broken:
            raise ContractError(f"On {name}, {rule.spec} {broken}.")


def _games() -> Iterator[tuple[str, Floats]]:
    generator = np.random.default_rng(0)

    def normal(experts: int) -> Floats:
        return generator.standard_normal((_STEPS, experts))

    yield "normal gains of 5 experts", normal(5)
    yield "a zero-sum pair", normal(1) * [1, -1]
    yield "one expert", normal(1)
    yield "tied experts", np.repeat(normal(1), 3, axis=1)
    yield "all-zero gains", np.zeros((_STEPS, 3))
    yield "gains of 0 or 1", (normal(4) > 1).astype(np.float64)
    yield "one steady winner", normal(3) + np.array([0, 0, 1])
    yield "a leader that changes at each step", np.vstack([[0.5, 0], np.tile([[0, 1], [1, 0]], (_STEPS // 2, 1))])
    yield "Cauchy gains", generator.standard_cauchy((_STEPS, 4))
    yield "gains that grow by half at each step", normal(3) * 1.5 ** np.arange(_STEPS)[:, np.newaxis]
    yield "gains of about 1e-100", normal(3) * 1e-100
    yield "gains of about 1e100", normal(3) * 1e100


def _broken_promises(rule: Learner, gains: Floats) -> Iterator[str]:
    game = play(gains, rule)
    weights = game.weights.to_numpy()
    if not (weights.min() >= 0 and np.abs(weights.sum(axis=1) - 1).max() <= 1e-9):
        yield "gives weights that are not non-negative with a sum of 1"
    if game.summary()["bound_held"] is False:
        yield f"passes its own regret bound at step {np.argmax(game.scores.breaches() > 0) + 1}"
    if (lost := np.diff(np.isnan(game.scores.regret_bound).astype(int)) > 0).any():
        yield f"gives a regret bound at step {np.argmax(lost) + 1}, and no finite one at the next"
    if not np.array_equal(_step_by_step(rule, gains), weights):
        yield "plays differently when saved and loaded halfway: keep all that it remembers in `state`"
    if rule.scale_free and not all(_agree(play(gains * unit, rule), weights) for unit in (1e-50, 3.0, 1e50)):
        yield "claims to be scale_free, but its weights change with the unit of the gains"
    shifts = np.ptp(gains, axis=1, keepdims=True) * (np.arange(len(gains)) % 5 - 2)[:, np.newaxis]
    if rule.shift_free and not _agree(play(gains + shifts, rule), weights):
        yield "claims to be shift_free, but its weights change when a step's gains all move together"


def _agree(game: Game, weights: Floats) -> bool:
    return bool(np.allclose(game.weights, weights, rtol=0, atol=1e-7))


def _step_by_step(rule: Learner, gains: Floats) -> Floats:
    """Halfway it is saved, the same object plays another game, and it is loaded again."""
    online, weights = Online(rule, gains.shape[1]), np.empty_like(gains)
    for step, row in enumerate(gains):
        if step == len(gains) // 2:
            with tempfile.TemporaryDirectory() as folder:
                online.save(Path(folder, "state.json"))
                play(-gains[:7], rule)
                online = Online.load(Path(folder, "state.json"), rule)
        weights[step] = online.weights()
        online.update(row)
    return weights
