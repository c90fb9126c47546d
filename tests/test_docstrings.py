"""`help()` on anything that users call lists its parameters, and shows an example that runs."""

import doctest
import functools
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot

import leaderlab as ll
from leaderlab.api.comparison import Comparison

RESULTS = [ll.Game, ll.Backtest, ll.Forecast, ll.Account, ll.Sweep, ll.Study, ll.Verification, Comparison]


def public():
    """Each thing once, with its docstring. A method that overrides another may inherit that."""
    things = [(name, getattr(ll, name)) for name in ll.__all__] + [(each.__name__, each) for each in RESULTS]
    for owner in [*RESULTS, ll.Online]:
        for name, member in inspect.getmembers(owner):
            is_code = callable(member) or isinstance(member, property | functools.cached_property)
            if is_code and not name.startswith("_"):
                things.append((f"{owner.__name__}.{name}", member))
    found = {}
    for name, thing in things:
        text = inspect.getdoc(thing)
        found.setdefault((text or name, tuple(parameters_of(thing))), pytest.param(thing, text, id=name))
    return list(found.values())


def is_called(thing):
    is_made_for_you = thing in RESULTS or (inspect.isclass(thing) and issubclass(thing, Exception))
    return callable(thing) and not is_made_for_you


def parameters_of(thing):
    return sorted({*inspect.signature(thing).parameters} - {"self"}) if is_called(thing) else []


def undocumented(thing, text):
    """A parameter is documented by a line such as `fees, slippage: shares of the value traded`."""
    labels = re.findall(r"^(\w+(?:, \w+)*): \S", text, re.MULTILINE)
    return set(parameters_of(thing)) - set(", ".join(labels).split(", "))


@pytest.mark.parametrize(("thing", "text"), public())
def test_the_parameters_are_listed_and_the_example_runs(thing, text, tmp_path, monkeypatch):
    assert not undocumented(thing, text)
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    example = doctest.DocTestParser().get_doctest(text, {}, "the example", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    pyplot.close("all")
    assert text and not failed
    assert attempted or not is_called(thing)


def test_a_result_shows_no_plumbing(root, worked_prices):
    manual = " ".join(page.read_text(encoding="utf-8") for page in (root / "docs").rglob("*.md"))
    table = {"a": [1, -1, 2], "b": [0, 3, 1]}
    results = [ll.backtest(worked_prices), ll.invest(worked_prices, "hold", risk=None), ll.combine(table, [1, 1])]
    results += [ll.sweep(worked_prices, "trend:lookback=1,2"), ll.study(paths=8, steps=20), ll.verify("uniform")]
    names = {name for each in [*results, ll.compare(ll.play(table), "ftl")] for name in dir(each) if name[0] != "_"}
    assert not {name for name in names if not re.search(rf"[.`]{name}\b", manual)}


def test_a_parameter_that_is_only_mentioned_counts_as_undocumented():
    assert undocumented(lambda fees, seed: None, "It draws by `seed`.\n\nfees: a share.") == {"seed"}
