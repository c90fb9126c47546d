"""Which columns are whose prices. Their names propose a reading, and their numbers may speak against it."""

from typing import NamedTuple

from leaderlab.core.text import listed
from leaderlab.markets.intake import vocabulary
from leaderlab.markets.intake.candidates import CLOSES, Candidates, four_of_a_bar, is_short, moves_with
from leaderlab.markets.intake.options import Advice, Unclear
from leaderlab.markets.intake.vocabulary import PRICE_ROLES, RANGE_ROLES, ROLES, fold, has_any

_WIDEST_BARS = 16  # columns


class Wanted(NamedTuple):
    several: bool = False
    """Whether the caller takes more than one asset."""
    bars: bool = False
    """Whether it needs more of each bar than the close."""
    others: bool = False
    """Whether it takes the further columns beside an asset's bars."""
    is_aside: bool = False
    """Whether it is a rate or an extra series, whose file takes only its own options."""


class Price(NamedTuple):
    """One asset's columns."""

    symbol: str  # "" if no name says whose they are
    close: int
    fields: dict[str, int]  # open, high, low, volume and, beside an adjusted close, the "plain" one
    adjusted: bool = False
    others: tuple[int, ...] = ()


def find_prices(found: Candidates, wanted: Wanted) -> list[Price]:
    closes, assets = ([at for at in found.places if found.told.get(at) == role] for role in ("close", "asset"))
    free = sorted({*found.places} - {*assets})
    if wanted.is_aside and not (closes or assets):
        closes = _the_series(found)
    prices = _with_fields(found, closes, free) if closes else _inferred(found, free, wanted) if free else []
    prices += [Price("", at, {}, found.word[at] == "adjusted") for at in assets]
    if not prices:
        raise found.unclear("no column holds closing prices. Those of numbers are", found.places)
    if len(prices) == 1:
        return prices
    prices = [price._replace(symbol=price.symbol or found.columns.name(price.close)) for price in prices]
    if len({price.symbol for price in prices}) < len(prices) or not wanted.several:
        hint = "" if wanted.several else " (`leaderlab invest` holds several assets)"
        raise found.unclear(f"several columns could be the price{hint}", sorted(price.close for price in prices))
    return sorted(prices, key=lambda price: price.close)


def _inferred(found: Candidates, places: list[int], wanted: Wanted) -> list[Price]:
    if not any(found.word[at] in CLOSES for at in places) and (bars := _by_behaviour(found, places)):
        return [bars]
    found.find_assets_named_like_fields(places)
    named: dict[str, list[int]] = {}
    for at in places:
        if found.word[at] in CLOSES:
            named.setdefault(fold(found.owner[at]), []).append(at)
    closes = {whose: _best(found, among) for whose, among in named.items()}
    plain = [at for at in places if not found.word[at] and fold(found.owner[at]) not in closes]
    has_ranges = any(found.word[at] in RANGE_ROLES for at in places)
    if "" in closes or (len(closes) == 1 and has_ranges):
        close = closes.pop("") if "" in closes else closes.popitem()[1]
        return _one_asset(found, close, sorted([*closes.values(), *plain]), places, wanted)
    if not (closes or plain) and len(places) == 1 and found.columns.options.values == "prices":
        plain = places  # whatever it is called
    _refuse_parts_of_bars(found, sorted([*closes.values(), *plain]), places, wanted)
    return _with_fields(found, [*closes.values(), *plain], places)


def _the_series(found: Candidates) -> list[int]:
    """The only column, or none if these are bars. No other name tells which figure is meant."""
    filled = [at for at in found.places if found.columns.kind(at) != "missing"]
    if len(filled) < 2 or any(found.word[at] in (*RANGE_ROLES, *PRICE_ROLES[:2]) for at in filled):
        return filled * (len(filled) == 1)
    if _by_behaviour(found, filled):
        return []
    raise Unclear("several columns could be the series.", Advice.among("column", map(found.columns.name, filled), 20))


def _best(found: Candidates, places: list[int]) -> int:
    """The adjusted close, else the close, else the price."""
    if len(places) == 1:
        return places[0]
    columns = found.columns
    empty = [at for at in places if columns.kind(at) == "missing"]
    if empty and empty != places and columns.log.choices.get("format", "").startswith("workbook"):
        raise found.unclear("one is empty, or holds formulas that no spreadsheet has worked out", places)
    ranks = {at: (at in empty, CLOSES.index(str(found.word[at])), found.side(at)) for at in places}
    best = [at for at in places if ranks[at] == min(ranks.values())]
    if any(not columns.column(at).equals(columns.column(best[0])) for at in best[1:]):
        raise found.unclear("several columns could be the price", best)
    return best[0]


