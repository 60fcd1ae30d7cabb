"""Additive noise at a given signal-to-noise ratio. The SNR counts the whole sampled band."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, PRNGKeyArray

from drsn_jax._runtime.chunking import by_rows, row_keys
from drsn_jax.dsp.oscillators import cos_turns, sin_turns
from drsn_jax.dsp.power import power, unit_power
from drsn_jax.errors import InputError
from drsn_jax.plugins.registry import find

PAPER_NOISES = ("gaussian", "laplacian", "poisson", "cauchy")
SPIKE_RATE = 0.01
GEOMETRIC_CONSTANT = 1.781  # The exponential of Euler's constant.

USUAL_ALPHA = 1.5
LEAST_ALPHA = 0.5  # Below it, a spike's square overflows single precision.

# A user's noise: `sampler(key, shape)` draws it with JAX, at any scale. The shape is `(rows, time)`.
Sampler = Callable[[PRNGKeyArray, tuple[int, ...]], Array]
NoiseKind = str | Sampler | Mapping[Any, float]

_MAX_SPIKE_COUNT = 16


@dataclasses.dataclass(frozen=True)
class Noise:
    """A kind of real noise.

    Attributes:
        sample: Draws one value for each entry of its second argument, the signal's instantaneous power over its mean.
        nominal_power: The mean square of a draw or, if it has none, the power that stands for it. None if unknown.
        rescaled: Whether `add_noise` uses each row's own mean square instead.
        floor: The power of the Gaussian noise under it in a continuous recording.
    """

    sample: Callable[[PRNGKeyArray, Float[Array, "*shape"]], Float[Array, "*shape"]]
    nominal_power: float | None
    rescaled: bool = True
    floor: float = 0.0


def _gaussian(key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jax.random.normal(key, intensity.shape)


def _laplacian(key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jax.random.laplace(key, intensity.shape)


def _cauchy(key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    # The tangent of a uniform angle, as in `jax.random.cauchy`, whose `tan` is slow on a CPU.
    turns = (jax.random.uniform(key, intensity.shape) - 0.5 + 2**-24) / 2
    return sin_turns(turns) / cos_turns(turns)


def _poisson(key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Invert the distribution function, which is exact to float32 for peaks up to 300 times the mean power.

    `jax.random.poisson` loops, and draws differently in different versions.
    """
    rate = SPIKE_RATE * jax.lax.stop_gradient(intensity)
    left = jax.random.uniform(key, rate.shape)
    mass, count = jnp.exp(-rate), jnp.zeros_like(rate)
    for k in range(1, _MAX_SPIKE_COUNT + 1):
        left -= mass
        count += (left >= 0) & (mass * rate > 1e-9)  # Rounding must not carry a draw through the whole tail.
        mass *= rate / k
    return count


