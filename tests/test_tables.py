import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
import reference_rules as reference
from leaderlab.learners import LEARNERS


@pytest.fixture
def forecasts():
    generator = np.random.default_rng(0)
    truth = generator.normal(size=80).cumsum()
    table = pd.DataFrame(truth[:, None] + generator.normal([1, -1, 0], [0.3, 0.3, 2], (80, 3)), columns=list("abc"))
    return table, pd.Series(truth)


def test_a_table_of_gains_by_hand():
    summary = ll.play(pd.DataFrame({"a": [1, -2, 4], "b": [0, 3, 0.5]}), "ftl").summary()
    assert summary["experts"] == {"a": 3, "b": 3.5}
    assert summary["ranking"] == ["b", "a"]
    assert (summary["gain"], summary["regret"], summary["volume"]) == (0.5 - 2 + 0.5, 4.5, (1 + 5 + 3.5) / 2)
    assert (summary["regret_bound"], summary["max_drawdown"]) == (1 + 5, 2)
    assert summary["next_weights"] == {"a": 0, "b": 1}


def test_losses_are_gains_with_a_minus_sign():
    table = np.random.default_rng(1).random((30, 3))
    pd.testing.assert_frame_equal(ll.play(table, "poly", losses=True).weights, ll.play(-table, "poly").weights)


def test_a_table_that_runs_backwards_is_played_forwards():
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(9, 2)), index=pd.date_range("2024-01-01", periods=9))
    backwards = ll.play(table[::-1])
    np.testing.assert_array_equal(backwards.weights, ll.play(table).weights)
    assert backwards.summary()["data"]["reordered"]


def test_a_result_shares_nothing_with_its_input_or_its_tables():
    table = np.array([[1.0, 0], [2, 0]])
    game = ll.play(table)
    table[:] = 9
    weights = game.weights
    weights.iloc[:] = 9
    game.summary()["experts"]["0"] = 9
    assert (game.gains.iloc[1, 0], game.weights.iloc[0, 0], game.summary()["experts"]["0"]) == (2, 0.5, 3)


