"""The PDF of one game, or of several learners on the same game, and the pages that every game has."""

import numpy as np

from leaderlab.analysis.summary import Summary, Trading
from leaderlab.core.text import amount, counted, percent, shorten
from leaderlab.report import document as doc
from leaderlab.report import pages, plots, trading_pages, verdict
from leaderlab.report.bound_words import paper_floor
from leaderlab.report.charts import chart, stacked
from leaderlab.report.order_words import waiting_exits
from leaderlab.report.phrases import NONE_FOR_A_PART, assets_named, loss_text, moment, unit
from leaderlab.report.run_data import Course, RunData, TradingData
from leaderlab.report.trade_words import EXITS_METHOD

_RANKED = 100
_MODES = {
    "mix": "holds the weighted blend of the experts",
    "sample": "follows one expert, drawn anew at each step",
    "lazy": "follows one expert, by noise drawn once",
}


def run_pdf(title: str, run: RunData) -> doc.Document:
    course, summary = run.courses[0], run.contest.first
    has_choice = len(summary.standing.experts) > 1
    ranking = _ranking(run) if has_choice else []
    sections = [_verdict_page(run), _comparison_page(run), _walk_forward_page(run), _guarantee_page(course)]
    if run.trading and summary.trading:
        sections += [
            trading_pages.allocation_page(course, summary.trading, run.trading),
            trading_pages.costs_page(summary, summary.trading, run.trading.sweep, ranking),
            trading_pages.luck_page(summary, summary.trading, run.contest.evidence[0], run.trading),
            trading_pages.monthly_page(run.trading.months),
        ]
    else:
        figure = stacked("The learner's weights, and the drawdown", course, trading_pages.panels_of(course))
        sections.append(doc.Section("Allocation and ranking", figure, *_ranking(run)))
    subject = verdict.subject(summary, assets_named(summary.data, [run.trading.asset]) if run.trading else "")
    return doc.Document(title, subject, [*sections, _audit_page(run)])


def _verdict_page(run: RunData) -> doc.Section:
    summary, several = run.contest.first, len(run.courses) > 1

    def draw(inches: float) -> doc.Block:
        above = 0.38 * inches * bool(run.trading or run.forecasts)
        with chart("The total gains", list(filter(None, [above, inches - above]))) as (figure, axes):
            if above and run.trading:
                plots.price(run.trading.prices, axes[0])
            elif above and run.forecasts:
                plots.forecast(run.forecasts, axes[0])
            if several:
                of_each = plots.learners_regrets if run.forecasts else plots.learners_gains
                of_each(run.courses, axes[-1], run.contest.walk)
            else:
                plots.gain(run.courses[0], axes[-1])
        return figure

    figures = verdict.learner_table(run.contest.summaries) if several else doc.KeyFigures(verdict.key_figures(summary))
    notes = f"The learner is {summary.learner}. " * (not several) + " ".join(summary.data["notes"])
    return pages.first_page(verdict.answers(run.contest), figures, draw, shorten(notes.strip(), 900), least=2.8)


def _comparison_page(run: RunData) -> doc.Section | None:
    if len(run.courses) == 1:
        return None
    figures = [
        {
            "Regret": unit(each)(each.standing.regret),
            "In the theorem": unit(each)(each.standing.theorem_regret),
            "Its bound": unit(each)(each.guarantee.regret_bound),
        }
        for each in run.contest.summaries
    ]
    with chart("The learners' regrets, and the experts", [3.0] * (1 if run.forecasts else 2)) as (figure, axes):
        if not run.forecasts:
            plots.learners_regrets(run.courses, axes[0])
        plots.gain(run.courses[0], axes[-1])
    note = doc.Note("The regret in the theorem leaves out any draws, and what switching and delays cost.")
    return pages.learners_compared(run.contest, figures, note, figure)


