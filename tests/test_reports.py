import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.api.comparison import Comparison
from leaderlab.report import charts, luck_words, verdict

AWKWARD_NAMES = ["$a_b_c$", "#import", "=1+1", "_x", "Цена", "<b>&amp;*x*"]


def pages(*games):
    reader = PdfReader(io.BytesIO(Comparison(games, _trials=19)._pdf()))
    assert not any(page.images for page in reader.pages)
    return [" ".join(page.extract_text().split()) for page in reader.pages]


def said(result, trials=39):
    blocks = verdict.front(replace(result._contest([]), evidence=result._evidence(trials=trials)))
    return " ".join(line for block in blocks[2:] for line in block.sentences)


def test_a_backtests_report_has_every_page_and_users_names_as_text(dated_prices):
    experts = {name: f"trend:lookback={place + 2}" for place, name in enumerate(AWKWARD_NAMES)}
    result = ll.backtest(dated_prices, experts, fees=0.001, capital=1000)
    found = pages(result, result.with_learner("poly"))
    titles = ["Verdict", "compared", "walk-forward", "Guarantee", "Allocation", "Costs", "luck", "Audit"]
    assert len(found) == len(titles) and "Gains by month" in found[-2]
    assert all(title in page[:200] for title, page in zip(titles, found, strict=True))
    for name in AWKWARD_NAMES:
        assert all(name in found[page] for page in (1, 4, 5))
    assert "fpl" in found[0]
    assert "poly" in found[0]
    assert f"its profit of {result.summary()['gain']:.3g} agrees" in found[4]
    assert verdict.next_step(result._figures) in found[-1]


def test_the_same_run_gives_the_same_bytes(tmp_path):
    files = [ll.play(np.eye(3)).report(tmp_path / "new" / f"{name}.pdf") for name in "ab"]
    assert files[0].read_bytes() == files[1].read_bytes()


def test_negative_prices_explain_the_missing_ledger():
    assert (
        "vectorbt accepts only positive prices, and the price at 2 is -37" in pages(ll.backtest([20, 18, -37, 10]))[2]
    )


@pytest.mark.parametrize("prices", [[5, 6], [5.0] * 300])
def test_the_smallest_and_the_dullest_runs_have_a_report(prices):
    assert "The learner neither earned nor lost" in pages(ll.backtest(prices))[0]


def test_an_expert_that_fails_on_copies_leaves_the_report_standing(dated_prices):
    def picky(prices):
        return prices * 0 + {dated_prices.iloc[1]: 1}[prices.iloc[1]]

    found = pages(ll.backtest(dated_prices, [picky], allow_lookahead=True))
    assert "the test for it could not be run" in found[0]
    assert "Look-ahead was not ruled out for picky" in found[0]
    assert "The expert 'picky' failed at line" in " ".join(found[1:])


def test_two_hundred_experts_are_the_top_few_and_others():
    gains = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 200))).add_prefix("desk ")
    found = pages(ll.play(gains, "adahedge"))
    assert "range of 195 others" in found[0]
    assert f"1 {gains.sum().idxmax()} " in found[2]
    assert f"200 {gains.sum().idxmin()} " in " ".join(found[2:])


def test_a_legend_of_long_names_stays_inside_its_figure():
    with charts.chart("", [3]) as (_, (panel,)):
        names = [f"EMEA STRUCTURED CREDIT TRADING DESK NUMBER {number}" for number in range(6)]
        charts.legend(panel, [(panel.plot([0, 1])[0], name) for name in names])
    box = panel.get_legend().get_window_extent()
    assert 0 <= box.x0 < box.x1 <= panel.figure.bbox.width


def test_a_forecasts_report_ends_with_the_forecast():
    found = pages(ll.combine({"low": [0, 0, 0, 1], "high": [2, 2, 2, 7]}, [0, 0, 0], learner="ftl"))
    assert "mean square loss of 0.333" in found[0]
    assert "Forecast: 1 for row 3." in found[-1]


