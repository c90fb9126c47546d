"""Bars as the engine gets them, for tests of its parts."""

from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras


def one_asset(prices, extras=None, options=None):
    return as_universe(prices, options, extras, are_read=True, for_account=False)


def bars_of(prices, extra=None, same_bar=None):
    return one_asset(prices, Extras.checked(extra, same_bar)).assets[0]
