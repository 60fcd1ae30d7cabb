"""The waveforms written a second time, from the textbooks, sharing no code with the package.

A model that only knows the habits of its own generator fails on these. Each waveform is built at baseband on an
oversampled waveform generator (AWG), returned with its main lobe's width in Hz, and then passed through a receiver.
"""

import numpy as np
from scipy import signal

RADAR = ("barker", "barker_lfm", "frequency_coding", "frequency_diversity", "lfm", "nlfm", "cw", "costas", "frank",
         "p1", "p2", "p3", "p4", "t1", "t2", "t3", "t4")  # fmt: skip
MODULATIONS = ("ook", "ask4", "bpsk", "qpsk", "psk8", "qam16", "fsk2", "fsk4", "am_dsb", "am_ssb", "fm")
OTHER_NOISES = ("coloured", "band_limited", "impulsive", "discriminator")
BARKER = [np.array([int(c + "1") for c in code]) for code in ("+++--+-", "+++---+--+-", "+++++--++-+-+")]
POINTS = {"ook": np.arange(2), "ask4": np.arange(4)}
POINTS |= {name: np.exp(2j * np.pi * np.arange(m) / m) for name, m in (("bpsk", 2), ("qpsk", 4), ("psk8", 8))}
POINTS["qam16"] = np.add.outer([-3, -1, 1, 3], [-3j, -1j, 1j, 3j]).ravel()


def log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


def cis(cycles):
    return np.exp(2j * np.pi * cycles)


def power(x):
    return np.mean(np.abs(x) ** 2)


