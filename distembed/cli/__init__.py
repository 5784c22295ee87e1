"""The `distembed` command: parse, call the library, render."""
