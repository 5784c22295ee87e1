"""The entry point: the list of commands, and errors as one line and an exit status."""

import gc
import sys
from typing import Annotated

import typer

from distembed.cli import building, reading, sweeping
from distembed.cli.output import say, show_logs
from distembed.errors import DistembedError
from distembed.version import __version__

_COMMANDS = {
    "Make a model": (building.demo, building.build, sweeping.sweep),
    "Use a model": (
        reading.similar,
        reading.analogy,
        reading.evaluate,
        reading.export,
        reading.info,
    ),
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Word and sentence vectors from text corpora. Start with `distembed demo`."""
    if version or context.invoked_subcommand is None:
        print(f"distembed {__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    show_logs()
    try:
        return app(arguments, prog_name="distembed", standalone_mode=False) or 0
    except DistembedError as error:
        say(f"Error: {error}")
        return error.exit_status
    except OSError as error:
        say(f"Error: {error}. Finished stages are kept; mend the cause and run the command again.")
        return 1
    except Exception as error:
        # Typer exports no base class of its usage errors.
        if not hasattr(error, "format_message"):
            raise
        say(f"Error: {error.format_message().rstrip('.')}. See --help.")
        return 2


def main() -> None:
    # Searching the libraries' long-lived objects for cycles would add a third to start and exit.
    gc.set_threshold(200_000, 50, 100)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
