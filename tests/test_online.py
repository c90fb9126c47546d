import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.learners import LEARNERS
from saved_states import games

NAMES = ["a", "б", "=c"]
SAVED = Path(__file__).parent / "saved_states"


def saved_games_gains():
    """The gains behind the files in saved_states/, which hold the first 30 steps."""
    return np.sin(np.arange(180.0).reshape(60, 3) ** 2)


@pytest.mark.parametrize("mode", ["mix", "sample", "lazy"])
@pytest.mark.parametrize("name", LEARNERS)
def test_online_equals_the_batch_run_across_saving(name, mode, tmp_path):
    gains = np.random.default_rng(0).standard_t(2, (40, 3))
    batch = ll.play(pd.DataFrame(gains, columns=NAMES), name, mode=mode, seed=5)
    online = ll.Online(name, NAMES, mode=mode, seed=5)
    for step, row in enumerate(gains):
        if step % 13 == 0:
            online.save(tmp_path / "state.json")
            online = ll.Online.load(tmp_path / "state.json")
        assert list(online.weights()) == list(batch.weights.iloc[step])
        assert list(online.allocation()) == list(batch._run.followed[step])
        assert online.update(row) == batch._run.step_gains[step]
    for key in ("gain", "experts", "regret", "regret_bound", "volume", "steps"):
        assert online.summary()[key] == batch.summary()[key]


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("boa", "hedge")])
def test_files_of_format_version_1_still_open_and_play_on(name):
    gains = saved_games_gains()
    online = ll.Online.load(SAVED / f"v1-{name}.json")
    batch = ll.play(gains, name, mode="sample", seed=1)
    for step in range(30, 60):
        np.testing.assert_allclose(online.weights(), batch.weights.iloc[step], atol=1e-9)
        online.update(gains[step])
    for key in ("gain", "regret"):
        assert online.summary()[key] == pytest.approx(batch.summary()[key])
    # The stored bound goes on from where it stood, though today's rule may have made it smaller.
    stored = json.loads((SAVED / f"v1-{name}.json").read_text())["content"]["progress"]["regret_bound"]
    if stored is not None:
        growth = batch.steps["regret_bound"].iloc[-1] - batch.steps["regret_bound"].iloc[29]
        assert online.summary()["regret_bound"] == pytest.approx(stored + growth)


@pytest.mark.parametrize("file", sorted(path.name for path in (SAVED / "v2").iterdir()))
def test_files_of_format_version_2_still_open_and_play_on_as_their_release_did(file):
    released = json.loads((SAVED / "v2.json").read_text())[file]
    online, game = ll.Online.load(SAVED / "v2" / file), file.split(".")[1]
    assert games.play(online, game, range(games.SAVED_AT, games.STEPS)) == pytest.approx(released, abs=1e-9)


def test_gains_may_come_by_name_in_any_order():
    online = ll.Online("ftl", ["a", "b"])
    online.update({"b": 2, "a": 1})
    online.update(pd.Series({"b": 2, "a": 1}))
    assert online.summary()["experts"] == {"a": 2, "b": 4}


@pytest.mark.parametrize(
    "gains", [[1], [1, np.nan], [np.inf, 0], [1, "2"], {"a": 1, "c": 2}, [1e308, -1e308], None, [[1, 2]], [10**400, 1]]
)
def test_a_rejected_update_changes_nothing(gains, tmp_path):
    online = ll.Online("tracker", ["a", "b"], mode="sample", seed=1)
    online.update([1, 2])
    online.save(tmp_path / "before.json")
    with pytest.raises(ll.InputError):
        online.update(gains)
    online.save(tmp_path / "after.json")
    assert (tmp_path / "before.json").read_bytes() == (tmp_path / "after.json").read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:100], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "not a saved learner"),
        (lambda text: text.replace('"steps": 1', '"steps": 2'), "checksum"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "newer"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(damage, cause, tmp_path):
    file = tmp_path / "state.json"
    online = ll.Online("fpl", 2)
    online.update([1, 2])
    online.save(file)
    file.write_text(damaged := damage(file.read_text()))
    with pytest.raises(ll.InputError, match=cause):
        ll.Online.load(file)
    assert file.read_text() == damaged


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    online = ll.Online("fpl", 2)
    online.save(tmp_path / "state.json")
    online.update([1, 2])

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ll.InputError, match="No space left"):
        online.save(tmp_path / "state.json")
    assert [file.name for file in tmp_path.iterdir()] == ["state.json"]
    assert ll.Online.load(tmp_path / "state.json").summary()["steps"] == 0


def test_saving_keeps_a_link_and_the_files_permissions(tmp_path):
    file, link = tmp_path / "state.json", tmp_path / "link.json"
    ll.Online().save(file)
    file.chmod(0o600)
    link.symlink_to(file)
    ll.Online().save(link)
    assert link.is_symlink()
    assert (file.stat().st_mode & 0o777, ll.Online.load(file).summary()["steps"]) == (0o600, 0)


def test_a_file_never_loads_code(root, tmp_path):
    spec = str(root / "strategies" / "regret_matching.py")
    ll.Online(spec, 2).save(tmp_path / "state.json")
    with pytest.raises(ll.InputError, match="Pass it as learner="):
        ll.Online.load(tmp_path / "state.json")
    with pytest.raises(ll.InputError, match="does not fit"):
        ll.Online.load(tmp_path / "state.json", "fpl")
    assert list(ll.Online.load(tmp_path / "state.json", spec).weights()) == [0.5, 0.5]


def test_updates_from_four_threads_are_all_kept():
    online = ll.Online("fpl", 2)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: [online.update([1.0, 2.0]) for _ in range(5000)], range(4)))
    summary = online.summary()
    assert (summary["steps"], summary["experts"]) == (20_000, {"0": 20_000, "1": 40_000})


def test_saving_does_not_replace_another_file(tmp_path):
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    with pytest.raises(ll.InputError, match="saved learner"):
        ll.Online().save(tmp_path / "notes.json")
    assert (tmp_path / "notes.json").read_text() == '{"mine": 1}'


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda online: pickle.loads(pickle.dumps(online))])
def test_a_copy_plays_on_by_itself(duplicate):
    online = ll.Online("ftl", 2)
    online.update([1, 0])
    other = duplicate(online)
    other.update([0, 5])
    assert (list(online.weights()), list(other.weights())) == ([1, 0], [0, 1])


def test_a_row_that_was_rounded_since_its_prediction_is_not_scored_in_silence():
    online = ll.Online("mlpol", ["a", "b"])
    for row in ([0.1, 0.2], [0.3, 0.4]):
        online.predict(row)
    with pytest.warns(UserWarning, match="exactly this row"):
        online.update(np.float32([0.1, 0.2]), 0.15)
