"""Taking out of a block what is neither signal nor steady noise: its scale, its offset, its spikes and its steps."""

import numpy as np
import scipy.fft
from jaxtyping import Float

from drsn_jax.detection.spectra import Samples, Spectrum, floor_frequencies, power

# Limits on a sample's magnitude, as multiples of the geometric mean around it. Gaussian noise hardly reaches the
# gentle one, and noise that does so in more than `IMPULSIVE_SHARE` of its samples gets the firm one.
_LIMITS = {"real": (8.0, 3.0), "complex": (4.0, 2.0)}
IMPULSIVE_SHARE = 0.002

_NEIGHBOURHOOD = 32
_CLEAR_RISE = (1.2, 2.8)  # In the logarithm of the power around a sample: for the calmest noise, and the wildest.
_GROUPS_IN_MEDIAN = 15


def over_peak(x: Samples) -> tuple[Samples, float]:
    """`x` over its peak, and that peak. Squares then neither overflow nor vanish."""
    values = np.ascontiguousarray(x).view(np.float32)
    peak = max(float(values.max()), -float(values.min())) or 1.0
    return (values / np.float32(peak)).view(x.dtype), peak


def without_offset(x: Samples) -> tuple[Samples, float]:
    """`x` over its peak, less the receiver's DC offset: a median, which neither spikes nor bursts move far."""
    x, peak = over_peak(x)
    width = min(len(x), 256)
    pieces = x[: len(x) - len(x) % width].reshape(-1, width)
    means = pieces.mean(axis=1)
    offset, smallest = _median(means), _median(means[np.argsort(np.abs(means))[: len(means) // 10 + 1]])
    # Pulses at zero frequency may fill most of the block. The level between them is then the one nearer to zero.
    is_pulse_level = abs(offset - smallest) > 2 * np.median(pieces[:: len(pieces) // 64 + 1].std(axis=1))
    x -= smallest if is_pulse_level else offset
    return _dithered(x), peak


def _median(values: Samples) -> complex:
    return np.median(values.real) + 1j * np.median(values.imag) if np.iscomplexobj(values) else np.median(values)


def _dithered(x: Samples) -> Samples:
    """Noise that hardly spans a converter's step comes as lone ticks. More noise, of half a step, evens them out."""
    width = min(len(x), 512)
    pieces = x.real[: len(x) - len(x) % width].reshape(-1, width)
    jumps = np.abs(np.diff(pieces[:: len(pieces) // 32 + 1]))
    step = jumps[jumps > 0].min(initial=np.inf)
    if np.median(jumps) > 1.5 * step or (jumps > 0).any(axis=1).mean() < 0.9:
        return x
    noise = np.random.default_rng(0).standard_normal(x.view(np.float32).shape, np.float32)
    return x + (noise * np.float32(step / 2)).view(x.dtype)


def limit_spikes(x: Samples) -> tuple[Samples, bool]:
    """Limit samples that tower over the noise, unless their neighbours do so too, and say if the noise is impulsive."""
    squares = np.pad(power(x), (0, -len(x) % _NEIGHBOURHOOD), mode="symmetric").reshape(-1, _NEIGHBOURHOOD)
    squares += 0.02 * np.median(squares[:: max(len(squares) // 128, 1)]) or 1e-14  # Zeros have no logarithm.
    logs = np.log(squares).mean(axis=1)
    around, slow = np.pad(logs, 1, mode="edge"), slow_level(logs, 64)
    louder = np.maximum(around[:-2], around[2:])  # Its neighbour keeps a pulse's edge from passing for a spike.
    low, high = np.quantile(logs - slow, [0.05, 0.35])  # Below the median, where pulses do not reach.
    in_pulse = (logs + louder) / 2 > slow + np.clip(4 * (high - low), *_CLEAR_RISE)
    # One limit for all the noise keeps its power steady, which the energy test relies on.
    level = np.exp(np.where(in_pulse, np.maximum(logs, louder), slow))[:, None]
    room = np.divide(level, squares, out=squares).ravel()[: len(x)]
    gentle, firm = _LIMITS["complex" if np.iscomplexobj(x) else "real"]
    impulsive = bool(np.count_nonzero(room < gentle**-2) > IMPULSIVE_SHARE * len(x))
    room *= (firm if impulsive else gentle) ** 2
    return x * np.sqrt(np.minimum(room, 1, out=room), out=room), impulsive


def slow_level(values: Float[np.ndarray, " step"], group: int) -> Float[np.ndarray, " step"]:
    """A running median of the medians of groups. It follows a drift or a step, and ignores pulses."""
    count = len(values) // group
    if count < _GROUPS_IN_MEDIAN:
        return np.full_like(values, np.median(values))
    medians = np.median(values[: count * group].reshape(count, group), axis=1)
    medians = np.pad(medians, _GROUPS_IN_MEDIAN // 2 + 1, "reflect")
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(medians, _GROUPS_IN_MEDIAN), axis=1)
    highest = np.maximum.reduce([smooth[:-2], smooth[1:-1], smooth[2:]])  # A step lies somewhere inside its group.
    return np.pad(np.repeat(highest, group), (0, len(values) % group), mode="edge")


def without_lines(x: Samples, excess: Spectrum) -> Samples:
    """Turn each frequency down by its `excess` in power, which takes steady carriers down to the noise."""
    is_complex, size = np.iscomplexobj(x), scipy.fft.next_fast_len(len(x))
    axis = np.fft.fftfreq(size) if is_complex else np.abs(np.fft.fftfreq(size))
    # A line is narrower than a bin, so its neighbours are turned down as far as it is.
    widened = np.maximum.reduce([np.roll(excess, shift) for shift in range(-2, 3)])
    gains = np.interp(axis, floor_frequencies(excess, is_complex), np.where(widened > 1, 1 / widened, 1))
    filtered = scipy.fft.ifft(scipy.fft.fft(x, size) * gains.astype(np.float32))[: len(x)]
    return filtered if is_complex else filtered.real
