"""What a receiver makes by itself: tones of its own, a DC offset that moves, spikes, and swells of its gain."""

from collections.abc import Sequence

from drsn_jax.detection.box import Box
from drsn_jax.detection.conditioning import Samples, block_means, power
from drsn_jax.detection.noise_floor import MOST_GAIN_STEP, NoiseFloor, is_noise_like
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.spectrogram import FRAME_SIZES

LONG_SWELL = 2**13  # Samples. Noise over the whole band that lasts longer is a change of gain.

_TONE_WIDTH, _DRIFTING_TONE_WIDTH = 5 / FRAME_SIZES[-1], 24 / FRAME_SIZES[-1]
_FADING_TONE = 8.0
_LONG_TONE = 2**14  # Samples.
_LONGEST_SPIKE, _STRONGEST_SPIKE = 100, 30.0  # Samples, and power over the noise.
_LEAST_WIDE_SNR = 0.3  # Interference and a wandering gain lift the whole band this far.
_LEAST_DC_PULSE_SNR = 4.0


def is_artefact(box: Box, floor: NoiseFloor, length: int, settings: DetectorSettings) -> bool:
    """True for a weak tone that goes on and on, and for a short burst of interference over most of the band."""
    snr = box.power / floor.power
    is_tone = box.width < _TONE_WIDTH or (box.width < _DRIFTING_TONE_WIDTH and snr < 4 * box.width)
    # One that fades in and out of sight is weaker still.
    open_ends = (box.start < FRAME_SIZES[-1]) + (box.stop > length - FRAME_SIZES[-1])
    weakest = 10 ** (settings.weakest_steady_db / 10) / (1 if open_ends == 2 else _FADING_TONE)
    is_long = open_ends == 2 or box.duration > _LONG_TONE
    is_spike = box.duration < _LONGEST_SPIKE and snr < _STRONGEST_SPIKE and share_of_band(box, floor.is_complex) > 0.5
    return is_spike or (is_tone and is_long and snr < weakest)


def is_offset_change(pulse: Box, x: Samples, floor: NoiseFloor, boxes: Sequence[Box]) -> bool:
    """True for a level at zero frequency, unless it is a strong pulse with two edges and nothing stronger near."""
    if not pulse.low <= 0 <= pulse.high:
        return False
    # The offset may creep, so it only has to be level within each eighth of the pulse.
    level = float(power(block_means(x[pulse.start : pulse.stop], max(pulse.duration // 8, 8))).mean())
    reach = max(pulse.duration, _LONG_TONE)
    is_outshone = any(other.power > 30 * pulse.power and pulse.shared_time(other) > -reach for other in boxes)
    is_open = pulse.start == 0 or pulse.stop == len(x)
    if pulse.power < _LEAST_DC_PULSE_SNR * floor.power and pulse.width < max(2 * _TONE_WIDTH, 12 / pulse.duration):
        return level > 0.2 * pulse.power or pulse.width < 3 * _TONE_WIDTH
    return level > 0.5 * pulse.power and (is_outshone or is_open)


def is_gain_change(pulse: Box, x: Samples, floor: NoiseFloor) -> bool:
    """True for a swell of noise over the whole band that is slight, or that is long and no larger than a gain step."""
    snr = pulse.power / (floor.power * float(floor.gain_at(pulse.start)))
    if share_of_band(pulse, floor.is_complex) < 0.75 or snr > MOST_GAIN_STEP:
        return False
    return snr < _LEAST_WIDE_SNR or (pulse.duration > LONG_SWELL and is_noise_like(x[pulse.start : pulse.stop]))


def share_of_band(box: Box, is_complex: bool) -> float:
    return box.width * (1 if is_complex else 2)
