"""Users' own learners and experts in studies."""

import hashlib
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.studies.folder import _SOFTWARE as SOFTWARE

RULE = "import numpy as np\ndef swing(prices):\n    return np.sign(prices.diff({}))\n"
SMALL = {"hurst": 0.7, "paths": 10, "steps": 40, "seed": 1, "fees": 0.001}


class Soft(ll.Learner):
    def start(self, experts):
        return np.zeros(experts)

    def decide(self, state, experts):
        weights = np.exp(state - state.max())
        return weights / weights.sum()

    def update(self, state, weights, gains, own_gain):
        state += gains


def swing(prices):
    return np.sign(prices.diff(3))


def test_each_row_is_a_backtest_of_that_path(root):
    experts = {"mine": swing, "against": ll.opposite(swing), "hold": "hold"}
    learners = [Soft(), "fpl", str(root / "strategies" / "compiled_hedge.py")]
    study = ll.study(**SMALL, learners=learners, experts=experts, stake=100, block_size=7)
    gains = study.paths["gain"].to_numpy().reshape(3, 10)
    for learner, row in zip(learners, gains, strict=True):
        runs = [ll.backtest(ll.simulate(0.7, 40, 1, path=k), experts, learner, 0.001, stake=100) for k in (0, 9)]
        assert row[[0, 9]] == pytest.approx([run.summary()["gain"] for run in runs], rel=1e-9)
    summary = study.summary()
    assert (summary["experts"], summary["steps_played"], summary["command"]) == (list(experts), 37, None)


