"""What a run or an account records about its experts, and the command-line words for them."""

from dataclasses import dataclass
from typing import Self

from leaderlab.experts import Expert, as_pool
from leaderlab.experts.lookahead import LookAheadCheck
from leaderlab.markets import provenance
from leaderlab.markets.extras import Extras


@dataclass(frozen=True)
class Disclosures:
    """What a backtest records that does not change its trades."""

    allow_lookahead: bool
    pool: str | None
    lookahead: dict[str, LookAheadCheck]
    """What the check found for each of the user's own experts."""
    extra_files: dict[str, str | None]
    same_bar: tuple[str, ...]
    capital: float | None = None
    periods_per_year: float | None = None

    @classmethod
    def of(cls, allow_lookahead: bool, pool: str | None, found: dict[str, LookAheadCheck], extras: Extras) -> Self:
        files = {name: provenance.file_of(series) for name, series in extras.series.items()}
        return cls(allow_lookahead, pool, found, files, extras.same_bar)

    @property
    def unchecked(self) -> list[str]:
        return [name for name, check in self.lookahead.items() if not check.checked]

    @property
    def reasons(self) -> dict[str, str]:
        return {name: check.reason for name, check in self.lookahead.items() if check.reason}


def expert_options(experts: dict[str, Expert], told: Disclosures) -> list[str] | None:
    """The command-line words for the experts and what they read, if there are such."""
    pool = told.pool or ("pair" if list(experts) == list(as_pool()) else None)
    listed = [expert.argument for expert in experts.values()][len(as_pool([], pool)) if pool else 0 :]
    if None in (*listed, *told.extra_files.values()) or any(name != each.spec for name, each in experts.items()):
        return None
    return [
        *([f"--pool={told.pool}"] if told.pool else []),
        *(f"--expert={argument}" for argument in listed),
        *(f"--with={name}={file}" for name, file in told.extra_files.items()),
        *(f"--same-bar={name}" for name in told.same_bar),
        *(["--allow-lookahead"] if told.allow_lookahead else []),
    ]
