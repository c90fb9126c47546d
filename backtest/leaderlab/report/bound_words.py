"""What a run's guarantee was worth, in plain sentences."""

import math

from leaderlab.analysis.summary import Summary
from leaderlab.report.phrases import loss_text, no_guarantee, promises_nothing, unit


def paper_floor(summary: Summary) -> str | None:
    standing = summary.standing
    if standing.paper_floor is None:
        return None
    kept = "clears" if standing.expected_gain >= standing.paper_floor else "falls below"
    return (
        f"V'yugin's floor for this learner is a gain of {unit(summary)(standing.paper_floor)}. "
        f"The expected gain, {unit(summary)(standing.expected_gain)}, {kept} it."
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
    figures = f"({unit(summary)(regret)} against {unit(summary)(bound)})"
    if uncovered:
        is_late = summary.forecasting and summary.forecasting.horizon > 1
        covered = "for a learner that need not wait" if is_late else "on the weighted experts' gains"
        but = and_ = (
            f"{held} {covered} {figures}. Outside the theorem, {' and '.join(uncovered)}, so the "
            f"actual regret is {unit(summary)(standing.regret)}. "
            + ("Counting that, the bound" if standing.has_allowance and not _is_void(summary) else "The bound")
        )
    else:
        but, and_ = f"{held} {figures}, but it", f"{held} {figures}, and it"
    return _worth(summary, assured, but, and_)


def _is_void(summary: Summary) -> bool:
    best = max(summary.whole_totals, default=math.inf)
    return not summary.are_losses and (summary.guarantee.regret_bound or 0.0) > best


def _outside_theorem(summary: Summary) -> list[str]:
    standing, uncovered = summary.standing, []
    if standing.has_allowance and summary.forecasting:
        uncovered.append(f"waiting for the outcomes {_took(summary, standing.bound_allowance)}")
    elif standing.has_allowance:
        late = " and late fills" if summary.trading and summary.trading.delay else ""
        uncovered.append(f"switching{late}, after netting, {_took(summary, standing.bound_allowance)}")
    if summary.mode != "mix":
        uncovered.append(f"this run's draws {_took(summary, standing.expected_gain - standing.gain)}")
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
    if _is_void(summary):
        return f"{but} {promises_nothing('expert')}."
    if assured <= min(summary.whole_totals):
        return f"{but} is too loose to mean anything here: even the worst expert ended within it."
    mean_loss = loss_text(-assured / summary.steps)
    if summary.are_losses and assured <= summary.equal_weights_gain:
        return f"{but} is too loose to promise much: it allowed a mean loss of {mean_loss}."
    if summary.are_losses:
        return f"{and_} means something: it capped the {'expected ' * drawn}mean loss at {mean_loss}."
    if assured <= 0:
        return f"{but} is too loose to promise a gain: it allowed a loss of {unit(summary)(-assured)}."
    promise = "an expected gain" if drawn else "a gain"
    return f"{and_} is tight enough to matter: on these data it assured {promise} of {unit(summary)(assured)}."


def _took(summary: Summary, cost: float) -> str:
    return f"{'cost' if cost >= 0 else 'saved'} {unit(summary)(abs(cost))}"
