"""What the commands that keep an account share: its terms, and the evening's orders."""

import argparse
from collections.abc import Callable
from typing import Any

from leaderlab.cli import file_options, game_options, output_options
from leaderlab.cli.game_options import share

_TERMS = ("capital", "fees", "slippage", "periods_per_year")


def add(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of the account's terms, for the command to add its own."""
    parser.add_argument("prices", nargs="+", metavar="FILE", help="a wide file, a long one, or a file for each asset")
    terms = parser.add_argument_group("the account")
    terms.add_argument("--capital", type=float, default=100_000, metavar="AMOUNT", help="default: 100000")
    terms.add_argument("--fees", type=share, default=0.0005, help="a share of the value traded (default: 0.0005)")
    terms.add_argument("--slippage", type=share, default=0.0, help="a share of the price")
    terms.add_argument("--periods-per-year", type=float, metavar="N", help="bars in a year (default: from the dates)")

    group = parser.add_argument_group("the next orders")
    group.add_argument(
        "--holdings", metavar="FILE[:COLUMN]", help="what you hold: your broker's export, or assets and shares"
    )
    group.add_argument("--lot", type=float, metavar="N", help="order multiples of N shares (default: any fraction)")
    group.add_argument("--equity", type=float, metavar="AMOUNT", help="your account's worth (default: the backtest's)")

    group = parser.add_argument_group("luck")
    game_options.add_luck(group)
    group.add_argument("--seed", type=int, default=0, help="for those copies (default: 0)")
    file_options.add(parser, prices=True)
    output_options.add(parser)
    return terms


def run(options: argparse.Namespace, name: str, learner: str, inputs: list[str], keep: Callable[..., Any]) -> int:
    """`keep` takes the prices, and the learner and the terms by name. `inputs` are the other files that it reads."""

    def play(first: object) -> Any:
        terms = {name: getattr(options, name) for name in _TERMS} | {"prior": game_options.prior(options)}
        return keep(
            options.prices, learner=first, **terms | file_options.checks(options) | file_options.chosen(options)
        )

    return game_options.run(options, name, [*options.prices, options.holdings, *inputs], play, learner)
