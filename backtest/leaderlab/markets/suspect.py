"""Checks of prices that read correctly and would still mislead. docs/reference/data.md gives the rules."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import counted
from leaderlab.markets.jumps import SENTINELS, UNITS, Jumps, find_jumps, stray_in_bars
from leaderlab.stats import calendar

_COMPOUNDED_FROM = 100.0
_MOST_REFUSED = 30
_MOST_NOTED = 5
_SHORTEST_FREEZE = 10  # bars
_SAMPLE = 2000  # rows
_NAMES_PRICES = re.compile("close|price", re.IGNORECASE)
_NAMES_RETURNS = re.compile(r"return|ret[dx]?\b|pct|chg|change|%", re.IGNORECASE)


@dataclass
class Findings:
    """Sentences for the reader, and the same under keys for the summary's `data`."""

    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def add(self, key: str, items: Sequence[dict[str, Any]], note: str, words: Callable[..., str]) -> None:
        """`note` has a {} for the list of the first items, each of which `words` describes."""
        if items:
            self.facts[key] = [*self.facts.get(key, []), *items]
            self.notes.append(note.format(_listed(items, words, _MOST_NOTED)))


def time_text(label: object) -> str:
    """A row's label as reports show it: a daily bar has no time of day."""
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return label.strftime("%Y-%m-%d")
    return str(label)


class Timing:
    """What the times alone say. Assets that have the same times can share it."""

    def __init__(self, times: pd.Index) -> None:
        days = calendar.days_between(times) if isinstance(times, pd.DatetimeIndex) else np.empty(0)
        self.times, self.gaps, self.findings = times, calendar.long_gaps(days), Findings()
        gaps = [
            {"start": time_text(times[step]), "end": time_text(times[step + 1]), "days": round(days[step])}
            for step in sorted(self.gaps, key=lambda step: -days[step])
        ]
        note = "There are no bars {}. A gap is played as one step."
        self.findings.add("gaps", gaps, note, "between {start} and {end} ({days:,} days)".format)
        changes = [
            {"time": time_text(times[bar]), "before": calendar.size_text(before), "after": calendar.size_text(after)}
            for bar, before, after in calendar.size_changes(days)
        ]
        note = "The bar size changes {}. Lookbacks count bars, whatever their size."
        self.findings.add("bar_size_changes", changes, note, "from {before} to {after} at {time}".format)


def check_prices(
    prices: Floats, timing: Timing, jumps: str, findings: Findings, adjusted: bool, real_zeros: bool
) -> tuple[Floats, Ints | None]:
    """Refuse, keep or repair the suspect jumps of one finite series, and name its gaps and frozen stretches.

    Returns the prices to play and, if some were repaired, the bars that they belong to.
    """
    bars, times = None, timing.times
    found = find_jumps(prices, timing.gaps, adjusted, real_zeros)
    if _is_to_repair(_described(found, prices, times), jumps, findings, "The prices"):
        prices, bars = _repaired(prices, found)
        timing = Timing(times := times[bars])
        if left := _described(find_jumps(prices, timing.gaps, adjusted, real_zeros), prices, times):
            raise InputError(
                f"The prices cannot be repaired, as that would leave {_listed(left, _suspect_words, _MOST_NOTED)}. "
                "Correct them, or give --jumps keep if the moves are real."
            )
    findings.notes += timing.findings.notes
    findings.facts |= timing.findings.facts
    _note_frozen(findings, prices, times)
    return prices, bars


def check_shape(
    closes: Floats, shape: dict[str, Floats], times: pd.Index, jumps: str, findings: Findings
) -> Ints | None:
    """The same for the opens, highs and lows beside checked closes. Returns the bars to keep, if any are dropped."""
    strays: dict[int, str] = {}
    for name, values in shape.items():
        strays = dict.fromkeys(stray_in_bars(closes, values, name).tolist(), name) | strays
    bars = sorted(strays)
    suspects = [
        {"time": time, "kind": "tick", "price": float(shape[strays[bar]][bar]), "field": strays[bar]}
        for bar, time in zip(bars, _labels(times, bars), strict=True)
    ]
    return np.delete(np.arange(len(closes)), bars) if _is_to_repair(suspects, jumps, findings, "The bars") else None


def _is_to_repair(suspects: list[dict[str, Any]], jumps: str, findings: Findings, what: str) -> bool:
    if suspects and jumps == "refuse":
        raise InputError(_refusal(what, suspects))
    if jumps == "keep":
        findings.add("jumps_kept", suspects, "Kept as real, as asked: {}.", _suspect_words)
    else:
        findings.add("repairs", suspects, "Repaired: {}.", _repair_words)
    return bool(suspects) and jumps == "repair"


