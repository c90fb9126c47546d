"""What the commands that keep an account share: its terms, and the evening's orders."""

import argparse
from collections.abc import Callable
from typing import Any

from leaderlab.cli import file_options, game_options, output_options, rule_options
from leaderlab.core.specs import share

_TERMS: tuple[str, ...] = ("capital", "fees", "slippage", "periods_per_year", "leverage", "borrow", "rate_unit", "fill")
_TERMS += ("same_bar", "allow_lookahead", "fee_per_share", "min_fee", "lot", "min_order")


def rates(text: str) -> float | dict[str, float]:
    """0.001, or by asset: SPY=0.0001,0.001 gives the others 0.001."""
    pairs = [(name.strip() or "*", share(rate)) for name, _, rate in (each.rpartition("=") for each in text.split(","))]
    if len(dict(pairs)) < len(pairs):
        raise argparse.ArgumentTypeError(f"give one rate, or one for each asset as in SPY=0.0001,0.001, not {text!r}")
    return dict(pairs) if "=" in text else pairs[0][1]


def add(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of the account's terms, for the command to add its own."""
    terms = add_terms(parser)
    terms.add_argument(
        "--deposit", default="0", metavar="AMOUNT", help="paid in each month, or a FILE of dated amounts; below 0, out"
    )
    terms.add_argument("--benchmark", metavar="ASSET", help="what to compare with: an asset's name, or FILE[:COLUMN]")
    group = parser.add_argument_group("the next orders")
    group.add_argument(
        "--holdings", metavar="FILE[:COLUMN]", help="what you hold: your broker's export, or assets and shares"
    )
    group.add_argument("--equity", type=float, metavar="AMOUNT", help="your account's worth (default: the backtest's)")
    add_the_rest(parser)
    return terms


def add_terms(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    parser.add_argument("prices", nargs="+", metavar="FILE", help="a wide file, a long one, or a file for each asset")
    terms = parser.add_argument_group("the account")
    terms.add_argument("--capital", type=float, default=100_000, metavar="AMOUNT", help="default: 100000")
    terms.add_argument("--leverage", type=float, default=1.0, help="the cap on gross exposure (default: 1, no loans)")
    terms.add_argument("--rate", default="0", help="yearly interest on cash and loans: such as 0.04, or FILE[:COLUMN]")
    terms.add_argument(
        "--rate-unit", metavar="UNIT", help="percent or fraction, with /month or /day if the rates are not yearly"
    )
    terms.add_argument("--borrow", type=share, default=0.0, metavar="RATE", help="the yearly fee on shorts' value")
    terms.add_argument("--periods-per-year", type=float, metavar="N", help="bars in a year (default: from the dates)")

    group = parser.add_argument_group("the broker", "Give --fees or --slippage by asset as 0.001,SPY=0.0001.")
    group.add_argument("--fees", type=rates, default=0.0005, help="a share of the value traded (default: 0.0005)")
    group.add_argument("--slippage", type=rates, default=0.0, help="a share of the price")
    group.add_argument("--fee-per-share", type=float, default=0.0, metavar="AMOUNT", help="on top of --fees")
    group.add_argument("--min-fee", type=float, default=0.0, metavar="AMOUNT", help="the least that an order pays")
    group.add_argument("--lot", type=float, metavar="N", help="order multiples of N shares (default: any fraction)")
    group.add_argument("--min-order", type=float, default=0.0, metavar="AMOUNT", help="place no smaller order")
    return terms


def add_the_rest(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("luck")
    game_options.add_luck(group)
    group.add_argument("--seed", type=int, default=0, help="for those copies (default: 0)")
    file_options.add(parser, prices=True)
    output_options.add(parser)


def _number(text: str) -> float | None:
    try:
        return share(text)
    except ValueError:
        return None


def files(options: argparse.Namespace) -> list[str]:
    """Those that `terms` and the prices are read from."""
    return [*options.prices, *[options.rate] * (_number(options.rate) is None), *rule_options.files(options).values()]


def terms(options: argparse.Namespace) -> dict[str, Any]:
    found = {name: getattr(options, name) for name in _TERMS} | {"extra": rule_options.extra(options)}
    if (rate := _number(options.rate)) is not None and options.rate.endswith("%"):
        found["rate_unit"] = options.rate_unit and options.rate_unit.replace("percent", "fraction")
    found["rate"] = rule_options.read_series(options.rate, options) if rate is None else rate
    return found | file_options.checks(options) | file_options.chosen(options)


def run(options: argparse.Namespace, name: str, learner: str, inputs: list[str], keep: Callable[..., Any]) -> int:
    """`keep` takes the prices, and the learner and the terms by name. `inputs` are the other files that it reads."""
    try:
        options.deposit = float(options.deposit)
    except ValueError:
        inputs = [*inputs, options.deposit]

    def play(first: object) -> Any:
        own = {"prior": game_options.prior(options), "deposit": options.deposit, "benchmark": options.benchmark}
        return keep(options.prices, learner=first, **own, **terms(options))

    return game_options.run(
        options, name, [options.holdings, options.benchmark, *files(options), *inputs], play, learner
    )
