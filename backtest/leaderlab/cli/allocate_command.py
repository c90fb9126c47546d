"""Let one learner divide an account between portfolio strategies or, without any, between the assets themselves."""

import argparse
from typing import Any

from leaderlab.cli import account_options, game_options, rule_options
from leaderlab.core.specs import NAMED

_BETWEEN_ASSETS = "hedge:rate=0.05"


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("strategies")
    group.add_argument(
        "--strategy",
        action="append",
        metavar="SPEC",
        help="such as SPY=0.6,IEF=0.4 or rotation:top=2,3, or FILE.py[:name] or WEIGHTS.csv; repeatable. "
        'Name it with "SPEC as NAME". See `leaderlab list`',
    )
    group.add_argument(
        "--every",
        type=lambda text: int(text) if text.isdecimal() else text.lower(),
        metavar="PERIOD",
        help="trade only every bar, day, week, month, quarter, year or so many bars "
        "(default: strategies monthly and when their weights change, and assets on every bar)",
    )
    rule_options.add_reading(group)
    game_options.add_learner(parser, f"fpl, and without strategies {_BETWEEN_ASSETS}")
    account_options.add(parser)


def run(options: argparse.Namespace) -> int:
    def keep(prices: list[str], **terms: Any) -> Any:
        from leaderlab.api.allocate import allocate

        return allocate(prices, strategies=options.strategy, every=options.every, **terms)

    files = [word for text in options.strategy or [] for word in (text, text.partition(NAMED)[0])]
    return account_options.run(options, "allocate", "fpl" if options.strategy else _BETWEEN_ASSETS, files, keep)
