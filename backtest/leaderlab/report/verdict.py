"""A result in plain sentences, for the terminal and the PDF alike."""

from typing import Any

from leaderlab.text import amount, counted, percent

Summary = dict[str, Any]
SIGNIFICANT = 0.05


def sentences(summary: Summary, luck: dict[str, Any] | None = None) -> list[str]:
    if "loss" in summary:
        return [_forecast_loss(summary), _against_best_forecaster(summary), _bound(summary)]
    said = [_earnings(summary), _against_best(summary), _bound(summary)]
    if "next_position" in summary:
        said += [*([_luck(summary, luck)] if luck else []), _baselines(summary)]
    elif luck:
        said.append(_interval(luck["gain_interval"]))
    if unchecked := summary.get("lookahead_unchecked"):
        said.append(
            f"Look-ahead was not ruled out for {_listed(unchecked)}: if it is there, none of these figures can be had."
        )
    return said


def next_step(summary: Summary) -> str:
    if "next_position" in summary:
        last = moment(summary["data"]["last_time"])
        text = f"Position to hold next: {_shares(summary['next_position'])}, from the close at {last}."
        if pending := summary["pending_positions"]:
            text += (
                f" The order made at that close, to fill {counted(len(pending), 'bar')} later: {_shares(pending[-1])}."
            )
        return text
    if pending := summary.get("next_predictions"):
        shown = ", ".join(
            f"{row['prediction']:.6g} for {'row ' * row['time'].isdigit()}{row['time']}" for row in pending[:5]
        )
        return f"Forecast: {shown}{', and more in steps.csv' if len(pending) > 5 else ''}."
    weights = sorted(summary["next_weights"].items(), key=lambda item: -item[1])
    count = max(1, sum(weight >= 0.0005 for _, weight in weights[:5]))
    shown = ", ".join(f"{name} {percent(weight, 1)}" for name, weight in weights[:count])
    rest = f", all others {percent(sum(weight for _, weight in weights[count:]), 1)}" if weights[count:] else ""
    return f"Weights for the next step: {shown}{rest}."


def p_text(p_value: float | None) -> str:
    return "n/a" if p_value is None else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def moment(time: str) -> str:
    return f"bar {time}" if time.isdigit() else time


def _shares(position: float) -> str:
    return "flat" if position == 0 else f"{'long' if position > 0 else 'short'} {amount(abs(position))} shares"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _made(gain: float) -> str:
    return "neither earned nor lost" if gain == 0 else f"{'earned' if gain > 0 else 'lost'} {amount(abs(gain))}"


def _no_edge_market(summary: Summary) -> bool:
    return bool(summary["data"]["source"] == "simulated" and summary["data"]["hurst"] == 0.5)


def _earnings(summary: Summary) -> str:
    text = f"The learner {_made(summary['gain'])} over {counted(summary['steps'], 'step')}"
    if "next_position" in summary:
        free = ", with no trades to pay for" if summary["fees"] or summary["slippage"] else ", with no costs charged"
        text += f", after costs of {amount(summary['costs'])}" if summary["costs"] else free
    if summary.get("ruined_on") is not None:
        return (
            f"The account was ruined on {moment(summary['ruined_on'])}, when its capital of "
            f"{amount(summary['capital'])} ran out; had it been able to go on, {text[0].lower()}{text[1:]}."
        )
    if "capital" in summary:
        text += f": {summary['return_pct']:+,.1f}% on a capital of {amount(summary['capital'])}"
    return f"{text}."


def _against_best(summary: Summary) -> str:
    gain, best, regret = summary["gain"], summary["best_gain"], summary["regret"]
    if summary["volume"] == 0:
        return f"The experts never differed, so there was nothing to choose: each {_made(best)}."
    standing = "matched it" if regret == 0 else f"{'trailed' if regret > 0 else 'beat'} it by {amount(abs(regret))}"
    if 0 < gain < best:
        standing += f", keeping {percent(min(gain / best, 0.999), 1)} of its gain"
    opening = "Even the" if best < 0 else "The"
    text = f"{opening} best expert in hindsight, {summary['best_expert']}, {_made(best)}, and the learner {standing}"
    if _no_edge_market(summary):
        text += "; at H = 0.5 prices have no memory, so timing has no edge and a gain by either is luck"
    return f"{text}."


