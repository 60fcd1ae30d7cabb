"""Radar pulses: search for each class on the network's shortlist, and weigh what each one's best waveform explains."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.fit import UNDECIDED, Fit, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.pulse_clues import Clues
from drsn_jax.analysis.fitting.pulse_search import search, waveforms
from drsn_jax.analysis.fitting.pulse_shapes import SHAPES
from drsn_jax.analysis.fitting.smooth_sweep import described_sweep, smooth_phase
from drsn_jax.analysis.fitting.spectra import (
    TINY,
    block_means,
    energy,
    fft_size,
    kurtosis,
    phasor,
    power,
    strongest_line,
    tone,
)
from drsn_jax.analysis.fitting.tones import diverse_tones, hop_code, hop_cost, search_hops

HOPPING, SMOOTH = ("costas", "frequency_coding"), ("cw", "lfm", "nlfm")
PULSE_CLASSES = (*SHAPES, *HOPPING, "frequency_diversity")

_LONGEST = 2**15  # Samples. No code is longer than that at this rate, so only a smooth sweep is looked for.
_WELL_EXPLAINED = 0.88
_MEASURED = 0.7, 45.0  # The share explained, and the nats over noise, from which parameters are reliable.
_SIGNIFICANT = 14.0, 28.0  # In nats over noise: from a doubt to a proof.
_IMPERFECTION = 0.2  # The usual size of an echo, a filter's slope or a drift, against the pulse itself.
_MOST_COUNTED = 60.0  # Nats. In a stronger pulse, a fit differs from the samples by what its formula lacks.


class _Effort(NamedTuple):
    """Samples of first candidates, bounds on their count, rounds of changes, and the shortlist's cut and length."""

    samples: int
    counts: tuple[int, int]
    rounds: int
    least_share: float
    classes: int


_LIGHT = _Effort(2**14, (24, 48), 3, 0.02, 3)
_THOROUGH = _Effort(2**17, (48, 400), 6, 0.002, 7)


class _Found(NamedTuple):
    """A class's best waveform at any gain, its cost in nats, and its parameters."""

    waveform: Samples
    cost: float
    fit: Fit


def fit_pulse(signal: Baseband, proposed: dict[str, float]) -> Verdict:
    """The effort goes where it can change the answer: on weak pulses, and on strong ones that a first fit misses."""
    clues, mass = Clues(signal), sum(proposed.values())
    x = signal.samples[clues.first :][: math.ceil(len(clues.x) * clues.step)]
    ranked = sorted(proposed, key=lambda name: -proposed[name])
    is_sure = proposed[ranked[0]] > 0.97
    found: dict[str, _Found] = {}
    fits: dict[str, Fit] = {}
    for effort in [_LIGHT, _THOROUGH] if clues.is_strong or is_sure or mass < 0.002 else [_THOROUGH]:
        shortlist = [name for name in ranked[: effort.classes] if proposed[name] >= effort.least_share * mass]
        if fits and clues.is_strong:  # A clear pulse that the network's choice does not explain may be anything.
            shortlist = ranked[:2] + [name for name in ranked[2:] if name not in found]
        for name, each in _searched(clues, x, shortlist, effort, ranked[:2] if fits and clues.is_strong else shortlist):
            if name not in found or _match(x, each.waveform) > _match(x, found[name].waveform):
                found[name] = each
        if not found:
            return UNDECIDED
        fits = _weighed(x, found, signal)
        best = max(fits, key=lambda name: fits[name].log_likelihood)
        nats, explained = fits[best].log_likelihood, fits[best].explained or 0
        if explained > _WELL_EXPLAINED or mass < 0.02 or len(x) > _LONGEST:
            break
    is_clear = ramp(nats, 30, 100)  # Only then is the share explained known well.
    trust = 1 - is_clear * ramp(explained, 0.8, 0.5)
    is_steady = ramp(kurtosis(x), 3.5, 2.6)  # Any code can be laid over a few spikes.
    support = ramp(nats - 8 * (best in HOPPING), *_SIGNIFICANT) * is_steady * trust - is_clear * ramp(
        explained, 0.25, 0.1
    )
    if best == "cw" and _is_offset(signal, fits[best]):
        support = min(support, 0.0)
    scale = trust * math.sqrt(_MOST_COUNTED / max(nats, _MOST_COUNTED))
    for name, fit in fits.items():
        is_measured = (fit.explained or 0) > _MEASURED[0] and fit.log_likelihood > _MEASURED[1]
        fits[name] = dataclasses.replace(
            fit if is_measured else Fit(explained=fit.explained),
            log_likelihood=scale * fit.log_likelihood,
            waveform=None if fit.waveform is None else np.pad(fit.waveform, (clues.first, 0)),
        )
    return Verdict(support, fits)


