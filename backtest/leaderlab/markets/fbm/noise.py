"""Davies–Harte across lanes. A transform's real and imaginary parts are two independent sets of paths.

Each lane has a stream of normals: the SFC64 generator, and Box–Muller without branches. Stored studies rely on
these very numbers.
"""

import math

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels.compiled import inlined, kernel
from leaderlab.kernels.elementary import log, sin_and_cos
from leaderlab.kernels.lanes import LANES, Value, Words, bits_of, from_bits, load, sqrt, store
from leaderlab.markets.fbm.fourier import input_order, layout, merge_fours, merge_pieces, merge_twos, roots_of_unity
from leaderlab.markets.fbm.single_paths import amplitudes

_ONE_BITS = np.float64(1.0).view(np.uint64)


def stream_states(seed: int, part: int, batches: range) -> Floats:
    """Four rows of words for each batch, held in floats. Philox deals them out by the batch's number alone."""
    dealer = np.random.Philox(key=seed + (part << 64), counter=batches.start * LANES)
    return dealer.random_raw(len(batches) * 4 * LANES).view(np.float64).reshape(len(batches), 4, LANES)


@inlined
def _from_one_to_two(word: Words) -> Value:
    return from_bits((word >> 12) | _ONE_BITS)


@kernel
def draw_normals(states: Floats, scales: Floats, out: Floats, start: int, stop: int) -> None:
    """Put scales[k] × the next complex normal in out[k], its real row and then its imaginary one."""
    a, b = bits_of(load(states, 0)), bits_of(load(states, 1))
    c, count = bits_of(load(states, 2)), bits_of(load(states, 3))
    # Three short loops, because the processor overlaps their rounds far better than those of one long one.
    for row in range(2 * start, 2 * stop):
        word = a + b + count
        a, b, c, count = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word, count + 1
        store(out, row, from_bits(word))
    store(states, 0, from_bits(a))
    store(states, 1, from_bits(b))
    store(states, 2, from_bits(c))
    store(states, 3, from_bits(count))
    for k in range(start, stop):
        store(out, 2 * k, -log(2.0 - _from_one_to_two(bits_of(load(out, 2 * k)))))
    for k in range(start, stop):
        # (cos − sin, cos + sin) on ±π/4 sweeps a quadrant at radius √2. Two spare bits pick the quadrant.
        radius, word = scales[np.uint64(k)] * sqrt(load(out, 2 * k)), bits_of(load(out, 2 * k + 1))
        sin, cos = sin_and_cos((_from_one_to_two(word) - 1.5) * (math.pi / 2))
        store(out, 2 * k, from_bits(bits_of(radius * (cos - sin)) ^ (word << 63)))
        store(out, 2 * k + 1, from_bits(bits_of(radius * (cos + sin)) ^ (word >> 1 << 63)))


_CACHED_ENTRIES = 128  # 16 kB, which stay in the nearest cache from their drawing through their first merges


@kernel
def _transform_pieces(states: Floats, scales: Floats, roots: Floats, length: int, odd: bool, entries: Floats) -> None:
    """Depth first: each run of entries is merged as far as it can be before the next is drawn."""
    run = min(length, _CACHED_ENTRIES)
    for start in range(0, len(scales), run):
        stop, span = start + run, 2 if odd else 1
        draw_normals(states, scales, entries, start, stop)
        if odd:
            merge_twos(entries, start, stop)
        while span < length and stop & (4 * span - 1) == 0:
            merge_fours(entries, roots, min(start, stop - 4 * span), stop, span)
            span *= 4


class Noise:
    """Exact fGn of one H, length and step deviation."""

    def __init__(self, hurst: float, steps: int, deviation: float) -> None:
        pieces, self._length = layout(2 * steps)
        self.size = pieces * self._length
        self._scales = deviation * amplitudes(hurst, self.size // 2)[input_order(pieces, self._length)]
        self._roots = roots_of_unity(self.size)

    def draw(self, states: Floats, work: Floats, reals: Floats, imaginaries: Floats) -> None:
        """Fill two tables of steps × LANES. `work` has room for `size` complex entries."""
        odd = self._length.bit_length() % 2 == 0
        _transform_pieces(states, self._scales, self._roots, self._length, odd, work)
        merge_pieces(work, self._roots, self._length, reals, imaginaries)
