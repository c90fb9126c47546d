"""`leaderlab sweep`, its files and its PDF."""

import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pypdf import PdfReader

import leaderlab as ll
from account_reference import market, with_opens

CLOSES = market(3, 700)
GRID = "crossover:fast=2..6,slow=10..40:10"
RULES = """
import numpy as np
import leaderlab as ll

def above(prices, window):
    return np.sign(prices - prices.rolling(window).mean())

EXPERTS = GRID = ll.grid(above, window=[5, 9, 20])
"""


@pytest.fixture
def sweep(command):
    with_opens(CLOSES)["A0"].rename_axis("date").to_csv("bars.csv")
    CLOSES.rename_axis("date").to_csv("closes.csv")
    Path("rules.py").write_text(RULES)

    def run(line):
        status, printed, complaint = command("sweep", *shlex.split(line), "--out", "out")
        assert status == 0, complaint
        return printed

    return run


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(pdf).pages).split())


def test_the_files_have_a_row_a_rule_and_a_row_a_bar(sweep):
    printed = sweep(f"bars.csv --expert {GRID} --stop 2%,5% --trials 19")
    swept = ll.sweep("bars.csv", ll.with_exits(GRID, stop=[0.02, 0.05]))
    pd.testing.assert_frame_equal(pd.read_csv("out/rules.csv", index_col=0), swept.table)
    np.testing.assert_allclose(pd.read_csv("out/equity.csv", index_col=0), swept.equity)
    assert {each.name for each in Path("out").glob("[!.]*")} == {
        "equity.csv",
        "report.pdf",
        "rules.csv",
        "summary.json",
    }
    for text in (" ".join(printed.split()), text_of("out/report.pdf")):
        assert f"the learner ended with {swept.equity['learner'].iloc[-1]:,.0f}" in text
        assert "probability of overfitting" in text and "Luck was not tested" not in text


@pytest.mark.parametrize(
    "line",
    [
        f"bars.csv --expert {GRID} --trail 1atr..2atr --fill next-open --long-only --learner adahedge --fees 0.001",
        "closes.csv --pool trend --score-from 2002-06 --score-to 2003-06 --rate 3% --leverage 2 --lot 1",
        "closes.csv --strategy rotation:lookback=20,60,top=1..2 --every week --luck --trials 3",
        "bars.csv --expert rules.py:GRID --luck --trials 3 --seed 4",
    ],
)
def test_the_recorded_command_repeats_the_sweep(sweep, line):
    summary = json.loads(sweep(f"{line} --json --no-report"))
    assert ("luck" in summary) == ("--luck" in line) and ("part" in summary) == ("--score-from" in line)
    assert json.loads(sweep(f"{summary['command'].removeprefix('leaderlab sweep')} --json --no-report")) == summary


def test_repeated_exits_add_up_and_need_a_rule(sweep, command):
    sweep("bars.csv --expert rules.py --stop 2% --stop 5%,none --no-report")
    assert pd.read_csv("out/rules.csv")["stop"].fillna(0).tolist() == [0.02, 0.05, 0] * 3
    status, _, complaint = command("sweep", "closes.csv", "--strategy", "equal", "--stop", "5%")
    assert status == 2 and "Exits are for rules" in complaint


def test_a_rule_becomes_an_account_over_the_sweeps_dates():
    swept = ll.sweep(CLOSES, GRID)
    for each in (swept, swept.between("2002")):
        equity = each.account().equity
        np.testing.assert_allclose(equity / equity.iloc[0] * 100_000, each.equity["best"])
    assert swept.account(swept.table.index[0]).equity.iloc[-1] == pytest.approx(swept.table["final_equity"].iloc[0])


def test_the_heat_map_has_each_setting_in_its_cell():
    swept = ll.sweep(CLOSES, "crossover:fast=20,2..6,slow=10..40:10")
    ax, table = (
        swept.plot("grid", Figure().subplots()),
        swept.table.pivot(index="slow", columns="fast", values="sharpe"),
    )
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), table)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["2", "3", "4", "5", "6", "20"]
    across, up = ax.lines[0].get_xydata()[0].astype(int)
    assert table.iloc[up, across] == swept.table["sharpe"].max()


def test_a_third_parameter_stays_at_the_best_ones_value():
    swept = ll.sweep(CLOSES, f"{GRID} with max_bars=5,20,60")
    ax, table, best = swept.plot("grid", Figure().subplots()), swept.table, swept.summary()["best_settings"]
    (fixed,) = best.keys() - {ax.get_xlabel(), ax.get_ylabel()}
    shown = table[table[fixed] == best[fixed]].pivot(index=ax.get_ylabel(), columns=ax.get_xlabel(), values="sharpe")
    np.testing.assert_array_equal(ax.images[0].get_array(), shown)


def test_one_parameter_is_a_line_and_the_halves_are_dots():
    swept = ll.sweep(CLOSES["A0"], "trend:lookback=1..9", periods_per_year=252)
    np.testing.assert_allclose(swept.plot("grid", Figure().subplots()).lines[0].get_ydata(), swept.table["sharpe"])
    times = swept.equity.index
    halves = swept.between(None, times[345]), swept.between(times[346])
    dots = swept.plot("halves", Figure().subplots()).collections[0].get_offsets()
    np.testing.assert_allclose(dots.T, [each.table["sharpe"] for each in halves])


def styled(prices, style, level):
    return np.sign(prices.diff(len(style) + level))


@pytest.mark.parametrize(
    ("prices", "experts", "said"),
    [
        (CLOSES, "trend", "There is one setting"),
        (CLOSES, ["cash", "opposite:cash"], "No setting has a Sharpe ratio"),
        (CLOSES["A0"].tolist()[:6], "trend:lookback=1,2", "Choosing as you went"),
        (CLOSES, ["hold", "trend", "breakout"], "from the best down"),
        (CLOSES, "rotation:lookback=20,60,top=1..2", "as allocate plays it"),
        (CLOSES["A0"], ll.grid(styled, style=["$x^$", "#box[*a*]"], level=[1, 2]), "$x^$"),
    ],
)
def test_every_shape_of_grid_has_a_report(prices, experts, said):
    swept = ll.sweep(prices, experts)
    swept._trials = 3
    assert said in text_of(io.BytesIO(swept._pdf()))


def test_plain_python_gives_the_same_table():
    call = "ll.sweep(ll.simulate(0.6, 80, 1), 'crossover:fast=2,3,slow=9 with stop=1%,none').table.to_numpy().tolist()"
    words = [sys.executable, "-c", f"import json, leaderlab as ll; print(json.dumps({call}))"]
    printed = subprocess.run(words, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, check=True).stdout
    np.testing.assert_allclose(json.loads(printed), eval(call))
