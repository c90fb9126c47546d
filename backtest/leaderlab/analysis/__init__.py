"""Questions about a played game: luck, fees, the ledger and the theorems."""
