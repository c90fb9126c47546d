"""The words that price files use, and what a column's name says about it. Case and accents do not matter."""

import re
import unicodedata
from collections.abc import Container
from functools import cache, lru_cache

TURNOVER = "volumeto turnover amount umsatz obrót оборот 成交额 成交金额 거래대금"
# Where a name has several of these words, the earliest role wins.
ROLES = {
    "other": """prev previous prvs prior yesterday preclose prevclose pre next lag change chg pct percent % return
        returns ret retx log var variation diff dividend dividends split splits factor coefficient gains cap marketcap
        openint oi spread trades tradecount count vwap sma ema ma rsi atr ignore flag flags type aum shrout cfacpr
        dlycap dlyret outstanding yield duration ratio supply vortag vortages veränderung änderung
        veille précédent précédente anterior variación variação precedente variazione poprzedni poprzednie zmiana
        пред предыдущее предыдущая изм изменение 前收盘 前收 昨收 涨跌 换手率 振幅 市值 因子 前日 騰落 전일비 대비
        등락률 전일 전일종가 변동 fark önceki değişim""",
    "volume": f"""volume vol dlyvol volumes tickvol volumefrom qty quantity traded shares units volumen stück
        stücke quantité volumi quantidade wolumen объём 成交量 交易量 出来高 売買高 거래량 hac hacim {TURNOVER}""",
    "date": "date datetime tradedate dt dates caldt datum fecha data дата 日期 交易日 日付 年月日 날짜 일자 tarih",
    "time": """time timestamp unix epoch opentime closetime timeopen timeclose zeit uhrzeit heure hora ora czas
        godzina время 时间 時間 時刻 시간 saat""",
    "open": """open opening opn openprc eröffnung eröffnungskurs erster ouv ouverture apertura abertura otwarcie
        otwarcia откр открытие открытия 开盘 開盤 始値 시가 açılış""",
    "high": """high hgh max askhi hoch höchstkurs haut máximo máxima massimo najwyższy макс максимум 最高
        高 高値 고가 yüksek""",
    "low": "low lw min bidlo tief tiefstkurs bas mínimo mínima najniższy мин минимум 最低 低 安値 저가 düşük",
    "adjusted": """adj adjusted adjclose closeadj berein bereinigt bereinigter angepasst angepasster ajus ajust
        ajusté ajustée ajustado ajustada aggiustata aggiustato rettificata rettificato skorygowana skorygowane
        skorygowany скорр скорректированная скорректированное 复权 调整 調整 수정 수정종가 수정주가 düzeltilmiş""",
    "close": """close closing closeprice cls settle settlement schluss schlusskurs clôture fermeture cierre cerrar
        fech fechamento fecho fechar chiusura zamknięcie zamknięcia закрытие закрытия закр 收盘 收盤 收市 不复权 終値
        종가 kapanış""",
    "price": """price prices pric prc dlyprc mthprc last ltp nav mid zuletzt letzter kurs preis dernier cours prix
        último última precio cotización preço cotação prezzo quotazione ostatnio ostatni cena цена курс последняя посл
        价格 價格 最新价 单位净值 価格 株価 基準価額 현재가 가격 기준가 şimdi fiyat fiyatı""",
    "symbol": """symbol ticker tickers tckr asset sym symb tic code isin permno pair instrument contract wkn symbole
        símbolo walor тикер secid 代码 代碼 コード 종목코드 sembol""",
    "name": "name stock company security coin series nom nombre nome nazwa название 名称 銘柄名 종목명",
}
PRICE_ROLES = ("adjusted", "close", "price")  # best first
RANGE_ROLES = ("open", "high", "low")
FIELD_ROLES = (*PRICE_ROLES, *RANGE_ROLES, "volume")
TIME_ROLES = ("date", "time")
SIDES = "bid ask offer unadj unadjusted raw dirty clean"  # second to a price with none of these, and then in this order
FILLERS = "of de di del du la le en index value px trade trading utc gmt local start end 价 價 股票 证券 后 前 後 銘柄"
RETURNS = "return returns ret retx change chg"
TITLES = "vol mid cap high low min max price return yield"  # an asset may be named by such words alone: "Low Vol"
NEVER_PRICES = "marketcap openint volume shrout aum outstanding supply sma ema rsi vwap lag prev previous"
TICKERS = "low open ma cls nav oi max ret cap vol atr"  # that are words too
CRSP_PRICES = "prc dlyprc mthprc bidlo askhi openprc"

ROW_NUMBERS = "index idx id row n no sno nr num number # obs observation unnamed level lp № 序号"
STEPS = "step steps t ts time day week month year period round bar tick timestep iteration trial tag jour día"
YEAR = "year jahr année año ano anno rok год 年 년 yıl"
MONTH = "month monat mois mes mese miesiąc месяц 月 월 ay"
DAY = "day tag jour día giorno dzień день 日 일 gün"
CALENDAR = f"{YEAR} {MONTH} {DAY} quarter week weekday hour minute"
TOTALS = """total totals subtotal grand sum average mean summe gesamt somme suma totale totaal razem итого всего
    合计 总计 合計 합계 toplam"""

