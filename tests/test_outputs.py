"""No file of a user's is lost, and an earlier result is replaced whole."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.core import outputs

RELEASED = Path(__file__).with_name("release-0.1")
COMMANDS = {
    "run": ("run --steps 9", {"steps.csv", "fills.csv", "trades.csv"}),
    "combine": ("combine table.csv", {"steps.csv"}),
    "verify": ("verify --learner uniform", {"claims.csv"}),
    "study": ("study --paths 2 --steps 9 --hurst 0.6", {"paths.csv", "cells.csv", "study.json", "blocks"}),
}


@pytest.fixture
def write(command):
    Path("table.csv").write_text("a,b\n1,2\n3,-1\n-2,0\n")
    return lambda name: command(*COMMANDS[name][0].split(), "--no-report", "--out", "out")


@pytest.fixture
def refused(write, monkeypatch):
    def check(name):
        before = contents()
        with monkeypatch.context() as patch:
            for job in ("api.game.Game.__init__", "api.study._gather"):
                patch.setattr(f"leaderlab.{job}", lambda *_, **__: pytest.fail("it began to compute"))
            code, _, complaint = write(name)
        assert (code, contents()) == (2, before)
        return complaint

    return check


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def names():
    return {path.name for path in Path("out").glob("[!.]*")}


def released(kind):
    shutil.copytree(RELEASED / kind, "out", copy_function=shutil.copy)


@pytest.mark.parametrize(
    ("name", "file"),
    [(name, file) for name, (_, own) in COMMANDS.items() for file in sorted({*own, "summary.json", "report.pdf"})],
)
def test_a_users_file_with_a_results_name_is_refused_before_computing(refused, name, file):
    path = Path("out", "blocks/mine.npz" if file == "blocks" else file)
    path.parent.mkdir(parents=True)
    path.write_text('{"learner": "mine", "gain": 5}\n')
    assert file in refused(name)


@pytest.mark.parametrize("release", ["0.1", "this"])
@pytest.mark.parametrize(
    ("old", "new"), [("run", "study"), ("combine", "verify"), ("verify", "run"), ("study", "study"), ("run", "run")]
)
def test_an_earlier_result_is_replaced_whole_and_other_files_stay(write, release, old, new):
    released(old) if release == "0.1" else write(old)
    Path("out/orders.csv").write_text("mine")
    assert write(new)[0] == 0
    assert names() == {*COMMANDS[new][1], "summary.json", "orders.csv"}
    assert len(list(Path("out").glob("blocks/*"))) == (new == "study")
    assert Path("out/orders.csv").read_text() == "mine"


def rewrite(name, change):
    Path("out", name).write_text(change(Path("out", name).read_text()))


EDITS = {
    "a report of their own": lambda: Path("out/report.pdf").write_bytes(b"%PDF-1.7\n%%EOF"),
    "a report with notes": lambda: Path("out/report.pdf").write_bytes(
        (RELEASED / "study/report.pdf").read_bytes() + b"\n1 0 obj<</Subtype/Text>>endobj\n%%EOF"
    ),
    "a key": lambda: rewrite("summary.json", lambda text: text.replace("{\n", '{\n  "note": "keep",\n', 1)),
    "a row": lambda: rewrite("steps.csv", lambda text: text + "total,5\n"),
    "a column": lambda: pd.read_csv("out/steps.csv").assign(mine=1).to_csv("out/steps.csv", index=False),
    "a cell, the next day": lambda: (
        rewrite("steps.csv", lambda text: text.replace(",100,", ",101,")),
        os.utime("out/steps.csv", (0, Path("out/summary.json").stat().st_mtime + 86_400)),
    ),
}


@pytest.mark.parametrize("release", ["0.1", "this"])
@pytest.mark.parametrize("edit", EDITS)
def test_what_a_user_added_to_a_result_is_not_ours(write, refused, release, edit):
    released("run") if release == "0.1" else write("run")
    EDITS[edit]()
    assert "would overwrite" in refused("run")


def test_a_result_is_not_replaced_by_what_reads_it(write, command):
    write("run")
    before = contents()
    os.link("out/steps.csv", "linked.csv")
    for words in ("study --like out/steps.csv --column price", "study --like linked.csv", "combine out/steps.csv"):
        assert "overwrite its input" in command(*words.split(), "--out", "out")[2]
    assert contents() == before


def test_a_study_in_python_replaces_a_result_whole_but_not_its_input(command):
    command("run", "--steps", 300, "--no-report", "--out", "out")
    with pytest.raises(ll.InputError, match="its input"):
        ll.study(paths=2, like=ll.read_prices("out/steps.csv", column="price", date_column="none"), out="out")
    Path("out/cells.csv").write_text("mine")
    ll.study(0.7, 2, 9, out="out")
    assert names() == {"study.json", "blocks", "cells.csv"}
    rewrite("study.json", lambda text: json.dumps(json.loads(text) | {"note": "keep"}))
    with pytest.raises(ll.InputError, match="did not write"):
        ll.study(0.7, 2, 9, out="out")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    (tmp_path / "equity.csv").write_text("mine")
    with pytest.raises(ll.InputError, match=r"equity\.csv"):
        outputs.write_result(tmp_path, {}, {"equity.csv": pd.DataFrame({"a": [1]})}, None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_report_replaces_only_a_report(tmp_path):
    (tmp_path / "thesis.pdf").write_bytes(b"%PDF-1.7\n%%EOF")
    for name, cause in (("x.html", r"End the name with \.pdf"), ("x", "PDF"), ("thesis.pdf", "not a report")):
        with pytest.raises(ll.InputError, match=cause):
            outputs.write_pdf(tmp_path / name, lambda: pytest.fail("it began to compute"))
    path, study = shutil.copy(RELEASED / "study/report.pdf", tmp_path / "old.PDF"), ll.study(0.7, 1, 1)
    assert study.report(path).read_bytes() != (RELEASED / "study/report.pdf").read_bytes()
    assert outputs.write_pdf(path, lambda: b"new").read_bytes() == b"new"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output_gives_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "leaderlab", "list"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in done.stderr


def test_running_out_of_memory_gives_one_line(command):
    Path("greedy.py").write_text("import numpy\ndef rule(prices): return numpy.ones(2**56)\n")
    code, _, complaint = command("run", "--steps", 9, "--expert", "greedy.py", "--out", "out")
    assert (code, complaint.count("\n")) == (2, 1)
    assert "Out of memory" in complaint
    assert not Path("out").exists()


@pytest.mark.parametrize("words", ["list", "verify --learner ftl --no-report", "inspect prices.csv"])
def test_output_in_a_narrow_encoding_spells_out_what_it_lacks(command, monkeypatch, words):
    Path("prices.csv").write_text("date,Цена\n2024-01-02,5\n2024-01-03,6\n", encoding="utf-8")
    with Path("piped").open("w", encoding="cp1252") as piped, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", piped)
        assert command(*words.split())[0] == 0
    assert "\\u" in Path("piped").read_text(encoding="cp1252")


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "UTC"])
@pytest.mark.parametrize(("start", "gap"), [("2024-03-09", "7h"), ("2024-11-03", "1800250ms"), ("1883-11-01", "D")])
def test_times_with_a_zone_are_written_as_pandas_writes_them(zone, start, gap):
    times = pd.Series(pd.date_range(start, periods=60, freq=gap, tz="UTC").tz_convert(zone), range(60, 0, -1))
    outputs.csv_content(times.to_frame("time"))(file := io.BytesIO())
    assert file.getvalue().decode().splitlines()[1:] == [f'"{time}"' for time in times.astype(str)]


def test_a_report_that_was_saved_by_itself_is_not_deleted(command):
    saved = ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}).report("out/report.pdf")
    assert command("run", "--steps=50", "--no-report", "--out=out")[0] == 2 and saved.exists()
