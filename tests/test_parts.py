"""`between`: parts against the whole run's own steps, against plain arithmetic, and against other futures."""

import datetime
import json
import shlex
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pypdf import PdfReader

import leaderlab as ll

DAYS = pd.bdate_range("2018-09-03", "2021-06-30")
SPANS = [(None, "2019"), ("2020", "2020-08-12"), ("2020-08-13", None)]
RULES = ["trend:lookback=3,10", "opposite:trend:lookback=2", "hold"]


def walks(seed=0, columns=3):
    moves = np.random.default_rng(seed).normal(0, 0.01, (len(DAYS), columns))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), DAYS, list("abcde")[:columns])


def bars(closes):
    return pd.DataFrame(
        {"open": closes.shift().bfill() * (1 + 0.002 * np.sin(np.arange(len(closes)))), "close": closes}
    )


def ragged(table):
    table = table.copy()
    table.loc[:"2020-03-10", "b"] = table.loc["2019-12-24":"2020-02-10", "c"] = np.nan
    return table


GAMES = {
    "run": lambda w: ll.backtest(w["a"], RULES, fees=0.001, slippage=0.0005),
    "opens": lambda w: ll.backtest(bars(w["a"]), RULES, fees=0.001, fill="next-open", stake=100, capital=1000),
    "drawn": lambda w: ll.backtest(w["a"], RULES, "adahedge", 0.001, mode="sample", seed=1, delay=2),
    "table": lambda w: ll.play(w.diff().dropna()),
    "sleepers": lambda w: ll.play(ragged(w.diff().dropna()), "adahedge", missing="asleep", mode="lazy", seed=2),
    "forecasts": lambda w: ll.combine(w, w["a"] + np.sin(np.arange(len(w)))),
    "late": lambda w: ll.combine(ragged(w), w["a"] + np.sin(np.arange(len(w))), "absolute", "boa", horizon=3),
}
ACCOUNTS = {
    "invest": lambda w: ll.invest(ragged(w), RULES, rate=0.02, leverage=2, borrow=0.01),
    "invest at opens": lambda w: ll.invest({name: bars(w[name]) for name in w}, RULES, fill="next-open"),
    "allocate": lambda w: ll.allocate(w, "adahedge"),
    "monthly": lambda w: ll.allocate(ragged(w), every="month"),
}
RESULTS = GAMES | ACCOUNTS


def figures(result):
    return {key: value for key, value in result.summary().items() if key not in ("data", "part", "command")}


@pytest.mark.parametrize("kind", GAMES)
def test_parts_of_a_game_are_its_own_steps(kind):
    whole = GAMES[kind](walks())
    parts = [whole.between(*span) for span in SPANS]
    pd.testing.assert_frame_equal(
        pd.concat([part.weights for part in parts]).fillna(0), whole.weights, check_freq=False
    )
    steps = pd.concat([part.steps for part in parts], ignore_index=True)
    own = [name for name in ("step", "time", "step_gain", "cost", "position", "prediction") if name in steps]
    pd.testing.assert_frame_equal(steps[own], whole.steps[own])
    summaries, total = [part.summary() for part in parts], whole.summary()
    adding = [
        "steps",
        "gain",
        "expected_gain",
        "costs",
        "volume",
        "equal_weights_gain",
        "bound_allowance",
        "gross_gain",
    ]
    for key in {*adding, "experts_costs", "netting_saved", "switching_paid", "value_traded"} & set(total):
        if not (kind == "late" and key == "bound_allowance"):  # there it depends on who is best
            assert sum(each[key] for each in summaries) == pytest.approx(total[key], abs=1e-8), key
    part, summary = parts[1], summaries[1]
    gains, learner = part.gains, part.steps["step_gain"].to_numpy()
    assert summary["gain"] == pytest.approx(learner.sum())
    if kind != "sleepers":
        assert summary["regret"] == pytest.approx(gains.sub(learner, axis=0).sum().max())
    if kind not in ("forecasts", "late", "drawn"):  # a delay parts the weights in force from those of the theorem
        mixed = (gains * part.weights).sum(axis=1)
        assert summary["theorem_regret"] == pytest.approx(gains.sub(mixed, axis=0).sum().max())
    assert summaries[0]["regret_bound"] == pytest.approx(whole.steps["regret_bound"][summaries[0]["steps"] - 1])
    assert (summary["regret_bound"], summary["bound_held"], summary["paper_floor"]) == (None, None, None)
    assert whole.summary() == total


