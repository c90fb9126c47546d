"""What is said of an account whose experts are portfolio strategies."""

from collections.abc import Iterable

from leaderlab.analysis.performance import AccountSummary, Choosing, Performance
from leaderlab.core.text import amount, counted, listed, shorten, told_apart
from leaderlab.report.document import Table
from leaderlab.report.phrases import every_phrase, figures_of, headings, look_equal, moment, prior_phrase, rate


def strategies(how: Choosing) -> str:
    return "1 strategy" if len(how.experts) == 1 else f"{len(how.experts):,} strategies"


def settings(summary: AccountSummary, how: Choosing, is_only_regular: bool) -> str:
    who = f"{summary.learner} between {strategies(how)}{prior_phrase(summary.prior)}"
    who = who if len(how.experts) > 1 else f"the strategy {shorten(how.best_expert, 60)}"
    return f"{who}, {trading(how, is_only_regular)}"


def trading(how: Choosing, is_only_regular: bool) -> str:
    regularly = every_phrase(how.regular_period)
    return (
        f"trading {regularly}" if is_only_regular else f"trading when weights change and {regularly} while they stand"
    )


def alone_table(
    summary: AccountSummary, noun: str, rows: Iterable[tuple[str, Performance, float, float]], most: int, width: int
) -> Table:
    """The experts, best first, with their mean and next weights. Of very many, the best and the worst."""
    rows = list(rows)
    cells = [
        [name, *figures_of(summary, own), rate(own.turnover, 0), rate(mean, 0), rate(coming, 0)]
        for name, (_, own, mean, coming) in zip(told_apart([row[0] for row in rows], width), rows, strict=True)
    ]
    header = [f"{noun}, alone", *headings(summary), "Turnover", "Mean weight", "Next"]
    if len(cells) > most:
        cells[most - 2 : -1] = [[f"and {len(cells) - most + 1:,} more", *[""] * (len(header) - 1)]]
    return Table(cells, header, size=6.8)


def ranking(summary: AccountSummary, most: int) -> list[Table]:
    if not (how := summary.choosing) or len(how.experts) == 1:
        return []
    ranked = ((name, how.experts[name]) for name in how.ranking)
    rows = ((name, each.alone, each.mean_weight, each.next_weight) for name, each in ranked)
    return [alone_table(summary, "Strategy", rows, most, 40)]


def against_best(summary: AccountSummary, how: Choosing) -> str | None:
    if len(how.experts) == 1 or summary.ruined_on:
        return None
    own, ends = summary.performance.final_equity, [how.experts[name].alone.final_equity for name in how.ranking]
    ahead = sum(own > end and not look_equal(own, end) for end in ends)
    place = f"{'trailed' if ends[0] > own else 'beat'} it by {amount(abs(ends[0] - own))}"
    place = "matched it" if look_equal(own, ends[0]) else place
    ruined = [name for name in how.ranking if how.experts[name].alone.ruined_on]
    opening = "Even the" if ends[0] < summary.stake else "The"
    return (
        f"{opening} best strategy in hindsight, {shorten(how.best_expert, 60)}, would have ended with "
        f"{amount(ends[0])} alone. The account {place}, and ended ahead of {ahead or 'none'} of the {len(ends):,}."
    ) + f" Alone, {listed(ruined, 3, 60)} would have {'run out' if summary.paid_out else 'been ruined'}." * bool(ruined)


def what_was_left_out(summary: AccountSummary, how: Choosing) -> str | None:
    said = []
    if how.warm_up and not summary.is_later_part:
        said.append(
            f"It starts on {moment(summary.start)}, when {shorten(how.slowest_expert, 60)} first has weights. "
            f"That leaves out {counted(how.warm_up, 'bar')}."
        )
    waits = [
        f"{shorten(name, 30)} on {shorten(asset, 30)} (last on {moment(time)})"
        for name, each in how.experts.items()
        for asset, time in each.unpriced.items()
    ]
    said += [f"Weight on an asset that had no price stayed in cash: {listed(waits, 3, 120)}."] * bool(waits)
    if how.times_capped:
        said.append(
            f"At {counted(how.times_capped, 'rebalancing')} the strategies' holdings had drifted past the cap on "
            "exposure. Alone they drift on, but this account and any mix of them are cut back to it."
        )
    return " ".join(said) or None
