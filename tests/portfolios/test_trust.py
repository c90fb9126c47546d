"""The look-ahead check, the luck tests, hold-outs, comparisons and the report, on portfolio strategies."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pypdf import PdfReader

import leaderlab as ll
from account_reference import market, ragged, with_opens
from leaderlab.analysis.copies import SEED, Copies
from leaderlab.markets.universe import Panel


def top(scores, count=2):
    return (scores.rank(axis=1, ascending=False) <= count) / count


def rotation(closes):
    return top(closes.pct_change(20))


def one_rare_peek(closes):
    """It buys only before the very largest rises."""
    return top(closes.pct_change().shift(-1), 1) * (closes.pct_change().shift(-1) > 0.035)


PEEKS = {
    "tomorrow's ranks": lambda closes: top(closes.pct_change().shift(-1)),
    "next month's ranks": lambda closes: top(closes.resample("MS").last().pct_change()),
    "another asset's future": lambda closes: pd.DataFrame({"A0": closes["A4"].diff().shift(-1) > 0}),
    "the whole sample's risk": lambda closes: closes * 0 + top(closes.pct_change().std().to_frame().T).iloc[0],
    "a centred window": lambda closes: top(closes.rolling(9, center=True).mean().pct_change()),
    "the survivors": lambda closes: closes.loc[:, closes.iloc[-1].notna()] * 0 + 0.02,
    "a rare peek": one_rare_peek,
    "tomorrow's high": lambda closes, bars: top(bars["high"].shift(-1) / closes),
}
HONEST = {
    "rotation": rotation,
    "month ends": lambda closes: top(closes.resample("ME").last().pct_change(2)),
    "dropped rows": lambda closes: top(closes.pct_change(20)).iloc[20:],
    "constants": lambda closes: pd.DataFrame({"A0": 0.6, "A1": 0.4}, closes.index),
    "all that are listed": lambda closes: closes.notna().div(closes.count(axis=1), axis=0),
    "a season": lambda closes: pd.DataFrame({"A0": closes.index.month < 5}, closes.index),
    "ranges": lambda closes, bars: top(-(bars["high"] / bars["low"]).rolling(10).mean()),
    "an expanding mean": lambda closes: top(closes.pct_change().expanding().mean()),
}


@pytest.fixture(scope="module", params=[(5, 400), (40, 1500)], ids=["small", "large"])
def universe(request):
    return with_opens(ragged(*request.param))


@pytest.mark.parametrize("name", PEEKS)
def test_a_peek_at_any_asset_is_refused(universe, name):
    with pytest.raises(ll.LookAheadError, match=r"The strategy .* looks ahead: its weight on A\d+ at bar"):
        ll.allocate(universe, strategies={name: PEEKS[name]})


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_function_passes(universe, name):
    assert ll.allocate(universe, strategies={name: HONEST[name]}).summary()["lookahead_reasons"] == {}


def test_a_peek_that_needs_every_row_is_found_by_giving_the_assets_other_futures():
    def ranks(closes):
        assert len(closes) == 400
        return top(closes.pct_change().shift(-1))

    with pytest.raises(ll.LookAheadError, match="are changed"):
        ll.allocate(market(5), strategies=ranks)


def test_what_cannot_be_checked_is_named_and_claims_no_edge():
    closes = market(5)
    table = top(closes.pct_change().shift(-1))
    strategies = {
        "table": table,
        "stored": lambda given: rotation(closes).reindex(given.index),
        "closure": ll.stepwise(lambda past: table.loc[past.index[-1]]),
        "fixed": {"A0": 1},
    }
    account = ll.allocate(closes, strategies=strategies)
    assert account.summary()["lookahead_unchecked"] == ["table", "stored", "closure"]
    assert "lookahead" in account.luck(1)["doubts"] and "table (it was computed elsewhere)" in account._repr_html_()
    with pytest.raises(ll.LookAheadError, match="foretell"):
        ll.allocate(closes, strategies=lambda given: table.reindex(given.index))


STRATEGIES = {
    "rotation": rotation,
    "mix": {"A0": 0.6, "A1": 0.4},
    "step": ll.stepwise(lambda c: {c.iloc[-1].idxmin(): 1}),
}


def test_a_copys_figure_is_that_of_the_whole_account_rerun_on_it():
    closes, strategies = ragged(), STRATEGIES | {"built in": "timing:lookback=20"}
    account = ll.allocate(closes, strategies=strategies, rate=0.03)
    luck = account.luck(4, seed=7)
    for keep_drift, key, rate in (False, "copy_sharpes", 0), (True, "timing_copy_sharpes", 0.03):
        copy = Copies(account._universe, keep_drift, False).drawn(np.random.default_rng([7, SEED, keep_drift, 3]))
        again = ll.allocate(pd.DataFrame(copy.closes, closes.index, closes.columns), strategies=strategies, rate=rate)
        assert luck[key][3] == pytest.approx(again.summary()["sharpe"])


def test_an_edge_is_found_where_winners_keep_winning_and_not_in_noise():
    spec = "rotation:lookback=5,20,top=2"
    trending = pd.DataFrame({seed: ll.simulate(0.75, 1500, seed=seed).to_numpy() for seed in range(6)})
    assert ll.allocate(trending, strategies=spec, every=5).luck(39)["edge"]
    noise = [ll.allocate(market(6, 500, seed), strategies=spec).luck(39) for seed in range(12)]
    assert not any(luck["edge"] for luck in noise) and 0.3 < np.mean([luck["p_value"] for luck in noise]) < 0.8


def test_parts_multiply_to_the_whole_and_a_strategy_keeps_assets_that_list_later():
    account = ll.allocate(ragged(), strategies=STRATEGIES)
    parts = (
        account.between(None, "2001-03-15"),
        account.between("2001-03-16", "2001-11-20"),
        account.between("2001-11-21"),
    )
    growth = [part.ranking()["final_equity"] / part.equity.iloc[0] for part in parts]
    assert_allclose(
        (growth[0] * growth[1] * growth[2])[account.ranking().index], account.ranking()["final_equity"] / 1e5
    )
    assert parts[2].equity.iloc[-1] == account.equity.iloc[-1] and parts[2].summary()["bound_held"] is None
    assert "A1" not in parts[0].weights and len(parts[0].luck(2)["copy_sharpes"]) == 2
    assert_allclose(parts[1].expert_weights, account.expert_weights["2001-03-15":"2001-11-20"])
    parts[1].portfolio()


def test_learners_are_compared_on_the_same_runs_of_the_functions():
    calls = []

    def counted(closes):
        calls.append(1)
        return rotation(closes)

    closes, strategies = market(4, 700), {"a": counted, "b": "equal"}
    account = ll.allocate(closes, strategies=strategies, prior={"b": 0.9}, allow_lookahead=True)
    assert account.expert_weights["b"].iloc[0] > 0.85
    summary = ll.compare(account, "hedge:rate=3", luck=True, trials=5).summary()
    assert len(calls) == 1 + 2 * 5 and len(summary["walk_forward"]["years"]) == 3
    other = ll.allocate(closes, "hedge:rate=3", strategies=strategies, prior={"b": 0.9})
    assert summary["learners"][1]["final_equity"] == other.equity.iloc[-1]
    assert summary["learners"][1]["luck"]["copy_sharpes"] == other.luck(5)["copy_sharpes"]


def test_the_missions_chart_draws_the_account_and_the_best_strategy():
    account = ll.allocate(market(4), strategies=STRATEGIES)
    own, best = account.plot("experts", Figure().subplots()).lines[:2]
    assert_allclose(own.get_ydata(), account.equity - 1e5)
    assert best.get_ydata()[-1] == pytest.approx(account.ranking()["final_equity"].max() - 1e5)


def test_the_command_repeats_itself_and_its_report_ranks_the_strategies(command):
    closes = ragged()
    closes.to_csv("p.csv")
    closes["A0"].rename("level").to_csv("vix.csv")
    rotation(closes).to_csv("model.csv")
    Path("mine.py").write_text(
        "import leaderlab as ll\n"
        "def calm(closes, bars): return (closes * 0 + 0.1).mul(bars['vix'] > 50, axis=0)\n"
        "def solve(closes): return {'A0': -0.5}\n"
        "short = ll.stepwise(solve)\n"
    )
    specs = ["A0=0.6,A4=0.4", "A0=1 as $x_1$ #[b]", "timing:lookback=20,40", "model.csv", "mine.py"]
    terms = (
        "--with vix=vix.csv --rate 2% --borrow 0.01 --leverage 1.5 --every week --prior A0=0.6,A4=0.4=0.3 --trials 5"
    )
    code, printed, _ = command(
        "allocate", "p.csv", *(f"--strategy={each}" for each in specs), *terms.split(), "--out=o"
    )
    summary = json.loads(Path("o/summary.json").read_text())
    names = ["A0=0.6,A4=0.4", "$x_1$ #[b]", "timing:lookback=20", "timing:lookback=40", "model", "calm", "short"]
    assert code == 0 and list(summary["experts"]) == names and summary["prior"] == {names[0]: 0.3}
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary
    first, second = (" ".join(page.extract_text().split()) for page in PdfReader("o/report.pdf").pages[:2])
    assert f"best strategy in hindsight, {summary['best_expert']}" in first and "model (it was computed" in first
    for text in second[second.index("Strategy, alone") :], printed[printed.index("Strategy, alone") :]:
        assert sorted(names, key=text.index) == summary["ranking"]
    assert "gain against the best expert" in second and "learner's weights" in second


def test_the_report_of_one_strategy_speaks_of_no_learner(tmp_path):
    account = ll.allocate(market(), strategies={"A0": 0.5, "A1": -0.5})
    text = " ".join(page.extract_text() for page in PdfReader(account.report(tmp_path / "a.pdf")).pages)
    assert not [word for word in ("regret", "best mix", "Equal weights", "hindsight, A0") if word in text]


def test_a_file_of_weights_is_never_overwritten(command):
    market().to_csv("p.csv")
    assert command("allocate", "p.csv", "--no-report", "--out=o")[0] == 0
    assert "overwrite its input" in command("allocate", "p.csv", "--strategy=o/steps.csv as x", "--out=o")[2]


def test_stepwise_is_unchecked_if_anything_but_the_past_can_reach_it():
    closes, peaks = market(3, 700), {}
    ahead = (closes.shift(-21) / closes).fillna(0).idxmax(axis=1)
    by_date, by_row, by_month = ahead.to_dict(), ahead.tolist(), ahead.resample("MS").first().to_numpy()

    def remembering(past):
        peaks.update({name: max(price, peaks.get(name, 0)) for name, price in past.iloc[-1].items()})
        return past.iloc[-1] / pd.Series(peaks) / 3

    functions = {
        "date": lambda past: {by_date[past.index[-1]]: 1},
        "row": lambda past: {by_row[len(past) - 1]: 1},
        "month": lambda past: {by_month[len(past.resample("MS")) - 1]: 0.5 + 0.1 * np.tanh(past.iloc[-1, 0] / 50)},
        "state": remembering,
        "honest": lambda past: {past.iloc[-1].idxmin(): 1},
        "constant": lambda past: {"A0": 0.6, "A1": 0.4},
    }
    account = ll.allocate(closes, strategies={name: ll.stepwise(each) for name, each in functions.items()})
    assert account.summary()["lookahead_unchecked"] == ["date", "row", "month", "state"]

    peaks.clear()
    account = ll.allocate(closes, strategies=ll.stepwise(remembering))
    copy, sharpe = (
        Copies(account._universe, False, False).drawn(np.random.default_rng([0, SEED, 0, 1])),
        account.luck(2),
    )
    peaks.clear()
    again = ll.allocate(pd.DataFrame(copy.closes, closes.index, closes.columns), strategies=ll.stepwise(remembering))
    assert sharpe["copy_sharpes"][1] == pytest.approx(again.summary()["sharpe"])


@pytest.mark.parametrize("name", ["mine", "n:m", "cash as king"])
def test_a_named_function_of_a_file_is_recorded_so_that_it_runs(command, name):
    market().to_csv("p.csv")
    Path("s.py").write_text("def half(closes): return closes * 0 + 0.1\n")
    summary = ll.allocate("p.csv", strategies={name: "s.py"}).summary()
    assert list(json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1])["experts"]) == [
        name
    ]


def test_the_two_made_up_futures_rank_the_assets_in_opposite_orders():
    universe = ll.allocate(market(7))._universe
    panel = Panel.of(universe, universe.names, np.arange(1))
    up, down = (panel.with_future(50, direction).close for direction in (1, -1))
    assert (up[:51] == panel.close[:51]).all() and np.diff(np.sort(up[51] / up[50])).min() > 0.01
    assert np.argsort(up[51] / up[50]).tolist() == np.argsort(down[51] / down[50])[::-1].tolist()
