"""The words that price files use, in English, German, French, Spanish, Portuguese, Italian, Polish,
Russian and Chinese. Case and accents do not matter."""

# What a word says about its column. Where a name has several such words, the earliest role wins.
ROLES = {
    "other": """
        prev previous prvs prior yesterday preclose prevclose pre next lag change chg pct percent % return returns
        ret log var variation diff dividend dividends split splits factor coefficient gains cap marketcap
        openint oi spread trades tradecount count vwap sma ema ignore flags
        vortag vortages veränderung änderung veille précédent précédente anterior variación variação
        precedente variazione poprzedni poprzednie zmiana пред предыдущее предыдущая изм изменение
        前收盘 前收 昨收 涨跌 换手率 振幅 市值 因子""",
    "volume": """
        volume vol volumes tickvol volumefrom volumeto qty quantity turnover amount shares traded
        volumen umsatz stück stücke quantité volumi quantidade wolumen obrót объём оборот
        成交量 交易量 成交额 成交金额""",
    "date": """
        date datetime tradedate dt dates datum fecha data дата 日期 交易日""",
    "time": """
        time timestamp unix epoch opentime closetime timeopen timeclose
        zeit uhrzeit heure hora ora czas godzina время 时间 時間""",
    "range": """
        open opening opn high hgh low lw max min eröffnung eröffnungskurs erster hoch tief höchstkurs tiefstkurs
        ouv ouverture haut bas apertura abertura máximo máxima mínimo mínima massimo otwarcie otwarcia
        najwyższy najniższy откр открытие открытия макс мин максимум минимум 开盘 開盤 最高 最低 高 低""",
    "adjusted": """
        adj adjusted adjclose closeadj berein bereinigt bereinigter angepasst angepasster ajus ajust ajusté
        ajustée ajustado ajustada aggiustata aggiustato rettificata rettificato skorygowana skorygowane
        skorygowany скорр скорректированная скорректированное 复权 调整""",
    "close": """
        close closing closeprice cls settle settlement schluss schlusskurs clôture fermeture cierre cerrar
        fech fechamento fecho fechar chiusura zamknięcie zamknięcia закрытие закрытия закр 收盘 收盤 收市 不复权""",
    "price": """
        price prices pric last ltp nav zuletzt letzter kurs preis dernier cours prix último última precio
        cotización preço cotação prezzo quotazione ostatnio ostatni cena цена курс последняя посл
        价格 價格 最新价 单位净值""",
    "symbol": """
        symbol ticker tickers tckr sym symb tic code isin permno pair instrument contract wkn symbole símbolo
        walor тикер secid 代码 代碼""",
    "name": """
        name asset stock company security coin series nom nombre nome nazwa название 名称""",
}
# Words that name no particular asset.
FILLERS = "of de di del du la le index value px trade trading utc gmt local start end 价 價 股票 证券 后 前"

ROW_NUMBERS = "index idx id row n no sno nr num number # obs observation unnamed level lp № 序号"
STEPS = "step steps t ts time day week month year period round bar tick timestep iteration trial tag jour día"
YEAR = "year jahr année año ano anno rok год 年"
MONTH = "month monat mois mes mese miesiąc месяц 月"
DAY = "day tag jour día giorno dzień день 日"
TOTALS = "total totals sum average mean summe gesamt somme suma totale razem итого всего 合计 总计"

# The beginnings of each month's names. The longest match wins.
MONTHS = (
    "jan jän ene gen sty янв",
    "feb fév lut фев",
    "mar mär mrz мар",
    "apr avr abr kwi апр",
    "may mai mag maj май мая",
    "jun juin giu cze июн",
    "jul juil lug lip июл",
    "aug aoû ago sie авг",
    "sep set wrz сен",
    "oct okt out ott paź окт",
    "nov lis ноя",
    "dec dez dic gru дек",
)
WEEKDAYS = """
    montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche
    lunes martes miércoles jueves viernes sábado domingo segunda-feira terça-feira quarta-feira quinta-feira
    sexta-feira lunedì martedì mercoledì giovedì venerdì sabato domenica poniedziałek wtorek środa czwartek piątek
    sobota niedziela понедельник вторник среда четверг пятница суббота воскресенье"""

MISSING = """
    . .. - -- --- – — null none nil nan nat na n/a n.a. <na> nd n/d n.d. #n/a #na #nv #n/d #н/д н/д \\n"""
CURRENCIES = """
    USD EUR GBP GBX JPY CHF CAD AUD NZD CNY RMB HKD INR RUB PLN BRL MXN SEK NOK DKK CZK HUF TRY ZAR KRW SGD
    USDT BTC zł kr Kč Ft Fr Rs Rp руб р 元 円"""
