"""A simulated market's settings: with a path's number, all that its prices depend on.

Its Hurst exponent may change along the path: `0.7`, `0.7/0.3` in equal parts, or `0.7/0.3@0.25`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError

_FORMS = "Write a number such as 0.7, equal parts as 0.7/0.3, or each later part's start as 0.7/0.3@0.25."


@dataclass(frozen=True)
class Regime:
    hursts: tuple[float, ...]
    starts: tuple[float, ...] = ()
    """The share of the path that lies before each part but the first. Without them the parts are equal."""

    @classmethod
    def checked(cls, hurst: object) -> Self:
        if not isinstance(hurst, str):
            return cls((checks.number("hurst", hurst, above=0, below=1),))
        parts = [part.partition("@") for part in hurst.split("/")]
        try:
            hursts = [float(value) for value, _, _ in parts]
            starts = tuple(float(start) for _, at, start in parts if at)
        except ValueError:
            raise InputError(f"Cannot read the hurst {hurst!r}. {_FORMS}") from None
        if parts[0][1] or len(starts) not in (0, len(parts) - 1):
            raise InputError(f"In the hurst {hurst!r}, give a start to every part but the first, or to none. {_FORMS}")
        if not all(earlier < later for earlier, later in pairwise((0, *starts, 1))):
            raise InputError(f"In the hurst {hurst!r}, the starts must rise and lie between 0 and 1. {_FORMS}")
        return cls(tuple(checks.number("hurst", value, above=0, below=1) for value in hursts), starts)

    @property
    def label(self) -> float | str:
        if len(self.hursts) == 1:
            return self.hursts[0]
        starts = ["", *(f"@{start}" for start in self.starts)] if self.starts else [""] * len(self.hursts)
        return "/".join(f"{hurst}{start}" for hurst, start in zip(self.hursts, starts, strict=True))

    def parts(self, steps: int) -> list[tuple[float, range]]:
        starts = self.starts or [part / len(self.hursts) for part in range(1, len(self.hursts))]
        spans = [range(*ends) for ends in pairwise([0, *(round(start * steps) for start in starts), steps])]
        if not all(spans):
            raise InputError(f"A part of the hurst {self.label} gets none of the {steps:,} steps. Use more steps.")
        return list(zip(self.hursts, spans, strict=True))

    def step_deviation(self, steps: int) -> float:
        """The one step size with which the whole path has variance 1. The parts are independent."""
        return float(sum(len(span) ** (2 * hurst) for hurst, span in self.parts(steps)) ** -0.5)


START_PRICE = 100.0
MAX_VOLATILITY = 20
FORMULAS = {
    "geometric": "100·exp(σ·B)",
    "arithmetic": "100·(1 + σ·B)",
    "driftless": "100·exp(σ·B − σ²·Var B/2)",
}


@dataclass(frozen=True)
class Market:
    regime: Regime
    steps: int
    seed: int
    kind: str
    volatility: float
    generator: str

    @classmethod
    def checked(
        cls, hurst: object, steps: int, seed: object, market: object, volatility: object, generator: object
    ) -> Self:
        regime = Regime.checked(hurst)
        regime.parts(steps)
        return cls(
            regime,
            steps,
            checks.seed_or_fresh(seed),
            checks.one_of("market", market, FORMULAS),
            checks.number("volatility", volatility, above=0, below=MAX_VOLATILITY),
            checks.one_of("generator", generator, ("leaderlab", "fbm")),
        )

    def drag(self) -> Floats:
        """What each bar's log price gives up so that the mean price stays at its start. Zeros in other markets."""
        if self.kind != "driftless":
            return np.zeros(self.steps + 1)
        variances = [np.zeros(1)]
        for hurst, span in self.regime.parts(self.steps):
            variances.append(variances[-1][-1] + np.arange(1, len(span) + 1) ** (2 * hurst))
        return np.concatenate(variances) * float(self.volatility**2 / 2 / variances[-1][-1])

    def settings(self) -> dict[str, Any]:
        """Under the names that `simulate` and the command line use."""
        return {
            "hurst": self.regime.label,
            "steps": self.steps,
            "seed": self.seed,
            "market": self.kind,
            "volatility": self.volatility,
        }
