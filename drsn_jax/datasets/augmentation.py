"""Data augmentation: random shifts, phases, echoes and noise, none of which changes a signal's class."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Inexact, PRNGKeyArray

from drsn_jax.dsp.oscillators import phasor

Signal = Inexact[np.ndarray, " time"]

LARGEST_SHIFT = 1 / 32  # Of a row.
LARGEST_TRIM, LARGEST_MARGIN = 0.1, 0.5  # At each end, in lengths of the signal.
STRONGEST_ECHO, LONGEST_ECHO = 0.25, 4  # Its amplitude, and its delay in samples.
LARGEST_DRIFT_TURNS = 0.25  # Of the carrier's phase, between the signal's middle and its ends.
ADDED_SNR_DB = (0.0, 35.0)  # Of the example, with its own noise, over the noise that is added.


@jax.jit
def augmented(key: PRNGKeyArray, signals: Inexact[Array, "row time"], shift: bool = True) -> Inexact[Array, "row time"]:
    """Shift each row a little in time, and turn a complex one by a random phase."""
    shift_key, phase_key = jax.random.split(key)
    most = int(LARGEST_SHIFT * signals.shape[1])
    shifted = jax.vmap(jnp.roll)(signals, jax.random.randint(shift_key, (len(signals),), -most, most + 1) * shift)
    return shifted * phasor(jax.random.uniform(phase_key, (len(signals), 1))) if jnp.iscomplexobj(signals) else shifted


def with_random_channel(rng: np.random.Generator, signal: Signal, lengths: tuple[int, int]) -> Signal:
    """`signal` with another cut, an echo, a drifting phase and more noise. Its length stays within `lengths`.

    Small changes are the likeliest. This is in NumPy, since each copy has a length of its own.
    """
    shortest, longest = lengths
    first, last = (min(LARGEST_TRIM * len(signal), (len(signal) - shortest) / 2) * rng.random(2) ** 2).astype(int)
    x = signal[first : len(signal) - last].astype(np.result_type(signal, float))
    x = x + STRONGEST_ECHO * rng.uniform(-1, 1) ** 3 * np.roll(x, rng.integers(LONGEST_ECHO) + 1)
    if np.iscomplexobj(x):
        turns = rng.random() + LARGEST_DRIFT_TURNS * rng.uniform(-1, 1) * np.linspace(-1, 1, len(x)) ** 2
        x = x * np.exp(2j * np.pi * turns)
    else:
        # A real carrier's phase changes with a delay, and whole samples alone may give only a few phases.
        delay = np.exp(-2j * np.pi * np.fft.rfftfreq(len(x)) * rng.random())
        x = np.fft.irfft(np.fft.rfft(x - x.mean()) * delay, len(x))
    x = x / (np.sqrt(np.mean(np.abs(x) ** 2)) or 1)
    x = np.pad(x, (min(LARGEST_MARGIN * len(x), (longest - len(x)) / 2) * rng.random(2) ** 3).astype(int))
    noise = rng.normal(size=(len(x), 2)) @ (np.array([1, 1j]) / np.sqrt(2) if np.iscomplexobj(x) else [1, 0])
    return x + noise * 10 ** (-rng.uniform(*ADDED_SNR_DB) / 20)
