"""Catching a user's expert that reads prices from after the bar it decides on.

The expert is rerun with the future cut off, and with other futures. No earlier position may change.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats, Ints
from leaderlab.errors import InputError, LookAheadError
from leaderlab.experts.base import Expert
from leaderlab.experts.own import WrongLengthError
from leaderlab.inputs import bar_text

_CUTS_OF_EACH_KIND = 12
_SECONDS_FOR_FURTHER_CUTS = 1.0
_DAYS_IN_28_YEARS = 10_227
_USE_THE_PAST = "Use only prices up to each bar: no shift(-1), centred window or whole-sample statistic."
_USE_THE_CALENDAR = (
    "It seems to read later dates or count the rows, which it could not do live. "
    "Judge each bar by its own date: prices.resample('BME').last() gives month ends."
)


def check_lookahead(name: str, expert: Expert, prices: Floats, times: pd.Index) -> bool:
    """Raise if the expert looks ahead. False if it reads data from elsewhere, which are out of reach."""
    positions = expert.positions(prices, times)
    trial = _Trial(name, expert, prices, times, positions)
    if (bar := _first_change(positions, expert.positions(prices, times))) is not None:
        raise InputError(
            f"The expert {name!r} gives other positions on the same prices, first at {bar_text(times, bar)}. "
            "Seed its random numbers inside the function, and keep no state between calls."
        )
    held = np.nan_to_num(positions[:-1], posinf=0.0, neginf=0.0)
    trades = np.diff(held, prepend=0.0)
    changes = np.flatnonzero(trades)
    suspects = _suspects(np.diff(prices), trades, int(np.argmin(np.isnan(positions))))
    for cut in suspects:
        trial.truncate(cut)
    for cut in suspects:
        trial.alter(cut)
    if trial.fixed_length:
        return False
    deadline = time.monotonic() + _SECONDS_FOR_FURTHER_CUTS
    others = np.setdiff1d(np.arange(len(prices) - 1), changes, assume_unique=True)
    for cut in np.concatenate([changes, others]):
        if time.monotonic() > deadline:
            break
        trial.truncate(cut)
    is_steady = len(np.unique(positions[~np.isnan(positions)])) <= 1
    return not expert.holds_data(len(prices) // 2) and (trial.reacted or is_steady or trial.follows_calendar())


def _suspects(moves: Floats, trades: Floats, ready: int) -> Ints:
    """The bars at which a peek would show, or would pay most."""
    count = _CUTS_OF_EACH_KIND
    kinds = [
        np.arange(ready, ready + 3),
        np.linspace(0, len(moves) - 1, count).astype(np.int64),
        np.flatnonzero(trades)[:count],
        *(np.argsort(-merit, kind="stable")[:count] for merit in (np.abs(trades), trades * moves, np.abs(moves))),
    ]
    cuts = np.unique(np.concatenate(kinds))
    return cuts[cuts < len(moves)]


def _first_change(before: Floats, after: Floats) -> int | None:
    if np.array_equal(before, after, equal_nan=True):
        return None
    sizes = np.abs(before[np.isfinite(before)])
    same = np.isclose(before, after, rtol=1e-9, atol=1e-9 * sizes.mean() if sizes.size else 0.0, equal_nan=True)
    return None if same.all() else int(np.argmin(same))


class _Trial:
    def __init__(self, name: str, expert: Expert, prices: Floats, times: pd.Index, positions: Floats) -> None:
        self._name, self._expert = name, expert
        self._prices, self._times, self._positions = prices, times, positions
        self.fixed_length = self.reacted = False

    def truncate(self, cut: int) -> None:
        past = self._prices[: cut + 1]
        if (change := self._change(past, cut)) is None:
            return
        still = np.pad(past, (0, len(self._prices) - len(past)), mode="edge")
        if any(self._change(prices, cut) for prices in (*self._other_futures(cut), still)):
            raise self._refusal(change, f"the prices after bar {cut} are cut off", _USE_THE_PAST)
        raise self._refusal(change, f"the rows after bar {cut} are cut off", _USE_THE_CALENDAR)

    def alter(self, cut: int) -> None:
        for prices in self._other_futures(cut):
            if change := self._change(prices, cut):
                raise self._refusal(change, f"the prices after bar {cut} are changed", _USE_THE_PAST)

    def follows_calendar(self) -> bool:
        """For a rule that ignores the prices. Dates repeat their weekdays after 28 years, where no table reaches."""
        if not isinstance(self._times, pd.DatetimeIndex):
            return False
        try:
            same, other = (
                self._expert.positions(self._prices, self._times + pd.Timedelta(days=days))
                for days in (_DAYS_IN_28_YEARS, 100)
            )
        except (InputError, OverflowError):
            return False
        return _first_change(self._positions, same) is None and _first_change(self._positions, other) is not None

    def _other_futures(self, cut: int) -> Iterator[Floats]:
        """Two futures, one that jumps up and climbs, and one that drops and sinks. Positive prices stay so."""
        prices = self._prices
        ramp = np.linspace(0.5, 1.0, len(prices) - cut - 1) * (1 + 0.1 * np.cos(np.arange(len(prices) - cut - 1)))
        for shock in (ramp, -ramp):
            future = prices[cut] * np.exp(shock) if prices.min() > 0 else prices[cut] + np.ptp(prices) * shock
            yield np.concatenate([prices[: cut + 1], future])

    def _change(self, prices: Floats, cut: int) -> str | None:
        """How the first position up to `cut` that differs on these prices does so."""
        try:
            positions = self._expert.positions(prices, self._times[: len(prices)])
        except WrongLengthError as error:
            self.fixed_length |= error.found == self._positions.shape
            return None
        except InputError:
            return None  # an honest rule may fail on too few prices
        if len(prices) == len(self._prices):
            self.reacted |= not np.array_equal(positions, self._positions, equal_nan=True)
        if (bar := _first_change(self._positions[: cut + 1], positions[: cut + 1])) is None:
            return None
        return f"at {bar_text(self._times, bar)} goes from {self._positions[bar]:.6g} to {positions[bar]:.6g}"

    def _refusal(self, change: str, cause: str, remedy: str) -> LookAheadError:
        return LookAheadError(f"The expert {self._name!r} looks ahead: its position {change} when {cause}. {remedy}")
