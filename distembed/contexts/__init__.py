"""Windows, RCE's contexts, and counting them."""