def _walk_forward_page(run: RunData) -> doc.Section | None:
    if (walk := run.contest.walk) is None:
        return None
    with chart("The walk-forward choice against each learner", [2.8]) as (figure, axes):
        plots.walk_forward(run.courses, walk, axes[0])
    return pages.walk_forward(
        run.contest, verdict.walk_forward(run.contest), figure, bool(run.forecasts), unit(run.contest.first)
    )


def _guarantee_page(course: Course) -> doc.Section | None:
    summary, standing, forecasts = course.summary, course.summary.standing, course.summary.forecasting
    if not standing.volume:  # the experts never differed
        return None
    sampled, size = course.sampled(), unit(summary)
    has_draws = not (forecasts and forecasts.gradient)  # weights for a blend promise nothing to one who draws by them
    has_bound = summary.guarantee.regret_bound is not None
    are_apart = has_draws and (sampled.high - sampled.low).max() > 0.05 * np.ptp(sampled.expected)
    panels = {plots.regret: 2.3, plots.volume: 1.2, plots.deviation: 1.2, plots.sampled: 2.0 * are_apart}
    figure = stacked("Regret, the game's volume, deviation and sampled runs", course, panels)
    terms = (
        "Regret is the best expert's total so far minus the learner's. A bound is a theorem, evaluated on the "
        "run's own data. It limits the distance to the best expert, and promises no profit. The game's volume is "
        f"{size(standing.volume)}. The largest deviation in the second half was {percent(standing.deviation, 2)}: "
        "where that is large, single steps decide the game and no learner can keep up."
    )
    if has_bound and forecasts and forecasts.gradient and not summary.while_awake:
        terms += " The learner was told the loss's gradient, so the same bound holds against every fixed blend."
    if summary.while_awake:
        terms += " Regret against an expert counts only the steps that it was awake."
    unbounded = "waiting for the outcomes" if forecasts else "switching and late fills, less netting"
    theorem = "had each outcome come at once" if forecasts else "against the weighted experts, each after its own costs"
    walk = [
        (f"Regret in the theorem: {theorem}", standing.theorem_regret),
        (f"Measured costs that no theorem limits: {unbounded}", standing.bound_allowance * standing.has_allowance),
        *([("Lost by this run's draws", standing.expected_gain - standing.gain)] if summary.mode != "mix" else []),
        ("Actual regret", standing.regret),
    ]
    floor = NONE_FOR_A_PART if summary.is_later_part else paper_floor(summary)
    return doc.Section(
        "Guarantee",
        doc.Paragraph(terms),
        doc.Paragraph(floor) if floor else None,
        pages.adding_up(walk, size) if standing.has_allowance or summary.mode != "mix" else None,
        figure,
        doc.Note(
            "A run may instead follow one expert at each step, drawn by the weights. "
            f"Nine in ten of those end between {size(sampled.low[-1])} and {size(sampled.high[-1])}, "
            f"around an expected {size(sampled.expected[-1])}{', after all their costs' if summary.costs else ''}. "
            + "The bound covers the expectation before switching costs: a drawn run may pass it."
            * has_bound
        )
        if has_draws
        else None,
    )


def _ranking(run: RunData) -> list[doc.Block]:
    """The best experts, and the worst one."""
    ranking, summary = run.ranking, run.contest.first
    forecasts, sleepers = summary.forecasting, summary.while_awake
    header = ["Rank", "Expert", "Mean loss" if forecasts else "Gain"]
    header += ["Steps awake", "The learner there"] * bool(sleepers) + ["Mean weight", "Next weight"]
    header += ["In the best blend"] * bool(forecasts)

    def score(gain: float, steps: int) -> str:
        return "n/a" if not steps else loss_text(-gain / steps) if forecasts else unit(summary)(gain)

    rows = []
    for rank, (name, gain, *weights) in enumerate(ranking[["gain", "mean_weight", "next_weight"]].itertuples(), 1):
        if rank <= _RANKED or rank == len(ranking):
            scores = [score(gain, summary.steps)]
            if own := sleepers and sleepers[name]:
                scores = [score(own.gain, own.steps), f"{own.steps:,}", score(own.learner_gain, own.steps)]
            weights += [forecasts.best_blend[name]] if forecasts else []
            rows.append([f"{rank}", shorten(str(name), 60), *scores, *(percent(weight, 1) for weight in weights)])
    baselines = [["", name, score(gains.sum(), summary.steps)] for name, gains in run.courses[0].baselines.items()]
    own_rows = [["", "the learner", score(summary.standing.gain, summary.steps)], *baselines]
    shown = [*(row + [""] * (len(header) - 3) for row in own_rows), *rows]
    blocks = [doc.Heading("The experts, best first"), doc.Table(shown, header, left=2, stretch=1)]
    if len(rows) < len(ranking):
        blocks.append(doc.Note(f"The first {_RANKED} and the last of {len(ranking):,}. summary.json has them all."))
    return blocks


