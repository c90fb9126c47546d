import numpy as np
import pytest

import leaderlab as ll
import reference_rules as reference
from leaderlab.kernels import elementary
from leaderlab.learners import LEARNERS, as_learner

REFERENCES = {
    "fpl": reference.fpl,
    "fpl:mu=0.3": lambda gains: reference.fpl(gains, 0.3),
    "fpl-leader:mu=0.2,start=3": lambda gains: reference.fpl_leader(gains, 0.2, 3),
    "fpl-fixed:rate=0.5": lambda gains: reference.perturbed(gains, np.full(len(gains), 2.0)),
    "ftl": reference.ftl,
    "poly": reference.poly,
    "poly:alpha=3": lambda gains: reference.poly(gains, 3),
    "adahedge": reference.adahedge,
    "mlpol": reference.mlpol,
    "boa": reference.boa,
    "hedge": lambda gains: reference.hedge(gains, 0.05, 0),
    "hedge:rate=0.7,share=0.02": lambda gains: reference.hedge(gains, 0.7, 0.02),
    "tracker": reference.tracker,
}


@pytest.mark.parametrize(
    ("spec", "weights", "gain"),
    [
        ("fpl", [0.5, 0.5, 0.029553, 0.842424, 0.067668], -47.164058),
        ("fpl:mu=0.5", [0.5, 0.5, 0.009158, 0.868201, 0.067668], -48.521474),
        ("fpl-leader:mu=0.5", [0.5, 0.5, 0.084507, 0.804916, 0.135434], -40.718473),
    ],
)
def test_the_worked_example(worked_prices, spec, weights, gain):
    result = ll.backtest(worked_prices, learner=spec)
    summary = result.summary()
    assert list(result.gains["momentum"]) == [0, -4, 8, -20, 30]
    assert list(result.weights["momentum"]) == pytest.approx(weights, abs=1e-6)
    assert (summary["learner"], summary["best_expert"], summary["volume"]) == (spec, "momentum", 62)
    assert [summary[key] for key in ("gain", "regret")] == pytest.approx([gain, 14 - gain])
    assert summary["deviation"] == pytest.approx(8 / 12)


@pytest.mark.parametrize("experts", [2, 3, 8])
@pytest.mark.parametrize("spec", REFERENCES)
def test_each_rule_follows_its_formula(spec, experts):
    gains = np.random.default_rng(experts).standard_t(3, (40, experts))
    gains[[0, 17]] = 0
    weights, bound = REFERENCES[spec](gains)
    game = ll.play(gains, spec)
    np.testing.assert_allclose(game.weights, weights, atol=1e-10)
    assert game.summary()["regret_bound"] == pytest.approx(bound, rel=1e-9)


@pytest.mark.parametrize("experts", [2, 7, 150])
def test_exact_probabilities_match_the_perturbed_leader_drawn_by_brute_force(experts):
    generator = np.random.default_rng(1)
    totals, draws = generator.normal(0, 2, experts), 60_000
    exact = ll.play([totals, totals], "fpl-fixed:rate=0.5").weights.iloc[1].to_numpy()
    leaders = (totals + 2 * generator.exponential(size=(draws, experts))).argmax(axis=1)
    errors = np.bincount(leaders, minlength=experts) / draws - exact
    assert (np.abs(errors) <= 4.5 * np.sqrt(exact * (1 - exact) / draws) + 1 / draws).all()


