"""Run a compounding account on one asset or many, with a learner for each that chooses between trading rules."""

import argparse
from typing import Any

from leaderlab.cli import account_options, game_options, rule_options
from leaderlab.core.specs import share


def risk(text: str) -> float | None:
    return None if text.lower() == "none" else share(text)


def configure(parser: argparse.ArgumentParser) -> None:
    rule_options.add(parser.add_argument_group("rules"), "the trend pool")
    game_options.add_learner(parser, prior="hold=0.5 with fpl and the trend pool, and otherwise even")

    group = account_options.add(parser)
    group.add_argument("--risk", type=risk, default=0.1, help="the yearly volatility to aim at, or none (default: 0.1)")
    group.add_argument("--long-only", action="store_true", help="clip each rule's signal at 0")
    group.add_argument(
        "--band", action=argparse.BooleanOptionalAction, default=True, help="leave holdings that are near their targets"
    )


def run(options: argparse.Namespace) -> int:
    def keep(prices: list[str], **terms: Any) -> Any:
        from leaderlab.api.invest import invest

        own = {name: getattr(options, name) for name in ("risk", "long_only", "band")}
        experts, own["pool"] = rule_options.experts(options, "trend")
        return invest(prices, experts, **own, **terms)

    return account_options.run(options, "invest", "fpl", [], keep)
