"""Signals whose parameters are known, from the textbooks, sharing no code with the package.

Each builder takes the samples in a symbol or chip, which need not be whole, and gives the signal and its parameters.
"""

import numpy as np

FINE = 8  # Waveforms are built at this many times the rate, then filtered as a receiver would.
BARKER = ([0, 0, 0, 1, 1, 0, 1], [0, 0, 0, 1, 1, 1, 0, 1, 1, 0, 1], [0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0])


def cis(turns):
    return np.exp(2j * np.pi * np.asarray(turns))


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _grid(side, corner=0):
    levels = np.arange(1 - side, side, 2)
    points = np.add.outer(levels, 1j * levels).ravel()
    return points[np.minimum(abs(points.real), abs(points.imag)) < side - 2 * corner]


def _ring(count, radius=1.0, offset=0.5):
    return radius * cis((np.arange(count) + offset) / count)


POINTS = {
    "ook": np.arange(2),
    "ask4": np.arange(4),
    **{f"pam{order}": np.arange(1 - order, order, 2) for order in (2, 4, 8, 16)},
    "bpsk": _ring(2),
    **dict.fromkeys(("qpsk", "pi4_qpsk", "oqpsk"), _ring(4)),
    **{f"psk{order}": _ring(order) for order in (8, 16, 32)},
    **{f"qam{side**2}": _grid(side) for side in (4, 8, 16, 32)},
    "qam32": _grid(6, 1),
    "qam128": _grid(12, 2),
    "apsk16": np.r_[_ring(4), _ring(12, 2.75)],
    "apsk32": np.r_[_ring(4), _ring(12, 2.84), _ring(16, 5.27, 0)],
}
CODES = ("barker", "frank", "p1", "p2", "p3", "p4", "costas")
COSTAS = (
    [0, 1, 3, 2],
    [0, 2, 3, 1, 4],
    [2, 1, 5, 3, 4, 0],
    [3, 6, 0, 5, 4, 1, 2],
    [1, 3, 7, 4, 9, 8, 6, 2, 5, 0],
)


