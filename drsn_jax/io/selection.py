"""A part of a recording: one channel, a span of time, a band. Nothing is read until the part is."""

import dataclasses
import math

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.recording import Recording

MAX_DECIMATION = 4096

_FILTER_REACH = 24  # In output samples, on each side.
_FILLED_SHARE = 0.8  # The rest leaves room for the filter's skirts.
_READ_SAMPLES = 2**21
_KAISER_BETA = 7  # About 70 dB of stopband.
_HIGHEST_CUTOFF = 0.999  # Of the Nyquist frequency, which firwin refuses.


def select(
    recording: Recording,
    *,
    channel: int | None = None,
    start: int = 0,
    length: int | None = None,
    band: tuple[float, float] | None = None,
) -> Recording:
    """Choose a part. Its annotations, and signals found in it, keep their places and frequencies in the whole.

    Args:
        channel: Counted from 0.
        start, length: In samples.
        band: Its edges in hertz, on the air if the centre frequency is known; in cycles per sample if the rate is not.
            The band is moved to complex baseband and decimated.
    """
    if channel is not None and not 0 <= channel < recording.channels:
        raise InputError(f"{recording.name} has channels 0 to {recording.channels - 1}, not {channel}.")
    if not 0 <= start < recording.length or (length is not None and length < 1):
        raise InputError(f"{recording.name} has {recording.length:,} samples; the part asked for holds none of them.")
    rows = slice(None) if channel is None else slice(channel, channel + 1)
    length = min(length or recording.length, recording.length - start)
    if length == recording.length and (channel is None or recording.channels == 1) and band is None:
        return recording
    span = recording.in_file(start), recording.in_file(start + length)
    part = dataclasses.replace(
        recording,
        fetch=lambda first, last: recording.fetch(start + first, start + last)[rows],
        channels=recording.channels if channel is None else 1,
        length=length,
        annotations=tuple(each for each in recording.annotations if each.start < span[1] and each.stop > span[0]),
        channel_names=recording.channel_names[rows],
        first_channel=recording.first_channel + (channel or 0),
        first_sample=span[0],
        is_part=True,
    )
    return part if band is None else _band(part, *band)


def _band(recording: Recording, low: float, high: float) -> Recording:
    """Mix the band down to zero, low-pass filter it and decimate it."""
    import scipy.signal

    rate, centre = recording.sample_rate_hz or 1.0, recording.centre_hz
    lowest, highest = centre - rate / 2 * recording.is_complex, centre + rate / 2
    if not lowest <= low < high <= highest:
        unit = "Hz" if recording.sample_rate_hz else "cycles per sample, as its rate is unknown"
        raise InputError(f"{recording.name} covers {lowest:.10g} to {highest:.10g} {unit}; choose a band inside that.")
    width, shift = (high - low) / rate, ((low + high) / 2 - centre) / rate
    if width * (MAX_DECIMATION + 1) <= _FILLED_SHARE:
        raise InputError(
            f"A band of {high - low:g} is too narrow for this recording; use {rate / MAX_DECIMATION:g} or more."
        )
    step = max(math.floor(_FILLED_SHARE / width), 1)
    reach = _FILTER_REACH * step
    taps = scipy.signal.firwin(2 * reach + 1, min(width, _HIGHEST_CUTOFF), window=("kaiser", _KAISER_BETA))
    taps = taps.astype(np.float32)

    def chunk(start: int, stop: int) -> np.ndarray:
        first, last = start * step - reach, (stop - 1) * step + reach + 1
        block = np.pad(recording.read(first, last), ((0, 0), (max(-first, 0), max(last - recording.length, 0))))
        mixed = block * np.exp(-2j * np.pi * (shift * np.arange(first, last) % 1).astype(np.float32))
        return scipy.signal.oaconvolve(mixed, taps[None], "valid", axes=1)[:, ::step].copy()

    def fetch(start: int, stop: int) -> np.ndarray:
        size = _READ_SAMPLES // step
        return np.hstack([chunk(first, min(first + size, stop)) for first in range(start, stop, size)])

    return dataclasses.replace(
        recording,
        fetch=fetch,
        length=math.ceil(recording.length / step),
        is_complex=True,
        file_is_real=recording.file_is_real or not recording.is_complex,
        sample_rate_hz=recording.sample_rate_hz and rate / step,
        centre_frequency_hz=(low + high) / 2 if recording.sample_rate_hz else None,
        decimation=recording.decimation * step,
        passband=width * step,
        shift=recording.shift + shift / recording.decimation,
    )
