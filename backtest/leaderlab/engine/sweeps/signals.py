"""A sweep's signals. Rules are made from ingredients, such as moving averages, which are worked out only once."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.books import DUST
from leaderlab.engine.exits import KEPT, exit_settings, note_ranges, play_exits
from leaderlab.engine.trades import warm_up_of
from leaderlab.experts import Expert
from leaderlab.experts.base import Opposite
from leaderlab.experts.built_in import Contrarian, Crossover, Momentum, Reversion, crossed, moving_moments, reverted
from leaderlab.experts.exits import Exits, WithExits
from leaderlab.kernels import step_kernel
from leaderlab.kernels.compiled import COMPILES
from leaderlab.kernels.lanes import LANES, Row, gather, in_lanes, table_of_lanes
from leaderlab.markets.bars import SHAPE, Bars
from leaderlab.markets.universe import Universe, naming

WIDTH = LANES if COMPILES else 1
MEMORY = KEPT + 1  # of a rule between bars: its exits', and its side
_SCALED, _SIGNALLING, _CROSSING, _REVERTING = range(4)
_MOST_IN_BANK = 16_000_000  # ingredients × bars
_NO_EXITS = Exits(None, None, None, None)
_Ingredient = Callable[[Bars, Floats], int]
"""It fills in one row or two, and returns its warm-up."""


def _moments(window: int, with_spread: bool, bars: Bars, out: Floats) -> int:
    spreads = out[1, : len(bars) * with_spread]
    out[: 1 + with_spread, : window - 1] = np.nan
    moving_moments(np.array(bars.close), window, out[0], spreads)
    np.sqrt(spreads, out=spreads)
    return window - 1


def _whole_signal(rule: Expert, with_entries: bool, bars: Bars, out: Floats) -> int:
    if rule.is_built_in:
        rule.fill(bars, np.array(bars.close)[:, np.newaxis], 1, out[0, :, np.newaxis])
        return bisect_left(out[0], True, key=math.isfinite)
    positions, entries = rule.signals(bars)
    out[0] = np.where(abs(positions) > DUST, positions, 0.0)
    if with_entries:
        out[1] = entries
    return warm_up_of(rule.spec, positions, bars)


class Recipes:
    """For each rule: its kind, its two ingredients, a factor, a band, and its exits."""

    def __init__(self, rules: Sequence[Expert]) -> None:
        self.ingredients: list[_Ingredient] = []
        self.factors, self.bands = np.ones(len(rules)), np.zeros(len(rules))
        self.kinds, self.uses = np.zeros(len(rules), np.int64), np.zeros((2, len(rules)), np.int64)
        known: dict[Exits | None, int] = {}
        self.exits_of = np.array([known.setdefault(rule.exits, len(known)) for rule in rules])
        self.exits = np.array([exit_settings(each or _NO_EXITS) for each in known])
        self.has_exits, self.exits_warm_ups = any(known), np.array([(each or _NO_EXITS).warm_up for each in known])
        plain = [rule.inner if type(rule) is WithExits else rule for rule in rules] if self.has_exits else list(rules)
        for place in range(len(rules) * (Opposite in map(type, plain))):
            while isinstance(rule := plain[place], Opposite):
                plain[place], self.factors[place] = rule.inner, -self.factors[place]
        first = 0
        for _, group in groupby(plain, type):
            self._add(alike := list(group), slice(first, first := first + len(alike)))

    def _add(self, rules: list[Expert], places: slice) -> None:
        kind = type(rules[0])

        def setting(key: str) -> list[Any]:
            default = kind.parameters[key].default or 0
            return [rule._given.get(key, default) for rule in rules]

        def shared(keys: Any, make: Callable[[Any], _Ingredient]) -> Ints:
            codes, distinct = pd.factorize(np.ravel(keys))
            self.ingredients += map(make, distinct.tolist())
            return codes.reshape(np.shape(keys)) + len(self.ingredients) - len(distinct)

        if kind is Crossover:
            windows = np.array([setting("fast"), setting("slow")])
            self.kinds[places], self.uses[:, places] = _CROSSING, shared(windows, lambda n: partial(_moments, n, False))
        elif kind is Reversion:
            self.kinds[places], self.bands[places] = _REVERTING, setting("band")
            self.uses[:, places] = shared(setting("lookback"), lambda n: partial(_moments, n, True))
        elif kind in (Momentum, Contrarian):
            self.factors[places] *= setting("scale")
            self.uses[:, places] = shared(
                setting("lookback"),
                lambda n: partial(_whole_signal, kind(**{"lookback": n} if n else {}).as_signal(), False),
            )
        else:
            by_id, signals = {id(rule): rule for rule in rules}, self.has_exits and not rules[0].is_built_in
            self.kinds[places] = _SIGNALLING if signals else _SCALED
            self.uses[:, places] = shared([*map(id, rules)], lambda key: partial(_whole_signal, by_id[key], signals))

    @property
    def bars_in_bank(self) -> int:
        """How many fit with all the ingredients."""
        return _MOST_IN_BANK // len(self.ingredients)

    def batches(self, bars: int, places: Ints | None = None) -> Iterator[Ints]:
        """The rules, in sets whose ingredients fit in a bank. A grid is cut into squares, which share the most."""
        places = np.arange(len(self.kinds)) if places is None else places
        uses = self.uses[:, places]
        fits = len(places) <= WIDTH or np.count_nonzero(np.bincount(uses.ravel())) * bars <= _MOST_IN_BANK
        if fits or not np.ptp(uses, axis=1).any():
            yield places
            return
        own, distinct = max(zip(uses, map(np.unique, uses), strict=True), key=lambda pair: len(pair[1]))
        is_early = own < distinct[len(distinct) // 2]
        for half in (places[is_early], places[~is_early]):
            yield from self.batches(bars, half)


class Batch:
    """Some rules with their ingredients, on all the assets' bars end to end, or on a `stretch` of one asset's."""

    def __init__(
        self, recipes: Recipes, places: Ints, universe: Universe, assets: Sequence[int], stretch: range | None = None
    ) -> None:
        ends = np.cumsum([len(universe.assets[asset]) for asset in assets]).tolist()
        used = np.bincount(recipes.uses[:, places].ravel(), minlength=len(recipes.ingredients)) > 0
        held = self.held = stretch or range(ends[-1])
        bank, found = np.empty((2, np.count_nonzero(used), len(held))), np.zeros((len(ends), len(used)), np.int64)
        whole = np.empty((2, ends[-1] * bool(stretch)))
        for place, (asset, end) in enumerate(zip(assets, ends, strict=True)):
            own = bank[:, :, end - len(bars := universe.assets[asset]) : end]
            with naming(universe.names[asset], len(universe.names)):
                for row, each in enumerate(np.flatnonzero(used).tolist()):
                    found[place, each] = recipes.ingredients[each](bars, whole if stretch else own[:, row])
                    if stretch:
                        bank[:, row] = whole[:, held.start : held.stop]
        self.warm_ups = found
        """Assets × ingredients."""
        by_kind = (places[recipes.kinds[places] == kind] for kind in range(4))
        lanes = np.concatenate([np.append(own, own[-1:].repeat(-len(own) % WIDTH)) for own in by_kind])
        lanes = lanes.reshape(-1, WIDTH)
        rows, kinds = (np.cumsum(used) - 1)[recipes.uses[:, lanes]], recipes.kinds[lanes[:, 0]]
        rows[1] += bank.shape[1] * (kinds != _CROSSING)[:, np.newaxis]
        numbers = table_of_lanes(len(lanes), recipes.exits.shape[1] + 2, width=WIDTH)
        numbers[:, :-2] = recipes.exits[recipes.exits_of[lanes]].swapaxes(1, 2)
        numbers[:, -2], numbers[:, -1] = recipes.factors[lanes], recipes.bands[lanes]
        self.bank, self._blocks = bank.ravel(), (kinds, np.stack([*rows * len(held) - held.start], axis=1), numbers)
        self.places: Ints = lanes
        """Blocks × WIDTH. A block's rules are of one kind, and spare lanes repeat its last."""

    def blocks(self, run: Any) -> tuple[Any, ...]:
        """Their kinds, where each rule's two rows start in the bank, and its exits' settings, factor and band."""
        kinds, starts, numbers = (each[run[0] : run[-1] + 1] for each in self._blocks)
        return kinds, starts, in_lanes(numbers)


