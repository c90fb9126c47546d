"""A study's checked settings. All but a user's own code are plain values, which go into a file as they are."""

import hashlib
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from leaderlab.core import checks, outputs, user_code
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STUDY_CELLS, MAX_STUDY_ROWS, MAX_STUDY_STEPS
from leaderlab.core.specs import Specified, expand
from leaderlab.engine.run import Player
from leaderlab.engine.tables import play_table
from leaderlab.engine.trades import Orders, place_orders
from leaderlab.engine.trading import Costs, Strategy
from leaderlab.experts import PREFIX, Expert, as_pool
from leaderlab.experts.built_in import Momentum
from leaderlab.experts.exits import bare
from leaderlab.experts.lookahead import LookAheadCheck, check_pool
from leaderlab.learners import LEARNERS, OWN_NAMES, Learner, as_learner, built_in
from leaderlab.markets.bars import Bars
from leaderlab.markets.building import as_prices
from leaderlab.markets.fbm.market import MAX_VOLATILITY, START_PRICE, Market, Regime
from leaderlab.markets.fbm.prices import price_tables
from leaderlab.markets.inputs import check_size
from leaderlab.stats.hurst import estimate_hurst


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
    code: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each learner or expert of the user's, the hash of its "code", and that of any "file"."""
    files: dict[str, Path] = field(default_factory=dict, compare=False)
    """Where those files are."""
    own_learners: dict[str, Learner] = field(default_factory=dict, compare=False)
    own_experts: dict[str, tuple[str, Expert]] = field(default_factory=dict, compare=False)
    """Each with its name in the pool."""

    @classmethod
    def stored(cls, settings: Mapping[str, Any], files: dict[str, Path]) -> Self:
        """From a study's folder. A user's code is not run, and so such a plan can be compared but not played."""
        if "code" not in settings:
            if any(user_code.file_and_name(spec) for spec in (*settings["learners"], *(settings["experts"] or ()))):
                raise ValueError("a file with no hash")
            return cls.checked(**settings)
        plain: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()
        }
        plain["code"] = {label: dict(hashes) for label, hashes in settings["code"].items()}
        # Release 0.2 kept each file's whole path among its hashes.
        paths = {label: Path(hashes.pop("path")) for label, hashes in plain["code"].items() if "path" in hashes}
        return cls(**plain, files=paths | files)

    def settings(self) -> dict[str, Any]:
        found = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return {key: value for key, value in found.items() if key != "code" or value}

    @classmethod
    @user_code.each_file_once()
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
        rules = [rule for each in _listed("learners", learners) for rule in _learners(each)]
        labels, own_experts = _beyond_pool(experts, pool)
        own_learners = {rule.argument or rule.spec: rule for rule in rules if not rule.is_built_in}
        own: dict[str, Specified] = {**own_learners, **{label: expert for label, (_, expert) in own_experts.items()}}
        plan = cls(
            _distinct("hurst", (each.regime.label for each in markets)),
            checks.whole("paths", paths, 1, MAX_STUDY_ROWS),
            steps,
            _distinct("learner", (rule.argument or rule.spec for rule in rules)),
            seed,
            _distinct("fees", (each.fees for each in costs)),
            costs[0].slippage,
            None if experts is None else _distinct("expert", labels),
            pool,
            None if stake is None else checks.number("stake", stake, above=0),
            markets[0].kind,
            markets[0].volatility,
            markets[0].generator,
            files={label: rule.file for label, rule in own.items() if rule.file},
            own_learners=own_learners,
            own_experts=own_experts,
        )
        plan._check_whole()
        plan.code.update(plan._hash_code())
        return plan

    def _hash_code(self) -> dict[str, dict[str, str]]:
        pool, code = self.strategy.pool, {}
        for label, rule in self.own_learners.items():
            trial = play_table(Player(rule), np.random.default_rng(0).normal(size=(min(self.steps, 500), len(pool))))
            code[label] = _hashes(rule, type(rule), trial.weights)
        for label, (name, expert) in self.own_experts.items():
            code[label] = _hashes(expert, expert.source, self.first_orders.by_expert[list(pool).index(name)])
        return code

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
        check_size(self.steps, len(self.strategy.pool))
        self.steps_played()

    def markets(self) -> list[Market]:
        terms = self.steps, self.seed, self.market, self.volatility, self.generator
        return [Market(Regime.checked(hurst), *terms) for hurst in self.hurst]

    def resumed_with(self, given: Mapping[str, Any], place: Path, is_same_software: bool) -> Self:
        """This stored plan, ready to play. It must agree with the settings and the code that are `given` again.

        The hash of unchanged code differs from one Python or leaderlab to another. That of its file does not.
        """
        specs = {}
        for label, hashes in self.code.items():
            if (kind := "learners" if label in self.learners else "experts") in given:
                continue
            if "file" not in hashes:
                raise InputError(f"The study in {place} has your own {label!r}. Pass {kind}= again, in Python.")
            specs[label] = _unchanged_file(label, hashes["file"], self.files[label], place)
        stored = {key: value for key, value in self.settings().items() if key != "code"}
        code: dict[str, Any] = {
            key: [specs.get(each, each) for each in stored[key]] for key in ("learners", "experts") if stored[key]
        }
        plan = self.checked(**stored | code | dict(given))._with_files_of(self)
        for key, value in stored.items():
            if (new := getattr(plan, key)) != value:
                raise InputError(
                    f"The study in {place} has {key} {outputs.strict(value)}, not {outputs.strict(new)}. "
                    "Resume it with no settings, or start a new study."
                )
        for label, kind in product(self.code | plan.code, ("file", "code") if is_same_software else ("file",)):
            if label not in self.code or self.code[label].get(kind) != plan.code.get(label, {}).get(kind):
                raise _changed(label, place)
        return plan

    def _with_files_of(self, other: Self) -> Self:
        """A file's label depends on the current folder. It takes the label that it has in `other`."""
        known = {_in_its_file(label): label for label, hashes in other.code.items() if "file" in hashes}
        labels = {label: known.get(_in_its_file(label), label) for label in self.code if label not in other.code}

        def named(label: str) -> str:
            return labels.get(label, label)

        return replace(
            self,
            learners=tuple(map(named, self.learners)),
            experts=self.experts and tuple(map(named, self.experts)),
            code={named(label): hashes for label, hashes in self.code.items()},
            files={named(label): file for label, file in self.files.items()},
            own_learners={named(label): rule for label, rule in self.own_learners.items()},
            own_experts={named(label): rule for label, rule in self.own_experts.items()},
        )

    @cached_property
    def rules(self) -> list[Learner]:
        return [self.own_learners.get(spec) or built_in(spec) for spec in self.learners]

    @cached_property
    def strategy(self) -> Strategy:
        """With the first learner, and no costs."""
        pool = as_pool(None, self.pool) if self.pool or self.experts is None else {}
        for label in self.experts or ():
            pool |= dict([self.own_experts[label]]) if label in self.own_experts else as_pool(label)
        return Strategy(pool, Player(self.rules[0]), Costs(), self.stake)

    @cached_property
    def tail(self) -> float:
        """The σ of the gains' lognormal tail, or 0 where Student's interval copes with it.

        A share's gain grows as the price, and momentum's, or for all we know a user's, as its square. A stake divides
        either by the price.
        """
        if self.market == "arithmetic" or self.volatility <= 0.5:
            return 0.0
        rules = (getattr(each, "inner", each) for each in map(bare, self.strategy.pool.values()))
        grows = any(isinstance(each, Momentum) or not each.is_built_in for each in rules)
        return self.volatility * (1 + grows - (self.stake is not None))

    def cells(self) -> list[tuple[float | str, str, float]]:
        return list(product(self.hurst, self.learners, self.fees))

    @cached_property
    def first_orders(self) -> Orders:
        """They settle the warm-up. That of built-in experts is the same on any prices."""
        closes = np.linspace(1.0, 2.0, self.steps + 1)
        if self.own_experts:
            closes = next(price_tables(self.markets()[0], range(1)))[0][:, 0].copy()
        return place_orders(Bars(pd.RangeIndex(len(closes), name="bar"), closes), self.strategy)

    def check_lookahead(self) -> dict[str, LookAheadCheck]:
        """Of the user's own experts, on the first path."""
        return check_pool(self.strategy.pool, self.first_orders.bars)

    def steps_played(self) -> int:
        return self.steps - self.first_orders.first_fill

    def command(self) -> str | None:
        grid = {"hurst": ",".join(map(str, self.hurst)), "paths": self.paths, "fees": ",".join(map(str, self.fees))}
        return self._command("study", grid, self.learners)

    def replay(self, hurst: float | str, learner: str, fees: float, path: int) -> str | None:
        """The command that opens one path of one cell, with a full report."""
        return self._command("run", {"hurst": hurst, "path": path, "fees": fees}, [learner])

    def _command(self, name: str, leading: dict[str, Any], learners: Iterable[str]) -> str | None:
        """None if a learner or an expert exists only in Python."""
        if any(label in self.code and "file" not in self.code[label] for label in (*learners, *(self.experts or ()))):
            return None
        shared = ("steps", "seed", "market", "volatility", "generator", "pool", "stake", "slippage")
        values = leading | {key: getattr(self, key) for key in shared}
        words = [f"--{key}={value}" for key, value in values.items() if value is not None]
        words += [f"--expert={spec}" for spec in self.experts or ()] + [f"--learner={spec}" for spec in learners]
        return shlex.join(["leaderlab", name, *words])


