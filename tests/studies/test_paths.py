"""A study's paths are exact fBm, and depend only on the seed, the market and their number."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from fbm import FBM
from scipy import linalg, stats

import leaderlab as ll
from leaderlab.kernels.lanes import table_of_lanes
from leaderlab.markets.fbm.market import Market
from leaderlab.markets.fbm.noise import Noise, draw_normals, input_order, layout, stream_states
from leaderlab.markets.fbm.prices import price_tables
from leaderlab.markets.fbm.single_paths import amplitudes, autocovariance
from leaderlab.markets.provenance import origin


def gamma(hurst, lags):
    with localcontext(prec=50):
        power = 2 * Decimal(hurst)
        terms = [[Decimal(abs(int(k) + shift)) ** power for shift in (-1, 0, 1)] for k in lags]
        return np.array([float((before - 2 * at + after) / 2) for before, at, after in terms])


def motions(hurst, steps, paths, seed=1):
    """B_H, a path in each row."""
    market = Market.checked(hurst, steps, seed, "arithmetic", 1.0, "leaderlab")
    return np.concatenate([table.T[lanes] / 100 - 1 for table, lanes in price_tables(market, range(paths))])


@pytest.mark.parametrize("hurst", [0.01, 0.3, 0.7, 0.999])
def test_autocovariance_keeps_its_precision_at_long_lags(hurst):
    lags = [0, 1, 2, 7, 8, 9, 1000, 200_000]
    np.testing.assert_allclose(autocovariance(hurst, lags[-1])[lags], gamma(hurst, lags), rtol=1e-11)


@pytest.mark.parametrize("hurst", [1e-6, 0.1, 0.5, 0.93, 1 - 1e-6])
@pytest.mark.parametrize("steps", [1, 2, 3, 13, 97, 128, 257])
def test_the_embedding_has_exactly_the_covariance_of_fgn(hurst, steps):
    pieces, length = layout(2 * steps)
    implied = np.fft.fft(amplitudes(hurst, pieces * length // 2) ** 2).real[:steps]
    np.testing.assert_allclose(implied, gamma(hurst, range(steps)), rtol=0, atol=1e-12)


def test_the_transform_is_numpys_at_every_kind_of_length():
    for steps in [*range(1, 70), 97, 255, 256, 257, 769, 1000, 2520, 4099, 10_007]:
        noise, order = Noise(0.8, steps, 1.0), input_order(*layout(2 * steps))
        work, found = table_of_lanes(noise.size, 2), table_of_lanes(2, steps)
        draw_normals(stream_states(1, 0, range(1))[0], np.ones(noise.size), work, 0, noise.size)
        normals = (work[:, 0] + 1j * work[:, 1])[np.argsort(order)]
        expected = np.fft.fft(amplitudes(0.8, noise.size // 2)[:, np.newaxis] * normals, axis=0)[:steps]
        noise.draw(stream_states(1, 0, range(1))[0], work, *found)
        np.testing.assert_allclose(found[0] + 1j * found[1], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("hurst", "steps"), [(0.05, 31), (0.5, 16), (0.7, 53), (0.97, 29), (0.7, 1)])
def test_whitened_by_the_theoretical_covariance_the_steps_are_independent_normals(hurst, steps):
    paths = 16_000
    noise = np.diff(motions(hurst, steps, paths)) * steps**hurst
    white = linalg.solve_triangular(
        linalg.cholesky(linalg.toeplitz(gamma(hurst, range(steps))), lower=True), noise.T, lower=True
    )
    assert np.abs(white @ white.T / paths - np.eye(steps)).max() < 5.5 / paths**0.5
    assert stats.kstest(white.ravel(), "norm").pvalue > 0.001
    for apart in (1, 8, 16):  # the next lane, the other part of the same transform, the next batch
        assert abs(np.mean(white[:, apart:] * white[:, :-apart])) < 4 / white.size**0.5


@pytest.mark.parametrize("hurst", [0.2, 0.75])
def test_paths_are_distributed_as_the_fbm_packages(hurst):
    np.random.seed(0)
    package = FBM(61, hurst)
    theirs, ours = np.array([package.fbm() for _ in range(2000)]), motions(hurst, 61, 8000)
    for measure in (lambda b: b[:, -1], lambda b: b.max(axis=1), lambda b: (np.diff(b) ** 2).sum(axis=1)):
        assert stats.ks_2samp(measure(theirs), measure(ours)).pvalue > 0.001


@pytest.mark.parametrize(("regime", "change"), [("0.8/0.2", 20), ("0.8/0.2@0.25", 10)])
def test_a_regime_changes_memory_but_not_step_size(regime, change):
    paths = motions(regime, 40, 30_000)
    moves = np.diff(paths)
    deviations = moves.std(axis=0)
    np.testing.assert_allclose(deviations, deviations.mean(), rtol=0.02)
    assert paths[:, -1].std() == pytest.approx(1, rel=0.02)
    expected = np.repeat([2**0.6 - 1, 0, 2**-0.6 - 1], [change - 1, 1, 39 - change])
    np.testing.assert_allclose(np.diag(np.corrcoef(moves.T), 1), expected, atol=0.025)


def test_a_path_is_the_same_alone_as_among_others():
    among = motions(0.7, 50, 40, seed=3)
    for path in (0, 7, 8, 39):
        alone = ll.simulate(0.7, 50, 3, path=path, market="arithmetic", volatility=1.0)
        np.testing.assert_array_equal(alone / 100 - 1, among[path])
    assert not np.isin(motions(0.7, 50, 40, seed=4)[:, 1:], among).any()


def test_a_geometric_path_is_the_exponential_of_the_motion():
    expected = 100 * np.exp(0.3 * motions(0.3, 200, 6)[5])
    np.testing.assert_allclose(ll.simulate(0.3, 200, 1, path=5), expected, rtol=1e-12)


def test_the_fbm_generator_gives_the_packages_own_paths():
    np.random.seed([5, 21, 0])
    expected = 100 * np.exp(0.3 * FBM(64, 0.7).fbm())
    np.testing.assert_allclose(ll.simulate(0.7, 64, 5, path=21, generator="fbm"), expected, rtol=1e-12)
    np.random.seed(5)
    np.testing.assert_array_equal(ll.simulate("0.7", 64, 5), 100 * np.exp(0.3 * FBM(64, 0.7).fbm()))


def test_our_generator_steps_in_where_fbm_turns_quadratic():
    prices = ll.simulate(0.99, 500, 1, path=2, generator="fbm")
    assert origin(prices)[0]["generator"] == "leaderlab daviesharte"
    np.testing.assert_array_equal(prices, ll.simulate(0.99, 500, 1, path=2))


def test_a_regime_is_stamped_with_what_draws_it_again():
    facts, arguments = origin(ll.simulate(".70/0.3@.25", 40, 9))
    assert (facts["hurst"], facts["path"], facts["seed"]) == ("0.7/0.3@0.25", 0, 9)
    assert {"--hurst=0.7/0.3@0.25", "--path=0", "--generator=leaderlab"} <= set(arguments)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hurst": "0.7/"}, "Cannot read"),
        ({"hurst": "0.7/1.2"}, "below 1"),
        ({"hurst": "nan"}, "finite"),
        ({"hurst": "0.7@0.1/0.3"}, "every part but the first"),
        ({"hurst": "0.7/0.3@0.5/0.6"}, "every part but the first"),
        ({"hurst": "0.7/0.3@0.5/0.6@0.4"}, "must rise"),
        ({"hurst": "0.7/0.3@nan"}, "must rise"),
        ({"hurst": "0.7/0.3@0.001", "steps": 10}, "none of the 10 steps"),
        ({"path": -1}, "path must be"),
        ({"path": 1, "steps": 2_000_000}, "1,000,000"),
        ({"path": 1, "method": "hosking"}, "Leave out method"),
        ({"generator": "other"}, "Unknown generator"),
    ],
)
def test_bad_markets_are_refused(settings, message):
    with pytest.raises(ll.InputError, match=message):
        ll.simulate(**settings)
