"""What the luck tests found, in plain sentences."""

from leaderlab.analysis.luck import Doubt, Evidence, Luck, NotAsked, TableLuck, Untested
from leaderlab.core.text import amount
from leaderlab.stats.significance import FEWEST_STEPS, LEVEL


def p_text(p_value: float | None) -> str:
    return "n/a" if p_value is None else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def on_luck(evidence: Evidence, gain: float, ruined_on: str | None = None) -> str | None:
    match evidence:
        case Luck():
            return tested(evidence)
        case TableLuck():
            return _table_luck(evidence)
        case Untested():
            return "No edge is claimed. This may be luck: the test for it could not be run."
        case NotAsked() if gain > 0 and not ruined_on:
            return f"No edge is claimed: luck was not tested. {evidence.how_to_ask} to test it."
    return None


def tested(luck: Luck) -> str:
    if Doubt.RUIN in luck.doubts:
        ended = "an account that ran out" if luck.score.figures.ran_out else "a ruined account"
        return f"No edge is claimed for {ended}."
    return _on_copies(luck) + luck.is_flattered * (
        f" These exits earn even on the no-edge copies, whose mean Sharpe ratio is {luck.own_sharpes.mean():.2f}. "
        "Real stops could not: they fill past their levels, so this result is flattered."
    )


def _on_copies(luck: Luck) -> str:
    doubts, several, figure, interval = luck.doubts, luck.learners_compared, luck.figure, luck.score.interval
    did = "did as well" if several == 1 else f"did as well with one of the {several} learners"
    did += f" with one of the {luck.rules_compared:,} settings" * (luck.rules_compared > 1)
    chance, timing = (
        f"{luck.copies_as_good(p):,} of {luck.trials:,} {copies} (p = {p_text(p)})"
        for p, copies in (
            (luck.p_value, f"no-edge copies of these prices {did}"),
            (luck.timing_p_value, "copies that keep their drift"),
        )
    )
    both = f"{chance}, as did {timing}"
    if luck.edge:
        return (
            f"This looks like an edge, and luck or drift is an unlikely cause: {both}, and {_span(interval, figure)}."
        )
    if Doubt.NO_GAIN in doubts:
        if Doubt.LUCK in doubts:
            return f"There is no sign of an edge: {chance}."
        shortfall = "earned no more than cash would have" if luck.score.gain > 0 else "made no money"
        return f"No edge is claimed. It did better than luck alone would, yet {shortfall}: {chance}."
    if 1 / (1 + luck.trials) > LEVEL:
        said = [f"Too few copies were tried to rule out luck: {chance}."]
    elif Doubt.LUCK in doubts:
        said = [f"This may be luck: {both}."]
    elif Doubt.DRIFT in doubts and luck.score.figures.is_simulated and Doubt.NO_MEMORY not in doubts:
        said = [
            f"It did better than luck alone would: {chance}. One path cannot show whether the gain came from the "
            "memory in these prices or from where they happened to end. `leaderlab study` plays many paths, and can."
        ]
    elif Doubt.DRIFT in doubts:
        said = [
            f"A steady drift would explain this gain, which owes more to where the price ended than to timing: "
            f"{chance}, but {timing} did."
        ]
    else:
        said = [f"It passed both tests on copies: {both}."]
    if Doubt.INTERVAL in doubts:
        said.append(
            f"With fewer than {FEWEST_STEPS} steps, the {figure} has no interval."
            if interval is None
            else f"The {figure} is not clearly above zero: {_span(interval, figure)}."
        )
    if Doubt.LUCK not in doubts and Doubt.DRIFT not in doubts:
        said += [_SPOILERS[doubt] for doubt in doubts if doubt in _SPOILERS]
    return " ".join(["No edge is claimed.", *said])


_SPOILERS = {
    Doubt.FEW_BARS: "A result that rests on a few bars is no evidence.",
    Doubt.LOOKAHEAD: "A rule that sees the future would pass too.",
    Doubt.NO_MEMORY: "On prices with no memory, that is a false alarm.",
    Doubt.LATE_CLOSES: "Some of these assets follow the others a bar late, as when markets close at different hours or "
    "prices are stale. A gain from that cannot be traded.",
    Doubt.SAME_CLOSE: "With every decision one bar late, over half of the Sharpe ratio is lost. Averaged or stale "
    "closes and a bid-ask bounce give such a gain, and nobody can trade at those prices.",
}


def _span(interval: tuple[float, float] | None, figure: str = "gain") -> str:
    low, high = interval or (None, None)
    return f"a 95% interval of the {figure} runs from {amount(low)} to {amount(high)}"


def _table_luck(luck: TableLuck) -> str:
    if luck.gain_interval is None:
        return "There are too few steps to tell this result from luck."
    span = _span(luck.gain_interval)
    if luck.learners_compared > 1:
        span += f", allowing for the choice among {luck.learners_compared} learners"
    if luck.gain_interval[0] <= 0 <= luck.gain_interval[1]:
        return f"This may be luck: {span}."
    if luck.few_rows:
        return f"No edge is claimed for a result that rests on a few rows, though {span}."
    return f"Its sign is unlikely to be luck: {span}."
