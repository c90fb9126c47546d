"""Davies–Harte across lanes. A transform's real and imaginary parts are two independent sets of paths."""

from leaderlab.arrays import Floats
from leaderlab.compiled import kernel
from leaderlab.markets.batches.fourier import input_order, layout, merge_fours, merge_pieces, merge_twos, roots_of_unity
from leaderlab.markets.batches.normals import draw_normals
from leaderlab.markets.davies_harte import amplitudes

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
