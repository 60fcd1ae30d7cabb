"""The fit's parameters and its cost: `python -m benchmarks.fitting [PART ...]`.

The parts are `scenes`, `errors` and `cost`. The signals come from `tests/known_signals.py`, which shares no code with
the package. `errors` draws docs/figures/fitting.png. It and `cost` tell the fit the class, and run no network.
"""

import collections
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.signal
from matplotlib.ticker import LogLocator, NullFormatter

import drsn_jax as drsn
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.analysis.naming import Naming, fitted_naming
from drsn_jax.report.style import panels, styled
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.taxonomy import FAMILY_OF
from drsn_jax.signals.waveforms.catalogue import WAVEFORMS
from tests import known_signals as known

SEED = 20_271
TOLERANCES = {"symbol_rate": 0.01, "chirp_rate": 0.01, "tone_spacing": 0.05, "chips": 0.0}
KINDS = ("ook", "bpsk", "qpsk", "psk8", "qam16", "fsk2", "fsk4", "ofdm", "lfm", "fmcw", "css", *known.CODES)
SCENES, SCENE_SAMPLES, SLOTS, STRETCH = 6, 2**18, 6, 5  # Stretched so, every signal fits its slot.
SNR_DB, TRIALS = (-5, 0, 5, 10, 15, 20, 30), 24
FIGURE = "docs/figures/fitting.png"
ROLL_OFF, PERIOD, SYMBOLS, PRODUCT = 0.35, 4.3, 256, 128

Truth = dict[str, float]
Builder = Callable[[np.random.Generator], tuple[np.ndarray, Truth]]


class Sent(NamedTuple):
    name: str
    start: int
    stop: int
    centre: float
    truth: Truth


def scene(rng: np.random.Generator) -> tuple[np.ndarray, list[Sent]]:
    """Signals of every kind follow each other in each of six slots, at 15 to 30 dB in their own bands."""
    x, sent = rng.normal(size=(SCENE_SAMPLES, 2)) @ [1, 1j] / math.sqrt(2), []
    for centre in (np.arange(SLOTS) - (SLOTS - 1) / 2) * 0.9 / SLOTS:
        start = int(rng.integers(1000, 9000))
        while True:
            name = str(rng.choice(KINDS))
            signal, truth, band = known.drawn(rng, name)
            signal = scipy.signal.resample_poly(signal, STRETCH, 1)
            if (stop := start + len(signal)) > SCENE_SAMPLES:
                break
            level = math.sqrt(10 ** rng.uniform(1.5, 3) * band / STRETCH / np.mean(np.abs(signal) ** 2))
            x[start:stop] += level * signal * known.cis(centre * np.arange(len(signal)))
            exponents = {"chips": 0, "chirp_rate": 2}
            scaled = {key: value / STRETCH ** exponents.get(key, 1) for key, value in truth.items()}
            sent.append(Sent(name, start, stop, centre, scaled))
            start = stop + round(len(signal) * rng.uniform(0.5, 1)) + 8000
    return x.astype(np.complex64), sent


def print_scenes(model: str = "general") -> None:
    rng, counts = np.random.default_rng(SEED), collections.defaultdict(collections.Counter)
    for _ in range(SCENES):
        x, sent = scene(rng)
        found = drsn.classify(drsn.Recording.of(x), model)
        for each in sent:
            near = [s for s in found if abs(s.centre_cycles - each.centre) < 0.45 / SLOTS and _overlap(s, each) > 0]
            signal = max(near, key=lambda s: _overlap(s, each), default=None)
            for key, true in each.truth.items():
                value = getattr(signal, key if key == "chips" else f"{key}_cycles", None)
                outcome = "null" if value is None else "right" if abs(value / true - 1) <= TOLERANCES[key] else "wrong"
                for row in (key, f"{key}: {FAMILY_OF[each.name]}"):
                    counts[row][outcome] += 1
    outcomes = ("right", "null", "wrong")
    rows = [[row, str(n.total()), *(percent(n[o] / n.total()) for o in outcomes)] for row, n in sorted(counts.items())]
    print_table(Table("Parameters in crowded scenes, %", ["parameter", "signals", *outcomes], rows))


def _overlap(signal: NamedSignal, sent: Sent) -> int:
    return min(signal.stop, sent.stop) - max(signal.start, sent.start)


def told(x: np.ndarray, name: str) -> Naming:
    """As if the network were sure of the right class."""
    return fitted_naming(x, {each: 0.99 if each == name else 0.01 / (len(WAVEFORMS) - 1) for each in WAVEFORMS})


