"""Errors and log lines as the command prints them: with flags for Python's arguments, and no control characters."""

import logging
import re
from collections.abc import Collection

# Arguments whose flag is not simply their own name with hyphens.
_FLAGS = {
    "sample_rate_hz": "--sample-rate",
    "centre_frequency_hz": "--centre",
    "start_from": "--from",
    "length": "--duration",
}
_ARGUMENT = re.compile(r"`([a-z][\w.]*)(?:=([^`]+))?`")


class CommandFormatter(logging.Formatter):
    """Formats a message for the terminal, given the flags that the running subcommand has."""

    flags: Collection[str] = ()

    def format(self, record: logging.LogRecord) -> str:
        return self.one_line(record.getMessage())

    def one_line(self, message: str) -> str:
        """Show each `argument` as its flag, and spell out what a terminal would obey, such as an escape code."""
        line = " ".join(_ARGUMENT.sub(self._as_flag, message).splitlines())
        return "".join(character if character.isprintable() else repr(character)[1:-1] for character in line)

    def _as_flag(self, argument: re.Match[str]) -> str:
        name, value = argument.groups()
        short = name.removeprefix("config.files.")
        candidates = ["--" + short.replace("_", "-"), _FLAGS.get(short)]
        flag = next((flag for flag in candidates if flag and flag in self.flags), None)
        if flag is None:
            return f"--{argument[0].strip('`')}" if name.startswith("config.") else argument[0]
        if value == "False":
            return flag.replace("--", "--no-")
        return flag if value in (None, "True") else f"{flag} {value}".replace('"', "").replace("'", "")
