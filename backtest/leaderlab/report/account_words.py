"""An account's result in plain sentences and short tables, for the terminal and the PDF alike."""

import math
from functools import partial

from leaderlab.analysis.performance import AccountSummary, Allocating, AssetFigures, Investing, Performance
from leaderlab.core.text import amount, counted, first_notes, listed, shorten
from leaderlab.markets.benchmark import UNNAMED
from leaderlab.markets.universe import IDLE_BARS
from leaderlab.report import broker_words, phrases, strategy_words
from leaderlab.report.document import Lines, Table, Verdict
from leaderlab.report.luck_words import on_luck, terminal_figures
from leaderlab.report.order_words import stale
from leaderlab.report.phrases import every_phrase, figures_of, headings, moment, prior_phrase, rate, ratio
from leaderlab.report.run_data import Contest
from leaderlab.report.trade_words import doubts_on_exits, on_exits

Accounts = Contest[AccountSummary]
_STRATEGIES_SHOWN = 12
_LABELS = {
    "buy_and_hold": "Buy and hold",
    "hold_at_same_volatility": "Hold, at the same volatility",
    "hold_at_equal_risk": "Hold, at equal risk",
    "equal_weights": "Equal weights",
    "best_mix": "Best mix, no costs",
    "without_exits": "Without the exits",
}


def label(summary: AccountSummary, benchmark: str) -> str:
    if benchmark == "benchmark" and summary.relative:
        return "Your benchmark" if (name := summary.relative.benchmark) == UNNAMED else f"Benchmark: {name}"
    if benchmark == "equal_weights" and summary.investing:
        return "Equal weights on the rules"
    if summary.choosing and benchmark in ("equal_weights", "best_mix"):
        best = "Best mix, by CAGR" if summary.has_flows else "Best mix, in hindsight"
        return "Equal weights on the strategies" if benchmark == "equal_weights" else best
    if benchmark == "hold_at_same_volatility" and _cannot_match_volatility(summary):
        return "Hold, at the cap on exposure"
    if benchmark == "hold_at_equal_risk" and summary.investing and not summary.investing.risk:
        return "Hold, in this account"
    return _LABELS[benchmark]


def _cannot_match_volatility(summary: AccountSummary) -> bool:
    scaled, own = summary.benchmarks["hold_at_same_volatility"], summary.performance.volatility or 0
    is_capped = scaled.peak_leverage >= summary.leverage * (0.9 if summary.broker.is_lumpy else 1)
    return is_capped and own > 1.02 * (scaled.volatility or 0)


def subject(summary: AccountSummary, what: str) -> str:
    rules = f", {counted(len(summary.investing.experts), 'rule')}" if summary.investing else ""
    rules += f", {strategy_words.strategies(summary.choosing)}" if summary.choosing else ""
    span = f"{shorten(moment(summary.start), 30)} to {shorten(moment(summary.end), 30)}"
    return f"{what}. {counted(len(summary.assets), 'asset')}{rules}, {counted(summary.steps, 'step')} from {span}."


def accounts(summary: AccountSummary, contest: Accounts | None = None) -> dict[str, Performance]:
    own = {"This account": summary.performance}
    if contest and contest.histories:
        names = [*(each.learner for each in contest.summaries), "Walk-forward choice"]
        own = {name: history.performance() for name, history in zip(names, contest.histories, strict=False)}
    return own | {label(summary, key): each for key, each in summary.benchmarks.items() if is_shown(summary, key)}


def is_shown(summary: AccountSummary, benchmark: str) -> bool:
    """Any mix of one expert is that expert, and holding is often the same however it is sized."""
    if benchmark in ("equal_weights", "best_mix"):
        return has_choice(summary)
    if benchmark == "hold_at_same_volatility" and _has_better_rival(summary):
        return False
    own, held = summary.benchmarks[benchmark], summary.benchmarks["buy_and_hold"]
    return not (benchmark.startswith("hold_") and figures_of(summary, own) == figures_of(summary, held))


def _has_better_rival(summary: AccountSummary) -> bool:
    """Than holding at the same volatility: holding at equal risk or, where it cannot borrow to match, plain holding."""
    is_sized = bool(summary.investing and summary.investing.risk)
    return is_sized or (summary.leverage == 1 and _cannot_match_volatility(summary))


def has_choice(summary: AccountSummary) -> bool:
    how = summary.investing or summary.choosing
    return len(how.experts if how else summary.assets) > 1


