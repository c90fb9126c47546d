"""Several learners on one game, as one summary and one table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from leaderlab.game.result import Game


def joint_command(games: Sequence[Game]) -> str | None:
    return games[0].command([game.player.learner for game in games])


def joint_summary(games: Sequence[Game], summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first learner's summary. With several, `learners` lists every one's."""
    if len(summaries) == 1:
        return summaries[0]
    return {**summaries[0], "command": joint_command(games), "learners": list(summaries)}


def joint_steps(games: Sequence[Game]) -> pd.DataFrame:
    """With several learners, their tables follow each other, and a first column tells them apart."""
    if len(games) == 1:
        return games[0].steps
    tables = {game.player.learner.spec: game.steps for game in games}
    return pd.concat(tables, names=["learner"]).reset_index(level="learner")
