"""`plot` and the notebook's display."""

import html
import re
import tracemalloc

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import leaderlab as ll
from leaderlab.api.account import Account
from leaderlab.api.backtest import Backtest

NAME = "<img src=x> $\\oops$"
CLOSES = pd.DataFrame(
    100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (400, 2)).cumsum(axis=0)),
    pd.bdate_range("2020-01-01", periods=400),
    [NAME, "b"],
)
RESULTS = {
    "run": lambda: ll.backtest(CLOSES["b"], {NAME: "hold"}),
    "table": lambda: ll.play(CLOSES.diff().dropna().assign(b=lambda gains: gains[NAME] - 0.1)),
    "forecasts": lambda: ll.combine(CLOSES, CLOSES[NAME] + 0.1),
    "invest": lambda: ll.invest(CLOSES, {NAME: "hold"}),
    "allocate": lambda: ll.allocate(CLOSES.assign(**{NAME: CLOSES[NAME].iloc[:300]})),
    "study": lambda: ll.study(paths=16, steps=40, seed=1, fees=[0, 0.001]),
}


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def kinds_of(result):
    with pytest.raises(ll.InputError, match="Unknown kind of plot 'nope'") as refusal:
        result.plot("nope")
    assert not pyplot.get_fignums()
    return str(refusal.value).partition("from: ")[2].rstrip(".").split(", ")


@pytest.mark.parametrize("name", RESULTS)
def test_every_kind_draws_on_the_callers_axes(name):
    result = RESULTS[name]()
    if hasattr(result, "luck"):
        result.luck(9)
    for kind in kinds_of(result):
        ax = Figure().subplots()
        assert result.plot(kind, ax) is ax and ax.has_data() and ax.get_title(), kind
        assert f'"{kind}"' in result.plot.__doc__
        ax.figure.draw_without_rendering()
    assert not pyplot.get_fignums()
    with pytest.raises(ll.InputError, match=r"\.pdf"):
        result.report("x.html")


def test_a_new_figure_shows_the_figures_and_leaves_the_settings():
    run, account = RESULTS["run"](), RESULTS["invest"]().between("2021")
    with matplotlib.rc_context({"font.size": 31, "axes.grid": False}):
        before = dict(matplotlib.rcParams)
        gain, equity = run.plot(), account.plot()
        assert dict(matplotlib.rcParams) == before
    assert pyplot.get_fignums() == [gain.figure.number, equity.figure.number]
    np.testing.assert_allclose(gain.lines[0].get_ydata(), (CLOSES["b"] - CLOSES["b"].iloc[0])[1:])
    np.testing.assert_allclose(equity.lines[0].get_ydata(), account.equity)


def test_a_studys_cell_can_be_chosen():
    study = RESULTS["study"]()
    drawn = study.plot("distribution", hurst=0.7, fees=0.001).lines[-1].get_xdata()
    assert drawn[49] == pytest.approx(study.paths.query("hurst == 0.7 and fees > 0")["gain"].median())
    with pytest.raises(ll.InputError, match=r"0\.3, 0\.5, 0\.7"):
        study.plot("gain", hurst=0.9)


@pytest.mark.parametrize("name", RESULTS)
def test_display_and_default_plot_rerun_nothing_and_keep_text_as_text(name, monkeypatch):
    for owner, slow in (
        (Backtest, "_test_luck"),
        (Backtest, "fee_sweep"),
        (Account, "_test_luck"),
        (Account, "portfolio"),
    ):
        monkeypatch.setattr(owner, slow, None)
    result = RESULTS[name]()
    page = result._repr_html_()
    assert result.plot().has_data()
    assert set(re.findall(r"<(\w+)", page)) <= {
        "div",
        "p",
        "b",
        "br",
        "span",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
    }
    assert name in ("study", "run") or html.escape(NAME) in page


def test_the_display_tells_of_luck_once_it_is_tested():
    result = ll.backtest(ll.simulate(0.8, 300, seed=1))
    assert "Call .luck()" in result._repr_html_()
    result.luck(19)
    assert "of 19 no-edge copies" in result._repr_html_()


@pytest.mark.parametrize("kind", ["gain", "weights"])
def test_a_chart_makes_no_copy_of_the_table(kind):
    gains = np.random.default_rng(0).normal(size=(50_000, 40))
    game = ll.play(gains, values="gains")
    game.plot(kind, Figure().subplots())
    tracemalloc.start()
    game.plot(kind, Figure().subplots())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < gains.nbytes / 2


def test_a_chart_shows_on_dark_axes_and_refuses_those_that_count_periods(dated_prices):
    from matplotlib.figure import Figure

    run, (dark, periods) = ll.backtest(dated_prices), Figure().subplots(2)
    dark.set_facecolor("black")
    assert run.plot("price", dark).lines[0].get_color() == "white"
    with pytest.raises(ll.InputError, match="count periods"):
        run.plot("price", dated_prices.resample("ME").last().plot(ax=periods))