@pytest.mark.parametrize("kind", ACCOUNTS)
def test_parts_of_an_account_multiply_and_their_costs_add(kind):
    whole = ACCOUNTS[kind](walks())
    parts = [whole.between(*span) for span in SPANS]
    summaries, total = [part.summary() for part in parts], whole.summary()
    pd.testing.assert_series_equal(parts[1].equity, whole.equity["2019-12-31":"2020-08-12"])
    for key in ("steps", "years", "costs", "financing"):
        assert sum(each[key] for each in summaries) == pytest.approx(total[key]), key
    for name, asset in total["assets"].items():
        assert sum(each["assets"].get(name, {"gain": 0})["gain"] for each in summaries) == pytest.approx(asset["gain"])
    for pick in (lambda s: s, lambda s: s["benchmarks"]["buy_and_hold"], lambda s: s["benchmarks"]["equal_weights"]):
        growth = np.prod([pick(each)["final_equity"] / each["capital"] for each in summaries])
        assert growth == pytest.approx(pick(total)["final_equity"] / 100_000)
    for part, summary in zip(parts, summaries, strict=True):
        book = part.portfolio()
        gain = summary["final_equity"] - summary["capital"] - summary["financing"]
        assert book.value().iloc[-1] - book.init_cash == pytest.approx(gain)
        assert book.orders.values["fees"].sum() == pytest.approx(summary["costs"])
        assert (summary["bound_held"] is None) == (part is not parts[0])


def test_an_accounts_baselines_and_rules_cover_only_the_part():
    closes = walks()
    part = ll.allocate(closes[["a", "b"]], every="month").between("2020-02-12", "2020-02-28").summary()
    growth = closes.loc["2020-02-28", ["a", "b"]] / closes.loc["2020-02-11", ["a", "b"]]
    assert part["best_mix_equity"] / part["capital"] == pytest.approx(growth.max())
    part = ll.invest(closes["a"], {"long": "hold", "short": "opposite:hold"}, "uniform", 0, risk=None).between(
        "2020", "2020"
    )
    asset, moved = part.summary()["assets"]["a"], closes["a"].pct_change()["2020":"2020"].sum()
    assert (asset["best_gain"], asset["regret"]) == pytest.approx((abs(moved), abs(moved)))


@pytest.mark.parametrize("kind", RESULTS)
def test_nothing_after_a_part_affects_it(kind):
    real, other = walks(), walks()
    other.loc["2020-03":] = walks(1).loc["2020-03":] / walks(1).loc["2020-02-28"] * real.loc["2020-02-28"]
    one, two = (RESULTS[kind](each).between("2019-07", "2020-02") for each in (real, other))
    assert figures(one) == figures(two)
    pd.testing.assert_frame_equal(one.steps, two.steps)
    if hasattr(one, "luck"):
        assert one.luck(9) == two.luck(9)
    assert figures(RESULTS[kind](real).between(None, "2020-05")) == figures(RESULTS[kind](real[:"2020-05"]))


@pytest.mark.parametrize("kind", ["run", "opens", "drawn"])
def test_the_ledger_and_the_fee_sweep_of_a_part(kind):
    part = GAMES[kind](walks()).between("2020", "2020-08")
    summary, trades, sweep = part.summary(), part.trade_statistics(), part.fee_sweep()
    assert trades["profit"] == pytest.approx(summary["gain"])
    assert trades["value_traded"] == pytest.approx(summary["value_traded"], rel=1e-3)
    for gains in (sweep.gains, sweep.gains_as_traded):
        assert gains[sweep.fees == 0.001] == pytest.approx(summary["gain"])
    assert part.monthly().index.tolist() == [2020] and part.monthly().count().sum() == 8
    assert part.with_learner(summary["learner"]).summary() == summary