def test_a_long_line_keeps_its_extremes():
    values = np.zeros(100_001)
    values[[123, 77_777]] = 5, -3
    with charts.chart("", [1]) as (_, (panel,)):
        drawn = charts.line(panel, np.arange(len(values)), values).get_ydata()
    assert (drawn.max(), drawn.min(), len(drawn) < 2000) == (5, -3, True)


def test_the_verdict_on_a_loss(worked_prices):
    text = said(ll.backtest(worked_prices))
    assert "The learner lost 47.16" in text
    assert "momentum, earned 14.00, and the learner trailed it by 61.16." in text
    assert "promises nothing here" in text
    assert "no sign of an edge" in text


def test_the_verdict_when_every_expert_lost():
    text = said(ll.play([[-1, -3], [-4, -1]], "uniform"))
    assert "Even the best expert in hindsight, 1, lost 4.00, and the learner trailed it by 0.5." in text
    assert "no regret bound" in text


def test_the_verdict_on_a_gain():
    assert "tight enough to matter" in said(ll.backtest(np.arange(100.0, 400)))
    timed = ll.backtest(ll.simulate(0.8, 1000, 1), "trend:lookback=1")
    assert "This looks like an edge" in said(timed)
    assert "No edge is claimed. Too few trials" in said(timed, trials=9)
    noise = np.random.default_rng(0).normal(0, 0.01, 500)
    for drift, phrase in ((0.003, "A steady drift would explain this gain"), (0.0002, "This may be luck")):
        held = ll.backtest(100 * np.exp(np.cumsum(noise - noise.mean() + drift)), "hold")
        assert f"No edge is claimed. {phrase}" in said(held)


@pytest.mark.parametrize("make", [ll.backtest, ll.invest])
def test_no_drift_is_blamed_for_a_path_that_was_simulated_with_memory(make):
    def shown(prices):
        result = make(prices, "hold")
        assert "drift" in result.luck(39)["doubts"]
        return result._repr_html_()

    simulated = ll.simulate(0.7, 2520, 1)
    assert "one path cannot show" in shown(simulated) and "steady drift" not in shown(simulated)
    assert "steady drift" in shown(simulated.to_numpy())


def test_a_gain_below_cash_is_not_called_no_money():
    noise = np.random.default_rng(0).normal(0, 0.001, 500)
    prices = 100 * np.exp(np.cumsum(noise - noise.mean() + 0.0003))
    account = ll.invest(prices, "hold", risk=None, rate=0.1)
    assert account.summary()["total_return_pct"] > 0
    lucky = replace(account._evidence([], 19)[0], p_value=0.05)
    assert "earned no more than cash" in luck_words.tested(lucky)
    losing = replace(ll.invest(prices[::-1], "hold", risk=None)._evidence([], 19)[0], p_value=0.05)
    assert "made no money" in luck_words.tested(losing)


def yearly_sharpe(gains):
    return gains.mean() / gains.std(ddof=1) * 252**0.5


@pytest.mark.parametrize("seed", range(8))
def test_a_table_is_set_against_equal_weights_by_gain_and_by_risk(seed):
    table = np.random.default_rng(seed).normal([0.15, 0.1, 0.1, 0.1], 1, (300, 4))
    game = ll.play(table, "ftl")
    own, even = game.steps["step_gain"], table.mean(axis=1)
    on_gain, on_risk = ("ahead" if score(own) > score(even) else "behind" for score in (np.sum, yearly_sharpe))
    link = "and" if on_gain == on_risk else f"but {on_risk}"
    figures = f"({yearly_sharpe(own):.2f} against {yearly_sharpe(even):.2f})"
    assert f"The learner was {on_gain} on gain {link} on Sharpe ratio {figures}." in said(game)
    assert "Sharpe" not in said(ll.play(table, "ftl", losses=True))


