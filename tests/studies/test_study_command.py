"""`leaderlab study`, and its PDF."""

import json
import shlex
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.cli import main
from wording import words_of


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def summary_of(capsys):
    def run(command):
        assert main([*shlex.split(command)[1:], "--json", "--no-report"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_the_printed_commands_repeat_the_study_and_open_its_worst_paths(summary_of, tmp_path):
    first = summary_of(
        "leaderlab study --hurst 0.4,0.7/0.3@0.25 --paths 20 --steps 90 --learner fpl:mu=0.2 --fees 0,0.001 "
        "--slippage 0.001 --pool pair --expert trend:lookback=5 --stake 50 --volatility 0.5 --out first"
    )
    assert json.loads((tmp_path / "first/summary.json").read_text()) == first
    assert len(pd.read_csv("first/paths.csv")) == 80
    assert summary_of(first["command"]) == first
    for cell in first["cells"]:
        assert summary_of(cell["worst_command"])["gain"] == pytest.approx(cell["worst_gain"], rel=1e-9)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_resumes_to_the_same_result(summary_of, tmp_path, stop):
    whole = ll.study(0.7, 20_000, seed=1)
    words = [sys.executable, "-m", "leaderlab", *shlex.split(whole.summary()["command"])[1:], "--out=s", "--workers=1"]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("s/blocks/*.npz")):
            time.sleep(0.005)
        process.send_signal(stop)
        complaint = process.communicate()[1]
    assert not (tmp_path / "s/summary.json").exists()
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "leaderlab study --resume=s" in complaint
    assert summary_of("leaderlab study --resume s") == whole.summary()


def test_repeated_grid_options_add_up(summary_of):
    cells = summary_of("leaderlab study --paths 4 --steps 9 --hurst 0.3 --hurst 0.6,0.7 --fees 0 --fees 0.01")["cells"]
    assert [(cell["hurst"], cell["fees"]) for cell in cells] == [(h, f) for h in (0.3, 0.6, 0.7) for f in (0, 0.01)]


def test_a_run_does_not_write_over_a_study(summary_of, tmp_path):
    summary = summary_of("leaderlab study --paths 4 --steps 9 --out kept")
    assert main(["run", "--out=kept"]) == 2
    assert json.loads((tmp_path / "kept" / "summary.json").read_text()) == summary


def test_like_reads_a_file_and_a_resume_remembers_it(summary_of):
    ll.simulate(0.5, 600, 1).to_frame("close").to_csv("prices.csv", index=False)
    found = summary_of("leaderlab study --like prices.csv --column close --paths 5 --out s")
    assert found["steps"] == 600
    assert "includes 0.5" in words_of(ll.study(resume="s"))
    assert summary_of("leaderlab study --resume s") == found
    assert "--like=prices.csv --column=close" in found["command"]
    assert summary_of(found["command"]) == found


def test_like_takes_the_checks_on_prices_and_records_no_folder(summary_of, tmp_path, capsys):
    prices = ll.simulate(0.5, 600, 1)
    prices.where(prices.index < 300, prices / 4).to_frame("close").to_csv("split.csv", index=False)
    words = f"leaderlab study --like {tmp_path / 'split.csv'} --paths 5"
    assert main(words.split()[1:]) == 2
    found = summary_of(f"{words} --jumps repair")
    assert str(tmp_path) not in json.dumps(found)
    assert summary_of(found["command"]) == found


@pytest.mark.parametrize("words", ["--fees a", "--hurst 2", "--resume nowhere", "--column x", "--like none.csv"])
def test_bad_input_exits_with_one_line_and_no_files(capsys, tmp_path, words):
    assert main(["study", *words.split()]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_grids_report_marks_the_control_and_names_the_worst_path(capsys):
    assert (
        main(shlex.split("study --hurst 0.3,0.5,0.7,0.7/0.3 --paths 30 --steps 50 --fees 0,0.01 --seed 1 --out s")) == 0
    )
    rows, text = pd.read_csv("s/paths.csv"), pdf_text("s/report.pdf")
    worst = f"--path={rows['path'][rows['gain'].idxmin()]} "
    assert worst in capsys.readouterr().out
    for words in (worst, "no-memory control", "no evidence about any real market", "Regret and the horizon"):
        assert words in text


def test_the_smallest_study_has_a_report():
    assert "1 simulated path of 1 step" in pdf_text(ll.study(0.7, 1, 1, seed=1).report("one.pdf"))


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({"hurst": 0.8}, "gained", "luck"),
        ({"hurst": 0.8}, "no evidence about any real market", "heavy tails"),
        ({"hurst": 0.8, "volatility": 2.0}, "grows 7.39-fold", "control"),
        ({"hurst": 0.8, "volatility": 3.0}, "heavy tails", "few paths"),
        ({"hurst": 0.3, "experts": "momentum"}, "fpl at H = 0.3 lost", "captured"),
        ({"hurst": 0.5, "market": "arithmetic"}, "may be luck", "drift"),
        ({"hurst": 0.5, "volatility": 1.0, "experts": "hold"}, "upward drift", "may be luck"),
        ({"hurst": 0.8, "learners": "uniform"}, "No learner here has a regret bound", "held"),
        ({"hurst": [0.2, 0.8], "experts": "momentum"}, "1 gained on average and 1 lost", "luck"),
    ],
)
def test_the_verdict_tells_gains_from_losses_and_luck(settings, said, unsaid):
    text = words_of(ll.study(paths=400, steps=100, seed=1, **settings))
    assert said in text
    assert unsaid not in text
