"""Positions to gains and costs, risk figures, luck and the vectorbt ledger."""
