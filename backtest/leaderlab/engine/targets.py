"""What an account is asked to hold, whoever asks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.books import NO_EXITS
from leaderlab.kernels.compiled import kernel
from leaderlab.markets.universe import Universe

_NO_BANDS = np.empty((0, 0, 0))


class Targets(NamedTuple):
    """The share of equity to hold in each asset, from some `rows` of the universe. NaN leaves a holding alone."""

    rows: Ints
    """They end with the last row, which is for the next orders."""
    weights: Floats
    joined: Ints
    """The row from which each asset may be held. Past the last row if it never may."""
    bands: Floats = _NO_BANDS
    """Rows × assets × (how far a holding may stray to either side, the least order), if there is a band."""
    is_full: bool = False
    """Whether the assets that can be traded share all the equity that the others leave."""
    ends_due: bool = True
    """Otherwise no trade is due on the last row, whose weights are only for one who holds something else."""
    exits: Any = NO_EXITS
    """The rules' EXITs in turn, by the universe's rows. Their shares are for an equity of 1."""

    @property
    def start(self) -> int:
        return int(self.joined.min())


def spliced(several: Sequence[Targets], places: Ints) -> Targets:
    """Those of `several[place]` on each step from the start. The last close keeps the last step's."""
    first = several[0]
    picks = np.pad(places, (first.start, 1), "edge")
    kept = [picks[each.rows] == place for place, each in enumerate(several)]
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(each, name)[own] for each, own in zip(several, kept, strict=True)])
        for name in ("rows", "weights", "bands")
        if len(getattr(first, name))
    }
    exits = np.concatenate([each.exits[picks[each.exits["bar"] - 1] == place] for place, each in enumerate(several)])
    ordered = {name: part[np.argsort(parts["rows"])] for name, part in parts.items()}
    return first._replace(exits=exits[np.argsort(exits["bar"], kind="stable")], **ordered)


@kernel
def _drift(closes: Floats, live: Any) -> Floats:
    weights, shares, usual = np.zeros(closes.shape), np.zeros(closes.shape[1]), 1.0
    for t in range(len(closes)):
        total, count = 0.0, 0
        for i in range(len(shares)):
            if live[t, i] and shares[i]:
                total, count = total + shares[i] * closes[t, i], count + 1
        usual = total / count if count else usual
        for i in range(len(shares)):
            if live[t, i] and not shares[i]:
                shares[i], total = usual / closes[t, i], total + usual
        for i in range(len(shares)):
            if live[t, i]:
                weights[t, i] = shares[i] * closes[t, i] / total
    return weights


def buy_and_hold(universe: Universe, joined: Ints) -> Targets:
    """Equal money in each asset, left to drift. One that joins gets an equal part.

    One that stops is shared out. If it returns, its shares stand to the others' as they did before.
    """
    rows = np.arange(len(universe.times))
    return Targets(rows, _drift(universe.last_closes, universe.listed & (rows[:, np.newaxis] >= joined)), joined)
