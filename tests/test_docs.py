"""The manual's examples run and print what it shows, and its reference leaves nothing out."""

import json
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.cli import _COMMANDS
from leaderlab.core import limits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs/reference"
# A cluster needs servers, and the full `verify` is slow. Both have tests of their own.
NOT_RUN = re.compile(r"--scheduler|^verify$")


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def links(page):
    """The file that each link leads to, and its anchor."""
    found = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", read(page))
    return [((page.parent / path if path else page).resolve(), anchor) for path, anchor in found]


def squeezed(text):
    return " ".join(text.split())


def blocks(page):
    """Each fenced block's language, the file name that may follow it, and its text."""
    return re.findall(r"```(\w+) *(\S*)\n(.*?)```", read(page), re.DOTALL)


@pytest.fixture
def clone(command, monkeypatch):
    """The files that examples use. PDFs have tests of their own, and would take most of the time."""
    for folder in ("data", "strategies"):
        shutil.copytree(ROOT / folder, folder)
    monkeypatch.setattr("leaderlab.api.shown.Reported._pdf", lambda *_: b"")
    return command


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name_of)
def test_examples_run_and_print_what_the_page_shows(clone, capsys, page):
    names, printed = {}, ""
    for language, file, code in blocks(page):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "text":
            for passage in code.split("\n...\n"):
                assert squeezed(passage) in squeezed(printed)
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
            plt.close("all")
        else:
            for line in re.findall(r"^leaderlab (.*)", code.replace("\\\n", ""), re.MULTILINE):
                if not NOT_RUN.search(line):
                    status, printed, complaint = clone(*shlex.split(line, comments=True))
                    assert status == 0, complaint


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_example_escapes_by_being_indented(page):
    assert not re.findall(r"^ {4}leaderlab .*", read(page), re.MULTILINE)


def test_the_readmes_table_is_what_its_commands_give(clone):
    readme = read(ROOT / "README.md").replace("\\\n", "")
    lines = re.search(r"^leaderlab (study .*)\nleaderlab (run .*)", readme, re.MULTILINE).groups()
    study, oil = (json.loads(clone(*shlex.split(line), "--json", "--no-report")[1]) for line in lines)
    for run in oil["learners"]:
        shares = [f"{cell['share']:.2f}" for cell in study["cells"] if cell["learner"] == run["learner"]]
        outcome = f"{'earned' if run['gain'] > 0 else 'lost'} {abs(run['gain']):,.0f}"
        row = next(line for line in readme.splitlines() if line.startswith(f"| `{run['learner']}`"))
        assert row.endswith(f"| {' | '.join([*shares, outcome])} |")


def named_in_reference():
    """What the pages that describe the interface set as code, outside their examples."""
    pages = [page for page in REFERENCE.glob("*.md") if page.stem not in ("benchmarks", "contributing")]
    texts = [re.sub(r"```.*?```", "", read(page), flags=re.DOTALL) for page in pages]
    return {name for text in texts for name in re.findall(r"`([^`]+)`", text)}


@pytest.mark.parametrize(
    "line",
    [
        "run data/wti.csv --end 1987 --luck --trials 9 --capital 100 --mode sample --learner fpl --learner ftl",
        "run --steps 50 --score-from 20",
        "combine table.csv --missing asleep",
        "combine table.csv --outcome c",
        "invest data/ecb.csv --end 2000 --luck --trials 9",
        "allocate data/ecb.csv --end 1999",
        "allocate data/ecb.csv --end 1999 --strategy equal --strategy cash",
        "sweep data/ecb.csv --end 2000 --pool trend --score-from 2000-06 --luck --trials 3",
        "study --paths 8 --steps 50",
        "verify --learner ftl",
    ],
)
def test_the_reference_has_every_file_key_and_column(clone, line):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "c"])
    table.loc[:9, "b"] = np.nan
    table.to_csv("table.csv", index=False)
    summary = json.loads(clone(*line.split(), "--json", "--no-report", "--out", "out")[1])
    found = {*summary, *(key for group in ("luck", "data", "part", "walk_forward") for key in summary.get(group, ()))}
    for file in Path("out").iterdir():
        found.add(file.name + "/" * file.is_dir())
        if file.suffix == ".csv":
            found |= {re.sub(":.*", ":NAME", column) for column in pd.read_csv(file, nrows=0)}
    assert not found - named_in_reference()


def test_the_reference_has_every_command_public_name_and_limit():
    named, text = named_in_reference(), read(REFERENCE / "outputs.md")
    assert set(_COMMANDS) == {name.split()[1] for name in named if name.startswith("leaderlab ")}
    assert not {f"ll.{name}" for name in ll.__all__} - {name.partition("(")[0] for name in named}
    for name in (name for name in vars(limits) if name.startswith("MAX_")):
        assert f"| {getattr(limits, name):,} |" in text, name


@pytest.mark.parametrize("page", PAGES[1:], ids=name_of)
def test_every_page_is_listed_in_its_folders_readme_or_the_top_one(page):
    readmes = [readme for readme in (page.with_name("README.md"), PAGES[0]) if readme.exists() and readme != page]
    assert page.resolve() in {target for readme in readmes for target, _ in links(readme)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
