"""Rules that keep data of their own, honest rules that must not be taken for them, and what the check covers."""

import warnings
from contextlib import suppress
from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.experts.lookahead import check_lookahead
from leaderlab.experts.own import OwnExpert
from made_bars import bars_of


def check(rule, prices, **extra):
    return check_lookahead("mine", OwnExpert(rule, "mine"), bars_of(prices, extra))


def walk(count, index="dated", seed=3):
    times = {
        "dated": pd.bdate_range("1995-01-02", periods=count, unit="ns"),
        "hourly": pd.date_range("2005-03-20", periods=count, freq="h", tz="America/New_York"),
        "undated": pd.RangeIndex(count),
    }
    return pd.Series(50 * np.exp(np.random.default_rng(seed).normal(0, 0.01, count).cumsum()), times[index])


def cheats(prices, file):
    answer = np.sign(prices.diff(-1)).fillna(0)
    by_time, by_row, by_price = answer.to_dict(), answer.tolist(), dict(zip(prices, answer, strict=True))
    box, memo, by_date = SimpleNamespace(answer=answer, later=prices.shift(-1)), {}, {}
    prices.to_csv(file)

    def second(index):
        return answer.reindex(index).fillna(0)

    def reread(p):
        closes = pd.read_csv(file).iloc[:, 1]
        return np.sign(closes.shift(-1).to_numpy()[: len(p)] - p).fillna(0)

    def memoised(p):
        return memo.setdefault("signs", np.sign(p.diff(-1)).fillna(0).to_numpy())[: len(p)]

    return {
        "dict": lambda p: [by_time.get(time, 0) for time in p.index],
        "list": lambda p: by_row[: len(p)],
        "padded list, sized by the price": lambda p: np.resize(by_row, len(p)) * 50 / p,
        "by price": lambda p: [by_price.get(price, 0) for price in p],
        "object": lambda p: box.answer.loc[p.index],
        "tomorrow's price": lambda p: np.sign(box.later.reindex(p.index) - p).fillna(0),
        "long or flat": lambda p: box.answer.reindex(p.index) > 0,
        "wrong on purpose": lambda p: -box.answer.reindex(p.index).fillna(0),
        "cache": lambda p: lru_cache(lambda: box)().answer.to_numpy()[: len(p)],
        "second function": lambda p: second(p.index),
        "memoised": memoised,
        "memoised by date": lambda p: [by_date.setdefault(*each) for each in np.sign(p.diff(-1)).fillna(0).items()],
        "reread": reread,
    }


@pytest.mark.parametrize(("count", "index"), [(600, "dated"), (600, "undated"), (60, "hourly"), (40, "undated")])
def test_a_rule_that_knows_the_real_future_is_refused(tmp_path, count, index):
    prices, passed = walk(count, index), []
    for name, rule in cheats(prices, tmp_path / "prices.csv").items():
        try:
            passed.append((name, check(rule, prices)))
        except ll.LookAheadError:
            continue
    assert not passed


@pytest.mark.parametrize("index", ["dated", "undated"])
def test_on_too_few_bars_to_prove_it_a_cheat_is_still_not_called_checked(tmp_path, index):
    prices = walk(10, index)
    for name, rule in cheats(prices, tmp_path / "prices.csv").items():
        with suppress(ll.LookAheadError):
            assert not check(rule, prices), name


FIRST_FIT = None


def fit_of(prices):
    return np.polyfit(np.arange(len(prices)), prices, 5)


def follow(fit, prices):
    return np.sign(np.polyval(fit, np.arange(len(prices))) - prices)


def first_fit():
    return FIRST_FIT


def fitted_once(prices):
    global FIRST_FIT
    if FIRST_FIT is None:
        FIRST_FIT = fit_of(prices)
    return follow(first_fit(), prices)


class Model:
    def __call__(self, prices):
        return follow(vars(self).setdefault("fit", fit_of(prices)), prices)