def _bound(summary: Summary) -> str:
    bound, regret = summary["regret_bound"], summary["regret"]
    if summary["bound_held"] is False:
        return "The regret bound did not hold at every step: the learner does not keep its promise."
    if bound is None:
        return "This learner has no regret bound, so nothing limited how far it could fall behind."
    if summary["mode"] == "mix":
        held = f"The regret bound held ({amount(regret)} against {amount(bound)})"
    else:
        expected = summary["best_gain"] - summary["expected_gain"]
        past = ", though this run's draws took it past" if regret > bound else ""
        held = f"The regret bound held in expectation ({amount(expected)} against {amount(bound)}{past})"
    floor = summary["best_gain"] - bound
    if summary["volume"] == 0:
        return f"{held}, which is no feat when all experts agree."
    if floor <= min(summary["experts"].values()):
        return f"{held}, but it is too loose to mean anything here: even the worst expert ended within it."
    if "loss" in summary:
        return f"{held}, and it means something: it capped the mean loss at {-floor / summary['steps']:.5g}."
    if floor <= 0:
        return f"{held}, but it is too loose to promise a gain: it allowed a loss of {amount(-floor)}."
    promise = "a gain" if summary["mode"] == "mix" else "an expected gain"
    return f"{held}, and it is tight enough to matter: on these data it assured {promise} of {amount(floor)}."


def _luck(summary: Summary, luck: dict[str, Any]) -> str:
    if "unavailable" in luck:
        return "This may be luck: the test for it could not be run."
    evidence = (
        f"{luck['copies_as_good']:,} of {luck['trials']:,} no-edge copies of these prices did as well "
        f"(p = {p_text(luck['p_value'])})"
    )
    if luck["p_value"] > SIGNIFICANT and not luck["copies_as_good"]:
        return f"Too few copies were tried to rule out luck: {evidence}."
    if luck["p_value"] > SIGNIFICANT:
        return f"{'This may be luck' if summary['gain'] > 0 else 'There is no sign of an edge'}: {evidence}."
    if _no_edge_market(summary):
        return f"The luck test raises a false alarm, as it will on one such path in twenty: {evidence}."
    if summary["gain"] > 0:
        return f"Luck alone is an unlikely cause: {evidence}."
    return f"It did better than luck alone would, yet made no money: {evidence}."


def _interval(interval: list[float] | None) -> str:
    if interval is None:
        return "There are too few steps to tell this result from luck."
    low, high = interval
    span = f"a 95% block-bootstrap interval of the gain runs from {amount(low)} to {amount(high)}"
    return f"This may be luck: {span}." if low <= 0 <= high else f"Its sign is unlikely to be luck: {span}."


def holding_text(summary: Summary) -> str:
    size = summary["holding_size"]
    if summary["stake"] is not None:
        return f"{amount(size)} worth"
    return "1 share" if size == 1 else f"{amount(size)} shares"


def _baselines(summary: Summary) -> str:
    gain, holding, even = summary["gain"], summary["holding_gain"], summary["equal_weights_gain"]
    margin = 1e-9 * max(abs(gain), abs(holding), abs(even))
    ahead = {(True, True): "both", (True, False): "only holding", (False, True): "only equal weights"}.get(
        (gain > holding + margin, gain > even + margin), "neither"
    )
    return (
        f"Simply holding {holding_text(summary)} {_made(holding)}, and equal weights on all experts {_made(even)}: "
        f"the learner beat {ahead}."
    )


def _forecast_loss(summary: Summary) -> str:
    return (
        f"The combined forecast had a mean {summary['loss']} loss of {summary['mean_loss']:.5g} "
        f"over {counted(summary['steps'], 'step')}."
    )


def _against_best_forecaster(summary: Summary) -> str:
    ours, best = summary["mean_loss"], summary["best_mean_loss"]
    size = percent(abs(ours - best) / best, 1) if best > 0 else amount(abs(ours - best))
    standing = "the same" if ours == best else f"{size} {'worse' if ours > best else 'better'}"
    return (
        f"The best forecaster in hindsight, {summary['best_expert']}, had {best:.5g}, "
        f"so the combination did {standing}."
    )
