"""Waveforms that no shipped model knows, in plain NumPy. Nothing here comes from the package's own generator."""

import numpy as np
import scipy.signal

SNR_DB = (8, 25)
LENGTHS = (1000, 4000)


def _swept(frequency: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * np.cumsum(frequency))


def _keyed(symbols: np.ndarray, t: np.ndarray) -> np.ndarray:
    return symbols[(t * len(symbols)).astype(int)]


def _crossed_chirps(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    return _swept(band * (t - 0.5)) + _swept(band * (0.5 - t)) * np.exp(2j * np.pi * rng.random())


def _sine_fm(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    return _swept(band / 2 * np.sin(2 * np.pi * (rng.uniform(3, 5) * t + rng.random())))


def _staircase(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    """Up through five tones and down again."""
    return _swept(band * (_keyed(np.array([0, 1, 2, 3, 4, 3, 2, 1, 0]), t) / 4 - 0.5))


def _tone_comb(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    tones = np.linspace(-band / 2, band / 2, 7)[:, None]
    return np.exp(2j * np.pi * (tones * np.arange(len(t)) + rng.random(tones.shape))).sum(axis=0)


def _psk3(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    symbols = np.exp(2j * np.pi * rng.integers(3, size=round(band * len(t))) / 3)
    return scipy.signal.lfilter(scipy.signal.firwin(33, 1.4 * band), 1, _keyed(symbols, t))


def _pulse_position(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    """One slot in eight is on."""
    return _keyed(np.eye(8)[rng.integers(8, size=round(band * len(t) / 12))].ravel(), t) + 0j


def _chirp_keying(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    """Each bit is a rising or a falling sweep."""
    bits = rng.choice([-1, 1], rng.integers(8, 13))
    return _swept(band * _keyed(bits, t) * (t * len(bits) % 1 - 0.5))


def _ringing(rng: np.random.Generator, t: np.ndarray, band: float) -> np.ndarray:
    """A tone that is struck again and again, and dies away."""
    return np.exp(-rng.uniform(3, 5) * (t * rng.integers(4, 8) % 1)) + 0j


WAVEFORMS = {
    "crossed_chirps": _crossed_chirps,
    "sine_fm": _sine_fm,
    "staircase": _staircase,
    "tone_comb": _tone_comb,
    "psk3": _psk3,
    "pulse_position": _pulse_position,
    "chirp_keying": _chirp_keying,
    "ringing": _ringing,
}


def examples(rng: np.random.Generator, name: str, count: int) -> list[np.ndarray]:
    """I/Q in Gaussian noise. Each has its own length, band, carrier, phase and SNR."""
    signals = []
    for length in rng.integers(*LENGTHS, count):
        x = WAVEFORMS[name](rng, np.arange(length) / length, rng.uniform(0.08, 0.25))
        x = x / np.sqrt(np.mean(np.abs(x) ** 2)) * _swept(np.full(length, rng.uniform(-0.2, 0.2)))
        noise = rng.normal(size=(length, 2)) @ [1, 1j] * np.sqrt(0.5) * 10 ** (-rng.uniform(*SNR_DB) / 20)
        signals.append(np.complex64(x * np.exp(2j * np.pi * rng.random()) + noise))
    return signals