def test_a_parts_holding_and_capital():
    closes = walks()["a"]
    whole = ll.backtest(closes, "hold", fees=0.001, capital=500)
    first, later = whole.between(None, "2019").summary(), whole.between("2020").summary()
    assert later["buy_and_hold_gain"] == pytest.approx(closes.iloc[-1] - closes["2019-12-31"]) == later["gain"]
    growth = (1 + first["return_pct"] / 100) * (1 + later["return_pct"] / 100)
    assert growth == pytest.approx(1 + whole.summary()["return_pct"] / 100)
    assert whole.between("2020").steps["return_pct"].iloc[-1] == pytest.approx(later["return_pct"])


def test_ruin_before_a_part_is_not_forgotten():
    prices = [100, 130, 170, 220, 180, 150, 120, 100]
    assert ll.backtest(prices, "opposite:hold", capital=50, jumps="keep").between(5).summary()["ruined_on"] == "2"
    account = ll.invest(prices, lambda prices: -5 + 0 * prices, risk=None, leverage=5, jumps="keep")
    with pytest.raises(ll.InputError, match="ruined on 1"):
        account.between(5)


@pytest.mark.parametrize("make", [ll.backtest, ll.invest])
def test_luck_copies_keep_the_real_past_and_score_only_the_part(make):
    closes, seen = walks()["a"], []

    def rule(prices):
        seen.append(prices.copy())
        return 0 * prices + 1

    part = make(closes, rule, fees=0, **({"risk": None} if make is ll.invest else {"stake": 1})).between("2020", "2020")
    part.summary(), seen.clear()
    luck = part.luck(5)
    assert len(seen) == 10
    for copy in seen:
        np.testing.assert_allclose(copy[:"2019"], closes[:"2019"], rtol=1e-12)
        assert copy.index[-1] == pd.Timestamp("2020-12-31") and not np.allclose(copy["2020":], closes["2020":"2020"])
    returns = [copy.pct_change()["2020":] for copy in seen[:5]]
    if make is ll.backtest:
        assert luck["copy_gains"] == pytest.approx([each.sum() for each in returns])
    else:
        assert luck["copy_sharpes"] == pytest.approx([each.mean() / each.std() * 252**0.5 for each in returns])


def test_positions_computed_elsewhere_can_be_cut():
    closes = walks()["a"]
    signal = np.sign(closes.diff()).fillna(0)
    for make in (ll.backtest, ll.invest):
        for given in (signal, signal.to_numpy()):
            assert make(closes, {"mine": given}).between("2019", "2019").luck(3)["trials"] == 3


def test_dates_zones_and_numbers():
    def span(result, *bounds):
        part = result.between(*bounds).summary()["part"]
        return part["first_time"], part["last_time"]

    daily = ll.backtest(walks()["a"])
    assert span(daily, 2020, 2020) == ("2020-01-01", "2020-12-31")
    assert span(daily, datetime.date(2020, 2, 1), pd.Timestamp("2020-02-05")) == ("2020-02-03", "2020-02-05")
    assert span(daily.between("2020", "2020"), "2019", "2020-01") == ("2020-01-01", "2020-01-31")
    assert daily.between("2020", "2020").between("2020-06").summary() == daily.between("2020-06", "2020").summary()
    hours = pd.date_range("2024-03-01", periods=99, freq="h", tz="Asia/Tokyo")
    hourly = ll.play(walks().diff().iloc[1:100].set_axis(hours))
    assert span(hourly, "2024-03-02", "2024-03-02") == ("2024-03-02 00:00:00+09:00", "2024-03-02 23:00:00+09:00")
    assert span(hourly, "2024-03-02 00:00Z")[0] == "2024-03-02 09:00:00+09:00"
    plain = ll.backtest([100, 102, 101, 105, 103, 108], "hold")
    assert plain.between(3, "4").summary()["gain"] == 103 - 101
    assert ll.play(pd.DataFrame({"a": [1.0, -2, 4]}, list("xyz"))).between(2).between(3).summary()["gain"] == 4
    for result, bounds, cause in [
        (daily, ("2030",), "No step ends.*to 2021-06-30"),
        (daily, ("2021", "2020"), "No step ends"),
        (daily.between("2020"), (None, "2019"), "No step ends.*from 2020-01-01"),
        (daily, ("01/02/2020",), "must be like 2024"),
        (plain, ("2020-01",), "no dates"),
    ]:
        with pytest.raises(ll.InputError, match=cause):
            result.between(*bounds)


