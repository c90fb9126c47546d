"""A market's numbered paths. Path K always sits in the same lane of the same batch, whatever else is drawn."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.elementary import exp
from leaderlab.kernels.lanes import LANES, load, store, table_of_lanes
from leaderlab.markets.fbm.market import START_PRICE, Market
from leaderlab.markets.fbm.noise import Noise, stream_states
from leaderlab.markets.fbm.single_paths import fbm_path

BATCH = 2 * LANES

_noise = lru_cache(maxsize=4)(Noise)


@kernel
def _steps_to_prices(table: Floats, geometric: bool, start: float, drag: Floats) -> None:
    level = 0.0
    store(table, 0, start)
    for t in range(1, len(table)):
        level += load(table, t)
        store(table, t, start * (exp(level - drag[t]) if geometric else 1.0 + level))


@lru_cache
def _fbm_is_quick(hurst: float, steps: int) -> bool:
    return fbm_path(hurst, steps, 0) is not None


def _drawn_by_fbm(market: Market) -> bool:
    parts = market.regime.parts(market.steps)
    return market.generator == "fbm" and all(_fbm_is_quick(hurst, len(span)) for hurst, span in parts)


def generator_used(market: Market) -> str:
    """Ours steps in where fbm would turn quadratic, as it does at high H."""
    return "fbm daviesharte" if _drawn_by_fbm(market) else "leaderlab daviesharte"


def price_tables(market: Market, paths: range) -> Iterator[tuple[Floats, slice]]:
    """Tables of (steps + 1) × LANES, each with the lanes that hold the next of `paths`. Each overwrites the last."""
    batches = range(paths.start // BATCH, -(-paths.stop // BATCH))
    tables = table_of_lanes(2, market.steps + 1)
    fill = _fbm_steps if _drawn_by_fbm(market) else _own_steps
    drag = market.drag()
    for batch in fill(market, batches, paths, tables):
        for half, table in enumerate(tables):
            first = batch * BATCH + half * LANES
            lanes = slice(max(paths.start - first, 0), min(paths.stop - first, LANES))
            if lanes.start < lanes.stop:
                _steps_to_prices(table, market.kind != "arithmetic", START_PRICE, drag)
                yield table, lanes


def _own_steps(market: Market, batches: range, paths: range, tables: Floats) -> Iterator[int]:
    deviation = market.volatility * market.regime.step_deviation(market.steps)
    parts = [
        (
            _noise(hurst, len(span), deviation),
            stream_states(market.seed, part, batches),
            tuple(tables[:, span.start + 1 : span.stop + 1]),
        )
        for part, (hurst, span) in enumerate(market.regime.parts(market.steps))
    ]
    work = table_of_lanes(max(noise.size for noise, _, _ in parts), 2)
    for place, batch in enumerate(batches):
        for noise, states, halves in parts:
            noise.draw(states[place], work, *halves)
        yield batch


def _fbm_steps(market: Market, batches: range, paths: range, tables: Floats) -> Iterator[int]:
    deviation = market.volatility * market.regime.step_deviation(market.steps)
    for batch in batches:
        tables[:] = 0.0
        for path in range(max(paths.start, batch * BATCH), min(paths.stop, (batch + 1) * BATCH)):
            half, lane = divmod(path % BATCH, LANES)
            for part, (hurst, span) in enumerate(market.regime.parts(market.steps)):
                motion = np.asarray(fbm_path(hurst, len(span), [market.seed, path, part]))
                tables[half, span.start + 1 : span.stop + 1, lane] = np.diff(motion) * (deviation * len(span) ** hurst)
        yield batch
