"""Headings and short tables that the terminal and the PDF share."""

from collections.abc import Sequence

from leaderlab.report.verdict import Summary
from leaderlab.text import amount, counted, shorten


def subject(summary: Summary) -> str:
    data = summary["data"]
    if data["source"] == "simulated":
        path = "" if data.get("path") is None else f", path {data['path']}"
        what = f"Simulated fBm, H = {data['hurst']}, seed {data['seed']}{path}"
    else:
        what = {"python": "Data passed in Python", "-": "Standard input"}.get(data["source"], data["source"])
        what = ", ".join(shorten(str(part), 70) for part in (what, data.get("symbol"), data.get("column")) if part)
        if not data["first_time"].isdigit():
            what += f", {shorten(data['first_time'], 30)} to {shorten(data['last_time'], 30)}"
    return f"{what}. {counted(len(summary['experts']), 'expert')}, {counted(summary['steps'], 'step')}."


def key_figures(summary: Summary) -> list[tuple[str, str]]:
    regret = [("Regret", amount(summary["regret"])), ("Regret bound", amount(summary["regret_bound"]))]
    if "loss" in summary:
        return [
            ("Mean loss", f"{summary['mean_loss']:.5g}"),
            ("Best expert", f"{summary['best_mean_loss']:.5g}"),
            *regret,
        ]
    return [
        ("Gain", amount(summary["gain"])),
        ("Best expert", amount(summary["best_gain"])),
        *regret,
        ("Sharpe", "n/a" if summary["sharpe"] is None else f"{summary['sharpe']:.2f}"),
        ("Max drawdown", amount(summary["max_drawdown"])),
    ]


def learner_table(summaries: Sequence[Summary]) -> list[list[str]]:
    """A header, and a row for each learner."""
    rows = [
        [
            ("Learner", shorten(summary["learner"], 40)),
            *key_figures(summary),
            *([("Costs", amount(summary["costs"]))] if "next_position" in summary else []),
        ]
        for summary in summaries
    ]
    return [[label for label, _ in rows[0]], *([value for _, value in row] for row in rows)]


def paper_floor(summary: Summary) -> str | None:
    if summary["paper_floor"] is None:
        return None
    kept = "clears" if summary["expected_gain"] >= summary["paper_floor"] else "falls below"
    return (
        f"V'yugin's floor for this learner is a gain of {amount(summary['paper_floor'])}. "
        f"The expected gain, {amount(summary['expected_gain'])}, {kept} it."
    )
