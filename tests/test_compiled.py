"""The cache of compiled code, and running without compilation."""

import json
import math
import os
import subprocess
import sys

import pytest

import leaderlab as ll
from leaderlab.kernels.compiled import Kernel

CALLER = """
__name__ = "leaderlab.caller"  # only the package's own kernels are cached
import settings
from callee import value
from leaderlab.kernels.compiled import kernel, on_first_compilation

@kernel
def total():
    return 10 * value() + settings.UNITS

on_first_compilation(lambda: print("compiling"))
print(total())
"""
CALLEE = """
from constants import TENS
from leaderlab.kernels import inlined

@inlined
def value():
    return TENS
"""


def python(*words, cwd=None, **environment):
    done = subprocess.run([sys.executable, "-B", *words], cwd=cwd, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.fixture
def run_with(tmp_path):
    def run(tens=1, units=0, cache=tmp_path / "cache"):
        files = {"caller": CALLER, "callee": CALLEE, "constants": f"TENS = {tens}", "settings": f"UNITS = {units}"}
        for name, source in files.items():
            (tmp_path / f"{name}.py").write_text(source)
        return python("caller.py", cwd=tmp_path, NUMBA_CACHE_DIR=str(cache)).split()

    return run


def test_the_cache_is_used_and_follows_constants_in_other_files(run_with):
    outputs = [run_with(), run_with(), run_with(tens=2), run_with(tens=2, units=3)]
    assert outputs == [["compiling", "10"], ["10"], ["compiling", "20"], ["compiling", "23"]]


def test_a_cache_that_is_damaged_or_cannot_be_written_only_means_compiling(run_with, tmp_path):
    run_with()
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert [run_with(), run_with()] == [["compiling", "10"], ["10"]]
    assert run_with(cache=file / "below a file") == ["compiling", "10"]


def test_a_users_learner_is_never_stale_whatever_its_constants_are_kept_in(root, tmp_path):
    source = (root / "strategies" / "compiled_hedge.py").read_text(encoding="utf-8")
    (installed := tmp_path / "site-packages").mkdir()
    source = source.replace("import math", "import math, tuning")
    source = source.replace("exp(rate *", "exp(tuning.Speed.RATE.value * tuning.FACTOR * rate *")
    (installed / "mine.py").write_text(source, encoding="utf-8")
    script = """
import json, leaderlab as ll, mine
game = ll.play([[1, 0], [1, 0]], mine.ShrinkingHedge())
study = ll.study(0.7, 1, 9, mine.ShrinkingHedge(), seed=1)
run = ll.backtest(ll.simulate(0.7, 9, 1, path=0), learner=mine.ShrinkingHedge())
print(json.dumps([game.weights.iloc[1, 0], study.paths["gain"][0], run.summary()["gain"]]))
"""
    for rate, factor in (1.0, 1.0), (0.5, 0.25):
        tuning = f"import enum\nFACTOR = {factor}\nclass Speed(enum.Enum):\n    RATE = {rate}\n"
        (installed / "tuning.py").write_text(tuning)
        weight, in_a_study, in_a_backtest = json.loads(python("-c", script, cwd=installed))
        assert weight == pytest.approx(1 / (1 + math.exp(-rate * factor * math.sqrt(8 * math.log(2)))))
        assert in_a_study == pytest.approx(in_a_backtest)


def test_a_backtest_and_a_study_run_as_plain_python():
    script = """
import json, sys, leaderlab as ll
from leaderlab.learners import LEARNERS
prices = ll.simulate(0.4, 270, 1)
runs = [ll.backtest(prices, None, name, 0.001, pool="trend", mode="sample", seed=1, delay=1) for name in LEARNERS]
found = [run.summary()["gain"] for run in runs] + ll.backtest(prices[:40]).luck(3)["copy_gains"]
print(json.dumps(found + list(ll.study(0.7, 2, 8, seed=1).paths["gain"])))
"""
    plain = json.loads(python("-W", "error::RuntimeWarning", "-c", script, NUMBA_DISABLE_JIT="1"))
    printed = []
    exec(script, {"print": printed.append})
    assert plain == pytest.approx(json.loads(printed[0]), rel=1e-9)


def test_the_example_in_the_built_ins_form_keeps_the_contract(root):
    assert ll.check_learner(str(root / "strategies" / "compiled_hedge.py")) is None


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (", np.zeros(experts)]", "]", r"line \d+ of .*mine\.py: IndexError"),
        ("    normalise(weights)\n", "", "sum to 1"),
        ("exp(rate *", "exp(rat *", r"line \d+ of .*mine\.py: NameError"),
        ("    return np.nan", "    np.nan", "must return its regret bound"),
        ("    kernels = (decide, update)\n", "", "needs kernels"),
        (
            "where(state[SPREAD] > 0, state[FACTOR] / state[SPREAD], 0.0)",
            "1.0 if state[SPREAD] > 0 else 0.0",
            "write where",
        ),
    ],
)
def test_a_fault_in_a_users_kernel_is_named(root, tmp_path, right, wrong, cause):
    source = (root / "strategies" / "compiled_hedge.py").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(source.replace(right, wrong), encoding="utf-8")
    with pytest.raises(ll.InputError, match=cause):
        ll.backtest([1, 2, 3], learner=str(tmp_path / "mine.py"))


def test_an_account_runs_as_plain_python():
    script = "import leaderlab as ll; print(ll.invest(ll.simulate(0.4, 60, 1), 'trend:lookback=2,5').equity.iloc[-1])"
    compiled = ll.invest(ll.simulate(0.4, 60, 1), "trend:lookback=2,5").equity.iloc[-1]
    assert float(python("-c", script, NUMBA_DISABLE_JIT="1")) == pytest.approx(compiled, rel=1e-9)


def test_the_ledger_works_where_only_temporary_folders_can_be_written(tmp_path):
    script = """
import sys, tempfile
def only_temporary(dir, make=tempfile.TemporaryFile):
    if not str(dir).startswith(sys.argv[1]):
        raise PermissionError(dir)
    return make(dir=dir)
tempfile.TemporaryFile, tempfile.tempdir = only_temporary, sys.argv[1]
import leaderlab as ll
print(ll.backtest([10, 12, 15], "hold").portfolio().total_profit())
"""
    assert float(python("-c", script, str(tmp_path), NUMBA_CACHE_DIR="")) == 5


def test_two_threads_that_both_prepare_a_kernel_get_the_same_one():
    kernel = Kernel(lambda: 1)
    prepare = Kernel.compiled.func  # past the cached property, as a second thread is before the first has finished
    assert prepare(kernel) is prepare(kernel)


def test_learners_in_installed_packages_do_not_share_their_compiled_code(root, tmp_path):
    source = (root / "strategies" / "compiled_hedge.py").read_text()
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "one.py").write_text(source)
    (installed / "other.py").write_text(source.replace("exp(rate * (", "exp(-rate * ("))
    script = """
import json, leaderlab as ll, one, other
print(json.dumps([ll.play([[1, 0], [1, 0]], each.ShrinkingHedge()).summary()["gain"] for each in (one, other)]))
"""
    follows_the_leader, shuns_it = json.loads(python("-c", script, cwd=installed))
    assert follows_the_leader > 1 > shuns_it
