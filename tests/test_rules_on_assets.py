"""A user's rules in an account of several assets: what is checked on each, what is refused, and how files are run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import leaderlab as ll
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import check_assets
from leaderlab.experts.outside_data import fitted_to_prices
from leaderlab.experts.own import OwnExpert
from leaderlab.experts.reruns import Reruns
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras
from made_bars import bars_of

DAYS = pd.bdate_range("2010-01-04", periods=800)


def market(count, edge=lambda move, volume, news: 0.0, seed=0):
    """Bars by name, each a day shorter than the last, and a series of news. `edge` gives the next move's mean."""
    generator = np.random.default_rng(seed)
    news, (moves, volumes) = generator.normal(size=len(DAYS)), generator.normal(size=(2, len(DAYS), count))
    for day in range(1, len(DAYS)):
        moves[day] += edge(moves[day - 1], volumes[day - 1], news[day - 1])
    closes, volumes = (50 + np.arange(count)) * np.exp(0.01 * moves.cumsum(axis=0)), 1e6 * np.exp(0.3 * volumes)
    bars = (pd.DataFrame({"close": closes[:, at], "volume": volumes[:, at]}, DAYS)[at:] for at in range(count))
    return {f"a{at}": each for at, each in enumerate(bars)}, pd.Series(news, DAYS)


def doubt(rule, assets, news):
    universe = as_universe(assets, None, Extras.checked({"news": news}, "news"), are_read=True)
    return check_assets(as_pool({"mine": rule}), universe)[0]["mine"].reason


def features(bars, columns):
    """The columns' last few changes, as wavy functions so that a small difference matters."""
    scales = {"close": 0.5, "volume": 4e5, "news": 1.4}
    moves = np.diff(bars[columns].to_numpy() / [scales[column] for column in columns], axis=0)
    return np.sin(5 * np.hstack([np.pad(moves, ((1 + lag, 0), (0, 0)))[: len(bars)] for lag in range(3)]))


def fitted(frames, columns, neighbours=1):
    """A model that recalls what followed the most similar bars."""
    tree = KDTree(np.vstack([features(bars, columns) for bars in frames]))
    answers = np.concatenate([np.sign(bars["close"].diff().shift(-1).fillna(0)) for bars in frames])
    return lambda bars: answers[tree.query(features(bars, columns), [*range(1, neighbours + 1)])[1]].mean(axis=1)


@pytest.mark.parametrize("asset", ["a0", "a7"])
@pytest.mark.parametrize("columns", [["close"], ["close", "volume"], ["volume", "news"]])
def test_a_fitted_model_is_doubted_whatever_it_reads_and_whichever_asset_it_knows(columns, asset):
    assets, news = market(8)
    model = fitted([assets[asset].assign(news=news)], columns, neighbours=2)
    assert "fitted" in doubt(lambda prices, bars: model(bars), assets, news)


def test_a_table_of_answers_for_a_short_asset_is_refused():
    assets, news = market(6)
    closes = assets["a5"]["close"]
    answers = dict(zip(closes, np.sign(closes.diff().shift(-1).fillna(0)), strict=True))
    with pytest.raises(ll.LookAheadError, match="a5: "):
        doubt(lambda prices: [answers.get(price, 0) for price in prices], assets, news)


def test_a_model_that_fails_on_other_prices_is_still_doubted():
    bars = market(1)[0]["a0"]
    models = {bars["close"].iloc[0]: fitted([bars], ["close"], neighbours=2)}
    rule = OwnExpert(lambda prices: models[prices.iloc[0]](prices.to_frame("close")), "mine")
    assert fitted_to_prices(Reruns("mine", rule, bars_of(bars)))


def patterns(prices):
    return sum((prices.diff().shift(lag) > 0) * 2**lag for lag in range(8)).to_numpy()


