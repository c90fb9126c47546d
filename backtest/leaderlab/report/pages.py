"""The pages that runs and accounts share: on learners compared, on luck, and the audit."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from leaderlab.analysis.luck import Doubt, Evidence, Luck, Untested
from leaderlab.analysis.summary import Figures
from leaderlab.core.text import amount, first_notes, listed, shorten
from leaderlab.report import document as doc
from leaderlab.report import plots
from leaderlab.report.charts import chart
from leaderlab.report.luck_words import in_figures, p_text, tested
from leaderlab.report.phrases import moment, unchecked_experts
from leaderlab.report.run_data import Contest
from leaderlab.stats.significance import LEVEL

MOST_YEARS = 100
_PAGE_INCHES, _LINE_INCHES = 8.85, 0.176
_TERMS = {
    "learner|regret": "A learner shifts its weight between experts, such as trading rules, as their results come in.",
    "regret": "Its regret is how far it trails the best of them, and the regret bound is a proven limit on that.",
    "H = ": "On simulated fBm prices, moves tend to persist when H is above 0.5, and to reverse when it is below.",
    "Sharpe": "The Sharpe ratio is the gain for each unit of risk.",
    "an edge|No edge": "An edge is a gain that neither luck nor the market's drift explains.",
}
_DATA_LABELS = {"source": "Source", "symbol": "Symbol", "column": "Column", "sha256": "SHA-256"}
_DATA_LABELS |= {"hurst": "Hurst exponent", "seed": "Seed", "path": "Path of the study", "market": "Market"}
_DATA_LABELS |= {"volatility": "Volatility", "generator": "Generator", "rows": "Rows used"}


def first_page(
    answers: Sequence[doc.Verdict],
    figures: doc.Table | doc.KeyFigures,
    draw: Callable[[float], doc.Block | None],
    *notes: str,
    least: float = 2.1,
) -> doc.Section:
    """`draw` makes the chart, in the inches that the text leaves. If those are few, terms are explained at the end."""
    said = " ".join(sentence for answer in answers for sentence in answer.sentences)
    terms = " ".join(meaning for word, meaning in _TERMS.items() if re.search(word, said))
    lines = sum(1.7 + sum(len(each) // 104 + 1.25 for each in answer.sentences) for answer in answers)
    lines += 1.2 * len(figures.rows) + 2 if isinstance(figures, doc.Table) else 4

    def room(small: Sequence[str]) -> float:
        return _PAGE_INCHES - _LINE_INCHES * (lines + 0.86 * sum(len(each) // 120 + 1.2 for each in small if each))

    fits = not terms or room([*notes, terms]) >= least
    small, later = ([*notes, terms], []) if fits else (notes, [doc.Heading("Terms"), doc.Paragraph(terms)])
    chart = draw(min(max(room(small), least), 4.6))
    return doc.Section("Verdict", *answers, figures, chart, *map(doc.Note, filter(None, small)), appendix=later)


def adding_up(rows: Sequence[tuple[str, float]], size: Callable[[float], str] = amount) -> doc.Table:
    """The last row is the sum."""
    dust = 1e-9 * max(abs(value) for _, value in rows)
    return doc.Table(
        [(label, size(value * (abs(value) > dust))) for label, value in rows], marked=[len(rows) - 1], size=8
    )


def learners_compared(contest: Contest[Any], figures: Sequence[Mapping[str, str]], *more: doc.Block) -> doc.Section:
    """`figures` are each learner's, by their headings."""
    rows = []
    for summary, own, luck in zip(contest.summaries, figures, contest.evidence, strict=False):
        rows.append({"Learner": shorten(summary.learner, 40), **own})
        if any(each.guarantee.bound_held is not None for each in contest.summaries):
            rows[-1]["Bound held"] = doc.yes_or_no(summary.guarantee.bound_held)
        if isinstance(luck, Luck):
            rows[-1] |= {"Luck, p": p_text(luck.p_value), "Drift, p": p_text(luck.timing_p_value)}
            rows[-1]["Edge"] = "yes" if luck.edge else "not claimed"
    note = f"All met the same experts and data. The pages that follow are about the first, {contest.first.learner}."
    note += f" The p-values allow for picking the best of {len(rows)}." * ("Edge" in rows[0])
    table = doc.Table([list(row.values()) for row in rows], list(rows[0]))
    return doc.Section("The learners compared", table, doc.Note(note), *more)


def walk_forward(
    contest: Contest[Any],
    sentence: str | None,
    figure: doc.Block | None = None,
    are_losses: bool = False,
    size: Callable[[float], str] = amount,
) -> doc.Section | None:
    if (walk := contest.walk) is None:
        return None
    shown, sign = walk.years[-MOST_YEARS:], -1 if are_losses else 1
    rows = [[str(each.year), shorten(each.learner, 60), size(sign * each.gain)] for each in shown]
    rows.append(["All", "", size(sign * walk.gain)])
    luck = contest.evidence[-1]
    header = ["Year", "Learner", "Total loss" if are_losses else "Gain"]
    return doc.Section(
        "The walk-forward choice",
        doc.Paragraph(
            f"{sentence} A record counts from the run's first step, and until there is one the choice is "
            f"{contest.first.learner}."
        ),
        doc.Paragraph(f"Its luck tests: {in_figures(luck)}") if isinstance(luck, Luck) else None,
        figure,
        doc.Table(rows, header, left=2, stretch=1, size=7, marked=[len(shown)]),
        doc.Note(f"The last {MOST_YEARS} years. summary.json has them all.") if len(shown) < len(walk.years) else None,
    )