class Tape(NamedTuple):
    """All the assets' bars end to end, as `play_exits` reads them."""

    market: Floats
    spans: Ints
    """For each asset: where its bars begin, where they end, and its own bars at which it joins and stops."""
    at_open: bool
    has_exits: bool

    @classmethod
    def of(cls, assets: Sequence[Bars], starts: Any, at_open: bool, has_exits: bool) -> "Tape":
        lengths = np.array([len(bars) for bars in assets])
        market, ends = np.full((6, lengths.sum()), np.nan), np.cumsum(lengths)
        for bars, end in zip(assets, ends, strict=True):
            own = market[:, end - len(bars) : end]
            own[-1] = bars.close
            for row, name in enumerate(SHAPE * has_exits):
                own[row] = np.nan if (values := getattr(bars, name)) is None else values
            if has_exits:
                note_ranges(*own)
        return cls(market, np.column_stack([ends - lengths, ends, starts, lengths - 1]), at_open, has_exits)

    def space(self) -> tuple[Row, ...]:
        """For the signals, the exits' prices and reasons, and the rules' memory."""
        bars = self.market.shape[1]
        sizes = bars, bars * self.has_exits, bars * self.has_exits, MEMORY
        return tuple(in_lanes(table_of_lanes(size, width=WIDTH)) for size in sizes)