def _searched(
    clues: Clues, x: Samples, names: list[str], effort: _Effort, favoured: list[str]
) -> list[tuple[str, _Found]]:
    """Classes other than the `favoured` get a light search. A name may come twice, from two searches."""
    start, stop = np.clip(clues.edges(np.full((2, 1), 0.5))[:, 0] * clues.step, 0, len(x))
    found = []
    if set(names) & set(SMOOTH):
        found.append(_smooth(x, round(start), round(stop)))
        # Where a free curve explains a clear pulse, no formula among these can do better.
        if len(x) > _LONGEST or (clues.is_strong and _match(x, found[0][1].waveform) > 0.8 * energy(x)):
            names = [name for name in names if name not in SMOOTH and len(x) <= _LONGEST]
    elif len(x) > _LONGEST:
        return []
    if set(names) & set(HOPPING):
        found += _hopping(clues, x, 1 if clues.is_strong else min(max(effort.samples // (16 * len(x)), 1), 12))
    if "frequency_diversity" in names:
        waveform, spacing = diverse_tones(x, start, stop)
        found.append(("frequency_diversity", _Found(waveform, 3 * math.log(len(x)), Fit(tone_spacing=spacing))))
    for name in names:
        if name in SHAPES:
            own = effort if name in favoured else _LIGHT
            found.append(
                (name, _coded(clues, x, name, int(np.clip(own.samples // len(clues.x), *own.counts)), own.rounds))
            )
    return found


def _smooth(x: Samples, start: int, stop: int) -> tuple[str, _Found]:
    start, stop = (start, stop) if stop - start >= 24 else (0, len(x))
    degree = int(np.clip(math.sqrt(stop - start) / 3, 5, 14))
    turns = smooth_phase(x[start:stop], degree)
    name, rate = described_sweep(turns)
    waveform = np.pad(phasor(turns), (start, len(x) - stop))
    return name, _Found(waveform, SHAPES[name].cost + degree, Fit(chirp_rate=rate if name == "lfm" else None))


def _hopping(clues: Clues, x: Samples, tries: int) -> list[tuple[str, _Found]]:
    hops = search_hops(clues, x, tries)
    (is_costas, spacing), count, waveform = hop_code(hops), len(hops.frequencies), hops.waveform(x)
    cost = hop_cost(count, clues.width * len(clues.x))
    fit = Fit(symbol_rate=1 / float(hops.edges[1] - hops.edges[0]), tone_spacing=spacing, chips=count)
    # Both classes have this waveform. They differ in the order of its tones, which is as sure as each hop is strong.
    hop_nats = len(x) * energy(waveform) / energy(x - waveform) / count
    doubt = min(max(hop_nats - 5, 0) / 3, 0.1 * hop_nats * count)
    return [(name, _Found(waveform, cost + doubt * (is_costas != (name == "costas")), fit)) for name in HOPPING]


def _coded(clues: Clues, x: Samples, name: str, count: int, rounds: int) -> _Found:
    shape = SHAPES[name]
    best = search(clues, name, count // (4 if name in ("cw", "lfm") else 1), rounds)
    # Each sample is the mean of three, as a receiver's filter would round the edges of chips.
    times = (np.arange(3 * len(x)) - 1) / (3 * clues.step)
    waveform = block_means(waveforms(shape, best, times)[0], len(x)).astype(np.complex64)
    waveform *= tone(strongest_line(x * waveform.conj()).frequency, len(x))
    duration, product = float(best.duration[0]) * clues.step, float(best.product[0])
    chips = shape.chips(abs(product), best.draws[:, 0]) if shape.chips else None
    chirp_rate = product / duration**2 if name in ("lfm", "barker_lfm") else None
    return _Found(
        _trimmed(x, waveform),
        shape.cost,
        Fit(symbol_rate=chips and chips / duration, chirp_rate=chirp_rate, chips=chips),
    )


def _trimmed(x: Samples, waveform: Samples) -> Samples:
    """Without ends that `x` clearly lacks. Transmitters may cut a code's last chip short."""
    gain = np.vdot(waveform, x) / energy(waveform)
    total = np.cumsum((x * (gain * waveform).conj()).real - 0.3 * power(gain * waveform))
    start, stop = int(total[: len(x) // 6].argmin()), len(x) - int(total[: -len(x) // 6 : -1].argmax())
    return np.pad(waveform[start:stop], (start, len(x) - stop))


def _match(x: Samples, waveform: Samples) -> float:
    return abs(np.vdot(waveform, x)) ** 2 / energy(waveform)


def _weighed(x: Samples, found: dict[str, _Found], signal: Baseband) -> dict[str, Fit]:
    """Each waveform through the channel that suits it best, with its log-likelihood against noise alone."""
    leader = max(found.values(), key=lambda each: _match(x, each.waveform)).waveform
    noise, _ = _noise_under(x - leader * (np.vdot(leader, x) / energy(leader)), leader)
    fitted = {name: _through_channel(x, each.waveform, noise, signal.width) for name, each in found.items()}
    leader, most = max(fitted.values(), key=lambda each: each[1])
    noise, values = _noise_under(x - leader, leader)
    # The noise's level is not known, so the likelihood goes with the log of the energy that each fit leaves.
    least_left = noise * values
    return {
        name: dataclasses.replace(
            found[name].fit,
            log_likelihood=values * math.log((least_left + most) / (least_left + most - gained)) - found[name].cost,
            explained=explained_share(x, waveform, signal.width),
            waveform=waveform,
        )
        for name, (waveform, gained) in fitted.items()
    }


def _noise_under(residual: Samples, waveform: Samples) -> tuple[float, float]:
    """The noise's power a sample in the waveform's own time and band, and how many independent values measure it."""
    first, last = np.flatnonzero(waveform)[[0, -1]] if waveform.any() else (0, len(waveform))
    residual, waveform = residual[first : last + 1], waveform[first : last + 1]
    size = fft_size(max(len(residual), 2))
    cells = max(min(size // 64, 32), 1)
    # Half a cell's turn puts a tone at zero frequency in the middle of one.
    noise, weights = (
        block_means(np.roll(power(scipy.fft.fft(each, size)), size // cells // 2), cells) + TINY
        for each in (residual, waveform)
    )
    weights /= weights.sum()
    return float(noise @ weights) / len(residual) + 1e-6, len(residual) / cells / float(weights @ weights)


def _through_channel(x: Samples, waveform: Samples, noise: float, width: float) -> tuple[Samples, float]:
    """The waveform with the echoes, the filter and the drift that bring it nearest to `x`, and the energy that gains.

    Each is held back as a prior of its usual size would, so that in a weak pulse they fit no noise.
    """
    delay, place = max(round(0.4 / width), 1), np.linspace(-1, 1, len(x), dtype=np.float32)
    delay = min(delay, max(len(x) // 64, 1))
    padded = np.pad(waveform, 2 * delay)
    echoes = [padded[shift * delay :][: len(x)] - waveform for shift in (0, 1, 3, 4)]
    columns = np.stack([waveform, *echoes, waveform * place * 1.7, waveform * (3.3 * place**2 - 1.1)])
    gram, matches = columns.conj() @ columns.T, columns.conj() @ x
    level = abs(matches[0] / (gram[0, 0] + TINY)) ** 2 + TINY
    prior = np.diag([1e-6] + [noise / (level * _IMPERFECTION**2) + 1e-5 * gram[0, 0].real] * (len(columns) - 1))
    weights = np.linalg.solve(gram + prior, matches)
    return weights.astype(np.complex64) @ columns, float(np.vdot(matches, weights).real)


def _is_offset(signal: Baseband, fit: Fit) -> bool:
    """Whether a tone may be the receiver's DC offset: it lies at zero frequency, and never starts or ends."""
    count = len(signal.samples)
    frequency = signal.centre * signal.step + strongest_line(signal.samples).frequency
    return (abs(frequency) * count < 6 and signal.extent.stop - signal.extent.start > 0.95 * count) or (
        abs(frequency) * count < 6 and not (fit.explained or 0) > 0.9
    )
