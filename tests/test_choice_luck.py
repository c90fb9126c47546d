"""The luck test of the walk-forward choice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from numpy.testing import assert_allclose
from pypdf import PdfReader

import leaderlab as ll
from account_reference import RULES, market
from leaderlab.analysis import copies
from leaderlab.stats.significance import learners_interval

RIVALS = ["ftl", "adahedge"]
CLOSES = market(2, 1300, seed=3)
UNTESTED = "luck was not tested"


def choice(result, *rivals, trials=19):
    return ll.compare(result, *(rivals or RIVALS), luck=True, trials=trials).summary()["walk_forward"]


def sharpe(gains, year=252):
    return gains.mean() / gains.std(ddof=1) * year**0.5


def gains_by_hand(closes, start, **terms):
    """Each step's gain of the learner that led as its year began."""
    steps = [ll.backtest(closes, RULES, each, **terms).steps for each in ("uniform", *RIVALS)]
    gains, ends = np.array([each["step_gain"] for each in steps]), steps[0]["until"]
    known = np.maximum(np.searchsorted(ends.dt.year, ends.dt.year) - terms["delay"], 0)
    picks = [gains[:, :count].sum(axis=1).argmax() for count in known]
    return gains[picks, range(len(picks))][ends >= (start or "1900")]


@pytest.mark.parametrize(("start", "delay"), [(None, 0), ("2003-05", 60)])
def test_a_run_chooses_anew_on_each_copy(start, delay):
    closes, terms = CLOSES["A0"], {"fees": 0.001, "delay": delay, "periods_per_year": 252}
    walk = choice(ll.backtest(closes, RULES, "uniform", **terms).between(start), trials=6)
    real, draws = len(closes[closes.index < start]) - 1 if start else 0, np.random.default_rng([0, copies.SEED])
    for key, make in {"copy_sharpes": copies.no_edge_copies, "timing_copy_sharpes": copies.drifting_copies}.items():
        drawn = make(closes.to_numpy()[real:], draws.random((6, len(closes) - real - 1)))
        paths = (pd.Series(np.append(closes[:real], each), closes.index) for each in drawn)
        assert_allclose(walk["luck"][key], [sharpe(gains_by_hand(path, start, **terms)) for path in paths])


def test_a_runs_changes_are_as_free_as_on_its_copies_but_count_in_its_interval():
    closes, terms = CLOSES["A0"], {"fees": 0.02, "delay": 0, "periods_per_year": 252}
    run = ll.backtest(closes, RULES, "uniform", **terms)
    rivals = [run.with_learner(each) for each in RIVALS]
    luck, walk = run._evidence(rivals, 39)[-1], run._contest(rivals).walk
    real = sharpe(gains_by_hand(closes, None, **terms))
    assert luck.score.sharpe == pytest.approx(real) != sharpe(walk.step_gains)
    assert luck.score.interval == learners_interval(walk.step_gains)
    assert luck.p_value == (1 + (luck.copy_sharpes >= real).sum()) / 40 and luck.learners_compared == 1


@pytest.mark.parametrize(("start", "keep_drift"), [(None, True), ("2003-05", False)])
def test_an_account_follows_the_choice_on_each_copy_and_pays_for_it(start, keep_drift):
    def followed(closes):
        account = ll.allocate(closes, "uniform", fees=0.01, periods_per_year=252).between(start)
        walk = account._contest([account.with_learner(each) for each in RIVALS]).walk
        equity = account.equity.iloc[0] + np.append(0, walk.step_gains.cumsum())
        return account, sharpe(equity[1:] / equity[:-1] - 1)

    account, real = followed(CLOSES)
    luck = account._evidence([account.with_learner(each) for each in RIVALS], 6)[-1]
    draws = (np.random.default_rng([0, copies.SEED, keep_drift, number]) for number in range(6))
    made = map(copies.Copies(account._universe, keep_drift, False, account._review.since).drawn, draws)
    expected = [followed(pd.DataFrame(each.closes, CLOSES.index))[1] for each in made]
    assert_allclose(luck.timing_copy_sharpes if keep_drift else luck.copy_sharpes, expected)
    assert luck.score.sharpe == pytest.approx(real)


def test_the_choices_cash_earns_nothing_on_a_copy_with_no_edge():
    with_rate, without = (choice(ll.invest(CLOSES, RULES, "uniform", rate=rate), trials=3) for rate in (0.1, 0))
    assert_allclose(with_rate["luck"]["copy_sharpes"], without["luck"]["copy_sharpes"])


def test_a_rule_may_be_ready_sooner_on_a_copy():
    def after_a_fall(closes):
        return np.where(np.minimum.accumulate(np.asarray(closes)) < 0.8 * np.asarray(closes)[0], 1.0, np.nan)

    closes = CLOSES["A0"] * np.exp(-0.001 * np.arange(len(CLOSES)))
    account = ll.invest(closes, [after_a_fall, "cash"], "uniform", allow_lookahead=True)
    assert len(choice(account, trials=9)["luck"]["copy_sharpes"]) == 9


@pytest.mark.parametrize("play", [ll.backtest, ll.invest])
def test_the_choice_leaves_the_learners_p_values_alone(play):
    closes = CLOSES["A0"].to_numpy()
    with_choice, without = (
        ll.compare(play(closes, RULES, "uniform", periods_per_year=252), *RIVALS, luck=True, trials=39)
        for _ in range(2)
    )
    first = without.results[0]
    first._walk_forward, first._contest = lambda _: None, lambda _: replace(with_choice._untested, walk=None)
    assert "walk_forward" not in without.summary() and "luck" in with_choice.summary()["walk_forward"]
    assert with_choice.summary()["learners"] == without.summary()["learners"]
    assert "luck" not in ll.compare(with_choice.results[0], "ftl").summary()["walk_forward"]


