"""What a reader outside the project sees first, and that no chart is drawn for nothing."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.core.text import shorten
from leaderlab.report import charts, document
from wording import pages_of, words_of

QUESTIONS = ["What did it earn?", "Against what?", "How far can that be trusted?"]
TITLE = "Our fund: $a_b$ #import *x* <b>"
NOTHING = "whole gain, so it promises nothing here"


def market(bars=400, drifts=(0.0004, 0.0002), end="2020-12-31", seed=3):
    moves = np.random.default_rng(seed).normal(drifts, 0.01, (bars, 2))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), pd.bdate_range(end=end, periods=bars), ["AAA", "BBB"])


@pytest.mark.parametrize(
    "line",
    [
        "run secret_name.csv:AAA --trials 19",
        "invest secret_name.csv --trials 19",
        "allocate secret_name.csv --strategy equal --strategy AAA=1 --deposit 100 --benchmark BBB --lot 1 --trials 19",
        "sweep secret_name.csv --expert trend:lookback=2..9 --trials 19",
        "combine returns.csv",
        "study --paths 20 --steps 50",
    ],
)
def test_page_one_has_the_title_and_answers_three_questions_without_the_tests_figures(command, line):
    market().rename_axis("Date").to_csv("secret_name.csv")
    market().pct_change().dropna().rename_axis("Date").to_csv("returns.csv")
    code, out, _ = command(*line.split(), "--title", TITLE, "--out", "o")
    first, *rest = pages_of("o/report.pdf")
    assert code == 0 and first.startswith(TITLE) and PdfReader("o/report.pdf").metadata.title == TITLE
    for text in (first, out):
        places = [text.index(question) for question in QUESTIONS]
        assert places == sorted(places)
    assert not re.search(r"copies|p = |p-value|\.csv", first)
    assert ("of 19 no-edge copies" in " ".join(rest)) == ("--trials" in line)
    assert command(*line.split(), "--no-report", "--out", "o")[0] == 0  # a titled report is known as leaderlab's own


def test_a_report_with_a_title_can_be_replaced_and_a_bad_title_is_refused_first(command):
    game = ll.play(np.eye(3))
    assert pages_of(game.report("x.pdf", title="One"))[0].startswith("One")
    assert pages_of(game.report("x.pdf", title="Two"))[0].startswith("Two")
    for title in (" ", 5, "x" * 201):
        with pytest.raises(ll.InputError, match="title must be text"):
            game.report("y.pdf", title=title)
    assert "title must be text" in command("run", "missing.csv", "--title", "")[2]
    assert not Path("y.pdf").exists() and not Path("reports").exists()


@pytest.mark.parametrize("drifts", [(-0.0003, 0.0), (0.004, -0.004)])
def test_a_bound_promises_nothing_just_when_it_exceeds_the_best_gain(drifts):
    closes, is_void = market(1000, drifts), drifts[0] < 0
    run = ll.backtest(closes["AAA"], ["hold", "opposite:hold"], stake=100)
    assert (run.summary()["regret_bound"] > run.summary()["best_gain"]) == is_void
    account = ll.invest(closes, ["hold", "opposite:hold"])
    assert {each["regret_bound"] > each["best_gain"] for each in account.summary()["assets"].values()} == {is_void}
    mixed = ll.allocate(closes, "fpl")
    assert (mixed.summary()["regret_bound"] > np.log(mixed.best_mix_equity.iloc[-1] / 100_000)) == is_void
    assert [NOTHING in words_of(each) for each in (run, account, mixed)] == [is_void] * 3


def test_invest_counts_the_assets_on_which_the_bound_promises_nothing():
    account = ll.invest(market(1000, (0.004, 0.0)), ["hold", "opposite:hold"])
    assert f"on 1 of them it is more than the best rule's {NOTHING}" in words_of(account)


def test_charts_that_would_be_flat_are_left_out(tmp_path):
    def text(result):
        result.luck(1)
        return " ".join(pages_of(result.report(tmp_path / "r.pdf")))

    closes = market()
    account_charts = ["Exposure, as a share", "Turnover: the value", "Costs so far", "Weights of the assets"]
    steady = text(ll.allocate(closes, strategies={"all": {"AAA": 1}}))
    assert "Gross exposure stayed at about 100%" in steady and not [each for each in account_charts if each in steady]
    timed = text(ll.allocate(closes, strategies="timing:lookback=20"))
    assert all(each in timed for each in account_charts)
    run_charts = ["Regret against its bound", "The game's volume:", "Position, in shares"]
    held, chosen = (text(ll.backtest(closes["AAA"], experts)) for experts in ("hold", None))
    assert not [each for each in run_charts if each in held] and all(each in chosen for each in run_charts)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_every_line_that_lies_under_another_gets_marks_of_its_own(scale):
    x = np.arange(500.0)
    with charts.chart("", [3]) as (_, (panel,)):
        lines = [charts.line(panel, x, 10 + x * slope) for slope in (1, 1.001, 1, 3)]
        panel.set_yscale(scale)
        charts.legend(panel, [(line, "") for line in lines])
    assert [line.get_marker() for line in lines] == ["s", "o", "None", "None"]
    assert not set(lines[0].get_markevery()) & set(lines[1].get_markevery())


def test_returns_are_shown_in_percent_and_money_is_not():
    returns = market().pct_change().dropna()
    total = f"{returns.sum().max():.1%}"
    for game in (ll.play(returns), ll.play(returns, values="returns")):
        assert f"earned {total}" in words_of(game) and "leaderlab allocate --values returns" in words_of(game)
        assert game.summary()["best_gain"] == pytest.approx(returns.sum().max())
    assert "allocate" in words_of(ll.play(returns.head(3), values="returns"))
    for game in (ll.play(returns, values="gains"), ll.play(1e4 * returns), ll.play(returns, losses=True)):
        assert "allocate" not in words_of(game) and total not in words_of(game)


@pytest.mark.parametrize("change", [np.sign, np.abs, lambda gains: gains / 1e5, lambda gains: gains.replace(0.0, 9.0)])
def test_numbers_of_another_size_or_of_one_sign_are_not_taken_as_returns(change):
    assert "taken as returns" not in words_of(ll.play(change(market().pct_change().fillna(0.0))))


@pytest.mark.parametrize("days_ago", [0, 30])
def test_with_holdings_the_orders_come_first_with_the_wanted_weight_and_the_date(command, days_ago):
    closes = market(end=pd.Timestamp.now().normalize() - pd.Timedelta(days=days_ago))
    closes.rename_axis("Date").to_csv("p.csv")
    Path("h.csv").write_text("asset,shares\nAAA,100\ncash,5000\n")
    line = ["allocate", "p.csv", "--strategy", "AAA=0.6,BBB=0.3", "--every", "bar", "--trials", 1, "--out", "o"]
    out, date = command(*line, "--holdings", "h.csv")[1], f"{closes.index[-1]:%Y-%m-%d}"
    value = 100 * closes["AAA"].iloc[-1]
    for text in (" ".join(out.split()), " ".join(pages_of("o/report.pdf"))):
        orders = text[: text.index("This account")]
        assert f"{value / (value + 5000):.1%} 60.0% {closes['AAA'].iloc[-1]:,.6g} {date}" in orders
        assert (f"OLD PRICES: they end on {date}" in orders) == bool(days_ago)
    table = pd.read_csv("o/orders.csv")
    assert table["wanted_weight"].tolist() == pytest.approx([0.6, 0.3]) and set(table["price_time"]) == {date}
    _, out, complaint = command(*line, "--holdings", "h.csv", "--json", "--no-report")
    assert ("OLD PRICES" in complaint) == json.loads(out)["orders"]["prices_are_old"] == bool(days_ago)
    out = command(*line, "--no-report")[1]
    assert out.index("Model wants") > out.index(QUESTIONS[-1]) and "OLD PRICES" not in out


def test_monthly_prices_are_not_old_within_their_month(command):
    dates = pd.date_range(end=pd.Timestamp.now().normalize() - pd.Timedelta(days=25), periods=40, freq="30D")
    market(40).set_axis(dates).rename_axis("Date").to_csv("p.csv")
    code, out, _ = command("allocate", "p.csv", "--equity", 1000, "--no-report")
    assert code == 0 and "OLD PRICES" not in out


def test_the_wanted_weight_is_the_target_without_a_band_and_missing_without_a_price():
    closes = market()
    free = ll.invest(closes, band=False, fees=0, risk=0.5)
    orders = free.orders()
    held = orders["target"] * orders["price"] / free.equity.iloc[-1]
    assert orders["wanted_weight"].tolist() == pytest.approx(held.tolist())
    closes.iloc[-1, 1] = np.nan
    orders = ll.invest(closes).orders()
    assert orders["wanted_weight"].isna().tolist() == [False, True]
    assert orders["price_time"].tolist() == ["2020-12-31", "2020-12-30"]
    for strategies in (None, "equal"):
        orders = ll.allocate(closes, strategies=strategies, every="bar").orders()
        assert orders["wanted_weight"].isna().tolist() == [False, True]


def test_verify_explains_its_symbols_before_it_uses_them(command):
    out = " ".join(command("verify", "--learner", "fpl-leader", "--out", "o")[1].split())
    for text in (out, pages_of("o/report.pdf")[0]):
        assert "V is the game's volume" in text and "IFPL, the infeasible FPL" in text
    assert out.index("IFPL, the infeasible") < out.index("ifpl-step")


@pytest.mark.parametrize("start", [None, "2018-06"])
def test_the_pages_of_a_ruined_account_end_with_it(tmp_path, start):
    closes = market(800)["AAA"]
    closes["2018-09-03":] *= 1.4
    account = ll.allocate(closes, strategies={"short": {"AAA": -4}}, leverage=5, jumps="keep")
    first, *rest = pages_of((account.between(start) if start else account).report(tmp_path / "r.pdf"))
    details = " ".join(rest).partition("Audit")[0]
    assert "ruined on 2018-09-03" in first and "It trailed buying and holding" in first
    assert "2018-09-03 never" in details and not re.search(r"2019|2020|Next weight|not yet", details)


def test_columns_do_not_run_into_each_other_when_the_page_is_full():
    table = document.Table([["W" * 30 + " " + "W" * 30, "keep", "29,240.02"]], left=2, stretch=1)
    pdf, starts = document.as_pdf(document.Document("", "", [document.Section("", table)])), []
    page = PdfReader(io.BytesIO(pdf)).pages[0]
    page.extract_text(visitor_operand_before=lambda op, _, at, __: op in (b"TJ", b"Tj") and starts.append(at[4]))
    word, number, _footer, _page_number = starts[-4:]
    assert number - word > 20  # "keep" is 19 points wide


def test_a_settings_number_is_never_cut_in_two():
    name = "breakout:lookback=120 with stop=0.05,trail=0.08"
    heads = {shorten(name, width).partition("…")[0] for width in range(35, 44)}
    assert heads == {"breakout:lookback", "breakout:lookback=", "breakout:lookback=120"}


def test_equities_that_are_written_alike_are_said_to_match():
    closes = pd.DataFrame({"a": [100, 101, 102.0], "b": [100, 101.001, 102.0]})
    account = ll.allocate(closes, fees=0.001)
    assert 0 < abs(account.equity.iloc[-1] - account.summary()["benchmarks"]["buy_and_hold"]["final_equity"]) < 0.1
    assert "It matched buying and holding" in words_of(account)


def test_years_without_dates_say_how_many_bars_they_have():
    assert "in 1.6 years of 252 bars" in words_of(ll.allocate(market().to_numpy()))
    assert "in 1.5 years, or" in words_of(ll.allocate(market()))


def test_a_row_of_zeros_makes_the_first_return_count_as_the_note_says():
    returns = pd.DataFrame({"a": [0, -0.5, 0.1, 0.2]}, pd.date_range("2020-01-31", periods=4, freq="ME"))
    late, whole = (ll.allocate(each, values="returns", fees=0, jumps="keep") for each in (returns[1:], returns))
    assert [late.equity.iloc[-1], whole.equity.iloc[-1]] == pytest.approx([132_000, 66_000])
    assert "put a row with a return of 0 before it" in words_of(late)


def test_combine_takes_returns_in_percent(command):
    returns = market().pct_change().dropna()
    (100 * returns).rename_axis("Date").to_csv("r.csv")
    summary = json.loads(command("combine", "r.csv", "--values", "percent", "--json", "--no-report")[1])
    assert summary["best_gain"] == pytest.approx(returns.sum().max()) and "--values=percent" in summary["command"]


def test_with_several_learners_luck_has_a_name_and_the_terms_are_still_explained(command):
    market().rename_axis("Date").to_csv("p.csv")
    learners = [f"--learner={name}" for name in ("poly", "fpl", "ftl", "adahedge", "uniform")]
    assert command("invest", "p.csv", *learners, "--trials", 19, "--out", "o")[0] == 0
    first, *_, last = pages_of("o/report.pdf")
    assert f"{QUESTIONS[-1]} On poly: " in first
    assert "The Sharpe ratio is the gain" in last and "The Sharpe ratio is the gain" not in first


def test_a_sweep_that_checked_every_setting_says_so(command):
    market().rename_axis("Date").to_csv("p.csv")
    Path("rule.py").write_text("def above(prices):\n    return (prices > prices.rolling(9).mean()) * 1.0\n")
    line = "sweep p.csv:AAA --expert rule.py --max-bars 2..4 --trials 1 --out o"
    assert "Every setting was checked for look-ahead" in command(*line.split())[1]
    assert "other settings" not in " ".join(pages_of("o/report.pdf"))