def test_a_gain_from_a_larger_bet_is_shown_as_one():
    prices = pd.Series(100 + np.cumsum(np.random.default_rng(0).normal(0.2, 1, 400)))
    experts = {"large": lambda p: 0 * p + 5, "one": lambda p: 0 * p + 1, "half": lambda p: 0 * p + 0.5}
    result = ll.backtest(prices, experts, "ftl")
    summary, text = result.summary(), said(result)
    assert summary["buy_and_hold_sharpe"] == pytest.approx(yearly_sharpe(prices.diff().dropna()))
    assert summary["buy_and_hold_peak_exposure"] == pytest.approx(prices[:-1].max())
    assert summary["equal_weights_peak_exposure"] == pytest.approx(prices[:-1].max() * 6.5 / 3)
    times = (result.positions * prices).max() / prices[:-1].max()
    assert times > 4.5 and f"with {times:.1f} times the peak exposure" in text
    assert "the peak exposure" not in said(ll.backtest(prices, "hold"))
    assert "with 50% of the peak exposure" in said(ll.backtest(prices, ["hold", "cash"], "uniform"))


def test_a_bound_is_never_set_beside_a_larger_regret_without_the_costs_between_them(dated_prices):
    result = ll.backtest(dated_prices, ["hold", "opposite:hold"], fees=0.2, delay=1)
    summary, text = result.summary(), said(result)
    assert summary["regret"] == pytest.approx(summary["theorem_regret"] + summary["bound_allowance"])
    assert summary["theorem_regret"] <= summary["regret_bound"] < summary["regret"]
    assert f"late fills, after netting, cost {summary['bound_allowance']:.2f}" in text
    assert f"the actual regret is {summary['regret']:.2f}" in text
    assert "assured" not in text
    assert "Regret bound" not in dict(verdict.key_figures(result._figures))


def test_the_few_bars_that_decide_a_result_are_named(command, dated_prices):
    dated_prices.iloc[199:201] = dated_prices.iloc[198] * np.array([0.99, 1.4])
    dated_prices.rename_axis("Date").to_csv("p.csv")
    out = " ".join(command("run", "p.csv", "--expert", "opposite:trend:lookback=1", "--no-report")[1].split())
    gains = (-np.sign(dated_prices.diff()).shift() * dated_prices.diff()).drop(dated_prices.index[200:202])
    assert "2 bars decide this result: 2020-10-06 to 2020-10-07, 2020-10-07 to 2020-10-08." in out
    assert f"Without them, the learner {'earned' if gains.sum() > 0 else 'lost'} {abs(gains.sum()):.2f}" in out
    assert "the command leaderlab invest" in out


def test_the_few_rows_that_decide_a_table_are_named():
    gains = np.tile([[1.0, 3], [2, 0]], (100, 1))
    gains[[50, 90, 120, 150]] = 100
    text = said(ll.play(gains, "uniform"))
    assert "4 rows decide this result: row 50, row 90, row 120, row 150. Without them, the learner earned 292" in text
    assert "No edge is claimed" in text
    assert "Equal weights on all experts earned 692.00. The learner was level on gain and on Sharpe ratio" in text


def test_the_plain_mean_is_the_baseline_of_forecasts():
    game = ll.combine({"low": [0, 0, 0], "high": [4, 4, 4]}, [1, 1, 1], learner="ftl")
    assert game.summary()["equal_weights_mean_loss"] == 1
    assert "The plain mean of the forecasts had 1" in said(game)


def test_a_ranking_of_thirty_hides_nobody():
    gains = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 30))).add_prefix("desk ")
    assert all(f" {name} " in pages_text for pages_text in [pages(ll.play(gains))[2]] for name in gains)


def test_the_callers_time_zone_does_not_move_the_ticks():
    def drawn():
        with charts.chart("", [1]) as (block, (panel,)):
            x = charts.time_axis(panel, pd.date_range("2024-01-02 09:30", periods=60, freq="5min"), "bar")
            panel.plot(x, x)
        return block.svg.decode()

    with matplotlib.rc_context({"timezone": "Asia/Tokyo"}):
        in_tokyo = drawn()
    assert in_tokyo == drawn()
    assert ">10:00<" in in_tokyo


