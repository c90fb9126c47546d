"""The pages that every game's report has."""

from collections.abc import Sequence
from typing import Any

from leaderlab.game.forecasts import Forecast
from leaderlab.game.result import Game
from leaderlab.report import document as doc
from leaderlab.report import game_charts as panels
from leaderlab.report import overview, verdict
from leaderlab.report.charts import chart
from leaderlab.text import amount, percent, shorten
from leaderlab.trading.result import Backtest

_RANKED = 25


def verdict_page(game: Game, luck: dict[str, Any] | None) -> doc.Section:
    summary = game.summary()
    heights = [1.7, 3.3] if isinstance(game, Backtest) else [2.4, 3.2] if isinstance(game, Forecast) else [4.2]
    with chart("The total gains of the learner and the experts", heights) as (figure, axes):
        if isinstance(game, Backtest):
            panels.price_panel(axes[0], game, axes)
        elif isinstance(game, Forecast):
            panels.forecast_panel(axes[0], game, axes)
        panels.gains_panel(axes[-1], game, panels.step_ends(game, axes))
    simulated = summary["data"]["source"] == "simulated"
    return doc.section(
        f"Verdict on {shorten(summary['learner'], 45)}",
        doc.verdict(verdict.sentences(summary, luck)),
        doc.key_figures(overview.key_figures(summary)),
        figure,
        doc.note("This is one simulated path. It says nothing about real markets.") if simulated else None,
    )


def comparison_page(games: Sequence[Game], lucks: Sequence[dict[str, Any] | None]) -> doc.Section:
    summaries = [game.summary() for game in games]
    header, *rows = overview.learner_table(summaries)
    if isinstance(games[0], Backtest):
        header.append("Luck, p")
        for row, luck in zip(rows, lucks, strict=True):
            row.append(verdict.p_text((luck or {}).get("p_value")))
    figures = {"regret": "Regret"} if "loss" in summaries[0] else {"gain": "Total gain", "regret": "Regret"}
    with chart("The learners side by side", [2.9] * len(figures)) as (figure, axes):
        x = panels.step_ends(games[0], axes)
        for panel, (name, title) in zip(axes, figures.items(), strict=True):
            panels.learners_panel(panel, games, x, name, title)
    return doc.section(
        "The learners compared",
        doc.table(rows, header, size=7.5),
        doc.note(
            f"All met the same experts and data. The other pages are about the first, {summaries[0]['learner']}. "
            f"Picking the best of {len(games)} after the fact is hindsight too, and no figure here allows for it."
        ),
        figure,
    )


def guarantee_page(game: Game) -> doc.Section:
    summary = game.summary()
    with chart("Regret, volume, deviation and sampled runs", [2.4, 1.3, 1.3, 2.3]) as (figure, axes):
        x = panels.step_ends(game, axes)
        panels.regret_panel(axes[0], game, x)
        panels.volume_panels(axes[1], axes[2], game, x)
        spread = panels.sampled_panel(axes[3], game, x)
    terms = (
        "Regret is the best expert's total so far minus the learner's. A bound is a theorem, evaluated on the "
        "run's own data. It limits the distance to the best expert, and promises no profit. The volume, "
        f"{amount(summary['volume'])}, sums half the gap between the best and worst expert of each step. The largest "
        f"deviation in the second half was {percent(summary['deviation'], 2)}: where that is large, single steps "
        "decide the game and no learner can keep up."
    )
    if summary["regret_bound"] is not None and (summary.get("costs") or summary.get("delay")):
        terms += (
            f" The bound includes {amount(summary['bound_allowance'])} for what switching"
            f"{' and late fills' if summary['delay'] else ''} cost the learner, less what netting saved."
        )
    floor = overview.paper_floor(summary)
    return doc.section(
        "Guarantee",
        doc.paragraph(terms),
        doc.paragraph(floor) if floor else None,
        figure,
        doc.note(spread + (" These runs pay nothing for switching." if summary["costs"] else "")),
    )


def ranking_blocks(game: Game) -> list[doc.Block]:
    """The best experts, and the worst one."""
    ranking, steps = game.ranking(), len(game.index)
    forecast = isinstance(game, Forecast)
    rows = [
        [
            f"{rank}",
            shorten(str(name), 60),
            f"{-gain / steps:.5g}" if forecast else amount(gain),
            percent(mean, 1),
            percent(last, 1),
        ]
        for rank, (name, gain, mean, last) in enumerate(ranking.itertuples(), start=1)
        if rank <= _RANKED or rank == len(ranking)
    ]
    header = ["Rank", "Expert", "Mean loss" if forecast else "Gain", "Mean weight", "Next weight"]
    blocks = [doc.heading("The experts, best first"), doc.table(rows, header, left=2, stretch=1, size=7.5)]
    if len(rows) < len(ranking):
        blocks.append(doc.note(f"The first {_RANKED} and the last of {len(ranking):,}. summary.json has them all."))
    return blocks


def allocation_page(game: Game) -> doc.Section:
    with chart("The learner's weights", [2.4] if isinstance(game, Forecast) else [2.2, 1.2]) as (figure, axes):
        x = panels.step_ends(game, axes)
        panels.weights_panel(axes[0], game, x)
        if len(axes) > 1:
            panels.drawdown_panel(axes[1], game, x)
    return doc.section("Allocation and ranking", figure, *ranking_blocks(game))
