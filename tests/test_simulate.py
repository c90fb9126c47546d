from concurrent.futures import ThreadPoolExecutor

import fbm
import numpy as np
import pytest

import leaderlab as ll


@pytest.mark.parametrize("method", ["daviesharte", "hosking", "cholesky"])
@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.7])
def test_a_seed_gives_fbms_own_path(hurst, method):
    np.random.seed(11)
    motion = fbm.FBM(100, hurst, method=method).fbm()
    np.testing.assert_array_equal(ll.simulate(hurst, np.int64(100), 11, method=method), 100 * np.exp(0.3 * motion))
    np.testing.assert_array_equal(
        ll.simulate(hurst, 100, 11, method=method, market="arithmetic"), 100 * (1 + 0.3 * motion)
    )


@pytest.mark.parametrize("hurst", [0.7, 0.97])
def test_the_callers_generator_is_left_as_it_was(hurst):
    np.random.seed(1)
    expected = np.random.normal(size=4)
    np.random.seed(1)
    first = np.random.normal()
    ll.simulate(hurst, 51, 2)
    assert [first, *np.random.normal(size=3)] == list(expected)


def test_threads_do_not_mix_their_paths():
    def last_price(seed):
        return ll.simulate(0.7, 2000, seed).iloc[-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_price, range(16))) == [last_price(seed) for seed in range(16)]


def test_the_generator_that_ran_is_recorded():
    low, high = (ll.backtest(ll.simulate(hurst, 2520, 1)).summary()["data"]["generator"] for hurst in (0.7, 0.97))
    assert (low, high) == ("fbm daviesharte", "leaderlab daviesharte")


def test_a_drawn_seed_is_recorded():
    prices = ll.simulate(0.6, 30)
    np.testing.assert_array_equal(prices, ll.simulate(0.6, 30, ll.backtest(prices).summary()["data"]["seed"]))


@pytest.mark.parametrize(
    "terms",
    [
        *({"hurst": hurst} for hurst in (0, 1, -0.5, np.nan, "rough", None)),
        *({"steps": steps} for steps in (0, 2.5, 10**9)),
        {"seed": -1},
        {"market": "heston"},
        {"method": "hosking", "steps": 50_000},
    ],
)
def test_bad_settings_are_refused(terms):
    with pytest.raises(ll.InputError, match=f"(?i){next(iter(terms))}|hosking"):
        ll.simulate(**terms)
