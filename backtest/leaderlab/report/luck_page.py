"""A backtest's page on luck, and on whether its prices have any memory."""

from typing import Any

import numpy as np

from leaderlab.errors import InputError
from leaderlab.report import charts
from leaderlab.report import document as doc
from leaderlab.report.verdict import SIGNIFICANT, holding_text, p_text
from leaderlab.text import amount, shorten
from leaderlab.trading.result import Backtest
from leaderlab.trading.significance import FEWEST_STEPS


def luck_page(run: Backtest, luck: dict[str, Any]) -> doc.Section:
    summary = run.summary()
    if "unavailable" in luck:
        return doc.section("Was it luck?", doc.paragraph(luck["unavailable"]), *_memory(run))
    copies = np.array([gain for gain in luck["copy_gains"] if gain is not None])
    with charts.chart("Gains on no-edge copies", [2.0]) as (figure, (panel,)):
        # A few wild copies would squeeze all the others into one bar.
        low, high = np.quantile(copies, [0.01, 0.99]) if len(copies) else (0.0, 0.0)
        low, high = min(low, summary["gain"]), max(high, summary["gain"])
        pad = 0.01 * (high - low) + 1e-6 * abs(high) or 1.0
        bars = panel.hist(np.clip(copies, low, high), 40, range=(low - pad, high + pad), color=charts.SKY)[2]
        own = panel.axvline(summary["gain"], color=charts.INK, linewidth=1.5)
        panel.set(title="The learner's gain on no-edge copies of these prices", xlabel="gain", ylabel="copies")
        charts.legend(panel, [(bars, f"{luck['trials']:,} copies"), (own, "the real prices")])
    caveats = " A copy's gain is rescaled to the real prices' level." if summary["stake"] is None else ""
    if summary["lookahead_unchecked"]:
        caveats += " Positions or data computed elsewhere stayed as they were, so any look-ahead in them passes."
    return doc.section(
        "Was it luck?",
        doc.paragraph(
            "A no-edge copy has the same sizes of moves as these prices, with random signs. Experts, costs and "
            f"learner were all rerun on each.{caveats} No test here knows of rules or settings tried in other runs."
        ),
        figure,
        doc.table(_questions(summary, luck), ["Question", "Answer", "p-value"]),
        doc.note(_bootstrap_note(luck)),
        *_memory(run),
    )


def _questions(summary: dict[str, Any], luck: dict[str, Any]) -> list[tuple[str, str, str]]:
    tried = f"given that {len(summary['experts']):,} were tried"
    questions = {"Does the learner do better than on no-edge copies?": luck["p_value"]}
    if len(summary["experts"]) > 1:
        questions[f"Would {shorten(summary['best_expert'], 30)} seem to beat cash, had it been the only one?"] = luck[
            "best_alone_p_value"
        ]
    else:
        tried = "the only one tried"
    questions[f"Does any expert beat cash, {tried}?"] = luck["best_beats_cash_p_value"]
    questions[f"Does any beat holding {holding_text(summary)}, {tried}?"] = luck["best_beats_holding_p_value"]
    return [
        (question, "too few steps" if p is None else "yes" if p <= SIGNIFICANT else "no evidence", p_text(p))
        for question, p in questions.items()
    ]


def _bootstrap_note(luck: dict[str, Any]) -> str:
    if luck["gain_interval"] is None:
        return f"The bootstrap needs at least {FEWEST_STEPS} steps."
    low, high = luck["gain_interval"]
    return (
        f"A 95% block-bootstrap interval of the learner's gain runs from {amount(low)} to {amount(high)}, and so "
        f"{'includes' if low <= 0 <= high else 'excludes'} zero. An expert is judged by its gain for its risk, and "
        "must pass both Hansen's test of superior predictive ability and the copies: the larger p-value is shown."
    )


def _memory(run: Backtest) -> list[doc.Block]:
    heading = doc.heading("Do these prices have memory?")
    try:
        overall, rolling = run.hurst()
    except InputError as reason:
        return [heading, doc.paragraph(str(reason))]
    text = (
        f"Whittle's estimate of the Hurst exponent is {overall['hurst']:.3f}, with a 95% interval from "
        f"{overall['low']:.3f} to {overall['high']:.3f}. "
    )
    if overall["includes_half"]:
        text += "The interval includes 0.5, so the edge that learners have on fBm should not be expected here."
    else:
        text += f"The interval excludes 0.5: moves tended to {'persist' if overall['hurst'] > 0.5 else 'reverse'}."
        if run.summary()["data"]["source"] != "simulated":
            text += " That does not make these prices fBm, nor show that the effect will last or cover its costs."
    if rolling["hurst"].isna().all():
        return [heading, doc.paragraph(text)]
    with charts.chart("The rolling Hurst estimate", [2.0]) as (figure, (panel,)):
        x = charts.time_axis([panel], run.source.index, "bar")[rolling["bar"]]
        band = panel.fill_between(x, rolling["low"], rolling["high"], color=charts.SKY, alpha=0.45, linewidth=0)
        estimate = charts.line(panel, x, rolling["hurst"].to_numpy(), color=charts.BLUE)
        half = panel.axhline(0.5, color=charts.INK, linestyle="--", linewidth=0.8)
        panel.set_title(f"Rolling estimate, on windows of {rolling['window'].iloc[0]:,} steps")
        charts.legend(panel, [(estimate, "estimate"), (band, "95% interval"), (half, "0.5: no memory")])
    return [heading, doc.paragraph(text), figure]
