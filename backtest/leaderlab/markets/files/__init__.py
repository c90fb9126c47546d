"""Price files and tables, as people download and save them.

Bytes (`source`) become a `Grid` of cells (`formats`), whose columns are chosen (`date_column`,
`symbols`, `price_column`), parsed (`dates`, `numbers`) and put in order (`rows`).
"""

from leaderlab.markets.files.prices import read_prices
from leaderlab.markets.files.tables import read_table

__all__ = ["read_prices", "read_table"]
