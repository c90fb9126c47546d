"""Several learners' accounts side by side: the walk-forward choice, and luck tests that allow for picking the best."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pypdf import PdfReader

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens

LEARNERS = ["uniform", "ftl", "adahedge"]
FEES = 0.004


@pytest.mark.parametrize("span", [(None, None), ("2002-03", "2003-02")])
@pytest.mark.parametrize(
    "keep",
    [
        lambda learner: ll.invest(with_opens(ragged(bars=700)), RULES, learner, fill="next-open", rate=0.03),
        lambda learner: ll.allocate(ragged(bars=700), learner, every="month"),
    ],
    ids=["invest", "allocate"],
)
def test_another_learner_gives_the_account_that_it_would_have_had_alone(keep, span):
    other, alone = keep("fpl").between(*span).with_learner("ftl"), keep("ftl").between(*span)
    assert other.summary() == alone.summary()
    assert other.shares.equals(alone.shares)


def followed_by_hand(closes):
    """With allocate's weights set at every close: the equity, the costs paid, and each year's learner."""
    accounts = {learner: ll.allocate(closes, learner, fees=FEES) for learner in LEARNERS}
    equities = pd.DataFrame({name: account.equity for name, account in accounts.items()})
    chosen = {
        year: equities.loc[: str(year - 1)].iloc[-1].idxmax() if year > 2001 else LEARNERS[0]
        for year in closes.index.year.unique()
    }
    equity, held, extra = [100_000.0], np.zeros(closes.shape[1]), 0.0
    for bar in range(len(closes) - 1):
        account = accounts[chosen[closes.index[bar + 1].year]]
        weights, invested = account.weights.iloc[bar].to_numpy(), equity[-1]
        for _ in range(20):
            invested = equity[-1] - FEES * np.abs(invested * weights - held).sum()
        own = account._history.books
        extra += equity[-1] - invested - equity[-1] * own.costs[bar] / own.equity[bar]
        held = invested * weights * (closes.iloc[bar + 1] / closes.iloc[bar]).to_numpy()
        equity.append(held.sum())
    return pd.Series(equity, closes.index), extra, chosen


def test_the_walk_forward_account_follows_last_years_leader_and_pays_for_the_change():
    closes = market(bars=1500, seed=4)
    equity, extra, chosen = followed_by_hand(closes)
    whole = ll.allocate(closes, LEARNERS[0], fees=FEES)
    walk = ll.compare(whole, *LEARNERS[1:]).summary()["walk_forward"]
    assert {each["year"]: each["learner"] for each in walk["years"]} == chosen
    assert walk["changes"] == np.count_nonzero(np.diff([LEARNERS.index(each) for each in chosen.values()])) > 0
    assert_allclose([each["gain"] for each in walk["years"]], equity.diff().groupby(closes.index.year).sum())
    assert walk["cost_of_changing"] == pytest.approx(extra) and extra > 100

    part = whole.between("2004")
    growth = equity.iloc[-1] / equity.loc[:"2003"].iloc[-1]
    late = ll.compare(part, *LEARNERS[1:]).summary()["walk_forward"]
    assert late["gain"] == pytest.approx(part.equity.iloc[0] * (growth - 1))
    assert [each["learner"] for each in late["years"]] == [chosen[year] for year in (2004, 2005, 2006)]


def test_later_prices_change_no_earlier_year_of_the_choice():
    closes = ragged(bars=1100, seed=1)
    short, long = (
        ll.compare(ll.invest(prices, RULES, LEARNERS[0]), *LEARNERS[1:]).summary()["walk_forward"]["years"]
        for prices in (closes.loc[:"2003"], closes)
    )
    assert len({each["learner"] for each in short}) > 1
    assert [each["learner"] for each in short] == [each["learner"] for each in long[:3]]
    assert_allclose([each["gain"] for each in short], [each["gain"] for each in long[:3]])


def test_the_p_values_allow_for_picking_the_best():
    account = ll.invest(market(seed=2), RULES, LEARNERS[0])
    compared = ll.compare(account, *LEARNERS[1:], luck=True, trials=99)
    alone = [each.luck(99) for each in compared.results]
    sharpes = np.array([[each.summary()["sharpe"] for each in compared.results]])
    sharpes = np.vstack([sharpes, np.transpose([each["copy_sharpes"] for each in alone])])
    scores = (sharpes - sharpes.mean(axis=0)) / sharpes.std(axis=0)
    expected = (1 + (scores[1:].max(axis=1, keepdims=True) >= scores[0]).sum(axis=0)) / 100
    together = [each["luck"] for each in compared.summary()["learners"]]
    assert_allclose([each["p_value"] for each in together], expected)
    assert (expected - [each["p_value"] for each in alone]).max() > 0.1
    assert {each["learners_compared"] for each in together} == {3}


@pytest.mark.parametrize("name", ["invest", "allocate"])
def test_the_command_shows_every_learner_and_repeats_itself(name, command, tmp_path):
    market(bars=900).to_csv(tmp_path / "closes.csv")
    words = [name, "closes.csv", *(f"--learner={each}" for each in LEARNERS), "--luck", "--trials=19", "--seed=4"]
    code, out, _ = command(*words, "--out", "first")
    summary = json.loads((tmp_path / "first" / "summary.json").read_text())
    first_page = PdfReader(tmp_path / "first" / "report.pdf").pages[0].extract_text()
    ends = [each["final_equity"] for each in summary["learners"]] + [100_000 + summary["walk_forward"]["gain"]]
    assert code == 0 and all(f"{end:,.0f}" in text for end in ends for text in (out, first_page))
    assert pd.read_csv(tmp_path / "first" / "steps.csv")["learner"].unique().tolist() == LEARNERS
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary
