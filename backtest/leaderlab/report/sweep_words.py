"""A sweep's result in plain sentences and short tables, for the terminal and the PDF alike."""

from leaderlab.analysis.luck import Evidence, Luck
from leaderlab.analysis.performance import Performance
from leaderlab.analysis.sweeps.figures import Persistence, SweepSummary
from leaderlab.analysis.sweeps.review import EVEN, SweepReview
from leaderlab.core.text import amount, counted, first_notes, listed, printable, shorten, told_apart
from leaderlab.markets.inputs import time_text
from leaderlab.report import account_words, phrases, strategy_words
from leaderlab.report.document import Lines, Table, Verdict
from leaderlab.report.luck_words import on_luck, terminal_figures
from leaderlab.report.phrases import moment, rate, ratio

LABELS = {
    "best": "Best, in hindsight",
    "learner": "The learner",
    "yearly_best": "Best so far, each year",
    "equal_weights": "Equal weights",
    "buy_and_hold": "Buy and hold",
}
_USUAL_DEFLATED, _LOW_OVERFIT = 0.95, 0.25


def front(review: SweepReview, evidence: Evidence) -> list[Lines | Table]:
    data = review.figures.data
    facts = Lines([subject(review.figures, phrases.source(data)), *first_notes(data["notes"], 8), settings(review)])
    return [
        facts,
        headline_table(review),
        *answers(review, evidence),
        *terminal_figures([evidence]),
        leaders(review, 5),
    ]


def subject(summary: SweepSummary, what: str) -> str:
    span = f"{shorten(moment(summary.start), 30)} to {shorten(moment(summary.end), 30)}"
    sizes = counted(len(summary.assets), "asset"), counted(summary.rules, "setting"), counted(summary.steps, "step")
    return f"{what}. {', '.join(sizes)} from {span}."


def settings(review: SweepReview) -> str:
    own = review.best.figures
    parts = [f"{amount(review.grid.terms.capital)} of capital for each", f"{review.learner.spec} as the learner"]
    parts += ["signals as shares of equity"] if own.investing else []
    parts += (
        [strategy_words.trading(own.choosing, bool(own.allocating.every))] if own.choosing and own.allocating else []
    )
    return account_words.with_terms(parts, own)


def headline_table(review: SweepReview) -> Table:
    summary, own = review.figures, review.best.figures
    accounts = {"best": summary.best, **summary.choices, "buy_and_hold": summary.buy_and_hold}
    rows = [[LABELS[key], *phrases.figures_of(own, each)] for key, each in accounts.items()]
    return Table(rows, ["", *phrases.headings(own)], marked=[1, 2, 3], size=8)


def leaders(review: SweepReview, most: int) -> Table:
    table, is_short = review.table.iloc[review.ranks[:most]], review.figures.years < phrases.SHORTEST_YEARS
    names = told_apart(table.index.tolist(), 62)
    growths = table["final_equity"] / review.grid.terms.capital - 1 if is_short else table["cagr"]
    columns = zip(
        names, table["final_equity"], growths, table["sharpe"], table["max_drawdown_pct"], table["trades"], strict=True
    )
    rows = [
        [name, amount(end), rate(growth), ratio(sharpe if sharpe == sharpe else None), rate(fall / 100), f"{trades:,}"]
        for name, end, growth, sharpe, fall, trades in columns
    ]
    header = [
        "The best, by Sharpe ratio",
        "Final equity",
        "Return" if is_short else "CAGR",
        "Sharpe",
        "Max drawdown",
        "Trades",
    ]
    return Table(rows, header, size=7)