def luck_page(luck: Evidence, questions: Mapping[str, float | None], *more: doc.Block) -> doc.Section:
    """`questions` are further ones, with their p-values."""
    if not isinstance(luck, Luck):
        return doc.Section("Was it luck?", doc.Paragraph(luck.reason) if isinstance(luck, Untested) else None, *more)
    score = luck.score
    with chart("Sharpe ratios on copies of the prices", [2.0], columns=2, sharex=False) as (figure, axes):
        plots.luck(luck, False, axes[0])
        plots.luck(luck, True, axes[1])
    caveats = {
        " This position never changed, so it has no timing, and every such copy counts.": np.isinf(score.timing_tie),
        " Each copy keeps the real prices before this part.": score.figures.is_later_part,
        " What was computed elsewhere stayed as it was, so any look-ahead in it passes.": score.figures.unchecked,
    }
    on_copies = {
        "Is the Sharpe ratio higher than on no-edge copies?": luck.p_value,
        "Is it higher than on copies that keep the drift?": luck.timing_p_value,
    }
    rows = [
        (question, "too few steps" if p is None else "yes" if p <= LEVEL else "no evidence", p_text(p))
        for question, p in {**on_copies, **questions}.items()
    ]
    if span := score.interval:
        question = f"Is the 95% interval of the {luck.figure}, {amount(span[0])} to {amount(span[1])}, above zero?"
        rows.insert(2, (question, doc.yes_or_no(span[0] > 0), ""))
    if score.late_sharpe is not None and Doubt.NO_GAIN not in luck.doubts:
        question = f"With every decision one bar late it is {score.late_sharpe:z.2f}. Is at least half of it kept?"
        rows.insert(2, (question, doc.yes_or_no(not score.needs_same_close), ""))
    return doc.Section(
        "Was it luck?",
        doc.Verdict([tested(luck), in_figures(luck)]),
        doc.Paragraph(
            "Everything was rerun, costs included, on copies of the prices that nothing can predict. A no-edge copy "
            "keeps the size of every move, and draws its direction at random. Assets turn together, so their "
            "correlations survive. A copy that keeps the drift also ends at the real last prices, so only timing can "
            "beat it. Holding gains the same on every such copy, so a near tie counts against the strategy. The "
            f"p-value is about the share of the copies that did as well, and {LEVEL} or less passes."
            + "".join(caveat for caveat, applies in caveats.items() if applies)
        ),
        figure,
        doc.Table(rows, ["Question", "Answer", "p-value"]),
        doc.Note(
            "No test here knows of rules, settings or assets that were tried in other runs, or of "
            "assets that are missing from the data because they failed."
        ),
        *more,
    )


def lookahead_row(summary: Figures, how_far: str) -> tuple[str, str]:
    if summary.unchecked:
        return "Look-ahead", f"Not ruled out for: {unchecked_experts(summary, 20)}."
    if summary.lookahead:
        return (
            "Look-ahead",
            f"None was found when your own experts were rerun with the future cut off and changed{how_far}.",
        )
    return "Look-ahead", "Only built-in experts played, and they read no later price."


def audit(contest: Contest[Any], method: Sequence[tuple[str, str]], *more: doc.Block) -> doc.Section:
    data = contest.first.data
    rows = [(label, shorten(str(data[key]), 400)) for key, label in _DATA_LABELS.items() if data.get(key) is not None]
    for end in ("first", "last"):
        price = f", at a price of {data[f'{end}_price']:.10g}" if f"{end}_price" in data else ""
        rows.append((f"{end.capitalize()} row", (moment if price else str)(data[f"{end}_time"]) + price))
    by_role: dict[str, list[str]] = {}
    for name, role in () if contest.first.is_simulated else data["columns"].items():
        by_role.setdefault(f"ignored ({data['ignored'][name]})" if role == "ignore" else role, []).append(name)
    rows += [("Columns", "; ".join(f"{role}: {listed(names, 8)}" for role, names in by_role.items()))] * bool(by_role)
    notes = first_notes(data["notes"], 12) or ["No row was dropped or reordered."]
    rows += [("" if place else "Reading", note) for place, note in enumerate(notes)]
    no_command = "No command can: it was set up in Python. Run the same script on data with this hash or seed."
    return doc.Section(
        "Audit",
        doc.Heading("Data"),
        doc.Table(rows, left=2, stretch=1),
        doc.Heading("Method"),
        doc.Table([*method, ("Versions", doc.versions())], left=2, stretch=1),
        doc.Heading("To repeat this run"),
        doc.Code(contest.command) if contest.command else doc.Paragraph(no_command),
        *more,
    )
