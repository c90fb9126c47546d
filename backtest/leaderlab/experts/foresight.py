"""How well an expert's positions foretell the moves that follow them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtr, ndtri

from leaderlab.core.arrays import Floats

BEYOND_CHANCE = 4.0  # standard deviations
_BEYOND_THE_PAST = 0.2  # in correlation
_HORIZONS = (1, 2, 5, 10, 20, 60)
_BARS_A_HORIZON = 20


class Foresight(NamedTuple):
    """How positions go with the real moves over the next `horizon` bars."""

    horizon: int
    correlation: float
    chance: float
    """The standard deviation of that correlation when the positions are slid along the moves."""
    past: float
    """The correlation with moves that had already happened. On trending prices that explains as much foresight."""

    @property
    def deviations(self) -> float:
        return self.correlation / self.chance

    @property
    def is_significant(self) -> bool:
        return self.deviations > BEYOND_CHANCE

    @property
    def is_knowledge(self) -> bool:
        return self.is_significant and self.correlation - self.past > max(_BEYOND_THE_PAST, 2 * self.chance)


def beyond_chance_among(tests: int) -> float:
    """The standard deviations that one of so many tests passes as rarely as a single test passes BEYOND_CHANCE."""
    return float(-ndtri(ndtr(-BEYOND_CHANCE) / tests))


def _of_one_asset(positions: Floats, closes: Floats) -> tuple[Floats, Floats]:
    """Of several, the one whose weights go best with its next moves. A row of NaN keeps the weights before it."""
    if positions.ndim == 1:
        return positions, closes
    weights = pd.DataFrame(positions).ffill()
    stances = (weights - weights.mean()).fillna(0.0).to_numpy()[:-1]
    hits = (stances * np.sign(np.diff(closes, axis=0))).sum(axis=0)
    best = int(np.argmax(np.abs(hits) / np.maximum(np.linalg.norm(stances, axis=0), 1e-6)))
    return weights[best].to_numpy(), closes[:, best]


def knowledge_of(positions: Floats, closes: Floats) -> Foresight | None:
    positions, closes = _of_one_asset(positions, closes)
    horizons = [horizon for horizon in _HORIZONS if horizon == 1 or horizon * _BARS_A_HORIZON <= len(closes)]
    found = [each for horizon in horizons if (each := foresight(positions, closes, horizon)).is_knowledge]
    return max(found, key=lambda each: each.correlation, default=None)


def foresight(positions: Floats, closes: Floats, horizon: int) -> Foresight:
    positions, closes = _of_one_asset(positions, closes)
    ready = int(np.argmin(np.isnan(positions)))
    held = np.nan_to_num(positions[ready:-horizon], posinf=0.0, neginf=0.0)
    if len(held) <= 2 * horizon:
        return Foresight(horizon, 0.0, 1.0, 0.0)
    is_two_sided = min((held > 0).mean(), (held < 0).mean()) > 0.1
    sides, moves = (
        np.sign(held if is_two_sided else held - np.median(held)),
        closes[ready + horizon :] - closes[ready:-horizon],
    )
    # Knowledge may show in the side taken, in the size of the position, or only before the few large moves.
    ranks = np.searchsorted(np.sort(held), held).astype(np.float64)
    sizes = moves / (np.abs(moves).max() or 1.0)
    views = (
        (sides, np.sign(moves)),
        (ranks, np.sign(moves)),
        (ranks, sizes),
        (held / (np.abs(held).max() or 1.0), sizes),
    )
    found = [_correlate(stance, outcome, horizon) for stance, outcome in views]
    return max(found, key=lambda each: (each.is_knowledge, each.deviations))


def _correlate(sides: Floats, moves: Floats, horizon: int) -> Foresight:
    count = len(sides)
    sides, moves, size = sides - sides.mean(), moves - moves.mean(), next_fast_len(2 * count)
    # by_lag[k] pairs each position with the move that began k bars before it. Negative k lie at the end.
    by_lag = np.abs(irfft(rfft(sides, size) * rfft(moves, size).conj(), size))
    by_lag /= count * sides.std() * moves.std() or 1.0
    slid = by_lag[horizon : size - horizon + 1]
    past = slid[: min(10, 1 + count // 40)].max()
    return Foresight(horizon, float(by_lag[0]), float(np.sqrt(max(1.0, slid @ slid) / count)), float(past))
