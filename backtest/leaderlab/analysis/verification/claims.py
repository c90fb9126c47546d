"""What a claim is: a statement, the curves that test it, and a verdict. And all the verdicts together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from leaderlab.core import outputs
from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.text import amount, counted

HEADER = ("learner", "verdict", "closest call", "measured", "bound")
TERMS = (
    "“Best” is the best expert's total so far, and regret is how far the learner trails it. V is the game's volume: "
    "half the gap between the best and the worst gain of each step, summed. It measures how much there was to win or "
    "lose by choosing. Dividing by these keeps the figures readable as the gains grow.",
    "FPL, Follow the Perturbed Leader, follows the expert that leads once noise is added to the totals. IFPL, the "
    "infeasible FPL, does the same with the coming step's gains already known. Nobody can play it. The proof shows "
    "that IFPL stays close to the leader, and FPL close to IFPL. There, v is the leader's total counted from a "
    "small “start”, and μ is the size of the noise as a share of v.",
)
VERDICTS = PASS, FAIL, NOT_APPLICABLE = "pass", "fail", "not applicable"

Relation = Literal["≤", "≥", "="]

_RELATIVE_ROUNDING = 1e-9


@dataclass(frozen=True)
class Statement:
    name: str
    topic: str
    text: str
    figure: str
    """What is measured."""
    relation: Relation
    limit: str
    """What it is held against."""

    @property
    def formula(self) -> str:
        return f"{self.figure} {self.relation} {self.limit}"

    def judge(self, learner: str | None, curves: Iterable["Curve"], otherwise: str = "") -> "Claim":
        """The claim on these curves. If they have no point to test, it does not apply, and `otherwise` says why."""
        tested = [curve for curve in curves if len(curve.steps)]
        if not tested:
            return Claim(self, learner, NOT_APPLICABLE, note=otherwise)
        curve = min(tested, key=lambda each: each.margins(self.relation).min())
        margins = curve.margins(self.relation)
        place = int(np.argmin(margins))
        return Claim(
            self,
            learner,
            PASS if margins[place] >= 0 else FAIL,
            measured=float(curve.measured[place]),
            bound=float(curve.bound[place]),
            step=int(curve.steps[place]),
            last=float(curve.measured[-1]),
            curve=curve,
            steps_checked=sum(len(each.steps) for each in tested),
        )


class Curve:
    """A figure and its bound at the steps of one game `where` a statement speaks of them."""

    def __init__(
        self, game: str, measured: Floats, bound: Floats | float, where: Any = True, rounding: Floats | float = 1e-300
    ) -> None:
        """`rounding` is what floating point may add to `measured`, beyond a billionth of the bound."""
        kept = np.flatnonzero(np.broadcast_to(where, measured.shape))
        self.game = game
        self.steps: Ints = kept + 1
        self.measured: Floats = measured[kept]
        self.bound: Floats = np.broadcast_to(bound, measured.shape)[kept]
        self._rounding: Floats = np.broadcast_to(rounding, measured.shape)[kept]

    def margins(self, relation: Relation) -> Floats:
        """The room that is left at each step, as a share of the bound. Negative where the statement fails."""
        excess = self.measured - self.bound
        room = {"≤": -excess, "≥": excess, "=": -np.abs(excess)}[relation]
        size = np.abs(self.bound)
        with np.errstate(over="ignore"):
            margins = (room + self._rounding + _RELATIVE_ROUNDING * size) / (size + self._rounding)
        return np.where(np.isnan(margins), -np.inf, margins)


@dataclass(frozen=True)
class Claim:
    """A statement tried on one learner. The figures are those of its closest call, or of its worst breach."""

    statement: Statement
    learner: str | None
    verdict: str
    measured: float | None = None
    bound: float | None = None
    step: int | None = None
    last: float | None = None
    """The measured figure at the end of that game."""
    curve: Curve | None = None
    steps_checked: int = 0
    note: str = ""

    @property
    def name(self) -> str:
        return self.statement.name

    def figures(self) -> dict[str, Any]:
        return {
            "claim": self.name,
            "learner": self.learner,
            "verdict": self.verdict,
            "measured": self.measured,
            "bound": self.bound,
            "game": self.curve and self.curve.game,
            "step": self.step,
            "last": self.last,
            "steps_checked": self.steps_checked,
            "formula": self.statement.formula,
            "note": self.note or None,
        }


@dataclass(frozen=True, repr=False)
class Verdicts:
    claims: tuple[Claim, ...]
    learners: tuple[str, ...]
    seed: int

    @property
    def ok(self) -> bool:
        """Whether no claim failed. One that does not apply neither passes nor fails."""
        return self.count(FAIL) == 0

    def count(self, verdict: str) -> int:
        """The number of claims with this verdict.

        verdict: "pass", "fail" or "n/a".

        >>> import leaderlab as ll
        >>> checked = ll.verify("uniform")
        >>> checked.count("fail")
        0
        """
        return sum(claim.verdict == verdict for claim in self.claims)

    def _by_statement(self) -> dict[Statement, list[Claim]]:
        groups: dict[Statement, list[Claim]] = {}
        for claim in self.claims:
            groups.setdefault(claim.statement, []).append(claim)
        return groups

    def _counts(self) -> dict[Statement, list[str]]:
        """Of each of VERDICTS."""
        found = {statement: [claim.verdict for claim in claims] for statement, claims in self._by_statement().items()}
        return {statement: [str(own.count(verdict)) for verdict in VERDICTS] for statement, own in found.items()}

    def table(self) -> pd.DataFrame:
        """A row for each claim, as in claims.csv.

        >>> import leaderlab as ll
        >>> checked = ll.verify("uniform")
        >>> set(checked.table()["learner"])
        {'uniform'}
        """
        rows = pd.DataFrame([claim.figures() for claim in self.claims])
        return rows.astype({"measured": float, "bound": float, "last": float, "step": "Int64"})

    def summary(self) -> dict[str, Any]:
        """The verdicts, as `--json` prints them.

        >>> import leaderlab as ll
        >>> checked = ll.verify("uniform")
        >>> checked.summary()["failed"]
        0
        """
        figures = {
            "ok": self.ok,
            "passed": self.count(PASS),
            "failed": self.count(FAIL),
            "not_applicable": self.count(NOT_APPLICABLE),
            "learners": self.learners,
            "seed": self.seed,
            "claims": [claim.figures() for claim in self.claims],
        }
        return dict(outputs.strict(figures))

    def _tally(self) -> str:
        return (
            f"{counted(len(self.claims), 'claim')}: {self.count(PASS)} passed, {self.count(FAIL)} failed, "
            f"{self.count(NOT_APPLICABLE)} did not apply."
        )

    def __repr__(self) -> str:
        return f"<Verification of {self._tally()}>"


def cells(claim: Claim) -> tuple[str, ...]:
    """A claim in words, under `HEADER`."""
    learner, verdict = claim.learner or "any", claim.verdict.upper() if claim.verdict == FAIL else claim.verdict
    if claim.curve is None:
        return learner, verdict, claim.note, "", ""
    place = f"{claim.curve.game}, step {claim.step:,}"
    return learner, verdict, place, *map(amount, (claim.measured, claim.bound))