def _beyond_pool(experts: object, pool: str | None) -> tuple[list[str], dict[str, tuple[str, Expert]]]:
    """The labels of the experts that are added to the pool, and the user's own among them, with their names."""
    listed = list(as_pool(experts, pool).items())[len(as_pool([], pool)) if pool else 0 :]
    labels = [expert.argument or name for name, expert in listed]
    return labels, {label: named for label, named in zip(labels, listed, strict=True) if not named[1].is_built_in}


def _listed(name: str, values: Any) -> list[Any]:
    if not (found := list(values) if is_list_like(values) else [values]):
        raise InputError(f"The list of {name} is empty. Give at least one value.")
    return found


def _distinct(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    found = pd.Index(list(values), dtype=object)
    if found.has_duplicates:
        remedy = "List each once" + OWN_NAMES * (name == "learner")
        raise InputError(f"The grid has the {name} {found[found.duplicated()][0]} twice. {remedy}.")
    return tuple(found)


def _learners(learner: object) -> list[Learner]:
    if isinstance(learner, str) and not user_code.file_and_name(learner):
        return expand(learner, "learner", LEARNERS)
    return [as_learner(learner)]


def _file_hash(path: Path) -> str:
    return hashlib.sha256(user_code.read(path)).hexdigest()


def _hashes(rule: Specified, code: Any, played: Floats) -> dict[str, str]:
    """What it `played` stands for all that reading its code cannot show: data files, late imports and settings."""
    with np.errstate(over="ignore"):
        roughly = np.nan_to_num(played.astype(np.float32)) + 0  # other processors change the last digits
    hashes = {"code": user_code.fingerprint((rule.spec, code, roughly))}
    return hashes | {"file": _file_hash(rule.file)} if rule.file else hashes


def _in_its_file(label: str) -> tuple[int, str]:
    return label.count(PREFIX), label.removeprefix(PREFIX).rpartition("/")[2]


def _unchanged_file(label: str, digest: str, last_place: Path, study: Path) -> str:
    """The spec that loads a label's file, from where it was or from beside a study that has moved. None is run."""
    file, _, name = label.replace(PREFIX, "").rpartition(".py:")
    places = [last_place, *(folder / f"{file}.py" for folder in (Path.cwd(), *study.resolve().parents))]
    for path in filter(Path.is_file, places):
        if _file_hash(path) == digest:
            return PREFIX * label.count(PREFIX) + f"{path}:{name}"
    if any(map(Path.is_file, places)):
        raise _changed(label, study)
    raise InputError(f"The study in {study} needs {file}.py, which has moved. Name it again, as you did at the start.")


def _changed(label: str, place: object) -> InputError:
    return InputError(
        f"The code of {label!r} has changed since the study in {place} began, and its results must not mix. "
        "Put the code back, or start a new study."
    )


def settings_like(
    prices: Any, given: dict[str, Any], jumps: str = "refuse", values: str | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `given` settings with H, length, market and volatility from `prices`, and the estimate behind them."""
    if clashes := [key for key in ("hurst", "market", "volatility") if key in given]:
        raise InputError(f"like takes hurst, market and volatility from the prices. Leave out {' and '.join(clashes)}.")
    table = as_prices(prices, jumps, values)
    estimate = estimate_hurst(table.values[:, 0])
    steps = checks.whole("steps", given.get("steps", estimate["steps"]), 1, MAX_STUDY_STEPS)
    exponent, geometric = round(estimate["hurst"], 3), estimate["basis"] != "differences"
    volatility = estimate["step_volatility"] * steps**exponent / (1.0 if geometric else START_PRICE)
    if volatility >= MAX_VOLATILITY:
        raise InputError(
            f"These prices come to a volatility of {volatility:.3g} over the path, and the limit is {MAX_VOLATILITY}. "
            f"Use fewer steps{'' if geometric else ', or rescale the prices'}."
        )
    found = {
        "hurst": exponent,
        "steps": steps,
        "market": "driftless" if geometric else "arithmetic",
        "volatility": float(f"{volatility:.4g}"),
    }
    return given | found, {"source": table.origin[0]["source"], **estimate, "notes": table.origin[0]["notes"]}
