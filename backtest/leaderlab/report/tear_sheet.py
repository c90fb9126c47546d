"""An account's PDF."""

import calendar
import re
from functools import partial

import numpy as np
import pandas as pd

from leaderlab.analysis.allocating import AllocationReview
from leaderlab.analysis.luck import Untested
from leaderlab.analysis.orders import NextOrders
from leaderlab.analysis.performance import Investing
from leaderlab.core.text import amount, counted, listed, shorten
from leaderlab.markets.inputs import time_text
from leaderlab.markets.universe import IDLE_BARS
from leaderlab.report import account_plots as plots
from leaderlab.report import account_words as words
from leaderlab.report import document as doc
from leaderlab.report import order_words, pages, strategy_words, trade_words
from leaderlab.report.account_plots import Data
from leaderlab.report.account_words import Accounts
from leaderlab.report.charts import chart, moves, stacked
from leaderlab.report.phrases import SHORTEST_YEARS, assets_named, moment, rate, ratio

_MOST_ROWS = 40
_MOST_RANKED = 22
_MOST_MARKED = 3


def tear_sheet(whole: Data, data: Data, contest: Accounts, orders: NextOrders) -> doc.Document:
    """`data` is the `whole`, or as much of it as the account lasted."""
    summary, how = whole.figures, data.figures.investing
    turnovers = [{"Turnover, a year": rate(each.performance.turnover, 0)} for each in contest.summaries]
    no_sharpe = Untested("The account has no Sharpe ratio to test, so no edge is claimed.")
    exits = order_words.waiting_exits(orders.exits, summary.fill, _MOST_ROWS)
    on_results = _experts_page, _returns_page, _risk_page, _trading_page, _trades_page, _contribution_page
    evening = doc.Section("Next orders", *order_words.next_orders(summary, orders, _MOST_ROWS), *exits)
    sections = [
        _verdict_page(whole, contest, data is not whole),
        pages.learners_compared(contest, turnovers) if contest.histories else None,
        pages.walk_forward(contest, words.walk_forward(contest)),
        *(page(data) for page in on_results),
        pages.luck_page(no_sharpe if summary.performance.sharpe is None else contest.evidence[0], {}),
        _guarantee_page(data, how) if how else None,
        _allocation_page(data) if isinstance(data, AllocationReview) else None,
        pages.audit(contest, _method(whole)),
    ]
    sections.insert(-1 if orders.are_simulated else 0, evening)
    return doc.Document("Tear sheet", words.subject(summary, assets_named(summary.data, summary.assets)), sections)


def _verdict_page(data: Data, contest: Accounts, ends_early: bool) -> doc.Section:
    first, *more = data.figures.data["notes"] or [""]
    notes = " ".join([first, *more])
    if len(notes) > 300:
        notes = shorten(first, 300) + f" The audit has {counted(len(more), 'more note')}." * bool(more)
    if ends_early:
        notes += " The pages on this account end where it was closed, and so do their benchmarks."

    def draw(inches: float) -> doc.Block | None:
        return stacked("The equity, beside the benchmarks", data, {partial(plots.equity, contest=contest): inches})

    return pages.first_page(
        words.answers(contest), words.headline_table(contest), draw, words.settings(data.figures), notes.strip()
    )


def _experts_page(data: Data) -> doc.Section | None:
    summary = data.figures
    if not (summary.investing or summary.choosing) or len(data.plan.experts) == 1:
        return None
    panels = {plots.experts: 2.9, plots.expert_weights: 1.9 * moves(data.expert_weights)}
    figure = stacked("The learner's gain against each expert's, and its weights", data, panels)
    rows = ((name, *standing) for name, standing in data.standings.items())
    note = "Each is this same account, on the same bars and on the same terms, with that expert alone."
    if summary.investing and len(summary.assets) > 1:
        note += " A rule alone plays every asset, while each asset has its own learner. Their mean weights are shown."
    return doc.Section(
        "The learner and its experts",
        figure,
        strategy_words.alone_table(summary, "Rule" if summary.investing else "Strategy", rows, _MOST_RANKED, 80),
        doc.Note(f"{note} Which one is best is known only in hindsight."),
    )


