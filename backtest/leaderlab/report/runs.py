"""The PDF of one game, or of several learners on the same game."""

from collections.abc import Sequence

from leaderlab.game.forecasts import Forecast
from leaderlab.game.result import Game
from leaderlab.report import game_pages, overview, trading_pages
from leaderlab.report.audit_page import audit_page
from leaderlab.report.document import typeset
from leaderlab.report.luck_page import luck_page
from leaderlab.trading.result import Backtest


def run_pdf(games: Sequence[Game], trials: int | None = None) -> bytes:
    game = games[0]
    lucks = [each.evidence(trials) for each in games]
    pages = [
        game_pages.verdict_page(game, lucks[0]),
        game_pages.comparison_page(games, lucks) if len(games) > 1 else None,
        game_pages.guarantee_page(game),
    ]
    if isinstance(game, Backtest):
        title = "Backtest"
        pages += [
            trading_pages.allocation_page(game),
            trading_pages.costs_page(game),
            luck_page(game, game.evidence(trials)),
            trading_pages.monthly_page(game),
        ]
    else:
        title = "Combined forecast" if isinstance(game, Forecast) else "Combined experts"
        pages.append(game_pages.allocation_page(game))
    return typeset(title, overview.subject(game.summary()), [*pages, audit_page(games, trials)])
