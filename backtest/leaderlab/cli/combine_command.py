"""Combine the columns of a table: per-step gains or, with --outcome, forecasts."""

import argparse

from leaderlab import checks
from leaderlab.cli import file_options, game_options, output_options
from leaderlab.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE.csv", help="a row for each step, a column for each expert")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--losses", action="store_true", help="the numbers are losses: less is better")
    kind.add_argument("--outcome", metavar="COLUMN", help="the other columns are forecasts of this one")
    parser.add_argument("--loss", metavar="NAME", help="square (the default), absolute or pinball:tau=0.9")
    game_options.add(parser)
    file_options.add(parser, prices=False)
    output_options.add(parser)


def run(options: argparse.Namespace) -> int:
    if options.outcome is None and options.loss is not None:
        raise InputError("--loss scores forecasts. Give --outcome COLUMN too, or use --losses for a table of losses.")
    if options.outcome is not None and options.periods_per_year is not None:
        raise InputError("Forecasts have no Sharpe ratio. Leave out --periods-per-year.")
    draws = {"mode": options.mode, "seed": checks.seed_or_fresh(options.seed)}
    with output_options.working(options.out, "combine") as folder:
        from leaderlab.game.forecasts import combine
        from leaderlab.game.tables import play
        from leaderlab.markets.files import read_table

        game_options.protect(options.table, folder)
        learners = game_options.learners(options)
        table = read_table(options.table, **{"keep_column": options.outcome} | file_options.chosen(options))
        games = [
            play(table, learner, losses=options.losses, periods_per_year=options.periods_per_year, **draws)
            if options.outcome is None
            else combine(table, options.outcome, options.loss or "square", learner, **draws)
            for learner in learners
        ]
        summaries = [game.summary() for game in games]
        game_options.write(options, folder, games, summaries)
    game_options.show(options, folder, games, summaries, None if options.no_report else games[0].evidence())
    return 0