@pytest.mark.parametrize(
    "words", ["run w.csv --column=a", "combine w.csv --outcome=a", "invest w.csv --pool=pair", "allocate w.csv"]
)
def test_the_command_scores_a_part_and_records_it(command, words):
    walks().rename_axis("date").to_csv("w.csv")
    trials = ["--trials=9"] * (not words.startswith("combine"))
    code, out, _ = command(*words.split(), *trials, "--score-from=2020", "--score-to=2020", "--json", "--out=o")
    summary = json.loads(out)
    assert code == 0 and summary["steps"] == 262
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary
    text = " ".join(PdfReader("o/report.pdf").pages[0].extract_text().split())
    assert "from 2020-01-01 to 2020-12-31 are scored" in text and "No regret bound is given for this part" in text
    whole = " ".join(word for page in PdfReader("o/report.pdf").pages for word in page.extract_text().split())
    assert "entry included" not in whole and ("a near tie counts against" in whole) == bool(trials)


@pytest.mark.parametrize(("delay", "start"), [(0, "2018"), (3, "2020-05")])
def test_the_walk_forward_choice_by_hand(command, delay, start):
    closes, learners = walks(4)["a"], ["ftl", "uniform", "adahedge"]
    closes.rename_axis("date").to_csv("w.csv")
    words = ["run", "w.csv", "--fees=0.001", f"--delay={delay}", f"--score-from={start}", "--no-report"]
    words += [*(f"--expert={rule}" for rule in RULES), *(f"--learner={each}" for each in learners)]
    found = json.loads(command(*words, "--json")[1])["walk_forward"]
    runs = [ll.backtest(closes, RULES, each, 0.001, delay=delay).steps for each in learners]
    held, gain, chosen = 0.0, 0.0, {}
    for t, row in enumerate(runs[0].itertuples()):
        records = [run["step_gain"][: max(t - delay, 0)].sum() for run in runs]
        position = runs[chosen.setdefault(row.until.year, int(np.argmax(records)))]["position"][t]
        if row.until >= pd.Timestamp(start):
            gain += position * (row.next_price - row.price) - 0.001 * row.price * abs(position - held)
        held = position
    assert found["gain"] == pytest.approx(gain) and len(set(chosen.values())) > 1
    years = {year: learners[pick] for year, pick in chosen.items() if year >= int(start[:4])}
    assert {each["year"]: each["learner"] for each in found["years"]} == years
    assert "The walk-forward choice" in command(*words)[1]


def test_a_part_that_ends_early_gives_no_orders_for_today(command):
    walks().rename_axis("date").to_csv("w.csv")
    for words in (["run", "w.csv", "--column=a"], ["allocate", "w.csv"]):
        assert "NOT FOR TODAY" in command(*words, "--score-to=2020", "--no-report")[1]
        assert "NOT FOR TODAY" not in command(*words, "--score-from=2020", "--no-report")[1]


def test_a_part_that_only_holds_has_its_exposure():
    summary = ll.invest(walks()["a"], "hold", risk=None).between("2020").summary()
    assert (summary["costs"], summary["peak_leverage"]) == pytest.approx((0, 1))


