"""When the signal in a box is on, to the sample: from the envelope of its own channel."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from drsn_jax.detection.box import Box
from drsn_jax.detection.channeliser import channelise, clear_channel, decimation_for, faded
from drsn_jax.detection.conditioning import Samples, power, quantile
from drsn_jax.detection.growth import decision_level
from drsn_jax.detection.settings import DetectorSettings

_WIDEST_CHANNEL = 8  # In widths of the box. A wider channel has sharper edges, and more noise.
_CHANNEL_SNR = 25.0  # A channel is widened only while it keeps this ratio.
_OFF_SHARE = 1 / 30  # Of a strong signal's power, below which it may be off.
_STEADY_SPREAD = 0.2  # An amplitude that varies more may hide a much weaker stretch, and must fall ten times lower.
_SWITCH_NATS = 14.0  # The evidence that a pause, or a pulse inside a pause, needs.
_PLAIN_COHERENCE = 0.75
_DIP_SHARE, _DIP_CYCLES = 0.1, 30  # A modulated signal that is off for less of its time, and so briefly, only fades.
_SCRAP_POWER, _SCRAP_ENERGY = 0.15, 0.02  # Shares of those of the box's largest pulse.
_WEAK_SNR, _UNDERSTATED = 2.0, 4.0
_PULSE_NATS = 10.0
_STRONG_SNR = 8.0  # From here on, an edge is put where the amplitude passes half of its height.

Spans = Int[np.ndarray, "pulse 2"]


def find_pulses(
    x: Samples, box: Box, neighbours: Sequence[Box], noise_density: float, settings: DetectorSettings
) -> list[Box]:
    """The stretches of `box` in which its signal is on, each with its own power."""
    wanted = min(
        box.power / (noise_density * _CHANNEL_SNR), max(_WIDEST_CHANNEL * box.width, box.width + 2 * box.skirt)
    )
    channel = clear_channel(box, wanted, neighbours, np.iscomplexobj(x))
    noise = noise_density * channel.width
    # A weak signal may well go on past its box.
    margin = int(min(box.duration, 4096 + 60 / box.width) * (1 if box.power < 3 * noise else 0.1) + 6 / box.width) + 32
    first, last = max(box.start - margin, 0), min(box.stop + margin, len(x))
    fade = int(2 / box.width) + 8
    part = faded(x[first:last], min(fade, box.start - first), min(fade, last - box.stop))
    step = decimation_for(1.4 * channel.width, len(part) / 16)
    baseband = channelise(part, channel, (channel.low + channel.high) / 2, step).samples / np.float32(noise**0.5)
    squares = power(baseband)

    snr, spread = _while_on(squares[(box.start - first) // step : -(-(box.stop - first) // step)])
    total = np.concatenate([[0], np.cumsum(squares, dtype=float)])

    def strengths(spans: Spans) -> tuple[Float[np.ndarray, " pulse"], Float[np.ndarray, " pulse"]]:
        """Each span's SNR, and its log-likelihood ratio against noise."""
        lengths = spans[:, 1] - spans[:, 0]
        excess = np.maximum((total[spans[:, 1]] - total[spans[:, 0]]) / lengths - 1, 1e-9)
        return excess, (excess - np.log1p(excess)) * lengths * channel.width * step

    # A weak signal's box may be far too long, and then it understates the SNR.
    guesses = (snr, _UNDERSTATED * snr) if snr < _WEAK_SNR else (snr,)
    evidence = (_evidence(squares, each, spread, box.width * step, channel.width * step) for each in guesses)
    tried = [on_spans(each, _SWITCH_NATS, first == 0, last == len(x)) for each in evidence]
    spans = (
        max(tried, key=lambda each: strengths(each)[1].sum() - _PULSE_NATS * max(len(each), 1))
        if len(tried) > 1
        else tried[0]
    )
    if not len(spans):
        return []
    # A turn of phase dips in a narrow channel, but only for as long as the channel takes to respond.
    pauses = (spans[1:, 0] - spans[:-1, 1]) * step
    is_pause = pauses * channel.width > 1
    is_mostly_on = 0 < pauses.sum() < _DIP_SHARE * (spans[-1, 1] - spans[0, 0]) * step
    if is_mostly_on and not _is_plain(baseband, squares.mean() - 1):
        is_pause &= pauses * box.width > _DIP_CYCLES
    spans = _joined(spans, is_pause)

    excess, nats = strengths(spans)
    is_clear = (nats > _PULSE_NATS) & (nats[nats > _PULSE_NATS].sum() > settings.least_nats)
    # A neighbour's click or skirt may pass for a scrap of a pulse, at a level of its own.
    energies = excess * (spans[:, 1] - spans[:, 0])
    is_clear &= (excess > _SCRAP_POWER * excess[energies.argmax()]) | (energies > _SCRAP_ENERGY * energies.max())
    edges = spans - 0.5
    if snr > _STRONG_SNR:
        amplitude, rise = np.sqrt(squares), math.ceil(2.5 / (channel.width * step))
        mirrored = len(squares) - spans[:, ::-1]
        edges = np.stack(
            [_half_height(amplitude, spans, rise), len(squares) - 1 - _half_height(amplitude[::-1], mirrored, rise)], 1
        )
    edges = np.where(spans == [0, len(squares)], [first, last], first + np.round(edges * step + 0.5)).astype(int)
    return [
        Box(
            start,
            stop,
            box.low,
            box.high,
            each * noise,
            box.skirt,
            _is_plain(baseband[slice(*span)], each),
            box.is_steady,
        )
        for span, (start, stop), each, clear in zip(spans, edges.tolist(), excess.tolist(), is_clear, strict=True)
        if clear and stop - start >= settings.shortest_samples and start < box.stop and stop > box.start
    ]


