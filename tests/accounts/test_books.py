"""The account against independent books."""

from dataclasses import replace

import empyrical
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import account_reference as reference
import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"band": False, "fees": 0.002},
        {"leverage": 3, "risk": 0.3},
        {"long_only": True, "leverage": 0.4},
        {"risk": None, "leverage": 0.3},
    ],
)
def test_the_account_is_the_recipe_in_plain_pandas(options):
    closes = ragged(10 if not options else 4)
    account, (equity, shares, games) = ll.invest(closes, RULES, **options), reference.account(closes, **options)
    assert account.equity.index.equals(equity.index)
    assert_allclose(account.equity, equity, rtol=1e-9)
    assert_allclose(account.shares, shares, atol=1e-5)
    for name, asset in account.summary()["assets"].items():
        for figure in ("regret", "regret_bound", "best_gain"):
            assert asset[figure] == pytest.approx(games[name][figure])
        assert asset["bound_held"]


def test_hold_without_fees_is_buying_and_holding(dated_prices):
    account = ll.invest(dated_prices, "hold", fees=0, risk=None)
    assert_allclose(account.equity, 100_000 * dated_prices / dated_prices.iloc[0], rtol=1e-13)
    assert account.shares["Close"].nunique() == 1


def test_the_benchmarks():
    closes = market()
    account = ll.invest(closes, RULES, fees=0.001)
    summary, part = account.summary(), closes.loc[account.equity.index]
    held = summary["benchmarks"]["buy_and_hold"]
    assert held["final_equity"] == pytest.approx(100_000 / 1.001 * (part.iloc[-1] / part.iloc[0]).mean())
    assert held["costs"] == pytest.approx(100 / 1.001)
    scaled = summary["benchmarks"]["hold_at_same_volatility"]
    assert scaled["volatility"] == pytest.approx(summary["volatility"], rel=0.01)
    capped, free = (ll.invest(closes, RULES, leverage=cap).summary() for cap in (0.2, 50))
    assert capped["cap_cost"] == pytest.approx(free["cagr"] - capped["cagr"])
    even = ll.invest(closes, RULES, "uniform", fees=0.001)
    assert summary["benchmarks"]["equal_weights"]["final_equity"] == even.equity.iloc[-1]
    assert summary["band_cost"] == ll.invest(closes, RULES, fees=0.001, band=False).summary()["cagr"] - summary["cagr"]


def test_buying_and_holding_gives_a_newcomer_an_equal_part():
    closes = pd.DataFrame({"a": [10, 12, 12, 15], "b": [10, 8, 8, 8], "c": [np.nan, np.nan, 10, 13]})
    held = ll.invest(closes, "hold", fees=0, risk=None, capital=300).steps["buy_and_hold"]
    assert_allclose(held, [300, 300, 300, 120 * 1.25 + 80 + 100 * 1.3])


@pytest.mark.parametrize(("freq", "year"), [("B", 252), ("W", 52), ("ME", 12)])
def test_the_statistics_are_empyricals(freq, year):
    account = ll.invest(market(freq=freq), RULES, rate=0.03, periods_per_year=year)
    summary, returns, cash = account.summary(), account.equity.pct_change().iloc[1:], 1.03 ** (1 / year) - 1
    assert summary["cagr"] == pytest.approx(empyrical.cagr(returns, annualization=year))
    assert summary["volatility"] == pytest.approx(empyrical.annual_volatility(returns, annualization=year))
    assert summary["sharpe"] == pytest.approx(empyrical.sharpe_ratio(returns, cash, annualization=year))
    assert summary["sortino"] == pytest.approx(empyrical.sortino_ratio(returns, cash, annualization=year))
    assert summary["max_drawdown_pct"] == pytest.approx(-100 * empyrical.max_drawdown(returns))
    history = account._history
    assert_allclose(history.returns_by("year"), empyrical.aggregate_returns(returns, "yearly"))
    assert_allclose(history.returns_by("year", "month"), empyrical.aggregate_returns(returns, "monthly"), atol=1e-14)
    rolling = empyrical.roll_sharpe_ratio(returns - cash, 50, annualization=year)
    assert_allclose(history.rolling_sharpe(50)[50:], rolling, atol=1e-8)


