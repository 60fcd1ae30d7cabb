"""What a receiver makes by itself: tones of its own, a DC offset that moves, spikes, and swells of its gain."""

import dataclasses
import math
import sys
from collections.abc import Sequence

import numpy as np

from drsn_jax.detection.box import Box
from drsn_jax.detection.conditioning import Samples, block_means, power, quantile
from drsn_jax.detection.noise_floor import MOST_GAIN_STEP, NoiseFloor, is_noise_like, kurtosis
from drsn_jax.detection.settings import DetectorSettings
from drsn_jax.detection.spectrogram import FRAME_SIZES, LINE_WIDTH, Spectrogram, resolving_band, stft_power

LONG_SWELL = 2**13  # Samples. Noise over the whole band that lasts longer is a change of gain.

_DRIFTING_TONE_WIDTH = 5 * LINE_WIDTH
_FADING_TONE = 8.0
_FAINT_SNR = 2.0  # Against the whole band's noise. What is fainter does not show in the envelope.
_STEADY_PARTS, _STEADY_SHARE = 64, 0.2
_BIRDIE_WIDTH = 0.008  # Cycles per sample.
_BLIP_ENERGY = 150.0  # Over the noise's power. A tone that shows only for a moment seems wider.
_STEADY_RANGE, _TONE_RANGE = 1e3, 3e4  # How many times stronger the strongest signal is, at least.
_LONG_TONE = 2**14  # Samples.
_LONGEST_SPIKE = 100  # Samples.
_SPIKE_SHARE, _SWELL_SHARE, _WIDE_SPIKE_SHARE = 0.38, 0.6, 0.75  # Of the band.
_STRONGEST_INTERFERENCE = 6.0  # In power, over the noise.
_LEAST_KURTOSIS_SNR = 0.5  # A weaker signal hardly changes the kurtosis of the noise.
_MANY_BURSTS, _LEAST_SNR_AMID_BURSTS = 5, 0.7  # In a segment, and in a box's own band.
_LONG_FLATNESS, _SHORT_FLATNESS = 0.55, 0.62  # A frame's median over its mean. White noise has 0.69.
_STEADY_KURTOSIS = 0.6  # Of Gaussian noise's. A constant envelope has half.
_LEAST_DC_PULSE_SNR = 4.0


def is_own_tone(box: Box, floor: NoiseFloor, length: int, settings: DetectorSettings) -> bool:
    """True for a weak tone that goes on and on."""
    snr = box.power / floor.power
    is_tone = box.width < LINE_WIDTH or (box.width < _DRIFTING_TONE_WIDTH and snr < 4 * box.width)
    # One that fades in and out of sight is weaker still.
    open_ends = (box.start < FRAME_SIZES[-1]) + (box.stop > length - FRAME_SIZES[-1])
    weakest = 10 ** (settings.weakest_steady_db / 10) / (1 if open_ends == 2 else _FADING_TONE)
    is_long = open_ends == 2 or box.duration > _LONG_TONE
    return is_tone and is_long and snr < weakest


