"""What is said in the same words of runs and of accounts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from leaderlab.analysis.luck import Luck
from leaderlab.analysis.performance import AccountSummary, Performance
from leaderlab.analysis.summary import Figures, Summary
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.text import amount, counted, listed, percent, shorten
from leaderlab.markets.periods import Part
from leaderlab.report.document import Verdict
from leaderlab.report.luck_words import on_luck
from leaderlab.report.run_data import Contest

Said = Sequence[object]
OUT_OF_DATE = "NOT FOR TODAY: this part ends before the data do."
NONE_FOR_A_PART = "No regret bound is given for this part: the theorem counts from the run's first step."
NOTHING_TO_CHOOSE = "With one expert the learner had nothing to choose, so its regret is 0."
SHORTEST_YEARS = 0.5  # a rate a year from less than this would be a forecast
_SOURCES = {"python": "Data passed in Python", "-": "Standard input", "simulated": "Simulated fBm"}


def answers(earned: Said, against: Said, trust: Said, first: str = "What did it earn?") -> list[Verdict]:
    """The three questions of every verdict. What is not text had nothing to say."""
    asked = {first: earned, "Against what?": against, "How far can that be trusted?": trust}
    texts = {question: [each for each in said if each and isinstance(each, str)] for question, said in asked.items()}
    return [Verdict(sentences, question) for question, sentences in texts.items() if sentences]


def of_first(contest: Contest[Any], luck: str | None) -> str | None:
    """Among several learners, a finding on luck needs its owner's name."""
    return f"On {contest.first.learner}: {luck}" if luck and len(contest.summaries) > 1 else luck


def look_equal(one: float, other: float) -> bool:
    """Neither is said to beat the other where a reader sees no difference."""
    return amount(one) == amount(other) or abs(one - other) <= 1e-9 * abs(one)


def promises_nothing(whose: str) -> str:
    return f"is more than the best {whose}'s whole gain, so it promises nothing here"


def unit(summary: Summary) -> Callable[[float | None], str]:
    """How its gains are written."""
    return rate if summary.are_returns else amount


def source(data: Mapping[str, Any]) -> str:
    return _SOURCES.get(data["source"]) or shorten(data["source"], 70)


def assets_named(data: Mapping[str, Any], names: Iterable[str]) -> str:
    """For a subtitle. Prices that came without names go by their source."""
    named = [name for name in names if not (name == "asset" or name.isdigit() or data["source"] == "simulated")]
    return listed(named, 4, 24) or source(data)


def loss_text(loss: float) -> str:
    return f"{loss:,.0f}" if 1e4 <= abs(loss) < 1e12 else f"{loss:z.5g}"


def ratio(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.2f}"


def rate(value: float | None, digits: int = 1) -> str:
    return percent(value, digits)


def headings(summary: AccountSummary) -> list[str]:
    return [
        "Final equity",
        "Return" if summary.years < SHORTEST_YEARS else "CAGR",
        "Volatility",
        "Sharpe",
        "Max drawdown",
    ]


def figures_of(summary: AccountSummary, own: Performance) -> list[str]:
    """Under `headings`."""
    growth = own.total_return_pct / 100 if summary.years < SHORTEST_YEARS else own.cagr
    return [
        f"0 from {moment(own.ruined_on or '')[:10]}" if own.ran_out else amount(own.final_equity),
        rate(growth),
        rate(own.volatility),
        ratio(own.sharpe),
        rate(own.max_drawdown_pct / 100),
    ]


def moment(time: str) -> str:
    return f"bar {time}" if time.isdigit() else time


def every_phrase(every: str | int | None) -> str:
    return f"every {counted(every, 'bar') if isinstance(every, int) else every}"


def prior_phrase(prior: Mapping[str, float] | None) -> str:
    if not prior:
        return ""
    return f" with a prior of {listed([f'{100 * weight:.4g}% on {name}' for name, weight in prior.items()], 3, 60)}"


def without_dividends(which: str = "These prices") -> str:
    return (
        f"{which} are not known to include dividends or interest. "
        "If any were paid, holding earned more than is shown here, and selling short less."
    )


def span(part: Part, unit: str) -> str:
    return f"{f'{unit} ' * part.first_time.isdigit()}{part.first_time} to {part.last_time}"


def scope(part: Part | None, unit: str = "bar") -> str | None:
    if part is None:
        return None
    text = f"Only the steps that end from {span(part, unit)} are scored."
    before = counted(part.steps_before, "step")
    return f"{text} The learner kept what it had learned in the {before} before." if part.steps_before else text


def walked(
    contest: Contest[Any],
    walk: WalkForward,
    outcomes: tuple[str, str],
    said: str,
    size: Callable[[float], str] = amount,
) -> str:
    """The outcomes are the choice's and the best learner's. That luck was not tested is `said` only once."""
    evidence, steps = contest.evidence[-1], walk.picks.steps_a_year
    luck = on_luck(evidence, walk.gain, size=size) or ""
    is_news = luck and (luck not in said or isinstance(evidence, Luck))
    each = f"every {counted(steps, 'step')}" if steps else "each year"
    changes = counted(walk.changes, "change") if walk.changes else "no change"
    if cost := walk.cost_of_changing:
        changes += f" that {'cost' if cost > 0 else 'saved'} {amount(abs(cost))}"
    return (
        f"The walk-forward choice, which takes {each} the learner that had done best until then, "
        f"{outcomes[0]}, with {changes}.{f' {luck}' if is_news else ''} The best in hindsight {outcomes[1]}."
    )


def old_series(data: Mapping[str, Any]) -> str | None:
    named = [f"{shorten(each['name'], 30)} ends on {each['last_time']}" for each in data.get("ended_series", [])[:3]]
    return f"OLD DATA: {', and '.join(named)}, so what follows rests on an old value." if named else None


def few_steps(named: Sequence[str], unit: str, outcome: str) -> str:
    opening, them = (f"One {unit} decides", "it") if len(named) == 1 else (f"{len(named)} {unit}s decide", "them")
    return (
        f"{opening} this result: {listed(named, 4, 80)}. Without {them}, {outcome}. "
        f"Check the data there{' (summary.json lists them all)' * (len(named) > 4)}. "
        "Even if they are right, such a result says little about other periods."
    )


def unchecked_experts(summary: Figures, most: int) -> str:
    return listed([f"{name} (it {reason})" for name, reason in summary.unchecked.items()], most, 200)


def unchecked(summary: Figures) -> str | None:
    names = unchecked_experts(summary, 3)
    return (
        f"Look-ahead was not ruled out for {names}: if it is there, none of these figures can be had."
        if names
        else None
    )


def no_guarantee(
    summary: Figures, rival: str = "", where: str = "at every step", joiners: str = "experts"
) -> str | None:
    """Why no bound held, if none did."""
    guarantee = summary.guarantee
    if guarantee.bound_held is False:
        return f"The regret bound did not hold {where}: the learner does not keep its promise."
    if summary.is_later_part:
        return NONE_FOR_A_PART
    if guarantee.bound_withheld:
        return f"No regret bound is given: {joiners} joined late, and this learner has no proof for that."
    if guarantee.bound_held is None:
        return f"This learner has no regret bound, so nothing limited how far it could fall behind{rival}."
    return None