def test_the_verdict_on_a_table_says_when_it_may_be_luck():
    noise = np.random.default_rng(0).normal(size=(400, 3))
    noise -= noise.mean(axis=0)
    for gains, phrase in ((noise, "may be luck"), (noise + 1, "unlikely to be luck"), (noise[:9], "too few steps")):
        game = ll.play(gains, "uniform")
        assert phrase in said(game)


def test_no_edge_is_claimed_at_a_hurst_of_one_half():
    prices = ll.simulate(0.8, 1000, 1)
    result = ll.backtest(prices, "trend:lookback=1,2")
    result._figures = replace(result._figures, data=result._figures.data | {"hurst": 0.5})
    assert result.luck(39)["doubts"] == ["no_memory"]
    assert "prices have no memory" in said(result)
    assert "false alarm" in said(result)


def test_ruin_comes_first_and_ends_all_praise_and_advice():
    result = ll.backtest([100, 70, *range(71, 400)], ["hold", "momentum"], capital=10, jumps="keep")
    assert said(result).startswith("The account was ruined on bar 1")
    assert not [word for word in ("%", "beat", "ahead", "assured", "unlikely") if word in said(result)]
    assert verdict.next_step(result._figures).startswith("There is no next position")


def test_the_ranking_and_the_verdict_agree_on_equal_weights(dated_prices):
    result = ll.backtest(dated_prices, ["hold", "opposite:hold"], fees=0.01)
    [course] = result._report_data([], result._contest([])).courses
    assert course.baselines["equal weights"].sum() == result.summary()["equal_weights_gain"] == 0


def test_a_sleepers_total_assures_no_gain():
    turns = np.where(np.arange(1000) // 100 % 2, 1.0, -1.0)
    gains = pd.DataFrame({"a": turns, "b": -turns, "c": np.nan})
    gains.loc[0, "c"] = 1.0
    assert "assured" not in said(ll.play(gains, "tracker", values="gains", missing="asleep"))
    steady = ll.play(gains.assign(a=1.0), "adahedge", values="gains", missing="asleep")
    assert f"assured a gain of {1000 - steady.summary()['regret_bound']:,.2f}" in said(steady)
    gains.loc[0, ["a", "b"]] = np.nan
    assert "no expert was awake throughout" in said(ll.play(gains, values="gains", missing="asleep"))


@pytest.mark.parametrize("keep", [ll.backtest, ll.invest])
def test_a_report_uses_the_larger_luck_test_and_a_command_replaces_it(keep, command, dated_prices):
    dated_prices.to_csv("prices.csv")
    assert command("run", "prices.csv", "--trials=19", "--out=out")[0] == 0
    result = keep(ll.read_prices("prices.csv"))
    result.luck(trials=201)
    text = " ".join(page.extract_text() for page in PdfReader(result.report("out/report.pdf")).pages)
    assert "of 201 no-edge" in " ".join(text.split()) and "--trials=201" in text
    assert command("run", "prices.csv", "--no-report", "--out=out")[0] == 0


def test_no_later_bars_decide_the_result_of_a_ruined_account():
    from arch.data import sp500

    solvent, ruined = (ll.backtest(sp500.load(), capital=capital)._repr_html_() for capital in (1e8, 2000))
    assert "decide this result" in solvent and "decide this result" not in ruined


def test_no_chart_is_drawn_where_it_would_be_empty_or_mean_nothing(tmp_path):
    def text(result):
        return " ".join(page.extract_text() for page in PdfReader(result.report(tmp_path / "report.pdf")).pages)

    assert "Captured share" in text(ll.study(0.7, 200, 100, seed=1))
    assert "Captured share" not in text(ll.study(0.5, 200, 100, seed=1, market="driftless", volatility=2.0))
    table = np.random.default_rng(0).random((50, 2)) - 0.1
    assert "Drawdown" in text(ll.play(table)) and "Drawdown" not in text(ll.play(table, losses=True))
