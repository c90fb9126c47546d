"""From any source of prices to a checked `Universe`. One asset is a universe of one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.markets import suspect
from leaderlab.markets.bars import SHAPE, Bars
from leaderlab.markets.extras import Aligned, Extras, aligned_extra, findings_on
from leaderlab.markets.intake.assets import FIELDS, Asset, without_zeros
from leaderlab.markets.intake.gather import Intake, common_times, take_in
from leaderlab.markets.intake.options import RETURNS, Options
from leaderlab.markets.intake.prices import Wanted
from leaderlab.markets.intake.tables import Table
from leaderlab.markets.provenance import Origin
from leaderlab.markets.spans import Redated, redated
from leaderlab.markets.suspect import Findings, Timing, time_text
from leaderlab.markets.universe import IDLE_BARS, Universe, naming

_USE_RUN = "An account needs positive prices. `leaderlab run` (in Python, backtest) trades other series, in shares."


def as_universe(
    prices: Any,
    options: Options | None = None,
    extras: Extras | None = None,
    at_open: bool = False,
    are_read: bool = False,
    for_account: bool = True,
    with_range: bool = False,
) -> Universe:
    """Opens are taken only for fills `at_open`, highs and lows `with_range`, and all if bars `are_read` by a rule.

    Unless it is `for_account`, there is one asset, whose prices may have any sign.
    """
    options, extras = options or Options(), extras or Extras()
    wanted = Wanted(for_account, at_open or are_read or with_range, are_read)
    assets, origin = prices if isinstance(prices, Intake) else take_in(prices, options, wanted)
    assets, findings = _each_checked(assets, SHAPE if are_read or with_range else ("open",), for_account)
    if with_range:
        assets = [replace(asset, fields=without_zeros(asset.fields)) for asset in assets]
    times, rows = common_times(assets)
    on_extras, shared = Findings(), dict[str, Floats]()
    # Extra series go by each asset's own dates, which are never later than its prices.
    if not extras.are_shared:
        assets, on_extras = _with_extras(assets, extras, times, rows)
    if moves := redated(assets, times, rows):
        assets = _at_periods_ends(assets, moves, findings)
        times, rows = common_times(assets)
    for asset, own_rows in zip(assets, rows, strict=True):
        with naming(asset.name, len(assets)):
            _refuse_routine_closing(times, own_rows)
    if extras.are_shared:
        shared, on_extras = _shared_extras(assets, extras, times)
    return Universe(
        times,
        [asset.name for asset in assets],
        list(map(_as_bars, assets)),
        rows,
        _described(origin, findings, on_extras, options),
        [asset.adjusted for asset in assets],
        any(asset.source.told("values") in RETURNS for asset in assets),
        _unpriced_end(assets, times),
        {asset.name: moves[asset.name] for asset in assets if asset.name in moves},
        at_open,
        shared,
        [asset.ends for asset in assets],
    )


def _each_checked(
    assets: Sequence[Asset], shape: tuple[str, ...], for_account: bool
) -> tuple[list[Asset], dict[str, Findings]]:
    checked, findings, shared_timing = [], {asset.name: Findings() for asset in assets}, Timing(assets[0].times)
    for asset in assets:
        with naming(asset.name, len(assets)):
            timing = shared_timing if asset.times is shared_timing.times else Timing(asset.times)
            checked.append(_checked(asset, timing, shape, findings[asset.name]))
            if for_account:
                _require_positive(checked[-1])
            elif len(checked[-1].times) < 2:
                raise InputError("A backtest needs at least two prices, and there is one. Pass more.")
    return checked, findings


def as_prices(prices: Any, jumps: str = "refuse", values: str | None = None, **reading: Any) -> Table:
    """One asset's closes, checked. A Table has passed the checks already."""
    if isinstance(prices, Table):
        return prices
    options = Options.given_to(as_prices, jumps=jumps, values=values, **reading)
    return as_universe(prices, options, for_account=False).table()


def _described(origin: Origin, findings: dict[str, Findings], shared: Findings, options: Options) -> Origin:
    notes = [f"{name}: " * (len(findings) > 1) + note for name, own in findings.items() for note in own.notes]
    facts = (next(iter(findings.values())).facts if len(findings) == 1 else {}) | shared.facts
    facts |= {} if options.jumps == "refuse" else {"jumps": options.jumps}
    return origin.noted(notes + shared.notes, **facts)


def _at_periods_ends(assets: list[Asset], moves: dict[str, Redated], findings: dict[str, Findings]) -> list[Asset]:
    for place, asset in enumerate(assets):
        if move := moves.get(asset.name):
            findings[asset.name].notes.append(move.note)
            assets[place] = replace(asset.take(move.kept), times=move.times)
    return [asset for asset in assets if len(asset.times)]


def _as_bars(asset: Asset) -> Bars:
    own = {name: values for name, values in asset.fields.items() if name in FIELDS}
    extra = {name: values for name, values in asset.fields.items() if name not in FIELDS}
    return Bars(asset.times, **own, extra=extra, given=asset.given)