@pytest.mark.parametrize(
    ("gains", "cause"),
    [
        ({"a": [1, 2], "b": [1, np.nan]}, r"NaN.* row 2 .*column 'b'"),
        ({"a": [-np.inf, 2], "b": [1, 1]}, r"row 1, column 'a'.* infinite"),
        ({"a": [1, 2, 3], "b": [1e308, 1e308, 0]}, r"overflow at row 2 .*column 'b'"),
        ({"a": [1, 2, 3], "b": [-1e308, -1e308, 0]}, r"overflow at row 2 .*column 'b'"),
        ({"a": [1e308], "b": [-1e308]}, "overflow at row 1"),
        ({"a": [1, "x"]}, "row 2, column 'a': 'x'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "same name, 'a'"),
        ([], "gains: it has no numbers"),
        (np.zeros((2, 2, 2)), "no table"),
        (np.zeros((2, 10_001)), "past the limit"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(gains, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.play(gains, "poly")


@pytest.mark.parametrize(
    ("loss", "function"),
    [
        ("square", lambda y, truth: (y - truth) ** 2),
        ("absolute", lambda y, truth: abs(y - truth)),
        ("pinball:tau=0.9", lambda y, truth: np.maximum(0.9 * (truth - y), 0.1 * (y - truth))),
    ],
)
def test_forecasts_follow_the_polynomial_rule(forecasts, loss, function):
    table, truth = (each.to_numpy() for each in forecasts)
    weights, bound = reference.poly(
        -function(table, truth[:, None]), own_gain=lambda t, p, _: -function(p @ table[t], truth[t])
    )
    predictions = (weights * table).sum(axis=1)
    for given in (loss, function):
        result = ll.combine(*forecasts, loss=given, learner="poly", gradient=False)
        np.testing.assert_allclose(result.predictions, predictions, atol=1e-9)
        assert result.summary()["mean_loss"] == pytest.approx(function(predictions, truth).mean())
        assert result.summary()["regret_bound"] == pytest.approx(bound)


@pytest.mark.parametrize("mode", ["mix", "sample"])
@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "uniform"])
def test_every_bound_holds_for_forecasts(forecasts, name, mode):
    result = ll.combine(*forecasts, learner=name, mode=mode, seed=1)
    assert result.summary()["bound_held"]
    assert result.summary()["gain"] == pytest.approx(-((result.predictions - forecasts[1]) ** 2).sum())


def test_last_rows_with_no_outcome_get_a_forecast(forecasts):
    table, truth = forecasts
    whole = ll.combine(table, truth, learner="poly")
    for outcomes in (truth.where(truth.index < 78), truth[:78]):
        early = ll.combine(table, outcomes, learner="poly")
        assert early.summary()["steps"] == 78
        assert list(early.predictions[:79]) == list(whole.predictions[:79])
        assert early.predictions[79] == pytest.approx(whole.weights.iloc[78] @ table.iloc[79])
        assert [row["prediction"] for row in early.summary()["next_predictions"]] == list(early.predictions[78:])
        assert list(early.steps["prediction"]) == list(early.predictions)


def test_outcomes_are_never_paired_with_other_rows_forecasts(forecasts):
    table, truth = forecasts
    for pair in (
        (table, truth.drop(5)),
        (table.to_numpy(), truth.drop(5)),
        (table[40:], truth[:40]),
        (table, truth.sample(frac=1, random_state=0)),
    ):
        with pytest.raises(ll.InputError, match="index differs"):
            ll.combine(*pair)
    by_position = ll.combine(table[40:].to_numpy(), truth[40:])
    assert list(by_position.predictions) == list(ll.combine(table[40:], truth[40:]).predictions)


def test_rounding_does_not_make_a_convex_loss_look_otherwise():
    numbers = 1e7 + np.random.default_rng(0).normal(size=(500, 4))
    for table, truth in ((numbers[:, 1:], numbers[:, 0]), ([[0.1 + 0.2, 0.3]], [0.3])):
        own = ll.combine(table, truth, lambda y, truth: abs(y - truth))
        assert list(own.predictions) == pytest.approx(list(ll.combine(table, truth, "absolute").predictions), rel=1e-14)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([2022, 2021, 2020], "time order"),
        (["03/01/2020", "02/01/2020", "01/01/2020"], "day or month"),
        (
            pd.MultiIndex.from_arrays([pd.to_datetime(["2020-01-01"] * 2 + ["2020-01-02"]), list("aba")]),
            "several series",
        ),
        (pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-02"]), "2020-01-02 two rows"),
    ],
)
def test_labels_that_put_the_future_first_are_refused(labels, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.play(pd.DataFrame(np.eye(3), index=labels))


@pytest.mark.parametrize(
    "labels",
    [
        ["2020-04", "2020-03"],
        ["2020Q4", "2020Q3"],
        ["Apr 2020", "Mar 2020"],
        ["03 Jan 2019", "02 Jan 2019"],
        [20200103, 20200102],
        [1546473600, 1546387200],
        [1546473600000, 1546387200000],
    ],
)
def test_times_in_any_spelling_are_sorted(labels):
    assert ll.play(pd.DataFrame([[1], [2]], index=labels)).gains["0"].tolist() == [2, 1]


def test_reversed_row_numbers_are_not_sorted():
    assert ll.play(pd.DataFrame(np.arange(2021))[::-1]).gains["0"].iloc[0] == 2020


def test_bad_outcomes_and_losses_are_refused(forecasts):
    table, truth = forecasts
    cases = {
        "NaN.* row 6": (table, truth.where(truth.index != 5)),
        "Every outcome is missing": (table, truth * np.nan),
        "at most one outcome": (table[:5], truth),
        "index differs": (table.set_axis(range(1, 81)), truth.set_axis(range(2, 82))),
        "No column is named 'z'": (table, "z"),
        "not convex": (table, truth, lambda y, truth: -((y - truth) ** 2)),
        "Unknown loss": (table, truth, "huber"),
        "not finite": (table * 1e200, truth),
    }
    for cause, arguments in cases.items():
        with pytest.raises(ll.InputError, match=cause):
            ll.combine(*arguments)


@pytest.mark.parametrize("mode", ["sample", "lazy"])
def test_drawn_experts_have_the_exact_probabilities(mode):
    gains = np.random.default_rng(3).normal(size=(6, 3))
    games = [ll.play(gains, mode=mode, seed=seed) for seed in range(600)]
    shares = np.mean([game._run.followed[:6] for game in games], axis=0)
    np.testing.assert_allclose(shares, ll.play(gains).weights, atol=4 * 0.5 / np.sqrt(600))
    picks = games[0].steps["followed"].astype(int)
    assert games[0].summary()["gain"] == pytest.approx(gains[np.arange(6), picks].sum())
    assert games[0].summary()["expected_gain"] == pytest.approx(ll.play(gains).summary()["gain"])


def test_lazy_stays_put_while_the_weights_do():
    switches = {
        mode: np.count_nonzero(np.diff(ll.play(np.zeros((200, 2)), mode=mode, seed=1).steps["followed"].cat.codes))
        for mode in ("sample", "lazy")
    }
    assert switches["lazy"] == 0
    assert 70 < switches["sample"] < 130


def test_sampled_runs_spread_as_their_variance_says():
    game = ll.play(np.random.default_rng(4).normal(size=(300, 3)))
    weights, gains = game.weights, game.gains
    variance = ((weights * gains**2).sum(axis=1) - (weights * gains).sum(axis=1) ** 2).sum()
    ends = game._sampled_runs().runs[:, -1]
    assert ends.std() == pytest.approx(np.sqrt(variance), rel=0.2)
    assert abs(ends.mean() - game.summary()["gain"]) < 4 * np.sqrt(variance / len(ends))
