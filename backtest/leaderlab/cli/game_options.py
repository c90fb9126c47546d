"""What `run` and `combine` share: the choice of learners, and how their games are written and shown."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from leaderlab.cli import output_options
from leaderlab.core import outputs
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
    group.add_argument("--mode", default="mix", help="mix (the default), sample or lazy")
    group.add_argument("--seed", type=int, help="for all that is random (default: drawn, and recorded)")
    group.add_argument("--periods-per-year", type=float, metavar="N", help="for Sharpe (default: from the dates)")
    output_options.add_part(parser)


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
