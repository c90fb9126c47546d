"""A sweep's PDF."""

from itertools import zip_longest

from leaderlab.analysis.luck import Evidence, Untested
from leaderlab.analysis.sweeps.review import SweepReview
from leaderlab.analysis.sweeps.settings import RULE
from leaderlab.core.text import amount, counted, listed, shorten, told_apart
from leaderlab.report import document as doc
from leaderlab.report import pages, trade_words
from leaderlab.report import sweep_plots as plots
from leaderlab.report import sweep_words as words
from leaderlab.report.charts import chart, stacked
from leaderlab.report.phrases import assets_named, rate, ratio
from leaderlab.report.run_data import Contest

_MOST_PROFILES = 6
_LEADERS = 15


def sweep_pdf(review: SweepReview, luck: Evidence, command: str | None) -> doc.Document:
    summary = review.figures
    no_sharpe = Untested("No setting has a Sharpe ratio to test, so no edge is claimed.")
    allowance = doc.Note(
        "The whole grid was played on each copy, and its best setting there counted. So the p-values allow for picking "
        "the best. The interval does not."
    )
    several = (
        (_grid_page, _persistence_page, _choices_page) if summary.rules > 1 and summary.best.sharpe is not None else ()
    )
    sections = [
        _verdict_page(review, luck),
        *(page(review) for page in several),
        pages.luck_page(no_sharpe, {}) if summary.best.sharpe is None else pages.luck_page(luck, {}, allowance),
        pages.audit(Contest([summary], None, command=command), _method(review)),
    ]
    return doc.Document("Sweep", words.subject(summary, assets_named(summary.data, summary.assets)), sections)


def _verdict_page(review: SweepReview, luck: Evidence) -> doc.Section:
    def draw(inches: float) -> doc.Block | None:
        return stacked("The equity of the best setting and of the three choices", review, {plots.equity: inches})

    return pages.first_page(words.answers(review, luck), words.headline_table(review), draw, words.settings(review))


def _grid_page(review: SweepReview) -> doc.Section:
    keys, profiles, table = plots.by_weight(review), None, review.table
    figure = stacked("The Sharpe ratio across the grid", review, {plots.grid: 4.0 if len(keys) > 1 else 2.8})
    if len(keys) > 1:
        heights = [2.0] * -(-len(keys[:_MOST_PROFILES]) // 2)
        with chart("The Sharpe ratio by each parameter", heights, columns=2, sharex=False) as (profiles, axes):
            for key, ax in zip_longest(keys[:_MOST_PROFILES], axes):
                ax.remove() if key is None else plots.profile(review, key, ax)
    note = "Grey cells have no rule, or no Sharpe ratio. " * (len(keys) > 1)
    note += "A neighbour is, in each parameter, at most one value from the best, or a tenth of the way along its axis. "
    note += "The best is on a plateau if their median keeps three quarters of its Sharpe ratio."
    if RULE in table and keys:
        note += f" The charts show only the best one's kind of rule, {shorten(table[RULE].iloc[review.ranks[0]], 50)}."
    said = words.surroundings(review.figures)
    return doc.Section(
        "The grid", doc.Paragraph(said) if said else None, figure, profiles, doc.Note(note) if keys else None
    )


def _persistence_page(review: SweepReview) -> doc.Section:
    summary, said, figure = review.figures, [], None
    if halves := summary.halves:
        said.append(words.persistence(halves, summary.rules, "of the first half", "the second"))
        if halves.correlation is not None:
            said.append(
                f"The rank correlation of the two halves is {ratio(halves.correlation)}, where 1 is the same order."
            )
        figure = stacked("The first half's Sharpe ratios against the second's", review, {plots.halves: 3.3})
    if summary.deflated_sharpe is not None:
        said.append(
            f"The deflated Sharpe ratio sets the best one's {ratio(summary.best.sharpe)} against "
            f"{ratio(summary.sharpe_by_chance)}, which comes from the number of settings and the spread of their "
            f"ratios. {words.overfitting(summary)}"
        )
    leaders = (
        words.leaders(review, _LEADERS),
        doc.Note("The sweep's table has every setting. Trades are those that were closed."),
    )
    return doc.Section("Does the best stay best?", doc.Paragraph(" ".join(said)) if said else None, figure, *leaders)


def _choices_page(review: SweepReview) -> doc.Section:
    summary, rows = review.figures, []
    for key, each in summary.choices.items():
        interval = " to ".join(map(ratio, summary.sharpe_intervals[key] or [None]))
        rows.append([words.LABELS[key], ratio(each.sharpe), interval, rate(each.turnover, 0), amount(each.costs)])
    picks = summary.picks[-pages.MOST_YEARS :]
    names = told_apart([each.expert for each in picks], 80)
    years = [[str(each.year), name, rate(each.return_pct / 100)] for each, name in zip(picks, names, strict=True)]
    return doc.Section(
        "Choosing as you went",
        doc.Paragraph(
            "Each is one account that knew only the past and paid for its own trades. The learner weighs all the "
            "settings by their gains so far. The yearly choice follows the one with the best Sharpe ratio so far, and "
            "holds equal weights until there is half a year's record. Where an interval includes 0, the result may be "
            "luck. None of them allows for how the grid itself was chosen."
        ),
        doc.Table(rows, ["", "Sharpe", "Its 95% interval", "Turnover, a year", "Costs"]),
        doc.Heading(f"The yearly choice, with {counted(summary.changes, 'change')}"),
        doc.Table(years, ["Year", "Setting", "Return"], left=2, stretch=1, size=7),
    )


def _method(review: SweepReview) -> list[tuple[str, str]]:
    summary, own = review.figures, review.best.figures
    how = "invest plays it with no target of risk and no band" if own.investing else "allocate plays it"
    checked = summary.lookahead or ()
    which = f" on {listed(checked, 30, 80)}" + ". The other settings were not checked" * (len(checked) < summary.rules)
    return [
        ("Settings", words.settings(review).removeprefix("Settings: ")),
        ("Rows", f"Each setting is an account of its own, played as {how}. The best has the highest Sharpe ratio."),
        *[trade_words.EXITS_METHOD] * any(rule.exits for rule in review.grid.pool.values()),
        ("Bars a year", f"{summary.periods_per_year:,.6g}: {review.best.year.basis}. The ratios are net of interest."),
        ("Ledger", f"vectorbt booked the best setting's {counted(own.order_count, 'order')}, and agreed."),
        pages.lookahead_row(summary, which),
    ]