def test_the_walk_forward_choice_waits_for_the_outcomes(command):
    table = walks(0).reset_index(drop=True)
    table.to_csv("w.csv", index=False)
    words = ["combine", "w.csv", "--outcome=a", "--horizon=200", "--learner=uniform", "--learner=ftl", "--no-report"]
    found = json.loads(command(*words, "--json")[1])["walk_forward"]
    gains = np.array(
        [ll.combine(table, "a", learner=each, horizon=200).steps["step_gain"] for each in ("uniform", "ftl")]
    )
    picks = [0, *(gains[:, : first - 199].sum(axis=1).argmax() for first in (252, 504))]
    assert picks[2] != gains[:, :504].sum(axis=1).argmax()
    assert found["gain"] == pytest.approx(gains[np.repeat(picks, 252)[: len(table)], range(len(table))].sum())
    assert "every 252 steps" in command(*words)[1]


def test_a_number_that_would_hold_nothing_out_is_refused():
    with pytest.raises(ll.InputError, match="1500 is a year"):
        ll.backtest(walks()["a"]).between(1500)
    with pytest.raises(ll.InputError, match="not counted from the end"):
        ll.backtest(walks()["a"].to_numpy()).between(-100)


@pytest.mark.parametrize("start", [None, "2020-03"])
def test_another_learner_on_a_table_is_as_if_it_had_played_first(start):
    gains = walks().diff()[1:]
    gains.iloc[50:90, 0] = np.nan
    forecasts = gains.assign(y=gains["b"] + gains["c"].mask(gains.index > gains.index[-4]))
    for game in (partial(ll.play, gains, missing="asleep"), partial(ll.combine, forecasts, "y", horizon=2)):
        first = game(learner="ftl").between(start)
        before = first.steps
        assert first.with_learner("boa").summary() == game(learner="boa").between(start).summary()
        pd.testing.assert_frame_equal(first.steps, before)


def test_compare_follows_last_years_best_learner(tmp_path):
    run = ll.play(walks().diff()[1:], "uniform")
    compared = ll.compare(run, "ftl")
    yearly = pd.DataFrame(
        {game.summary()["learner"]: game.steps.set_index("time")["step_gain"] for game in compared.results}
    )
    yearly = yearly.groupby(yearly.index.year).sum()
    picks = ["uniform", *yearly.cumsum().idxmax(axis=1)[:-1]]
    expected = sum(yearly[pick].iloc[place] for place, pick in enumerate(picks))
    assert compared.summary()["walk_forward"]["gain"] == pytest.approx(expected)
    assert "ftl" in compared._repr_html_() and compared.report(tmp_path / "both.pdf").exists()
    assert compared.plot("regret", Figure().add_subplot()).lines
    with pytest.raises(ll.InputError, match="uniform is there twice"):
        ll.compare(run, ["ftl", "uniform"])


def test_a_part_is_annualised_by_its_own_bars():
    daily = walks()["a"]
    mixed = pd.concat([daily[:"2019"][::21], daily["2020":]])
    for run in (partial(ll.backtest, experts="hold"), partial(ll.invest, experts="hold", risk=None, fees=0)):
        found, expected = (run(prices).between("2020-02").summary() for prices in (mixed, daily))
        assert (found["periods_per_year"], found["sharpe"]) == (252, pytest.approx(expected["sharpe"]))


def test_the_capital_that_a_parts_ledger_asks_for_is_enough():
    prices = pd.Series([100.0, 60, 62, 65])
    with pytest.raises(ll.InputError, match=r"capital of 50\.00 cannot.*capital of 100\.00 or more"):
        ll.backtest(prices, "hold", capital=50).between(2).portfolio()
    assert ll.backtest(prices, "hold", capital=100).between(2).portfolio().final_value() == 65


def test_a_comparison_of_tables_records_a_command_that_runs_and_hands_out_copies(command):
    walks().diff()[1:].to_csv("gains.csv", index_label="date")
    run = ll.play(ll.read_table("gains.csv"))
    recorded = ll.compare(run, "ftl", luck=True, trials=19).summary()["command"]
    assert command(*shlex.split(recorded)[1:], "--no-report")[0] == 0
    before, steps = run.steps, ll.compare(run).steps
    steps.loc[0, "gain"] = 99.0
    pd.testing.assert_frame_equal(run.steps, before)