@step_kernel
def fill_signals(
    bank: Floats, blocks: Any, block: int, tape: Any, since: int, until: int, space: tuple[Row, ...]
) -> None:
    """With the exits played, on these of each asset's own bars. Those before it joins may be left out.

    From a later bar than the first, the rules go on from their memory.
    """
    (market, spans, at_open, has_exits), (signals, prices, reasons, memory) = tape, space
    kind, first, second, numbers = blocks[0][block], blocks[1][block, 0], blocks[1][block, 1], blocks[2][block]
    factor, band = numbers[-2], numbers[-1]
    for span in spans:
        begin, start, stop = span[0], max(span[2], since), min(span[1] - span[0], until)
        needed = range(begin + start, begin + stop)
        for place in range(MEMORY * (since == 0)):
            memory[place] = 0.0
        if kind == _CROSSING and min(first) == max(first):  # as in most blocks, and it spares a gather
            for t in needed:
                signals[np.uint64(t)] = factor * crossed(bank[np.uint64(first[0] + t)], gather(bank, second, t))
        elif kind == _CROSSING:
            for t in needed:
                signals[t] = factor * crossed(gather(bank, first, t), gather(bank, second, t))
        elif kind == _REVERTING:
            side = memory[KEPT]
            for t in range(begin + since, begin + stop):
                side = reverted(side, market[5, t], gather(bank, first, t), band * gather(bank, second, t))
                signals[t] = factor * side
            memory[KEPT] = side
        else:
            for t in needed:
                signals[t] = factor * gather(bank, first, t)
        if has_exits:
            for t in range(begin + start, begin + stop if kind == _SIGNALLING else 0):
                reasons[t] = gather(bank, second, t)
            own, m = slice(begin, span[1]), market
            bars = m[0][own], m[1][own], m[2][own], m[3][own], m[4][own], m[5][own]
            played = signals[own], prices[own], reasons[own], memory
            play_exits(bars, numbers, span[2:], at_open, 0, kind == _SIGNALLING, played, start, stop)