def test_the_worst_drawdowns():
    history = ll.invest([100, 110, 99, 104, 120, 96, 90, 100], "hold", fees=0, risk=None)._history
    assert [(round(depth, 9), *bars) for depth, *bars in history.drawdowns(5)] == [(0.25, 4, 6, None), (0.1, 1, 2, 4)]


@pytest.mark.parametrize(("freq", "year"), [("B", 252), ("D", 365), ("W", 52), ("ME", 12), ("h", 8760)])
def test_the_volatility_meets_its_target_on_bars_of_any_size(freq, year):
    closes = market(2, 900 if year < 100 else 4000, freq=freq, volatility=0.2 / year**0.5)
    summary = ll.invest(closes, "hold", leverage=5).summary()
    assert summary["periods_per_year"] == year
    assert summary["volatility"] == pytest.approx(0.1, rel=0.12)


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_adding_a_bar_never_changes_an_earlier_decision(fill):
    closes = ragged(9, 330)
    weekends = market(1, 462, seed=5, freq="D").iloc[150:, 0].rename("coin")  # the calendar changes on the way
    bars = with_opens(pd.concat([closes, weekends], axis=1, sort=True))
    options = {"experts": [*RULES, "momentum"], "fill": fill, "rate": 0.02, "leverage": 1.5}
    whole = ll.invest(bars, **options)
    for cut in range(2, len(whole.equity) - 1, 13):
        time = whole.equity.index[cut]
        part = ll.invest({name: each.loc[:time] for name, each in bars.items()}, **options)
        assert_array_equal(part.equity, whole.equity.iloc[: cut + 1])
        assert_array_equal(part.shares.iloc[:-1], whole.shares[part.shares.columns].iloc[:cut])
        if fill == "close":
            assert_allclose(part.orders()["target"], whole.shares[part.shares.columns].iloc[cut], rtol=1e-11)


@pytest.mark.parametrize("fill", ["close", "next-open"])
@pytest.mark.parametrize("leverage", [1, 2.5])
def test_vectorbt_agrees_and_the_cap_holds(fill, leverage):
    bars = with_opens(ragged())
    account = ll.invest(bars, RULES, risk=0.5, leverage=leverage, slippage=0.001, fill=fill)
    portfolio, summary = account.portfolio(), account.summary()
    assert portfolio.value().iloc[-1] - portfolio.init_cash == pytest.approx(summary["final_equity"] - 100_000)
    assert (portfolio.init_cash == 100_000) == (leverage == 1)
    assert summary["peak_leverage"] == leverage
    assert sum(asset["gain"] for asset in summary["assets"].values()) == pytest.approx(
        summary["final_equity"] - 100_000
    )
    if fill == "close":
        values = account.shares * pd.DataFrame({name: each["close"] for name, each in bars.items()}).ffill()
        assert (values.abs().sum(axis=1) / portfolio.value().sub(portfolio.init_cash - 1e5)).iloc[
            :-2
        ].max() == pytest.approx(leverage)


@pytest.mark.parametrize("field", ["equity", "journal"])
def test_a_mismatch_with_vectorbt_is_an_error(field):
    account = ll.invest(market(), RULES)
    books = account._history.books
    wrong = getattr(books, field).copy()
    (wrong["held"] if field == "journal" else wrong)[20] *= 1.001
    vars(account._review)["history"] = replace(account._history, books=replace(books, **{field: wrong}))
    with pytest.raises(ll.LedgerError, match="differ"):
        account.portfolio()


def test_an_order_fills_at_the_next_open():
    bars = pd.DataFrame({"open": [10, 11, 13, 12.0], "close": [10, 12, 12.5, 11.0]})
    account = ll.invest(
        bars, {"half": lambda prices: 0 * prices + 0.5}, fees=0, risk=None, band=False, capital=1000, fill="next-open"
    )
    second = 0.5 * 1050 / 12
    assert_allclose(account.shares["asset"].iloc[:3], [0, 50, second])
    assert_allclose(account.equity.iloc[:3], [1000, 1050, 1050 + 50 * 1 - second * 0.5])
    with pytest.raises(ll.InputError, match="need open prices"):
        ll.invest(bars["close"], "hold", risk=None, fill="next-open")


