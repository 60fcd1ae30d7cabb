"""Taking out of a segment what is neither signal nor steady noise: its scale, its DC offset and its spikes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Inexact

Samples = Inexact[np.ndarray, " time"]

# A sample's power over the geometric mean around it, for real and for complex samples. Gaussian noise hardly reaches
# the level of a spike. Noise that does so in more than `_IMPULSIVE_SHARE` of its samples gets the firm limit.
_SPIKE_LEVELS, _GENTLE_LIMITS, _FIRM_LIMITS = (80.0, 24.0), (160.0, 64.0), (9.0, 4.0)
_IMPULSIVE_SHARE = 0.0015
_SHORT_BLOCK, _BLOCK, _LONG_BLOCK = 8, 64, 2048  # Samples. A pulse of 16 fills at least one short block.
_CLEAR_RISE_SIGMAS = 5.5
_RISE = 1.2  # In nats, for a block to count as a pulse.
# In impulsive noise, a pulse raises the limit little until it is strong, or the spikes inside would bury it.
_EASED_RISE, _FULL_RISE = 2.6, 5.5
_SHORT_RISE = 3.7  # Or 16 dB. Bursts of interference a few samples long are mostly weaker.
_OFFSET_BLOCK, _OFFSET_BLOCKS = 256, 200
_COARSEST_STEPS = 256  # A converter whose peak is more steps than this leaves no rounding that matters.


class Conditioned(NamedTuple):
    """`samples` times `scale` is in the file's units.

    Attributes:
        rails: The lowest and the highest value, in the file's units.
        rounding_power: Of a coarse converter. Noise of less than a step comes as lone ticks, which this level hides.
        is_impulsive: Whether the noise had so many spikes that signals were limited too.
    """

    samples: Samples
    scale: float
    rails: tuple[float, float]
    rounding_power: float
    is_impulsive: bool


def power(x: Inexact[np.ndarray, "*shape"], out: np.ndarray | None = None) -> Float[np.ndarray, "*shape"]:
    """Each value's squared magnitude."""
    magnitude = np.abs(x, out=out)
    return np.square(magnitude, out=magnitude)


def block_means(x: Inexact[np.ndarray, " time"], size: int) -> Inexact[np.ndarray, " block"]:
    """Of the whole blocks. A product is ten times as fast as `mean` along a short axis."""
    return x[: len(x) - len(x) % size].reshape(-1, size) @ np.full(size, 1 / size, x.dtype)


def quantile(values: Float[np.ndarray, " value"], share: float) -> float:
    """The nearest rank, without the overhead of `np.quantile`."""
    return float(np.sort(values)[int(share * (len(values) - 1) + 0.5)])


def condition(raw: Samples) -> Conditioned:
    values = np.ascontiguousarray(raw).view(np.float32)
    rails = float(values.min()), float(values.max())
    peak = max(rails[1], -rails[0]) or 1.0
    x = (values / np.float32(peak)).view(raw.dtype)  # Squares then neither overflow nor vanish.
    rounding_power = _rounding_power(x)
    x -= dc_offset(x)
    if is_impulsive := _limit_spikes(x, rounding_power):
        x -= dc_offset(x)  # Spikes of one sign were part of the mean.
    return Conditioned(x, peak, rails, rounding_power, is_impulsive)