def _returns_page(data: Data) -> doc.Section | None:
    if not isinstance(data.history.times, pd.DatetimeIndex):
        return None
    years, held = (history.returns_by("year") for history in (data.history, plots.rival(data)[0]))
    what = f"holding {shorten(data.benchmark.name, 30)}" if data.benchmark else "buying and holding"
    months = data.history.returns_by("year", "month")
    table = months.unstack().reindex(columns=range(1, 13)).assign(year=years, held=held).tail(pages.MOST_YEARS)
    rows = [
        [str(year), *("" if np.isnan(each) else f"{100 * each:z,.1f}" for each in row)]
        for year, *row in table.itertuples()
    ]
    # The months share one scale of colour, and the years another.
    scales = [np.nanquantile(np.abs(values), 0.95) or 1 for values in (months, table[["year", "held"]])]
    shades = np.nan_to_num(table.to_numpy() / np.repeat(scales, [12, 2])).clip(-1, 1)
    return doc.Section(
        "Returns",
        stacked("Returns by year", data, {plots.yearly: 2.4 * (len(years) > 1)}),
        doc.Heading("Return in each month, in percent"),
        doc.Table(
            rows,
            ["", *calendar.month_abbr[1:], "Year", "Held"],
            stretch=None,
            size=6.8,
            shades=np.pad(shades, [(0, 0), (1, 0)]).round(2).tolist(),
        ),
        doc.Note(
            f"Held is the year of {what}, which the account beat in {(years > held + 1e-12).sum():,} of "
            f"{counted(len(years), 'year')}. The first and the last may be parts of one. Of "
            f"{counted(int(months.count()), 'month')}, {(months > 0).sum():,} earned and {(months < 0).sum():,} lost."
        ),
    )


def _risk_page(data: Data) -> doc.Section:
    history = data.history
    panels = {plots.rolling_sharpe: 2.2 * (len(history.times) > 20), plots.drawdown: 2.2}
    figure = stacked("The rolling Sharpe ratio and the drawdown", data, panels if history.falls.any() else {})
    unrecovered = "never" if data.figures.ruined_on else "not yet"
    falls = [
        [
            rate(fall.depth),
            *(unrecovered if bar is None else moment(time_text(history.times[bar])) for bar in fall[1:]),
            f"{(fall.recovery or len(history.times) - 1) - fall.peak:,}",
        ]
        for fall in history.drawdowns(5)
    ]
    columns = [
        {
            "Total return": rate(each.total_return_pct / 100),
            **({"CAGR": rate(each.cagr, 2)} if data.figures.years >= SHORTEST_YEARS else {}),
            "Volatility": rate(each.volatility, 2),
            "Sharpe ratio": ratio(each.sharpe),
            "Sortino ratio": ratio(each.sortino),
            "Max drawdown": rate(each.max_drawdown_pct / 100),
            "Mean gross exposure": rate(each.mean_leverage, 0),
            "Peak gross exposure, after a trade": rate(each.peak_leverage, 0),
            "Turnover, a year": rate(each.turnover, 0),
            "Costs": amount(each.costs),
        }
        for each in words.accounts(data.figures).values()
    ]
    names = [
        re.sub(r"^Hold, at (the )?| on .*|, (no |by |in hi).*|: .*|^Your |(?<=^Without) the", "", name).capitalize()
        for name in words.accounts(data.figures)
    ]
    return doc.Section(
        "Risk",
        figure,
        doc.Heading("The worst drawdowns"),
        doc.Table(falls, ["Depth", "Peak", "Trough", "Recovered", "Bars"], stretch=None)
        if falls
        else doc.Paragraph("The equity never fell."),
        doc.Heading("Beside the benchmarks"),
        doc.Table([[key, *(column[key] for column in columns)] for key in columns[0]], ["", *names]),
    )


