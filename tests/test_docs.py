"""The manual's examples run, and print what it shows."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def squeezed(text):
    return " ".join(text.split())


@pytest.fixture
def clone(command, monkeypatch):
    """The files that examples use. PDFs have tests of their own, and would take most of the time."""
    for folder in ("data", "strategies"):
        shutil.copytree(ROOT / folder, folder)
    monkeypatch.setattr("leaderlab.report.runs.run_pdf", lambda *_: b"")
    monkeypatch.setattr("leaderlab.experts.lookahead._SECONDS_FOR_FURTHER_CUTS", 0)
    return command


@pytest.mark.parametrize("name", ["README", "tutorial", "backtests", "experts", "learners", "tables", "price-files"])
def test_examples_run_and_print_what_the_page_shows(clone, capsys, name):
    page = next(page for page in PAGES if page.stem == name)
    names, printed, ran = {}, "", 0
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "text":
            assert squeezed(code) in squeezed(printed)
        elif language == "python":
            exec(code, names)
            printed, ran = capsys.readouterr().out, ran + 1
        else:
            for line in re.findall(r"^leaderlab (?!study)(.*)", code.replace("\\\n", ""), re.MULTILINE):
                status, printed, complaint = clone(*shlex.split(line, comments=True))
                assert status == 0, complaint
    assert ran


def test_the_readmes_table_is_what_its_commands_give(clone):
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("\\\n", "")
    lines = re.search(r"^leaderlab (study .*)\nleaderlab (run .*)", readme, re.MULTILINE).groups()
    study, oil = (json.loads(clone(*shlex.split(line), "--json", "--no-report")[1]) for line in lines)
    for run in oil["learners"]:
        shares = [f"{cell['share']:.2f}" for cell in study["cells"] if cell["learner"] == run["learner"]]
        outcome = f"{'earned' if run['gain'] > 0 else 'lost'} {abs(run['gain']):,.0f}"
        row = next(line for line in readme.splitlines() if line.startswith(f"| `{run['learner']}`"))
        assert row.endswith(f"| {' | '.join([*shares, outcome])} |")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
