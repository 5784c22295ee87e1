"""The reading side: lookups, neighbours, the matrices behind them, and export."""