def headline_table(contest: Accounts) -> Table:
    summary = contest.first
    header = [
        "",
        *headings(summary),
        *["Money-weighted"] * (summary.has_flows and summary.years >= phrases.SHORTEST_YEARS),
    ]
    rows = [
        [shorten(name, 40), *figures_of(summary, each), rate(each.money_weighted_return)][: len(header)]
        for name, each in accounts(summary, contest).items()
    ]
    return Table(rows, header, marked=[0], size=8)


def settings(summary: AccountSummary) -> str:
    parts = [f"{amount(summary.capital)} of {'equity at the start' if summary.is_later_part else 'capital'}"]
    if how := summary.investing:
        rules = f"{counted(len(how.experts), 'rule')} ({listed(how.experts, 3, 60)})"
        parts.append(f"the {how.pool} pool" if how.pool else rules)
        parts.append(f"{summary.learner} on each asset{prior_phrase(summary.prior)}")
        parts.append(f"a target of {100 * how.risk:.4g}% volatility" if how.risk else "signals as shares of equity")
        parts.append("a no-trade band" if how.band else "no band")
    elif summary.choosing and summary.allocating:
        parts.append(strategy_words.settings(summary, summary.choosing, bool(summary.allocating.every)))
    elif mixing := summary.allocating:
        every = every_phrase(mixing.every)
        parts.append(f"{summary.learner} across the assets{prior_phrase(summary.prior)}, trading {every}")
    return with_terms(parts, summary)


def with_terms(parts: list[str], summary: AccountSummary) -> str:
    parts = [*parts, *broker_words.settings(summary)]
    cap = f"gross exposure of at most {100 * summary.leverage:,.6g}% of equity"
    parts.append(f"no borrowing ({cap})" if summary.leverage <= 1 else cap)
    shorts = f"shorts at {rate(summary.borrow, 2)} a year" if summary.borrow else "shorts at no fee"
    parts.append("no shorts" if summary.long_only else shorts)
    interest = f"interest of {rate(summary.rate, 2)} a year"
    if summary.rate_series_unit:
        scale, _, period = summary.rate_series_unit.partition("/")
        unit = ("percentages" if scale == "percent" else "fractions") + f" a {period}" * bool(period)
        interest += f" on average (from a series of {unit})"
    parts.append(interest if summary.rate else "no interest" + " on cash or on loans" * (summary.leverage > 1))
    parts.append("fills at the close" if summary.fill == "close" else "fills at the next open")
    return f"Settings: {', '.join(parts[:-1])}, and {parts[-1]}."


def front(contest: Accounts) -> list[Lines | Table]:
    summary = contest.first
    facts = [subject(summary, phrases.source(summary.data)), *first_notes(summary.data["notes"], 8), settings(summary)]
    tables = [headline_table(contest), *strategy_words.ranking(summary, _STRATEGIES_SHOWN)]
    tests = terminal_figures(contest.evidence, [each.learner for each in contest.summaries])
    return [Lines(facts), *tables, *answers(contest), *tests]


def answers(contest: Accounts) -> list[Verdict]:
    summary, how, mixing, choosing = (first := contest.first), first.investing, first.allocating, first.choosing
    of_all, luck = contest.histories and _on_several(contest), _luck(contest, 0)
    earned = [
        summary.unpriced_end and stale(summary),
        phrases.scope(summary.part),
        of_all,
        of_all and f"The rest, and the orders, are about the first, {summary.learner}.",
        _result(summary),
        broker_words.two_returns(summary),
        how and _under_target(summary, how),
    ]
    against = [
        _against_own(summary),
        _benchmarks(summary),
        how and on_exits(how.exits, summary.performance.final_equity - summary.stake),
        choosing and strategy_words.against_best(summary, choosing),
        mixing and not (choosing or summary.ran_out) and against_best_mix(summary, mixing),
        walk_forward(contest, f"{of_all} {luck}"),
    ]
    trust = [
        phrases.unchecked(summary),
        _few_steps(summary),
        phrases.of_first(contest, luck),
        how and doubts_on_exits(how.exits),
        broker_words.untold_costs(summary),
        choosing and strategy_words.what_was_left_out(summary, choosing),
        _what_was_held(summary),
        _default_prior(contest.summaries),
        has_choice(summary) and (mix_bound(summary, mixing) if mixing else assets_bounds(summary)),
        _closed(summary),
        dividends(summary),
        not summary.unpriced_end and stale(summary),
    ]
    return phrases.answers(earned, against, trust)