def test_a_model_of_all_the_assets_is_doubted_although_it_knows_little_of_each():
    assets, news = market(24)
    generator = np.random.default_rng(0)
    votes = np.zeros(256)

    for bars in assets.values():
        np.add.at(votes, patterns(bars["close"]), np.sign(bars["close"].diff().shift(-1).fillna(0)))
    assert "fitted" in doubt(lambda prices: np.sign(votes[patterns(prices)]), assets, news)
    generator.shuffle(votes)
    assert doubt(lambda prices: np.sign(votes[patterns(prices)]), assets, news) is None


def test_what_a_rule_keeps_from_its_first_sight_of_a_short_asset_is_cut_off():
    assets, news = market(6)
    means, first = {}, assets["a5"]["close"].iloc[0]

    def rule(prices):
        mean = means.setdefault(prices.iloc[0], prices.mean()) if prices.iloc[0] == first else prices.iloc[0]
        return mean - prices

    with pytest.raises(ll.LookAheadError, match=r"a5: .* cut off"):
        doubt(rule, assets, news)


def test_a_rule_that_cannot_be_copied_faithfully_is_not_refused():
    side = object()
    sides = {id(side): 1}
    assert doubt(lambda prices: np.sign(prices.diff()) * sides.get(id(side), -1), *market(5)) is None


