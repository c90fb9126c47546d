"""`fpl` and `hedge` with a prior: their weights, their bounds, and every way to give one."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

import leaderlab as ll
import reference_rules as reference
from account_reference import market, ragged
from leaderlab.learners import LEARNERS

TAKERS = ["fpl", "fpl:mu=0.3", "hedge:rate=0.7", "hedge:rate=0.7,share=0.05"]


def game(seed, steps=60, experts=4):
    generator = np.random.default_rng(seed)
    gains = generator.standard_t(3, (steps, experts)) + generator.normal(0, 0.4, experts)
    prior = generator.dirichlet(np.full(experts, 0.7))
    return pd.DataFrame(gains).add_prefix("e"), {f"e{i}": weight for i, weight in enumerate(prior)}


def expected_max(levels):
    top = levels.max()
    return top + quad(lambda x: 1 - np.prod(1 - np.exp(levels - x)), top, top + 50)[0]


@pytest.mark.parametrize("experts", [2, 3, 7])
def test_fpl_follows_the_leader_of_the_totals_and_the_perturbed_log_prior(experts):
    gains, prior = game(experts, experts=experts)
    logs, played = np.log(list(prior.values())), ll.play(gains, prior=prior, values="gains")
    etas, totals = reference.fpl_etas(gains.to_numpy()), gains.cumsum().shift().to_numpy()
    levels = [logs, *(totals[t] / etas[t] + logs for t in range(1, len(gains)))]
    weights = np.array([reference.perturbed_weights(each, 1.0) for each in levels])
    assert_allclose(played.weights, weights, atol=1e-11)
    leaders = (levels[9] + np.random.default_rng(0).exponential(size=(40_000, experts))).argmax(axis=1)
    assert_allclose(played.weights.iloc[9], np.bincount(leaders, minlength=experts) / 40_000, atol=0.01)
    first_term = etas[-1] * (expected_max(logs) - 1 - logs[gains.sum().argmax()])
    assert played.summary()["regret_bound"] == pytest.approx(
        first_term + reference.curvature(weights, gains.to_numpy(), etas)
    )


@pytest.mark.parametrize("share", [0, 0.05])
def test_hedge_starts_from_the_prior_and_shares_back_to_it(share):
    gains, prior = game(1)
    played = ll.play(gains, f"hedge:rate=0.7,share={share}", prior=prior, values="gains")
    weights, bound = reference.hedge(gains.to_numpy(), 0.7, share, np.array(list(prior.values())))
    assert_allclose(played.weights, weights, atol=1e-11)
    assert played.summary()["regret_bound"] == pytest.approx(bound)


@pytest.mark.parametrize("learner", TAKERS)
@pytest.mark.parametrize("experts", [2, 5, 300])
def test_an_even_prior_is_no_prior(learner, experts):
    gains = game(2, 30, experts)[0]
    plain, even = (ll.play(gains, learner, prior=prior, values="gains") for prior in ("even", {"e1": 1 / experts}))
    assert_allclose(even.steps.iloc[:, 2:], plain.steps.iloc[:, 2:], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("learner", TAKERS)
def test_the_bound_holds_with_sleepers_and_late_joiners_and_comes_near(learner):
    nearest = 0.0
    for seed in range(150):
        gains, prior = game(seed, 40, experts := 2 + seed % 5)
        generator = np.random.default_rng(seed)
        gains[min(prior, key=prior.get)] += seed % 3  # the hard case: the best is the least favoured
        asleep = (np.arange(40)[:, None] < generator.integers(-20, 30, experts)) | (generator.random(gains.shape) < 0.1)
        asleep[:, generator.integers(experts)] = False
        played = ll.play(gains.mask(asleep & (seed % 2 == 1)), learner, prior=prior, values="gains", missing="asleep")
        steps = played.steps
        assert played.summary()["bound_held"]
        nearest = max(nearest, (steps["regret"] / steps["regret_bound"])[5:].max())
    assert 0.6 < nearest <= 1


@pytest.mark.parametrize("learner", ["fpl:mu=0.3", "hedge:rate=0.7"])
def test_a_late_joiner_adds_the_rise_of_the_potential_to_the_bound(learner):
    """The last two steps have no gains, so the bound moves only because `c` joins."""
    gains = pd.DataFrame({"a": [1.0] * 6 + [0, 0], "b": 0.0, "c": [np.nan] * 7 + [0]})
    played = ll.play(gains, learner, prior={"a": 0.5}, values="gains", missing="asleep")
    regrets = np.append(np.array([6.0, 0.0]) - played.summary()["gain"], 0.0)
    old, new = np.log([0.5, 0.5]), np.log([0.5, 0.25, 0.25])
    if learner.startswith("fpl"):  # η = 0.3·V. What c′ − c takes from the potential, it adds to the first term
        expected = 0.9 * (expected_max(regrets / 0.9 + new) - expected_max(regrets[:2] / 0.9 + old))
    else:
        expected = np.log(played.weights.iloc[6, :2] @ np.exp(new[:2] - old) + 0.25) / 0.7
    assert expected > 0.01 and played.steps["regret_bound"].diff().iloc[-1] == pytest.approx(expected)


@pytest.mark.parametrize("learner", ["fpl", "hedge:rate=2"])
def test_an_asset_yet_to_list_changes_no_weight_and_the_order_of_columns_none(learner):
    closes, prior = ragged(), {"A4": 0.6}
    whole = ll.allocate(closes, learner, prior=prior)
    early = ll.allocate(closes[:60].dropna(axis=1, how="all"), learner, prior=prior)
    assert_allclose(early.equity, whole.equity[:60], rtol=1e-12)
    assert_allclose(whole.between(None, closes.index[59]).equity, early.equity, rtol=1e-12)
    assert_allclose(ll.allocate(closes.iloc[:, ::-1], learner, prior=prior).equity, whole.equity, rtol=1e-9)
    assert whole.weights["A4"].iloc[0] >= 0.6 - 1e-12 and whole.summary()["bound_held"]


@pytest.mark.parametrize("horizon", [1, 4])
def test_forecasts_keep_their_bound_against_every_blend(horizon):
    forecasts, prior = game(5, 200)
    forecasts.iloc[:30, 0] = np.nan
    blend = ll.combine(forecasts, forecasts.iloc[:, 1:3].mean(axis=1), prior=prior, horizon=horizon)
    first = np.log(list(prior.values())[1:])
    assert_allclose(blend.weights.iloc[0, 1:], reference.perturbed_weights(first, 1.0))
    assert blend.summary()["bound_held"]


def test_a_backtest_and_its_copies_play_with_the_prior():
    prices, prior = ll.simulate(steps=300, seed=1), {"contrarian": 0.9}
    run = ll.backtest(prices, prior=prior, fees=0.001)
    assert_allclose(run.weights, ll.play(run.gains, prior=prior, values="gains").weights)
    sweep = run.fee_sweep()
    assert sweep.gains[sweep.fees == 0.001] == pytest.approx(run.summary()["gain"])
    assert run.with_learner("hedge").summary()["prior"] == prior
    assert ll.backtest(prices, learner=run._player.learner).summary()["prior"] is None


def test_invest_favours_holding_only_with_the_trend_pool_and_fpl():
    closes = market(2, 500)
    account = ll.invest(closes)
    assert account.summary()["prior"] == {"hold": 0.5} and "By default the learner favours" in account._repr_html_()
    assert_array_equal(account.equity, ll.invest(closes, prior={"hold": 0.5}).equity)
    assert_array_equal(account.equity, ll.invest(closes, learner="ftl").with_learner("fpl").equity)
    even = ll.invest(closes, prior="even")
    assert account.summary()["experts"]["hold"]["mean_weight"] > 3 * even.summary()["experts"]["hold"]["mean_weight"]
    for other in (even, ll.invest(closes, ["hold", "cash"]), account.with_learner("hedge"), even.with_learner("ftl")):
        assert other.summary()["prior"] is None and "prior" not in other._repr_html_()


@pytest.mark.parametrize("learner", sorted(set(LEARNERS) - {"fpl", "hedge"}))
def test_other_learners_refuse_a_prior(learner):
    gains, prior = game(0)
    with pytest.raises(ll.InputError, match=f"{learner} takes no prior"):
        ll.play(gains, learner, prior=prior)
    with pytest.raises(ll.InputError, match=f"{learner} takes no prior"):
        ll.compare(ll.play(gains, prior=prior), learner)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ({"x": 0.5}, "names 'x'. Choose from: a, b"),
        ({"a": 50}, "add up to 50"),
        ({"a": 1}, "leaves nothing"),
        ({"a": 0.5, "b": 0.4}, "must add up to 1"),
        *(({"a": bad}, "above 0") for bad in (0, -0.1, np.nan, "half")),
        *((bad, "dict of weights") for bad in ("a", [0.5, 0.5], 0.5)),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(prior, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, prior=prior)


@pytest.mark.parametrize(
    ("line", "prior"),
    [
        ("run p.csv --column A0 --prior momentum=70%", {"momentum": 0.7}),
        (
            "invest p.csv --prior crossover:fast=5,slow=20=0.2 --prior cash=.1",
            {"crossover:fast=5,slow=20": 0.2, "cash": 0.1},
        ),
        ("invest p.csv --prior even", None),
        ("invest p.csv --learner fpl --learner ftl", {"hold": 0.5}),
        ("allocate p.csv --prior A0=0.6,A1=0.3 --learner fpl --learner hedge", {"A0": 0.6, "A1": 0.3}),
        ("combine p.csv --outcome A0 --prior A1=0.8", {"A1": 0.8}),
        ("combine p.csv --values totals --prior A1=0.8", {"A1": 0.8}),
    ],
)
def test_every_command_takes_a_prior_and_repeats_it(command, line, prior):
    market().to_csv("p.csv")
    status, printed, complaint = command(*line.split(), "--json", "--no-report")
    assert status == 0, complaint
    summary = json.loads(printed)
    assert summary["prior"] == prior
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary


@pytest.mark.parametrize("words", ["hold", "hold=0,5", "0.5", "even --prior hold=0.5", "hold=0.2 --prior hold=0.3"])
def test_a_mistyped_prior_is_refused(command, words):
    status, _, complaint = command("run", "--steps=50", "--prior", *words.split())
    assert status == 2 and "--prior" in complaint
