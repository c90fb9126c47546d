"""A result in plain sentences and short tables, for the terminal and the PDF alike."""

from collections.abc import Sequence
from typing import NamedTuple

from leaderlab.analysis.summary import Forecasting, Summary, Trading, WhileAwake
from leaderlab.core.text import amount, counted, first_notes, percent, shorten
from leaderlab.report import phrases
from leaderlab.report.bound_words import bound_sentence, paper_floor
from leaderlab.report.document import Lines, Table, Verdict
from leaderlab.report.luck_words import on_luck, terminal_figures
from leaderlab.report.phrases import NOTHING_TO_CHOOSE, loss_text, moment, unit
from leaderlab.report.run_data import Contest
from leaderlab.report.trade_words import doubts_on_exits, on_exits

_FAR_MORE_EXPOSED = 1.5
_SUMS_OF_RETURNS = (
    "The numbers are taken as returns. They are added up, with no compounding and no costs. For an account that has "
    "both, use the command leaderlab allocate --values returns."
)


def subject(summary: Summary, name: str | None = None) -> str:
    """With the `name` in place of the file's and its column's."""
    data = summary.data
    if summary.is_simulated:
        path = "" if data.get("path") is None else f", path {data['path']}"
        what = f"Simulated fBm, H = {data['hurst']}, seed {data['seed']}{path}"
    else:
        parts = [phrases.source(data), data.get("symbol"), data.get("column")] if name is None else [name]
        if not (data["first_time"].isdigit() or summary.part):
            parts.append(f"{shorten(data['first_time'], 30)} to {shorten(data['last_time'], 30)}")
        what = ", ".join(shorten(str(part), 70) for part in parts if part)
    if part := summary.part:
        what += f", scored from {phrases.span(part, 'bar' if summary.trading else 'row')}"
    experts = counted(len(summary.standing.experts), "expert") + phrases.prior_phrase(summary.prior)
    return f"{what}. {experts}, {counted(summary.steps, 'step')}.".lstrip("., ")


def walk_forward(contest: Contest[Summary], said: str = "") -> str | None:
    if not (walk := contest.walk):
        return None
    summaries = contest.summaries
    best, steps = max(summaries, key=lambda summary: summary.standing.gain), len(walk.step_gains)

    def outcome(gain: float) -> str:
        return f"had a mean loss of {loss_text(-gain / steps)}" if best.forecasting else _made(best, gain)

    ruin = " Both run on past any ruin, as if trading could have gone on." * any(each.ruined_on for each in summaries)
    return phrases.walked(contest, walk, (outcome(walk.gain), outcome(best.standing.gain)), said, unit(best)) + ruin


def notes(summary: Summary) -> list[str]:
    trading, said = summary.trading, [*summary.data["notes"]]
    if trading and trading.warm_up and not summary.is_later_part:
        said.append(f"The game starts at {moment(trading.start)}, when all experts are ready.")
    return said


def key_figures(summary: Summary) -> list[tuple[str, str]]:
    standing, trading, forecasts, size = summary.standing, summary.trading, summary.forecasting, unit(summary)
    if forecasts:
        figures = {
            "Mean loss": loss_text(forecasts.mean_loss),
            "Best expert": loss_text(forecasts.best_mean_loss),
            "Best blend": loss_text(forecasts.best_blend_mean_loss),
            "Plain mean": loss_text(forecasts.equal_weights_mean_loss),
        }
    else:
        figures = {"Gain": size(standing.gain), "Best expert": size(standing.best_gain)}
    if summary.while_awake:  # experts that were awake on different steps have no one best figure
        del figures["Best expert"]
    figures["Regret, summed" if forecasts else "Regret"] = size(standing.regret)
    # With draws, costs or late fills the bound is on another regret, which only a sentence can explain.
    is_late = forecasts and forecasts.horizon > 1
    has_frictions = trading and (trading.fees or trading.slippage or trading.delay)
    if summary.mode == "mix" and not (is_late or has_frictions or summary.is_later_part):
        figures["Regret bound"] = size(summary.guarantee.regret_bound)
    if not summary.are_losses:
        figures["Sharpe"] = phrases.ratio(None if summary.ruined_on else summary.risk.sharpe)
        figures["Max drawdown"] = size(summary.risk.max_drawdown)
        if trading:
            figures["Peak exposure"] = size(trading.turnover.peak_exposure)
        else:
            figures["Equal weights"] = size(summary.equal_weights_gain)
    return list(figures.items())


def learner_table(summaries: Sequence[Summary]) -> Table:
    rows = [
        [
            ("Learner", shorten(summary.learner, 40) + (" (ruined)" if summary.ruined_on else "")),
            *key_figures(summary),
            *([("Costs", amount(summary.costs))] if summary.trading else []),
        ]
        for summary in summaries
    ]
    return Table([[value for _, value in row] for row in rows], [label for label, _ in rows[0]])


