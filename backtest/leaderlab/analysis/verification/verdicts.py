"""The claims that were tried, and their verdicts."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from leaderlab.analysis.verification.claims import FAIL, NOT_APPLICABLE, PASS, Claim, Statement
from leaderlab.core import outputs
from leaderlab.core.text import amount, counted

VERDICTS = PASS, FAIL, NOT_APPLICABLE
HEADER = ("learner", "verdict", "closest call", "measured", "bound")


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
        """The claims, grouped by the statement that they test."""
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
        """The counts of the verdicts, in a sentence."""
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
