"""Run a compounding account on one asset or many, with a learner for each that chooses between trading rules."""

import argparse
from typing import Any

from leaderlab.cli import account_options, game_options, rule_options
from leaderlab.cli.game_options import share

_TERMS = ("risk", "leverage", "long_only", "band", "borrow", "rate_unit", "pool", "fill", "allow_lookahead")


def risk(text: str) -> float | None:
    return None if text.lower() == "none" else share(text)


def _number_or_file(text: str) -> float | str:
    try:
        return share(text)
    except ValueError:
        return text


def configure(parser: argparse.ArgumentParser) -> None:
    rule_options.add(parser.add_argument_group("rules"), "the trend pool")
    game_options.add_learner(parser, prior="hold=0.5 with fpl and the trend pool, and otherwise even")

    group = account_options.add(parser)
    group.add_argument("--risk", type=risk, default=0.1, help="the yearly volatility to aim at, or none (default: 0.1)")
    group.add_argument("--leverage", type=float, default=1.0, help="the cap on gross exposure (default: 1, no loans)")
    group.add_argument("--long-only", action="store_true", help="clip each rule's signal at 0")
    group.add_argument(
        "--band", action=argparse.BooleanOptionalAction, default=True, help="leave holdings that are near their targets"
    )
    group.add_argument("--rate", default="0", help="yearly interest on cash and loans: such as 0.04, or FILE[:COLUMN]")
    group.add_argument(
        "--rate-unit", metavar="UNIT", help="percent or fraction, with /month or /day if the rates are not yearly"
    )
    group.add_argument(
        "--borrow", type=share, default=0.0, metavar="RATE", help="the yearly fee on the value of shorts"
    )


def run(options: argparse.Namespace) -> int:
    given = _number_or_file(options.rate)
    rate_file = [given] if isinstance(given, str) else []
    if not rate_file and options.rate.endswith("%"):
        options.rate_unit = options.rate_unit and options.rate_unit.replace("percent", "fraction")

    def keep(prices: list[str], **terms: Any) -> Any:
        from leaderlab.api.invest import invest

        experts = rule_options.experts(options)
        terms |= {name: getattr(options, name) for name in _TERMS}
        rate = rule_options.read_series(options.rate, options) if rate_file else given
        extra = rule_options.extra(options)
        return invest(prices, experts, rate=rate, extra=extra, same_bar=options.same_bar, **terms)

    return account_options.run(options, "invest", "fpl", [*rate_file, *rule_options.files(options).values()], keep)