def test_interest_is_earned_on_cash_and_paid_on_loans_and_shorts():
    flat = pd.Series(100.0, pd.date_range("2001-01-01", periods=1462))
    options = {"fees": 0, "risk": None, "rate": 0.05}
    cash = ll.invest(flat, "cash", **options).summary()
    assert cash["final_equity"] == pytest.approx(100_000 * 1.05**4)
    assert cash["cagr"] == pytest.approx(0.05) and cash["sharpe"] is None
    twice = ll.invest(flat, {"twice": lambda prices: 0 * prices + 2}, leverage=2, **options)
    assert twice.equity.iloc[-1] == pytest.approx(100_000 / 1.05**4, rel=1e-4)
    short = ll.invest(flat, "opposite:hold", fees=0, risk=None, borrow=0.02)
    assert short.equity.iloc[-1] == pytest.approx(100_000 * np.exp(-0.08), rel=1e-4)
    twice.portfolio()


def test_a_series_of_rates_counts_from_when_it_is_known():
    flat = pd.Series(100.0, pd.date_range("2001-01-01", periods=731))
    rates = pd.Series([0.0, 10.0], pd.to_datetime(["2000-06-01", "2002-01-01"]))
    for given, unit in ((rates, "percent"), (rates / 100, None)):
        equity = ll.invest(flat, "cash", risk=None, rate=given, rate_unit=unit).equity
        assert equity["2002-01-01"] == 100_000 and equity.iloc[-1] == pytest.approx(110_000, rel=1e-4)
    with pytest.raises(ll.InputError, match="--rate-unit"):
        ll.invest(flat, "cash", rate=rates)
    with pytest.raises(ll.InputError, match="rate begins at 2002-01-01"):
        ll.invest(flat, "cash", rate=rates.iloc[1:])


def test_ruin_closes_the_account():
    account = ll.invest([100, 101, 102, 250, 90, 80], "opposite:hold", fees=0, risk=None, jumps="keep")
    summary = account.summary()
    assert account.equity.tolist()[3:] == [0, 0, 0] and not account.shares.iloc[3:].any(axis=None)
    assert summary["debt"] == pytest.approx(account.equity[2] * (250 / 102 - 2))
    assert (summary["ruined_on"], summary["sharpe"], summary["cagr"], summary["max_drawdown_pct"]) == (
        "3",
        None,
        -1,
        100,
    )
    assert "ruin" in account.luck(3)["doubts"] and not account.orders()["target"].any()
    account.portfolio()


def test_costs_that_exceed_what_is_left_ruin_the_account():
    closes, rule = [100, 100, 100, 96.5, 96.5, 96.5], {"levered": lambda prices: 20 + 0 * prices}
    account = ll.invest(closes, rule, risk=None, leverage=20, fees=0.02, band=False, allow_lookahead=True)
    assert account.summary()["ruined_on"] == "4"


def test_an_asset_without_prices_is_closed_after_ten_bars_and_no_sooner():
    closes = market(2, 60)
    closes.iloc[30:, 1] = np.nan
    account = ll.invest(closes, "hold", risk=None)
    held = account.shares["A1"]
    assert (held.iloc[29:39] == held.iloc[29]).all() and held.iloc[29] > 0 and not held.iloc[39:].any()
    assert account.summary()["assets"]["A1"]["closed"] == [str(closes.index[39].date())]


def test_momentum_and_contrarian_are_of_the_usual_size_and_zero_sum():
    closes = market(1, 2000)
    terms = {"fees": 0, "leverage": 9, "risk": None, "band": False}
    one, other = (ll.invest(closes, name, **terms) for name in ("momentum", "contrarian"))
    assert_allclose(one.returns, -other.returns, atol=1e-12)
    assert 0.3 < one.summary()["mean_leverage"] <= 1
    assert_allclose(ll.invest(1000 * closes, "momentum", **terms).equity, one.equity)


