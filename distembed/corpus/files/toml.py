"""Options from a TOML file.

Options at the top of the file hold for every command. A table such as [build] overrules them for
its own command.
"""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import Field
from typing import Any

from distembed.config import option_name, refuse_unknown
from distembed.corpus.files.text_files import UndecodableError, read_lines
from distembed.errors import InputError
from distembed.store.location import Location

# The commands that may have a table of options.
OPTION_TABLES = ("build", "rce", "sweep", "embed", "index", "cluster")
# The keys and tables that only a scheduled rebuild reads.
REBUILD_KEYS = ("corpus", "output", "release", "monitor", "guide")
_RESERVED_KEYS = OPTION_TABLES + REBUILD_KEYS


def read_toml(location: Location) -> dict[str, Any]:
    """Parse a configuration file, and refuse any table that no command reads."""
    try:
        content = tomllib.loads("\n".join(read_lines(location)))
    except UndecodableError as error:
        raise InputError(f"{error.fact} Save it as UTF-8.") from None
    except InputError:
        raise  # It is a ValueError too, but has its message already.
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{location} is not valid TOML: {error}. Fix that line; text needs straight quotes, "
            "and a Windows path single ones."
        ) from None
    tables = [key for key, value in content.items() if isinstance(value, dict)]
    refuse_unknown(tables, _RESERVED_KEYS, f" table in {location}")
    return content


def options_in(
    content: Mapping[str, Any], table: str, declared: Iterable[Field[Any]], location: Location
) -> dict[str, Any]:
    """Return the options at the top of a file, and those in one command's table.

    `content` is the parsed file at `location`, and `declared` has the options of that command.
    """
    fields = {field.name: field for field in declared}
    command_options = content.get(table, {})
    if not isinstance(command_options, dict):
        raise InputError(
            f"'{table}' in {location} is not a table. Write [{table}] on its own line."
        )

    options = {
        option_name(key): value for key, value in content.items() if key not in _RESERVED_KEYS
    }
    refuse_unknown(options, [*fields, *REBUILD_KEYS], f" in {location}")
    for key, value in command_options.items():
        options[option_name(key)] = value
    refuse_unknown(options, fields, f" in [{table}] of {location}")

    for name, value in options.items():
        names_a_file = isinstance(value, str) and fields[name].metadata["kind"] == "words"
        if names_a_file:
            options[name] = resolve_relative(location, value)
    return options


def resolve_relative(config: Location, path: str) -> str:
    """Resolve a path that a configuration file gives, relative to that file."""
    if "://" in path:
        return path
    return os.path.join(config.parent.url, os.path.expanduser(path))