@pytest.mark.parametrize("play", [ll.backtest, ll.invest])
def test_an_edge_is_claimed_on_strong_memory_and_seldom_on_none(play):
    def luck(hurst, seed):
        return choice(play(ll.simulate(hurst, 800, seed), RULES, "uniform"))["luck"]

    assert luck(0.75, 1)["edge"]
    noise = [luck(0.5, seed) for seed in range(12)]
    assert all("no_memory" in each["doubts"] for each in noise)
    assert sum(each["doubts"] == ["no_memory"] for each in noise) <= 1
    assert 0.3 < np.mean([each["p_value"] for each in noise]) < 0.75


def test_only_a_learner_that_was_followed_passes_on_its_doubts():
    noise = np.random.default_rng(0).normal(0, 0.01, 1100)
    averaged = np.convolve(100 * np.exp(noise.cumsum()), [0.5, 0.5], "valid")
    run = ll.backtest(averaged, learner="tracker")
    assert choice(run, "uniform")["luck"]["doubts"] == ["same_close"]
    falling = 100 - 0.05 * np.arange(800) + noise[:800]
    run = ll.backtest(falling, ["hold", "cash"], "uniform", capital=5)
    assert "ruin" in choice(run, "ftl")["luck"]["doubts"]
    assert "ruin" not in choice(run.between(300), "ftl")["luck"]["doubts"]


def test_late_closes_a_few_bars_and_flattering_exits_spoil_it():
    generator = np.random.default_rng(0)
    world = generator.normal(0, 0.002, 24 * 1500).cumsum().reshape(-1, 24)
    apart = ll.allocate(100 * np.exp(world[:, [6, 16, 21]]), "tracker")
    assert "late_closes" in choice(apart, "uniform", trials=1)["luck"]["doubts"]
    jumping = ll.backtest(100 + world[:, 0] + 5 * (np.arange(1500) > 700), "hold")
    assert "few_bars" in choice(jumping, trials=1)["luck"]["doubts"]
    stopped = ll.backtest(sp500.load(), "opposite:trend:lookback=1 with stop=0.2%", stake=1000)
    assert "exit_fills" in choice(stopped, "ftl")["luck"]["doubts"]


def test_an_account_is_ruined_only_if_following_the_choice_ruins_it():
    closes = np.append(100 - 0.05 * np.arange(600), [70, 7, 7]) + np.random.default_rng(0).normal(0, 0.01, 603)
    terms = {"strategies": {"long": {"asset": 4}, "cash": "cash"}, "leverage": 4, "jumps": "keep"}
    compared = ll.compare(ll.allocate(closes, "uniform", **terms), "ftl", luck=True, trials=3).summary()
    assert "ruin" in compared["luck"]["doubts"] and "ruin" not in compared["walk_forward"]["luck"]["doubts"]
    compared = ll.compare(ll.allocate(closes[345:], "uniform", **terms).between(None, 257), "hedge:rate=1e-9")
    assert "ruin" in replace(compared, _with_luck=True, _trials=3).summary()["walk_forward"]["luck"]["doubts"]


def on_choice(text):
    return " ".join(text.split()).split("The walk-forward choice, which")[1].split("The best in hindsight")[0]


@pytest.mark.parametrize("name", ["run", "invest"])
def test_the_verdict_and_the_report_tell_of_it(name, command):
    pd.DataFrame({"close": ll.simulate(0.75, 800, 1).to_numpy()}).to_csv("p.csv", index=False)
    words = [name, "p.csv", *(f"--expert={each}" for each in RULES), "--learner=ftl", "--learner=uniform"]
    out = command(*words, "--luck", "--trials=19", "--out=o")[1]
    pages = [page.extract_text() for page in PdfReader("o/report.pdf").pages]
    pages = [text for text in pages if "The walk-forward choice, which" in text]
    assert len(pages) == 2
    assert all("edge" in on_choice(text) for text in (out, *pages))
    for text, opening in ((out, "Luck tests of the walk-forward choice"), (pages[1], "Its luck tests")):
        assert f"{opening}: 0 of 19 no-edge copies of these prices did as well (p = 0.050)" in " ".join(text.split())
    out = command(*words, "--no-report")[1]
    assert UNTESTED in " ".join(out.split()) and UNTESTED not in on_choice(out)


def test_a_choice_that_alone_gains_is_said_to_be_untested():
    compared = ll.compare(ll.backtest(CLOSES["A0"], RULES, "uniform", fees=0.05), "ftl")
    assert UNTESTED not in compared._repr_html_()
    walk = compared._untested.walk
    vars(compared)["_untested"] = replace(compared._untested, walk=replace(walk, step_gains=-walk.step_gains))
    assert UNTESTED in on_choice(compared._repr_html_())


def test_a_table_has_the_interval_of_the_choices_gains_and_forecasts_have_none():
    gains = pd.DataFrame(np.random.default_rng(0).normal([0, 0.5], 1, (600, 2)), columns=["a", "b"])
    compared = ll.compare(ll.play(gains, "uniform"), "ftl")
    first, second = (each.steps["step_gain"].to_numpy() for each in compared.results)
    low, high = learners_interval(np.append(first[:252], second[252:]))
    said = on_choice(compared._repr_html_())
    assert "unlikely to be luck" in said and f"from {low:.2f} to {high:.2f}. " in said
    assert "luck" not in on_choice(ll.compare(ll.combine(gains.assign(y=0.4), "y"), "ftl")._repr_html_())
