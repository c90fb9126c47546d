"""The next orders, the command line and the tear sheet."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pypdf import PdfReader

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens
from leaderlab.markets.holdings import as_holdings

QUICK = ["--no-report", "--out", "out", *(f"--expert={rule}" for rule in RULES)]


@pytest.fixture(scope="module")
def account():
    return ll.invest(market(), RULES, leverage=3)


def test_the_band_applies_to_what_is_really_held(account):
    exact = ll.invest(market(), RULES, leverage=3, band=False).orders({}, equity=1e5)["target"]
    below, above = (account.orders({"A0": held}, equity=1e5).loc["A0", "target"] for held in (-3000, 3000))
    assert below < exact["A0"] < above and (below + above) / 2 == pytest.approx(exact["A0"], rel=0.01)
    assert account.orders({"A0": 0.9 * below + 0.1 * above}, equity=1e5).loc["A0", "order"] == 0


@pytest.mark.parametrize("lot", [1, 100, 0.1])
def test_orders_come_in_lots_and_keep_to_the_cap(lot):
    account = ll.invest(market(8), "hold", risk=None)
    orders, exact = account.orders({"A0": 7}, lot), account.orders({"A0": 7})
    assert_allclose(orders["order"] / lot, (orders["order"] / lot).round())
    assert_allclose(orders["held"] + orders["order"], orders["target"])
    assert (orders["target"] - exact["target"]).abs().max() < lot
    assert orders["target"] @ orders["price"] <= account.equity.iloc[-1]


def test_cash_among_the_holdings_gives_the_equity():
    account = ll.invest([10.0, 11.0, 12.5], "hold", risk=None, fees=0)
    assert account.orders({"asset": 8, "Cash": 900}).loc["asset", "order"] == pytest.approx(72)
    with pytest.raises(ll.InputError, match="no prices for the holding 'SPX'"):
        account.orders({"SPX": 1})


def test_an_asset_with_no_last_price_gets_no_order_and_a_closed_one_is_sold():
    closes = market()
    closes.iloc[-1, 0] = closes.iloc[-20:, 1] = np.nan
    orders = ll.invest(closes, "hold", risk=None).orders({"A0": 5, "A1": 7}, lot=10)
    assert orders["order"].tolist()[:2] == [0, -7] and orders["order"].iloc[2] > 0
    assert orders["note"].str.contains("no price since").tolist() == [True, True, False]


@pytest.mark.parametrize("assets", [1, 3])
def test_a_last_row_with_no_price_is_never_answered_with_yesterdays_target(command, assets):
    closes = market(assets)
    closes.iloc[-1] = np.nan
    assert not ll.invest(closes, "hold").orders({})["order"].any()
    closes.to_csv("prices.csv")
    Path("held.csv").write_text("asset,shares\nA0,3\n" if assets > 1 else "asset,shares\n")
    code, printed, _ = command("invest", "prices.csv", "--holdings", "held.csv", *QUICK)
    assert code == 0 and f"NO NEW ORDERS: the last row, {closes.index[-1].date()}, has no price" in printed
    assert not pd.read_csv("out/orders.csv")["order"].any()
    if assets == 1:
        assert "NO NEW POSITION" in command("run", "prices.csv", "--no-report")[1]


@pytest.mark.parametrize(
    "text",
    [
        "asset,shares\nA,1200\nB,-5.5\n",
        "A,1200\nB,-5.5",
        "Symbol,Long/Short,Qty,Term\nA,L,200,Short\nA,L,1000,Long\nB,S,5.5,Short\n",
        "Symbol,Side,Qty,Holding Period\nA,Buy,1200,Short\nB,Sell Short,5.5,Long\n",
        "Symbol,Type,Volume\nA,buy,1200\nB,sell,5.5\n",
        "Symbol,Side,Quantity\nA,L,1200\nB,S,5.5\n",
        "Symbol,Position,Position Value,Units\nA,Long,9,1200\nB,Short,8,-5.5\n",
        "Symbol,Shares Outstanding,Position\nA,5000000,1200\nB,7000000,-5.5\n",
        "\ufeffSymbol;Description;Quantity;Price\r\nA;First fund;1200;10,5\r\nB;Second fund;-5,5;3,25\r\n",
        'Positions as of today\n\nName,Ticker,Qty (Quantity),Value\nFirst,A,"1,000",5\nOther,B,-5.5,6\nFirst,A,200,1\n',
    ],
)
def test_holdings_as_people_save_them(tmp_path, text):
    (tmp_path / "held.csv").write_text(text, encoding="utf-8", newline="")
    assert as_holdings(tmp_path / "held.csv", ["A", "B"]).shares.tolist() == [1200, -5.5]


@pytest.mark.parametrize(
    "text",
    [
        *(f"Symbol,{name}\nA,5000\n" for name in ("Position Value", "Position (USD)", "Notional")),
        "Symbol,Qty Long,Qty Short\nA,0,10\n",
        *("asset,weight\nA,0.5\n", "asset,held,target\nA,1,2\n", "A,50%\nB,50%\n", "A,about 12\nB,1\nC,2\n"),
        *(f"asset,shares\n{rows}" for rows in ("A,1\nB,ten\n", "A,1\nB,\n", "A,\nB,1\n", "A,about 12\nB,1\n")),
    ],
)
def test_unclear_holdings_are_refused(tmp_path, text):
    (tmp_path / "held.csv").write_text(text)
    with pytest.raises(ll.InputError, match=r"held\.csv"):
        as_holdings(tmp_path / "held.csv", ["A", "B", "C"])


def test_wide_long_and_separate_files_give_the_account_and_its_orders(command):
    closes = ragged().rename_axis("date")
    closes.to_csv("wide.csv")
    closes.rename_axis(columns="symbol").stack().dropna().rename("close").to_csv("long.csv")
    for name, close in closes.items():
        close.dropna().rename("close").to_csv(f"{name}.csv")
    Path("held.csv").write_text("symbol,shares\nA0,120\n")
    account = ll.invest(closes, RULES, lot=10)
    for files in (["wide.csv"], ["long.csv"], [f"{name}.csv" for name in closes]):
        code, printed, complaint = command("invest", *files, "--holdings", "held.csv", "--lot", 10, "--json", *QUICK)
        assert code == 0, complaint
        assert json.loads(printed)["final_equity"] == pytest.approx(account.equity.iloc[-1])
        written = pd.read_csv("out/orders.csv", index_col="asset").sort_index()
        assert_allclose(written["order"], account.orders({"A0": 120})["order"])


@pytest.mark.parametrize("name", ["run", "invest"])
def test_bars_extras_and_fills_on_the_command_line_and_in_the_recorded_command(command, root, name):
    bars, vix = with_opens(market(1))["A0"], market(1, seed=3).iloc[300::2, 0].rename("vix")
    bars.to_csv("bars.csv")
    vix.to_csv("vix.csv")
    rules, options, words = (
        [],
        {"extra": {"vix": vix}, "fill": "next-open"},
        ["--with", "vix=vix.csv", "--fill=next-open"],
    )
    for file in ("donchian_atr.py", "vix_filter.py"):
        rules.append(Path(file))
        rules[-1].write_bytes((root / "strategies" / file).read_bytes())
    if name == "invest":
        pd.Series(4.0, bars.index[:1], name="DTB3").to_csv("rate.csv")
        options |= {"rate": 0.04, "long_only": True, "risk": None}
        words += ["--rate=rate.csv", "--long-only", "--risk=none"]
    code, printed, complaint = command(
        name, "bars.csv", *words, *(f"--expert={rule}" for rule in rules), "--json", "--no-report"
    )
    assert code == 0, complaint
    summary, key = json.loads(printed), "gain" if name == "run" else "final_equity"
    assert not summary["lookahead_unchecked"]
    play = ll.backtest if name == "run" else ll.invest
    assert summary[key] == pytest.approx(
        play(bars, list(map(str, rules)), allow_lookahead=True, **options).summary()[key]
    )
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary


def test_run_points_to_invest_when_it_is_given_several_assets(command):
    closes = market().rename_axis("date")
    for table in (closes, closes.rename_axis(columns="symbol").stack().rename("close")):
        table.to_csv("prices.csv")
        assert "leaderlab invest" in command("run", "prices.csv")[2]


def test_a_file_of_returns_is_compounded_once(command):
    closes = market().rename_axis("date")
    closes.pct_change().fillna(0).to_csv("returns.csv")
    summary = json.loads(command("invest", "returns.csv", "--values=returns", "--json", *QUICK)[1])
    assert summary["final_equity"] == pytest.approx(ll.invest(closes, RULES).equity.iloc[-1])
    assert summary["final_equity"] == pytest.approx(
        ll.invest(closes.pct_change(), RULES, values="returns").equity.iloc[-1]
    )
    assert summary["command"].count("--values") == 1


def text_of(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def test_the_tear_sheet_states_its_verdict_settings_and_figures(command):
    ragged().rename(columns={"A2": "$x_1$ #[b]"}).to_csv("prices.csv")
    assert command("invest", "prices.csv", "--trials=19", "--out=out")[0] == 0
    pages, summary = text_of("out/report.pdf"), json.loads(Path("out/summary.json").read_text())
    defaults = ("100,000 of capital", "trend pool", "fpl on each", "5 bp", "10% volatility", "band", "no borrowing")
    figures = (f"{summary['sharpe']:.2f}", f"{summary['benchmarks']['buy_and_hold']['final_equity']:,.0f}")
    for words in (*defaults, *figures, "Equal weights on the rules", "Closed at the last price", "$x_1$ #[b]"):
        assert words in pages[0]
    assert all(words in pages[1] for words in ("gain against the best expert", "learner's weights", "Rule, alone"))
    titles = ["The learner", "Returns", "Risk", "Exposure", "Trades", "Contributions", "Was it", "Guarantee"]
    titles += ["Next", "Audit"]
    assert [entry.title[:4] for entry in PdfReader("out/report.pdf").outline if not isinstance(entry, list)][1:] == [
        title[:4] for title in titles
    ]
    assert command("invest", "prices.csv", "--no-report", "--out=out")[0] == 0  # it knows its own files


@pytest.mark.parametrize(
    ("prices", "rule", "said"),
    [([100, 101], "cash", "never traded"), ([100, 101, 102, 250, 90], "opposite:hold", "ruined on bar 3")],
)
def test_the_tear_sheet_of_an_account_with_next_to_nothing_in_it(tmp_path, prices, rule, said):
    assert said in text_of(ll.invest(prices, rule, risk=None, jumps="keep").report(tmp_path / "a.pdf"))[0]


def test_prices_made_from_returns_size_no_real_shares(command):
    returns = market().pct_change()
    returns.to_csv("returns.csv")
    for account in (
        ll.allocate(returns, values="returns"),
        ll.allocate(ll.read_assets("returns.csv", values="returns")),
    ):
        for given in ({"holdings": {"A0": 10}}, {"lot": 1}):
            with pytest.raises(ll.InputError, match="compounded from returns"):
                account.orders(**given)
        orders = account.orders({"cash": 9000})
        assert orders["order"] @ orders["price"] == pytest.approx(9000 / 1.0005)
    assert "not real ones" in " ".join(command("invest", "returns.csv", "--values=returns", *QUICK)[1].split())


def test_the_proceeds_of_a_holding_with_no_price_are_not_spent():
    closes = market()
    closes.iloc[-100:, 2] = np.nan
    orders = ll.allocate(closes, fees=0).orders({"A2": 1000, "cash": 5000})
    assert orders["order"].iloc[2] == -1000 and "if you can" in orders["note"].iloc[2]
    assert (orders["order"] * orders["price"]).iloc[:2].sum() == pytest.approx(5000)
    assert ll.allocate(closes).orders({"A2": 1000, "cash": 0})["order"].tolist() == [0, 0, -1000]


def test_a_ruined_backtest_sells_no_real_holding():
    account = ll.invest([100, 100, 70, 75], "hold", risk=None, leverage=5, fees=0)
    ruined = ll.invest([100, 100, 70, 75], {"all in": lambda prices: 5 + 0 * prices}, risk=None, leverage=5)
    assert account.orders({"asset": 10})["order"].item() > 0 == ruined.orders({"asset": 10})["order"].item()


@pytest.mark.parametrize("name", ["invest", "run"])
@pytest.mark.parametrize(
    ("every", "missing", "is_old"), [("B", 0, False), ("B", 1, True), ("MS", 1, False), ("MS", 3, True)]
)
def test_a_series_that_was_not_brought_up_to_date_is_named_beside_the_orders(command, name, every, missing, is_old):
    closes = market(1)
    closes.to_csv("prices.csv")
    series = closes.resample(every).last()
    series.iloc[: len(series) - missing].to_csv("vix.csv")
    code, printed, _ = command(name, "prices.csv", "--with", "vix=vix.csv", *QUICK)
    assert code == 0 and (f"OLD DATA: vix ends on {series.index[-1 - missing].date()}" in printed) == is_old


def test_a_rate_that_ends_early_is_noted_and_a_percent_sign_counts_once(command):
    closes = market(1)
    rates = pd.Series(0.05, closes.index)
    assert ll.invest(closes, RULES, rate=rates.iloc[:-1]).summary()["data"]["notes"] == []
    assert "'rate' on 2001-05-18" in ll.invest(closes, RULES, rate=rates.iloc[:100]).summary()["data"]["notes"][0]
    closes.to_csv("prices.csv")
    for rate in ("5%", "5"):
        printed = command("invest", "prices.csv", "--rate", rate, "--rate-unit=percent", "--json", *QUICK)[1]
        assert json.loads(printed)["rate"] == 0.05


def test_an_asset_that_would_be_closed_every_night_is_refused():
    closes = market(2, 2000, freq="h")
    closes.loc[(closes.index.hour < 14) | (closes.index.hour > 20), "A0"] = np.nan
    with pytest.raises(ll.InputError, match="A0: It would be closed 82 times"):
        ll.allocate(closes)
    assert ll.allocate(closes.dropna()).summary()["assets"]["A0"]["closed"] == []


def test_nothing_is_sold_on_a_day_when_what_it_is_for_cannot_be_bought():
    closes = pd.DataFrame({"a": [100, 101, 90, 90, 91], "b": [100, 100, np.nan, 100, 100]})
    account = ll.allocate(closes, "ftl", fees=0)
    assert account.weights["b"].iloc[2] == 1
    assert_allclose(account.steps["long"], 1)


def test_a_weekly_bar_that_is_labelled_on_sunday_needs_only_fridays_value():
    daily = market(1)["A0"]
    weekly = daily.resample("W").last()
    for series, is_old in ((daily, False), (daily.iloc[:-5], True)):
        assert ("ended_series" in ll.backtest(weekly, extra={"vix": series}).summary()["data"]) == is_old