def answers(review: SweepReview, evidence: Evidence) -> list[Verdict]:
    summary, own, capital = review.figures, review.best.figures, review.grid.terms.capital
    earned = [
        phrases.scope(summary.part),
        _comparison(summary, capital, review.histories["best"].equity_in_cash),
        _lost_rules(summary),
        _left_out(review),
        _pairs_left_out(review),
    ]
    trust = [
        phrases.unchecked(summary),
        summary.held_out and persistence(summary.held_out, summary.rules, "of the steps before", "this part"),
        _luck(summary, evidence, capital),
        overfitting(summary),
        surroundings(summary),
        bound(summary, bool(own.investing)),
        lookahead(summary),
        account_words.dividends(own),
    ]
    return phrases.answers(earned, [_against_holding(summary)], trust)


def _ended(own: Performance) -> str:
    return "was ruined" if own.lost_all else f"ended with {amount(own.final_equity)}"


def _comparison(summary: SweepSummary, capital: float, in_cash: float) -> str:
    best, name = summary.best, shorten(summary.best_expert, 90)
    if summary.rules == 1:
        return f"There is one setting, {name}, and so nothing to choose. From {amount(capital)} it {_ended(best)}."
    ends = [each.final_equity for each in summary.choices.values()]
    learner, yearly, even = map(_ended, summary.choices.values())
    losses = ["", " One of the three lost money.", " Two of the three lost money.", " All three lost money."]
    loss = losses[sum(end < capital * (1 - 1e-9) for end in ends)]
    loss = loss or " None of them beat cash." * (in_cash > capital and max(ends) < in_cash)
    if all(each.expert == EVEN for each in summary.picks):
        loss += " No year began with half a year's record to choose by, so the yearly choice held equal weights."
    if best.sharpe is None:
        on_best = "No setting has a Sharpe ratio, so none is the best."
    else:
        on_best = f"The best Sharpe ratio of the {summary.rules:,} settings, which only hindsight could pick, was "
        on_best += f"{ratio(best.sharpe)}: {name} {_ended(best)}{', itself a loss' * (best.final_equity < capital)}."
    return (
        f"Choosing as you went, from {amount(capital)}: the learner {learner}; the best so far, chosen again each "
        f"year, {yearly}; and equal weights {even}.{loss} {on_best}"
    )


def _against_holding(summary: SweepSummary) -> str | None:
    held, choices = summary.buy_and_hold, summary.choices.values()
    if held.sharpe is None or summary.rules == 1:
        return f"Buying and holding {_ended(held)}."
    richer = sum(each.final_equity > held.final_equity * (1 + 1e-9) for each in choices)
    sharper = sum(not each.lost_all and (each.sharpe or 0.0) > held.sharpe + 1e-9 for each in choices)
    counts = ["none", "one", "two", "all"]
    text = f"Buying and holding {_ended(held)}, with a Sharpe ratio of {ratio(held.sharpe)}. "
    text += f"Of the three choices, {counts[richer]} ended higher, and {counts[sharper]} had a higher ratio."
    is_unbeaten = summary.best.sharpe is not None and summary.best.sharpe < held.sharpe
    return text + " Even the best setting's was lower." * is_unbeaten


def _luck(summary: SweepSummary, evidence: Evidence, capital: float) -> str | None:
    said = summary.best.sharpe is not None and on_luck(evidence, summary.best.final_equity - capital)
    is_picked = isinstance(evidence, Luck) and evidence.edge and summary.rules > 1
    return f"On the best setting: {said}" + " Picking it still flatters its figures." * is_picked if said else None


