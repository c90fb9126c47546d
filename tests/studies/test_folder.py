"""Stopping and resuming, and the stored format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.studies import workers
from leaderlab.studies.blocks import Block
from leaderlab.studies.folder import Folder

SETTINGS = {"hurst": [0.3, "0.7/0.3"], "paths": 50, "steps": 60, "learners": ["fpl", "ftl"], "seed": 4}
GOLDEN = Path(__file__).with_name("format-1")


@pytest.fixture
def played(monkeypatch):
    """The blocks that were played, not read."""
    blocks, play = [], workers.play_block
    monkeypatch.setattr(workers, "play_block", lambda plan, block: blocks.append(block) or play(plan, block))
    return blocks


def block_files(folder):
    return sorted((folder / "blocks").glob("*.npz"))


def test_a_resume_plays_only_missing_and_damaged_blocks(tmp_path, played):
    whole = ll.study(**SETTINGS, out=tmp_path, block_size=10)
    missing, cut_short, flipped, *_ = block_files(tmp_path)
    missing.unlink()
    cut_short.write_bytes(cut_short.read_bytes()[:500])
    content = bytearray(flipped.read_bytes())
    content[400] ^= 1
    flipped.write_bytes(content)
    played.clear()
    resumed = ll.study(resume=tmp_path, paths=50, workers=3)
    assert sorted(block.paths.start for block in played) == [0, 10, 20]
    assert resumed.paths.equals(whole.paths)
    assert resumed.horizons.equals(whole.horizons)
    assert resumed.summary() == whole.summary()


def test_a_damaged_block_is_never_taken_for_other_figures(tmp_path):
    ll.study(0.7, 70, 200, seed=1, out=tmp_path, block_size=70)
    folder, (file,) = Folder.opened(tmp_path), block_files(tmp_path)
    block, content = Block(0, range(70)), file.read_bytes()
    whole = folder.load(block)
    second = content.index(b"traces.npy")
    for place in [*range(190), *range(second - 30, second + 160), *range(len(content) - 140, len(content))]:
        for bit in (0, 4, 6):
            file.write_bytes(content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :])
            if kept := folder.load(block):
                np.testing.assert_array_equal(kept.finals, whole.finals)
                np.testing.assert_array_equal(kept.traces, whole.traces)
    for finals in (whole.finals[:, :1], whole.finals.ravel(), whole.finals.astype(str), whole.finals.astype("f4")):
        np.savez(file, finals=finals, traces=whole.traces)
        assert folder.load(block) is None


def test_an_unfinished_study_of_release_0_1_is_played_again_whole(tmp_path, played):
    folder = shutil.copytree(GOLDEN, tmp_path / "study")
    block_files(folder)[0].unlink()
    resumed = ll.study(resume=folder)
    assert len(played) == len(block_files(folder)) == 4
    assert resumed.paths.equals(ll.study(**json.loads((GOLDEN / "study.json").read_text())["settings"]).paths)
    played.clear()
    assert ll.study(resume=folder).paths.equals(resumed.paths)
    assert not played


@pytest.mark.parametrize(
    "other", [{"seed": 5}, {"paths": 51}, {"fees": 0.001}, {"hurst": 0.3}, {"learners": "fpl"}, {"generator": "fbm"}]
)
def test_a_resume_with_other_settings_is_refused(tmp_path, other):
    ll.study(**SETTINGS, out=tmp_path)
    with pytest.raises(ll.InputError, match=f"has {next(iter(other))} "):
        ll.study(**other, resume=tmp_path)


def test_a_new_study_replaces_a_finished_one_but_not_an_unfinished_one(tmp_path, played):
    ll.study(**SETTINGS | {"seed": 5}, out=tmp_path, block_size=10)
    with pytest.raises(ll.InputError, match="too large"):
        ll.study(**SETTINGS, experts="momentum:scale=1e200", out=tmp_path)
    assert ll.study(resume=tmp_path).summary()["seed"] == 5
    assert ll.study(**SETTINGS, out=tmp_path, block_size=25).paths.equals(ll.study(**SETTINGS).paths)
    assert len(block_files(tmp_path)) == 4
    block_files(tmp_path)[0].unlink()
    with pytest.raises(ll.InputError, match="unfinished"):
        ll.study(**SETTINGS | {"seed": 5}, out=tmp_path)
    played.clear()
    ll.study(**SETTINGS, out=tmp_path)
    assert len(played) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot read"), ("{", "damaged"), ("[1]", "damaged"), (json.dumps({"format": 3}), "format 3")],
)
def test_a_folder_that_is_not_a_studys_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "study.json").write_text(content)
    with pytest.raises(ll.InputError, match=message):
        ll.study(resume=tmp_path)


def test_a_folder_of_format_1_still_opens_and_its_paths_are_still_drawn(tmp_path, played):
    folder = shutil.copytree(GOLDEN, tmp_path / "study")
    stored = ll.study(resume=folder)
    assert not played
    row = stored.paths.iloc[-1]
    run = ll.backtest(ll.simulate("0.7/0.3", 6, 11, path=2), learner="ftl", fees=0.001).summary()
    figures = ["gain", "best_gain", "regret", "volume", "costs"]
    np.testing.assert_allclose(row[figures].astype(float), [run[key] for key in figures], rtol=1e-9)
    shutil.rmtree(folder / "blocks")
    again = ll.study(resume=folder)
    # Bounds and fpl's weights are those of today's rules. The paths and the experts are the same.
    for table, columns in (("paths", figures), ("horizons", ["gain", "regret"])):
        old, new = (getattr(study, table).query("learner == 'ftl'")[columns] for study in (stored, again))
        pd.testing.assert_frame_equal(new, old, rtol=1e-9)


@pytest.mark.parametrize("name", ["built-in", "own-code"])
def test_a_folder_of_format_2_still_opens_and_goes_on_as_its_release_did(command, played, name):
    folder = shutil.copytree(GOLDEN.with_name("format-2"), "project") / Path(name)
    released = {table: pd.read_csv(folder / table) for table in ("paths.csv", "cells.csv")}

    def require_released_figures():
        assert command("study", "--resume", folder, "--no-report")[0] == 0
        for table, figures in released.items():
            pd.testing.assert_frame_equal(pd.read_csv(folder / table)[figures.columns], figures, rtol=1e-7)

    require_released_figures()
    assert not played
    block_files(folder)[0].unlink()
    require_released_figures()
    assert played
