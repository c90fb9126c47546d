"""What a run's guarantee was worth, in plain sentences."""

from leaderlab.analysis.summary import Summary
from leaderlab.core.text import amount
from leaderlab.report.phrases import no_guarantee


def paper_floor(summary: Summary) -> str | None:
    standing = summary.standing
    if standing.paper_floor is None:
        return None
    kept = "clears" if standing.expected_gain >= standing.paper_floor else "falls below"
    return (
        f"V'yugin's floor for this learner is a gain of {amount(standing.paper_floor)}. "
        f"The expected gain, {amount(standing.expected_gain)}, {kept} it."
    )


def bound_sentence(summary: Summary) -> str:
    standing = summary.standing
    bound, assured = summary.guarantee.regret_bound, summary.assured_gain
    if lacking := no_guarantee(summary):
        return lacking
    drawn, uncovered = summary.mode != "mix", _outside_theorem(summary)
    held = f"The regret bound held{' in expectation' if drawn else ''}"
    regret = standing.theorem_regret
    if (forecasts := summary.forecasting) and forecasts.gradient and not summary.while_awake:
        lead = -forecasts.best_blend_mean_loss * summary.steps - standing.best_gain
        if not standing.has_allowance and assured is not None:
            held, regret, assured = f"{held} even against the best blend", regret + lead, assured + lead
    figures = f"({amount(regret)} against {amount(bound)})"
    if uncovered:
        is_late = summary.forecasting and summary.forecasting.horizon > 1
        covered = "for a learner that need not wait" if is_late else "on the weighted experts' gains"
        but = and_ = (
            f"{held} {covered} {figures}. Outside the theorem, {' and '.join(uncovered)}, so the "
            f"actual regret is {amount(standing.regret)}. "
            + ("Counting that, the bound" if standing.has_allowance else "The bound")
        )
    else:
        but, and_ = f"{held} {figures}, but it", f"{held} {figures}, and it"
    return _worth(summary, assured, but, and_)


def _outside_theorem(summary: Summary) -> list[str]:
    standing, uncovered = summary.standing, []
    if standing.has_allowance and summary.forecasting:
        uncovered.append(f"waiting for the outcomes {_took(standing.bound_allowance)}")
    elif standing.has_allowance:
        late = " and late fills" if summary.trading and summary.trading.delay else ""
        uncovered.append(f"switching{late}, after netting, {_took(standing.bound_allowance)}")
    if summary.mode != "mix":
        uncovered.append(f"this run's draws {_took(standing.expected_gain - standing.gain)}")
    return uncovered


def _worth(summary: Summary, assured: float | None, but: str, and_: str) -> str:
    """What the bound was worth, after the opening that fits."""
    standing, drawn = summary.standing, summary.mode != "mix"
    if assured is None:
        return f"{but} promises no total, since no expert was awake throughout."
    if standing.volume == 0:
        return f"{but} is no feat when all experts agree."
    if summary.ruined_on:
        return f"{but} is no guard against ruin."
    if assured <= min(summary.whole_totals):
        return f"{but} is too loose to mean anything here: even the worst expert ended within it."
    if summary.are_losses and assured <= summary.equal_weights_gain:
        return f"{but} is too loose to promise much: it allowed a mean loss of {-assured / summary.steps:.5g}."
    if summary.are_losses:
        return (
            f"{and_} means something: it capped the {'expected ' * drawn}mean loss at {-assured / summary.steps:.5g}."
        )
    if assured <= 0:
        return f"{but} is too loose to promise a gain: it allowed a loss of {amount(-assured)}."
    promise = "an expected gain" if drawn else "a gain"
    return f"{and_} is tight enough to matter: on these data it assured {promise} of {amount(assured)}."


def _took(cost: float) -> str:
    return f"{'cost' if cost >= 0 else 'saved'} {amount(abs(cost))}"
