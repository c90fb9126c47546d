"""An account's PDF."""

import calendar
import re

import numpy as np
import pandas as pd

from leaderlab.analysis.luck import Luck
from leaderlab.analysis.performance import AccountSummary, Investing
from leaderlab.core.text import amount, counted, listed, shorten
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import IDLE_BARS
from leaderlab.report import account_plots as plots
from leaderlab.report import account_words as words
from leaderlab.report import document as doc
from leaderlab.report.account_words import rate, ratio
from leaderlab.report.charts import chart
from leaderlab.report.luck_words import NEAR_TIES, p_text, tested
from leaderlab.report.plots import log_regret, shares_of
from leaderlab.report.run_data import AccountData
from leaderlab.report.verdict import moment, reading_rows, walk_caveats
from leaderlab.stats.significance import LEVEL

_MOST_ROWS = 40
_MOST_YEARS = 100


def tear_sheet(data: AccountData) -> bytes:
    summary, how = data.summary, data.summary.investing
    pages = [_verdict_page(data), _rivals_page(data), _returns_page(data), _risk_page(data), _trading_page(data)]
    pages += [_contribution_page(data), _luck_page(data), _guarantee_page(data, how) if how else None]
    pages += [_allocation_page(data), _orders_page(data), _audit_page(data)]
    return doc.typeset("Tear sheet", words.subject(summary), pages, flow=True)


