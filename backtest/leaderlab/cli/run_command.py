"""Backtest a learner on a price file or, without one, on a simulated path."""

import argparse
from typing import TYPE_CHECKING, Any

from leaderlab.cli import file_options, game_options, output_options, rule_options
from leaderlab.core import checks
from leaderlab.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SIMULATION = ("hurst", "steps", "path", "generator", "market", "volatility", "method")
_TRADING = ("fees", "slippage", "stake", "delay", "capital", "periods_per_year", "allow_lookahead", "mode")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prices", nargs="?", metavar="PRICES.csv", help="a price file, or - for standard input")
    game_options.add(parser)

    group = parser.add_argument_group("experts and trading")
    rule_options.add(group, "momentum and contrarian")
    group.add_argument("--fees", type=float, default=0.0, help="a share of the value traded: 0.001 is 10 basis points")
    group.add_argument("--slippage", type=float, default=0.0, help="a share of the price")
    group.add_argument("--stake", type=float, metavar="AMOUNT", help="a position of 1 is this much money, not 1 share")
    group.add_argument("--delay", type=int, default=0, metavar="N", help="fill each order N bars late")
    group.add_argument("--capital", type=float, metavar="AMOUNT", help="give percentages, and detect ruin")
    game_options.add_luck(group)

    group = parser.add_argument_group("simulated prices")
    group.add_argument("--hurst", metavar="H", help="between 0 and 1, or a regime such as 0.7/0.3 (default: 0.7)")
    group.add_argument("--steps", type=int, help="default: 2520")
    group.add_argument("--market", help="geometric (the default), driftless or arithmetic")
    group.add_argument("--volatility", type=float, help="over the whole path (default: 0.3)")
    group.add_argument("--method", help="fbm's method: daviesharte (the default), hosking or cholesky")
    group.add_argument("--path", type=int, metavar="K", help="replay path K of the study with this --seed")
    group.add_argument("--generator", help="with --path, the generator that the study used")

    file_options.add(parser, prices=True)
    output_options.add(parser)


def run(options: argparse.Namespace) -> int:
    seed = checks.seed_or_fresh(options.seed)

    def play(learner: Any) -> Any:
        from leaderlab.api.backtest import backtest
        from leaderlab.engine.trading import Costs
        from leaderlab.experts import as_pool
        from leaderlab.markets.inputs import check_size

        Costs.checked(options.fees, options.slippage)  # before a large file is read
        experts, pool = rule_options.experts(options, "pair")
        if options.prices is None and options.steps:  # and before a long path is drawn
            check_size(options.steps, len(as_pool(experts, pool)))
        terms = {key: getattr(options, key) for key in _TRADING} | file_options.checks(options)
        terms |= {"fill": options.fill, "extra": rule_options.extra(options), "same_bar": options.same_bar}
        prices, terms = _prices(options, seed), terms | file_options.chosen(options)
        return backtest(prices, experts, learner, pool=pool, prior=game_options.prior(options), seed=seed, **terms)

    return game_options.run(options, "run", [options.prices, *rule_options.files(options).values()], play, "fpl")


def _prices(options: argparse.Namespace, seed: int) -> "pd.Series | str":
    simulation = {key: value for key in _SIMULATION if (value := getattr(options, key)) is not None}
    reading = file_options.chosen(options)
    if options.prices is not None:
        if simulation:
            raise InputError(f"--{next(iter(simulation))} is for simulated prices. Leave out either it or the file.")
        return str(options.prices)
    if reading:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} is for a price file. Name one, or leave it out.")
    if options.path is not None and options.seed is None:
        raise InputError("--path replays a path of a study. Give that study's --seed too.")
    from leaderlab.markets.fbm.simulation import simulate

    return simulate(seed=seed, **simulation)
