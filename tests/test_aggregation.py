"""Gradients, sleepers, latecomers and horizons, against plain numpy."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
import reference_rules as reference
from leaderlab.learners import LEARNERS

LOSSES = {
    "square": (lambda f, y: (f - y) ** 2, lambda f, y: 2 * (f - y)),
    "absolute": (lambda f, y: abs(f - y), lambda f, y: np.sign(f - y)),
    "percentage": (lambda f, y: abs(f - y) / abs(y), lambda f, y: np.sign(f - y) / abs(y)),
    "pinball:tau=0.8": (lambda f, y: np.maximum(0.8 * (y - f), 0.2 * (f - y)), lambda f, y: (f > y) - 0.8),
}


class Own(ll.Learner):
    def start(self, experts):
        return np.zeros(experts)

    def decide(self, state, experts):
        return (weights := np.exp(0.3 * (state - state.max()))) / weights.sum()

    def update(self, state, weights, gains, own_gain):
        state += gains
        return 1e9


EVERY = [*LEARNERS, "hedge:rate=1,share=0.05", Own()]


def table(seed=0, steps=90, gaps=False, late=False):
    """Forecasts and outcomes. With `late`, two forecasters join together, and a third after them."""
    generator = np.random.default_rng(seed)
    truth = 20 + generator.normal(size=steps).cumsum() * 0.3
    values = truth[:, None] + generator.normal([1, -1, 0, 2, 0.3], [0.3, 0.3, 2, 1, 1], (steps, 5))
    if gaps:
        values[1:, [0, 1, 2, 4]] += np.where(generator.random((steps - 1, 4)) < 0.3, np.nan, 0)
    if late:
        values[:20, [0, 4]], values[:50, 2] = np.nan, np.nan
    return pd.DataFrame(values, columns=list("abcde")), truth


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rule", ["mlpol", "boa"])
def test_the_gradient_trick_follows_its_formula(rule, loss, gaps):
    forecasts, truth = table(gaps=gaps)
    function, derivative = LOSSES[loss]
    expected = reference.aggregate(rule, forecasts.to_numpy(), truth, derivative)
    for given in ({"loss": loss}, {"loss": function}, {"loss": function, "gradient": derivative}):
        result = ll.combine(forecasts, truth, learner=rule, **given)
        np.testing.assert_allclose(result.predictions, expected, atol=1e-6)
        assert result._run.gain[-1] == pytest.approx(-function(expected, truth).sum())


@pytest.mark.parametrize("loss", LOSSES)
def test_the_best_blend_beats_a_grid_and_is_within_the_bound(loss):
    forecasts, truth = table(1, 200)
    forecasts, function = forecasts[["a", "b", "e"]], LOSSES[loss][0]
    grid = np.array([(a, b, 200 - a - b) for a in range(201) for b in range(201 - a)]) / 200
    least = function(grid @ forecasts.to_numpy().T, truth).mean(axis=1).min()
    for given in (loss, function):
        summary = ll.combine(forecasts, truth, given, "mlpol").summary()
        best = summary["best_blend_mean_loss"]
        assert least * 0.995 <= best <= least * (1 + (1e-9 if given is loss else 1e-3))
        assert function(forecasts @ pd.Series(summary["best_blend"]), truth).mean() == pytest.approx(best)
        assert (summary["mean_loss"] - best) * 200 <= summary["regret_bound"]
        assert summary["mean_loss"] < summary["best_mean_loss"]


def test_baselines_with_gaps_use_those_who_are_awake():
    forecasts, truth = table(gaps=True)
    summary = ll.combine(forecasts, truth).summary()
    assert summary["equal_weights_mean_loss"] == pytest.approx(((forecasts.mean(axis=1) - truth) ** 2).mean())

    def mean_loss(weights):
        weights = pd.Series(weights, forecasts.columns) + 1e-30
        return ((forecasts.fillna(0) @ weights / (forecasts.notna() @ weights).astype(float) - truth) ** 2).mean()

    assert mean_loss(summary["best_blend"]) == pytest.approx(summary["best_blend_mean_loss"])
    assert summary["best_blend_mean_loss"] < min(map(mean_loss, np.random.default_rng(0).dirichlet([1] * 5, 60)))


def test_a_learner_that_loses_to_a_blend_by_more_than_its_bound_is_caught():
    class Stuck(Own):
        def decide(self, state, experts):
            return np.array([1.0, 0.0])

        def update(self, *_):
            return 1.0

    forecasts, truth = np.tile([1.0, -1.0], (9, 1)), np.zeros(9)
    assert ll.combine(forecasts, truth, learner=Stuck(), gradient=False).summary()["bound_held"]
    assert ll.combine(forecasts, truth, learner=Stuck()).summary()["bound_held"] is False


def test_following_one_forecaster_learns_from_the_losses():
    forecasts, truth = table()
    result = ll.combine(forecasts, truth, mode="sample", seed=1)
    assert result.summary()["gradient"] is False
    pd.testing.assert_frame_equal(result.weights, ll.play(forecasts.sub(truth, axis=0) ** 2, losses=True).weights)


def test_a_loss_with_a_narrow_domain_needs_no_derivative():
    def log_loss(chance, outcome):
        return -np.log(chance if outcome else 1 - chance)

    chances, outcomes = np.tile([1e-7, 3e-7], (5, 1)), [1, 0, 1, 0, 1]
    exact = ll.combine(chances, outcomes, log_loss, gradient=lambda p, y: -1 / p if y else 1 / (1 - p))
    np.testing.assert_allclose(ll.combine(chances, outcomes, log_loss).weights, exact.weights, atol=1e-2)


@pytest.mark.parametrize("learner", EVERY, ids=str)
def test_the_bound_holds_against_each_expert_while_awake(learner):
    generator = np.random.default_rng(0)
    for _ in range(25):
        steps, experts = generator.integers(2, 120), generator.integers(2, 9)
        gains = generator.standard_t(generator.choice([1, 30]), (steps, experts)) + generator.normal(size=experts)
        awake = generator.random(gains.shape) < generator.choice([0.5, 1])
        awake &= np.arange(steps)[:, None] >= generator.integers(-steps, steps, experts)
        awake[~awake.any(axis=1), 0] = True
        game = ll.play(np.where(awake, gains, np.nan), learner, missing="asleep", values="gains")
        weights, bounds = game.weights.to_numpy(), game.steps["regret_bound"].to_numpy()
        assert not weights[~awake].any()
        regrets = np.cumsum(awake * (gains - (weights * gains).sum(axis=1, keepdims=True)), axis=0)
        assert not (regrets.max(axis=1) > bounds + 1e-9).any()
        assert game.summary()["regret"] == pytest.approx(regrets[-1, awake.any(axis=0)].max(), abs=1e-9)
        has_latecomers = awake.argmax(axis=0).any()
        is_unproven = learner == "uniform" or (has_latecomers and (learner == "tracker" or isinstance(learner, Own)))
        assert game.summary()["bound_held"] is (None if is_unproven else True)


@pytest.mark.parametrize("learner", ["mlpol", "hedge:rate=0.3", "ftl", Own()], ids=str)
def test_a_latecomer_is_one_who_slept_until_then(learner):
    """For rules that do not count the experts. A first row of ties makes all of them known, and teaches nothing."""
    gains = table(late=True, gaps=True)[0].sub(table()[1], axis=0).to_numpy()
    late, known = (ll.play(rows, learner, missing="asleep") for rows in (gains, np.vstack([np.zeros(5), gains])))
    np.testing.assert_allclose(late.weights, known.weights[1:], atol=1e-9)


@pytest.mark.parametrize("learner", EVERY, ids=str)
def test_neither_column_order_nor_later_columns_matter(learner):
    forecasts, truth = table(gaps=True, late=True)
    whole = ll.combine(forecasts, truth, learner=learner)
    for order in ("edcba", "cadeb"):
        other = ll.combine(forecasts[list(order)], truth, learner=learner)
        np.testing.assert_allclose(other.weights[list("abcde")], whole.weights, atol=1e-7)
    early = ll.combine(forecasts[:50].drop(columns="c"), truth[:50], learner=learner).steps
    pd.testing.assert_frame_equal(early, whole.steps[:50][early.columns], check_exact=True)


@pytest.mark.parametrize("mode", ["mix", "sample", "lazy"])
@pytest.mark.parametrize("learner", EVERY, ids=str)
@pytest.mark.parametrize("has_outcomes", [False, True])
def test_online_equals_the_batch_run_with_sleepers_and_latecomers(has_outcomes, learner, mode, tmp_path):
    forecasts, truth = table(gaps=True, late=True, steps=60)
    settings = {"learner": learner, "mode": mode, "seed": 3}
    if has_outcomes:
        batch = ll.combine(forecasts, truth, **settings)
    else:
        batch = ll.play(forecasts := forecasts.sub(truth, axis=0), missing="asleep", **settings)
    online, names, weights = ll.Online(experts=["b", "d", "a"], **settings), ["b", "d", "a"], batch.weights
    for step, row in enumerate(forecasts.to_dict("records")):
        row = {name: value for name, value in row.items() if value == value}
        for name in sorted(row.keys() - set(names)):
            online.add(name)
            names.append(name)
        if step in (0, 20, 30, 50):
            online.save(tmp_path / "state.json")
            online = ll.Online.load(tmp_path / "state.json", learner)
        assert list(online.weights(awake=row)) == list(weights.loc[step, names])
        if has_outcomes:
            assert online.predict(row) == pytest.approx(batch.predictions[step], rel=1e-14)
        assert online.update(row, truth[step] if has_outcomes else None) == batch._run.step_gains[step]
    for key in ("gain", "experts", "best_expert", "regret", "regret_bound", "volume"):
        assert pickle.loads(pickle.dumps(online)).summary()[key] == batch.summary()[key]


def test_online_keeps_its_loss_and_refuses_what_does_not_fit(tmp_path):
    function, derivative = LOSSES["absolute"]
    online = ll.Online("mlpol", ["a", "b"], loss=function, gradient=derivative)
    online.update([0.0, 3.0], 1)
    online.save(file := tmp_path / "state.json")
    with pytest.raises(ll.InputError, match="Pass loss= and gradient="):
        ll.Online.load(file, loss=function)
    online = ll.Online.load(file, loss=function, gradient=derivative)
    online.add("c")
    before = online.summary()
    for cause, call in {
        "played forecasts": lambda: online.update([1, 2, 3]),
        "Nobody is awake": lambda: online.update([None, np.nan, None], 1),
        "No expert is named 'z'": lambda: online.weights(awake=["z"]),
        "Two experts": lambda: online.add("a"),
        "outcome must be": lambda: online.update([1, 2, 3], np.nan),
        "overflow": lambda: online.update([1e308, 0, -1e308], 0),
        'missing="asleep"': lambda: ll.Online().update([1, np.nan]),
    }.items():
        with pytest.raises(ll.InputError, match=cause):
            call()
    assert online.summary() == before
    assert online.predict({"a": 5, "b": 9}) == 5
    assert ll.Online(missing="asleep").update([2, np.nan]) == 2


@pytest.mark.parametrize(("horizon", "gaps"), list(itertools.product([1, 2, 7], [False, True])))
def test_an_outcome_is_first_used_a_horizon_later(horizon, gaps):
    forecasts, truth = table(gaps=gaps, late=gaps)
    result = ll.combine(forecasts, truth, horizon=horizon)
    changed = ll.combine(forecasts, truth + 5 * (np.arange(90) == 47), horizon=horizon)
    assert np.argmax(changed.predictions != result.predictions) == 47 + horizon
    summary = result.summary()
    assert summary["mean_loss"] == pytest.approx(((result.predictions - truth) ** 2).mean())
    regrets = -(forecasts.sub(truth, axis=0) ** 2).sub((result.predictions - truth) ** 2, axis=0).sum()
    assert summary["regret"] == pytest.approx(regrets.max())
    assert summary["bound_held"]
    for known in (20, 47, 50):
        early = ll.combine(forecasts, truth[:known], horizon=horizon).predictions
        assert list(early[: known + horizon]) == list(result.predictions[: known + horizon])
        assert early.notna().all()


@pytest.mark.parametrize("learner", ["boa", "mlpol", "fpl"])
@pytest.mark.parametrize(("late", "horizon"), [(False, 3), (True, 2), (True, 5), (True, 40)])
def test_a_horizon_is_what_a_live_learner_does_while_it_waits(learner, late, horizon):
    forecasts, truth = table(gaps=True, late=late)
    online, rows, predictions = ll.Online(learner, 5), forecasts.to_numpy(), []
    for step, row in enumerate(rows):
        if step >= horizon:
            online.update(rows[step - horizon], truth[step - horizon])
        predictions.append(online.predict(row))
    np.testing.assert_allclose(ll.combine(forecasts, truth, learner=learner, horizon=horizon).predictions, predictions)


@pytest.mark.parametrize("seed", range(10))
def test_no_random_blend_of_sleepers_beats_the_best(seed):
    generator = np.random.default_rng(seed)
    truth = generator.normal(0, 1, 200)
    forecasts = truth[:, None] + generator.normal(generator.normal(0, 1, 5), generator.random(5) * 2 + 0.1, (200, 5))
    awake = generator.random(forecasts.shape) >= 0.4
    awake[~awake.any(axis=1), 0] = True
    weights = np.exp(generator.normal(0, 4, (5, 5000)))
    least = ((awake * forecasts @ weights / (awake @ weights) - truth[:, None]) ** 2).mean(axis=0).min()
    assert ll.combine(np.where(awake, forecasts, np.nan), truth).summary()["best_blend_mean_loss"] <= least + 1e-9


def test_arguments_of_the_wrong_shape_are_refused():
    online = ll.Online("ftl", ["a", "b"])
    for call in (
        lambda: online.weights(awake=5),
        lambda: online.add(["x", "y"]),
        lambda: ll.invest([100, 101, 102], "hold", band=np.array([1, 2])),
    ):
        with pytest.raises(ll.InputError):
            call()
    assert len(online.weights()) == 2


def test_a_table_with_sleepers_by_hand():
    gains = pd.DataFrame({"a": [1, -2, 4], "b": [3, np.nan, 1], "never": np.nan})
    game = ll.play(gains, "ftl", missing="asleep")
    summary = game.summary()
    pd.testing.assert_frame_equal(game.gains, gains.astype(float))
    assert (summary["gain"], summary["regret"], summary["equal_weights_gain"]) == (2 - 2 + 1, 2, 2 - 2 + 2.5)
    assert summary["while_awake"]["b"] == {"steps": 2, "gain": 4, "learner_gain": 3, "regret": 1}
    assert summary["ranking"] == ["a", "b", "never"]


def test_a_gap_in_running_totals_hides_no_loss():
    totals = pd.DataFrame({"a": [0, 1, 2, 3], "b": [0, 1, np.nan, -9]})
    assert ll.play(totals, values="totals", missing="asleep").gains["b"].sum() == -9


def test_refusals_name_their_cause():
    forecasts, truth = table()
    holed = forecasts.mask(forecasts.index.to_series() == 4, axis=0)
    prices = pd.DataFrame(100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (300, 3)).cumsum(axis=0)))
    prices.iloc[:40, 0] = np.nan
    for cause, call in {
        'row 2 .*missing="asleep"': lambda: ll.play({"a": [1, 2], "b": [1, np.nan]}),
        "Nobody is awake at row 5": lambda: ll.combine(holed, truth),
        "awake at row 2": lambda: ll.play(
            pd.DataFrame([[1, 2], [np.nan, np.nan]], pd.date_range("2024", periods=2)), missing="asleep"
        ),
        "infinite": lambda: ll.play([[np.nan, np.inf]], missing="asleep"),
        "Unknown missing": lambda: ll.play([[1]], missing="zero"),
        "leaderlab allocate": lambda: ll.play(prices),
        "use leaderlab allocate": lambda: ll.play(prices, missing="asleep"),
        "horizon must be": lambda: ll.combine(forecasts, truth, horizon=0),
        "row 1 is 0": lambda: ll.combine(forecasts, truth * 0, "percentage"),
        "gradient must be": lambda: ll.combine(forecasts, truth, gradient="no"),
        "derivative is not its own": lambda: ll.combine(forecasts, truth, LOSSES["square"][0], gradient=np.subtract),
    }.items():
        with pytest.raises(ll.InputError, match=cause):
            call()


def test_the_command_states_its_timing_and_repeats_itself(command):
    forecasts, truth = table(gaps=True, late=True)
    forecasts.assign(y=truth).to_csv("f.csv", index=False)
    base = "combine", "f.csv", "--outcome=y", "--no-report"
    assert "give --horizon N" in " ".join(command(*base)[1].split())
    summary = json.loads(command(*base, "--horizon=3", "--no-gradient", "--json")[1])
    assert summary["mean_loss"] == pytest.approx(
        ll.combine(forecasts, truth, horizon=3, gradient=False).summary()["mean_loss"]
    )
    again = json.loads(command(*summary["command"].split()[1:], "--no-report", "--json")[1])
    assert again == summary
    forecasts.sub(truth, axis=0).to_csv("g.csv", index=False)
    assert "--missing asleep" in command("combine", "g.csv")[2]
    assert (
        "--missing=asleep"
        in json.loads(command("combine", "g.csv", "--missing=asleep", "--no-report", "--json")[1])["command"]
    )


def test_the_awake_may_be_names_or_a_mask():
    online = ll.Online("uniform", 3)
    for awake in ([0, 1], ["1", "0"], [True, True, False], pd.Series({"2": False, "0": True, "1": True})):
        assert list(online.weights(awake)) == [0.5, 0.5, 0]
    assert online.update(pd.Series([1.0, 3.0, np.nan]).dropna()) == 2


def test_a_learner_that_widens_its_own_state_keeps_its_bound():
    class Widening(Own):
        def widen(self, state, regrets, newcomers):
            return np.pad(regrets, (0, newcomers))

    class Careless(Own):
        def widen(self, state, regrets, newcomers):
            return state

    gains = [[1, 0, np.nan], [0, 2, 1]]
    assert ll.play(gains, Widening(), missing="asleep").summary()["regret_bound"] == 1e9
    assert ll.play(gains, Own(), missing="asleep").summary()["bound_withheld"]
    with pytest.raises(ll.InputError, match=r"widen its state to shape \(3,\)"):
        ll.play(gains, Careless(), missing="asleep")


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("uniform", "tracker")])
def test_reversed_weights_break_the_bound_after_a_latecomer_too(name):
    class Reversed(LEARNERS[name]):
        def decide(self, state, experts):
            weights = super().decide(state, experts)
            return (mirrored := weights.max() + weights.min() - weights) / mirrored.sum()

    gains = np.random.default_rng(0).normal([-1, -1, 1], 0.3, (400, 3))
    gains[:5, 2] = np.nan
    assert ll.play(gains, Reversed(), missing="asleep").summary()["bound_held"] is False


@pytest.mark.parametrize("name", ["mlpol", "poly"])
def test_a_file_of_format_1_takes_a_newcomer(name, root):
    online = ll.Online.load(root / "tests" / "saved_states" / f"v1-{name}.json")
    online.add("new")
    gains = np.column_stack([np.sin(np.arange(93.0).reshape(31, 3) ** 2), [np.nan] * 30 + [1]])
    np.testing.assert_allclose(online.weights(), ll.play(gains, name, missing="asleep").weights.iloc[30], atol=1e-9)


@pytest.fixture
def noisy_forecasts():
    generator = np.random.default_rng(0)
    truth = pd.Series(generator.normal(50, 10, 300))
    return pd.DataFrame(generator.normal(0, [1, 1.2, 1.4], (300, 3)), columns=list("abc")).add(truth, axis=0), truth


def test_a_poor_forecaster_that_was_hardly_awake_is_not_called_the_best(noisy_forecasts):
    forecasts, truth = noisy_forecasts
    result = ll.combine(forecasts.assign(junk=truth.iloc[-3:] + 2), truth)
    assert "long record, a," in result._repr_html_() and "junk" not in result._repr_html_()
    assert result.ranking().index.tolist() == ["a", "b", "c", "junk"]


def test_a_copy_of_the_outcome_is_named(noisy_forecasts):
    forecasts, truth = noisy_forecasts
    assert ll.combine(forecasts, truth).summary()["nearly_exact"] == []
    assert "of copy are all but exact" in ll.combine(forecasts.assign(copy=truth.round(2)), truth)._repr_html_()


def test_a_dict_of_series_is_not_paired_with_shuffled_outcomes(noisy_forecasts):
    forecasts, truth = noisy_forecasts
    with pytest.raises(ll.InputError, match="index differs"):
        ll.combine(dict(forecasts.items()), truth.sample(frac=1, random_state=0))
    hours = pd.date_range("2024-01-01", periods=300, freq="h", tz="UTC")
    zoned = ll.combine(forecasts.set_axis(hours), truth.set_axis(hours.tz_convert("Europe/Paris")))
    assert zoned.summary()["mean_loss"] == ll.combine(forecasts, truth).summary()["mean_loss"]


def test_online_scores_the_predictions_that_were_made_before_the_outcomes_came(noisy_forecasts):
    forecasts, truth = noisy_forecasts
    online, issued = ll.Online("mlpol", list(forecasts)), []
    for row in range(300 + 7):
        if row >= 7:
            online.update(forecasts.iloc[row - 7], truth[row - 7], issued[row - 7])
        if row < 300:
            issued.append(online.predict(forecasts.iloc[row]))
    batch = ll.combine(forecasts, truth, learner="mlpol", horizon=7).summary()
    assert online.summary()["mean_loss"] == pytest.approx(np.mean((np.array(issued) - truth) ** 2))
    assert online.summary()["regret"] == pytest.approx(batch["regret"])
    with pytest.raises(ll.InputError, match="Give the outcome"):
        ll.Online(loss="absolute").update([1.0, 2.0])


def test_a_table_of_losses_is_not_judged_as_profit(noisy_forecasts, command):
    forecasts, truth = noisy_forecasts
    forecasts.sub(truth, axis=0).abs().mul([1, 3, 5]).to_csv("losses.csv", index=False)
    printed = " ".join(command("combine", "losses.csv", "--losses", "--no-report")[1].split())
    assert "capped the mean loss" in printed and "Sharpe" not in printed
