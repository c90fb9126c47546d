"""Let one learner divide a long-only, fully invested account between assets, funds or strategies' equity curves."""

import argparse
from typing import TYPE_CHECKING

from leaderlab.cli import account_options, game_options

if TYPE_CHECKING:
    from leaderlab.api.account import Account
    from leaderlab.learners import Learner

_LEARNER = "hedge:rate=0.05"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--learner",
        action="append",
        metavar="SPEC",
        help=f"default: {_LEARNER}; repeat it to compare. See `leaderlab list`",
    )
    game_options.add_prior(parser)
    account_options.add(parser).add_argument(
        "--every",
        type=lambda text: int(text) if text.isdecimal() else text.lower(),
        default="bar",
        metavar="PERIOD",
        help="how often to trade: bar (the default), day, week, month, quarter, year or a number of bars",
    )


def run(options: argparse.Namespace) -> int:
    def keep(learner: "Learner") -> "Account":
        from leaderlab.api.allocate import allocate

        return allocate(options.prices, learner, every=options.every, **account_options.terms(options))

    return account_options.run(options, "allocate", _LEARNER, [], keep)
