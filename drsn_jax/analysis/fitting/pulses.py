"""Radar pulses: search for each class on the network's shortlist, and weigh what each one's best waveform explains."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from drsn_jax.analysis.fitting.baseband import Baseband, explained_share
from drsn_jax.analysis.fitting.fit import LONG_SHOT, UNDECIDED, Fit, Probabilities, Samples, Verdict, ramp
from drsn_jax.analysis.fitting.pulse_clues import Clues
from drsn_jax.analysis.fitting.pulse_likelihood import matched_energy, weighed
from drsn_jax.analysis.fitting.pulse_search import polished, recounted, search
from drsn_jax.analysis.fitting.pulse_shapes import SHAPES
from drsn_jax.analysis.fitting.smooth_sweep import described_sweep, smooth_phase
from drsn_jax.analysis.fitting.spectra import energy, kurtosis, phasor, power, strongest_line, zero_padded
from drsn_jax.analysis.fitting.tones import diverse_tones, hop_code, hop_cost, search_hops

HOPPING, SMOOTH = ("costas", "frequency_coding"), ("cw", "lfm", "nlfm")
PULSE_CLASSES = (*SHAPES, *HOPPING, "frequency_diversity")

# These can also follow a stretch of speech or a few symbols. The other codes match nothing but themselves.
_PLIABLE = (*HOPPING, "cw", "nlfm", "barker", "frequency_diversity")
_PLIABLE_PROOF = 0.2
_SHORTEST = 24  # Samples. Edges that are closer are not to be believed.
_LONGEST = 2**15  # Samples. No code is longer than that at this rate, so only a smooth sweep is looked for.
_SURE = 0.97
_WELL_EXPLAINED = 0.88
_MEASURED = 0.7, 45.0  # The share explained, and the nats over noise, from which parameters are reliable.
_SIGNIFICANT = 14.0, 28.0  # In nats over noise: from a doubt to a proof.
_HOPS_BY_CHANCE = 4.0  # The further nats that hops find in noise.
_CLEAR = 30.0, 100.0  # The nats over which the share explained comes to be known well.
_SPIKY_KURTOSIS = 2.6, 3.5  # Any code can be laid over a few spikes.
# Beyond so many nats, fits differ less by the noise than by what their formulas lack, so their differences shrink by
# this power of the excess. Both were chosen on validation pulses, for the least log loss.
_MOST_COUNTED, _SHRINKAGE = 15.0, 0.75
_OFFSET_CYCLES = 6  # In all of the samples. A tone with fewer is at zero frequency.


class _Effort(NamedTuple):
    """Samples of first candidates, bounds on their count, rounds of changes, and the shortlist's cut and length."""

    samples: int
    counts: tuple[int, int]
    rounds: int
    least_share: float
    classes: int

    def for_share(self, share: float) -> "_Effort":
        if self is _LIGHT:
            return self
        scale = min(math.sqrt(share / _EVEN_SHARE), 2)
        return self._replace(
            samples=round(scale * self.samples), counts=(self.counts[0], round(scale * self.counts[1]))
        )


_LIGHT = _Effort(2**14, (24, 48), 2, 0.02, 5)
_THOROUGH = _Effort(2**17, (48, 400), 6, 0.004, 12)
_EVEN_SHARE = 0.1  # The probability at which a class gets the effort as it is stated. It goes with the root of that.


class _Found(NamedTuple):
    """A class's best waveform at any gain, its cost in nats, and its parameters."""

    waveform: Samples
    cost: float
    fit: Fit


def fit_pulse(signal: Baseband, proposed: Probabilities) -> Verdict:
    """The effort goes where it can change the answer: on weak pulses, and on strong ones that a first fit misses."""
    clues = Clues(signal)
    x = signal.samples[clues.first :][: math.ceil(len(clues.x) * clues.step)]
    found: dict[str, _Found] = {}
    fits: dict[str, Fit] = {}
    for efforts in _plans(proposed, clues.is_strong, len(x)):
        for name, each in _searched(clues, x, efforts):
            if name not in found or matched_energy(x, each.waveform) > matched_energy(x, found[name].waveform):
                found[name] = each
        if not found:
            return UNDECIDED
        fitted = weighed(x, {name: each.waveform for name, each in found.items()}, signal.width)
        nats = {name: fitted[name][1] - each.cost for name, each in found.items()}
        best = max(nats, key=nats.__getitem__)
        if (explained := explained_share(x, fitted[best][0], signal.width)) > _WELL_EXPLAINED:
            break
    is_clear = ramp(nats[best], *_CLEAR)
    trust = 1 - is_clear * ramp(explained, 0.8, 0.5)
    support = ramp(nats[best] - _HOPS_BY_CHANCE * (best in HOPPING), *_SIGNIFICANT) * trust
    support *= (1 - ramp(kurtosis(x), *_SPIKY_KURTOSIS)) * (best != "cw" or not _may_be_offset(signal, explained))
    scale = trust * (_MOST_COUNTED / max(nats[best], _MOST_COUNTED)) ** _SHRINKAGE
    for name, (waveform, _) in fitted.items():
        share = explained if name == best else explained_share(x, waveform, signal.width)
        fit = found[name].fit if share > _MEASURED[0] and nats[name] > _MEASURED[1] else Fit()
        placed = zero_padded(waveform, clues.first, 0)
        fits[name] = dataclasses.replace(fit, log_likelihood=scale * nats[name], explained=share, waveform=placed)
    contradiction = is_clear * ramp(explained, 0.25, 0.1)
    return Verdict(support - contradiction, fits, _PLIABLE_PROOF if best in _PLIABLE else ramp(explained, 0.7, 0.9))


