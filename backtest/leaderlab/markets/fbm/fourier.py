"""A Fourier transform across lanes, cut down to what Davies–Harte needs.

Its input is drawn in the scrambled order that the transform wants, so nothing is ever reordered, and
only the outputs that become steps are computed. A complex entry is two rows: real, then imaginary.
"""

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels.compiled import inlined, kernel
from leaderlab.kernels.lanes import Value, load, store

Complex = tuple[Value, Value]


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