def _evidence(
    squares: Float[np.ndarray, " time"], snr: float, spread: float, box_width: float, channel_width: float
) -> Float[np.ndarray, " time"]:
    """Each sample's log-likelihood ratio for being on. Widths are in cycles per sample of the channel."""
    is_steady = spread < _STEADY_SPREAD
    level = max(decision_level(snr), (_OFF_SHARE if is_steady else _OFF_SHARE / 10) * snr)
    # Only a steady envelope makes a short dip telling. Noise-like signals dip all the time.
    nats = max(min(math.log1p(snr), -math.log(_OFF_SHARE)), min(0.3 / spread**2, 50) * (snr > _STRONG_SNR))
    independent = math.sqrt(box_width * channel_width) if is_steady else box_width
    return (np.minimum(squares / level, 3) - 1) * (nats * min(independent, 1))


def on_spans(evidence: Float[np.ndarray, " time"], penalty: float, open_start: bool, open_stop: bool) -> Spans:
    """Runs of positive log-likelihood ratios, where each run, on or off, must earn `penalty`.

    The weakest runs are merged into their neighbours, all at once in each round. This reaches the Viterbi path of a
    two-state chain without a loop over samples. An open end lets a signal reach it at half the penalty.
    """
    is_on = evidence > 0
    bounds = np.concatenate([[0], np.flatnonzero(is_on[1:] != is_on[:-1]) + 1, [len(evidence)]])
    total = np.concatenate([[0], np.cumsum(evidence, dtype=float)])
    while len(bounds) > 4:
        sizes = np.abs(np.diff(total[bounds]))
        inner = sizes[1:-1]
        sizes = np.concatenate([[np.inf], inner, [np.inf]])
        weakest = 1 + np.flatnonzero((inner < penalty) & (inner < sizes[:-2]) & (inner <= sizes[2:]))
        if not len(weakest):
            break
        bounds = np.delete(bounds, np.concatenate([weakest, weakest + 1]))
    sums = np.diff(total[bounds])
    spans = np.stack([bounds[:-1], bounds[1:]], axis=1)[(sums > 0) & (sums >= min(penalty, sums.max()) / 2)]
    if len(spans):
        spans = _joined(spans, total[spans[:-1, 1]] - total[spans[1:, 0]] >= penalty)
        if open_start and total[spans[0, 0]] > -penalty / 2:
            spans[0, 0] = 0
        if open_stop and total[-1] - total[spans[-1, 1]] > -penalty / 2:
            spans[-1, 1] = len(evidence)
    return spans


def _joined(spans: Spans, is_pause: Bool[np.ndarray, " gap"]) -> Spans:
    if is_pause.all():
        return spans
    return np.stack([spans[np.append(True, is_pause), 0], spans[np.append(is_pause, True), 1]], axis=1)


def _is_plain(pulse: Samples, excess: float) -> bool:
    """True for a carrier, which still resembles itself an eighth of its length later."""
    lag = len(pulse) // 8 + 1
    return bool(abs(np.vdot(pulse[:-lag], pulse[lag:])) > _PLAIN_COHERENCE * excess * (len(pulse) - lag))


def _while_on(squares: Float[np.ndarray, " time"]) -> tuple[float, float]:
    """The SNR while the signal is on, and the relative spread of its amplitude then."""
    snr = max(float(squares.mean()) - 1, 0.2)
    if snr < _WEAK_SNR:
        return snr, 1.0
    sample = squares[:: len(squares) // 4096 | 1]
    on = np.sqrt(sample[sample > min(quantile(sample, 0.97), 20 * snr) / 8])
    middle = quantile(on, 0.5)
    spread = 1.48 * quantile(np.abs(on - middle), 0.5) / middle
    return max(float(np.mean(on**2)) - 1, snr), max(spread, 1e-3)


def _half_height(amplitude: Float[np.ndarray, " time"], spans: Spans, rise: int) -> Float[np.ndarray, " pulse"]:
    """Where each span's amplitude first passes half of what it reaches within `rise` samples."""
    index = np.clip(spans[:, :1] + np.arange(-1, rise + 1), 0, spans[:, 1:] - 1)
    window, row = amplitude[index], np.arange(len(spans))
    half = window.max(axis=1) / 2
    after = np.maximum((window[:, 1:] >= half[:, None]).argmax(axis=1) + 1, 1)
    below, above = window[row, after - 1], window[row, after]
    return index[row, after] - np.clip((above - half) / np.maximum(above - below, 1e-9), 0, 1)
