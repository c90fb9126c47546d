import re

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.api.hurst import rolling_hurst
from wording import words_of


@pytest.mark.parametrize("hurst", [0.15, 0.5, 0.85])
def test_the_estimate_is_unbiased_and_its_interval_covers(hurst):
    found = pd.DataFrame([ll.hurst(ll.simulate(hurst, 400, seed=2, path=path)) for path in range(120)])
    assert found["hurst"].mean() == pytest.approx(hurst, abs=0.01)
    assert 0.89 <= ((found["low"] <= hurst) & (hurst <= found["high"])).mean() < 1
    assert found["step_volatility"].median() == pytest.approx(0.3 * 400**-hurst, rel=0.05)


def test_the_interval_is_as_wide_as_the_estimates_spread_at_low_hurst():
    found = pd.DataFrame([ll.hurst(ll.simulate(0.06, 250, seed=2, path=path)) for path in range(600)])
    assert (found["high"] - found["hurst"]).mean() / 1.96 == pytest.approx(found["hurst"].std(), rel=0.08)


def test_clustered_volatility_and_drift_are_not_taken_for_memory():
    generator = np.random.default_rng(0)
    sizes = np.repeat([1.0, 1, 1, 1, 8, 1, 1, 1, 1, 1], 60) * 0.004
    paths = 100 * np.exp((0.003 + sizes * generator.normal(size=(120, 600))).cumsum(axis=1))
    assert np.mean([ll.hurst(path)["includes_half"] for path in paths]) >= 0.89


def test_prices_that_cross_zero_are_judged_by_their_differences():
    prices = ll.simulate(0.3, 2000, 1, market="arithmetic") - 100
    found = ll.hurst(prices)
    assert found["basis"] == "differences"
    assert found["hurst"] == pytest.approx(0.3, abs=0.04)


def test_the_rolling_estimate_follows_a_change_of_regime():
    rolling = rolling_hurst(ll.simulate("0.8/0.2", 4000, 1))["hurst"]
    assert [rolling.iloc[0], rolling.iloc[-1]] == pytest.approx([0.8, 0.2], abs=0.08)


@pytest.mark.parametrize(("prices", "cause"), [([1, 2, 3], "at least 33"), ([5] * 99, "no H")])
def test_prices_with_no_estimate_are_refused(prices, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.hurst(prices)


@pytest.mark.parametrize("hurst", [0.3, "0.7/0.3@0.25"])
def test_the_driftless_markets_mean_price_stays_at_its_start(hurst):
    draw = {"steps": 40, "seed": 1, "volatility": 0.8}
    ratio = ll.simulate(hurst, market="driftless", path=3, **draw) / ll.simulate(hurst, path=3, **draw)
    growth = np.mean([ll.simulate(hurst, path=path, **draw) for path in range(1500)], axis=0) / 100
    np.testing.assert_allclose(growth * ratio, 1, atol=0.06)
    assert ratio.iloc[-1] == pytest.approx(np.exp(-0.32))


def test_a_study_like_prices_has_no_drift_and_says_what_a_stake_earns():
    study = ll.study(like=ll.simulate(0.4, 500, 1, volatility=1), experts="hold", paths=4000, seed=1, stake=1000)
    summary = study.summary()
    stated = re.search(r"earns it about ([\d,.]+) a path", words_of(study))[1]
    assert summary["market"] == "driftless"
    assert summary["cells"][0]["gain"] == pytest.approx(float(stated.replace(",", "")), rel=0.06)


def test_whole_bars_are_judged_by_their_close(dated_prices):
    bars = dated_prices.to_frame().assign(Open=dated_prices.shift(fill_value=50), Volume=1000)
    assert ll.hurst(bars) == ll.hurst(dated_prices)
