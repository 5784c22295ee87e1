"""The second paper: Recursive Center Embedding. `rce.rce_stages` shows its steps."""