def front(contest: Contest[Summary]) -> list[Lines | Table]:
    summary, floor = contest.first, paper_floor(contest.first)
    facts = Lines([subject(summary), *first_notes(notes(summary), 8)])
    tests = terminal_figures(contest.evidence, [each.learner for each in contest.summaries])
    return [facts, learner_table(contest.summaries), *answers(contest), *[Lines([floor or ""])] * bool(floor), *tests]


def answers(contest: Contest[Summary]) -> list[Verdict]:
    """The verdict on the first learner. With several, it opens with the best of them."""
    summary, trading, forecasts = contest.first, contest.first.trading, contest.first.forecasting
    has_choice, opening, luck = len(summary.standing.experts) > 1, _opening(contest), _luck(contest, 0)
    earned = [
        phrases.scope(summary.part, "bar" if trading else "row"),
        *opening,
        summary.are_returns and _SUMS_OF_RETURNS,
        trading and _exposure(summary, trading),
    ]
    against = [
        has_choice and not summary.ruined_on and _against_best(summary),
        *_baselines(summary, has_choice),
        trading and on_exits(trading.exits, summary.standing.gain),
        walk_forward(contest, f"{opening[0]} {luck}"),
    ]
    trust = [
        phrases.unchecked(summary),
        forecasts and _too_exact(forecasts),
        _few_steps(summary),
        phrases.of_first(contest, luck),
        trading and doubts_on_exits(trading.exits),
        forecasts and _timing(forecasts),
        bound_sentence(summary) if has_choice else NOTHING_TO_CHOOSE,
        trading and not (trading.adjusted or summary.is_simulated) and phrases.without_dividends(),
        summary.is_simulated and "This is one simulated path. It says nothing about real markets.",
    ]
    return phrases.answers(earned, against, trust, *["How close did it come?"] * bool(forecasts))


def _luck(contest: Contest[Summary], place: int) -> str | None:
    summary = contest.summaries[place]
    return on_luck(contest.evidence[place], summary.standing.gain, summary.ruined_on, unit(summary))


def _opening(contest: Contest[Summary]) -> list[str]:
    summaries, result = contest.summaries, _result(contest.first)
    if len(summaries) == 1:
        return [result]
    place = max(range(len(summaries)), key=lambda i: (not summaries[i].ruined_on, summaries[i].standing.gain))
    best, of_all = summaries[place], f"Of the {len(summaries)} learners"
    if best.ruined_on:
        return [f"{of_all}, every one was ruined.", f"On {contest.first.learner}: {_lower(result)}"]
    if place == 0:
        return [f"{of_all}, {best.learner} did best. {result}"]
    on_best = [f"{of_all}, {best.learner} did best.", _result(best), _few_steps(best), _luck(contest, place)]
    return [" ".join(filter(None, on_best)), f"The rest is about the first, {contest.first.learner}. {result}"]


def next_step(summary: Summary) -> str:
    doubt = phrases.OUT_OF_DATE if summary.ends_early else phrases.old_series(summary.data)
    return " ".join(filter(None, [doubt, _next_step(summary)]))


def _next_step(summary: Summary) -> str:
    if summary.ruined_on is not None:
        return f"There is no next position: the account was ruined on {moment(summary.ruined_on)}."
    if trading := summary.trading:
        last = moment(summary.data["last_time"])
        fill = "open after" if trading.fill == "next-open" else "close at"
        text = f"Position to hold next: {_shares(trading.next_position)}, from the {fill} {last}."
        if end := summary.data.get("unpriced_end"):
            return f"NO NEW POSITION: the last row, {end}, has no price. {text.replace('to hold next', 'as it stood')}"
        if pending := trading.pending_positions:
            text += (
                f" The order made at that close, to fill {counted(len(pending), 'bar')} later: {_shares(pending[-1])}."
            )
        return text
    if summary.forecasting and (rows := summary.forecasting.next_predictions):
        shown = ", ".join(f"{row.prediction:.6g} for {'row ' * row.time.isdigit()}{row.time}" for row in rows[:5])
        return f"Forecast: {shown}{', and more in steps.csv' if len(rows) > 5 else ''}."
    weights = sorted(summary.standing.next_weights.items(), key=lambda item: -item[1])
    count = max(1, sum(weight >= 0.0005 for _, weight in weights[:5]))
    shown = ", ".join(f"{name} {percent(weight, 1)}" for name, weight in weights[:count])
    rest = f", all others {percent(sum(weight for _, weight in weights[count:]), 1)}" if weights[count:] else ""
    return f"Weights for the next step{', if all are awake' * bool(summary.while_awake)}: {shown}{rest}."


