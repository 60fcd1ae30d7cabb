"""Annotated recordings: a train of known pulses in stationary noise, or a crowded scene."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Inexact, PRNGKeyArray

from drsn_jax._runtime.fft_jit import jit_with_ffts
from drsn_jax.errors import InputError
from drsn_jax.io.recording import Annotation, Recording
from drsn_jax.signals.captures import Captures
from drsn_jax.signals.channel import carrier_offset
from drsn_jax.signals.family import Family, draw_labelled, signal_shape
from drsn_jax.signals.noise import noise_shares, stationary_noise
from drsn_jax.signals.scenes import Scene
from drsn_jax.signals.taxonomy import UNKNOWN

MAX_INTERVAL = 2**24
SCENE_RATE_HZ = 1e6
CAPTURE_SAMPLES = 1024  # A regular train needs signals of one length.

_SAMPLES_AT_ONCE = 2**19


def generate_recording(
    key: PRNGKeyArray, family: Family, *, count: int, noise: str = "gaussian", snr_db: float = 10.0, interval: int = 0
) -> Recording:
    """A regular train of `count` signals of each class in turn, with annotations. Samples are made when read.

    Each signal sits in the middle of its `interval` samples, by default four lengths. The noise has unit power.
    """
    noise_shares(noise)
    if isinstance(family, Captures):
        named = tuple(name for name in family.classes if name != UNKNOWN)
        if not named:
            raise InputError("A recording needs a class other than unknown; choose one.")
        family = Captures(shortest=CAPTURE_SAMPLES, length=CAPTURE_SAMPLES, classes=named)
    signal = signal_shape(family)
    interval = interval or 4 * signal.size
    if not signal.size <= interval <= MAX_INTERVAL:
        raise InputError(f"The interval must be from {signal.size} samples, one signal's length, to {MAX_INTERVAL}.")
    pulses, lead = count * len(family.classes), (interval - signal.size) // 2
    per_part = min(max(_SAMPLES_AT_ONCE // interval, 1), pulses)
    size = per_part * interval

    @functools.lru_cache(maxsize=4)
    def part(index: int) -> np.ndarray:
        labels = (index * per_part + np.arange(per_part)) % len(family.classes)
        return np.asarray(_part(jax.random.fold_in(key, index), labels, snr_db, family, noise, interval))

    def fetch(start: int, stop: int) -> np.ndarray:
        parts = range(start // size, (stop - 1) // size + 1)
        return np.concatenate([part(k)[max(start - k * size, 0) : stop - k * size] for k in parts])[None]

    annotations = tuple(
        Annotation(k * interval + lead, k * interval + lead + signal.size, family.classes[k % len(family.classes)])
        for k in range(pulses)
    )
    return Recording(
        "the generated recording",
        f"signals at {snr_db:g} dB in {noise} noise",
        fetch,
        channels=1,
        length=pulses * interval,
        is_complex=jnp.iscomplexobj(signal),
        sample_rate_hz=family.sample_rate_hz,
        annotations=annotations,
    )


def scene_recording(scene: Scene) -> Recording:
    """A scene, with each emission's time and band. SigMF states bands in hertz, so it gets a nominal rate."""
    annotations = tuple(
        Annotation(start, stop, label, (centre - width / 2, centre + width / 2))
        for start, stop, label, centre, width, *_ in scene.emissions
    )
    recording = Recording.of(np.asarray(scene.samples), SCENE_RATE_HZ, "the generated scene")
    return dataclasses.replace(recording, annotations=annotations)


@jit_with_ffts(static_argnames=("family", "noise", "interval"))
def _part(
    key: PRNGKeyArray, labels: Array, snr_db: float, family: Family, noise: str, interval: int
) -> Inexact[Array, " time"]:
    signal_key, noise_key = jax.random.split(key)
    signals = draw_labelled(signal_key, family, labels)
    if isinstance(family, Captures):
        carriers = jax.random.uniform(jax.random.fold_in(key, 2), labels.shape, minval=-0.09, maxval=0.09)
        signals = jax.vmap(carrier_offset)(signals, carriers)
    spare = interval - signals.shape[1]
    clean = jnp.pad(signals, ((0, 0), (spare // 2, spare - spare // 2))).ravel()
    return clean * 10 ** (snr_db / 20) + stationary_noise(noise_key, clean, noise)
