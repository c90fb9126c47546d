"""A study's PDF."""

from leaderlab.core.text import amount, counted, percent, shorten
from leaderlab.markets.fbm.market import FORMULAS
from leaderlab.report import document as doc
from leaderlab.report import study_charts, study_words
from leaderlab.report.document import Block, Section
from leaderlab.report.study_charts import Shown
from leaderlab.report.study_words import CONTROL, interval
from leaderlab.studies.results import QUANTILES, Results, StudySummary


def study_pdf(study: Results) -> doc.Document:
    summary, shown = study._figures, Shown.of(study)
    first_page = [*study_words.verdict(summary), _key_figures(summary), *_shares(study, shown)]
    pages = [doc.Section("Verdict", *first_page), doc.Section("Cells", *_cells(summary))]
    pages += [*_figures(study, summary, shown), _audit(summary)]
    return doc.Document("Monte Carlo study", study_words.subject(summary), pages)


def _shares(study: Results, shown: Shown) -> list[Block]:
    plan = study._figures.plan
    if all(cell.share_low is None for cell in study._figures.cells):
        return []
    text = (
        "The share is the learner's mean gain over the mean gain of each path's best expert in hindsight. "
        "Bars are 95% intervals, and may be smaller than their marks. "
        "A cell has no mark where the best expert's mean gain is not clearly positive"
        f"{', or where its own may be zero' if plan.tail else ''}."
    )
    text += f" Only the first {len(shown.fees)} fees are drawn." * (len(shown.fees) < len(plan.fees))
    text += f" Only the first {len(shown.learners)} learners are drawn." * (len(shown.learners) < len(plan.learners))
    return [study_charts.shares(study, shown), doc.Note(text)]


def _key_figures(summary: StudySummary) -> Block | None:
    cell, *others = summary.cells
    if others:
        return None
    return doc.KeyFigures(
        [
            ("Mean gain", amount(cell.gain)),
            ("Median gain", amount(cell.gain_median)),
            ("Best expert's mean", amount(cell.best_gain)),
            ("Chance of a loss", percent(cell.loss_chance, 1)),
            ("Regret over bound", percent(cell.regret_over_bound)),
        ]
    )


def _cells(summary: StudySummary) -> list[Block]:
    cells, keys = summary.cells, study_words.cell_keys(summary)
    controls = [place for place, cell in enumerate(cells) if cell.hurst == CONTROL]

    def laid_out(rows: list[list[str]]) -> Block:
        return doc.Table(rows[1:], rows[0], left=len(keys[0]), stretch=1, marked=controls, size=7)

    spread = [["5%", "25%", "median", "75%", "95%", "worst", "its path", "share's interval"]]
    for cell in cells:
        gains = (amount(getattr(cell, key)) for key in (*QUANTILES, "worst_gain"))
        spread.append([*gains, str(cell.worst_path), interval(cell, "share")])
    return [
        doc.Note(
            "Gains are after costs. “Loses” is the share of paths that end below zero. Regret over bound is a ratio "
            "of means. “Broken” counts the paths whose regret passed its bound at any step. "
            "About one 95% interval in twenty misses by luck. "
            "Cells share their random numbers, so they tend to miss together."
            + (f" Shaded rows are the {study_words.control_name(summary.plan.market)}." if controls else "")
        ),
        laid_out(study_words.cell_table(summary)),
        doc.Heading("Quantiles of the gain"),
        laid_out([key + row for key, row in zip(keys, spread, strict=True)]),
    ]


def _figures(study: Results, summary: StudySummary, shown: Shown) -> list[Section]:
    horizons, part = study.horizons, _part_shown(summary, shown)
    traced = f"Over the first {counted(summary.traced_paths, 'path')}."
    figures = {
        "Distribution of the gain": (
            study_charts.by_market("distribution", study.percentiles, shown),
            "From the 1st to the 99th percentile. A curve crosses a gain of 0 at its chance of a loss.",
        ),
        "Gain over time": (
            study_charts.by_market("gain", horizons, shown),
            f"Lines are medians. The bands hold the middle 50% and 90% of {shown.learners[0]}'s paths. {traced}",
        ),
        "Regret and the horizon": (
            study_charts.by_market("regret", horizons, shown),
            "Mean regret over the game's mean volume, if the same paths stop early. The ratio falls even where "
            "there is nothing to learn, as at H = 0.5, because that volume outgrows the best expert's luck. So a fall "
            f"shows that the learner keeps up with the best expert, not that either has an edge. {traced}",
        ),
    }
    return [doc.Section(title, doc.Note(text + part), figure) for title, (figure, text) in figures.items()]


def _part_shown(summary: StudySummary, shown: Shown) -> str:
    limits = [f"fees of {shown.fees[0]:g}"] if len(summary.plan.fees) > 1 else []
    for noun, some, every in (("markets", shown.hursts, "hurst"), ("learners", shown.learners, "learners")):
        if len(some) < len(getattr(summary.plan, every)):
            limits.append(f"{len(some)} of the {len(getattr(summary.plan, every))} {noun}")
    return f" Shown: {', '.join(limits)}." if limits else ""


def _audit(summary: StudySummary) -> Section:
    sentence, command = study_words.worst(summary)
    formula = FORMULAS[summary.plan.market]
    stake = "in shares" if summary.plan.stake is None else f"in stakes of {amount(summary.plan.stake)}"
    facts = [
        ("Market", f"{summary.plan.market}, {formula}, with σ = {summary.plan.volatility:g} over the whole path"),
        ("Generator", ", ".join(dict.fromkeys(cell.generator for cell in summary.cells))),
        ("Seed", str(summary.plan.seed)),
        ("Steps played", f"{summary.steps_played:,} of {summary.plan.steps:,}, once all experts are ready"),
        ("Experts", shorten(", ".join(summary.experts), 900)),
        ("Trading", f"Positions {stake}, blended by the learner's weights and filled at the close"),
        ("Versions", doc.versions()),
    ]
    return doc.Section(
        "Audit",
        doc.Table(facts, left=2, stretch=1),
        doc.Heading("The worst path"),
        doc.Paragraph(sentence),
        doc.Code(command) if command else None,
        doc.Heading("To repeat the study"),
        doc.Code(summary.command) if summary.command else doc.Paragraph("No command can: it was set up in Python."),
    )
