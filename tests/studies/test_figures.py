"""What a study says about its cells."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import leaderlab as ll
from leaderlab.studies.results import ratio_interval


def test_cells_follow_from_the_rows():
    study = ll.study([0.3, 0.6], 300, 200, ["fpl:mu=0.1,0.5", "uniform"], 1, [0, 0.001])
    cells, rows = study.cells.set_index(["hurst", "learner", "fees"]), study.paths
    assert list(rows)[:8] == ["hurst", "learner", "path", "gain", "best_gain", "regret", "regret_bound", "volume"]
    assert len(cells) == 12
    assert cells.xs("uniform", level="learner")["regret_over_bound"].isna().all()
    for key, paths in rows[rows["learner"] != "uniform"].groupby(["hurst", "learner", "fees"]):
        cell, gain = cells.loc[key], paths["gain"]
        losses = stats.binomtest(int((gain < 0).sum()), len(gain))
        expected = {
            "gain": gain.mean(),
            "gain_q05": gain.quantile(0.05),
            "gain_median": gain.median(),
            "share": gain.sum() / paths["best_gain"].sum(),
            "regret_over_bound": paths["theorem_regret"].sum() / paths["regret_bound"].sum(),
            "loss_chance": losses.statistic,
            "worst_path": paths["path"][gain.idxmin()],
            "outlier_share": np.abs(stats.zscore(gain)).max() ** 2 / len(gain),
            "broken_bounds": 0,
        }
        expected["gain_low"], expected["gain_high"] = stats.ttest_1samp(gain, 0).confidence_interval()
        expected["loss_chance_low"], expected["loss_chance_high"] = losses.proportion_ci(method="wilson")
        assert cell[list(expected)].to_dict() == pytest.approx(expected)
        for end in cell[["share_low", "share_high"]]:
            assert stats.ttest_1samp(gain - end * paths["best_gain"], 0).pvalue == pytest.approx(0.05)
        assert cell["share_low"] < cell["share"] < cell["share_high"]
    medians = study.percentiles.query("percentile == 50")["gain"]
    np.testing.assert_allclose(medians, cells["gain_median"])


def test_a_share_of_what_may_be_nothing_has_no_interval():
    assert np.isnan(ratio_interval(np.array([1.0, 2, 3]), np.array([-1.0, 1, 0.5]))).all()
    cell = ll.study(0.5, 50, 500, seed=1, fees=0.2).summary()["cells"][0]
    assert cell["best_gain"] < 0
    assert cell["share"] is cell["share_low"] is None


def test_there_is_no_edge_without_memory_or_drift():
    cells = ll.study(0.5, 20_000, 100, ["fpl", "ftl"], 1, market="arithmetic").cells
    assert (cells["gain"].abs() < 1.5 * (cells["gain_high"] - cells["gain"])).all()
    assert (cells["best_gain"] > 500).all()


def test_momentum_earns_what_theory_says():
    cell = ll.study(0.7, 5000, 100, seed=1, market="arithmetic", experts=["momentum"]).cells.iloc[0]
    assert cell["gain"] == pytest.approx(30**2 * (1 - 100**-0.4), abs=1.5 * (cell["gain_high"] - cell["gain"]))


def test_results_do_not_depend_on_how_the_work_is_cut():
    def play(paths=1030, hurst=(0.3, 0.7), learners=("fpl", "poly"), **work):
        return ll.study(hurst, paths, 37, learners, 5, 0.001, **work)

    whole = play(workers=1, block_size=5000)
    for work in ({"workers": 3, "block_size": 13}, {"workers": 2, "block_size": 999}, {}):
        cut = play(**work)
        pd.testing.assert_frame_equal(cut.paths, whole.paths, check_exact=True)
        pd.testing.assert_frame_equal(cut.horizons, whole.horizons, check_exact=True)
    for learner in ("fpl", "poly"):
        part = whole.paths.query("hurst == 0.7 and learner == @learner and path < 3").reset_index(drop=True)
        pd.testing.assert_frame_equal(play(3, 0.7, learner).paths, part, check_exact=True)


def test_a_study_without_a_seed_records_the_one_it_drew():
    first = ll.study(np.array([0.7]), np.int64(3), 10)
    assert ll.study(0.7, 3, 10, seed=first.summary()["seed"]).paths.equals(first.paths)


@pytest.mark.parametrize("basis", ["log returns", "differences"])
def test_like_gives_paths_with_the_prices_memory_and_step_size(basis):
    prices = ll.simulate(0.3, 4000, 1, volatility=0.5)
    prices, moves = (prices, np.log) if basis == "log returns" else (prices - 100, np.asarray)
    found = ll.study(like=prices, paths=2, seed=1).summary()
    assert (found["steps"], found["like"]["basis"]) == (4000, basis)
    assert found["hurst"] == [pytest.approx(0.3, abs=0.03)]
    for steps in (4000, 1500):
        found = ll.study(like=prices, steps=steps, paths=2, seed=1).summary()
        twin = ll.simulate(found["hurst"][0], steps, 1, path=0, market=found["market"], volatility=found["volatility"])
        assert np.diff(moves(twin)).std() == pytest.approx(np.diff(moves(prices)).std(), rel=0.06)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hurst": []}, "empty"),
        ({"hurst": [0.3, 1.0]}, "below 1"),
        ({"hurst": "0.3,,0.7"}, "Cannot read"),
        ({"hurst": [0.7, "0.70"]}, "twice"),
        ({"learners": ["fpl", "FPL"]}, "twice"),
        ({"learners": ["nope"]}, "Unknown learner"),
        ({"experts": ["trend:lookback=50"], "steps": 50}, "No step is left"),
        ({"experts": ["momentum:scale=1e200"], "steps": 9}, "too large"),
        ({"fees": [0, -1]}, "fees"),
        ({"paths": 0}, "paths must be"),
        ({"paths": 10_000_000}, "30,000,000 rows"),
        ({"hurst": np.linspace(0.1, 0.9, 501)}, "501 cells"),
        ({"steps": 1_000_001}, "steps must be"),
        ({"stake": 100, "market": "arithmetic"}, "positive prices"),
        ({"workers": 0}, "workers must be"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "only one"),
        ({"like": [1.0, 2.0], "hurst": 0.7}, "Leave out hurst"),
    ],
)
def test_a_bad_study_is_refused_and_leaves_nothing(tmp_path, settings, message):
    with pytest.raises(ll.InputError, match=message):
        ll.study(**settings, out=tmp_path / "study")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stake", [None, 1000])
def test_a_very_volatile_market_without_an_edge_shows_no_loss(stake):
    settings = {"hurst": 0.5, "steps": 100, "market": "driftless", "volatility": 2.0, "stake": stake}
    studies = [ll.study(**settings, seed=seed) for seed in range(40)]
    plain = [abs(gains.mean()) > 1.96 * gains.sem() for gains in (study.paths["gain"] for study in studies)]
    misses = [not study.cells["gain_low"].item() <= 0 <= study.cells["gain_high"].item() for study in studies]
    assert sum(study.cells["share_high"].item() < 0 for study in studies) <= 2
    assert sum(misses) <= 2 and sum(plain) >= 6


def test_a_real_gain_is_still_found_in_a_volatile_market():
    assert ll.study(0.7, steps=500, market="driftless", volatility=1.0, seed=1).cells["gain_low"].item() > 0