def _checked(asset: Asset, timing: Timing, shape: tuple[str, ...], findings: Findings) -> Asset:
    """A repaired close rescales its whole bar. Of the rest of a bar, only the `shape` that is used is checked."""
    source, jumps = asset.source, asset.source.told("jumps")
    if len(asset.times) < 2 or (source.origin.facts["source"] == "simulated" and not source.told("values")):
        return asset
    is_adjusted = asset.adjusted or source.told("values") in RETURNS
    close, kept = suspect.check_prices(
        asset.fields["close"], timing, jumps, findings, is_adjusted, source.told("keep_zeros")
    )
    if kept is not None:
        asset = asset.take(kept)
        scale = np.divide(close, raw := asset.fields["close"], out=np.ones(len(raw)), where=raw != 0)
        asset.fields.update({name: asset.fields[name] * scale for name in SHAPE if name in asset.fields}, close=close)
    if used := {name: asset.fields[name] for name in shape if name in asset.fields}:
        kept = suspect.check_shape(close, used, asset.times, jumps, findings)
        return asset if kept is None else asset.take(kept)
    return asset


def _require_positive(asset: Asset) -> None:
    """Zeros were dropped as days of suspension. Closing an asset at the price before the last would hide its ruin."""
    if (close := asset.fields["close"]).min() <= 0:
        bar = int(np.argmax(close <= 0))
        raise InputError(f"The price at {time_text(asset.times[bar])} is {close[bar]:g}. {_USE_RUN}")
    # A slice may end sooner.
    if asset.zero_after and asset.zero_after.split()[0] == time_text(asset.times[-1]).split()[0]:
        raise InputError(
            f"{asset.name} falls to 0 after {asset.zero_after} and does not recover. If it had no price, empty those "
            "cells. If it was wiped out, write a tiny price there, and give --jumps keep."
        )


def _shared_extras(assets: list[Asset], extras: Extras, times: pd.Index) -> tuple[dict[str, Floats], Findings]:
    """On the common calendar. Markets in several zones prove nothing about timing."""
    first, has_one_zone = assets[0], len({asset.zone for asset in assets}) == 1
    given = first.given if first.times.equals(times) else None
    whole = replace(first, times=times, fields={}, zone=first.zone if has_one_zone else None, given=given)
    [whole], findings = _with_extras([whole], extras, times, [np.arange(len(times))])
    return whole.fields, findings


def _with_extras(
    assets: list[Asset], extras: Extras, times: pd.Index, rows: list[Ints]
) -> tuple[list[Asset], Findings]:
    """Assets with the same bars share one alignment."""
    if not extras.series:
        return assets, Findings()
    aligned: dict[object, dict[str, Aligned]] = {}
    extended = []
    for asset, own in zip(assets, rows, strict=True):
        calendar = own.tobytes(), str(asset.times.dtype), asset.zone, asset.given and id(asset.given.labels)
        with naming(asset.name, len(assets)):
            if twice := {*extras.series} & {*FIELDS, *asset.fields}:
                raise InputError(f"The extra series {min(twice)!r} is named like a column of the bars. Rename it.")
            if calendar not in aligned:
                may_miss = own[-1] < len(times) - 1
                aligned[calendar] = {name: aligned_extra(name, extras, asset, may_miss) for name in extras.series}
        added = {name: each.values for name, each in aligned[calendar].items()}
        extended.append(replace(asset, fields=asset.fields | added))
    notes = dict.fromkeys(each.note for own in aligned.values() for each in own.values() if each.note)
    ended = findings_on(extras.series, times)
    return extended, Findings([*notes, *ended.notes], ended.facts)


def _refuse_routine_closing(times: pd.Index, rows: Ints) -> None:
    if rows[-1] - rows[0] < len(rows):
        return
    if (gap := np.median(np.diff(rows))) >= IDLE_BARS:
        raise InputError(
            f"Its prices usually lie {gap:,.0f} of the account's bars apart, and an asset is closed after "
            f"{IDLE_BARS} without one. Resample all the assets to the slowest one's dates, as "
            'prices.resample("ME").last() does for months, or leave it out.'
        )
    months = (times[rows[-1]] - times[rows[0]]).days / 30 if isinstance(times, pd.DatetimeIndex) else np.inf
    if (closings := np.count_nonzero(np.diff(rows) > IDLE_BARS)) > max(3, 2 * months):
        raise InputError(
            f"It would be closed {closings:,} times for want of a price in {IDLE_BARS} of the account's bars, as when "
            "markets keep different hours. Keep only the times that all the assets share, or resample them, as "
            'prices.resample("D").last() does for days.'
        )


def _unpriced_end(assets: list[Asset], times: pd.Index) -> str | None:
    """The label of a last row on which no asset has a price."""
    ends = [asset.span[-1] for asset in assets if asset.span is not times]
    if isinstance(times, pd.DatetimeIndex):
        return time_text(max(ends)) if ends and max(ends) > times[-1] else None
    return next((time_text(end) for end in ends if end not in times), None)
