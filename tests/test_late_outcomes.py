"""`Online` scores the predictions that were really made."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import leaderlab as ll
from leaderlab.api import predictions

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 40
GENERATOR = np.random.default_rng(0)
TRUTH = GENERATOR.normal(size=ROWS).cumsum()
FORECASTS = TRUTH[:, np.newaxis] + GENERATOR.normal([1, -2, 0], [0.5, 1, 2], (ROWS, 3))


def mean_loss(issued, outcomes=TRUTH):
    return pytest.approx(np.mean((np.array(issued) - outcomes) ** 2))


def through_a_file(online, folder):
    online.save(folder / "state.json")
    return ll.Online.load(folder / "state.json")


def through_pickle(online, _):
    return pickle.loads(pickle.dumps(online))


@pytest.mark.parametrize("carry", [lambda online, _: online, through_a_file, through_pickle])
@pytest.mark.parametrize("mode", ["mix", "sample"])
@pytest.mark.parametrize("seed", range(3))
def test_outcomes_may_come_at_any_time_and_in_any_order(carry, mode, seed, tmp_path):
    """Some rows are predicted twice, some predictions are passed back, and some are never settled."""
    generator = np.random.default_rng(seed)
    due = np.arange(ROWS) + generator.integers(0, 8, ROWS)
    online, issued = ll.Online("mlpol", 3, mode=mode, seed=1), []
    for day in range(due.max() + 1):
        if day < ROWS:
            for _ in range(generator.integers(1, 3)):
                prediction = online.predict(FORECASTS[day])
            issued.append(prediction)
            online.predict(FORECASTS[day] + 1)
        online = carry(online, tmp_path)
        for row in generator.permutation(np.flatnonzero(due == day)):
            gain = online.update(FORECASTS[row], TRUTH[row], issued[row] if row % 5 == 0 else None)
            assert gain == pytest.approx(-((issued[row] - TRUTH[row]) ** 2))
    assert online.summary()["mean_loss"] == mean_loss(issued)


def test_a_row_is_known_however_it_is_written_and_after_an_expert_has_joined():
    online = ll.Online("ftl", ["a", "b"])
    assert online.predict([-0.0, 4]) == 2
    online.update([1, 9], 1)
    online.add("c")
    assert online.update({"b": 4.0, "a": 0}, 0) == -4


def test_identical_rows_are_each_scored_if_their_predictions_agree():
    online = ll.Online("ftl", 2)
    issued = [online.predict([0, 4]) for _ in range(3)]
    for _ in issued:
        online.update([0, 4], 0)
    assert online.summary()["mean_loss"] == 4
    assert online.update([0, 4], 0) == 0  # this one was not predicted


def test_identical_rows_whose_predictions_differ_are_refused_until_one_is_passed_back():
    online = ll.Online("ftl", 2)
    first = online.predict([0, 4])
    online.update([1, 9], 1)
    second = online.predict([0, 4])
    online.predict([3, 5])
    before = pickle.dumps(online)
    with pytest.raises(ll.InputError, match="several predictions"):
        online.update([0, 4], 1)
    assert pickle.dumps(online) == before
    assert (first, second) == (2, 0)
    assert (online.update([0, 4], 3, second + 1e-9), online.update([0, 4], 5)) == (pytest.approx(-9), -9)


def test_a_program_that_has_waited_before_is_refused_even_for_the_row_that_it_predicted_last(tmp_path):
    online = ll.Online("ftl", 2)
    online.predict([1, 9])
    online.predict([0, 4])
    online.update([1, 9], 1)
    online.predict([0, 4])
    with pytest.raises(ll.InputError, match="several predictions"):
        through_a_file(online, tmp_path).update([0, 4], 1)


@pytest.mark.parametrize("calls", [1, 2])
def test_a_program_that_never_waits_plays_as_a_batch_run_however_its_rows_repeat(calls, recwarn, tmp_path):
    forecasts = np.sign(FORECASTS)
    online = ll.Online("mlpol", 3)
    for row, outcome in zip(forecasts, TRUTH, strict=True):
        for _ in range(calls):
            online.predict(row)
        online = through_a_file(online, tmp_path)
        online.update(row, outcome)
    assert online.summary()["gain"] == ll.combine(forecasts, TRUTH, learner="mlpol").summary()["gain"]
    assert len(json.loads((tmp_path / "state.json").read_text())["content"]["progress"]["predictions"]["open"]) <= 2
    assert bool(recwarn) == (calls == 2)  # a spare call cannot be told from a row that waits


def test_unsettled_predictions_take_bounded_room_and_are_not_forgotten_in_silence(monkeypatch, tmp_path):
    monkeypatch.setattr(predictions, "MOST_KEPT", 10)
    online, sizes = ll.Online("ftl", 3), []
    for row in FORECASTS:
        online.predict(row)
        online = through_a_file(online, tmp_path)
        sizes.append(len((tmp_path / "state.json").read_text().splitlines()))
    assert sizes[9] == sizes[-1]
    online.update(FORECASTS[-10], 0)
    with pytest.raises(ll.InputError, match="not among the last 10"):
        online.update(FORECASTS[-11], 0)


def test_threads_that_share_a_learner_are_each_scored_on_their_own_predictions():
    online = ll.Online("mlpol", 3)

    def forecast_and_settle(rows):
        issued = [online.predict(FORECASTS[row]) for row in rows]
        for row in rows:
            online.update(FORECASTS[row], TRUTH[row])
        return issued

    with ThreadPoolExecutor(4) as threads:
        issued = np.concatenate(list(threads.map(forecast_and_settle, np.arange(ROWS).reshape(8, -1))))
    assert online.summary()["mean_loss"] == mean_loss(issued)