def _trading_page(data: Data) -> doc.Section:
    summary, own = data.figures, data.figures.performance
    books = data.history.books
    is_steady, has_costs = not moves(np.column_stack([books.long, books.short])), books.costs[2:].any()
    panels = {
        plots.exposure: 2.5 * (not is_steady),
        plots.turnover: 1.6 * books.traded[2:].any(),
        plots.costs: 1.8 * (has_costs or books.financing.any()),
    }
    steady = doc.Paragraph(f"Gross exposure stayed at about {rate(own.mean_leverage, 0)} of the equity.")
    walk = [
        ("Equity at the start" if summary.part else "Capital", summary.capital),
        *((what, size) for what, size in [("Paid in", summary.paid_in), ("Taken out", -summary.paid_out)] if size),
        ("Gain of the holdings, before costs", sum(asset.gain for asset in summary.assets.values()) + own.costs),
        (f"Fees and slippage, on {counted(summary.order_count, 'order')}", -own.costs),
        ("Interest earned, less interest and borrowing fees paid", own.financing),
        *([("Owed beyond the capital at ruin", summary.debt)] if summary.debt else []),
        ("Final equity", own.final_equity),
    ]
    return doc.Section(
        "Exposure, turnover and costs",
        steady if is_steady else None,
        stacked("Exposure, turnover and costs", data, panels),
        doc.Heading("From capital to final equity"),
        pages.adding_up(walk),
    )


def _trades_page(data: Data) -> doc.Section | None:
    """Weights that are only rebalanced make no trades to speak of."""
    if not (figures := data.figures.trades).count:
        return None
    places, figure = plots.markable_assets(data)[:_MOST_MARKED], None
    if places:
        with chart("The trades, on the price", [min(2.6, 5.4 / len(places))] * len(places)) as (figure, axes):
            for place, ax in zip(places, axes, strict=True):
                plots.trades(data, ax, place)
    note = (
        "A trade runs from flat to flat or to a change of side, and its gain is after its costs. trades.csv lists them."
    )
    if abs(figures.open_gain or 0) > abs(data.figures.performance.final_equity - data.figures.stake) / 2:
        note += " Most of the result is in trades that are still open, so the closed ones say little about it."
    note += " Only some assets are shown." * (0 < len(places) < len(data.figures.assets))
    return doc.Section("Trades", figure, doc.Table(trade_words.trade_rows(figures)), doc.Note(note))


def _contribution_page(data: Data) -> doc.Section | None:
    summary, blocks = data.figures, []
    if (count := sum(bool(asset.gain) for asset in summary.assets.values())) > 1:
        height = 0.6 + 0.112 * plots.bars_shown(count)
        blocks.append(stacked("The gain of each asset", data, {plots.asset_gains: height}))
    if (how := summary.investing) and words.has_choice(summary):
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
        blocks += [doc.Heading("Gain of each rule's part of the targets, before costs")]
        blocks += [doc.Table(rows, header, size=6.8, shades=shades)]
    return doc.Section("Contributions", *blocks) if blocks else None


def _guarantee_page(data: Data, how: Investing) -> doc.Section | None:
    summary = data.figures
    if not words.has_choice(summary) and max(abs(how.cap_cost or 0), abs(how.band_cost or 0)) < 5e-5:
        return None
    games = [(name, asset.guarantee) for name, asset in summary.assets.items() if asset.guarantee]
    games.sort(key=lambda item: -item[1].regret / (item[1].regret_bound or 1.0))
    are_many = len(games) > _MOST_ROWS and summary.guarantee.bound_held is not None
    figure = stacked("Each asset's regret against its bound", data, {plots.regrets: 2.6 * are_many})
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
    if summary.guarantee.bound_held is not None:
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
    on_bound = [
        doc.Paragraph(
            f"{words.assets_bounds(summary)} Each rule's returns are added up on the asset's part of the equity, after "
            "its own costs. Regret is the best rule's sum, less that of the rules at the learner's weights."
        ),
        figure,
        doc.Table([row[: len(header)] for row in rows], header, left=2, stretch=1, size=6.8) if rows else None,
        doc.Note(f"These {len(shown)} of {len(games):,} {which}. summary.json has them all.")
        if len(shown) < len(games)
        else None,
        doc.Heading("Outside the theorem: what the cap and the band cost"),
    ]
    return doc.Section(
        "Guarantee" if words.has_choice(summary) else "What the cap and the band cost",
        *on_bound * words.has_choice(summary),
        doc.Table(
            outside,
            ["", "CAGR", "Volatility", "Sharpe", "Peak exposure", "Costs", "Cost, in CAGR"],
            marked=[0],
        ),
        doc.Note(f"The account was rerun without each. A negative cost is a saving. With no cap it may borrow.{free}"),
    )