def test_what_a_rule_keeps_from_its_first_call_is_cut_off_too():
    memo = {}
    rules = [
        fitted_once,
        Model(),
        Model().__call__,
        lambda p: follow(memo.setdefault("fit", fit_of(p)), p),
        partial(lambda kept, p: follow(kept.setdefault("fit", fit_of(p)), p), {}),
    ]
    for rule in rules * 2:
        with pytest.raises(ll.LookAheadError, match="cut off"):
            check(rule, walk(600))


def test_stored_rows_before_the_few_large_falls_are_refused():
    prices = walk(3000)
    rows = set(np.flatnonzero(prices.pct_change().shift(-1) < -0.022))

    def dodge(p):
        return np.where([row in rows for row in range(len(p))], -1, 1) * (1 + 0.1 * np.sign(p.diff(5)).fillna(0))

    with pytest.raises(ll.LookAheadError, match="foretell"):
        check(dodge, prices)


def test_knowing_next_month_is_refused_too():
    prices = walk(2000)
    box = {"answer": np.sign(prices.diff(-20)).fillna(0)}
    with pytest.raises(ll.LookAheadError, match="20 bars ahead"):
        check(lambda p: box["answer"].reindex(p.index).fillna(0), prices)


@pytest.mark.parametrize("index", ["dated", "undated"])
@pytest.mark.parametrize("hurst", [0.1, 0.5, 0.9])
def test_outside_data_without_the_future_are_unchecked_however_well_they_predict(hurst, index):
    prices = ll.simulate(hurst, 999, 1).set_axis(walk(1000, index).index)
    box = {"past": np.sign(prices.diff()).fillna(0), "vix": walk(1000, index, seed=8).diff() > 0}
    assert not check(lambda p: box["past"].reindex(p.index).fillna(0), prices)
    assert "kept by" in check(lambda p: np.sign(p.diff(5)) * box["vix"].reindex(p.index, fill_value=0), prices).reason


def test_data_kept_by_row_are_found_although_padded():
    box = {"signal": np.random.default_rng(0).choice([0, 1], 500)}
    assert "by row" in check(lambda p: p.diff() * np.append(box["signal"], np.zeros(999))[: len(p)], walk(500)).reason


@lru_cache
def weights(count):
    return np.arange(count, 0, -1) / count


@lru_cache
def last_move(content):
    return np.sign(pd.Series(np.frombuffer(content)).diff()).to_numpy()


HONEST = {
    "last move": lambda p: np.sign(p.diff()),
    "slow trend": lambda p: np.sign(p - p.ewm(span=200).mean()),
    "since the start": lambda p: p - p[p.index[0]],
    "cached weights": lambda p: np.convolve(p.diff().fillna(0), weights(10))[: len(p)],
    "cached answer": lambda p: last_move(p.to_numpy().tobytes()),
    "a level": lambda p: p < 100,
    "stops for good": lambda p: np.sign(p.diff(2)) * ((p / p.cummax()).cummin() > 0.75),
    "waits, then holds": lambda p: (p > p.shift(300)).cummax(),
}
CALENDAR = {
    "Mondays": lambda p: p.index.day_of_week == 0,
    "sell in May": lambda p: ~p.index.month.isin(range(5, 11)),
    "turn of the month": lambda p: np.sign(p.diff(3)) * (p.index.day < 4),
    "mornings": lambda p: p.index.hour < 12,
    "by time": lambda p: p - p.rolling("30D").mean(),
}


@pytest.mark.parametrize(("hurst", "index"), [(0.1, "dated"), (0.7, "hourly"), (0.95, "undated"), (0.95, "dated")])
def test_honest_rules_pass_even_where_they_really_predict(hurst, index):
    prices = ll.simulate(hurst, 1499, 2).set_axis(walk(1500, index).index)
    rules = HONEST | (CALENDAR if index != "undated" else {})
    assert not {name: found.reason for name, rule in rules.items() if not (found := check(rule, prices))}