def _plans(proposed: Probabilities, is_strong: bool, length: int) -> list[dict[str, _Effort]]:
    """The classes to search for and how hard, in passes. A pass is made if the one before explains too little."""
    mass, ranked = sum(proposed.values()), sorted(proposed, key=lambda name: -proposed[name])

    def shortlist(effort: _Effort) -> dict[str, _Effort]:
        shares = {name: proposed[name] / mass for name in ranked[: effort.classes]}
        return {name: effort.for_share(share) for name, share in shares.items() if share >= effort.least_share}

    if length > _LONGEST:
        return [{name: _LIGHT for name in shortlist(_LIGHT) if name in SMOOTH}]
    if mass < LONG_SHOT:
        return [shortlist(_LIGHT if is_strong or length > _THOROUGH.samples // 128 else _THOROUGH)]
    if is_strong:  # A clear pulse that the network's choice does not explain may be anything.
        rest = dict.fromkeys([name for name in ranked if name not in shortlist(_LIGHT)], _LIGHT)
        return [shortlist(_LIGHT), dict.fromkeys(ranked[:2], _THOROUGH), rest]
    return [shortlist(_LIGHT), shortlist(_THOROUGH)] if proposed[ranked[0]] > _SURE else [shortlist(_THOROUGH)]


def _searched(clues: Clues, x: Samples, efforts: dict[str, _Effort]) -> list[tuple[str, _Found]]:
    """A name may come twice, from two searches."""
    start, stop = np.clip(clues.likeliest_edges * clues.step, 0, len(x)).round().astype(int).tolist()
    start, stop = (start, stop) if stop - start >= _SHORTEST else (0, len(x))
    found = []
    if efforts.keys() & SMOOTH:
        found.append(_smooth(x, start, stop))
        # Where a free curve explains a clear pulse, no formula among these can do better.
        if len(x) > _LONGEST or (clues.is_strong and matched_energy(x, found[0][1].waveform) > 0.8 * energy(x)):
            efforts = {name: effort for name, effort in efforts.items() if name not in SMOOTH}
    if samples := max((efforts[name].samples for name in efforts.keys() & HOPPING), default=0):
        found += _hopping(clues, x, 1 if clues.is_strong else min(max(samples // (16 * len(x)), 1), 12))
    if "frequency_diversity" in efforts:
        waveform, spacing = diverse_tones(x, start, stop)
        found.append(("frequency_diversity", _Found(waveform, 3 * math.log(len(x)), Fit(tone_spacing=spacing))))
    return found + [(name, _coded(clues, x, name, effort)) for name, effort in efforts.items() if name in SHAPES]


def _smooth(x: Samples, start: int, stop: int) -> tuple[str, _Found]:
    degree = int(np.clip(math.sqrt(stop - start) / 3, 5, 14))
    turns = smooth_phase(x[start:stop], degree)
    name, rate = described_sweep(x[start:stop], turns)
    waveform = zero_padded(phasor(turns), start, len(x) - stop)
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


def _coded(clues: Clues, x: Samples, name: str, effort: _Effort) -> _Found:
    shape, count = SHAPES[name], min(max(effort.samples // len(clues.x), effort.counts[0]), effort.counts[1])
    best = search(clues, name, count // (4 if name in ("cw", "lfm") else 1), effort.rounds)
    best, waveform = polished(x, clues, shape, best)
    if clues.is_strong and (other := recounted(clues, shape, best)):
        best, waveform = polished(x, clues, shape, other)
    duration, product = float(best.duration[0]) * clues.step, float(best.product[0])
    chips = shape.chips(abs(product), best.draws[:, 0]) if shape.chips else None
    chirp_rate = product / duration**2 if name in ("lfm", "barker_lfm") else None
    fit = Fit(symbol_rate=chips and chips / duration, chirp_rate=chirp_rate, chips=chips)
    return _Found(_trimmed(x, waveform), shape.cost, fit)


def _trimmed(x: Samples, waveform: Samples) -> Samples:
    """Without ends that `x` clearly lacks. Transmitters may cut a code's last chip short."""
    gain = np.vdot(waveform, x) / energy(waveform)
    total = np.cumsum((x * (gain * waveform).conj()).real - 0.3 * power(gain * waveform))
    start, stop = int(total[: len(x) // 6].argmin()), len(x) - int(total[: -len(x) // 6 : -1].argmax())
    return zero_padded(waveform[start:stop], start, len(x) - stop)


def _may_be_offset(signal: Baseband, explained: float) -> bool:
    """Whether a tone may be the receiver's DC offset: it lies at zero frequency, and is not plainly a pulse."""
    count = len(signal.samples)
    if abs(signal.centre * signal.step + strongest_line(signal.samples).frequency) * count > _OFFSET_CYCLES:
        return False
    return signal.extent.stop - signal.extent.start > 0.95 * count or explained < _WELL_EXPLAINED
