"""Let one learner divide an account between portfolio strategies or, without any, between the assets themselves."""

import argparse
from typing import Any

from leaderlab.cli import account_options, game_options, rule_options

_BETWEEN_ASSETS = "hedge:rate=0.05"


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("strategies")
    rule_options.add_strategies(group)
    rule_options.add_reading(group)
    game_options.add_learner(parser, f"fpl, and without strategies {_BETWEEN_ASSETS}")
    account_options.add(parser)


def run(options: argparse.Namespace) -> int:
    def keep(prices: list[str], **terms: Any) -> Any:
        from leaderlab.api.allocate import allocate

        return allocate(prices, strategies=options.strategy, every=options.every, **terms)

    files = rule_options.strategy_files(options)
    return account_options.run(options, "allocate", "fpl" if options.strategy else _BETWEEN_ASSETS, files, keep)
