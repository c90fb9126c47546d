"""The vector arithmetic and the normals, against numpy."""

import numba
import numpy as np
import pytest

from leaderlab.kernels import elementary, inlined
from leaderlab.kernels.lanes import LANES, larger, load, smaller, sqrt, store, table_of_lanes, where
from leaderlab.markets.fbm.noise import draw_normals, stream_states


def formulas(x, y):
    chosen = where(x > y, x / 3, 2 - y) + where(x <= 0.5, 1.0, -x) * where(x == y, 0, 1.5)
    return chosen + larger(x, y) * smaller(0.1, x) - sqrt(abs(y)) + where(x < y, y, 0.0) - where(x >= y, x, 1.0)


def test_lanes_compute_what_numpy_does():
    compiled = inlined(formulas)

    @numba.njit
    def over_rows(x, y, out):
        for row in range(len(x)):
            store(out, row, compiled(load(x, row), load(y, row)))

    x, y = np.random.default_rng(0).normal(size=(2, 50, LANES)).round(1)
    out = table_of_lanes(50)
    over_rows(x, y, out)
    assert out.ctypes.data % 64 == 0
    np.testing.assert_allclose(out, formulas(x, y), rtol=0, atol=1e-14)


def test_exp_and_log_are_accurate_over_their_range():
    @numba.njit
    def both(x, positive, out):
        for row in range(len(x)):
            store(out[0], row, elementary.exp(load(x, row)))
            store(out[1], row, elementary.log(load(positive, row)))

    x = np.concatenate([np.linspace(-600, 709, 40_000), np.linspace(-1, 1, 39_999), [0.0]]).reshape(-1, LANES)
    out = np.empty((2, *x.shape))
    both(x, np.exp(x), out)
    np.testing.assert_allclose(out, [np.exp(x), np.log(np.exp(x))], rtol=1e-13)
    assert out[:, -1, -1].tolist() == [1.0, 0.0]


@pytest.mark.parametrize("lane", [0, 5])
def test_normals_are_box_muller_on_numpys_sfc64(lane):
    count, states = 500, stream_states(7, 1, range(3, 4))[0]
    source = np.random.SFC64()
    source.state = source.state | {"state": {"state": states[:, lane].copy().view(np.uint64)}}
    first, second = source.random_raw(2 * count).reshape(count, 2).T
    radius = np.sqrt(-2 * np.log(1 - (first >> 12) * 2.0**-52))
    angle = (second >> 12) * 2.0**-52 * np.pi / 2
    real, imaginary = np.cos(angle) * (-1.0) ** (second & 1), np.sin(angle) * (-1.0) ** (second >> 1 & 1)
    out, scales = table_of_lanes(count, 2), np.linspace(1, 2, count)
    draw_normals(states, scales, out, 0, 123)
    draw_normals(states, scales, out, 123, count)
    np.testing.assert_allclose(out[:, :, lane].T, scales * radius * np.array([real, imaginary]), rtol=0, atol=1e-12)
