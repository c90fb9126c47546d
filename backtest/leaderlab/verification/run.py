"""`leaderlab.verify`: plays the games, and gathers the claims."""

from collections.abc import Sequence

from leaderlab import checks
from leaderlab.errors import InputError
from leaderlab.learners import LEARNERS, Learner, as_learner
from leaderlab.verification.adversary_claims import adversary_claims, ftl_claims
from leaderlab.verification.arena import Arena
from leaderlab.verification.bound_claims import bound_claims
from leaderlab.verification.identity_claims import identity_claims
from leaderlab.verification.paper_claims import paper_claims
from leaderlab.verification.poly_claims import poly_claims
from leaderlab.verification.result import Verification

# At its default μ = ½, the paper's learner escapes the ambush, and even weights would meet its limit of 1 − μ.
_BOLD_LEADER = "fpl-leader:mu=0.1"


def verify(learner: str | Learner | Sequence[str | Learner] | None = None, *, seed: int = 0) -> Verification:
    """Try the adversaries and theorems on a learner or a list of them. By default, on every built-in one.

    `seed` draws the random games. The claims are theorems, so they must hold for every seed.
    """
    seed = checks.seed_or_fresh(seed)
    learners = _by_label([*LEARNERS, _BOLD_LEADER] if learner is None else learner)
    arenas = [Arena(rule, label, seed) for label, rule in learners.items()]
    claims = [
        claim
        for topic in (ftl_claims, adversary_claims, bound_claims, paper_claims, poly_claims)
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
