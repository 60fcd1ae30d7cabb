"""Choosing the subcommand, and turning mistakes into one line."""

import argparse
import importlib
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from drsn_jax._runtime.startup import rare_garbage_collection
from drsn_jax.cli.messages import CommandFormatter
from drsn_jax.errors import InputError
from drsn_jax.plugins.registry import import_file

COMMANDS = {
    "train": "train, test and report, from a config or your own labelled signals",
    "sweep": "measure accuracy against SNR, for each noise",
    "compare": "set methods side by side, over seeds",
    "thresholds": "show what a trained model's thresholds do",
    "reproduce": "train and report the papers' tables and figures",
    "generate": "write a labelled data set, or a recording with known pulses",
    "denoise": "remove noise from a file",
    "classify": "find and name the pulses in a file",
    "export": "write a model as StableHLO or ONNX",
}
_IMPORT_HELP = "run this Python file first, so that its networks, thresholds, noises and waveforms can be named"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help.")


def run_as_process() -> NoReturn:
    """`main`, with Ctrl-C also handled where Python would print it and go on: in JAX's callbacks and on the way out."""

    def interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = interrupt_again
    with rare_garbage_collection():
        status = main()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for a user's mistake, 1 for the system's, 130 for Ctrl-C."""
    log, handler = logging.getLogger("drsn_jax"), logging.StreamHandler()
    formatter = CommandFormatter()
    handler.setFormatter(formatter)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    for library in ("absl", "asyncio"):  # What they log of a failure reaches us as an exception too.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    try:
        options = _parse(list(sys.argv[1:] if arguments is None else arguments))
        formatter.flags = re.findall(r"--[\w-]+", options.usage())
        options.run(options)
    except BrokenPipeError:  # As after `| head`. Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError, MemoryError) as error:
        print("drsn:", formatter.one_line(str(error)) or "out of memory", file=sys.stderr)
        wrong_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | FileExistsError | PermissionError
        return 2 if isinstance(error, InputError | wrong_path) else 1
    except KeyboardInterrupt:
        print("drsn: interrupted; any training resumes with the same command.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="drsn", description="Recognise radar pulses and radio modulations in noise.")
    own_code = _Parser(prog="drsn", add_help=False, allow_abbrev=False)
    for each in (parser, own_code):
        each.add_argument("--import", dest="imports", metavar="FILE", type=Path, action="append", help=_IMPORT_HELP)
    given, arguments = own_code.parse_known_args(arguments)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    if arguments and arguments[0].startswith("--") and arguments[0] != "--help":
        arguments.insert(0, "train")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module = importlib.import_module(f"drsn_jax.cli.{name}")
        module.add_arguments(command)
        command.set_defaults(run=module.run, usage=command.format_usage)
    arguments, overrides = _split_overrides(arguments or ["--help"])
    options = parser.parse_args(arguments)
    if overrides and "overrides" not in options:
        parser.error("only train takes --config.KEY")
    options.overrides = overrides
    for file in given.imports or ():
        import_file(file)
    return options


def _split_overrides(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """Take out each `--config.KEY=VALUE` and `--config.KEY VALUE`; a bare `--config.KEY` means true."""
    others, overrides = [], {}
    while arguments:
        argument = arguments.pop(0)
        if not argument.startswith("--config."):
            others.append(argument)
            continue
        key, equals, value = argument.removeprefix("--config.").partition("=")
        if not equals:
            value = arguments.pop(0) if arguments and not arguments[0].startswith("--") else "true"
        overrides[key] = value
    return others, overrides
