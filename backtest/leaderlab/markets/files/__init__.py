"""Price files and tables, as people download and save them.

Bytes (`formats`) become a `Grid` of cells (`layout`), whose `columns` and `prices` are chosen,
parsed (`dates`, `numbers`) and put in order (`readers`).
"""

from leaderlab.markets.files.readers import read_asset_bars, read_assets, read_bars, read_prices, read_table

__all__ = ["read_asset_bars", "read_assets", "read_bars", "read_prices", "read_table"]
