"""How weights are read, when they are traded, and what is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leaderlab as ll
from account_reference import market, with_opens

CLOSES = market(3, 130)  # from Monday 2001-01-01


def days_traded(strategies, closes=CLOSES, **options):
    steps = ll.allocate(closes, strategies=strategies, **options).steps
    return steps.query("traded > 0")["time"].dt.strftime("%m-%d").tolist()


def dated(rows, **options):
    return pd.DataFrame(list(rows.values()), pd.DatetimeIndex(list(rows), **options), ["A0", "A1"])


def test_an_exit_waits_only_if_told_to():
    weights = pd.DataFrame({"A0": 0.5}, CLOSES.index)
    weights[:"2001-01-09"], weights["2001-03-14":] = np.nan, 0.0
    assert days_traded(weights) == ["01-10", "02-01", "03-01", "03-14"]
    assert days_traded(weights, every="month") == ["02-01", "03-01", "04-02"]
    assert ll.allocate(CLOSES, strategies=weights, every="month").summary()["start"] == "2001-02-01"


def test_the_days_of_trades_are_the_only_trades_and_a_weekend_waits():
    weights = dated({"2001-01-05": [0.5, 0.5], "2001-03-31": [0.5, 0.5], "2001-05-10": [0.2, np.nan]})
    assert days_traded(weights) == ["01-05", "04-02", "05-10"]
    assert days_traded(weights, every="month") == ["02-01", "04-02", "06-01"]
    assert ll.allocate(CLOSES, strategies=weights).weights.loc["2001-05-10"].tolist() == [0.2, 0, 0]


def test_no_row_is_traded_before_it_can_be_known():
    months = pd.DataFrame({"A0": [0.2, 0.4]}, pd.period_range("2001-02", periods=2, freq="M"))
    assert days_traded(months) == ["02-28", "04-02"]
    assert days_traded(dated({"2001-01-08 18:00": [1, 0]})) == ["01-09"]
    at_four = CLOSES.set_axis((CLOSES.index + pd.Timedelta(hours=16)).tz_localize("America/New_York"))
    assert days_traded(dated({"2001-01-08": [1, 0]}), at_four) == ["01-08"]
    assert days_traded(dated({"2001-01-08 21:00": [1, 0]}, tz="UTC"), at_four) == ["01-08"]
    assert days_traded(dated({"2001-01-08 21:01": [1, 0]}, tz="UTC"), at_four) == ["01-09"]
    with pytest.raises(ll.InputError, match="a day has several bars"):
        days_traded(dated({"2001-01-02": [1, 0]}), market(3, 130, freq="h"))


def test_all_strategies_start_when_the_slowest_is_ready():
    account = ll.allocate(CLOSES, strategies=["equal", "timing:lookback=30", dated({"2001-01-05": [1, 0]})])
    summary = account.summary()
    assert (summary["start"], summary["slowest_expert"], summary["warm_up"]) == ("2001-03-01", "timing:lookback=30", 43)
    held = 1e5 / 1.0005 * CLOSES["A0"].iloc[-1] / CLOSES.loc["2001-03-01", "A0"]
    assert account.ranking().loc["weights", "final_equity"] == pytest.approx(held)
    assert "That leaves out 43 bars" in account._repr_html_()


def test_weight_on_an_asset_with_no_price_stays_in_cash_and_a_holiday_is_caught_up():
    closes = CLOSES.copy()
    closes.loc[:"2001-02-14", "A1"] = closes.loc["2001-04-02", "A0"] = closes.loc["2001-05-01", "A2"] = np.nan
    account = ll.allocate(closes, strategies={"mix": {"A0": 0.6, "A1": 0.4}})
    assert account.steps.set_index("time")["long"][["2001-02-01", "2001-03-01"]].tolist() == pytest.approx([0.6, 1])
    assert "stayed in cash: mix on A1 (last on 2001-02-01)" in account._repr_html_()
    days = days_traded({"A0": 0.6, "A1": 0.4}, closes, rate=0.05, borrow=0.01)
    assert days == ["01-01", "02-01", "03-01", "04-03", "05-01", "06-01"]


def test_without_dates_a_month_is_a_twelfth_of_the_year():
    for periods, month in (None, 21), (52, 4):
        account = ll.allocate(CLOSES.to_numpy(), strategies="equal", periods_per_year=periods)
        assert np.flatnonzero(account.steps["traded"]).tolist() == list(range(0, 129, month))


def test_a_table_means_the_same_in_a_file_in_polars_and_in_percent(tmp_path):
    weights = dated({"2001-01-15": [0.6, 0.4], "2001-03-15": [-0.25, 0.5]}).rename_axis("date")
    (file := tmp_path / "w.csv").write_text("Datum;A1;A0\n15.03.2001;50%;-25%\n15.01.2001;40%;60%\n")
    expected = ll.allocate(CLOSES, strategies=weights).equity
    for form in (file, str(file), pl.from_pandas(weights.reset_index()), {"x": dict(weights.items())}):
        assert_allclose(ll.allocate(CLOSES, strategies=form).equity, expected)


def test_fixed_weights_in_every_form(tmp_path):
    (file := tmp_path / "w.csv").write_text("A0,A2\n0.6,0.4\n")
    forms = ["a0=60%, A2=0.4", pd.Series({"A2": 0.4, "A0": 0.6}), file, ll.stepwise(lambda _: [0.6, 0, 0.4])]
    ranking = ll.allocate(CLOSES, strategies=dict(enumerate([{"A0": 0.6, "A2": 0.4}, *forms]))).ranking()
    assert len(ranking) == 5 and ranking["final_equity"].nunique() == 1


def test_specs_make_grids_under_their_names():
    strategies = {"r": "rotation:lookback=20,skip=0,30,top=1,2", "e": "equal"}
    names = ll.allocate(CLOSES, strategies=strategies).expert_weights.columns.tolist()
    assert names == ["r:rotation:lookback=20,skip=0,top=1", "r:rotation:lookback=20,skip=0,top=2", "e"]


def test_stepwise_is_handed_only_the_past_and_cannot_spoil_it():
    seen = []

    def solve(closes, bars):
        seen.append((closes.index[-1], len(bars), closes.iloc[0, 0]))
        closes.iloc[0, 0] = 0.0
        return None if len(closes) < 30 else {} if len(closes) > 100 else {"A0": 1}

    assert days_traded(ll.stepwise(solve)) == ["03-01", "06-01"]
    firsts = np.flatnonzero(~CLOSES.index.to_period("M").duplicated())
    assert seen == [(CLOSES.index[row], row + 1, CLOSES.iloc[0, 0]) for row in firsts]


def test_a_function_sees_whole_bars_last_prices_and_extra_series_a_bar_late():
    closes, seen = CLOSES.copy(), {}
    closes.iloc[:5, 1] = closes.iloc[20, 0] = closes.iloc[100:, 2] = np.nan
    bars, vix = with_opens(closes), pd.Series(np.arange(130.0), CLOSES.index)

    def look(closes, bars):
        seen.update(closes=closes, bars=bars)
        return closes * 0

    for same_bar, lag in (None, 1), (["vix"], 0):
        ll.allocate(bars, strategies=look, extra={"vix": vix}, same_bar=same_bar, allow_lookahead=True)
        assert_allclose(seen["bars"]["vix"], vix.shift(lag))
    assert_allclose(seen["closes"], closes.ffill(limit=9))
    highs = pd.DataFrame({name: each["high"] for name, each in bars.items()}).fillna(closes.ffill(limit=9))
    assert_allclose(seen["bars"]["high"], highs)


def test_a_table_that_ends_early_heads_the_orders(command):
    CLOSES.to_csv("p.csv")
    pd.DataFrame({"A0": 0.5}, CLOSES.index[:50]).to_csv("model.csv")
    assert (
        "OLD DATA: model ends on 2001-03-09" in command("allocate", "p.csv", "--strategy=model.csv", "--no-report")[1]
    )


@pytest.mark.parametrize(
    ("strategies", "cause"),
    [
        ({"x": {"A0": 60, "A1": 40}}, "'x' add up to 100 on 2001-01-01"),
        ({"A0": 0.7, "A1": -0.4}, "add up to 1.1 "),
        (lambda closes: closes > 0, "add up to 3 "),
        ({"A0": 0.6, "AO": 0.4}, "'AO', which is not an asset. The assets are: A0, A1, A2"),
        (pd.DataFrame({"A0": 0.5, "Cash": 0.5}, CLOSES.index), "leave that out"),
        (pd.DataFrame({"A0": 0.5, "A1": "half"}, CLOSES.index), "'A1' cannot be read as weights"),
        (pd.DataFrame({"a0": 0.5, "a1": "half"}, CLOSES.index), "'a1' cannot be read as weights"),
        (lambda closes: closes[["A0", "A0"]] * 0, "twice"),
        ("A0=0.2,A0=0.3", "twice"),
        (lambda closes: closes * np.inf, "infinite weight"),
        (lambda closes: {"A0": 1}, "goes in ll.stepwise"),
        (lambda closes: closes.iloc[-1] * 0, "goes in ll.stepwise"),
        (lambda closes: closes.to_numpy()[1:] * 0, "cannot be matched"),
        (lambda closes: closes["B"], "failed at line"),
        (ll.stepwise(lambda closes: closes.iloc[-60]), "let it return None"),
        (ll.stepwise(lambda closes: [1, 0]), "one row of weights"),
        ("rotation", "No step is left to play: the strategy 'rotation'"),
        (dated({"2005-01-03": [1, 0]}), "No step is left"),
        ("rotation:lookback=5,skip=5", "skip must be less"),
        ("rotaton", "Unknown strategy 'rotaton'. Choose from equal"),
        ("trend:lookback=20", "a rule for one asset"),
        ("missing.csv", "missing.csv"),
        ({"a": 0.6, "b": "equal"}, "a dict of their own"),
        (["equal", "equal"], "named 'equal'"),
        ([], "no strategies"),
    ],
)
def test_refusals_name_their_cause(strategies, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.allocate(CLOSES, strategies=strategies)


def test_too_many_weights_are_refused_before_any_is_worked_out():
    grid = f"timing:lookback={','.join(map(str, range(2, 5002)))}"
    with pytest.raises(ll.InputError, match="past the limit"):
        ll.allocate(market(30, 1000), strategies=grid, every="bar")


def test_a_strategy_is_no_rule():
    with pytest.raises(ll.InputError, match="Pass it to allocate"):
        ll.invest(CLOSES, ll.stepwise(len))


def test_assets_alone_take_the_new_terms_too():
    bars = with_opens(CLOSES)
    plain, late = ll.allocate(bars), ll.allocate(bars, fill="next-open", rate=0.03, leverage=2, borrow=0.01)
    assert late.equity.iloc[1] != plain.equity.iloc[1] and late.summary()["peak_leverage"] == pytest.approx(1)
    late.portfolio()
    with pytest.raises(ll.InputError, match="fully invested"):
        ll.allocate(bars, leverage=0.5)


@pytest.mark.parametrize(
    ("labels", "days"),
    [
        (("2001-01", "2001-03"), ["01-31", "04-02"]),
        (("Jan 2001", "Mar 2001"), ["01-31", "04-02"]),
        (("200101", "200103"), ["01-31", "04-02"]),
        (("2000Q4", "2001Q1"), ["01-01", "04-02"]),
        (("2001-02-01", "2001-03-01"), ["02-01", "03-01"]),
        (("1 Feb 2001", "1 Mar 2001"), ["02-01", "03-01"]),
        (("20010201", "20010301"), ["02-01", "03-01"]),
    ],
)
def test_a_label_with_no_day_stands_for_its_periods_end(tmp_path, labels, days):
    (file := tmp_path / "w.csv").write_text("date,A0\n{},0.2\n{},0.7\n".format(*labels))
    assert days_traded(f"{file}:date-format=ym" if labels[0] == "200101" else file) == days


def test_weights_and_prices_with_the_same_periods_meet(tmp_path):
    def rule(closes):
        return (closes.pct_change(3).rank(axis=1) == 3) * 1.0

    closes = market(3, 60, freq="ME")
    expected, months = ll.allocate(closes, strategies=rule).equity.to_numpy(), closes.to_period("M")
    months.to_csv(prices := tmp_path / "p.csv")
    rule(months).to_csv(weights := tmp_path / "w.csv")
    for pair in (months, rule(months)), (months, rule(closes)), (prices, weights), (closes, weights), (months, rule):
        assert_allclose(ll.allocate(pair[0], strategies=pair[1]).equity, expected)


def test_long_tables_of_weights(tmp_path):
    (file := tmp_path / "w.csv").write_text(
        "date,ticker,weight\n2001-03-15,A1,.5\n2001-01-15,A0,.6\n2001-01-15,A1,.4\n"
    )
    wide = dated({"2001-01-15": [0.6, 0.4], "2001-03-15": [0, 0.5]})
    for form in file, pd.read_csv(file), lambda closes: wide[: closes.index[-1]].stack():
        account = ll.allocate(CLOSES, strategies={"w": form}, allow_lookahead=True)
        assert_allclose(account.equity, ll.allocate(CLOSES, strategies=wide).equity)
    file.write_text("Symbol,Weight\nA0,60%\nA2,40%\n")
    assert_allclose(ll.allocate(CLOSES, strategies=file).equity, ll.allocate(CLOSES, strategies="A0=.6,A2=.4").equity)
    file.write_text("Symbol,Weight\nA0,60%\nA0,40%\n")
    with pytest.raises(ll.InputError, match="'A0' has two weights"):
        ll.allocate(CLOSES, strategies=file)
    file.write_text("date,A0\n01/02/2001,1\n01/03/2001,0\n")
    with pytest.raises(ll.InputError, match=r"w\.csv:date-format="):
        ll.allocate(CLOSES, strategies=file)


def test_rows_with_no_labels_must_be_all_the_bars():
    closes = CLOSES.reset_index(drop=True)
    with pytest.raises(ll.InputError, match="129 rows cannot be matched to the 130 bars"):
        ll.allocate(closes.to_numpy(), strategies=(np.diff(closes, axis=0) > 0) / 3)
    account = ll.allocate(closes, strategies=(closes * 0 + 0.3).iloc[[5, 50]])
    assert account.steps.query("traded > 0")["time"].tolist() == [5, 50]
    assert len(ll.allocate(closes, strategies=closes * 0 + 0.3).between(None, 80).luck(2)["copy_sharpes"]) == 2


def test_beside_prices_that_are_newest_first_weights_need_dates():
    weights = (CLOSES.pct_change(5).rank(axis=1) == 3) * 1.0
    in_order = ll.allocate(CLOSES, strategies=weights.to_numpy()).equity
    assert_allclose(ll.allocate(CLOSES[::-1], strategies=weights[::-1]).equity, in_order)
    for undated in (weights[::-1].to_numpy(), weights[::-1].reset_index(drop=True)):
        with pytest.raises(ll.InputError, match="no dates to tell which order"):
            ll.allocate(CLOSES[::-1], strategies=undated)


def test_a_rules_mean_weight_is_the_same_in_the_ranking_and_the_summary():
    closes = market(2, 400)
    closes.iloc[:150, 1] = np.nan
    account = ll.invest(closes, ["hold", "trend:lookback=5"])
    in_summary = {name: rule["mean_weight"] for name, rule in account.summary()["experts"].items()}
    assert account.ranking()["mean_weight"].to_dict() == in_summary


@pytest.mark.parametrize("switch", ["long_only", "band"])
def test_a_missing_value_is_neither_true_nor_false(switch):
    with pytest.raises(ll.InputError, match="True or False"):
        ll.invest(CLOSES, **{switch: pd.NA})


def test_a_part_names_only_the_weight_that_waited_in_it():
    closes = CLOSES.copy()
    closes.iloc[:100, 1] = closes.iloc[70:, 2] = np.nan
    account = ll.allocate(closes, strategies={"x": {"A1": 0.5, "A2": 0.5}})
    assert account.between(None, "2001-03").summary()["experts"]["x"]["unpriced"] == {"A1": "2001-03-01"}
    assert account.between("2001-06-02").summary()["experts"]["x"]["unpriced"] == {"A2": "2001-06-01"}


def test_an_asset_that_was_halted_over_a_rebalancing_is_held_again_on_its_return():
    closes = CLOSES.copy()
    closes.iloc[30:48, 1] = np.nan
    account = ll.allocate(closes, strategies={"A0": 0.5, "A1": 0.5})
    assert (account.shares["A1"] * closes["A1"] / account.equity).iloc[48] == pytest.approx(0.5, abs=0.05)
    account.portfolio()


def test_the_verdict_says_when_the_cap_cut_back_what_had_drifted():
    once = dated({"2001-01-02": [0.5, -0.5]})
    summary = (account := ll.allocate(CLOSES, strategies={"a": once, "b": once})).summary()
    assert summary["peak_leverage"] == 1 and summary["times_capped"] and "cut back" in account._repr_html_()
    free = ll.allocate(CLOSES, strategies={"a": once, "b": once}, leverage=2)
    assert not free.summary()["times_capped"]
    assert free.equity.iloc[-1] == pytest.approx(account.ranking()["final_equity"]["a"])


def test_an_exit_on_a_holiday_is_made_on_the_next_bar():
    closes = CLOSES.copy()
    closes.loc["2001-02-14", "A0"] = np.nan
    assert days_traded(dated({"2001-01-10": [0.5, 0], "2001-02-14": [0, 0]}), closes) == ["01-10", "02-15"]
