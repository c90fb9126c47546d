"""Trying a learner: `verify` runs the theorems on it, and `check_learner` the promises that every learner keeps."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from leaderlab.analysis.verification.arena import Arena
from leaderlab.analysis.verification.claims import VERDICTS, Verdicts
from leaderlab.analysis.verification.game_claims import adversary_claims, bound_claims, ftl_claims, identity_claims
from leaderlab.analysis.verification.learner_claims import deviation_claims, even_claims, paper_claims, poly_claims
from leaderlab.api.online import Online
from leaderlab.api.shown import Front, Reported
from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import ContractError, InputError
from leaderlab.engine.run import Player, Run
from leaderlab.engine.tables import play_table
from leaderlab.learners import LEARNERS, Learner, as_learner
from leaderlab.report.document import Document, Lines, Table, Verdict

# At its default μ = ½, the paper's learner escapes the ambush, and even weights would meet its limit of 1 − μ.
_BOLD_LEADER = "fpl-leader:mu=0.1"


class Verification(Verdicts, Reported):
    """What `verify` returns: the claims that were tried, and their verdicts."""

    _title = "Verification"

    def _front(self) -> Front:
        table = Table([[statement.name, *counts] for statement, counts in self._counts().items()], ["Claim", *VERDICTS])
        return [Lines([", ".join(self.learners)]), table, Verdict([self._tally()])]

    def _document(self, progress: bool) -> Document:
        from leaderlab.report.verification import verification_pdf

        return verification_pdf(self)


def verify(learner: str | Learner | Sequence[str | Learner] | None = None, *, seed: int = 0) -> Verification:
    """Try the adversaries and the theorems on learners.

    learner: a spec, a `Learner`, or a list of them. By default, every built-in one.
    seed: draws the random games. The claims are theorems, so they must hold for every seed.

    >>> import leaderlab as ll
    >>> ll.verify("uniform").ok
    True
    """
    seed = checks.seed_or_fresh(seed)
    learners = _by_label([*LEARNERS, _BOLD_LEADER] if learner is None else learner)
    arenas = [Arena(rule, label, seed) for label, rule in learners.items()]
    claims = [
        claim
        for topic in (
            ftl_claims,
            adversary_claims,
            bound_claims,
            even_claims,
            paper_claims,
            deviation_claims,
            poly_claims,
        )
        for arena in arenas
        for claim in topic(arena)
    ]
    if learner is None:
        claims += identity_claims(seed)
    return Verification(tuple(claims), tuple(learners), seed)


def _by_label(given: object) -> dict[str, Learner]:
    learners: dict[str, Learner] = {}
    for learner in map(as_learner, given if isinstance(given, list | tuple) else [given]):
        label = learner.argument or learner.spec
        if label in learners:
            raise InputError(f"The learner {label} is given twice. Give it once, or give each its own name.")
        learners[label] = learner
    if not learners:
        raise InputError("The list of learners is empty. Name one, or give none to verify every built-in learner.")
    return learners


_STEPS = 120


def check_learner(learner: str | Learner | type[Learner]) -> None:
    """Raise ContractError, naming the promise and the game, unless the learner keeps every promise.

    learner: a spec, a `Learner`, or its class.

    >>> import leaderlab as ll
    >>> ll.check_learner("ftl")
    """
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
    yield "one steady winner", np.tile(normal(3), (5, 1)) + np.array([0, 0, 1])
    yield "a leader that changes at each step", np.vstack([[0.5, 0], np.tile([[0, 1], [1, 0]], (_STEPS // 2, 1))])
    yield "Cauchy gains", generator.standard_cauchy((_STEPS, 4))
    yield "gains that grow by half at each step", normal(3) * 1.5 ** np.arange(_STEPS)[:, np.newaxis]
    yield "gains of about 1e-100", normal(3) * 1e-100
    yield "gains of about 1e100", normal(3) * 1e100


def _broken_promises(rule: Learner, gains: Floats) -> Iterator[str]:
    def play(table: Floats) -> Run:
        if (run := play_table(Player(rule), table)).first_overflow() is not None:
            raise InputError("The sums overflow.")
        return run

    run = play(gains)
    weights = run.weights[:-1]
    if not (weights.min() >= 0 and np.abs(weights.sum(axis=1) - 1).max() <= 1e-9):
        yield "gives weights that are not non-negative with a sum of 1"
    if run.breach[-1] > 0:
        yield f"passes its own regret bound at step {np.argmax(run.breach > 0) + 1}"
    if (lost := np.diff(np.isnan(run.regret_bound).astype(int)) > 0).any():
        yield f"gives a regret bound at step {np.argmax(lost) + 1}, and no finite one at the next"
    if not np.array_equal(_step_by_step(rule, gains), weights):
        yield "plays differently when saved and loaded halfway: keep all that it remembers in `state`"
    if rule.scale_free and not all(_agree(play(gains * unit), weights) for unit in (1e-50, 3.0, 1e50)):
        yield "claims to be scale_free, but its weights change with the unit of the gains"
    shifts = np.ptp(gains, axis=1, keepdims=True) * (np.arange(len(gains)) % 5 - 2)[:, np.newaxis]
    if rule.shift_free and not _agree(play(gains + shifts), weights):
        yield "claims to be shift_free, but its weights change when a step's gains all move together"


def _agree(run: Run, weights: Floats) -> bool:
    return bool(np.allclose(run.weights[:-1], weights, rtol=0, atol=1e-7))


def _step_by_step(rule: Learner, gains: Floats) -> Floats:
    """Halfway it is saved, the same object plays another game, and it is loaded again."""
    online, weights = Online(rule, gains.shape[1]), np.empty_like(gains)
    for step, row in enumerate(gains):
        if step == len(gains) // 2:
            with tempfile.TemporaryDirectory() as folder:
                online.save(Path(folder, "state.json"))
                play_table(Player(rule), -gains[:7])
                online = Online.load(Path(folder, "state.json"), rule)
        weights[step] = online.weights()
        online.update(row)
    return weights
