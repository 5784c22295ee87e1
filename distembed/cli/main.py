"""The entry point: the list of commands, and errors as one line and an exit status.

Each panel of --help has a module, except that the first gathers the commands that most people need.
To add a command, write its function in its panel's module, and name it in `_PANELS`. Its docstring
is its help, and ends with an example.
"""

import gc
import io
import signal
import sys
from typing import Annotated, Any

import typer

from distembed.cli.demo import demo
from distembed.cli.making import build, import_, rce, sweep, update
from distembed.cli.output import logger, say, show_logs
from distembed.cli.preparing import inspect, plan
from distembed.cli.scheduling import rebuild, releases
from distembed.cli.searching import index, search
from distembed.cli.sentences import compare, embed, fit_sif, hierarchy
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

_PANELS: dict[str, list[Any]] = {
    "Start here": [demo, build, similar, index, search, embed],
    "Before a build": [inspect, plan],
    "Use a model": [export, analogy, evaluate, report, cluster, info, verify, slim],
    "Other ways to make a model": [update, import_, rce, sweep],
    "Steer and inspect": [guide, explain, diff, thesaurus],
    "Sentences": [compare, fit_sif, hierarchy],
    "On a schedule": [rebuild],
}
# The commands to which users bring the flags of word2vec, fastText and GloVe, with their options.
_TRAINING_COMMANDS: dict[str, type[Options]] = {
    "build": BuildOptions,
    "plan": BuildOptions,
    "rce": RceOptions,
}


def main() -> None:
    """Set up the process, run its command line, and exit."""
    # Searching the libraries' long-lived objects for cycles would add a third to start and exit.
    gc.set_threshold(200_000, 50, 100)
    reuse_freed_memory()
    _configure_stdout()
    # A scheduler stops a job with SIGTERM. Like Ctrl-C, it should release the lock.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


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


def _configure_stdout() -> None:
    """Escape a word that the locale cannot encode, rather than fail on it."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    sys.stdout.reconfigure(errors="backslashreplace")
    if sys.platform == "win32" and not sys.stdout.isatty():  # A pipe would get the code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def _refuse_foreign_flags(arguments: list[str]) -> None:
    """Explain another tool's flags.

    The parser would take word2vec's -output for -o utput, and suggest nonsense for -size.
    """
    if not arguments or arguments[0] not in _TRAINING_COMMANDS:
        return
    names = ["output", *_TRAINING_COMMANDS[arguments[0]].names(), *Resources.names()]
    known_flags = {flag(name) for name in names}
    for argument in arguments:
        if argument == "--":  # All that follows is a path.
            return
        spelling = argument.partition("=")[0]
        if spelling.startswith("-") and spelling not in known_flags:
            advice = _advice_on(spelling)
            if advice:
                raise InputError(f"{spelling} is another tool's flag. {advice}")


def _advice_on(foreign_flag: str) -> str | None:
    """Say what to do in place of another tool's flag, if it is one."""
    answer = counterpart(foreign_flag)
    if answer == "texts":  # Only Python has this argument.
        answer = counterpart("input")
    if not answer:
        return None
    is_sentence = " " in answer
    return answer if is_sentence else f"Here it is called {flag(answer)}."


def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Word vectors, sentence vectors and search, from your own text.

    Most jobs need only the commands under "Start here". Each command's --help has an example.
    """
    if version:
        print(f"distembed {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit


def _make_app() -> typer.Typer:
    application = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    application.callback(invoke_without_command=True)(_without_command)
    for panel, commands in _PANELS.items():
        for command in commands:
            name = flag(command.__name__).removeprefix("--")  # As in fit-sif and import.
            application.command(name, rich_help_panel=panel)(command)
    application.add_typer(releases, name="releases", rich_help_panel="On a schedule")
    return application


app = _make_app()