def test_the_rules_gains_are_what_the_targets_earned():
    summary = ll.invest(market(), RULES, fees=0, band=False).summary()
    assert sum(rule["gain"] for rule in summary["experts"].values()) == pytest.approx(summary["final_equity"] - 100_000)
    assert summary["experts"]["cash"]["gain"] == 0


def test_own_rules_and_learners_give_what_the_built_in_ones_do(root):
    closes = ragged(4, 300)

    def late(prices):
        """Its warm-up differs between the assets."""
        return np.sign(prices.diff(5)).where(prices.index >= prices.index[0] + pd.Timedelta(days=45))

    together = ll.invest(closes, [late, "hold"], allow_lookahead=True).summary()["assets"]
    for name in closes:
        alone = ll.invest(closes[name], [late, "hold"], allow_lookahead=True).summary()["assets"][name]
        assert together[name]["regret"] == pytest.approx(alone["regret"])

    class Even(ll.Learner):
        def start(self, experts):
            return np.zeros(1)

        def decide(self, state, experts):
            return np.full(experts, 1 / experts)

        def update(self, state, weights, gains, own_gain):
            return None

    own = ll.invest(closes, [lambda prices: np.sign(prices.diff(30)), "hold"], Even())
    assert_allclose(own.equity, ll.invest(closes, ["trend:lookback=30", "hold"], "uniform").equity)
    assert own.summary()["bound_held"] is None


def test_an_asset_that_ended_before_an_extra_series_began_never_joins():
    closes = market(2)
    closes.iloc[100:, 1] = np.nan
    rule, extra = {"follow": lambda prices, bars: bars["signal"]}, {"signal": pd.Series(1.0, closes.index[200:])}
    assets = ll.invest(closes, rule, extra=extra, same_bar=["signal"], allow_lookahead=True).summary()["assets"]
    assert [asset["joined"] for asset in assets.values()] == [str(closes.index[200].date()), None]


@pytest.mark.parametrize("cheats_on", ["A0", "A5"])
def test_a_rule_that_looks_ahead_on_any_asset_is_refused(cheats_on):
    closes = market(6, 150)
    closes[cheats_on] *= 1000

    def peek(prices):
        return np.sign(prices.diff().shift(-1 if prices.iloc[0] > 1000 else 0)).fillna(0)

    with pytest.raises(ll.LookAheadError, match=f"{cheats_on}: The expert 'peek' looks ahead"):
        ll.invest(closes, peek)


def test_every_form_of_prices_gives_the_same_account():
    closes = ragged(4, 300)
    bars, expected = with_opens(closes), ll.invest(closes, RULES).equity
    forms = [
        bars,
        {name: close.dropna() for name, close in closes.items()},
        closes.iloc[::-1],
        closes.tz_localize("America/New_York"),
        {name: close.tz_localize("Asia/Tokyo" if name == "A1" else "UTC") for name, close in closes.items()},
        closes.to_numpy(),
        closes.reset_index(names="date"),
        closes.unstack(),
        pd.concat(bars, names=["ticker", "date"]),
        pd.concat(bars, names=["ticker", "date"]).reset_index().astype({"date": str}),
        pd.concat(bars, axis=1, sort=True),
        pd.concat(bars, axis=1, sort=True).swaplevel(axis=1).rename(columns=str.title),
    ]
    for form in forms:
        assert_array_equal(ll.invest(form, RULES).equity, expected)


def test_an_asset_with_no_prices_is_left_out_by_name():
    for prices in (closes := market().assign(A1=np.nan), dict(closes.items())):
        [note] = ll.invest(prices, "hold").summary()["data"]["notes"]
        assert "A1" in note and "left out" in note.lower()


@pytest.mark.parametrize("price", [0, -3])
def test_prices_that_are_not_positive_are_refused_with_a_pointer_to_run(price):
    closes = market()
    closes.iloc[50, 1] = price
    with pytest.raises(ll.InputError, match=r"A1: .*leaderlab run"):
        ll.invest(closes, jumps="keep", keep_zeros=True)


@pytest.mark.parametrize(
    "options", [{"risk": 10}, {"rate": 4}, {"leverage": 0}, {"capital": -1}, {"fill": "open"}, {"long_only": "no"}]
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(ll.InputError, match=next(iter(options))):
        ll.invest(market(), **options)