def _on_several(contest: Accounts) -> str:
    ends, first = [each.books.equity[-1] for each in contest.histories[: len(contest.summaries)]], contest.first
    best = ends.index(max(ends))
    opening, summary = f"Of the {len(ends)} learners", contest.summaries[best]
    on_best: list[str | None] = [f"{opening}, every one was ruined."]
    if ends[best] > 0:
        loss = ", and even that is a loss" * bool(ends[best] < first.stake)
        on_best = [f"{opening}, {summary.learner} ended highest, with {amount(ends[best])}{loss}."]
        on_best += [_few_steps(summary), _luck(contest, best)] if best else []
    if first.is_later_part:
        on_best.append("Each is scaled to the first one's equity at the start.")
    return " ".join(filter(None, on_best))


def walk_forward(contest: Accounts, said: str = "") -> str | None:
    if not contest.walk:
        return None
    *ends, followed = (history.books.equity[-1] for history in contest.histories)
    own, best = (f"ended with {amount(end)}" if end > 0 else "was ruined" for end in (followed, max(ends)))
    return phrases.walked(contest, contest.walk, (own, best), said)


def _ending(summary: AccountSummary, when: str) -> str:
    if summary.performance.ran_out:
        return (
            f"The money ran out on {when}: the account could not meet a withdrawal, paid out all that it had, and was "
            f"closed. In all, {broker_words.with_flows(summary)}."
        )
    debt = f", and {amount(summary.debt)} more was owed" if summary.debt else ""
    lost = f"all {amount(summary.capital + summary.paid_in)} was lost"
    lost += f", but for {amount(summary.paid_out)} taken out before" * bool(summary.paid_out)
    return f"The account was ruined on {when} and closed: {lost}{debt}."


def _result(summary: AccountSummary) -> str:
    own = summary.performance
    if own.ruined_on is not None:
        return _ending(summary, moment(own.ruined_on))
    if not (own.turnover or own.mean_leverage):
        interest = " after interest" * bool(own.financing)
        return f"The account never traded, and ended with {amount(own.final_equity)}{interest}."
    text = f"{amount(summary.capital)} became {amount(own.final_equity)}"
    if summary.has_flows:
        text = broker_words.with_flows(summary)
    elif summary.years < phrases.SHORTEST_YEARS:
        text += f", or {own.total_return_pct:+,.1f}%, in too short a time for the yearly figures to mean much"
    else:
        of_bars = f" of {summary.periods_per_year:,.6g} bars" * summary.start.isdigit()
        text += f" in {summary.years:,.1f} years{of_bars}, or {rate(own.cagr)} a year"
    text += (
        f", after costs of {amount(own.costs)}"
        if own.costs
        else ", with no " + ("costs charged" if own.turnover else "orders")
    )
    if abs(own.financing) > 1e-9 * summary.capital:
        text += f" and with {amount(abs(own.financing))} of interest {'earned' if own.financing > 0 else 'paid'}"
    if own.final_equity < summary.stake:
        text = f"The account lost money: {text}"
    elif own.final_equity < summary.equity_in_cash * (1 - 1e-9):
        text += ". That is less than cash would have earned"
    if own.max_drawdown_pct >= 0.05:
        text += f". At its worst it was {rate(own.max_drawdown_pct / 100)} below its peak"
    if summary.order_count:
        size = "of" if summary.order_count == 1 else "with a median size of"
        text += f". It made {counted(summary.order_count, 'order')}, {size} {amount(summary.median_order)}"
    return f"{text}."


def _few_steps(summary: AccountSummary) -> str | None:
    if not (steps := summary.concentration.decisive_steps) or summary.ruined_on:
        return None
    named = [f"{moment(step.until)} ({step.gain:+.1%})" for step in steps]
    without = amount(summary.stake + summary.concentration.gain_without_decisive_steps)
    return phrases.few_steps(named, "bar", f"the account would have ended with {without}")


