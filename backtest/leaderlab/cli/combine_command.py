"""Combine the columns of a table: per-step gains or, with --outcome, forecasts."""

import argparse
from typing import Any

from leaderlab.cli import file_options, game_options, output_options
from leaderlab.core import checks
from leaderlab.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE.csv", help="a row for each step, a column for each expert")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--losses", action="store_true", help="the numbers are losses: less is better")
    kind.add_argument("--outcome", metavar="COLUMN", help="the other columns are forecasts of this one")
    parser.add_argument("--loss", metavar="NAME", help="square (the default), absolute, percentage or pinball:tau=0.9")
    parser.add_argument(
        "--gradient",
        action=argparse.BooleanOptionalAction,
        help="compete with the best fixed blend of the forecasts (the default), or only with the best forecaster",
    )
    parser.add_argument(
        "--horizon",
        type=int,
        metavar="N",
        help="an outcome becomes known N rows later (default 1: before the next row)",
    )
    parser.add_argument(
        "--missing",
        choices=("refuse", "asleep"),
        help="asleep: an expert with an empty cell sits that step out. Forecasters always do",
    )
    parser.add_argument(
        "--values",
        dest="table_values",
        choices=("gains", "totals", "returns", "percent"),
        help="totals: play the differences of running totals; gains: play the table exactly as it is; "
        "returns: show the sums in percent; percent: likewise, where 1 means 1%%",
    )
    game_options.add(parser)
    file_options.add(parser, prices=False)
    output_options.add(parser)


def run(options: argparse.Namespace) -> int:
    if options.outcome is None and options.loss is not None:
        raise InputError("--loss scores forecasts. Give --outcome COLUMN too, or use --losses for a table of losses.")
    if options.outcome is None and (options.gradient or options.horizon is not None):
        raise InputError("--gradient and --horizon are for forecasts. Give --outcome COLUMN too, or leave them out.")
    if options.outcome is not None and options.missing == "refuse":
        raise InputError("A missing forecast is always a forecaster asleep. Leave out --missing.")
    if options.outcome is not None and options.periods_per_year is not None:
        raise InputError("Forecasts have no Sharpe ratio. Leave out --periods-per-year.")
    if options.outcome is not None and options.table_values is not None:
        raise InputError("--values is for gains or losses, not forecasts. Leave it out.")
    terms = {"losses": options.losses, "periods_per_year": options.periods_per_year, "values": options.table_values}
    terms["missing"] = options.missing or "refuse"
    scoring = {key: given for key in ("gradient", "horizon") if (given := getattr(options, key)) is not None}
    player = {"mode": options.mode, "seed": checks.seed_or_fresh(options.seed), "prior": game_options.prior(options)}
    player |= file_options.chosen(options)

    def combined(learner: Any) -> Any:
        from leaderlab.api.forecasts import combine
        from leaderlab.api.tables import play

        if options.outcome is None:
            return play(options.table, learner, **terms, **player)
        return combine(options.table, options.outcome, options.loss or "square", learner, **scoring, **player)

    return game_options.run(options, "combine", [options.table], combined, "fpl")
