"""Playing a table of per-step gains."""

from typing import Any

from leaderlab.arrays import Floats
from leaderlab.game.loop import play_rounds
from leaderlab.game.modes import checked_mode, follow
from leaderlab.game.result import Game, Player
from leaderlab.game.scores import Played, mixed_gains
from leaderlab.inputs import as_table
from leaderlab.learners import Learner, as_learner
from leaderlab.trading.calendar import checked_periods


class GameOfLosses(Game):
    """A game whose gains are a table's numbers with a minus sign."""

    def evidence(self, trials: int | None = None) -> None:
        """That losses are above zero is no finding."""

    def _options(self) -> list[str] | None:
        return ["--losses"]


def play(
    gains: Any,
    learner: str | Learner = "fpl",
    *,
    losses: bool = False,
    mode: str = "mix",
    seed: int | None = None,
    periods_per_year: float | None = None,
) -> Game:
    """Play `learner` against a table with a row for each step and a column for each expert."""
    player = Player(as_learner(learner), *checked_mode(mode, seed))
    table = as_table(gains, "losses" if losses else "gains")
    table.require_finite()
    played = play_gains(player, -table.values if losses else table.values)
    kind = GameOfLosses if losses else Game
    return kind(player, played, table, table.names, table.index, checked_periods(periods_per_year))


def play_gains(player: Player, gains: Floats) -> Played:
    rounds = play_rounds(player.learner, gains)
    followed = follow(rounds.weights, player.mode, player.seed)
    actual = rounds.own_gains if player.mode == "mix" else mixed_gains(followed, gains)
    return Played(gains, rounds, rounds.weights, followed, actual)
