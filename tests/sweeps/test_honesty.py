"""What a sweep says about its best setting, and the choices that could have been made."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from numpy.testing import assert_allclose
from scipy import stats

import leaderlab as ll
from account_reference import market
from leaderlab.analysis import copies
from leaderlab.report.document import as_text
from leaderlab.stats import overfitting

CLOSES = market(1, 1400, seed=5)["A0"]
LOOKBACKS = range(2, 41, 2)
GRID = "trend:lookback=2..40:2"


def signals(closes):
    return pd.DataFrame({f"trend:lookback={each}": np.sign(closes.diff(each)) for each in LOOKBACKS}).iloc[40:]


def returns_by_hand(closes):
    """Without costs, each dated by its step's end."""
    return signals(closes).shift().mul(closes.pct_change(), axis=0).dropna()


def sharpes(returns):
    return returns.mean() / returns.std() * 252**0.5


def swept_freely(closes, experts=GRID, **terms):
    return ll.sweep(closes, experts, fees=0, periods_per_year=252, **terms)


def words(swept):
    return " ".join(as_text(swept._front()).split())


def test_the_worked_case_on_the_sp500():
    closes = sp500.load()["Close"][:5000]
    summary = swept_freely(closes, "crossover:fast=5,10,20,30,40,slow=50,100,150,200").summary()
    assert (summary["steps"], summary["best_settings"]) == (4800, {"fast": 40, "slow": 200})
    found = summary["best"]["sharpe"], summary["deflated_sharpe"], summary["overfit_probability"]
    assert found == pytest.approx((0.3755735, 0.6478404, 1272 / 12870), abs=1e-7)


def test_bailey_and_lopez_de_prados_example():
    """A skew of −3 and a kurtosis of 10 are those of a coin that falls one way 8.4% of the time."""
    ratios = np.random.default_rng(0).normal(size=100)
    by_chance = overfitting.sharpe_by_chance(ratios / ratios.std(ddof=1) * (0.5 / 250) ** 0.5)
    scores = stats.zscore(np.where(np.arange(1250) < 105, -1.0, 0.0), ddof=1)
    assert overfitting.deflated_sharpe(scores + 2.5 / 250**0.5, by_chance) == pytest.approx(0.9003968, abs=2e-5)