def _audit_page(run: RunData) -> doc.Section:
    summary = run.contest.first
    seed = "" if summary.seed is None else f" (seed {summary.seed})"
    method = [("Learner", f"{summary.learner}, in mode {summary.mode}: it {_MODES[summary.mode]}{seed}.")]
    if run.trading and summary.trading:
        method += _trading_method(summary, summary.trading, run.trading)
    else:
        method += _table_method(summary)
    if summary.risk.periods_per_year is not None:
        method.append(("Bars a year", f"{summary.risk.periods_per_year:,.6g}: {run.year_basis}."))
    heading = doc.Heading("At the end of this part" if summary.ends_early else "What comes next")
    exits = waiting_exits(run.trading.exits, summary.trading.fill, 25) if run.trading and summary.trading else []
    return pages.audit(run.contest, method, heading, doc.Verdict([verdict.next_step(summary)]), *exits)


def _table_method(summary: Summary) -> list[tuple[str, str]]:
    forecasts = summary.forecasting
    known = f"rows at least {forecasts.horizon:,} earlier" if forecasts and forecasts.horizon > 1 else "earlier rows"
    method = [("Timing", f"Each row's weights come from {known} only. Changing them costs nothing.")]
    if forecasts:
        told = "the loss's gradient at its own forecast" if forecasts.gradient else "each forecaster's loss"
        method.append(("Feedback", f"The learner is told {told}."))
    if summary.while_awake:
        sleep = "A sleeper has no weight, and in totals and charts it is credited with the learner's own result."
        method.append(("Gaps", f"An expert with no number is asleep. {sleep}"))
    return method


def _trading_method(summary: Summary, trading: Trading, details: TradingData) -> list[tuple[str, str]]:
    fill = f"the close {counted(trading.delay, 'bar')} later" if trading.delay else "that same close"
    if trading.fill == "next-open":
        fill = f"the open after {fill}" if trading.delay else "the next open"
    start = f"The game starts at {moment(trading.start)}"
    if summary.is_later_part:
        start = f"Scoring starts at {moment(trading.start)}, with the position that the learner held by then"
    elif trading.warm_up:
        start += f", once {details.last_ready} has had its warm-up of {counted(trading.warm_up, 'bar')}"
    covered, bars = min(trading.lookahead_bars_covered.values(), default=0), len(details.prices.closes)
    how_far = f". That covered at least {covered:,} of the {bars:,} bars for each" * (not summary.part)
    size = "in shares" if trading.stake is None else f"in stakes of {amount(trading.stake)}, reset at each close"
    costs = f"Fees of {trading.fees:g} and slippage of {trading.slippage:g} on the value traded"
    costs += "." if summary.is_later_part else ", entry included."
    return [
        ("Start", f"{start}."),
        ("Fills", f"An order uses prices up to a bar's close, and fills at {fill}. The last position stays open."),
        *[EXITS_METHOD] * bool(trading.exits),
        ("Positions", f"Sized {size}. Gains do not compound. Shorts and cash pay and earn no interest."),
        ("Costs", costs),
        pages.lookahead_row(summary, how_far),
    ]
