"""A study's checked settings, in plain values that go into a file or to a cluster as they are."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from leaderlab import checks, user_code
from leaderlab.errors import InputError
from leaderlab.experts import as_pool
from leaderlab.game.result import Player
from leaderlab.inputs import check_size
from leaderlab.learners import LEARNERS, as_learner, built_in
from leaderlab.limits import MAX_STUDY_CELLS, MAX_STUDY_ROWS, MAX_STUDY_STEPS
from leaderlab.markets.market import Market
from leaderlab.markets.regime import Regime
from leaderlab.specs import Specified, expand
from leaderlab.trading.costs import Costs
from leaderlab.trading.pipeline import Setup, place_orders


@dataclass(frozen=True)
class Plan:
    hurst: tuple[float | str, ...]
    paths: int
    steps: int
    learners: tuple[str, ...]
    seed: int
    fees: tuple[float, ...]
    slippage: float
    experts: tuple[str, ...] | None
    pool: str | None
    stake: float | None
    market: str
    volatility: float
    generator: str

    @classmethod
    def checked(
        cls,
        hurst: object = (0.3, 0.5, 0.7),
        paths: object = 1000,
        steps: object = 2520,
        learners: object = "fpl",
        seed: object = None,
        fees: object = 0.0,
        slippage: object = 0.0,
        experts: object = None,
        pool: str | None = None,
        stake: object = None,
        market: object = "geometric",
        volatility: object = 0.3,
        generator: object = "leaderlab",
    ) -> Self:
        steps, seed = checks.whole("steps", steps, 1, MAX_STUDY_STEPS), checks.seed_or_fresh(seed)
        hursts = _listed("hurst", hurst.split(",") if isinstance(hurst, str) else hurst)
        markets = [Market.checked(each, steps, seed, market, volatility, generator) for each in hursts]
        costs = [Costs.checked(each, slippage) for each in _listed("fees", fees)]
        plan = cls(
            _distinct("hurst", (each.regime.label for each in markets)),
            checks.whole("paths", paths, 1, MAX_STUDY_ROWS),
            steps,
            _distinct("learner", (spec for each in _listed("learners", learners) for spec in _learner_specs(each))),
            seed,
            _distinct("fees", (each.fees for each in costs)),
            costs[0].slippage,
            None if experts is None else _expert_specs(experts, pool),
            pool,
            None if stake is None else checks.number("stake", stake, above=0),
            markets[0].kind,
            markets[0].volatility,
            markets[0].generator,
        )
        plan._check_whole()
        return plan

    def _check_whole(self) -> None:
        cells = len(self.hurst) * len(self.learners) * len(self.fees)
        for what, size, limit in (
            ("cells (Hurst values × learners × fees)", cells, MAX_STUDY_CELLS),
            ("rows (cells × paths)", cells * self.paths, MAX_STUDY_ROWS),
        ):
            if size > limit:
                raise InputError(f"{size:,} {what} are past the limit of {limit:,}. Split the study.")
        if self.stake is not None and self.market == "arithmetic":
            raise InputError(
                "A stake needs positive prices, and arithmetic paths can cross 0. Use the geometric market."
            )
        check_size(self.steps, len(self.setups()[0].pool))
        self.steps_played()

    def markets(self) -> list[Market]:
        terms = self.steps, self.seed, self.market, self.volatility, self.generator
        return [Market(Regime.checked(hurst), *terms) for hurst in self.hurst]

    def setups(self) -> list[Setup]:
        """One for each learner and, within it, each fee."""
        pool = as_pool(self.experts, self.pool)
        return [
            Setup(pool, Player(built_in(spec), "mix", None), Costs(fees, self.slippage), self.stake)
            for spec, fees in product(self.learners, self.fees)
        ]

    def cells(self) -> list[tuple[float | str, str, float]]:
        return list(product(self.hurst, self.learners, self.fees))

    def steps_played(self) -> int:
        """The steps after the experts' warm-up, which is the same on any prices."""
        prices = np.linspace(1.0, 2.0, self.steps + 1)
        return self.steps - place_orders(prices, pd.RangeIndex(len(prices)), self.setups()[0]).first_fill

    def command(self) -> str:
        grid = {"hurst": ",".join(map(str, self.hurst)), "paths": self.paths, "fees": ",".join(map(str, self.fees))}
        return self._command("study", grid, self.learners)

    def replay(self, hurst: float | str, learner: str, fees: float, path: int) -> str:
        """The command that opens one path of one cell, with a full report."""
        return self._command("run", {"hurst": hurst, "path": path, "fees": fees}, [learner])

    def _command(self, name: str, leading: dict[str, Any], learners: Iterable[str]) -> str:
        shared = ("steps", "seed", "market", "volatility", "generator", "pool", "stake", "slippage")
        values = leading | {key: getattr(self, key) for key in shared}
        words = [f"--{key}={value}" for key, value in values.items() if value is not None]
        words += [f"--expert={spec}" for spec in self.experts or ()] + [f"--learner={spec}" for spec in learners]
        return shlex.join(["leaderlab", name, *words])


def _listed(name: str, values: Any) -> list[Any]:
    if not (found := list(values) if is_list_like(values) else [values]):
        raise InputError(f"The list of {name} is empty. Give at least one value.")
    return found


def _distinct(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    found = pd.Index(list(values), dtype=object)
    if found.has_duplicates:
        raise InputError(f"The grid has the {name} {found[found.duplicated()][0]} twice. List each once.")
    return tuple(found)


def _learner_specs(learner: object) -> list[str]:
    if isinstance(learner, str) and not user_code.file_and_name(learner):
        return [each.spec for each in expand(learner, "learner", LEARNERS)]
    return [_spec(as_learner(learner))]


def _expert_specs(experts: object, pool: str | None) -> tuple[str, ...]:
    """Of the experts that follow the ready pool."""
    found = list(as_pool(experts, pool).values())
    return tuple(map(_spec, found[len(as_pool([], pool)) if pool else 0 :]))


def _spec(rule: Specified) -> str:
    if not rule.is_built_in:
        raise InputError(
            f"A study takes only built-in learners and experts, and {rule.spec!r} is your own. "
            "Backtest it on the study's paths instead: simulate(..., path=K), or `leaderlab run --path K`."
        )
    return rule.spec
