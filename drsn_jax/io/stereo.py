"""Two real channels that may be I and Q, or one real signal twice."""

import dataclasses

import numpy as np
from jaxtyping import Complex

from drsn_jax.errors import InputError
from drsn_jax.io.interleaved import InterleavedFile
from drsn_jax.io.recording import Recording

# The test reads this many stretches, spread over the file.
_STRETCHES, _STRETCH_SAMPLES = 64, 2**14
_COPY_CORRELATION = 0.99
_FFT_SIZE = 512
_LEAST_WEIGHT = 0.01  # Of a frame of noise alone.
# A frequency holds a signal if it has twice the power of the quietest fifth of them.
_FLOOR_QUANTILE, _OVER_FLOOR = 0.2, 2.0
# A real signal has an impropriety of 1. Among I/Q signals off zero frequency, 2-FSK with steady tones reaches 0.5.
_REAL_IMPROPRIETY = 0.75
# A signal is at baseband if the frequencies next to zero have this share of its typical power density.
_BASEBAND_LEVEL = 0.25


def carry_one_real_signal(recording: Recording) -> bool:
    """True if the two channels are copies of one another, or hold one signal on a carrier, each with its own noise."""
    starts = range(0, recording.length, max(recording.length // _STRETCHES, _STRETCH_SAMPLES))
    left, right = np.hstack([recording.read(start, start + _STRETCH_SAMPLES) for start in starts]).astype(float)
    iq = left + 1j * right
    mean = iq.mean()
    iq -= mean
    is_copy = iq.real @ iq.imag > _COPY_CORRELATION * np.linalg.norm(iq.real) * np.linalg.norm(iq.imag)
    return bool(is_copy) or (len(iq) >= _FFT_SIZE and _is_real_passband(iq, abs(mean) ** 2))


def _is_real_passband(iq: Complex[np.ndarray, " time"], dc_power: float) -> bool:
    """True if what stands above the noise is one real signal, with nothing at zero frequency.

    Taken as I/Q, a real signal is improper: its spectrum at -f mirrors that at f, so their product has a mean
    (Schreier and Scharf, 2010). True I/Q is so only for BPSK, OOK or AM exactly at zero frequency, and those have
    their power or their carrier there.
    """
    frames = iq[: len(iq) - len(iq) % _FFT_SIZE].reshape(-1, _FFT_SIZE)
    window = np.hanning(_FFT_SIZE)
    spectra = np.fft.fft(frames * (window / np.linalg.norm(window)), norm="ortho")
    upper, lower = spectra[:, 1 : _FFT_SIZE // 2], spectra[:, : _FFT_SIZE // 2 : -1]
    powers = np.abs(upper) ** 2 + np.abs(lower) ** 2
    # Frames count more up to 3 dB above the median one, or a short burst would drown in the noise around it.
    levels = powers.mean(axis=1)
    weights = np.clip(levels / (np.median(levels) or 1) - 1, _LEAST_WEIGHT, 1)
    weights /= weights.sum()
    power = weights @ powers
    floor = np.quantile(power, _FLOOR_QUANTILE)
    signal = np.where(power > _OVER_FLOOR * floor, power - floor, 0)
    mirrored = 2 * (weights @ (upper * lower))[signal > 0].sum()
    total = signal.sum()
    is_passband = dc_power < total and signal[:2].mean() < _BASEBAND_LEVEL * (signal @ signal) / total
    return bool(is_passband and abs(mirrored) > _REAL_IMPROPRIETY * total)


def as_iq(recording: Recording) -> Recording:
    """One complex channel, with the first real channel as I and the second as Q."""
    if recording.channels != 2:
        raise InputError(f"I and Q need two channels, and {recording.name} has {recording.channels}; leave out `iq`.")

    def joined(start: int, stop: int) -> np.ndarray:
        return np.ascontiguousarray(recording.read(start, stop).T).view(np.complex64).T

    stored = recording.fetch
    return dataclasses.replace(
        recording,
        reading=f"{recording.reading}, its two channels taken as I and Q",
        fetch=dataclasses.replace(stored, encoding=dataclasses.replace(stored.encoding, is_complex=True, channels=1))
        if isinstance(stored, InterleavedFile)
        else joined,
        channels=1,
        is_complex=True,
        may_be_iq=False,
    )