def chirp_bound(snr: np.ndarray) -> np.ndarray:
    """Cramér and Rao's, relative to the rate. The pulse holds `PRODUCT * snr` times the noise's density."""
    return np.sqrt(90 / (PRODUCT * snr)) / (math.pi * PRODUCT)


def symbol_bound(snr: np.ndarray) -> np.ndarray:
    """The modified bound, for known symbols, on the slope of their timing."""
    mean_square_band = 1 / 12 + ROLL_OFF**2 * (1 / 4 - 2 / math.pi**2)
    return np.sqrt(12 / (8 * math.pi**2 * mean_square_band * snr * SYMBOLS**3))


CURVES: tuple[tuple[str, str, Builder, float, Callable[[np.ndarray], np.ndarray] | None], ...] = (
    ("lfm", "chirp_rate", lambda rng: known.sweeps(rng, "lfm", 1 / PERIOD, PRODUCT, 1), 1 / PERIOD, chirp_bound),
    ("qpsk", "symbol_rate", lambda rng: known.linear(rng, "qpsk", PERIOD, SYMBOLS, ROLL_OFF), 1 / PERIOD, symbol_bound),
    ("barker", "symbol_rate", lambda rng: known.code(rng, "barker", 8 * PERIOD), 1 / PERIOD, None),
    ("fsk2", "tone_spacing", lambda rng: known.fsk(rng, "fsk2", 2 * PERIOD, SYMBOLS), 1 / PERIOD, None),
)


@styled
def draw_errors() -> None:
    rng, (figure, axes) = np.random.default_rng(SEED), panels(len(CURVES), sharex=True, height=2.6)
    for panel, (name, key, build, band, bound) in zip(axes, CURVES, strict=True):
        errors = np.full((len(SNR_DB), TRIALS), np.nan)
        for row, trial in np.ndindex(errors.shape):
            signal, truth = build(rng)
            if value := getattr(told(known.received(rng, signal, SNR_DB[row], band), name), key):
                errors[row, trial] = 100 * (value / truth[key] - 1)
        given = np.isfinite(errors).sum(axis=1)
        spread = np.sqrt(np.nansum(errors**2, axis=1) / np.where(given, given, np.nan))
        panel.semilogy(SNR_DB, spread, "o-", label="The fit")
        for snr_db, value, count in zip(SNR_DB, spread, given, strict=True):
            if 0 < count < TRIALS:
                panel.annotate(f" {count} of {TRIALS}", (snr_db, value), va="top", fontsize=8)
        if bound:
            panel.semilogy(SNR_DB, 100 * bound(10 ** (np.array(SNR_DB) / 10)), "--", label="Cramér-Rao bound")
            panel.legend()
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(NullFormatter())
        panel.set(title=f"{name}: {key.replace('_', ' ')}", ylabel="RMS error, %")
    figure.supxlabel("SNR in the signal's band, dB. A count marks where some answers were null.", fontsize=9)
    figure.savefig(FIGURE, dpi=100)


def _of_length(rng: np.random.Generator, name: str, length: int) -> Iterator[np.ndarray]:
    """Bursts at about four samples a symbol, and pulses stretched to the length."""
    for _ in range(5):
        count = round(length / PERIOD)
        if name in known.POINTS:
            signal, _ = known.linear(rng, name, PERIOD, count)
        elif name == "fsk2":
            signal, _ = known.fsk(rng, name, 2 * PERIOD, count // 2, 1.0, 0.5)
        elif name == "ofdm":
            signal, _ = known.ofdm(rng, 52, 1 / 4, 1 / PERIOD, max(count // 65, 2))
        elif name == "css":
            signal, _ = known.sweeps(rng, name, 1 / PERIOD, 64, max(count // 64, 2))
        else:
            signal = scipy.signal.resample(known.drawn(rng, name)[0], length)
        yield signal


def print_cost() -> None:
    rng, lengths, rows = np.random.default_rng(SEED), (1024, 8192, 65536), []
    for name in ("ook", "qpsk", "qam64", "fsk2", "ofdm", "css", "lfm", "barker", "frank", "costas"):
        cells = []
        for length in lengths:
            times = []
            for signal in _of_length(rng, name, length):
                x, started = known.received(rng, signal, 20, 1 / PERIOD), time.process_time()
                told(x, name)
                times.append(time.process_time() - started)
            cells.append(f"{1000 * statistics.median(times):.1f}")
        rows.append([f"{FAMILY_OF[name]} ({name})", *cells])
    print_table(Table("Milliseconds of one core for a signal", ["family", *(f"{n:,} samples" for n in lengths)], rows))


PARTS: dict[str, Callable[[], None]] = {"scenes": print_scenes, "errors": draw_errors, "cost": print_cost}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
