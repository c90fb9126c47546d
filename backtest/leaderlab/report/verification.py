"""The PDF of `leaderlab verify`: the verdicts, then each statement with its figures and curves."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from leaderlab.analysis.verification.claims import FAIL, HEADER, TERMS, Claim, Statement, Verdicts, cells
from leaderlab.core.text import counted, printable, shorten
from leaderlab.report import charts
from leaderlab.report import document as doc
from leaderlab.report.document import Block, Section

_PANELS_ACROSS = 5


def verification_pdf(result: Verdicts) -> doc.Document:
    topics = groupby(result._by_statement().items(), key=lambda group: group[0].topic)
    sections = [
        doc.Section(topic, *(block for group in groups for block in _statement(*group))) for topic, groups in topics
    ]
    subtitle = f"{counted(len(result.learners), 'learner')}, with random games from seed {result.seed}"
    return doc.Document(
        "The theorems, run as experiments",
        subtitle,
        [_overview(result), *sections],
    )


def _overview(result: Verdicts) -> Section:
    groups = result._by_statement()
    failures = {
        statement: [cells(claim)[0] for claim in claims if claim.verdict == FAIL]
        for statement, claims in groups.items()
    }
    rows = [[statement.name, statement.formula, *counts] for statement, counts in result._counts().items()]
    return doc.Section(
        "Verdict",
        doc.Verdict(
            [result._tally(), *(f"“{key.name}” fails for {', '.join(who)}." for key, who in failures.items() if who)]
        ),
        doc.Table(
            rows,
            ["claim", "what must hold", "pass", "fail", "n/a"],
            left=2,
            stretch=1,
            marked=[row for row, who in enumerate(failures.values()) if who],
        ),
        doc.Heading("How to read this report"),
        doc.Paragraph(
            "A claim is checked at every step of every game that it covers. Its row gives the closest call, or the "
            "worst breach. Its chart shows that game step by step: the measured figure in blue (red if the claim "
            "fails), the bound dashed, and a ring at that step. A pass is evidence from these games, and not a proof."
        ),
        *map(doc.Paragraph, TERMS),
        doc.Note(f"Learners: {', '.join(result.learners)}."),
        doc.Note(doc.versions()),
    )


def _statement(statement: Statement, claims: Sequence[Claim]) -> Iterator[Block]:
    yield doc.Heading(f"{statement.name}: {statement.formula}")
    yield doc.Paragraph(statement.text)
    failed = [row for row, claim in enumerate(claims) if claim.verdict == FAIL]
    yield doc.Table(list(map(cells, claims)), HEADER, left=3, stretch=2, marked=failed, size=7)
    drawn = [claim for claim in claims if claim.curve is not None]
    across = min(len(drawn), _PANELS_ACROSS) or 1
    # A figure for each row of panels, so that any number of learners can flow over the pages.
    for first in range(0, len(drawn), across):
        with charts.chart(f"{statement.formula}, step by step", [1.17], across, sharex=False) as (block, panels):
            row = drawn[first : first + across]
            for panel, claim in zip(panels, row, strict=False):
                _draw(panel, claim, 90 // across)
            for spare in panels[len(row) :]:
                spare.set_axis_off()
        yield block


def _draw(panel: Axes, claim: Claim, title_width: int) -> None:
    curve = claim.curve
    assert curve is not None and claim.step is not None and claim.measured is not None
    steps, colour = curve.steps.astype(np.float64), charts.RED if claim.verdict == FAIL else charts.BLUE
    charts.line(panel, steps, curve.bound, color=charts.GREY, linestyle="--", linewidth=1.3)
    charts.line(panel, steps, curve.measured, color=colour, linewidth=0.7)
    panel.plot(claim.step, claim.measured, "o", color=charts.INK, markerfacecolor="none", clip_on=False)
    title = shorten(printable(claim.learner or claim.name), title_width)
    # Flush right, a long title runs over the tick labels' margin and not off the page.
    panel.set_title(title, loc="right", parse_math=False, fontsize=7)
    panel.set_xlabel("step", fontsize=6.5)
    panel.tick_params(labelsize=6.5)
    panel.xaxis.set_major_locator(ticker.MaxNLocator(3, integer=True))
    panel.yaxis.set_major_locator(ticker.MaxNLocator(4))