def _verdict_page(data: AccountData) -> doc.Section:
    sentences, settings = words.sentences(data.summary, data.evidence, data.rivals), words.settings(data.summary)
    first, *more = data.summary.data["notes"] or [""]
    notes = " ".join([first, *more])
    if len(notes) > 300:
        notes = shorten(first, 300) + f" The audit has {counted(len(more), 'more note')}." * bool(more)
    header, *rows = words.headline_table(data.summary, data.rivals)
    # The chart takes what the text leaves of the page, in inches.
    lines = sum(len(sentence) // 92 + 1.5 for sentence in sentences) + (len(settings) + len(notes)) / 105
    lines += 1.3 * (len(rows) - len(data.benchmarks) - 1)
    with chart("The equity of the account and its benchmarks", [np.clip(7.7 - 0.19 * lines, 2, 4.6)]) as (figure, axes):
        plots.equity(data, axes[0], data.rivals)
    return doc.section(
        "Verdict",
        doc.verdict(sentences),
        doc.table(rows, header, marked=[0]),
        figure,
        doc.note(settings),
        doc.note(notes) if notes else None,
    )


def _rivals_page(data: AccountData) -> doc.Section | None:
    if (rivals := data.rivals) is None:
        return None
    rows = []
    for summary, luck in zip(rivals.summaries, rivals.evidence, strict=True):
        how, tests = summary.investing or summary.allocating, ["n/a", "n/a", "not claimed"]
        if isinstance(luck, Luck):
            tests = [p_text(luck.p_value), p_text(luck.timing_p_value), "yes" if luck.edge else "not claimed"]
        held = doc.yes_or_no(how.bound_held if how else None)
        rows.append([shorten(summary.learner, 40), rate(summary.performance.turnover, 0), held, *tests])
    blocks = [
        doc.table(rows, ["Learner", "Turnover, a year", "Bound held", "Luck, p", "Drift, p", "Edge"], size=7.5),
        doc.note(
            f"All met the same data and terms. The p-values allow for picking the best of {len(rows)}. "
            f"The pages that follow are about the first, {data.summary.learner}."
        ),
    ]
    if rivals.walk and (sentence := words.walk_forward(rivals)):
        shown = rivals.walk.years[-_MOST_YEARS:]
        years = [[str(each.year), shorten(each.learner, 60), amount(each.gain)] for each in shown]
        blocks += [
            doc.heading("The walk-forward choice"),
            doc.paragraph(f"{sentence} {walk_caveats(data.summary.learner)}"),
            doc.table(years, ["Year", "Learner", "Gain"], left=2, stretch=1, size=7),
        ]
    return doc.section("The learners compared", *blocks)


def _returns_page(data: AccountData) -> doc.Section | None:
    if not isinstance(data.history.times, pd.DatetimeIndex):
        return None
    with chart("Returns by year", [2.4]) as (figure, axes):
        plots.yearly(data, axes[0])
    years, held = (history.returns_by("year") for history in (data.history, data.benchmarks["buy_and_hold"]))
    months = data.history.returns_by("year", "month")
    table = months.unstack().reindex(columns=range(1, 13)).assign(year=years, held=held).tail(_MOST_YEARS)
    rows = [
        [year, *("" if np.isnan(each) else f"{100 * each:z,.1f}" for each in row)] for year, *row in table.itertuples()
    ]
    # The months share one scale of colour, and the years another.
    scales = [np.nanquantile(np.abs(values), 0.95) or 1 for values in (months, table[["year", "held"]])]
    shades = np.nan_to_num(table.to_numpy() / np.repeat(scales, [12, 2])).clip(-1, 1)
    return doc.section(
        "Returns",
        figure,
        doc.heading("Return in each month, in percent"),
        doc.table(
            rows,
            ["", *calendar.month_abbr[1:], "Year", "Held"],
            stretch=None,
            size=6.8,
            shades=np.pad(shades, [(0, 0), (1, 0)]).round(2).tolist(),
        ),
        doc.note(
            f"Held is the year of buying and holding, which the account beat in {(years > held + 1e-12).sum():,} of "
            f"{counted(len(years), 'year')}. The first and the last may be parts of one. Of "
            f"{counted(int(months.count()), 'month')}, {(months > 0).sum():,} earned and {(months < 0).sum():,} lost."
        ),
    )


def _risk_page(data: AccountData) -> doc.Section:
    history = data.history
    with chart("The rolling Sharpe ratio and the drawdown", [2.2, 2.2]) as (figure, axes):
        plots.rolling_sharpe(data, axes[0])
        plots.drawdown(data, axes[1])
    falls = [
        [
            rate(fall.depth),
            *("not yet" if bar is None else moment(time_text(history.times[bar])) for bar in fall[1:]),
            f"{(fall.recovery or len(history.times) - 1) - fall.peak:,}",
        ]
        for fall in history.drawdowns(5)
    ]
    columns = [
        {
            "Total return": rate(each.total_return_pct / 100),
            "CAGR": rate(each.cagr, 2),
            "Volatility": rate(each.volatility, 2),
            "Sharpe ratio": ratio(each.sharpe),
            "Sortino ratio": ratio(each.sortino),
            "Max drawdown": rate(each.max_drawdown_pct / 100),
            "Mean gross exposure": rate(each.mean_leverage, 0),
            "Peak gross exposure, after a trade": rate(each.peak_leverage, 0),
            "Turnover, a year": rate(each.turnover, 0),
            "Costs": amount(each.costs),
        }
        for each in words.accounts(data.summary).values()
    ]
    names = [
        re.sub(r"^Hold, at (the )?| on .*|, no .*", "", name).capitalize() for name in words.accounts(data.summary)
    ]
    return doc.section(
        "Risk",
        figure,
        doc.heading("The worst drawdowns"),
        doc.table(falls, ["Depth", "Peak", "Trough", "Recovered", "Bars"], stretch=None, size=7.5)
        if falls
        else doc.paragraph("The equity never fell."),
        doc.heading("Beside the benchmarks"),
        doc.table([[key, *(column[key] for column in columns)] for key in columns[0]], ["", *names], size=7.5),
    )


def _trading_page(data: AccountData) -> doc.Section:
    summary, own = data.summary, data.summary.performance
    with chart("Exposure, turnover and costs", [2.5, 1.6, 1.8]) as (figure, axes):
        for plot, ax in zip((plots.exposure, plots.turnover, plots.costs), axes, strict=True):
            plot(data, ax)
    walk = [
        ("Equity at the start" if summary.part else "Capital", summary.capital),
        ("Gain of the holdings, before costs", sum(asset.gain for asset in summary.assets.values()) + own.costs),
        (f"Fees and slippage, on {counted(summary.order_count, 'order')}", -own.costs),
        ("Interest earned, less interest and borrowing fees paid", own.financing),
        *([("Owed beyond the capital at ruin", summary.debt)] if summary.debt else []),
        ("Final equity", own.final_equity),
    ]
    return doc.section(
        "Exposure, turnover and costs",
        figure,
        doc.heading("From capital to final equity"),
        doc.table([(label, amount(value)) for label, value in walk], marked=[len(walk) - 1]),
    )


def _contribution_page(data: AccountData) -> doc.Section | None:
    summary, blocks = data.summary, []
    if len(summary.assets) > 1:
        with chart("The gain of each asset", [0.6 + 0.112 * plots.bars_shown(len(summary.assets))]) as (figure, axes):
            plots.asset_gains(data, axes[0])
        blocks.append(figure)
    if how := summary.investing:
        ranked = sorted(how.experts.items(), key=lambda item: -item[1].gain)
        shown = ranked if len(ranked) <= _MOST_ROWS else ranked[: _MOST_ROWS // 2] + ranked[-_MOST_ROWS // 2 :]
        rows = [
            [shorten(name, 60), rate(rule.mean_weight), f"{rule.best_on:,}", amount(rule.gain)] for name, rule in shown
        ]
        if len(shown) < len(ranked):
            rest = sum(rule.gain for _, rule in ranked) - sum(rule.gain for _, rule in shown)
            rows.insert(_MOST_ROWS // 2, [f"the {len(ranked) - len(shown):,} between", "", "", amount(rest)])
        rows.append(
            ["Holding other than the targets: the band, the cap and fills", "", "", amount(how.unattributed_gain)]
        )
        largest = max(abs(rule.gain) for _, rule in ranked) or 1.0
        shades = [[0, 0, 0, 0.0] for _ in rows]
        for place, (_, rule) in enumerate(shown):
            shades[place + (len(shown) < len(ranked) and place >= _MOST_ROWS // 2)][3] = rule.gain / largest
        header = ["Rule", "Mean weight", "Assets it was best on", "Gain"]
        blocks += [doc.heading("Gain of each rule's part of the targets, before costs")]
        blocks += [doc.table(rows, header, size=6.8, shades=shades)]
    return doc.section("Contributions", *blocks) if blocks else None


def _luck_page(data: AccountData) -> doc.Section:
    if not isinstance(luck := data.evidence, Luck):
        return doc.section("Was it luck?", doc.paragraph(luck.reason))
    real = data.summary.performance.sharpe
    if real is None:
        return doc.section(
            "Was it luck?", doc.paragraph("The account has no Sharpe ratio to test, so no edge is claimed.")
        )
    with chart("Sharpe ratios on copies of the prices", [2.4], columns=2, sharex=False) as (figure, axes):
        for keep_drift, ax in zip((False, True), axes, strict=True):
            plots.luck(luck, keep_drift, real, ax)
    questions = {
        "Is the Sharpe ratio higher than on no-edge copies?": luck.p_value,
        "Is it higher than on copies that keep the drift?": luck.timing_p_value,
    }
    rows = [(question, "yes" if p <= LEVEL else "no evidence", p_text(p)) for question, p in questions.items()]
    if interval := luck.gain_interval:
        span = f"Is its 95% interval, {ratio(interval[0])} to {ratio(interval[1])}, above zero?"
        rows.append((span, "yes" if interval[0] > 0 else "no", ""))
    return doc.section(
        "Was it luck?",
        doc.verdict([tested(luck, "Sharpe ratio")]),
        doc.paragraph(
            "A no-edge copy keeps the size of every move, and turns the moves of randomly drawn bars around, for all "
            "assets at once, so that their correlations survive. A copy that keeps the drift also ends at each asset's "
            f"real last price, so only timing can beat it. {NEAR_TIES} The whole account was rerun on each, costs "
            "included." + " Each copy keeps the real prices before this part." * words.is_later_part(data.summary)
        ),
        figure,
        doc.table(rows, ["Question", "Answer", "p-value"]),
        doc.note(
            "No test here knows of rules, settings or assets that were tried in other runs, or of assets that are "
            "missing from the data because they failed."
        ),
    )


def _guarantee_page(data: AccountData, how: Investing) -> doc.Section:
    summary, figure = data.summary, None
    games = [(name, asset.guarantee) for name, asset in summary.assets.items() if asset.guarantee]
    games.sort(key=lambda item: -item[1].regret / (item[1].regret_bound or 1.0))
    if len(games) > _MOST_ROWS and how.bound_held is not None:
        with chart("Each asset's regret against its bound", [2.6]) as (figure, axes):
            plots.regrets(data, axes[0])
    shown = games[: 15 if len(games) > _MOST_ROWS else None]
    rows = [
        [
            shorten(name, 30),
            shorten(game.best_expert, 40),
            *(rate(each) for each in (game.best_gain, game.regret, game.regret_bound)),
            doc.yes_or_no(game.bound_held),
        ]
        for name, game in shown
    ]
    header, which = ["Asset", "Best rule", "Its sum", "Regret"], "had the largest regrets"
    if how.bound_held is not None:
        header, which = [*header, "Bound", "Held"], "came closest to their bounds"
    variants = [("This account", summary.performance, ""), ("With no cap", how.without_cap, rate(how.cap_cost, 2))]
    variants += [("With no band", how.without_band, rate(how.band_cost, 2))] * how.band
    outside = [
        [
            name,
            rate(each.cagr, 2),
            rate(each.volatility),
            ratio(each.sharpe),
            rate(each.peak_leverage, 0),
            amount(each.costs),
            cost,
        ]
        for name, each, cost in variants
    ]
    free = " Its loans are free, as no rate was given." * (how.without_cap.peak_leverage > 1 and not summary.rate)
    return doc.section(
        "Guarantee",
        doc.paragraph(
            f"{words.bound(summary, how)} Each rule's returns are added up on the asset's part of the equity, after "
            "its own costs. Regret is the best rule's sum, less that of the rules at the learner's weights."
        ),
        figure,
        doc.table([row[: len(header)] for row in rows], header, left=2, stretch=1, size=6.8) if rows else None,
        doc.note(f"These {len(shown)} of {len(games):,} {which}. summary.json has them all.")
        if len(shown) < len(games)
        else None,
        doc.heading("Outside the theorem: what the cap and the band cost"),
        doc.table(
            outside,
            ["", "CAGR", "Volatility", "Sharpe", "Peak exposure", "Costs", "Cost, in CAGR"],
            marked=[0],
            size=7.5,
        ),
        doc.note(f"The account was rerun without each. A negative cost is a saving. With no cap it may borrow.{free}"),
    )


def _allocation_page(data: AccountData) -> doc.Section | None:
    if not ((how := data.summary.allocating) and (course := data.allocation)):
        return None
    with chart("The weights, and the regret against its bound", [2.2, 1.8]) as (figure, axes):
        shares_of(course.bars, list(how.best_mix), course.weights, np.empty(0, int), axes[0])
        log_regret(course, axes[1])
    columns = how.mean_weights, how.next_weights, how.best_mix
    names = sorted(how.best_mix, key=lambda name: -max(column[name] for column in columns))
    rows = [[shorten(name, 50), *(rate(column[name]) for column in columns)] for name in names[:30]]
    return doc.section(
        "Weights and guarantee",
        doc.paragraph(f"{words.against_best_mix(how)} {words.mix_bound(data.summary, how)}"),
        figure,
        doc.table(rows, ["Asset", "Mean weight", "Next weight", "In the best mix"], size=6.8),
        doc.note(f"The largest {len(rows)} of {len(names):,}. summary.json has them all.")
        if names[len(rows) :]
        else None,
    )


def _orders_page(data: AccountData) -> doc.Section:
    table = [] if data.summary.unpriced_end else words.orders_table(data.orders, _MOST_ROWS)
    return doc.section(
        "Next orders",
        doc.verdict([words.orders_heading(data.summary, data.orders)]),
        doc.table(table[1:], table[0], left=2, stretch=1, size=7.5) if table else None,
    )


def _audit_page(data: AccountData) -> doc.Section:
    summary, facts = data.summary, data.summary.data
    notes = facts["notes"]
    notes = notes[:12] + [f"And {len(notes) - 12:,} more, in summary.json."] * (len(notes) > 12)
    closed = [f"{name} ({listed(each.closed, 2)})" for name, each in summary.assets.items() if each.closed]
    rows = [
        ("Source", shorten(facts["source"], 400)),
        ("SHA-256", facts["sha256"]),
        ("Rows", f"{facts['rows']:,}, from {moment(facts['first_time'])} to {moment(facts['last_time'])}"),
        *reading_rows(facts, notes),
        *([("Closed", listed(closed, 15, 80))] if closed else []),
    ]
    no_command = "No command can: it was set up in Python. Run the same script on data with this hash."
    return doc.section(
        "Audit",
        doc.heading("Data"),
        doc.table(rows, left=2, stretch=1, size=7.5),
        doc.heading("Method"),
        doc.table([*_method(summary, data), ("Versions", doc.versions())], left=2, stretch=1, size=7.5),
        doc.heading("To repeat this run"),
        doc.code(data.command) if data.command else doc.paragraph(no_command),
    )


def _method(summary: AccountSummary, data: AccountData) -> list[tuple[str, str]]:
    fill = "that same close" if summary.fill == "close" else "the asset's next open, in part if it would pass the cap"
    rows = [
        ("Settings", words.settings(summary).removeprefix("Settings: ")),
        (
            "Assets",
            "Each trades only on its own bars, from "
            f"{'its first price' if summary.allocating else 'the end of its own warm-up'}. "
            "One that has had no price for "
            f"{IDLE_BARS} of the account's bars is closed at its last price, which a real delisting may not pay. "
            "If prices return, the sale is undone, with all that its proceeds had earned.",
        ),
        ("Fills", f"An order uses prices up to a bar's close, and fills at {fill}. The last close has no trade."),
        (
            "Benchmarks",
            f"They pay the same costs{', but for the best mix' * bool(summary.allocating)}. "
            "Buying and holding gives each asset an equal part when it joins, and lets it "
            "drift. At the same volatility, that is scaled in hindsight, within the account's cap on exposure."
            + f" “{words.label(summary, 'hold_at_equal_risk')}” is this same account with holding as its only rule."
            * bool(summary.investing)
            + " They too ran before this part, and are scaled to its starting equity." * words.is_later_part(summary),
        ),
        ("Bars a year", f"{summary.periods_per_year:,.6g}: {data.year_basis}. The ratios are net of interest."),
        ("Ledger", f"vectorbt booked the same {counted(summary.order_count, 'order')} with shared cash, and agreed."),
    ]
    if how := summary.investing:
        if how.lookahead_unchecked:
            lookahead = f"Not ruled out for: {listed(how.lookahead_unchecked, 20, 60)}."
        elif full := how.lookahead_checked_in_full:
            lookahead = "None was found when your own rules were rerun with the future cut off and changed"
            lookahead += (
                f" on {listed(full, 4, 60)}, and cut off on the others." if len(full) < len(summary.assets) else "."
            )
        else:
            lookahead = "Only built-in rules played, and they read no later price."
        rows.append(("Look-ahead", lookahead))
    return rows