def _listed(items: Sequence[dict[str, Any]], words: Callable[..., str], most: int) -> str:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "; ".join([words(**item) for item in items[:most]] + more)


def _labels(times: pd.Index, bars: Any) -> list[str]:
    return [f"bar {label}" if isinstance(label, int) else time_text(label) for label in times[bars].tolist()]


def _described(found: Jumps, prices: Floats, times: pd.Index) -> list[dict[str, Any]]:
    bars = sorted([*found.wrong.tolist(), *found.splits])
    return [
        {"time": time, "kind": "split" if bar in found.splits else "tick", "price": float(prices[bar])}
        | ({"factor": found.splits[bar]} if bar in found.splits else {})
        for bar, time in zip(bars, _labels(times, bars) if bars else [], strict=True)
    ]


def _suspect_words(time: str, kind: str, price: float, factor: float = 1, field: str = "price") -> str:
    if kind == "tick":
        return f"a stray {field} of {price:g} at {time}"
    if round(max(factor, 1 / factor)) in UNITS:
        return f"a jump to {price:g} at {time}, like a change of unit by {max(factor, 1 / factor):,.0f}"
    ratio = f"{1 / factor:g}-for-1" if factor < 1 else f"1-for-{factor:g}"
    return f"a jump to {price:g} at {time}, like an unadjusted {ratio} split"


def _repair_words(time: str, kind: str, price: float, factor: float = 1, field: str = "price") -> str:
    if kind == "tick":
        return f"dropped the {'price' if field == 'price' else f'bar with its {field}'} of {price:g} at {time}"
    return f"{'divided' if factor < 1 else 'multiplied'} the prices before {time} by {max(factor, 1 / factor):,.0f}"


def _refusal(what: str, suspects: list[dict[str, Any]]) -> str:
    remedies = {"tick": "drop stray prices", "split": "adjust the prices before a jump"}
    repair = " and ".join(remedy for kind, remedy in remedies.items() if any(s["kind"] == kind for s in suspects))
    return (
        f"{what} have {counted(len(suspects), 'likely error')}: {_listed(suspects, _suspect_words, _MOST_REFUSED)}. "
        f'Give --jumps repair (in Python, jumps="repair") to {repair}, or --jumps keep if the moves are real.'
    )


def _repaired(prices: Floats, found: Jumps) -> tuple[Floats, Ints]:
    factors = np.ones(len(prices))
    for bar, factor in found.splits.items():
        factors[bar - 1] = factor
    bars = np.delete(np.arange(len(prices)), found.wrong)
    return (prices * np.cumprod(factors[::-1])[::-1])[bars], bars


def _note_frozen(findings: Findings, prices: Floats, times: pd.Index) -> None:
    still = prices[1:] == prices[:-1]
    if np.count_nonzero(still) < _SHORTEST_FREEZE - 1:
        return
    starts, ends = np.flatnonzero(np.diff(still, prepend=False, append=False)).reshape(-1, 2).T
    lengths = ends - starts + 1
    # A coarsely quoted price often stands still, so a stretch must be far longer than its others.
    chance = min(len(starts) / (len(prices) - np.count_nonzero(still) + 1), 0.99)
    longest_by_chance = 2 * np.log(len(prices)) / -np.log(chance)
    frozen = np.flatnonzero(lengths >= max(_SHORTEST_FREEZE, longest_by_chance))
    frozen = frozen[np.argsort(-lengths[frozen], kind="stable")]
    rows = zip(_labels(times, starts[frozen]), _labels(times, ends[frozen]), lengths[frozen].tolist(), strict=True)
    findings.add(
        "frozen",
        [{"start": start, "end": end, "bars": count} for start, end, count in rows],
        "The price is frozen {}. Trades there may not have been possible.",
        "for {bars:,} bars from {start} to {end}".format,
    )


def as_levels(numbers: Floats, times: pd.Index, name: str, values: str | None) -> Floats:
    """`numbers` as prices. "returns" and "percent" are compounded from 100, and None refuses what looks like them."""
    if values is None:
        _refuse_returns(numbers, name, times)
    if values is None or values == "prices":
        return numbers
    _refuse_codes(numbers, times, 1 if values == "percent" else 100)
    growth = 1 + numbers / (100 if values == "percent" else 1)
    if len(growth) and np.isnan(growth[0]):
        growth[0] = 1  # as pct_change leaves it
    if (growth <= 0).any():
        bar = int(np.argmax(growth <= 0))
        remedy = "If they are percentages, give --values percent." if values == "returns" else "Correct it."
        raise InputError(
            f"The return of {numbers[bar]:g} at {_labels(times, [bar])[0]} loses everything or more. {remedy}"
        )
    with np.errstate(over="ignore"):
        levels = _COMPOUNDED_FROM * np.cumprod(growth)
    if np.isinf(levels).any() or (len(growth) > 2 and growth.min() > 1.5):
        raise InputError(f"The numbers are too large to be {values}. If they are prices, leave out --values.")
    return np.asarray(levels)