def _alpha_stable(alpha: float) -> Noise:
    """Symmetric alpha-stable noise, by the method of Chambers, Mallows and Stuck. Its level is the geometric SNR's."""

    def sample(key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        angle, chance = jax.random.uniform(key, (2, *intensity.shape)) + 2**-24  # Neither 0 nor 1.
        angle, exponential = jnp.pi * (angle - 0.5), -jnp.log(chance)
        cosine = jnp.abs(jnp.cos(angle))  # Rounding can carry the angle past a quarter turn.
        spread = (jnp.abs(jnp.cos((1 - alpha) * angle)) / exponential) ** ((1 - alpha) / alpha)
        return jnp.sin(alpha * angle) / cosine ** (1 / alpha) * spread

    return Noise(sample, 2 * GEOMETRIC_CONSTANT ** (2 / alpha - 1), rescaled=False)


NOISES = {
    "gaussian": Noise(_gaussian, 1.0),
    "laplacian": Noise(_laplacian, 2.0),
    "poisson": Noise(_poisson, SPIKE_RATE + SPIKE_RATE**2, floor=0.01),
    "cauchy": Noise(_cauchy, 2 * GEOMETRIC_CONSTANT),
    "cauchy_geometric": Noise(_cauchy, 2 * GEOMETRIC_CONSTANT, rescaled=False),
    "alpha_stable": _alpha_stable(USUAL_ALPHA),
}


def find_noise(name: str | Sampler) -> Noise:
    """One of `NOISES`, `alpha_stable_A` for another alpha `A`, or a user's sampler or its name."""
    if isinstance(name, str) and (match := re.fullmatch(r"alpha_stable_(\d+(\.\d+)?)", name)):
        if not LEAST_ALPHA <= float(match[1]) <= 2:
            raise InputError(f"Alpha-stable noise takes an alpha from {LEAST_ALPHA} to 2, not {match[1]}.")
        return _alpha_stable(float(match[1]))
    found = find(NOISES, name, "noise")
    return found if isinstance(found, Noise) else Noise(functools.partial(_sampled, found), None)


def _sampled(sampler: Sampler, key: PRNGKeyArray, intensity: Float[Array, "*shape"]) -> Array:
    shape = (math.prod(intensity.shape[:-1]), intensity.shape[-1])
    values = jnp.asarray(sampler(key, shape)) * 1.0
    if values.shape != shape:
        raise InputError(f"A noise's sampler was asked for the shape {shape}, and gave {values.shape}.")
    return values.reshape(intensity.shape)


def noise_shares(kind: NoiseKind) -> dict[Any, float]:
    """Each noise's share of the power in `kind`: a noise, names joined by `+`, or a mapping of noises to weights."""
    parts: list[Any] = kind.split("+") if isinstance(kind, str) else [kind]
    weights = dict(kind) if isinstance(kind, Mapping) else dict.fromkeys(parts, 1.0)
    for name in weights:
        find_noise(name)
    if not weights or not all(0 < weight < math.inf for weight in weights.values()):
        raise InputError(f"A mixture of noises needs weights above zero, not {weights}.")
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def add_noise(
    key: PRNGKeyArray,
    signal: Inexact[ArrayLike, "*batch time"],
    kind: NoiseKind,
    snr_db: Float[ArrayLike, "*#batch"],
    *,
    signal_power: Float[ArrayLike, "*#batch"] | None = None,
    where: Bool[Array, "*batch time"] | None = None,
) -> Inexact[Array, "*batch time"]:
    """Add noise whose own power, row by row, gives `snr_db` exactly.

    Cauchy noise has no variance, so the power is measured on the draw, and a Poisson draw with no spike stays clean.
    `cauchy_geometric` and `alpha_stable` are the exceptions: the geometric SNR fixes their scale, which for Cauchy
    noise is `P / (2 * 1.781 * scale**2)`.
    Complex signals get independent noise in I and Q, with half the power in each.

    Args:
        key: The source of randomness.
        signal: Real or complex rows.
        kind: A name in `NOISES`, `"alpha_stable_1.2"` for another alpha, your own `sampler(key, shape)`, or a
            mixture: `"gaussian+cauchy"`, or `{"gaussian": 3, "cauchy": 1}` by power.
        snr_db: One value, or one for each row. It may be traced.
        signal_power: The power that the SNR refers to; by default each row's mean square. Give it for zero-filled rows.
        where: Add noise, and measure its power, on these samples only.
    """
    signal = signal if isinstance(signal, np.ndarray) else jnp.asarray(signal)
    levels = [None if level is None else jnp.asarray(level)[..., None] for level in (snr_db, signal_power)]
    marks = None if where is None else jnp.atleast_1d(jnp.asarray(where))
    add = functools.partial(_add_by_row, tuple(noise_shares(kind).items()))
    return by_rows(add, (signal, *levels, marks), key, row_samples=signal.shape[-1])


@functools.partial(jax.jit, static_argnums=0)
def _add_by_row(
    shares: tuple[tuple[Any, float], ...], first_row: int, rows: tuple[Array, ...], key: PRNGKeyArray
) -> Inexact[Array, "row time"]:
    def add(key: PRNGKeyArray, signal: Array, snr_db: Array, signal_power: Array | None, where: Array | None) -> Array:
        return with_noise(key, signal[None], dict(shares), snr_db, signal_power=signal_power, where=where)[0]

    return jax.vmap(add)(row_keys(key, first_row, rows[0].shape[0]), *rows)


def with_noise(
    key: PRNGKeyArray,
    signal: Inexact[Array, "*batch time"] | np.ndarray,
    kind: NoiseKind,
    snr_db: Float[ArrayLike, "*#batch"],
    *,
    signal_power: Float[ArrayLike, "*#batch"] | None = None,
    where: Bool[Array, "*batch time"] | None = None,
) -> Inexact[Array, "*batch time"]:
    """`add_noise` as one draw from one key, for a chunk inside a compiled generator."""
    signal = jnp.asarray(signal) * 1.0
    reference = jnp.mean(power(signal), axis=-1) if signal_power is None else jnp.asarray(signal_power)
    intensity = power(signal) / jnp.where(reference > 0, reference, 1)[..., None]
    shares = noise_shares(kind)
    parts = [(find_noise(name), share) for name, share in shares.items()]
    noise = _mixture(key, parts, intensity, jnp.iscomplexobj(signal), where)
    if len(shares) > 1 and all(part.rescaled for part, _ in parts):
        noise = unit_power(noise, where)  # Finite draws are not quite orthogonal.
    return signal + (jnp.sqrt(reference) * 10 ** (-jnp.asarray(snr_db) / 20))[..., None] * noise


def stationary_noise(key: PRNGKeyArray, signal: Inexact[Array, " time"], kind: str) -> Inexact[Array, " time"]:
    """Noise of unit nominal power for a continuous recording of unit-power pulses. Nothing is rescaled by pulse."""
    intensity = jnp.where(signal == 0, 1, power(signal))  # Between pulses, spikes keep their mean rate.
    noises = [(find_noise(name), share) for name, share in noise_shares(kind).items()]
    parts = [(dataclasses.replace(noise, rescaled=not noise.nominal_power), share) for noise, share in noises]
    parts += [(Noise(_gaussian, 1.0, rescaled=False), share * noise.floor) for noise, share in parts if noise.floor]
    return _mixture(key, parts, intensity, jnp.iscomplexobj(signal))


def _mixture(
    key: PRNGKeyArray,
    parts: list[tuple[Noise, float]],
    intensity: Float[Array, "*batch time"],
    is_complex: bool,
    where: Array | None = None,
) -> Inexact[Array, "*batch time"]:
    """Independent noises, each at its share of the power."""
    draws = [
        math.sqrt(share) * _unit_noise(part_key, noise, intensity, is_complex, where)
        for part_key, (noise, share) in zip(jax.random.split(key, len(parts)), parts, strict=True)
    ]
    return sum(draws[1:], draws[0])


def _unit_noise(
    key: PRNGKeyArray, noise: Noise, intensity: Float[Array, "*batch time"], is_complex: bool, where: Array | None
) -> Inexact[Array, "*batch time"]:
    def draw(key: PRNGKeyArray) -> Float[Array, "*batch time"]:
        values = noise.sample(key, intensity)
        values = values if is_complex else values.real
        values = values if where is None else values * where
        return unit_power(values, where) if noise.rescaled else values / math.sqrt(noise.nominal_power or 1)

    if not is_complex:
        return draw(key)
    first, second = map(draw, jax.random.split(key))
    both = first if jnp.iscomplexobj(first) else jax.lax.complex(first, second)  # A user's sampler may give I and Q.
    return unit_power(both, where) if noise.rescaled else both / math.sqrt(2)