def _against(summary: AccountSummary, key: str, name: str) -> str:
    own, other = summary.performance, summary.benchmarks[key]
    lead, end = own.final_equity - other.final_equity, f"ended with {amount(other.final_equity)}"
    end = f"ran out on {moment(other.ruined_on or '')}" if other.ran_out else end
    if summary.broker.lot and key in ("benchmark", "buy_and_hold") and other.mean_leverage < 0.9:
        end += f" (lots left it {rate(1 - other.mean_leverage, 0)} in cash)"
    if own.ran_out:
        return f"With the same withdrawals, {name} {end}."
    if phrases.look_equal(own.final_equity, other.final_equity):
        return f"It matched {name}, which also {end}."
    text = f"It {'beat' if lead > 0 else 'trailed'} {name}, which {end}"
    if own.sharpe is None or other.sharpe is None or other.ran_out:
        return f"{text}."
    if (mine := ratio(own.sharpe)) == (theirs := ratio(other.sharpe)):
        return f"{text}, with the same Sharpe ratio."
    is_higher = own.sharpe > other.sharpe
    joint, side = "and" if is_higher == (lead > 0) else "but", "higher" if is_higher else "lower"
    return f"{text}, {joint} its Sharpe ratio was {side} ({mine} against {theirs})."


def _against_own(summary: AccountSummary) -> str | None:
    if not summary.relative or summary.performance.lost_all:
        return None
    said = _against(summary, "benchmark", f"holding {shorten(summary.relative.benchmark, 30)}")
    return " ".join(filter(None, [said, broker_words.against_benchmark(summary)]))


def _benchmarks(summary: AccountSummary) -> str | None:
    own, against = summary.performance, partial(_against, summary)
    if own.lost_all:
        held = summary.benchmarks["buy_and_hold"]
        return "Buying and holding was ruined too." if held.lost_all else against("buy_and_hold", "buying and holding")
    # Strategies may leave out assets that this benchmark holds.
    which = " all the assets" * bool(summary.choosing and len(summary.assets) > 1)
    said, how = [against("buy_and_hold", f"buying and holding{which}")], summary.investing
    if (own.turnover or own.mean_leverage) and not own.ran_out and not (how and list(how.experts) == ["hold"]):
        if how and how.risk:
            said.append("The fair rival is holding at equal risk: this same account, with holding as its only rule.")
            said.append(against("hold_at_equal_risk", "that rival"))
        elif is_shown(summary, "hold_at_same_volatility") and not _cannot_match_volatility(summary):
            said.append(against("hold_at_same_volatility", "holding at the same volatility"))
        if has_choice(summary):
            said.append(against("equal_weights", label(summary, "equal_weights").lower()))
    return " ".join(said)


def _what_was_held(summary: AccountSummary) -> str | None:
    """Only what covers a twentieth of the period or more."""
    said, alone = [], summary.allocating and summary.allocating.longest_alone
    if alone and 20 * alone.steps >= summary.steps:
        span = f"From {moment(alone.start)} to {moment(alone.end)}"
        said.append(f"{span} it held one asset, {shorten(alone.asset, 30)}, and next to nothing else.")
    late = {name: each for name, each in summary.assets.items() if 20 * each.steps_missed >= summary.steps}
    if late:
        first, *others = sorted(late, key=lambda name: -late[name].steps_missed)
        which = f"{len(late):,} of the {len(summary.assets):,} assets joined late. The last, {shorten(first, 30)},"
        said.append(
            f"{which if others else shorten(first, 30)} could be held only from {moment(late[first].joined or '')}."
        )
    return " ".join(said) or None


def dividends(summary: AccountSummary) -> str | None:
    adjusted = {name: asset.adjusted for name, asset in summary.assets.items()}
    adjusted |= {summary.relative.benchmark: summary.relative.benchmark_adjusted} if summary.relative else {}
    names = [name for name, is_adjusted in adjusted.items() if not is_adjusted]
    if not names or summary.is_simulated:
        return None
    return phrases.without_dividends(
        "These prices" if len(names) == len(adjusted) else f"The prices of {listed(names, 3, 60)}"
    )


def _luck(contest: Accounts, place: int) -> str | None:
    summary = contest.summaries[place]
    return on_luck(contest.evidence[place], summary.performance.final_equity - summary.stake, summary.ruined_on)


def _default_prior(summaries: list[AccountSummary]) -> str | None:
    if not (names := [each.learner for each in summaries if each.investing and each.investing.prior_is_default]):
        return None
    who = "the learner" if len(summaries) == 1 else f"{names[0]}, unlike the other kinds of learner,"
    return (
        f"By default {who} favours simply holding, which starts with half of the weight. That saves orders, but "
        "deepens falls and flatters assets that are known to have survived. --prior even favours no rule."
    )


def _under_target(summary: AccountSummary, how: Investing) -> str | None:
    own, free = summary.performance.volatility, how.without_cap.volatility
    if not (how.risk and own and free) or summary.ruined_on or own > 0.8 * min(how.risk, free):
        return None
    cause = "The cap on exposure" + " and the size of a lot" * bool(summary.broker.lot)
    return f"{cause} held the volatility to {rate(own)}, below its target of {100 * how.risk:.4g}%."