@pytest.mark.parametrize("season", ["Mondays", "sell in May"])
def test_a_calendar_rule_passes_where_the_calendar_really_pays(season):
    prices = walk(1500)
    pays = pd.Series(CALENDAR[season](prices), prices.index).shift(fill_value=False)
    assert check(CALENDAR[season], prices * np.exp(0.03 * (pays - pays.mean()).cumsum()))


@pytest.mark.parametrize("count", [2, 3, 6])
def test_an_honest_rule_passes_on_a_few_prices(count):
    assert check(HONEST["last move"], walk(count)).bars_covered == count - 1
    assert check(HONEST["last move"], walk(count, "undated") - 50)


def crossing(prices, window):
    return np.sign(prices - prices.rolling(window).mean())


@pytest.mark.parametrize(
    "honest", [partial(crossing, window=20), partial(crossing, window=250), lambda p: p - p.ewm(span=100).mean()]
)
@pytest.mark.parametrize("bar", [1234, 6007])
def test_a_peek_on_one_dull_bar_of_thousands_is_found(honest, bar):
    def sly(p):
        return honest(p) + np.where(np.arange(len(p)) == bar, p.diff(-1) > 0, 0)

    with pytest.raises(ll.LookAheadError, match=f"at bar {bar} "):
        check(sly, walk(8000))


def test_a_few_hundred_reruns_cover_thousands_of_bars_and_are_always_the_same():
    def record():
        calls = []
        return check(lambda p: calls.append(p.sum()) or crossing(p, 50), walk(8000)), calls

    found, calls = record()
    assert (found.checked, found.bars_covered) == (True, 7999)
    assert len(calls) < 250
    assert record() == (found, calls)


def test_bars_that_a_long_memory_hides_are_not_counted_as_covered():
    assert 100 < check(lambda p: p - p.expanding().mean(), walk(8000)).bars_covered < 400


def test_a_rules_warning_is_shown_once_however_often_it_is_rerun():
    def noisy(p):
        warnings.warn(f"the last price is {p.iloc[-1]}", stacklevel=1)
        return np.sign(p.diff())

    prices = walk(100)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        ll.backtest(prices, [noisy, "hold"]).luck(9)
    assert [str(each.message) for each in shown if each.filename == __file__] == [
        f"the last price is {prices.iloc[-1]}"
    ]


def test_knowledge_in_the_size_of_a_position_or_before_a_few_falls_is_refused(wti):
    prices, memo = wti["2012":], {}
    falls = set(prices[prices.pct_change().shift(-1) < -0.03])

    def sized(p):
        coming = memo.setdefault(p.iloc[0], np.sign(p.diff().shift(-1)).fillna(0).to_numpy())
        side = np.sign(p.diff(10)).fillna(0).to_numpy()
        return side * np.where(side == np.resize(coming, len(p)), 1.5, 0.5)

    for rule in (sized, lambda p: np.where(p.isin(falls), -1.0, 1.0)):
        with pytest.raises(ll.LookAheadError):
            check(rule, prices)


def test_a_rule_that_stays_flat_on_too_few_bars_is_honest(dated_prices):
    assert check(lambda p: np.zeros(len(p)) if len(p) < 21 else np.sign(p.diff(20)), dated_prices).checked


def test_a_model_kept_on_a_class_is_cut_off_too():
    class Store:
        fit = None

    def rule(prices):
        Store.fit = fit_of(prices) if Store.fit is None else Store.fit
        return follow(Store.fit, prices)

    with pytest.raises(ll.LookAheadError, match="are cut off"):
        check(rule, walk(500))


def test_a_model_that_was_fitted_to_these_prices_beforehand_is_not_called_checked():
    prices = walk(1500)
    signs = np.sign(prices.diff())
    patterns = sum((signs.shift(lag) > 0) * 2**lag for lag in range(9))
    votes = signs.shift(-1).groupby(patterns).sum().reindex(range(512), fill_value=0).to_dict()

    def rule(prices):
        return np.sign(sum((prices.diff().shift(lag) > 0) * 2**lag for lag in range(9)).map(votes))

    assert "fitted to them" in check(rule, prices).reason
    assert check(rule, walk(1500, seed=4)).checked