def _decimated(fine):
    spectrum = np.fft.fft(fine[: len(fine) // FINE * FINE])
    count = len(spectrum) // FINE
    frequency = np.fft.fftfreq(count)
    return np.fft.ifft(spectrum[np.rint(frequency * count).astype(int)] / np.sqrt(1 + (frequency / 0.45) ** 16))


def _held(values, period):
    return np.asarray(values)[(np.arange(int(len(values) * period * FINE)) / (period * FINE)).astype(int)]


def linear(rng, name, period, count, roll_off=None):
    """Root-raised-cosine symbols, or rectangles if the roll-off is zero."""
    roll_off = rng.uniform(0.15, 0.6) if roll_off is None else roll_off
    symbols = rng.choice(POINTS[name], count) * cis(np.arange(count) / 8 * (name == "pi4_qpsk"))
    fine = _held(symbols, period)
    if name == "oqpsk":
        fine = fine.real + 1j * np.roll(fine.imag, round(period * FINE / 2))
    if roll_off:
        f = np.abs(np.fft.fftfreq(len(fine))) * period * FINE
        gain = np.cos(np.pi / 2 * np.clip((f - 0.5) / roll_off + 0.5, 0, 1)) / np.sinc(np.minimum(f, 0.99))
        fine = np.fft.ifft(np.fft.fft(fine) * gain)
    return _decimated(fine), {"symbol_rate": 1 / period}


def fsk(rng, name, period, count, index=1.0, bandwidth_time=None, symbols=None):
    order = int(name[3:])
    levels = _held(rng.integers(order, size=count) if symbols is None else symbols, period) - (order - 1) / 2
    if bandwidth_time:
        f = np.fft.fftfreq(len(levels)) * period * FINE
        levels = np.fft.ifft(np.fft.fft(levels) * 2 ** (-((f / bandwidth_time) ** 2) / 2)).real
    signal = _decimated(cis(np.cumsum(levels) * index / period / FINE))
    return signal, {"symbol_rate": 1 / period, "tone_spacing": index / period}


def ofdm(rng, carriers, prefix, width, count):
    """`prefix` is a share of the useful symbol, and `width` the band in cycles per sample."""
    size = round(FINE * carriers / width)
    grid = np.zeros((count, size), complex)
    grid[:, np.arange(carriers) - carriers // 2] = rng.choice(POINTS["qam16"], (count, carriers))
    symbols, copied = np.fft.ifft(grid), round(prefix * size)
    signal = _decimated(np.hstack([symbols[:, size - copied :], symbols]).ravel())
    return signal, {"symbol_rate": FINE / (size + copied), "tone_spacing": FINE / size}


def sweeps(rng, name, width, product, count, triangular=False):
    """One `lfm` pulse, `fmcw`, or `css` with its data. A negative width falls."""
    period = product / abs(width)
    t = np.arange(int(count * period * FINE)) / (period * FINE)
    shifts = rng.random(count)[t.astype(int)] * (name == "css")
    place = np.abs(t % 2 - 1) if triangular else (t + shifts) % 1
    truth = {"chirp_rate": (abs(width) if triangular else width) / period}
    truth |= {"symbol_rate": 1 / period} if name == "css" else {}
    return _decimated(cis(np.cumsum(place - 0.5) * width / FINE)), truth


def code(rng, name, period):
    order = 2 * rng.integers(2, 6) if name == "p2" else rng.integers(4, 11)
    (row, column), i = np.divmod(np.arange(order**2), order), np.arange(rng.integers(16, 101))
    if name == "costas":
        hops, spacing = np.array(COSTAS[rng.integers(len(COSTAS))]), log_uniform(rng, 1, 3)
        period *= spacing * len(hops)
        signal = _decimated(cis(np.cumsum(_held(hops - hops.mean(), period)) * spacing / period / FINE))
        return signal, {"symbol_rate": 1 / period, "tone_spacing": spacing / period, "chips": len(hops)}
    turns = {
        "barker": np.array(BARKER[rng.integers(3)]) / 2,
        "frank": row * column / order,
        "p1": (2 * row + 1 - order) * (row * order + column) / (2 * order),
        "p2": (2 * column + 1 - order) * (order - 1 - 2 * row) / (4 * order),
        "p3": i**2 / (2 * len(i)),
        "p4": i * (i - len(i)) / (2 * len(i)),
    }[name]
    return _decimated(_held(cis(turns), period)), {"symbol_rate": 1 / period, "chips": len(turns)}


def drawn(rng, name):
    """A signal of any kind above, with settings from their usual ranges, and the band that it fills."""
    period, count = log_uniform(rng, 2.5, 10), round(log_uniform(rng, 150, 1500))
    if name in POINTS:
        return *linear(rng, name, period, count, 0 if rng.random() < 0.2 else None), 1.2 / period
    if name.startswith("fsk"):
        index = 0.5 if rng.random() < 0.3 else log_uniform(rng, 0.4, 3)
        lobe = index * (int(name[3:]) - 1) + 1
        shaping = rng.choice([0, 0, 0.3, 0.5, 1])
        return *fsk(rng, name, period * lobe, round(count / lobe**0.5), index, shaping), 1 / period
    if name == "ofdm":
        carriers = int(rng.choice([52, 128, 300, 600]))
        symbols = max(3 * count // carriers, 6)
        return *ofdm(rng, carriers, rng.choice([1 / 4, 1 / 8, 1 / 16]), 1 / period, symbols), 1 / period
    if name in CODES:
        return *code(rng, name, period * (4 if name == "barker" else 1.3)), 1 / period
    product = 2 ** rng.integers(5, 10) if name == "css" else log_uniform(rng, 32, 512)
    repeats = 1 if name == "lfm" else max(round(2 * count / product), 10 if name == "css" else 3)
    triangular = name == "fmcw" and rng.random() < 0.3
    return *sweeps(rng, name, rng.choice([-1, 1]) / period, product, repeats, triangular), 1 / period


def received(rng, signal, snr_db, band=1.0, channel=None):
    """With margins, a small carrier and an echo, at an SNR in `band`. The noise may be cut to a `channel`'s width."""
    x = np.pad(signal / np.sqrt(np.mean(np.abs(signal) ** 2)), len(signal) // 16 + 4)
    x = (x + 0.05 * cis(rng.random()) * np.roll(x, 1)) * cis(
        rng.uniform(-0.05, 0.05) * band * np.arange(len(x)) + rng.random()
    )
    x = x + (rng.normal(size=len(x)) + 1j * rng.normal(size=len(x))) * np.sqrt(10 ** (-snr_db / 10) / band / 2)
    if channel:
        x = np.fft.ifft(np.fft.fft(x) / np.sqrt(1 + (2 * np.fft.fftfreq(len(x)) / channel) ** 32))
    return x.astype(np.complex64)
