import io

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.report import charts, verdict
from leaderlab.report.runs import run_pdf

AWKWARD_NAMES = ["$a_b_c$", "#import", "=1+1", "_x", "Цена", "<b>&amp;*x*"]


def pages(*games):
    reader = PdfReader(io.BytesIO(run_pdf(games, trials=19)))
    assert not any(page.images for page in reader.pages)
    return [" ".join(page.extract_text().split()) for page in reader.pages]


def said(result, luck=None):
    return " ".join(verdict.sentences(result.summary(), luck))


def luck_of(p_value):
    return {"p_value": p_value, "trials": 199, "copies_as_good": round(200 * p_value - 1)}


def test_a_backtests_report_has_every_page_and_users_names_as_text(dated_prices):
    experts = {name: f"trend:lookback={place + 2}" for place, name in enumerate(AWKWARD_NAMES)}
    result = ll.backtest(dated_prices, experts, fees=0.001, capital=1000)
    found = pages(result, result.with_learner("poly"))
    titles = ["Verdict", "compared", "Guarantee", "Allocation", "Costs", "luck", "by month", "Audit"]
    assert len(found) == len(titles)
    assert all(title in page[:200] for title, page in zip(titles, found, strict=True))
    for name in AWKWARD_NAMES:
        assert all(name in found[page] for page in (0, 3, 4))
    assert f"Profit, which agrees with ours {result.summary()['gain']:.3g}" in found[3]
    assert verdict.next_step(result.summary()) in found[-1]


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
    assert "The expert 'picky' failed at line" in found[4]


def test_two_hundred_experts_are_the_top_few_and_others():
    gains = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 200))).add_prefix("desk ")
    found = pages(ll.play(gains, "adahedge"))
    assert "range of 195 others" in found[0]
    assert f"1 {gains.sum().idxmax()} " in found[2]
    assert f"200 {gains.sum().idxmin()} " in found[2]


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
    text = said(ll.backtest(worked_prices), luck_of(0.9))
    assert "The learner lost 47.16" in text
    assert "momentum, earned 14.00, and the learner trailed it by 61.16." in text
    assert "too loose to mean anything" in text
    assert "no sign of an edge" in text
    assert "yet made no money" in said(ll.backtest(worked_prices), luck_of(0.01))


def test_the_verdict_when_every_expert_lost():
    text = said(ll.play([[-1, -3], [-4, -1]], "uniform"))
    assert "Even the best expert in hindsight, 1, lost 4.00, and the learner trailed it by 0.5." in text
    assert "no regret bound" in text


def test_the_verdict_on_a_gain():
    result = ll.backtest(np.arange(100.0, 400))
    assert "tight enough to matter" in said(result)
    assert "This may be luck" in said(result, luck_of(0.2))
    assert "unlikely cause" in said(result, luck_of(0.01))


def test_the_verdict_on_a_table_says_when_it_may_be_luck():
    noise = np.random.default_rng(0).normal(size=(400, 3))
    noise -= noise.mean(axis=0)
    for gains, phrase in ((noise, "may be luck"), (noise + 1, "unlikely to be luck"), (noise[:9], "too few steps")):
        game = ll.play(gains, "uniform")
        assert phrase in said(game, game.evidence())


def test_the_verdict_at_a_hurst_of_one_half():
    text = said(ll.backtest(ll.simulate(0.5, 200, 1)), luck_of(0.01))
    assert "timing has no edge" in text
    assert "false alarm" in text


def test_the_verdict_on_ruin_gives_no_percentage():
    text = verdict.sentences(ll.backtest([100, 70, 150], "hold", capital=20).summary())[0]
    assert "ruined on bar 1" in text
    assert "%" not in text