def test_look_ahead_is_refused_and_what_cannot_be_checked_is_named():
    with pytest.raises(ll.LookAheadError, match="'cheat' looks ahead"):
        ll.study(**SMALL, experts={"cheat": lambda prices: np.sign(prices.diff(-1)).fillna(0)})
    assert ll.study(**SMALL, experts={"fixed": np.ones(41)}).summary()["lookahead_unchecked"] == ["fixed"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_warm_up_that_differs_between_paths_is_refused(seed):
    def after_a_rise(prices):
        return (prices * 0 + 1).where((prices.diff() > 0).cummax())

    with pytest.raises(ll.InputError, match="warm-up differs"):
        ll.study(0.3, 20, 40, seed=seed, experts=[after_a_rise])


def test_a_folder_records_the_files_hash_and_refuses_changed_code(command):
    Path("rule.py").write_text(RULE.format(3))
    words = "study --paths 20 --steps 30 --expert rule.py --expert cash --out out --no-report --json"
    first = json.loads(command(*words.split())[1])
    assert hashlib.sha256(Path("rule.py").read_bytes()).hexdigest() in Path("out/study.json").read_text()
    cell = first["cells"][0]
    replay = json.loads(command(*shlex.split(cell["worst_command"])[1:], "--no-report", "--json")[1])
    assert replay["gain"] == pytest.approx(cell["worst_gain"])
    next(Path("out/blocks").iterdir()).unlink()
    assert json.loads(command("study", "--resume", "out", "--no-report", "--json")[1]) == first

    Path("rule.py").write_text(RULE.format(4) + "open('ran', 'w').close()\n")
    code, _, error = command("study", "--resume", "out")
    assert (code, "has changed" in error, Path("ran").exists()) == (2, True, False)
    assert json.loads(command(*words.split(), "--seed", first["seed"])[1])["cells"] != first["cells"]


def test_python_objects_must_be_passed_again_unchanged(tmp_path):
    first = ll.study(**SMALL, learners=[Soft()], experts={"mine": swing}, out=tmp_path)
    with pytest.raises(ll.InputError, match="Pass learners= again"):
        ll.study(resume=tmp_path)
    with pytest.raises(ll.InputError, match="'mine' has changed"):
        ll.study(resume=tmp_path, learners=[Soft()], experts={"mine": lambda prices: np.sign(prices.diff(3))})
    assert ll.study(resume=tmp_path, learners=[Soft()], experts={"mine": swing}).paths.equals(first.paths)


def test_a_changed_setting_outside_the_code_is_refused_too(tmp_path):
    settings = {"lag": 2}
    experts = {"mine": lambda prices: np.sign(prices.diff(settings["lag"])).fillna(0), "cash": "cash"}
    ll.study(**SMALL, experts=experts, out=tmp_path)
    settings["lag"] = 5
    with pytest.raises(ll.InputError, match="'mine' has changed"):
        ll.study(resume=tmp_path, experts=experts)


def test_a_setting_that_the_first_path_does_not_show_never_meets_old_results(tmp_path):
    highest = [ll.simulate(0.7, 40, seed=1, path=path).max() for path in range(64)]
    settings, grid = {"stop": max(highest) + 1}, SMALL | {"paths": 64, "block_size": 32}
    experts = {"mine": lambda prices: 1.0 * (prices < settings["stop"]), "cash": "cash"}
    first = ll.study(**grid, experts=experts, out=tmp_path).cells["gain"][0]
    settings["stop"] = highest[0] + 0.01
    expected = ll.study(**grid, experts=experts).cells["gain"][0]
    assert ll.study(**grid, experts=experts, out=tmp_path).cells["gain"][0] == expected != first
    _, second = sorted(tmp_path.glob("blocks/*.npz"))
    second.unlink()
    assert ll.study(resume=tmp_path, experts=experts).cells["gain"][0] == expected
    second.unlink()
    settings["stop"] = max(highest) + 1
    with pytest.raises(ll.InputError, match="no longer gives the results"):
        ll.study(resume=tmp_path, experts=experts)


def test_a_file_elsewhere_is_named_without_its_folder_and_still_resumes(command, tmp_path_factory):
    (file := tmp_path_factory.mktemp("alice") / "rule.py").write_text(RULE.format(3))
    for words in (["run"], ["study", "--paths", 5]):
        out = command(
            *words, "--steps", 30, "--expert", f"opposite:{file}", "--out", words[0], "--no-report", "--json"
        )[1]
        assert "--expert=opposite:rule.py:swing" in out
        assert "alice" not in out
    assert command("study", "--resume", "study", "--no-report", "--json")[1] == out


def test_a_study_that_is_interrupted_before_its_first_block_leaves_the_old_one(tmp_path, monkeypatch):
    first = ll.study(**SMALL, out=tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("leaderlab.studies.workers.play_block", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ll.study(**SMALL | {"seed": 2}, out=tmp_path)
    assert ll.study(resume=tmp_path).paths.equals(first.paths)


def test_a_study_resumes_from_any_folder_and_after_its_project_has_moved(root, tmp_path, monkeypatch):
    (tmp_path / "project" / "rules").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    for name in ("ema_family.py", "compiled_hedge.py"):
        Path("rules", name).write_text((root / "strategies" / name).read_text())
    code = {"experts": "rules/ema_family.py", "learners": "rules/compiled_hedge.py"}
    first = ll.study(0.7, paths=8, steps=400, seed=1, out="out", **code).summary()
    monkeypatch.chdir(tmp_path)
    assert ll.study(resume="project/out").summary() == first
    Path("project").rename("moved")
    assert ll.study(resume="moved/out").summary() == first
    Path("moved/rules").rename("elsewhere")
    with pytest.raises(ll.InputError, match="has moved"):
        ll.study(resume="moved/out")
    code = {key: file.replace("rules", "elsewhere") for key, file in code.items()}
    assert ll.study(resume="moved/out", **code).summary() == first
    Path(code["experts"]).write_text(Path(code["experts"]).read_text() + "# changed")
    with pytest.raises(ll.InputError, match="has changed"):
        ll.study(resume="moved/out", **code)


@pytest.mark.parametrize("out", ["alice/project/out", "shared/out"])
def test_a_folder_names_no_home_and_its_files_are_found_from_anywhere(tmp_path, monkeypatch, out):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    (file := tmp_path / "alice" / "rules" / "rule.py").parent.mkdir(parents=True)
    file.write_text(RULE.format(3))
    first = ll.study(**SMALL, experts=str(file), out=tmp_path / out)
    stored = (tmp_path / out / "study.json").read_text()
    assert "alice" not in stored
    assert tmp_path.name not in stored
    assert ll.study(resume=tmp_path / out).summary() == first.summary()


def test_a_folder_of_release_0_2_finds_a_file_by_its_whole_path(tmp_path):
    project = shutil.copytree(Path(__file__).with_name("format-2"), tmp_path / "project")
    folder = (project / "own-code").rename(tmp_path / "elsewhere")
    stored = (folder / "study.json").read_text()
    (folder / "study.json").write_text(stored.replace("/home/user/project", project.as_posix()))
    assert ll.study(resume=folder).paths["gain"].tolist() == pytest.approx(
        pd.read_csv(folder / "paths.csv")["gain"].tolist()
    )


def test_under_another_python_the_files_and_the_results_decide_and_not_the_codes_hash(tmp_path, monkeypatch):
    (file := tmp_path / "rule.py").write_text(RULE.format("int(__import__('os').environ['LAG'])"))
    monkeypatch.setenv("LAG", "3")
    with monkeypatch.context() as patch:
        patch.setattr("leaderlab.core.user_code.fingerprint", lambda _: "of other bytecode")
        patch.setitem(SOFTWARE, "python", "3.99")
        first = ll.study(**SMALL, experts=[str(file), "trend:lookback=9"], out=tmp_path / "out", block_size=5)
    assert ll.study(resume=tmp_path / "out").summary() == first.summary()
    block = max(tmp_path.glob("out/blocks/*.npz"))
    block.unlink()
    assert ll.study(resume=tmp_path / "out").summary() == first.summary()
    block.unlink()
    monkeypatch.setenv("LAG", "4")
    with pytest.raises(ll.InputError, match="no longer gives the results"):
        ll.study(resume=tmp_path / "out")


def test_a_study_runs_a_file_once_whatever_it_takes_from_it(root, tmp_path, capsys):
    learner = (root / "strategies" / "regret_matching.py").read_text(encoding="utf-8")
    rules = RULE.format(3) + "def slow(prices):\n    return np.sign(prices.diff(5))\n"
    (file := tmp_path / "all.py").write_text(f"{learner}{rules}class Twin(RegretMatching): pass\nprint('ran')\n")
    learners = [f"{file}:RegretMatching", f"{file}:Twin"]
    ll.study(**SMALL, learners=learners, experts=[str(file), f"opposite:{file}:slow"], out=tmp_path / "out")
    assert capsys.readouterr().out == "ran\n"
    ll.study(resume=tmp_path / "out")
    assert capsys.readouterr().out == "ran\n"
