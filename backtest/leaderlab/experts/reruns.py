"""Running an expert on made-up bars, and judging its answers: against its real ones, and by the moves that follow."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtr, ndtri

from leaderlab.core.arrays import Floats, Ints, Mask
from leaderlab.core.errors import InputError
from leaderlab.experts.base import Expert
from leaderlab.experts.own import WrongLengthError
from leaderlab.markets.bars import Bars

_ROUNDING = 1e-9
BEYOND_CHANCE = 4.0  # standard deviations
_BEYOND_THE_PAST = 0.2  # in correlation
_HORIZONS = (1, 2, 5, 10, 20, 60)
_BARS_A_HORIZON = 20


def by_bar(values: Any, combine: Any = np.sum) -> Any:
    """One figure for each bar, where there may be one for each asset."""
    return combine(values, axis=1) if values.ndim > 1 else values


class Fill(NamedTuple):
    """When an order fills, and so which move a position earns."""

    delay: int = 0
    at_open: bool = False

    def prices(self, bars: Bars) -> Floats:
        """The price at which each bar's order fills. The last few bars have none."""
        if self.at_open and bars.open is not None:
            return np.where(np.isnan(bars.open), bars.close, bars.open)[self.delay + 1 :]
        return bars.close[self.delay :]


AT_ONCE = Fill()


class Reruns:
    def __init__(self, name: str, expert: Expert, bars: Bars, stand_in: Expert | None = None) -> None:
        """A `stand_in` answers for the expert on all bars but the real ones."""
        self.title, self.expert, self.bars = f"The {expert.noun} {name!r}", stand_in or expert, bars
        self.positions = expert.positions(bars)
        self.fixed_length = False
        """Whether it has answered other bars with one position for each real bar."""
        self.reacted = False
        """Whether other prices on the real times have changed any position."""
        sizes = np.abs(self.positions[np.isfinite(self.positions)])
        self._noise = _ROUNDING * sizes.mean() if sizes.size else 0.0

    def on(self, bars: Bars) -> Floats | None:
        """None if it fails, as an honest rule may on a few prices or on strange ones."""
        try:
            positions = self.expert.positions(bars)
        except InputError as error:
            self.fixed_length |= isinstance(error, WrongLengthError) and error.found == self.positions.shape
            return None
        if not self.reacted and bars.times is self.bars.times:
            self.reacted = bool(self.changed(positions).any())
        return positions

    def reacts_to(self, bars: Bars) -> bool:
        """Whether it fails on these bars, or takes other positions."""
        return (positions := self.on(bars)) is None or bool(self.changed(positions).any())

    def changed(self, positions: Floats, at: Ints | slice = slice(None)) -> Mask:
        return np.asarray(by_bar(self.differ(self.positions[at], positions[at]), np.any))

    def differ(self, before: Floats, after: Floats) -> Mask:
        different: Mask = (before != after) & ~(np.isnan(before) & np.isnan(after))
        if different.any():
            different &= ~np.isclose(before, after, rtol=_ROUNDING, atol=self._noise)
        return different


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