def _allocation_page(data: AllocationReview) -> doc.Section | None:
    if not (how := (summary := data.figures).allocating):
        return None
    has_choice = words.has_choice(summary)
    panels = {plots.weights: 2.2 * moves(data.weights), plots.log_regret: 1.8 * has_choice}
    figure = stacked("The weights, and the regret against its bound", data, panels)
    columns = {"Mean weight": how.mean_weights} | ({} if summary.ruined_on else {"Next weight": how.next_weights})
    columns |= {} if summary.choosing else {"In the best mix": how.best_mix}
    sizes = {name: max(abs(column[name]) for column in columns.values()) for name in summary.assets}
    names = sorted(filter(sizes.get, sizes), key=lambda name: -sizes[name])
    rows = [[shorten(name, 50), *(rate(column[name]) for column in columns.values())] for name in names[:30]]
    said = [words.against_best_mix(summary, how) * (not summary.ran_out), words.mix_bound(summary, how)]
    said.append(words.mix_bound_in_figures(summary, how) or "")
    if summary.choosing and not summary.ran_out:
        mix = sorted(((weight, name) for name, weight in how.best_mix.items() if weight >= 0.005), reverse=True)
        said.insert(1, f"It holds {listed([f'{rate(weight, 0)} in {name}' for weight, name in mix], 6, 70)}.")
    return doc.Section(
        "Weights and guarantee" if has_choice else "Weights",
        doc.Paragraph(" ".join(said).strip()) if has_choice else None,
        figure,
        doc.Table(rows, ["Asset", *columns], size=6.8) if rows else None,
        doc.Note(f"The largest {len(rows)} of {len(names):,}. summary.json has them all.") if names[30:] else None,
    )


def _method(data: Data) -> list[tuple[str, str]]:
    summary = data.figures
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
            f"They {'get the same deposits and ' * summary.has_flows}pay the same costs"
            f"{', but for the best mix' * (not summary.investing and not summary.choosing)}. "
            "Buying and holding gives each asset an equal part when it joins, and lets it "
            "drift. At the same volatility, that is scaled in hindsight, within the account's cap on exposure."
            + f" “{words.label(summary, 'hold_at_equal_risk')}” is this same account with holding as its only rule."
            * bool(summary.investing and words.is_shown(summary, "hold_at_equal_risk"))
            + " They too ran before this part, and are scaled to its starting equity." * summary.is_later_part,
        ),
        ("Bars a year", f"{summary.periods_per_year:,.6g}: {data.year.basis}. The ratios are net of interest."),
        ("Ledger", f"vectorbt booked the same {counted(summary.order_count, 'order')} with shared cash, and agreed."),
    ]
    if closed := [f"{name} ({listed(each.closed, 2)})" for name, each in summary.assets.items() if each.closed]:
        rows.append(("Closed", listed(closed, 15, 80)))
    if how := summary.investing:
        rows[3:3] = [trade_words.EXITS_METHOD] * bool(how.exits)
        full = how.lookahead_checked_in_full
        how_far = f" on {listed(full, 4, 60)}, and cut off on the others" * (len(full) < len(summary.assets))
        rows.append(pages.lookahead_row(summary, how_far))
    elif summary.choosing:
        rows.append(pages.lookahead_row(summary, " for all assets at once, or were handed only the past"))
    return rows
