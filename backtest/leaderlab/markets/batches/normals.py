"""Complex normals, a stream in each lane: the SFC64 generator, and Box–Muller without branches.

Stored studies rely on these very numbers.
"""

import math

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined, kernel
from leaderlab.markets.batches.lanes import LANES, Lanes, Words, bits_of, from_bits, load, sqrt, store
from leaderlab.markets.batches.series import log, sin_and_cos

_ONE_BITS = np.float64(1.0).view(np.uint64)


def stream_states(seed: int, part: int, batches: range) -> Floats:
    """Four rows of words for each batch, held in floats. Philox deals them out by the batch's number alone."""
    dealer = np.random.Philox(key=seed + (part << 64), counter=batches.start * LANES)
    return dealer.random_raw(len(batches) * 4 * LANES).view(np.float64).reshape(len(batches), 4, LANES)


@inlined
def _from_one_to_two(word: Words) -> Lanes:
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
