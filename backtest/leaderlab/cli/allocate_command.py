"""Let one learner divide a long-only, fully invested account between assets, funds or strategies' equity curves."""

import argparse
from typing import Any

from leaderlab.cli import account_options, game_options

_LEARNER = "hedge:rate=0.05"


def configure(parser: argparse.ArgumentParser) -> None:
    game_options.add_learner(parser, _LEARNER)
    account_options.add(parser).add_argument(
        "--every",
        type=lambda text: int(text) if text.isdecimal() else text.lower(),
        default="bar",
        metavar="PERIOD",
        help="how often to trade: bar (the default), day, week, month, quarter, year or a number of bars",
    )


def run(options: argparse.Namespace) -> int:
    def keep(prices: list[str], **terms: Any) -> Any:
        from leaderlab.api.allocate import allocate

        return allocate(prices, every=options.every, **terms)

    return account_options.run(options, "allocate", _LEARNER, [], keep)
