"""The entry point: the list of commands, and errors as one line and an exit status."""

import gc
import io
import signal
import sys
from itertools import takewhile
from typing import Annotated, Any

import typer

from distembed.cli.making import build, demo, import_, rce, sweep
from distembed.cli.output import logger, say, show_logs
from distembed.cli.preparing import inspect, plan
from distembed.cli.scheduling import rebuild, releases
from distembed.cli.sentences import compare, embed, fit_sif, hierarchy, search
from distembed.cli.steering import diff, explain, guide, thesaurus
from distembed.cli.using import (
    analogy,
    cluster,
    evaluate,
    export,
    info,
    report,
    similar,
    slim,
    verify,
)
from distembed.config import BuildOptions, Options, RceOptions, Resources, flag
from distembed.config.declarations import counterpart
from distembed.errors import DistembedError, InputError
from distembed.runtime.allocator import reuse_freed_memory
from distembed.version import __version__

_COMMANDS: dict[str, list[Any]] = {
    "Make a model": [demo, build, rce, sweep, import_],
    "Before a build": [inspect, plan],
    "Use a model": [similar, analogy, evaluate, report, cluster, export, info, verify, slim],
    "Steer and inspect": [guide, explain, diff, thesaurus],
    "Sentences": [embed, compare, search, fit_sif, hierarchy],
    "On a schedule": [rebuild],
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(flag(_command.__name__)[2:], rich_help_panel=_panel)(_command)
app.add_typer(releases, name="releases", rich_help_panel="On a schedule")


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
        _refuse_foreign_flags(arguments)
        return app(arguments, prog_name="distembed", standalone_mode=False) or 0
    except DistembedError as error:
        logger.error("%s", error)
        return error.exit_status
    except OSError as error:
        logger.error("%s. Finished work is kept; fix the cause and run the command again.", error)
        return 1
    except Exception as error:
        # Typer exports no base class of its usage errors.
        if not hasattr(error, "format_message"):
            raise
        say(f"Error: {error.format_message().rstrip('.')}. See --help.")
        return 2


def _refuse_foreign_flags(arguments: list[str]) -> None:
    """The parser would take word2vec's -output for -o utput, and suggest nonsense for -size."""
    kinds: dict[str, type[Options]] = {
        "build": BuildOptions,
        "plan": BuildOptions,
        "rce": RceOptions,
    }
    if not arguments or arguments[0] not in kinds:
        return
    own = {"--output", *map(flag, kinds[arguments[0]].names() + Resources.names())}
    for argument in takewhile("--".__ne__, arguments):
        name = argument.partition("=")[0]
        if name.startswith("-") and name not in own and (answer := counterpart(name)):
            answer = counterpart("input") or "" if answer == "texts" else answer
            advice = answer if " " in answer else f"Here it is called {flag(answer)}."
            raise InputError(f"{name} is another tool's flag. {advice}")


def main() -> None:
    # Searching the libraries' long-lived objects for cycles would add a third to start and exit.
    gc.set_threshold(200_000, 50, 100)
    reuse_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A word that the locale lacks is escaped.
        sys.stdout.reconfigure(errors="backslashreplace")
        if sys.platform == "win32" and not sys.stdout.isatty():  # It would take the code page.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A scheduler stops a job with SIGTERM. Like Ctrl-C, it should release the lock.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
