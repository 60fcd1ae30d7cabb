"""The flags that say how to read a recording, and which part of it."""

import argparse
import logging
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax.errors import InputError

if TYPE_CHECKING:
    from drsn_jax.io.recording import Recording

FILE_HELP = "SigMF, WAV, raw I/Q, .npy, .npz, MAT, HDF5 or CSV"

_PREFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_PAST_ANY_END = 1e30  # Keeps an absurd time finite, so that it is refused as any other past the end.


def hertz(text: str) -> float:
    """A frequency such as 2.4e6, 2.4M or 2.4MHz."""
    found = re.fullmatch(r"(.+?)([kKMG]?)(?:[Hh]z)?", text.strip())
    if not found or not math.isfinite(value := float(found[1]) * _PREFIXES[found[2]]):
        raise ValueError(text)
    return value


def band(text: str) -> tuple[float, float]:
    low, high = re.split("[:,]", text)
    return hertz(low), hertz(high)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    hints = parser.add_argument_group("what the file does not say")
    hints.add_argument("--sample-type", help="of a raw file: cu8, cs8, cs16, cf32, or real, such as s16 or f32")
    hints.add_argument("--sample-rate", "--sample-rate-hz", type=hertz, help="in Hz, such as 2.4e6 or 2.4M")
    hints.add_argument("--centre", "--center", type=hertz, help="the frequency that the receiver was tuned to, in Hz")
    hints.add_argument("--variable", help="the array or column to read, or a pattern such as 'X*_time'")
    hints.add_argument("--iq", action=argparse.BooleanOptionalAction, help="whether two channels are I and Q")
    part = parser.add_argument_group("a part of the recording")
    part.add_argument("--channel", type=int, help="counted from 0")
    part.add_argument(
        "--start", help="in seconds (0.5, 20ms), or in samples (4000samples, or 4000 if the rate is unknown)"
    )
    part.add_argument("--duration", help="likewise")
    part.add_argument("--band", type=band, metavar="LOW:HIGH", help="in Hz, such as 433.8M:434M or --band=-20k:20k")


def open_recording(options: argparse.Namespace, path: Path) -> tuple["Recording", "Recording"]:
    """The whole recording and the part that was asked for. It says how the file was read."""
    from drsn_jax.io.formats import read_recording

    whole = read_recording(
        path,
        sample_type=options.sample_type,
        sample_rate_hz=options.sample_rate,
        centre_frequency_hz=options.centre,
        variable=options.variable,
        iq=options.iq,
    )
    part = select_part(options, whole)
    logging.getLogger("drsn_jax").info("Read %s.", whole)
    return whole, part


def select_part(options: argparse.Namespace, whole: "Recording") -> "Recording":
    """The part that `--channel`, `--start`, `--duration` and `--band` ask for."""
    from drsn_jax.io.selection import select

    start, length = (
        None if text is None else _samples(text, whole.sample_rate_hz) for text in (options.start, options.duration)
    )
    if start and whole.captures and whole.sample_rate_hz and "samples" not in options.start:
        start = whole.sample_at(min(start, whole.stream_index(whole.length)))  # Time runs on while samples are lost.
    return select(whole, channel=options.channel, start=start or 0, length=length, band=options.band)


def _samples(text: str, rate: float | None) -> int:
    """A time such as 0.5, 20ms or 4000samples, in samples."""
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?) ?(samples|[num]?s|)", text.strip())
    if not found:
        raise InputError(f"{text!r} is not a time; write it as 0.5, 20ms or 4000samples.")
    value, unit = min(float(found[1]), _PAST_ANY_END), found[2]
    if unit == "samples" or (not unit and not rate and value.is_integer()):
        return round(value)
    if not rate:
        raise InputError(f"{text} needs the sample rate; pass --sample-rate, or count in samples.")
    return round(min(value * _PREFIXES[unit[:-1]] * rate, _PAST_ANY_END))