def _one_asset(found: Candidates, close: int, rivals: list[int], places: list[int], wanted: Wanted) -> list[Price]:
    """Unless the `rivals` may as well be assets. Whole bars, or the word close where one is wanted, settle that."""
    [price] = _with_fields(found, [close], places)
    is_weak = found.word[close] == "price" or is_short(found.columns.names[close], 3)
    is_open = {*RANGE_ROLES}.isdisjoint(price.fields) and (is_weak or (wanted.several and not wanted.others))
    with_bars = {found.owner[at] for at in places if found.word[at] in ("open", "adjusted")}
    if wanted.several and (rivals or is_weak) and not price.adjusted:
        strays = [at for name, at in price.fields.items() if name != "volume" and found.strays_from(at, close)]
        rivals, is_open = sorted(rivals + strays), is_open or bool(strays)
    if rivals := [at for at in rivals if (is_open or found.owner[at] in with_bars) and found.is_price_like(at)]:
        every = found.advice([close, *rivals], "asset", "to hold each as an asset")
        raise found.unclear("several columns could be prices", [close, *rivals], *[every] * wanted.several)
    return [price]


def _refuse_parts_of_bars(found: Candidates, assets: list[int], places: list[int], wanted: Wanted) -> None:
    """Bars under names that are not all known must not pass for several assets."""
    if assets and (parts := [at for at in places if found.word[at] in RANGE_ROLES and not found.owner[at]]):
        every = [found.advice(parts, "asset", "if these are assets too")] * wanted.several
        raise found.unclear("there is part of a bar, and no column is named as its close. It could be", assets, *every)
    if 1 < len(assets) <= _WIDEST_BARS and found.columns.options.values is None:
        jagged = [at for at in assets if not found.word[at] and found.is_jagged(at)]
        if jagged and jagged != assets:
            cause = f"{listed(map(found.columns.quoted, jagged))} jumps about as a volume does, unlike a price."
            raise Unclear(cause, found.advice(jagged, "ignore"), found.advice(jagged, "asset", "to hold it"))


def _with_fields(found: Candidates, closes: list[int], places: list[int]) -> list[Price]:
    """Each close with its owner's other columns."""
    by_owner: dict[str, list[int]] = {}
    for at in (free := sorted({*places} - {*closes})):
        by_owner.setdefault(fold(found.owner[at]), []).append(at)
    prices, are_all_named = [], len(places) > 1 and all(found.word[at] in PRICE_ROLES[:2] for at in closes)
    for close in closes:
        own, word = by_owner.get(fold(found.owner[close]), []), found.word[close]
        fields = _fields(found, close, _of_lone_close(found, close, own, free) if len(closes) == 1 else own)
        is_symbol = close in found.columns.tickers or are_all_named or (word and fields)
        others = tuple(at for at in (free if len(closes) == 1 else own) if at not in fields.values())
        prices.append(Price(found.owner[close] if is_symbol else "", close, fields, word == "adjusted", others))
    return prices


def _of_lone_close(found: Candidates, close: int, own: list[int], free: list[int]) -> list[int]:
    """It gets the columns that are nobody's too, unless those have a close of their own."""
    if found.word[close] not in CLOSES and any(found.word[at] in CLOSES and not found.owner[at] for at in free):
        return own + [at for at in free if at in found.told]
    return [at for at in free if at in own or at in found.told or not found.owner[at] or found.word[at] == "volume"]


def _fields(found: Candidates, close: int, places: list[int]) -> dict[str, int]:
    columns, is_adjusted = found.columns, found.word[close] == "adjusted"

    def rank(at: int) -> tuple[bool, ...]:
        """As told, and then like the close. Shares traded come before money, and before a column of 0."""
        differs = has_any(found.name[at], ROLES["adjusted"]) != is_adjusted, found.side(at) != found.side(close)
        is_money, is_foreign = has_any(found.name[at], vocabulary.TURNOVER), found.owner[at] != found.owner[close]
        return at not in found.told, *differs, is_money, is_foreign, found.word[at] == "price", columns.matches(at, "0")

    fields = {}
    for name in (*RANGE_ROLES, "volume", *["plain"] * is_adjusted) if places else ():
        among = [at for at in places if found.word[at] in (("close", "price") if name == "plain" else (name,))]
        if among := [at for at in among if columns.cell(0, at) or columns.kind(at) != "missing"]:
            fields[name] = among[0] if len(among) == 1 else min(among, key=rank)
    return fields


def _by_behaviour(found: Candidates, places: list[int]) -> Price | None:
    """Without known names, bars show themselves: high and low bracket the rest, and the next open follows the close."""
    if not 4 <= len(places) <= _WIDEST_BARS or found.are_returns or len({*found.columns.tickers.values()}) > 1:
        return None
    numbers = found.positive(places)
    if not (four := four_of_a_bar(numbers, None if found.columns.headed else places[:4])):
        return None
    *ranges, close = four
    rest = [at for at in places if at not in four]
    twins = [at for at in rest if at > close and moves_with(numbers[at], numbers[close])]
    unnamed = [at for at in rest if not found.name[at] or found.name[at].isdigit()]
    volumes = [at for at in rest if at not in twins and (found.word[at] == "volume" or at in unnamed)]
    fields = dict(zip((*RANGE_ROLES, "volume"), ranges + volumes, strict=False)) | ({"plain": close} if twins else {})
    return Price("", [*twins, close][0], fields, bool(twins), tuple(sorted({*rest} - {*fields.values(), *twins[:1]})))
