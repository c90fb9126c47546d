"""However a command is stopped, its folder holds one result, with no report of another, and takes a rerun."""

import errno
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import leaderlab as ll

RELEASED = Path(__file__).with_name("release-0.1")
STUDY = "study --paths 2 --steps 9 --hurst 0.4,0.6"
# Each command, and the options of an earlier result and of the one that replaces it.
COMMANDS = {
    "run": ("run --steps 9", "--seed 1", "--seed 2"),
    "combine": ("combine table.csv --seed 1", "--learner ftl", "--learner fpl"),
    "verify": ("verify", "--learner ftl", "--learner uniform"),
    "invest": ("invest prices.csv --expert trend:lookback=2,5 --seed 1", "--fees 0", "--fees 0.01"),
    "allocate": ("allocate prices.csv other.csv --seed 1", "--fees 0", "--fees 0.01"),
    "study": (STUDY, "--seed 1", "--seed 2"),
}


@pytest.fixture
def run(command):
    Path("table.csv").write_text("a,b\n1,2\n3,-1\n-2,0\n")
    for seed, name in enumerate(["prices.csv", "other.csv"]):
        prices = ll.simulate(0.5, 79, seed).set_axis(pd.bdate_range("2020-01-01", periods=80, name="date"))
        prices.rename("close").to_csv(name)

    def succeed(*parts):
        code, _, complaint = command(*" ".join(parts).split())
        assert code == 0, complaint
        return result()

    return succeed


def result(folder="out"):
    files = Path(folder).glob("[!.]*.*")
    return {file.name: file.read_bytes() for file in files if file.name != "study.json"}


def left_by_a_kill(action):
    """Copies of the folder as it is before each rename and each removal that `action` makes."""
    copies = []

    def copying_first(change):
        def changed(path, *rest, **options):
            if Path("out").resolve() in Path(path).resolve().parents and Path(path).exists():
                copies.append(shutil.copytree("out", f"killed-{len(copies)}"))
            return change(path, *rest, **options)

        return changed

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink", "remove"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        action()
    assert len(copies) > 3
    return copies


def restore(copy):
    shutil.rmtree("out")
    shutil.copytree(copy, "out")


@pytest.mark.parametrize("name", [*COMMANDS, "run of release 0.1"])
def test_a_kill_at_any_rename_or_removal_leaves_one_result_and_a_rerun_mends_it(run, name):
    words, first, second = COMMANDS[name.split()[0]]
    if name in COMMANDS:
        run(words, first, "--out out")
    else:
        shutil.copytree(RELEASED / "run", "out", copy_function=shutil.copy)
    old = result()
    copies = left_by_a_kill(lambda: run(words, second, "--out out"))
    new = result()
    for copy in copies:
        left = result(copy)
        assert left.items() <= old.items() or left.items() <= new.items()
        whole = old if left.items() <= old.items() else new
        assert "summary.json" not in left or left.keys() | {"report.pdf"} >= whole.keys()
        restore(copy)
        mended = run(words, second, "--out out --no-report")
        assert mended.items() <= new.items()
        assert mended.keys() | {"report.pdf"} == new.keys()
        assert ("report.pdf" in mended) == (left.get("report.pdf") == new["report.pdf"])
        assert not list(Path("out").glob(".*part")) + list(Path("out").glob("blocks/.*"))


def test_a_study_that_was_killed_as_it_replaced_another_resumes_with_no_report_of_that_one(run):
    reports = {1: run(STUDY, "--seed 1 --out out")["report.pdf"]}
    copies = left_by_a_kill(lambda: run(STUDY, "--seed 2 --out out"))
    reports[2] = result()["report.pdf"]
    for copy in copies:
        restore(copy)
        seed = ll.study(resume="out").summary()["seed"]
        assert result().get("report.pdf") in (None, reports[seed])
        assert run("study --resume out --no-report").get("report.pdf") == result(copy).get("report.pdf")


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are open in another program, on Windows."""
    names = set()

    def refusing(change):
        def changed(*paths, **options):
            if any(Path(path).name in names for path in paths):
                raise PermissionError(errno.EACCES, "Access is denied")
            return change(*paths, **options)

        return changed

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return names


@pytest.mark.parametrize("name", ["run", "study"])
def test_a_file_that_is_open_leaves_the_earlier_result_whole(run, command, opened, name):
    words, first, second = COMMANDS[name]
    old = run(words, first, "--out out")
    for file in old:
        opened.add(file)
        code, _, complaint = command(*f"{words} {second} --out out --no-report".split())
        assert (code, result()) == (2, old)
        assert f"{file}: Access is denied. Close it" in complaint
        opened.clear()
    assert "report.pdf" not in run(words, second, "--out out --no-report")


@pytest.mark.parametrize("origin", ["the command", "Python", "release 0.1"])
def test_resuming_a_finished_study_keeps_its_report_even_while_it_is_open(run, opened, origin):
    if origin == "the command":
        run(STUDY, "--out out")
    elif origin == "Python":
        ll.study(0.7, 2, 9, out="out").report("out/report.pdf")
    else:
        shutil.copytree(RELEASED / "study", "out", copy_function=shutil.copy)
    report = result()["report.pdf"]
    opened.add("report.pdf")
    for _ in range(2):
        assert run("study --resume out --no-report")["report.pdf"] == report


def test_a_study_of_a_users_code_keeps_its_report_only_while_the_results_are_the_same(run, monkeypatch):
    """The setting changes nothing on the first path, so no hash shows it."""
    tops = [ll.simulate(0.7, 9, seed=1, path=path).max() for path in range(20)]
    Path("rule.py").write_text("import os\ndef below(prices): return 1.0 * (prices < float(os.environ['STOP']))\n")
    words = "study --paths 20 --steps 9 --hurst 0.7 --seed 1 --expert rule.py --expert cash --out out"
    monkeypatch.setenv("STOP", str(max(tops) + 1))
    first = run(words)
    assert run(words, "--no-report") == first
    shutil.copytree("out", "finished")
    monkeypatch.setenv("STOP", str(tops[0] + 0.01))

    shutil.rmtree("out/blocks")
    again = run("study --resume out --no-report")
    assert json.loads(again["summary.json"])["cells"] != json.loads(first["summary.json"])["cells"]
    assert "report.pdf" not in again

    restore("finished")
    ll.study(0.7, 20, 9, seed=1, experts=["rule.py", "cash"], out="out")
    assert not result()


def test_a_results_file_that_is_a_link_is_written_through(run):
    run("run --steps 9 --seed 1 --out out --no-report")
    Path("out/steps.csv").rename("shared.csv")
    Path("out/steps.csv").symlink_to("../shared.csv")
    assert run("run --steps 9 --seed 2 --out out --no-report")["steps.csv"] == Path("shared.csv").read_bytes()
