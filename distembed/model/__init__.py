"""The reading side: lookups, neighbours, pooling, and the matrices behind them."""