def with_steadiness(box: Box, spectrograms: list[Spectrogram], floor: NoiseFloor) -> Box:
    """Mark a faint box whose band is about as full all through the segment."""
    if box.power > _FAINT_SNR * floor.power:
        return box
    level = resolving_band(spectrograms, box.width / 2).power(box.during(0, sys.maxsize))
    means = block_means(level, max(len(level) // _STEADY_PARTS, 1))
    return dataclasses.replace(box, is_steady=quantile(means, 0.1) > _STEADY_SHARE * box.power)


def is_birdie(box: Box, strongest: float, noise_power: float) -> bool:
    """True for a faint tone or hum in a receiver that hears far stronger signals. Every receiver makes a few."""
    if box.power > _FAINT_SNR * noise_power:
        return False
    is_tone = box.width < _BIRDIE_WIDTH or box.low < 0 < box.high or box.energy < _BLIP_ENERGY * noise_power
    return strongest > box.power * (_STEADY_RANGE if box.is_steady else _TONE_RANGE if is_tone else math.inf)


def clipping_distortion_db(clipped_share: float) -> float:
    """How far below a carrier its strongest clipping product lies, at least: 9.5 dB for a square wave."""
    return 3 - 25 * math.log10(clipped_share + 1e-9)


def is_offset_change(pulse: Box, x: Samples, floor: NoiseFloor, boxes: Sequence[Box]) -> bool:
    """True for a level at zero frequency, unless it is a strong pulse with two edges and nothing stronger near."""
    if not pulse.low <= 0 <= pulse.high:
        return False
    # The offset may creep, so it only has to be level within each eighth of the pulse.
    level = float(power(block_means(x[pulse.start : pulse.stop], max(pulse.duration // 8, 8))).mean())
    reach = max(pulse.duration, _LONG_TONE)
    is_outshone = any(other.power > 30 * pulse.power and pulse.shared_time(other) > -reach for other in boxes)
    is_open = pulse.start == 0 or pulse.stop == len(x)
    if (
        pulse.is_steady
        and pulse.duration == len(x)
        and pulse.width < _DRIFTING_TONE_WIDTH
        and pulse.power < floor.power
    ):
        return True  # Flicker noise makes a hump around zero frequency.
    if pulse.power < _LEAST_DC_PULSE_SNR * floor.power and pulse.width < max(2 * LINE_WIDTH, 12 / pulse.duration):
        return level > 0.2 * pulse.power or pulse.width < 3 * LINE_WIDTH
    return level > 0.5 * pulse.power and (is_outshone or is_open)


def without_interference(
    tracks: Sequence[list[Box]], x: Samples, floor: NoiseFloor, is_impulsive: bool
) -> list[list[Box]]:
    """Drop bursts of noise. Where they are common the floor is unsteady, so drop what hardly rises above it too."""
    pulses = [pulse for track in tracks for pulse in track]
    bursts = {pulse for pulse in pulses if _is_noise_burst(pulse, x, floor)}
    if is_impulsive:
        bursts.update(_clusters_of_spikes(pulses, floor))
    least = _LEAST_SNR_AMID_BURSTS if len(bursts) >= _MANY_BURSTS else 0

    def is_swell(pulse: Box) -> bool:
        return pulse.duration > FRAME_SIZES[-1] and pulse.power < least * floor.under(pulse) * pulse.width

    return [[pulse for pulse in track if pulse not in bursts and not is_swell(pulse)] for track in tracks]


def _clusters_of_spikes(pulses: Sequence[Box], floor: NoiseFloor) -> list[Box]:
    """Once limited, spikes no longer look like noise. Their clusters are brief and faint, or many, wide and unalike."""
    brief = [each for each in pulses if each.duration < _LONGEST_SPIKE and each.power < _FAINT_SNR * floor.power]
    wide = [
        each
        for each in pulses
        if share_of_band(each, floor.is_complex) > _SWELL_SHARE and each.power < _STRONGEST_INTERFERENCE * floor.power
    ]
    if len(wide) < _MANY_BURSTS:
        return brief
    shorter, longer = np.quantile([each.duration for each in wide], [0.25, 0.75])
    return brief + wide if longer > 2 * shorter else brief


def _is_noise_burst(pulse: Box, x: Samples, floor: NoiseFloor) -> bool:
    """True for a swell of noise over most of the band: interference if it is slight, and a change of gain if long."""
    snr, share = pulse.power / (floor.power * float(floor.gain_at(pulse.start))), share_of_band(pulse, floor.is_complex)
    samples = x[pulse.start : pulse.stop]
    if pulse.duration < _LONGEST_SPIKE:
        if share > _WIDE_SPIKE_SHARE:
            return kurtosis(samples) > _STEADY_KURTOSIS
        return share > _SPIKE_SHARE and snr < _STRONGEST_INTERFERENCE and is_noise_like(samples)
    strongest = MOST_GAIN_STEP if pulse.duration > LONG_SWELL else _STRONGEST_INTERFERENCE
    if share < _SWELL_SHARE or snr > strongest or (snr > _LEAST_KURTOSIS_SNR and not is_noise_like(samples)):
        return False
    # A sweep or a chord is as wide, but fills few bins of a frame of some size.
    flatness = _LONG_FLATNESS if pulse.duration > FRAME_SIZES[-1] else _SHORT_FLATNESS
    pictures = (stft_power(samples[:LONG_SWELL], size) for size in FRAME_SIZES[:2])
    return all(np.median(cells, axis=1).mean() > flatness * cells.mean() for cells in pictures)


def share_of_band(box: Box, is_complex: bool) -> float:
    return box.width * (1 if is_complex else 2)