def _refuse_codes(returns: Floats, times: pd.Index, to_percent: int) -> None:
    """Such as −99.99, also after a division by 100. A gain of 99% may be real."""
    codes, large = SENTINELS[(SENTINELS <= -99) | (SENTINELS >= 999)], np.flatnonzero(np.abs(returns) >= 0.99)
    coded = large[np.isin(returns[large], codes) | np.isin((to_percent * returns[large]).round(6), codes)]
    if len(coded):
        more = f", as on {counted(len(coded) - 1, 'other row')}" * (len(coded) > 1)
        raise InputError(
            f"The return of {returns[coded[0]]:g} at {_labels(times, coded[:1])[0]} looks like a code for a missing "
            f"value{more}. Empty those cells (in Python, set them to NaN). If it is real, change its last digit."
        )


def _are_months_apart(times: pd.Index) -> bool:
    return isinstance(times, pd.DatetimeIndex) and len(times) > 1 and abs(times[-1] - times[0]).days > 25 * len(times)


def _scatter_centre(numbers: Floats, name: str, times: pd.Index) -> int | None:
    """0 for returns and 1 for ratios of prices, which scatter around it. A spread stays near its last value."""
    part = numbers[np.isfinite(numbers) & (numbers != 0) & ~np.isin(numbers, SENTINELS[np.abs(SENTINELS) > 1])]
    if len(part) < 5:
        return None
    is_named, deviation, gross = _NAMES_RETURNS.search(name), part.std(), _are_near_one(part, name)
    if not (gross or _have_both_signs(part, bool(is_named))):
        return None
    part = np.clip(part, *np.quantile(part, [0.05, 0.95]))
    # A very rough path remembers little of its last value, but remembers it for long.
    if len(part) >= 300 and not is_named and np.convolve(part, np.full(20, 0.05), "valid").var() > part.var() / 5:
        return None
    most = (0.3 if gross else 0.55 if deviation < 0.1 else 0.42) - 0.8 / np.sqrt(len(part))
    if _are_months_apart(times) and not gross:  # funds smooth their monthly returns
        most = max(most, min(0.8 - 1.9 / np.sqrt(len(part)), 0.52))
    return None if 1 - roughness(part) / 2 > (0.8 if is_named else most) else int(gross)


def _are_near_one(part: Floats, name: str) -> bool:
    if not (len(part) >= 30 and (deviation := part.std()) < 0.2 and abs(part.mean() - 1) < 0.3 * deviation):
        return False
    # A coin that is pegged to 1 scatters too, but little, and is quoted with few decimals.
    is_quote = _NAMES_PRICES.search(name) or ((part == part.round(8)) | (part == np.float32(part))).all()
    return bool(deviation > 0.003 or _NAMES_RETURNS.search(name) or not is_quote)


def _have_both_signs(part: Floats, is_named: bool) -> bool:
    small, whole = np.abs(part).max() < 0.25, (part == part.round()).all()
    signed = len(np.unique(part[part < 0][:99])) > 1 and (0 if small else 0.1) < np.mean(part < 0) < 0.9
    return bool(signed and (is_named or small or len(part) >= (30 if whole else 12)))


def _refuse_returns(numbers: Floats, name: str, times: pd.Index) -> None:
    if not len(start := numbers[:_SAMPLE]) or start.min() > 2:  # that alone clears most prices
        return
    if _scatter_centre(start, name, times) is None or (centre := _scatter_centre(numbers, name, times)) is None:
        return
    if centre == 1:
        raise InputError(
            "These look like ratios of prices, not prices: they scatter around 1. Subtract 1 and give "
            '--values returns (in Python, values="returns"), or give --values prices if they are prices.'
        )
    raise InputError(
        "These look like returns, not prices: they scatter around zero. To compound them, give --values returns "
        '(in Python, values="returns") if 0.01 means 1%, or --values percent if 1 does. '
        "If they are prices, give --values prices."
    )


def roughness(numbers: Floats) -> Any:
    """Von Neumann's ratio for each column: 2 for independent numbers, and near 0 for their running total."""
    with np.errstate(all="ignore"):
        return np.mean(np.diff(numbers, axis=0) ** 2, axis=0) / numbers.var(axis=0)