def overfitting(summary: SweepSummary) -> str | None:
    said = []
    if (deflated := summary.deflated_sharpe) is not None and summary.rules > 1:
        verdict = f"short of the usual {_USUAL_DEFLATED}."
        if deflated >= _USUAL_DEFLATED:
            verdict = f"above the usual {_USUAL_DEFLATED}, but drift alone can do that."
        said.append(
            f"The best one's deflated Sharpe ratio, a probability, is {int(100 * deflated) / 100:.2f}: {verdict}"
        )
    if (overfit := summary.overfit_probability) is not None:
        rules = summary.rules - summary.rules_ruined - summary.rules_idle
        at_random = rate((rules + 1) // 2 / rules, 0)
        said.append(
            f"The probability of overfitting is {rate(overfit, 0)}: that often, the best setting on half of the data "
            f"was no better than the median on the other half. Picking at random would give about {at_random}."
        )
        if overfit < _LOW_OVERFIT:
            said.append("A low figure is no sign of a gain: costs alone can keep the settings in order.")
    return " ".join(said) or None


def surroundings(summary: SweepSummary) -> str | None:
    near = summary.surroundings
    settings = " and ".join(map(printable, near.at_edge))
    edge = settings and f"The best lies at the edge of the grid, with the least or the greatest value of {settings}."
    if near.is_plateau is None:
        return edge if edge and (summary.best.sharpe or 0.0) > 0 else None
    shape = "stands on a plateau" if near.is_plateau else "is a spike"
    text = f"The best {shape}: the median Sharpe ratio of its {counted(near.neighbours, 'neighbour')} is "
    text += f"{ratio(near.median_sharpe)}, against its {ratio(summary.best.sharpe)} and the whole grid's "
    text += f"{ratio(summary.median_sharpe)}."
    text += " Neighbours make much the same trades, so that is no evidence of an edge." * near.is_plateau
    return f"{text} {edge}" if edge else text


def persistence(found: Persistence, rules: int, earlier: str, later: str) -> str:
    name = shorten(found.expert, 90)
    text = f"The best setting {earlier}, {name}, ranked {found.later_rank:,} of {rules:,} in {later}: "
    if found.later_sharpe is None:
        return f"{text}it was ruined."
    return f"{text}its Sharpe ratio went from {ratio(found.earlier_sharpe)} to {ratio(found.later_sharpe)}."


def _lost_rules(summary: SweepSummary) -> str | None:
    counts = {"ended in ruin": summary.rules_ruined, "took no risk": summary.rules_idle}
    said = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"Of the settings, {said}, and so had no Sharpe ratio." if said and summary.steps > 1 else None


def bound(summary: SweepSummary, are_rules: bool) -> str | None:
    if summary.rules == 1:
        return None
    if lacking := phrases.no_guarantee(summary, " the best setting"):
        return lacking
    regret, most = summary.regret or 0.0, summary.guarantee.regret_bound or 0.0
    where = " on every asset. Where it came closest," if are_rules and len(summary.assets) > 1 else ":"
    unit = "summed returns" if are_rules else "log wealth"
    text = (
        f"The learner's regret bound held{where} its regret in {unit} was {regret:z.3g}, against a bound of {most:.3g}."
    )
    if most > (summary.best_gain or 0.0):
        return f"{text} The bound {phrases.promises_nothing('setting')}."
    return f"{text} It promises no profit."


def _left_out(review: SweepReview) -> str | None:
    summary, times = review.figures, review.grid.universe.times
    if not summary.warm_up:
        return None
    span = " to ".join(moment(time_text(times[row])) for row in (0, summary.warm_up - 1))
    return (
        f"All settings start together, after the warm-up of {shorten(summary.slowest_expert, 90)}. That leaves out the "
        f"first {summary.warm_up:,} of {counted(len(times), 'bar')}, {span}."
    )


def _pairs_left_out(review: SweepReview) -> str | None:
    pool = review.grid.pool.values()
    return next((f"The grid has no rule where {rule.left_out}." for rule in pool if rule.left_out), None)


def lookahead(summary: SweepSummary) -> str | None:
    if not summary.lookahead or summary.unchecked:
        return None
    if len(summary.lookahead) == summary.rules:
        return "Every setting was checked for look-ahead, and none was found."
    return (
        f"No look-ahead was found in the {counted(len(summary.lookahead), 'setting')} that had the check, which are "
        f"the leaders, the yearly picks and a fixed sample: {listed(summary.lookahead, 10, 60)}."
    )
