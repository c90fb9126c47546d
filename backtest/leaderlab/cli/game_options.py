"""What `run` and `combine` share: the choice of learners, and how their games are written and shown."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from leaderlab.cli import output_options
from leaderlab.core import outputs
from leaderlab.core.errors import InputError
from leaderlab.core.text import columns, wrapped

if TYPE_CHECKING:
    from leaderlab.api.comparison import GameComparison
    from leaderlab.learners import Learner


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("learner")
    group.add_argument(
        "--learner",
        action="append",
        metavar="SPEC",
        help="such as fpl (the default), fpl:mu=0.5 or FILE.py; repeat it to compare. See `leaderlab list`",
    )
    add_prior(group)
    group.add_argument("--mode", default="mix", help="mix (the default), sample or lazy")
    group.add_argument("--seed", type=int, help="for all that is random (default: drawn, and recorded)")
    group.add_argument("--periods-per-year", type=float, metavar="N", help="for Sharpe (default: from the dates)")
    output_options.add_part(parser)


def add_prior(group: argparse._ActionsContainer, default: str = "even") -> None:
    group.add_argument(
        "--prior",
        action="append",
        metavar="NAME=WEIGHT",
        help=f"what fpl or hedge favours from the start, or even; repeatable (default: {default})",
    )


def prior(options: argparse.Namespace) -> dict[str, float] | str | None:
    if options.prior in (None, ["even"]):
        return options.prior and "even"
    found: dict[str, float] = {}
    for given in options.prior:
        # A spec such as crossover:fast=5,slow=20 has commas of its own.
        is_list = ":" not in given and all("=" in piece for piece in given.split(","))
        for piece in given.split(",") if is_list else [given]:
            name, _, weight = (part.strip() for part in piece.rpartition("="))
            if name in found:
                raise InputError(f"--prior names {name!r} twice. Give it one weight.")
            try:
                found[name] = share(weight if name else "")
            except ValueError:
                raise InputError(
                    f"--prior takes even, or a name and a weight such as hold=0.5, not {given!r}."
                ) from None
    return found


def share(text: str) -> float:
    """0.05, or 5%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def learners(options: argparse.Namespace, default: str = "fpl") -> list["Learner"]:
    from leaderlab.learners import distinct_learners

    return distinct_learners(options.learner or [default])


def write(options: argparse.Namespace, folder: Path, comparison: "GameComparison") -> None:
    summary, pdf = comparison.summary(), None if options.no_report else comparison.pdf()
    outputs.write_result(folder, summary, {"steps.csv": comparison.step_tables()}, pdf)


def show(options: argparse.Namespace, folder: Path, comparison: "GameComparison") -> None:
    from leaderlab.report import bound_words, verdict

    summaries = [game.figures for game in comparison.results]
    first = summaries[0]
    facts = [verdict.subject(first), *first.data["notes"]]
    if first.trading and first.trading.warm_up and not (first.part and first.part.steps_before):
        facts.append(f"The game starts at {verdict.moment(first.trading.start)}, when all experts are ready.")
    # A backtest's tests rerun it hundreds of times, so they are made only on request.
    skipped = first.trading and options.no_report and not comparison.with_luck
    sentences = comparison.verdict(untested=bool(skipped))
    sentences += filter(None, [bound_words.paper_floor(first)])
    text = "\n\n".join([wrapped(facts), columns(verdict.learner_table(summaries)), wrapped(sentences)])
    output_options.show(options, folder, comparison.summary(), text, verdict.next_step(first))
