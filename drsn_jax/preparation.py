"""From signals as a user has them to a network's input. Training, classifying and export all use this one path."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from drsn_jax.errors import look_up
from drsn_jax.signals.oscillators import power, unit_power
from drsn_jax.wavelets import denoise

Signals = Inexact[Array, "*batch time"]


def _by_geometric_mean(x: Signals) -> Signals:
    """Like dividing by the median magnitude, this ignores spikes, and it needs no sort."""
    x = unit_power(x)
    # The floor keeps zero fill and coarse quantisation from pulling the level to nothing.
    return x * jnp.exp(-jnp.mean(jnp.log(power(x) + 1e-8), axis=-1, keepdims=True) / 2)


LEVELS = {"rms": unit_power, "geometric": _by_geometric_mean, "peak": lambda x: x}


@dataclasses.dataclass(frozen=True)
class Preparation:
    """Remove each row's level and offset, so that volts and ADC counts look the same, and split I from Q.

    Attributes:
        centre: Subtract the mean. Leave it off for baseband signals, whose mean is their carrier.
        level: What is scaled to one: the `rms`, the `geometric` mean magnitude or the `peak`.
    """

    centre: bool = True
    level: str = "rms"

    def __call__(self, signals: Signals) -> Float[Array, "*batch time channel"]:
        x = _by_peak(signals)  # First, so that no square overflows or vanishes.
        if self.centre:
            x = _by_peak(x - x.mean(axis=-1, keepdims=True))
        x = look_up(LEVELS, self.level, "level")(self.clean(x))
        return jnp.stack([x.real, x.imag], axis=-1) if jnp.iscomplexobj(x) else x[..., None]

    def clean(self, x: Signals) -> Signals:
        """A subclass's own step, before the level is set."""
        return x


@dataclasses.dataclass(frozen=True)
class WaveletPreparation(Preparation):
    """Denoise each row first. The settings are those of `wavelets.denoise`."""

    wavelet: str = "db9"
    levels: int = 7
    rule: str = "sure"
    threshold: str = "soft"
    method: str = "levels"

    def clean(self, x: Signals) -> Signals:
        return denoise(x, self.wavelet, self.levels, rule=self.rule, threshold=self.threshold, method=self.method)


def _by_peak(x: Signals) -> Signals:
    size = jnp.maximum(jnp.abs(x.real), jnp.abs(x.imag)) if jnp.iscomplexobj(x) else jnp.abs(x)
    peak = size.max(axis=-1, keepdims=True)
    return x / jnp.where(peak > 0, peak, 1)


PREPARATIONS: dict[str, type[Preparation]] = {"rows": Preparation, "wavelet": WaveletPreparation}