# The beginnings of each month's names. The longest match wins.
MONTHS = """jan jän ene gen sty янв oca, feb fév lut фев şub, mar mär mrz мар, apr avr abr kwi апр nis,
    may mai mag maj май мая, jun juin giu cze июн haz, jul juil lug lip июл tem, aug aoû ago sie авг ağu,
    sep set wrz сен eyl, oct okt out ott paź окт eki, nov lis ноя kas, dec dez dic gru дек ara"""
WEEKDAYS = """montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi
    dimanche lunes martes miércoles jueves viernes sábado domingo segunda-feira terça-feira quarta-feira quinta-feira
    sexta-feira lunedì martedì mercoledì giovedì venerdì sabato domenica poniedziałek wtorek środa czwartek piątek
    sobota niedziela понедельник вторник среда четверг пятница суббота воскресенье"""
MISSING = ". .. - -- --- – — null none nil nan nat na n/a n.a. <na> nd n/d n.d. #n/a #na #nv #n/d #н/д н/д \\n"
CURRENCIES = """USD EUR GBP GBX JPY CHF CAD AUD NZD CNY RMB HKD INR RUB PLN BRL MXN SEK NOK DKK CZK HUF TRY ZAR KRW
    SGD USDT BTC zł kr Kč Ft Fr Rs Rp TL руб р 元 円 원"""

# Chinese and Japanese have no spaces, so known words are cut out of a name, the longest first.
_HAN = sorted(re.findall(r"[\u4e00-\u9fff]+", " ".join([*ROLES.values(), FILLERS])), key=len, reverse=True)
_WORD = re.compile("|".join([*_HAN, r"[\u4e00-\u9fff]", r"[^\W\d_\u4e00-\u9fff]+", r"\d+", "[%#]"]))


def fold(text: str) -> str:
    if not text.isascii():
        bare = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
        text = unicodedata.normalize("NFC", "".join(bare)).replace("ı", "i")
    return " ".join(text.casefold().split())


@cache
def folded(table: str) -> frozenset[str]:
    return frozenset(fold(table).split())


_ROLE = {word: role for role, table in ROLES.items() for word in folded(table)}
_OF_COLUMNS = _ROLE.keys() - folded(ROLES["name"])  # "Stock Price" is the stock's
_RESPELLED = {
    r"^\d[a-z]?\. ": "",  # Alpha Vantage numbers its names: "4. close"
    rf"\((?:{'|'.join(CURRENCIES.split())})\)": "",
    r"(?i)(?:split|dividend)[-_ ](?=adj)|(?<=close price) adjusted for .*": "",  # these hold no splits or dividends
    r"(?i)no[nt].?(?=adj)": "un",
    r"(?i)(?:market|mkt).?cap\w*": "marketcap",
    r"(?i)open.?int\w*": "openint",
    r"(?i)net.asset.value": "nav",
    r"(?i)(?:total.)?net.assets": "aum",
}


@lru_cache(maxsize=1 << 16)
def _spaced(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    for pattern, spelling in _RESPELLED.items():
        name = re.sub(pattern, spelling, name)
    return name if fold(name) in _ROLE else re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(fold(_spaced(name))))


def _is_word(text: str, name: str) -> bool:
    """Unlike the LOW in "LOW Close", which is a ticker."""
    return not (text.isupper() and len(text) <= 4 and not name.isupper())


@lru_cache(maxsize=1 << 16)
def role(name: str) -> str | None:
    if re.fullmatch(r"[A-Z-]+\.[A-Z]{1,2}", name):  # a ticker and its exchange: ADJ.DE
        return None
    found = {_ROLE.get(fold(word)) for word in _WORD.findall(_spaced(name)) if _is_word(word, name)}
    return next((role for role in ROLES if role in found), "other" if is_one_of(name, SIDES) else None)


@lru_cache(maxsize=1 << 16)
def owner(name: str) -> str:
    """Whose column it is: "AAPL" for "AAPL Adj Close", nobody's for "Close", and "Gold" for "Gold"."""
    if role(name) is None:
        return name

    def without(known: Container[str], text: str) -> str:
        left = _WORD.sub(lambda word: word[0] * (fold(word[0]) not in known or not _is_word(word[0], name)), text)
        return " ".join(left.split()).strip(" _.,:/()[]<>'*+-")

    known = _ROLE if role(name) in ("symbol", "name") else _OF_COLUMNS
    rest = without(folded(SIDES), without(known, _spaced(name)))
    return rest if any(map(str.isalnum, without(folded(FILLERS), rest))) else ""


def has_any(name: str, table: str) -> bool:
    return not folded(table).isdisjoint(words(name))


def is_exactly(name: object, table: str) -> bool:
    return fold(str(name)) in folded(table)


@lru_cache(maxsize=1 << 16)
def is_one_of(name: str, table: str) -> bool:
    """Whether `name` has no words but those in `table`, numbers aside."""
    letters = {word for word in words(name) if not word.isdigit()}
    return bool(letters) and letters <= folded(table)