EDGES = {
    "memory": (lambda move, volume, news: 0.2 * move, lambda prices, bars: np.sign(prices.diff())),
    "news": (lambda move, volume, news: 0.3 * news, lambda prices, bars: bars["news"] > 0),
    "volume": (lambda move, volume, news: 0.3 * volume, lambda prices, bars: bars["volume"] > 1e6),
    "moves on volume go on": (
        lambda move, volume, news: 0.3 * np.sign(move * volume),
        lambda prices, bars: np.sign(prices.diff() * (bars["volume"] - 1e6)),
    ),
    "panic": (
        lambda move, volume, news: 1.5 * ((move < -0.5) & (volume > 1)),
        lambda prices, bars: (prices.pct_change() < -0.005) & (bars["volume"] > 1.35e6),
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_real_edge_is_not_doubted_on_any_of_many_assets(name):
    edge, rule = EDGES[name]
    assert doubt(rule, *market(40, edge)) is None


def test_a_few_lucky_trades_on_one_of_many_assets_raise_no_doubt():
    assets, news = market(20)
    moves = np.log(assets["a19"]["close"]).diff().fillna(0).clip(-0.02, 0.02)
    moves.iloc[[200, 400, 600]], moves.iloc[[201, 401, 601]] = -0.06, 0.15
    moves.iloc[[202, 402, 602]] = -0.001
    assets["a19"]["close"] = 50 * np.exp(moves.cumsum())
    assert doubt(lambda prices: prices.pct_change() < -0.05, assets, news) is None


def test_an_edge_in_a_small_premium_over_the_price_is_not_doubted():
    assets, news = market(1, lambda move, volume, news: 0.5 * news)
    fair = assets["a0"]["close"] * (1 + 1e-5 * news)
    assert doubt(lambda prices, bars: np.sign(bars["news"] - prices), assets, fair) is None


CLOSES = pd.DataFrame({name: bars["close"] for name, bars in market(2)[0].items()}).dropna()
WEIGHTS = pd.DataFrame({"a0": 1.0, "a1": 0.0}, CLOSES.index)


@pytest.mark.parametrize(
    ("experts", "cause"),
    [
        (WEIGHTS, "named like the assets"),
        (dict(WEIGHTS.items()), "named like the assets"),
        ({"a0": 0.6, "a1": 0.4}, "named like the assets"),
        ({"a0": "hold", "a1": "cash"}, "named like the assets"),
        (WEIGHTS[["a1"]], "made for one asset"),
        (["hold", ll.opposite(WEIGHTS["a0"].rename("mine"))], "made for one asset"),
        ((WEIGHTS["a0"] > 0, WEIGHTS["a1"] > 0), "made for one asset"),
    ],
)
def test_what_was_made_for_one_asset_is_not_played_on_several(experts, cause):
    with pytest.raises(ll.InputError, match=cause):
        ll.invest(CLOSES, experts, allow_lookahead=True)


def test_finished_positions_are_played_on_one_asset():
    assert (ll.invest(CLOSES["a0"], WEIGHTS[["a0"]], risk=None).shares.iloc[:-1] > 0).all(axis=None)


@pytest.mark.parametrize("words", [["run", "prices.csv"], ["invest", "prices.csv"], ["run", "--steps=50"]])
def test_a_command_runs_a_rule_file_once(command, words):
    CLOSES["a0"][:60].to_csv("prices.csv")
    Path("rules.py").write_text("print('running')\nup = lambda p: p.diff() > 0\ndown = lambda p: p.diff() < 0\n")
    experts = ["--expert=rules.py:up", f"--expert={Path('rules.py').resolve()}:down", "--expert=opposite:rules.py:up"]
    code, _, complaint = command(*words, *experts, "--no-report")
    assert code == 0, complaint
    assert complaint.count("running") == 1


def test_a_pool_runs_a_rule_file_once(tmp_path, capsys):
    (file := tmp_path / "rules.py").write_text("print('running')\nup = lambda p: p > 1\ndown = lambda p: p < 1\n")
    as_pool({"a": f"{file}:up", "b": f"{file}:down"})
    assert capsys.readouterr().out == "running\n"


def with_opens(bars, seed=0, gap=0.03):
    """The opens stray so far that their moves say little of the closes'."""
    return bars.assign(open=bars["close"] * np.exp(np.random.default_rng(seed).normal(0, gap, len(bars))))


def recalling(bars, earned):
    """A model that recalls what was `earned` after each pattern of rises and falls."""
    votes = np.bincount(patterns(bars["close"]), np.sign(earned.fillna(0)), minlength=256)
    return lambda prices: np.sign(votes[patterns(prices)])


@pytest.mark.parametrize(("delay", "fill"), [(1, "close"), (5, "close"), (0, "next-open"), (2, "next-open")])
def test_a_model_fitted_to_the_move_that_it_earns_is_doubted(delay, fill):
    bars = with_opens(market(1)[0]["a0"])
    fills = bars["close"].shift(-delay) if fill == "close" else bars["open"].shift(-delay - 1)
    rule = recalling(bars, fills.shift(-1) - fills)
    assert ll.backtest(bars, {"mine": rule}, delay=delay, fill=fill).summary()["lookahead_unchecked"] == ["mine"]
    assert not ll.backtest(bars, {"mine": rule}).summary()["lookahead_unchecked"]


@pytest.mark.parametrize("asset", ["a0", "a5"])
def test_a_model_fitted_to_any_assets_opens_is_doubted(asset):
    assets = {name: with_opens(bars, len(bars)) for name, bars in market(6)[0].items()}
    rule = recalling(assets[asset], assets[asset]["open"].diff().shift(-2))
    assert "fitted" in check_assets(as_pool({"mine": rule}), as_universe(assets, at_open=True))[0]["mine"].reason


@pytest.mark.parametrize("terms", [{"delay": 1}, {"fill": "next-open"}])
@pytest.mark.parametrize("seed", range(3))
def test_a_real_edge_in_a_later_move_is_not_doubted(terms, seed):
    shocks = np.random.default_rng(seed).normal(0, 0.01, len(DAYS) + 2)
    closes = pd.Series(100 * np.exp((shocks[2:] + 0.5 * shocks[:-2]).cumsum()), DAYS)
    bars = pd.DataFrame({"open": closes.shift() * (1 - 0.8 * closes.pct_change().shift()), "close": closes}).dropna()
    run = ll.backtest(bars, lambda prices: np.sign(prices.diff()), **terms)
    assert run.summary()["sharpe"] > 3 and not run.summary()["lookahead_unchecked"]