def holding_text(trading: Trading) -> str:
    if trading.stake is not None:
        return f"{amount(trading.holding_size)} worth"
    return "1 share" if trading.holding_size == 1 else f"{amount(trading.holding_size)} shares"


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _shares(position: float) -> str:
    return "flat" if position == 0 else f"{'long' if position > 0 else 'short'} {amount(abs(position))} shares"


def _made(summary: Summary, gain: float) -> str:
    return f"{'earned' if gain > 0 else 'lost'} {unit(summary)(abs(gain))}" if gain else "neither earned nor lost"


def _result(summary: Summary) -> str:
    steps, account = counted(summary.steps, "step"), summary.on_capital
    if forecasts := summary.forecasting:
        text = (
            f"The combined forecast had a mean {forecasts.loss} loss of {loss_text(forecasts.mean_loss)} over {steps}"
        )
        if forecasts.loss == "square":
            return f"{text}. Its root, the typical error, is {loss_text(forecasts.mean_loss**0.5)}."
        return f"{text}{f', which is {percent(forecasts.mean_loss, 2)}' if forecasts.loss == 'percentage' else ''}."
    text = f"The learner {_made(summary, summary.standing.gain)} over {steps}"
    if trading := summary.trading:
        free = ", with no trades to pay for" if trading.fees or trading.slippage else ", with no costs charged"
        text += f", after costs of {amount(summary.costs)}" if summary.costs else free
    if account is None:
        return f"{text}."
    if account.ruined_on is not None:
        return (
            f"The account was ruined on {moment(account.ruined_on)}, when its capital of {amount(account.capital)} ran "
            f"out. The figures run on as if it could have gone on trading, and cannot be had: in them, {_lower(text)}."
        )
    return f"{text}: {account.return_pct:+,.1f}% on a capital of {amount(account.capital)}."


def _few_steps(summary: Summary) -> str | None:
    if not (steps := summary.concentration.decisive_steps) or summary.ruined_on is not None:
        return None
    noun, without = "bar" if summary.trading else "row", summary.concentration.gain_without_decisive_steps
    spans = [f"{moment(step.time)} to {moment(step.until)}" for step in steps]
    named = spans if summary.trading else ["row " * step.time.isdigit() + step.time for step in steps]
    outcome = f"the learner {_made(summary, without)}"
    if summary.forecasting:
        outcome = f"the mean loss is {loss_text(-without / (summary.steps - len(steps)))}"
    return phrases.few_steps(named, noun, outcome)


def _against_best(summary: Summary) -> str:
    standing = summary.standing
    gain, best, regret = standing.gain, standing.best_gain, standing.regret
    if summary.while_awake:
        return _against_best_awake(summary, summary.while_awake)
    if summary.forecasting:
        return _against_best_forecaster(standing.best_expert, summary.forecasting)
    if standing.volume == 0:
        return f"The experts never differed, so there was nothing to choose: each {_made(summary, best)}."
    gap = unit(summary)(abs(regret))
    place = "matched it" if regret == 0 else f"{'trailed' if regret > 0 else 'beat'} it by {gap}"
    if 0 < gain < best:
        place += f", keeping {percent(min(gain / best, 0.999), 1)} of its gain"
    opening = "Even the" if best < 0 else "The"
    text = (
        f"{opening} best expert in hindsight, {standing.best_expert}, {_made(summary, best)}, and the learner {place}"
    )
    if summary.memoryless:
        text += "; at H = 0.5 prices have no memory, so a gain by either is luck or drift, and not timing"
    return f"{text}."


def _against_best_forecaster(name: str, forecasts: Forecasting) -> str:
    best = forecasts.best_mean_loss
    return (
        f"The best forecaster in hindsight, {name}, had {loss_text(best)}, so {_compared(forecasts.mean_loss, best)}."
    )


def _against_best_awake(summary: Summary, experts: dict[str, WhileAwake]) -> str:
    """A short record trails the learner by little however bad it is, so it is named only if it leads."""
    kind, longest = "forecaster" if summary.forecasting else "expert", max(each.steps for each in experts.values())
    leads = {name: each.regret / each.steps for name, each in experts.items() if each.steps >= longest / 2}
    steadiest, leader = max(leads, key=leads.__getitem__), summary.standing.best_expert
    sleepers = sum(each.steps < summary.steps for each in experts.values())

    def record(name: str) -> str:
        own = experts[name]
        text = f"{name}, was awake for {counted(own.steps, 'step')}"
        if summary.forecasting:
            loss = -own.gain / own.steps
            return f"{text} and had {loss_text(loss)}: there, {_compared(-own.learner_gain / own.steps, loss)}."
        return f"{text} and {_made(summary, own.gain)}, while the learner {_made(summary, own.learner_gain)}."

    text = (
        f"{counted(sleepers, kind)} of {len(experts):,} slept at times, so each is set against the learner only on "
        f"the steps that it was awake. The best with a long record, {record(steadiest)}"
    )
    is_ahead = leader != steadiest and experts[leader].regret > 0
    return f"{text} The one furthest ahead, {record(leader)}" if is_ahead else text


