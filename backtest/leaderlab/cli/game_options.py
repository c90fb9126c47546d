"""What `run` and `combine` share: the choice of learners, and how their games are written and shown."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leaderlab import outputs
from leaderlab.cli import output_options
from leaderlab.errors import InputError
from leaderlab.report import overview, verdict
from leaderlab.text import columns, wrapped

if TYPE_CHECKING:
    from leaderlab.game.result import Game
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


def learners(options: argparse.Namespace) -> list["Learner"]:
    from leaderlab.learners import as_learner

    found = [as_learner(spec) for spec in options.learner or ["fpl"]]
    specs = [learner.spec for learner in found]
    if twice := next((spec for spec in specs if specs.count(spec) > 1), None):
        raise InputError(f"The learner {twice} is given twice. Give each once.")
    return found


def protect(source: str | None, folder: Path) -> None:
    """Refuse to write a result over the file that it is read from."""
    if source and Path(source).exists() and (folder / "steps.csv").exists() and (folder / "steps.csv").samefile(source):
        raise InputError(f"The result would overwrite its input, {source}. Choose another --out.")


def write(
    options: argparse.Namespace,
    folder: Path,
    games: Sequence["Game"],
    summaries: Sequence[dict[str, Any]],
    trials: int | None = None,
) -> None:
    from leaderlab.game.comparison import joint_steps, joint_summary

    pdf = None
    if not options.no_report:
        from leaderlab.report.runs import run_pdf

        pdf = run_pdf(games, trials)
    outputs.write_result(folder, joint_summary(games, summaries), {"steps.csv": joint_steps(games)}, pdf)


def show(
    options: argparse.Namespace,
    folder: Path,
    games: Sequence["Game"],
    summaries: Sequence[dict[str, Any]],
    luck: dict[str, Any] | None = None,
) -> None:
    from leaderlab.game.comparison import joint_summary

    first = summaries[0]
    facts = [overview.subject(first), *first["data"]["notes"]]
    if first.get("warm_up"):
        facts.append(f"The game starts at {verdict.moment(first['start'])}, when all experts are ready.")
    sentences = [*verdict.sentences(first, luck), *filter(None, [overview.paper_floor(first)])]
    if len(summaries) > 1:
        sentences.insert(0, f"On {first['learner']}:")
    text = "\n\n".join([wrapped(facts), columns(overview.learner_table(summaries)), wrapped(sentences)])
    output_options.show(options, folder, joint_summary(games, summaries), text, verdict.next_step(first))