@pytest.mark.parametrize(("blocks", "rules"), [(4, 2), (6, 7), (8, 300)])
def test_the_probability_of_overfitting_is_the_count_over_every_half(blocks, rules):
    generator, overfitted = np.random.default_rng(rules), []
    returns = generator.normal(generator.normal(0, 0.1, rules), generator.uniform(0.5, 2, rules), (blocks, 20, rules))
    for half in combinations(range(blocks), blocks // 2):
        own, other = (each.reshape(-1, rules) for each in (returns[list(half)], np.delete(returns, half, axis=0)))
        ranks = stats.rankdata(other.mean(axis=0) / other.std(axis=0))
        overfitted.append(ranks[(own.mean(axis=0) / own.std(axis=0)).argmax()] / (rules + 1) <= 0.5)
    assert overfitting.overfit_probability(returns.sum(axis=1), (returns**2).sum(axis=1)) == np.mean(overfitted)


@pytest.mark.parametrize("start", [None, "2003-03"])
def test_the_figures_of_overfitting_are_those_of_the_scored_returns(start):
    summary, returns = swept_freely(CLOSES).between(start).summary(), returns_by_hand(CLOSES)[start:]
    blocks = returns.to_numpy()[len(returns) % 16 :].reshape(16, -1, len(LOOKBACKS))
    assert summary["overfit_probability"] == overfitting.overfit_probability(blocks.sum(1), (blocks**2).sum(1))
    by_chance = overfitting.sharpe_by_chance(sharpes(returns).to_numpy() / 252**0.5)
    best = returns[sharpes(returns).idxmax()]
    assert summary["best_expert"] == best.name
    assert summary["deflated_sharpe"] == pytest.approx(overfitting.deflated_sharpe(best.to_numpy(), by_chance))


def test_the_best_of_an_earlier_period_is_followed_into_a_later_one():
    swept, returns = swept_freely(CLOSES), returns_by_hand(CLOSES)
    part, late = swept.between("2004").summary(), returns["2004":]
    periods = [(part["held_out"], returns[:"2003"], late)]
    for summary, own in ((swept.summary(), returns), (part, late)):
        periods.append((summary["halves"], own[: len(own) // 2], own[len(own) // 2 :]))
    for found, *pair in periods:
        earlier, later = map(sharpes, pair)
        best = earlier.idxmax()
        assert found == {
            "expert": best,
            "earlier_sharpe": pytest.approx(earlier[best]),
            "later_sharpe": pytest.approx(later[best]),
            "later_rank": later.rank(ascending=False)[best],
            "correlation": pytest.approx(stats.spearmanr(earlier, later)[0]),
        }
    assert swept.summary()["held_out"] is None


def crashing():
    """It falls steadily, and then more than doubles on the last day of 2003, which ruins a short."""
    closes = CLOSES * np.exp(-0.003 * np.arange(len(CLOSES)))
    return closes * np.where(closes.index >= "2003-12-31", 2.3, 1)


def test_a_later_ruin_does_not_hide_an_earlier_best_and_ranks_last():
    rules = ["opposite:hold", "hold", "cash"]
    swept = swept_freely(crashing(), rules, jumps="keep", learner="uniform")
    earlier = sharpes(-crashing().pct_change()[1:][:"2002"])
    found = swept.between("2003").summary()["held_out"]
    assert [*found.values()][:4] == ["opposite:hold", pytest.approx(earlier), None, 3]
    assert "opposite:hold, ranked 3 of 3 in this part: it was ruined." in words(swept.between("2003"))
    picks = {each["year"]: each["expert"] for each in swept.summary()["choices"]["yearly_best"]["years"]}
    assert picks[2003] == "opposite:hold" != picks[2004]
    with pytest.raises(ll.InputError, match="The account of yearly_best was ruined on 2003-12-31"):
        swept.between("2005").summary()


def test_rules_with_no_sharpe_ratio_change_no_figure_of_overfitting():
    rules = "crossover:fast=2..9,slow=20"
    alone, among = (
        swept_freely(CLOSES, each, leverage=200).summary()
        for each in (rules, [rules, "cash", *ll.grid(lambda prices, size: prices * 0 + size, size=[-200, 200])])
    )
    assert (among["rules_ruined"], among["rules_idle"]) == (2, 1)
    for key in ("overfit_probability", "deflated_sharpe", "median_sharpe"):
        assert among[key] == alone[key]


def test_a_part_has_one_set_of_figures_where_costs_depend_on_the_accounts_size():
    part = ll.sweep(CLOSES, GRID, min_fee=5, lot=1, capital=5_000).between("2004")
    row, best = part.table.loc[part.summary()["best_expert"]], part.summary()["best"]
    assert [best["final_equity"], best["sharpe"]] == pytest.approx([row["final_equity"], row["sharpe"]])
    assert (part.equity.iloc[0].round(6) == 5_000).all()


def test_an_exit_that_never_filled_is_not_named_as_the_best():
    assert ll.sweep(CLOSES, "trend with stop=90%,none,80%").summary()["best_expert"] == "trend"


@pytest.mark.parametrize("every", [None, "quarter", 200])
def test_the_yearly_choice_takes_up_a_strategy_as_the_year_begins(every):
    swept = ll.sweep(market(4, 2400, 3), strategies="rotation:lookback=5..60:5,top=1,2", every=every, fees=0)
    years = swept.summary()["choices"]["yearly_best"]["years"][2:]
    assert len({each["expert"] for each in years}) > 1
    for each in years:
        own = swept.account(each["expert"]).between(str(each["year"]), str(each["year"])).summary()
        assert each["return_pct"] == pytest.approx(own["total_return_pct"])


def test_no_pick_rests_on_less_than_half_a_year():
    swept = ll.sweep(CLOSES["2001-06":], GRID)
    picks = [each["expert"] == "equal weights" for each in swept.summary()["choices"]["yearly_best"]["years"]]
    assert picks[:3] == [True, True, False] and "the yearly choice held equal weights" not in words(swept)
    assert "the yearly choice held equal weights" in words(swept.between(None, "2002"))


def test_the_yearly_choice_follows_the_best_so_far_and_pays_for_its_changes():
    returns, table = returns_by_hand(CLOSES), signals(CLOSES)
    picks = {year: sharpes(returns[: str(year - 1)]).idxmax() for year in range(2002, 2007)}
    years = [*returns.index.year, 2006]
    held = [
        row[picks[year]] if year in picks else row.mean()
        for year, (_, row) in zip(years, table.iterrows(), strict=True)
    ]
    assert len({*picks.values()}) > 1
    for fees in (0, 1e-5):  # too small to change a pick
        swept = ll.sweep(CLOSES, GRID, fees=fees)
        positions = pd.Series(held, table.index).reindex(CLOSES.index)
        account = ll.invest(CLOSES, {"picked": positions}, fees=fees, risk=None, band=False)
        assert_allclose(swept.equity["yearly_best"], account.equity, 1e-9)
    found = swept.summary()["choices"]["yearly_best"]
    assert {each["year"]: each["expert"] for each in found["years"]} == {2001: "equal weights"} | picks
    ends = account.equity.groupby(account.equity.index.year).last()
    assert_allclose([each["return_pct"] for each in found["years"]], 100 * (ends / ends.shift(fill_value=1e5) - 1))
    assert found["changes"] == 1 + sum(picks[year] != picks[year - 1] for year in range(2003, 2007))


@pytest.mark.parametrize("cut", ["2002-12-31", "2003-01-01", "2004-07-01"])
def test_no_choice_sees_the_future(cut):
    later = np.where(CLOSES.index > cut, np.random.default_rng(1).normal(0, 0.03, len(CLOSES)), 0)
    real, other = (ll.sweep(closes, GRID).equity for closes in (CLOSES, CLOSES * np.exp(later.cumsum())))
    chosen = ["learner", "yearly_best", "equal_weights"]
    assert_allclose(real.loc[:cut, chosen], other.loc[:cut, chosen], 1e-12)
    assert (real[chosen].iloc[-1] != other[chosen].iloc[-1]).all()


def test_the_verdict_leads_with_the_choices_and_says_what_was_left_out():
    swept = ll.sweep(CLOSES, GRID, fees=0.01)
    ends, said = swept.equity.iloc[-1], words(swept)
    assert (ends[:4] < 100_000).all()
    assert (
        f"Choosing as you went, from 100,000: the learner ended with {ends['learner']:,.0f}; the best so far, chosen "
        f"again each year, ended with {ends['yearly_best']:,.0f}; and equal weights ended with "
        f"{ends['equal_weights']:,.0f}. All three lost money."
    ) in said
    assert said.index("Choosing as you went") < said.index("itself a loss") < said.index("deflated")
    assert "trend:lookback=40. That leaves out the first 40 of 1,400 bars, 2001-01-01 to 2001-02-23." in said


@pytest.mark.parametrize(("width", "peak", "shape"), [(0.5, 12, "is a spike"), (8, 30, "stands on a plateau")])
def test_a_plateau_is_told_from_a_spike(width, peak, shape):
    future = np.sign(CLOSES.diff().shift(-1)).fillna(0)

    def knowing(prices, setting):
        knows = np.random.default_rng(setting).random(len(prices)) < np.exp(-(((setting - peak) / width) ** 2)) * 0.8
        return future.where(knows, 1.0)

    swept = swept_freely(CLOSES, ll.grid(knowing, setting=range(1, 31)), allow_lookahead=True)
    table, summary = swept.table, swept.summary()
    near = table["sharpe"][(table["setting"] - summary["best_settings"]["setting"]).abs().between(1, 3)]
    assert summary["surroundings"] == {
        "neighbours": len(near),
        "median_sharpe": near.median(),
        "is_plateau": width > 1,
        "at_edge": ["setting"] * (summary["best_settings"]["setting"] == 30),
    }
    assert f"The best {shape}" in words(swept) and "look-ahead" in words(swept).lower()


def peeking(prices, window, cheat):
    return np.sign(prices.diff(window).shift(-(window == cheat))).ffill()


def test_a_sample_and_the_leaders_get_the_look_ahead_check_and_are_named():
    swept = ll.sweep(CLOSES[:400], ll.grid(peeking, window=range(1, 52), cheat=0))
    table, checked = swept.table, (summary := swept.summary())["lookahead_checked"]
    leaders = {*table["sharpe"].nlargest(3).index, table["final_equity"].idxmax(), summary["halves"]["expert"]}
    leaders.add(summary["choices"]["yearly_best"]["years"][1]["expert"])
    assert set(checked) == leaders | set(table.index[::10]) and not leaders <= set(table.index[::10])
    assert all(name in words(swept) for name in checked[:10])


@pytest.mark.parametrize("cheat", [4, 51])
def test_a_setting_that_looks_ahead_is_refused_if_it_leads_or_is_sampled(cheat):
    with pytest.raises(ll.LookAheadError, match=f"window={cheat},"):
        ll.sweep(CLOSES[:400], ll.grid(peeking, window=range(1, 52), cheat=cheat))


def test_a_setting_that_the_yearly_choice_follows_is_checked():
    def early_peek(prices, window):
        honest = np.sign(prices.diff(window)).fillna(0)
        return honest.where((np.arange(len(prices)) > 200) | (window != 2), peeking(prices, 1, 1))

    rules = ll.grid(early_peek, window=range(1, 52))
    closes = market(1, 5000, 1)["A0"]
    unchecked = ll.sweep(closes, rules, fees=0.004, allow_lookahead=True)
    assert "early_peek:window=2" not in [
        *unchecked.table["sharpe"].nlargest(3).index,
        unchecked.summary()["halves"]["expert"],
    ]
    with pytest.raises(ll.LookAheadError, match="window=2"):
        ll.sweep(closes, rules, fees=0.004)


def test_a_row_gets_the_look_ahead_check_before_it_becomes_an_account():
    def losing(prices, window):
        return -peeking(prices, window, 4)

    swept = ll.sweep(CLOSES[:400], ll.grid(losing, window=range(1, 52)))
    with pytest.raises(ll.LookAheadError):
        swept.account("losing:window=4")


@pytest.mark.parametrize(("start", "keep_drift"), [(None, False), (None, True), ("2004", False)])
def test_each_copy_counts_with_the_best_of_the_whole_grid(start, keep_drift):
    swept = swept_freely(CLOSES).between(start)
    luck, own = swept.luck(5, seed=3), swept._review.best
    draws = (np.random.default_rng([3, copies.SEED, keep_drift, number]) for number in range(5))
    made = map(copies.Copies(own.plan.universe, keep_drift, False, own.since).drawn, draws)
    expected = [sharpes(returns_by_hand(pd.Series(each.closes[:, 0], CLOSES.index))[start:]).max() for each in made]
    assert_allclose(luck["timing_copy_sharpes" if keep_drift else "copy_sharpes"], expected)
    assert luck["p_value"] == (1 + sum(each >= swept.table["sharpe"].max() for each in luck["copy_sharpes"])) / 6


def test_an_edge_is_claimed_on_strong_memory_and_picking_does_not_pass_for_one():
    assert ll.sweep(ll.simulate(0.7, 1500, 1), GRID).luck(39)["edge"]
    noise = [swept_freely(market(1, 700, seed), "trend:lookback=1..100") for seed in range(20)]
    picked, alone = ([each.luck(19)["p_value"] for each in some] for some in (noise, map(ll.Sweep.account, noise)))
    assert np.mean(alone) < 0.2 and 0.35 < np.mean(picked) < 0.7
    assert sum(each.luck(19)["edge"] for each in noise) <= 1
