"""`drsn classify`: its flags, and the round of its inputs."""

import argparse
import contextlib
import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.cli.reading import FILE_HELP, add_reading_arguments
from drsn_jax.errors import InputError
from drsn_jax.io.outputs import refuse_existing, refuse_input

if TYPE_CHECKING:
    from drsn_jax.cli.classifying import Classifying

_FOR_ONE_INPUT = ("sigmf", "html", "figure")
_FOR_RECORDINGS = ("sample_type", "centre", "iq", "channel", "start", "duration", "band", *_FOR_ONE_INPUT)
_log = logging.getLogger("drsn_jax")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        metavar="FILE",
        nargs="+",
        type=Path,
        help=f"{FILE_HELP}; a folder of them; a pipe, or - for standard input",
    )
    parser.add_argument("--model", help=f"{shared.MODEL_HELP} (default: general)")
    parser.add_argument("--pulses", action="store_true", help="each row of the file is one pulse, already cut")
    parser.add_argument("--classes", type=shared.names, help="choose among these only, such as lfm,nlfm")
    parser.add_argument(
        "--fit", action=argparse.BooleanOptionalAction, default=True, help="--no-fit names by the network alone, sooner"
    )
    add_reading_arguments(parser)
    shown = parser.add_argument_group("what to show")
    shown.add_argument("--by", choices=["signal", "emitter"], help="a row for each signal, or for each emitter")
    shown.add_argument("--label", type=shared.names, help="only these labels or families, such as ook,fsk")
    shown.add_argument("--min-confidence", type=_share, default=0.0, help="only names this sure, such as 0.9 or 90%%")
    outputs = parser.add_argument_group("outputs")
    printed = outputs.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print a JSON list instead of the table")
    printed.add_argument("--jsonl", action="store_true", help="print a JSON object a line, as each signal ends")
    outputs.add_argument("--csv", type=Path, help="write the table with every measurement and probability")
    outputs.add_argument("--sigmf", type=_sigmf_path, help="write a new NAME.sigmf-meta with these annotations added")
    outputs.add_argument("--html", type=Path, help="write a page to explore the spectrogram, emitters and evidence")
    outputs.add_argument("--figure", type=shared.figure_path, help="write the boxed spectrogram as .png, .svg or .pdf")
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    from drsn_jax.io.live import is_live

    paths = list(dict.fromkeys(file for path in options.inputs for file in _files_in(path, options.sample_type)))
    has_pipe = any(map(is_live, paths))
    _refuse_clashing_flags(options, len(paths), has_pipe)
    outputs = [options.csv, options.html, options.figure, options.sigmf]
    outputs += [options.sigmf.with_suffix(".sigmf-data")] if options.sigmf else []
    refuse_input([source for path in paths for source in _sources(path)], *outputs)
    refuse_existing(*outputs, overwrite=options.overwrite)
    if has_pipe:
        _classify_pipe(options, paths[0])
    else:
        _classify_files(options, paths)


def _classify_pipe(options: argparse.Namespace, path: Path) -> None:
    from drsn_jax.io.live import open_live

    # A radio does not wait, so its samples are buffered while JAX loads.
    facts = {"sample_rate_hz": options.sample_rate, "centre_frequency_hz": options.centre}
    live = open_live(path, sample_type=options.sample_type, **facts)
    with _on_first_interrupt(live.pipe.interrupt):
        classifying = _start(options, inputs=1)
        classifying.add_pipe(path, live)
    classifying.finish()


def _classify_files(options: argparse.Namespace, paths: Sequence[Path]) -> None:
    """A file that cannot be read gets a line, and the others go on."""
    classifying, failures = _start(options, len(paths)), 0
    for path in paths:
        try:
            if path.is_dir():
                raise InputError(f"{path} holds no recordings; for raw files of another suffix, pass `sample_type`.")
            classifying.add_file(path)
        except (InputError, OSError) as error:
            if len(paths) == 1 or isinstance(error, BrokenPipeError):
                raise
            _log.error("Skipped: %s", error if str(path) in str(error) else f"{path}: {error}")
            failures += 1
    if failures < len(paths):
        classifying.finish()
    if failures:
        raise InputError(f"{failures:,} of {len(paths):,} files could not be classified; each has a line above.")


def _start(options: argparse.Namespace, inputs: int) -> "Classifying":
    start_jax()
    from drsn_jax.cli.classifying import Classifying

    return Classifying(options, has_several_inputs=inputs > 1)


@contextlib.contextmanager
def _on_first_interrupt(action: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C calls `action`, and a second one interrupts as usual."""

    def handle(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, usual)
        action()

    usual = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _files_in(path: Path, sample_type: str | None) -> list[Path]:
    """A folder's recordings, at any depth, in order of their names; or else the path itself.

    With a sample type, every file is a recording.
    """
    from drsn_jax.io.formats import holds_samples, is_companion

    if not path.is_dir():
        return [path]
    visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
    files = sorted(file for file in visible if file.is_file() and not is_companion(file))
    return [file for file in files if sample_type or holds_samples(file)] or [path]


def _sources(path: Path) -> Sequence[Path]:
    from drsn_jax.io.formats import source_files

    try:
        return source_files(path)
    except (InputError, OSError):  # It is reported when its turn comes.
        return [path]


def _refuse_clashing_flags(options: argparse.Namespace, inputs: int, has_pipe: bool) -> None:
    def given(*names: str) -> str | None:
        return next((f"`{name}`" for name in names if getattr(options, name) is not None), None)

    if options.pulses and (flag := given(*_FOR_RECORDINGS) or (options.by == "emitter" and "--by emitter")):
        raise InputError(f"{flag} is for whole recordings; leave out either it or --pulses.")
    if inputs > 1 and has_pipe:
        raise InputError("A pipe may never end, so it must be the only input.")
    if inputs > 1 and (flag := given(*_FOR_ONE_INPUT)):
        raise InputError(f"{flag} shows one recording, and there are {inputs:,}; name one of them.")
    if has_pipe and (flag := given("sigmf", "variable", "iq") or (options.pulses and "--pulses")):
        raise InputError(f"{flag} needs a file, not a pipe; save the samples first.")


def _share(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a share; write it as 0.9 or 90%")
    return value


def _sigmf_path(text: str) -> Path:
    return Path(text if text.endswith(".sigmf-meta") else f"{text}.sigmf-meta")