def dc_offset(x: Samples) -> complex:
    """The median of the means of quiet blocks, which neither spikes nor bursts move far."""
    size = min(len(x), _OFFSET_BLOCK)
    blocks = x[: len(x) - len(x) % size].reshape(-1, size)[:: len(x) // (size * _OFFSET_BLOCKS) + 1]
    means = block_means(blocks.ravel(), size)
    spreads = np.sqrt(block_means(power(blocks - means[:, None]).ravel(), size))
    spread = quantile(spreads, 0.3)
    means = means[spreads <= 2 * spread]  # A signal that clips takes the offset away.
    usual, smallest = _median(means), _median(means[np.argsort(np.abs(means))[: len(means) // 10 + 1]])
    # Pulses at zero frequency may fill most of the time. The level between them is then the one nearer to zero.
    return smallest if abs(usual - smallest) > 2 * spread else usual


def clipped_share(raw: Samples, rails: tuple[float, float]) -> float:
    """Of the values of I and Q, those that lie on the converter's lowest or highest level."""
    values = np.ascontiguousarray(raw[:: len(raw) // 1024 | 1]).view(np.float32)
    return np.count_nonzero((values <= rails[0]) | (values >= rails[1])) / max(len(values), 64)


def _median(values: Samples) -> complex:
    real = quantile(values.real, 0.5)
    return complex(real, quantile(values.imag, 0.5)) if np.iscomplexobj(values) else real


def _rounding_power(x: Samples) -> float:
    levels = np.unique(x.real[:: len(x) // 2048 | 1])
    if not 2 <= len(levels) <= 2 * _COARSEST_STEPS:
        return 0.0
    steps = np.diff(levels)
    step = float(steps.min())
    is_lattice = step * _COARSEST_STEPS > 1 and np.abs(steps / step - np.round(steps / step)).max() < 0.05
    return step**2 / 5 * (1 + np.iscomplexobj(x)) if is_lattice else 0.0


def _limit_spikes(x: Samples, rounding_power: float) -> bool:
    """Limit, in place, samples that tower over their neighbours, and say whether the noise is impulsive."""
    squares = power(x)
    squares = np.pad(squares, (0, -len(x) % _BLOCK), mode="symmetric") if len(x) % _BLOCK else squares
    least = 0.02 * quantile(squares[:: len(x) // 1024 | 1], 0.5) + rounding_power + 1e-30  # Zeros have no logarithm.
    logs = squares + np.float32(least)
    short = block_means(np.log(logs, out=logs), _SHORT_BLOCK)

    def over_level(*, eased: bool) -> Float[np.ndarray, " time"]:
        return (squares / np.repeat(np.exp(_local_log_power(short, eased=eased)), _SHORT_BLOCK))[: len(x)]

    ratio = over_level(eased=False)
    spikes = np.flatnonzero(ratio > _SPIKE_LEVELS[np.iscomplexobj(x)])
    # A short pulse is a run of spikes, and counts about once.
    is_impulsive = bool(np.count_nonzero(np.diff(spikes) > _SHORT_BLOCK) > max(_IMPULSIVE_SHARE * len(x), 2))
    ratio = over_level(eased=True) if is_impulsive else ratio
    limit = (_FIRM_LIMITS if is_impulsive else _GENTLE_LIMITS)[np.iscomplexobj(x)]
    spikes = np.flatnonzero(ratio > limit)
    x[spikes] *= np.sqrt(limit / ratio[spikes])
    return is_impulsive


def _local_log_power(short: Float[np.ndarray, " short_block"], *, eased: bool) -> Float[np.ndarray, " short_block"]:
    """The noise's slow level, which keeps its limited power steady, or a pulse's own wherever one clearly is."""
    blocks = block_means(short, _BLOCK // _SHORT_BLOCK)
    group = min(_LONG_BLOCK // _BLOCK, len(blocks))
    groups = np.sort(np.pad(blocks, (0, -len(blocks) % group), mode="symmetric").reshape(-1, group))
    level = np.repeat(groups[:, group // 3], group)[: len(blocks)]
    # From differences of neighbours, which pulses hardly touch. Their median size is 0.95 standard deviations.
    sigma = quantile(np.abs(np.diff(short[: 2**12])), 0.5) / 0.95
    rises = _raised_to_pulses(level.copy(), blocks, _EASED_RISE if eased else _RISE) - level
    level, rises = (np.repeat(each, _BLOCK // _SHORT_BLOCK) for each in (level, rises))
    if eased:  # The blocks beside a pulse are mostly noise, whose spikes would move its edges.
        around = np.convolve(short, np.full(3, 1 / 3, np.float32), "same")
        rises = np.minimum(rises, rises**2 / _FULL_RISE) * (around > level + rises / 2)
    return _raised_to_pulses(level + rises, short, max(_CLEAR_RISE_SIGMAS * sigma, _SHORT_RISE))


def _raised_to_pulses(level: np.ndarray, means: np.ndarray, rise: float) -> Float[np.ndarray, " block"]:
    """A pulse raises its neighbours' level too, so that its edges do not pass for spikes."""
    pulses = np.flatnonzero(means > level + rise)
    for shift in (-1, 0, 1):
        near = np.clip(pulses + shift, 0, len(level) - 1)
        level[near] = np.maximum(level[near], means[pulses])
    return level
