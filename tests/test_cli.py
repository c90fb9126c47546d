import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.experts import EXPERTS
from leaderlab.learners import LEARNERS
from wording import pages_of

QUIET = ("--json", "--no-report")


def test_a_run_writes_its_files_and_ends_with_the_next_position(command):
    code, out, _ = command("run", "--steps", 100, "--seed", 1, "--trials", 19)
    (folder,) = Path("reports").iterdir()
    summary = ll.backtest(ll.simulate(0.7, 100, 1)).summary()
    assert code == 0
    names = ["fills.csv", "report.pdf", "steps.csv", "summary.json", "trades.csv"]
    assert sorted(file.name for file in folder.glob("[!.]*")) == names
    assert json.loads((folder / "summary.json").read_text()) == summary | {
        "command": f"{summary['command']} --trials=19"
    }
    assert pd.read_csv(folder / "steps.csv")["step_gain"].sum() == pytest.approx(summary["gain"])
    assert "of 19 no-edge copies" in " ".join(pages_of(folder / "report.pdf"))
    assert str(folder / "report.pdf") in out
    assert out.splitlines()[-1].startswith("Position to hold next")


def test_no_run_overwrites_another(command):
    for _ in range(3):
        command("run", "--steps", 5, *QUIET)
    assert len(list(Path("reports").glob("*/summary.json"))) == 3


@pytest.mark.parametrize(
    "words",
    [
        "run --steps 60 --mode lazy --hurst 0.95 --market arithmetic --capital 500 --periods-per-year 12",
        "run 'my prices.csv' --pool trend --expert momentum --stake 100 --delay 1 --slippage 0.001 --start 2020-02-01",
        "run 'my prices.csv' --expert opposite:rules.py --expert trend:lookback=2,3 --mode sample --learner poly",
        "run --steps 60 --learner ftl --learner poly",
        "combine table.csv --losses --mode sample --learner fpl:mu=0.25",
        "combine table.csv --outcome b --loss pinball:tau=0.25",
    ],
)
def test_the_recorded_command_repeats_the_run(command, dated_prices, words):
    dated_prices.rename_axis("Date").to_csv("my prices.csv")
    Path("rules.py").write_text("def up(prices):\n    print('noise')\n    return prices.diff() > 0\n")
    Path("table.csv").write_text("a,b,c\n1,2,0.5\n3,-1,2\n0,4,1\n")
    first = json.loads(command(*shlex.split(words), *QUIET)[1])
    assert json.loads(command(*shlex.split(first["command"])[1:], *QUIET)[1]) == first


def test_the_reports_command_repeats_its_luck_test_too(command):
    command("run", "--steps", "60", "--trials", "19", "--out", "out")
    assert "--trials=19" in PdfReader("out/report.pdf").pages[-1].extract_text()


def test_learners_are_compared_in_one_table(command):
    _, out, _ = command("run", "--steps", 50, "--learner", "poly", "--learner", "ftl", "--no-report", "--out", "out")
    summary, steps = json.loads(Path("out/summary.json").read_text()), pd.read_csv("out/steps.csv")
    prices = ll.simulate(0.7, 50, summary["data"]["seed"])
    gains = {name: ll.backtest(prices, learner=name).summary()["gain"] for name in ("poly", "ftl")}
    assert {each["learner"]: each["gain"] for each in summary["learners"]} == gains
    assert steps.groupby("learner")["gain"].last().to_dict() == pytest.approx(gains)
    assert [line.split()[0] for line in out.splitlines()[2:5]] == ["Learner", "poly", "ftl"]


def test_luck_joins_the_summary_on_request(command):
    summary = json.loads(command("run", "--steps", 40, "--seed", 2, "--luck", "--trials", 9, *QUIET)[1])
    assert summary["luck"] == ll.backtest(ll.simulate(0.7, 40, 2)).luck(9)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(command):
    Path("t.csv").write_text("=1+1,@x,Цена,\x1b[31mred\n1,2,3,9\n4,5,6,9\n", encoding="utf-8")
    _, out, _ = command("combine", "t.csv", "--mode", "sample", "--seed", 3, "--no-report", "--out", "out")
    content = Path("out/steps.csv").read_bytes()
    cells = [cell for row in csv.reader(content.decode("utf-8-sig").splitlines()) for cell in row]
    assert content.startswith(b"\xef\xbb\xbf")
    assert {"weight:=1+1", "gain:Цена"} <= set(cells)
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert "\x1b" not in out
    assert "\\x1b[31mred" in out


def test_forecasts_from_a_file(command):
    Path("f.csv").write_text("date,low,high,actual\n2024-01-01,0,2,0\n2024-01-02,0,2,0\n2024-01-03,1,7,\n")
    summary = json.loads(command("combine", "f.csv", "--outcome", "actual", "--learner", "ftl", *QUIET)[1])
    assert summary["next_predictions"] == [{"time": "2024-01-03", "prediction": 1}]
    assert summary["experts"] == {"low": 0, "high": -8}


def test_an_outcome_that_counts_up_is_not_row_numbers(command):
    Path("f.csv").write_text("y,low,high\n" + "".join(f"{y},{y - 0.5},{y + 2}\n" for y in range(1, 13)))
    summary = json.loads(command("combine", "f.csv", "--outcome", "y", *QUIET)[1])
    assert summary["experts"] == {"low": -12 * 0.25, "high": -12 * 4}


def test_list_shows_every_learner_and_expert(command):
    out = command("list")[1]
    assert all(f"  {name} " in out for name in [*LEARNERS, *EXPERTS])
    assert "rate=0.1" in out
    assert "ifpl" not in out.lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --hurst 1.2", "hurst"),
        ("run --hurst nan", "hurst"),
        ("run --steps 999999999999", "steps"),
        ("run --fees -0.1", "fees"),
        ("run --fees 5bp", "--fees"),
        ("run --learner ifpl", "Unknown learner"),
        ("run --learner fpl --learner fpl", "twice"),
        ("run --expert missing.py", "Cannot read missing.py"),
        ("run --out one.csv/below", "Cannot write"),
        ("run --out one.csv", "it is a file"),
        ("run --column Close", "for a price file"),
        ("run --path 3", "--seed"),
        ("run missing.csv --out a/b/c", "missing.csv"),
        ("run one.csv", "two"),
        ("run one.csv --hurst 0.3", "for simulated prices"),
        ("run steps.csv --out .", "overwrite its input"),
        ("combine gaps.csv", "column 'b'"),
        ("combine gaps.csv --loss square", "--outcome"),
        ("", "required"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_leaves_nothing(command, words, cause):
    files = {"one.csv": "close\n5\n", "steps.csv": "close\n5\n6\n", "gaps.csv": "a,b\n1,2\n3,\n5,6\n"}
    for name, content in files.items():
        Path(name).write_text(content)
    code, out, err = command(*words.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause.lower() in err.lower()
    assert {file.name: file.read_text() for file in Path().iterdir()} == files


def test_help_loads_no_heavy_library():
    script = "import sys; from leaderlab import cli; cli._parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "leaderlab.cli.run_command" in loaded
    assert not {"numpy", "pandas", "numba", "matplotlib", "vectorbt"} & set(loaded)
