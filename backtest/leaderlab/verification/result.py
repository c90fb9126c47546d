"""The claims that were tried, and their verdicts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from leaderlab import outputs
from leaderlab.text import amount, counted
from leaderlab.verification.claims import FAIL, NOT_APPLICABLE, PASS, Claim, Statement

HEADER = ("learner", "verdict", "closest call", "measured", "bound", "at the end")


@dataclass(frozen=True, repr=False)
class Verification:
    claims: tuple[Claim, ...]
    learners: tuple[str, ...]
    seed: int

    @property
    def ok(self) -> bool:
        """Whether no claim failed. One that does not apply neither passes nor fails."""
        return self.count(FAIL) == 0

    def count(self, verdict: str) -> int:
        return sum(claim.verdict == verdict for claim in self.claims)

    def by_statement(self) -> dict[Statement, list[Claim]]:
        groups: dict[Statement, list[Claim]] = {}
        for claim in self.claims:
            groups.setdefault(claim.statement, []).append(claim)
        return groups

    def table(self) -> pd.DataFrame:
        """A row for each claim, as in claims.csv."""
        rows = pd.DataFrame([claim.figures() for claim in self.claims])
        return rows.astype({"measured": float, "bound": float, "last": float, "step": "Int64"})

    def summary(self) -> dict[str, Any]:
        """The verdicts, as `--json` prints them."""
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

    def tally(self) -> str:
        return (
            f"{counted(len(self.claims), 'claim')}: {self.count(PASS)} passed, {self.count(FAIL)} failed, "
            f"{self.count(NOT_APPLICABLE)} did not apply."
        )

    def report(self, path: outputs.PathLike) -> Path:
        """Write the PDF."""
        from leaderlab.report.verification import verification_pdf

        return outputs.write_file(path, verification_pdf(self))

    def __repr__(self) -> str:
        return f"<Verification of {self.tally()}>"


def cells(claim: Claim) -> tuple[str, ...]:
    """A claim in words, under `HEADER`."""
    learner, verdict = claim.learner or "any", claim.verdict.upper() if claim.verdict == FAIL else claim.verdict
    if claim.curve is None:
        return learner, verdict, claim.note, "", "", ""
    place = f"{claim.curve.game}, step {claim.step:,}"
    return learner, verdict, place, *map(amount, (claim.measured, claim.bound, claim.last))