def _too_exact(forecasts: Forecasting) -> str | None:
    if not (names := [shorten(name, 40) for name in forecasts.nearly_exact[:3]]):
        return None
    return (
        f"The forecasts of {' and '.join(names)} are all but exact, and may be a copy of the outcome. "
        "If they are, none of these figures can be had: leave them out."
    )


def _timing(forecasts: Forecasting) -> str:
    text = (
        "This assumes that each outcome is known before the next row is forecast. If it comes N rows later, these "
        "figures see the future: give --horizon N."
    )
    if forecasts.horizon > 1:
        text = f"This assumes that each outcome is known {forecasts.horizon:,} rows later, and it was not used sooner."
    if (waiting := len(forecasts.next_predictions)) > forecasts.horizon:
        text += f" The last {waiting:,} rows have no outcome yet, which suggests --horizon {waiting}."
    return text


def _compared(loss: float, other: float) -> str:
    if abs(loss - other) <= 1e-9 * abs(other):
        return "the combination did the same"
    if loss > 10 * other >= 0:
        return "the combination did more than ten times worse"
    size = percent(abs(loss - other) / other, 1) if other > 0 else amount(abs(loss - other))
    return f"the combination's loss was {size} {'higher' if loss > other else 'lower'}"


class _Baseline(NamedTuple):
    name: str
    gain: float
    sharpe: float | None
    peak_exposure: float = 0.0


def _baselines(summary: Summary, has_choice: bool) -> list[str]:
    if forecasts := summary.forecasting:
        return [_against_blends(forecasts)]
    even = _Baseline("Equal weights on all experts", summary.equal_weights_gain, summary.risk.equal_weights_sharpe)
    if not (trading := summary.trading):
        return [_against(summary, even)] * has_choice
    holding = _Baseline(
        f"Buying {holding_text(trading)} and holding",
        trading.buy_and_hold_gain,
        trading.buy_and_hold_sharpe,
        trading.buy_and_hold_peak_exposure,
    )
    even = even._replace(peak_exposure=trading.equal_weights_peak_exposure)
    return [_against(summary, holding), *[_against(summary, even)] * has_choice]


def _against_blends(forecasts: Forecasting) -> str:
    even, blend = forecasts.equal_weights_mean_loss, forecasts.best_blend_mean_loss
    return (
        f"The plain mean of the forecasts had {loss_text(even)}: against that, {_compared(forecasts.mean_loss, even)}. "
        f"The best fixed blend in hindsight had {loss_text(blend)}, and {_compared(forecasts.mean_loss, blend)}."
    )


def _against(summary: Summary, other: _Baseline) -> str:
    """A larger gain may come from a larger bet, so the risk is compared too."""
    text = f"{other.name} {_made(summary, other.gain)}."
    if summary.ruined_on:
        return text
    place, sharpe = _place(summary.standing.gain, other.gain), summary.risk.sharpe
    if summary.are_losses:
        return f"{text} The learner was {place}."
    text += f" The learner was {place} on gain"
    if sharpe is not None and other.sharpe is not None:
        for_risk = _place(round(sharpe, 2), round(other.sharpe, 2))
        text += " and" if for_risk == place else f" but {for_risk}"
        text += f" on Sharpe ratio ({sharpe:z.2f} against {other.sharpe:z.2f})"
    if summary.trading and other.peak_exposure:
        times = summary.trading.turnover.peak_exposure / other.peak_exposure
        if times >= _FAR_MORE_EXPOSED:
            text += f", with {times:,.1f} times the peak exposure"
        elif times <= 1 / _FAR_MORE_EXPOSED:
            text += f", with {percent(times)} of the peak exposure"
    return f"{text}."


def _place(own: float, other: float) -> str:
    if abs(own - other) <= 1e-9 * max(abs(own), abs(other)):
        return "level"
    return "ahead" if own > other else "behind"


def _exposure(summary: Summary, trading: Trading) -> str:
    peak, account = trading.turnover.peak_exposure, summary.on_capital
    text = f"The learner's peak exposure, the largest value held after a fill, was {amount(peak)}"
    if account and peak > 1.05 * account.capital:
        text += f": {amount(peak / account.capital)} times the capital"
    if summary.data["source"] in ("simulated", "python"):
        return f"{text}."
    return f"{text}. For a real account, which compounds and limits its exposure, use the command leaderlab invest."
