"""Davies–Harte across lanes. A transform's real and imaginary parts are two independent sets of paths.

Each lane has a stream of normals: the SFC64 generator, and Box–Muller without branches. Stored studies rely on
these very numbers. They are drawn in the scrambled order that the Fourier transform wants, so nothing is ever
reordered, and only the outputs that become steps are computed. A complex entry is two rows: real, then imaginary.
"""

import math

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels.compiled import inlined, kernel
from leaderlab.kernels.elementary import log, sin_and_cos
from leaderlab.kernels.lanes import LANES, Value, Words, bits_of, from_bits, load, sqrt, store
from leaderlab.markets.fbm.single_paths import amplitudes

Complex = tuple[Value, Value]
_ONE_BITS = np.float64(1.0).view(np.uint64)


def layout(least: int) -> tuple[int, int]:
    """A count of pieces, and their length, a power of two: at least `least` entries in all, and few more."""
    length = max(4, 1 << max(0, (least - 1).bit_length() - 3))
    pieces = -(-least // length)
    return (4, 2 * length) if pieces == 8 else (pieces, length)


def input_order(pieces: int, length: int) -> Ints:
    """The frequency at each place of the input."""
    reversed_bits = np.arange(length).reshape((2,) * (length.bit_length() - 1)).T.ravel()
    return (np.arange(pieces)[:, np.newaxis] + pieces * reversed_bits).ravel()


def roots_of_unity(size: int) -> Floats:
    return np.exp(-2j * np.pi * np.arange(size) / size).view(np.float64).reshape(size, 2)


@inlined
def _turned(entries: Floats, place: int, roots: Floats, root: int) -> Complex:
    real, imaginary = load(entries, 2 * place), load(entries, 2 * place + 1)
    cos, sin = roots[np.uint64(root), 0], roots[np.uint64(root), 1]
    return real * cos - imaginary * sin, real * sin + imaginary * cos


@kernel
def merge_twos(entries: Floats, start: int, stop: int) -> None:
    for place in range(start, stop, 2):
        for row in range(2 * place, 2 * place + 2):
            a, b = load(entries, row), load(entries, row + 2)
            store(entries, row, a + b)
            store(entries, row + 2, a - b)


@kernel
def merge_fours(entries: Floats, roots: Floats, start: int, stop: int, span: int) -> None:
    """Merge each four neighbouring transforms of length `span` into one."""
    stride = len(roots) // (4 * span)
    for group in range(start, stop, 4 * span):
        for k in range(span):
            place, row = group + k, 2 * (group + k)
            ar, ai = load(entries, row), load(entries, row + 1)
            br, bi = _turned(entries, place + span, roots, 2 * k * stride)
            cr, ci = _turned(entries, place + 2 * span, roots, k * stride)
            dr, di = _turned(entries, place + 3 * span, roots, 3 * k * stride)
            store(entries, row, (ar + br) + (cr + dr))
            store(entries, row + 4 * span, (ar + br) - (cr + dr))
            store(entries, row + 2 * span + 1, (ai - bi) - (cr - dr))
            store(entries, row + 6 * span + 1, (ai - bi) + (cr - dr))
            store(entries, row + 1, (ai + bi) + (ci + di))
            store(entries, row + 4 * span + 1, (ai + bi) - (ci + di))
            store(entries, row + 2 * span, (ar - br) + (ci - di))
            store(entries, row + 6 * span, (ar - br) - (ci - di))


@kernel
def merge_pieces(entries: Floats, roots: Floats, length: int, reals: Floats, imaginaries: Floats) -> None:
    """The first len(reals) outputs, from the pieces' own transforms, by Horner's rule."""
    last = len(roots) - length
    for k in range(min(length, len(reals))):
        for t in range(k, len(reals), length):
            cos, sin = roots[np.uint64(t), 0], roots[np.uint64(t), 1]
            real, imaginary = load(entries, 2 * (last + k)), load(entries, 2 * (last + k) + 1)
            place = last + k - length
            while place >= 0:
                real, imaginary = (
                    load(entries, 2 * place) + real * cos - imaginary * sin,
                    load(entries, 2 * place + 1) + real * sin + imaginary * cos,
                )
                place -= length
            store(reals, t, real)
            store(imaginaries, t, imaginary)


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
