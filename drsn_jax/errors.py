"""The one exception that a user's mistake raises."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A mistake in a user's file, setting or argument. The message is one line: the cause, then the remedy.

    Name Python's argument in backticks, as in "pass `sample_rate_hz`", "`iq=False`" or "lower `config.epochs`". The
    command prints its own flag in that place, in errors and log lines alike.
    """


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    """Return `table[name]`, or say which names exist."""
    if not isinstance(name, str) or name not in table:
        raise InputError(f"Unknown {what} {name!r}; choose from {', '.join(table)}.")
    return table[name]