def assets_bounds(summary: AccountSummary) -> str:
    games = {name: asset.guarantee for name, asset in summary.assets.items() if asset.guarantee}
    broken = listed([name for name, game in games.items() if game.bound_held is False], 4, 60)
    if lacking := phrases.no_guarantee(summary, " the best rule", f"on {broken}"):
        return lacking
    where = {1: "", 2: " on both assets"}.get(len(games), f" on all {len(games):,} assets")
    held, loose = (
        f"The regret bound held{where}",
        sum((each.regret_bound or 0) > each.best_gain for each in games.values()),
    )
    if loose:
        which = "it" if loose == len(games) else f"on {loose:,} of them it"
        return f"{held}, but {which} {phrases.promises_nothing('rule')}."
    return f"{held}. It limits the distance to the best rule, and promises no profit."


def against_best_mix(summary: AccountSummary, how: Allocating) -> str:
    which = ", which only hindsight could pick," if how.best_mix_is_proved else " that a search found in hindsight"
    if summary.choosing:
        return f"The best constant mix of the strategies{which} would have ended with {amount(how.best_mix_equity)}."
    return (
        f"Before costs it would have ended with {amount(how.equity_before_costs)}, and the best constant mix{which} "
        f"with {amount(how.best_mix_equity)}."
    )


def mix_bound(summary: AccountSummary, how: Allocating) -> str:
    if lacking := phrases.no_guarantee(summary, " the best mix", joiners="assets"):
        return lacking
    least = math.exp(-(summary.guarantee.regret_bound or 0.0))
    if summary.ruined_on:
        return "The regret bound held, but it is no guard against ruin."
    if least * (1 + summary.benchmarks["best_mix"].total_return_pct / 100) < 1:
        return f"The regret bound held, but it {phrases.promises_nothing('mix')}."
    if least < 0.01:
        return "The regret bound held, but it is too loose to mean anything here: it allowed a shortfall of over 99%."
    kept = rate(math.floor(100 * least * math.exp(-max(how.bound_allowance, 0)) + 1e-6) / 100, 0)
    assured = f"it assured {kept} of the wealth of the best constant mix"
    assured = f"{assured} of strategies" if summary.choosing else f"before costs {assured}"
    return f"The regret bound held: {assured}. It promises no profit."


def mix_bound_in_figures(summary: AccountSummary, how: Allocating) -> str | None:
    if (bound := summary.guarantee.regret_bound) is None:
        return None
    wealth = "time-weighted " * summary.has_flows + "log wealth"
    text = f"In {wealth}, the regret was {round(how.regret, 9):z.3g} and its bound {bound:.3g}."
    if summary.choosing and abs(change := math.expm1(-how.bound_allowance)) >= 5e-5:
        rest = "and the broker's other terms" if summary.equity_at_plain_costs else "after netting,"
        cost = f"{'cost' if change < 0 else 'added'} {rate(abs(change), 2)}"
        of_what = "growth" if summary.has_flows else "final equity"
        return f"{text} Outside the theorem, moving money between strategies, {rest} {cost} of the {of_what}."
    if not summary.choosing and how.bound_allowance > 1e-6:
        behind = f"{how.bound_allowance:.3g} further behind"
        return f"{text} Outside the theorem, it fell {behind}, as assets at times had no price."
    return text


def _closures(asset: AssetFigures) -> str:
    first, last, count = moment(asset.closed[0]), moment(asset.closed[-1]), len(asset.closed)
    if count == 1:
        return f"on {first}" + " (it reopened)" * asset.reopened
    return f"{count:,} times from {first} to {last} (it reopened each time{' but the last' * (not asset.reopened)})"


def _closed(summary: AccountSummary) -> str | None:
    closed = [f"{shorten(name, 30)} {_closures(each)}" for name, each in summary.assets.items() if each.closed]
    late = [name for name, each in summary.assets.items() if each.joined is None]
    said = [f"Closed at the last price, after {IDLE_BARS} bars without one: {listed(closed, 3, 150)}."] * bool(closed)
    if any(each.reopened or len(each.closed) > 1 for each in summary.assets.values()):
        said.append(
            "Where prices returned, that sale was undone: the move was booked on the shares held, "
            "and what the proceeds had earned was taken back."
        )
    return " ".join(said + [f"Never traded, for want of enough prices: {listed(late, 3, 60)}."] * bool(late)) or None
