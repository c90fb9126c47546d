"""A simulated market's settings: with a path's number, all that its prices depend on."""

from dataclasses import dataclass
from typing import Any, Self

from leaderlab import checks
from leaderlab.markets.regime import Regime

START_PRICE = 100.0
MAX_VOLATILITY = 20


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
            checks.one_of("market", market, ("geometric", "arithmetic")),
            checks.number("volatility", volatility, above=0, below=MAX_VOLATILITY),
            checks.one_of("generator", generator, ("leaderlab", "fbm")),
        )

    def settings(self) -> dict[str, Any]:
        """Under the names that `simulate` and the command line use."""
        return {
            "hurst": self.regime.label,
            "steps": self.steps,
            "seed": self.seed,
            "market": self.kind,
            "volatility": self.volatility,
        }
