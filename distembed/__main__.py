"""`python -m distembed` is the `distembed` command."""

from distembed.cli.main import main

if __name__ == "__main__":
    main()
