"""What the luck tests found: in plain words for the verdict, and in figures for the luck page."""

from collections.abc import Callable, Sequence

from leaderlab.analysis.luck import Doubt, Evidence, Luck, NotAsked, TableLuck, Untested
from leaderlab.core.text import amount
from leaderlab.report.document import Lines
from leaderlab.stats.significance import FEWEST_STEPS, LEVEL

_ON_RANDOM_PRICES = "on prices that move at random"
_SPOILERS = {
    Doubt.FEW_BARS: "A result that rests on a few bars is no evidence.",
    Doubt.LOOKAHEAD: "A rule that sees the future would pass too.",
    Doubt.NO_MEMORY: "On prices with no memory, that is a false alarm.",
    Doubt.LATE_CLOSES: "Some of these assets follow the others a bar late, as when markets close at different hours or "
    "prices are stale. A gain from that cannot be traded.",
    Doubt.SAME_CLOSE: "With every decision one bar late, over half of the Sharpe ratio is lost. Averaged or stale "
    "closes and a bid-ask bounce give such a gain, and nobody can trade at those prices.",
}


def p_text(p_value: float | None) -> str:
    return "n/a" if p_value is None else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def on_luck(
    evidence: Evidence, gain: float, ruined_on: str | None = None, size: Callable[[float], str] = amount
) -> str | None:
    match evidence:
        case Luck():
            return tested(evidence)
        case TableLuck():
            return _table_luck(evidence, size)
        case Untested():
            return "No edge is claimed. This may be luck: the test for it could not be run."
        case NotAsked() if gain > 0 and not ruined_on:
            return f"No edge is claimed: luck was not tested. {evidence.how_to_ask} to test it."
    return None


def tested(luck: Luck) -> str:
    if Doubt.RUIN in luck.doubts:
        ended = "an account that ran out" if luck.score.figures.ran_out else "a ruined account"
        return f"No edge is claimed for {ended}."
    return _finding(luck) + luck.is_flattered * (
        f" These exits earn even {_ON_RANDOM_PRICES}, with a mean Sharpe ratio of {luck.own_sharpes.mean():.2f}. "
        "Real stops could not: they fill past their levels, so this result is flattered."
    )


def _finding(luck: Luck) -> str:
    doubts = luck.doubts
    who = "the same strategy" if luck.learners_compared == 1 else f"the best of the {luck.learners_compared} learners"
    who = f"the best of the {luck.rules_compared:,} settings" if luck.rules_compared > 1 else who
    if luck.edge:
        return (
            f"This looks like an edge, and it passed every test for luck: {_ON_RANDOM_PRICES}, {who} seldom did as "
            "well, even where they ended as the real ones did."
        )
    if Doubt.NO_GAIN in doubts:
        if Doubt.LUCK in doubts:
            return "There is no sign of an edge: it did not do clearly better than luck alone would."
        shortfall = "earned no more than cash would have" if luck.score.gain > 0 else "made no money"
        return f"No edge is claimed. It did better than luck alone would, yet {shortfall}."
    if 1 / (1 + luck.trials) > LEVEL:
        said = ["Too few trials were run to rule out luck."]
    elif Doubt.LUCK in doubts:
        said = [f"This may be luck: {_ON_RANDOM_PRICES}, {who} did as well too often to rule that out."]
    elif Doubt.DRIFT in doubts and luck.score.figures.is_simulated and Doubt.NO_MEMORY not in doubts:
        said = [
            "It did better than luck alone would, but one path cannot show whether the gain came from the memory in "
            "these prices or from where they happened to end. The command leaderlab study plays many paths, and can."
        ]
    elif Doubt.DRIFT in doubts:
        said = [
            "A steady drift would explain this gain: it may come from how far the prices rose or fell over the whole "
            "period, and not from good timing."
        ]
    else:
        said = [f"It did better than {_ON_RANDOM_PRICES}, even those that end as the real ones did."]
    if Doubt.INTERVAL in doubts:
        said.append(
            f"Fewer than {FEWEST_STEPS} steps are too few to judge."
            if luck.score.interval is None
            else "The record is too short or too uneven to be sure that it beats cash."
        )
    if Doubt.LUCK not in doubts and Doubt.DRIFT not in doubts:
        said += [_SPOILERS[doubt] for doubt in doubts if doubt in _SPOILERS]
    return " ".join(["No edge is claimed.", *said])


def in_figures(luck: Luck) -> str:
    did = "did as well" + f" with one of the {luck.learners_compared} learners" * (luck.learners_compared > 1)
    did += f" with one of the {luck.rules_compared:,} settings" * (luck.rules_compared > 1)
    chance, timing = (
        f"{luck.copies_as_good(p):,} of {luck.trials:,} {copies} (p = {p_text(p)})"
        for p, copies in (
            (luck.p_value, f"no-edge copies of these prices {did}"),
            (luck.timing_p_value, "copies that keep their drift"),
        )
    )
    interval = luck.score.interval
    return f"{chance}, as did {timing}" + (f", and {_span(interval, luck.figure)}." if interval else ".")


def terminal_figures(evidence: Sequence[Evidence], learners: Sequence[str] = ()) -> list[Lines]:
    """A terminal has no luck page. Any test after those of the `learners` is of the walk-forward choice."""
    whose = [f" of {name}" for name in (*learners, "the walk-forward choice")] if len(evidence) > 1 else [""]
    tests = [(name, luck) for name, luck in zip(whose, evidence, strict=False) if isinstance(luck, Luck)]
    lines = [f"Luck tests{name}: {in_figures(luck)}" for name, luck in tests if Doubt.RUIN not in luck.doubts]
    return [Lines(lines)] if lines else []


def _span(interval: tuple[float, float], figure: str = "gain", size: Callable[[float], str] = amount) -> str:
    return f"a 95% interval of the {figure} runs from {size(interval[0])} to {size(interval[1])}"


def _table_luck(luck: TableLuck, size: Callable[[float], str]) -> str:
    if luck.gain_interval is None:
        return "There are too few steps to tell this result from luck."
    span = _span(luck.gain_interval, size=size)
    if luck.learners_compared > 1:
        span += f", allowing for the choice among {luck.learners_compared} learners"
    if luck.gain_interval[0] <= 0 <= luck.gain_interval[1]:
        return f"This may be luck: {span}."
    if luck.few_rows:
        return f"No edge is claimed for a result that rests on a few rows, though {span}."
    return f"Its sign is unlikely to be luck: {span}."