class Bench:
    """The two clocks of one capture, and the room that the receiver leaves for a signal."""

    def __init__(self, rng, radar):
        self.rng, self.real, self.longest = rng, rng.random() < 1 / 3, 20_000 if radar else 40_000
        self.rx_hz = log_uniform(rng, 10e6, 1e9) if radar else log_uniform(rng, 24e3, 250e3)
        self.up, self.down = int(rng.integers(7, 15)), int(rng.choice([23, 29, 31]))  # Primes: the clocks never lock.
        self.awg_hz = self.rx_hz * self.down / self.up
        self.room_hz = self.rx_hz * (0.42 if self.real else 0.66)

    def samples(self, time_bandwidth=0, at_least=0):
        """An AWG length, log-uniform over those at which this time-bandwidth product fits the room."""
        shortest = max(131 * self.awg_hz / self.rx_hz, time_bandwidth * self.awg_hz / self.room_hz, at_least)
        return int(np.ceil(log_uniform(self.rng, shortest, max(shortest, self.longest * self.awg_hz / self.rx_hz))))

    def hold(self, chips, time_bandwidth):
        return np.repeat(chips, -(-self.samples(time_bandwidth) // len(chips)))

    def oscillator(self, hz):
        return cis(np.cumsum(hz) / self.awg_hz)


def phase_code(rng, bench, name):
    """Barker, and the polyphase codes of Frank and of Lewis and Kretschmer."""
    m = rng.choice([4, 6, 8, 10, 12]) if name == "p2" else rng.integers(4, 13)  # P2 needs an even order.
    group, step = np.divmod(np.arange(m * m), m)
    i = np.arange(m * m if rng.random() < 0.5 else rng.integers(16, 129))
    cycles = {
        "barker": (1 - BARKER[rng.integers(3)]) / 4,
        "frank": group * step / m,
        "p1": -(m - 2 * group - 1) * (group * m + step) / (2 * m),
        "p2": -(2 * step + 1 - m) * (2 * group + 1 - m) / (4 * m),
        "p3": i**2 / (2 * len(i)),
        "p4": i**2 / (2 * len(i)) - i / 2,
    }[name]
    x = bench.hold(cis(cycles), 2 * len(cycles))
    return x, 2 * len(cycles) * bench.awg_hz / len(x)


def polytime(rng, bench, name):
    """Fielding's codes: the phase of a stepped (T1, T2) or linear (T3, T4) sweep, rounded down to a few states."""
    states, k, sweep = rng.choice([2, 3, 4, 6], p=[0.7, 0.1, 0.15, 0.05]), rng.integers(4, 7), log_uniform(rng, 12, 100)
    fastest = {"t1": k * (k - 1), "t2": k * (k - 1) / 2, "t3": sweep, "t4": sweep / 2}[name]  # Cycles per pulse.
    n = bench.samples(2 * states * fastest)  # The shortest state counts as the chip.
    t = (np.arange(n) + 0.5) / n
    j, within = np.divmod(k * t, 1)
    cycles = {"t1": within * j, "t2": within * (j - (k - 1) / 2), "t3": sweep * t**2 / 2, "t4": sweep * t * (t - 1) / 2}
    return cis(np.floor(states * cycles[name]) / states), 2 * states * fastest * bench.awg_hz / n


def curved_law(rng, t):
    """A frequency that rises from 0 to 1, clearly not along a line."""
    kind = rng.integers(4)
    if kind == 0:
        return t**2
    if kind == 1:
        edge = rng.uniform(1.15, 1.45)
        return 0.5 + np.tan(edge * (2 * t - 1)) / (2 * np.tan(edge))
    window = signal.windows.hamming(512) if kind == 2 else signal.windows.taylor(512, 5, rng.uniform(35, 45))
    # Stationary phase: the sweep lingers at each frequency in proportion to the power wanted there.
    return np.interp(t, np.r_[0, np.cumsum(window)] / window.sum(), np.linspace(0, 1, 513))


def chirp(rng, bench, name):
    code = BARKER[rng.integers(3)] if name == "barker_lfm" else np.ones(1)
    lobe, least = 2 * len(code), 20
    x = bench.hold(code, least + lobe)
    seconds = len(x) / bench.awg_hz
    sweep_hz = log_uniform(rng, max(least / seconds, bench.rx_hz / 100), bench.room_hz - lobe / seconds)
    t = np.linspace(0, 1, len(x))
    law = curved_law(rng, t) if name == "nlfm" else t
    return x * bench.oscillator(rng.choice([-1, 1]) * sweep_hz * (law - 0.5)), sweep_hz + lobe / seconds


def is_costas(code):
    n = len(code)
    return len(set(code)) == n and all(len(set(code[d:] - code[:-d])) == n - d for d in range(1, n))


def hop_code(rng, name):
    if name == "costas" and rng.random() < 0.4:  # Welch's construction reaches orders that trial cannot.
        prime, root = [(11, 2), (11, 7), (13, 2), (13, 6), (17, 3), (17, 5)][rng.integers(6)]
        return np.roll([pow(root, i, prime) - 1 for i in range(prime - 1)], rng.integers(prime))[:: rng.choice([-1, 1])]
    tones = rng.integers(4, 9) if name == "costas" else rng.integers(2, 9)
    repeats = 0 if name == "costas" else rng.integers(max(tones, 5), 17) - tones
    while True:
        code = rng.permutation(np.r_[np.arange(tones), rng.integers(tones, size=repeats)])
        if is_costas(code) == (name == "costas"):
            return code


def hops(rng, bench, name):
    code = hop_code(rng, name)
    spacing = 1 if rng.random() < 0.4 else log_uniform(rng, 1, 10)  # In cycles per hop; 1 is the orthogonal minimum.
    span = code.max() * spacing + 2
    steps = bench.hold((code - code.max() / 2) * spacing, span * len(code))
    hop_hz = bench.awg_hz * len(code) / len(steps)
    switched = cis(steps * hop_hz * np.arange(len(steps)) / bench.awg_hz)  # A bank of running oscillators.
    return switched if rng.random() < 0.3 else bench.oscillator(steps * hop_hz), span * hop_hz


def tones(rng, bench, name):
    t = np.arange(bench.samples(20)) / bench.awg_hz
    if name == "cw":
        return np.ones(len(t), complex), 2 / t[-1]
    span_hz = log_uniform(rng, max(16 / t[-1], bench.rx_hz / 50), bench.room_hz - 2 / t[-1])
    places = (-0.5, 0 if rng.random() < 0.5 else rng.uniform(-0.25, 0.25), 0.5)
    return sum(rng.uniform(0.85, 1.15) * cis(p * span_hz * t + rng.random()) for p in places), span_hz + 2 / t[-1]


def symbol_clock(rng, bench, lobe):
    """AWG samples per symbol and a symbol count, for a main lobe `lobe` symbol rates wide."""
    fewest = max(3, lobe * bench.rx_hz / bench.room_hz)
    sps = int(np.ceil(log_uniform(rng, fewest, 32) * bench.awg_hz / bench.rx_hz))
    return sps, -(-bench.samples(at_least=33 * sps) // sps)


def root_raised_cosine(sps, beta):
    t = np.arange(-6 * sps, 6 * sps + 1) / sps + 1e-6  # The nudge steps round the removable singularities.
    return (np.sin(np.pi * t * (1 - beta)) + 4 * beta * t * np.cos(np.pi * t * (1 + beta))) / (t - 16 * beta**2 * t**3)


def linear(rng, bench, name):
    square, beta = rng.random() < (0.6 if name in ("ook", "ask4") else 0.2), rng.uniform(0.2, 0.5)
    lobe = 2 if square else 1 + beta
    sps, count = symbol_clock(rng, bench, lobe)
    taps = np.ones(sps) if square else root_raised_cosine(sps, beta)
    x = signal.upfirdn(np.r_[taps, np.zeros(sps)], rng.choice(POINTS[name], count), sps)
    return x[(len(taps) - sps) // 2 :][: count * sps], lobe * bench.awg_hz / sps


def fsk(rng, bench, name):
    m, gaussian = int(name[-1]), rng.random() < 0.5
    index = 0.5 if m == 2 and rng.random() < 0.4 else log_uniform(rng, *((0.32, 2) if m == 2 else (0.25, 1.5)))
    lobe = (m - 1) * index + 1.5
    sps, count = symbol_clock(rng, bench, lobe)
    levels = np.repeat(rng.integers(m, size=count) - (m - 1) / 2, sps)
    if gaussian:
        taps = signal.windows.gaussian(4 * sps + 1, sps * np.sqrt(np.log(2)) / (2 * np.pi * rng.choice([0.3, 0.5])))
        levels = signal.oaconvolve(levels, taps / taps.sum(), "same")
    return bench.oscillator(levels * index * bench.awg_hz / sps), lobe * bench.awg_hz / sps


def speech(rng, n, hz):
    """One syllable: a glottal pulse train with a gliding pitch, or a hiss, through three formants."""
    pitch = log_uniform(rng, 90, 260) * np.linspace(1, rng.uniform(0.8, 1.2), n)
    voice = np.diff(np.floor(rng.random() + np.cumsum(pitch) / hz), prepend=0)
    x = voice + 0.002 * rng.normal(size=n) if rng.random() < 0.85 else 0.03 * rng.normal(size=n)
    for low, high in ((300, 850), (900, 2200), (2300, 3200)):
        radius, angle = np.exp(-np.pi * rng.uniform(60, 160) / hz), 2 * np.pi * rng.uniform(low, high) / hz
        poles = [1, -2 * radius * np.cos(angle), radius**2]
        x = signal.lfilter([sum(poles)], poles, x)
    return x * (0.1 + np.sin(np.linspace(0, np.pi, n)))


def music(rng, n, hz):
    """One chord of decaying notes with overtones, over a little percussive noise."""
    t = np.arange(n) / hz
    notes = 220 * 2 ** (rng.integers(-5, 25, size=rng.integers(2, 5)) / 12)
    x = sum(np.sin(2 * np.pi * (k * note * t + rng.random())) * rng.random() / k for note in notes for k in range(1, 7))
    return (x + 0.2 * rng.normal(size=n)) * np.exp(-rng.uniform(2, 10) * t)


def analogue(rng, bench, name):
    source = speech if rng.random() < 0.6 else music
    top_hz = 3400 if source is speech else min(rng.uniform(4500, 10e3), bench.room_hz / 3)
    n = bench.samples(at_least=0.01 * bench.awg_hz)  # Less than a pitch period is no message.
    factor = int(bench.awg_hz // (3.5 * top_hz))
    hz, lead = bench.awg_hz / factor, rng.integers(300, 900)  # The cut starts mid-sound, with the filters settled.
    audio = []
    while sum(map(len, audio)) < lead + n // factor + 1:
        audio.append(source(rng, int(rng.uniform(0.1, 0.3) * hz), hz))
    audio = signal.lfilter(*signal.butter(3, [250, top_hz], "bandpass", fs=hz), np.concatenate(audio))
    audio = (signal.hilbert(audio) if name == "am_ssb" else audio)[lead : lead + n // factor + 1]
    message = signal.resample_poly(audio, factor, 1)[:n]
    message /= np.abs(message).max()
    if name == "am_dsb":
        return 1 + rng.uniform(0.4, 1) * message, 2 * top_hz
    if name == "am_ssb":
        return message if rng.random() < 0.5 else message.conj(), 2 * top_hz
    deviation_hz = min(top_hz * log_uniform(rng, 0.7, 5), bench.room_hz / 2 - top_hz)
    return bench.oscillator(deviation_hz * message), 2 * (deviation_hz + top_hz)  # Carson's rule.


def ofdm(rng, bench, name):
    carriers = 2 ** rng.integers(5, 10)
    size = int(np.ceil((carriers + 1) * bench.awg_hz / (bench.room_hz * log_uniform(rng, 0.2, 1))))
    prefix = size // rng.choice([4, 8, 16])
    grid = np.zeros((bench.samples(at_least=3 * (size + prefix)) // (size + prefix), size), complex)
    used = np.r_[-carriers // 2 : 0, 1 : carriers // 2 + 1]
    grid[:, used] = rng.choice(POINTS[rng.choice(["qpsk", "qam16"])], (len(grid), carriers))
    symbols = np.fft.ifft(grid)
    return np.hstack([symbols[:, -prefix:], symbols]).ravel(), (carriers + 1) * bench.awg_hz / size


BUILDERS = dict.fromkeys(("barker", "frank", "p1", "p2", "p3", "p4"), phase_code) | dict.fromkeys(POINTS, linear)
BUILDERS |= dict.fromkeys(("t1", "t2", "t3", "t4"), polytime) | dict.fromkeys(("lfm", "nlfm", "barker_lfm"), chirp)
BUILDERS |= dict.fromkeys(("am_dsb", "am_ssb", "fm"), analogue) | {"fsk2": fsk, "fsk4": fsk, "ofdm": ofdm}
BUILDERS |= {"costas": hops, "frequency_coding": hops, "cw": tones, "frequency_diversity": tones}


def receive(rng, bench, name):
    """The signal at the receiver's rate and on its carrier, at unit power."""
    x, width_hz = BUILDERS[name](rng, bench, name)
    n = len(x)
    if name in RADAR:  # A transmitter takes time to rise and fall.
        x = x * signal.windows.tukey(n, rng.uniform(0, 0.04))
    for delay in rng.integers(1, 20, size=rng.integers(3)):
        x = x + 10 ** (rng.uniform(-28, -14) / 20) * cis(rng.random()) * np.r_[np.zeros(delay), x[:-delay]]
    if rng.random() < 0.5:  # An IF filter, wider than the main lobe.
        corner_hz = np.clip(width_hz * log_uniform(rng, 0.7, 3), 0.02 * bench.rx_hz, 0.45 * bench.rx_hz)
        x = signal.lfilter(*signal.butter(rng.integers(2, 6), corner_hz, fs=bench.awg_hz), x)
    half = width_hz / bench.rx_hz / 2
    if bench.real:
        carrier = rng.uniform(0.02 + half, max(0.02 + half, 0.46 - half))
    elif name == "cw" or rng.random() < 0.5:
        carrier = rng.choice([-1, 1]) * rng.uniform(0.02 + half if name == "cw" else 0, 0.44 - half)
    else:
        carrier = half * rng.uniform(-0.05, 0.05)  # Tuned by eye.
    drift = np.cumsum(rng.normal(size=n)) * log_uniform(rng, 0.01, 0.3) / np.sqrt(n) / (2 * np.pi)
    x = x * cis(carrier * bench.rx_hz / bench.awg_hz * np.arange(n) + drift + rng.random())
    x = signal.resample_poly(x.real if bench.real else x, bench.up, bench.down)
    return x / np.sqrt(power(x))


def receiver_noise(rng, kind, n, real):
    """Noise whose measured power is 1."""
    shape = (1 if real else 2, n)
    if kind == "poisson":
        parts = rng.poisson(log_uniform(rng, 0.003, 0.03), shape) * rng.choice([-1.0, 1.0], shape)
        parts[0, rng.integers(n)] = 1  # A draw without a spike could not be scaled.
    else:
        parts = {"gaussian": rng.normal, "laplacian": rng.laplace, "cauchy": rng.standard_cauchy}[kind](size=shape)
    if kind == "gaussian" and rng.random() < 0.3:  # A decimating receiver's floor droops at the band's edges.
        parts = signal.convolve(parts, signal.firwin(31, rng.uniform(0.88, 0.96))[None], "same", "direct")
    x = parts[0] if real else parts[0] + 1j * parts[1]
    return x / np.sqrt(power(x))


def other_noise(rng, kind):
    """Noise that is not white, over a converter's own: a third of draws are real, as a discriminator's always is."""
    n, real = int(log_uniform(rng, 512, 16_000)), kind == "discriminator" or rng.random() < 1 / 3
    x, hz = receiver_noise(rng, "gaussian", n, False), np.fft.fftfreq(n)
    if kind == "coloured":  # From pink to brown.
        x = np.fft.ifft(np.fft.fft(x) * np.maximum(np.abs(hz), 2 / n) ** -rng.uniform(0.5, 1))
    elif kind == "band_limited":
        width = log_uniform(rng, max(0.02, 100 / n), 0.45)
        taps = signal.butter(rng.integers(2, 7), width) if rng.random() < 0.5 else (signal.firwin(129, width), 1)
        x = signal.lfilter(*taps, x) * cis(rng.uniform(width / 2, 0.5 - width / 2) * np.arange(n))
    elif kind == "impulsive":  # Middleton's class A.
        x = x * np.sqrt(rng.poisson(log_uniform(rng, 0.01, 0.3), n) + 0.001)
    else:
        x = signal.lfilter(signal.firwin(65, rng.uniform(0.3, 0.9)), 1, x)
        x = signal.lfilter(*signal.butter(4, rng.uniform(0.15, 0.9)), np.angle(x * np.roll(x, 1).conj()))
    x = x / np.sqrt(power(x)) + log_uniform(rng, 0.003, 0.3) * receiver_noise(rng, "gaussian", n, False)
    return np.float32(x.real) if real else np.complex64(x)


def capture(rng, name, snr_db, noise="gaussian"):
    """One signal as cut from a recording: float32 on a carrier in a third of draws, otherwise complex64."""
    bench = Bench(rng, name in RADAR)
    if name == "noise":
        x = receiver_noise(rng, noise, int(log_uniform(rng, 128, bench.longest)), bench.real)
    else:
        x = receive(rng, bench, name)
        if rng.random() < 0.5:
            start, end = (rng.uniform(0, 0.01, 2) * len(x)).astype(int)
            x = x[start : len(x) - end]
        else:
            x = np.pad(x, rng.integers(len(x), size=2))
        x = x + 10 ** (-snr_db / 20) * receiver_noise(rng, noise, len(x), bench.real)
    x = x + log_uniform(rng, 0.001, 0.03) * (rng.choice([-1, 1]) if bench.real else cis(rng.random()))
    if not bench.real:
        x = x.real + 1j * rng.uniform(0.97, 1.03) * (x * cis(rng.uniform(-2, 2) / 360)).imag
    counts = log_uniform(rng, 20, 4000)  # The signal's RMS in ADC steps; files hold either counts or scaled values.
    x = np.round(x * counts) * (1 if rng.random() < 0.3 else log_uniform(rng, 1e-4, 1) / counts)
    return x.astype(np.float32 if bench.real else np.complex64)