def test_probabilities_among_a_thousand_experts_match_the_integral():
    from scipy.integrate import quad

    totals = np.random.default_rng(2).normal(0, 0.5, 1000)
    a = np.exp(totals - totals.max())
    exact = ll.play([totals, totals], "fpl-fixed:rate=1").weights.iloc[1]
    for i in (0, 500, totals.argmax()):
        integral = quad(lambda u, i=i: np.prod(1 - np.delete(a, i) * u), 0, 1, points=[0.01, 0.1], epsabs=1e-15)[0]
        assert exact.iloc[i] == pytest.approx(a[i] * integral, rel=1e-9)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_built_in_keeps_the_contract(name):
    assert ll.check_learner(name) is None


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "uniform"])
def test_regret_never_passes_the_bound(name):
    generator = np.random.default_rng(3)
    for _ in range(60):
        steps, experts = generator.integers(1, 150), generator.integers(1, 12)
        gains = generator.standard_t(generator.choice([1, 3, 30]), (steps, experts)) + generator.normal(size=experts)
        gains = np.round(gains, generator.choice([0, 9])) * 10.0 ** generator.integers(-100, 100)
        game = ll.play(gains, name)
        regret = np.cumsum(gains, axis=0).max(axis=1) - np.cumsum((game.weights * gains).sum(axis=1))
        assert (regret <= game.steps["regret_bound"] + 1e-12 * np.abs(gains).sum()).all()


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "uniform"])
def test_a_learner_with_its_weights_reversed_breaks_its_bound(name):
    class Reversed(LEARNERS[name]):
        def decide(self, state, experts):
            weights = super().decide(state, experts)
            mirrored = weights.max() + weights.min() - weights
            return mirrored / mirrored.sum()

    gains = np.random.default_rng(0).normal([1, -1], 0.3, (300, 2))
    assert ll.play(gains, Reversed()).summary()["bound_held"] is False
    with pytest.raises(ll.ContractError, match="passes its own regret bound"):
        ll.check_learner(Reversed())


def test_many_tiny_steps_do_not_make_fpl_rash():
    tiny, turns = np.resize([1e-9, -1e-9], 100_000), np.append(0.5, np.resize([-1.0, 1.0], 99))
    summary = ll.play(np.outer(np.append(tiny, turns), [1, -1])).summary()
    assert summary["regret"] / summary["volume"] < 0.31


def test_the_first_demo_has_a_bound_that_means_something():
    summary = ll.backtest(ll.simulate(0.7, seed=1)).summary()
    assert (round(summary["regret"], 1), round(summary["regret_bound"])) == (13.3, 153)


@pytest.mark.parametrize("name", LEARNERS)
def test_gains_that_grow_to_the_edge_of_floats(name):
    gains = np.random.default_rng(4).normal(size=(1700, 3)) * 1.5 ** np.arange(1700)[:, np.newaxis]
    game = ll.play(gains, name)
    np.testing.assert_allclose(game.weights.sum(axis=1), 1)
    assert game.summary()["bound_held"] is (None if name == "uniform" else True)


def test_the_papers_floor_in_its_zero_sum_form(worked_prices):
    factor = np.exp(-2 / 0.5) * 0.5
    summary = ll.backtest(worked_prices, learner="fpl-leader").summary()
    assert summary["paper_floor"] == pytest.approx(factor * 14 - (1 - factor) * (62 + 1))
    assert ll.play(np.eye(3), "fpl-leader").summary()["paper_floor"] is None


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("ifpl", "Unknown learner 'ifpl'"),
        ("fpl:mu=0", "above 0"),
        ("fpl:mu=nan", "finite"),
        ("fpl:mu=half", "not a number"),
        ("fpl:mu=0,5", "above 0"),
        ("fpl:mu=1,2", "several values"),
        ("fpl:nu=1", "no parameter 'nu'"),
        ("fpl:0.5", "PARAMETER=NUMBER"),
        ("fpl:mu=1,mu=2", "twice"),
        ("fpl-leader:mu=1", "below 1"),
        ("poly:alpha=1.5", "at least 2"),
        (3, "spec"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises(ll.InputError, match=cause):
        as_learner(spec)


def test_exp_and_log_match_the_standard_ones():
    generator = np.random.default_rng(5)
    for x in np.concatenate([generator.uniform(-600, 700, 500), generator.normal(0, 0.3, 500)]):
        assert elementary.exp(x) == pytest.approx(np.exp(x), rel=1e-13, abs=0)
        assert elementary.log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-13, abs=1e-16)
    assert (elementary.exp(-np.inf), elementary.exp(0.0), elementary.hypot(3e300, 4e300)) == (0, 1, 5e300)


@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if learner.scale_free])
def test_ties_among_whole_numbers_survive_a_change_of_unit(name):
    for gains in np.random.default_rng(0).integers(0, 4, (100, 30, 3)):
        np.testing.assert_allclose(ll.play(gains / 100, name).weights, ll.play(gains, name).weights, atol=1e-7)
