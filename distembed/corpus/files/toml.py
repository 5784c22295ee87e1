"""Options from a TOML file."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import Field
from typing import Any

from distembed.config import option_name, refuse_unknown
from distembed.corpus.files.text_files import UndecodableError, read_lines
from distembed.errors import InputError
from distembed.store.location import Location

OPTION_TABLES = ("build", "rce", "sweep", "embed", "cluster")
REBUILD_KEYS = ("corpus", "output", "release", "monitor", "guide")


def read_toml(location: Location) -> dict[str, Any]:
    try:
        content = tomllib.loads("\n".join(read_lines(location)))
    except UndecodableError as error:
        raise InputError(f"{error.fact} Save it as UTF-8.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{location} is not valid TOML: {error}. Fix that line; text needs straight quotes, "
            "and a Windows path single ones."
        ) from None
    tables = [key for key, value in content.items() if isinstance(value, dict)]
    refuse_unknown(tables, OPTION_TABLES + REBUILD_KEYS, f" table in {location}")
    return content


def options_in(
    content: Mapping[str, Any], table: str, declared: Iterable[Field[Any]], location: Location
) -> dict[str, Any]:
    """Return the options at the top of a file, and those in one command's table."""
    own, by_name = content.get(table, {}), {field.name: field for field in declared}
    if not isinstance(own, dict):
        raise InputError(
            f"'{table}' in {location} is not a table. Write [{table}] on its own line."
        )
    top = {option_name(k): v for k, v in content.items() if k not in OPTION_TABLES + REBUILD_KEYS}
    refuse_unknown(top, [*by_name, *REBUILD_KEYS], f" in {location}")
    options = top | {option_name(key): value for key, value in own.items()}
    refuse_unknown(options, by_name, f" in [{table}] of {location}")
    for name, value in options.items():
        if isinstance(value, str) and by_name[name].metadata["kind"] == "words":
            options[name] = beside(location, value)
    return options


def beside(config: Location, path: str) -> str:
    """Resolve a path that a configuration file gives, relative to that file."""
    return path if "://" in path else os.path.join(config.parent.url, os.path.expanduser(path))
