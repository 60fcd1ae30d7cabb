"""The paper's pulses in vectorised NumPy, and wavelet denoising in batched PyWavelets."""

import numpy as np
import pywt

T = np.arange(512, dtype=np.float32) / 512
CHIP = (T * 13).astype(int)
BARKER = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], np.float32)[CHIP]


def noisy_pulses(rng: np.random.Generator, per_class: int, snr_db: float) -> tuple[np.ndarray, np.ndarray]:
    """Pulses of each class in Gaussian noise, and their labels. All in float32, which is NumPy's fast path."""

    def uniform(low: float, high: float) -> np.ndarray:
        return low + (high - low) * rng.random((per_class, 1), np.float32)

    def wave(turns: np.ndarray) -> np.ndarray:
        return np.cos(np.float32(2 * np.pi) * (turns + uniform(0, 1)))

    def sweep(exponent: int) -> np.ndarray:
        rise = T**exponent / (exponent + 1)
        return wave(T * (uniform(20, 30) + uniform(50, 200) * np.where(uniform(0, 1) < 0.5, rise, 1 - rise)))

    def unit_power(rows: np.ndarray) -> np.ndarray:
        return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) / 512)[:, None]

    clean = [
        BARKER * wave(uniform(10, 30) * T),
        BARKER * wave(T * (uniform(10, 30) + uniform(100, 200) * T / 2)),
        wave(T * np.where(rng.random((per_class, 13)) < 0.5, uniform(10, 20), uniform(100, 200))[:, CHIP]),
        wave(uniform(10, 20) * T) + wave(uniform(50, 60) * T) + wave(uniform(90, 100) * T),
        sweep(1),
        sweep(2),
        wave(uniform(10, 30) * T),
    ]
    noise = unit_power(rng.standard_normal((7 * per_class, 512), np.float32))
    return unit_power(np.vstack(clean)) + np.float32(10 ** (-snr_db / 20)) * noise, np.repeat(range(7), per_class)


def denoise(x: np.ndarray, rule: str) -> np.ndarray:
    """Seven levels of db9 and a soft threshold, by the `fixed` or the `heuristic` rule."""
    approximation, *details = pywt.wavedec(x, "db9", level=7)
    sigma = np.median(np.abs(details[-1]), axis=-1, keepdims=True) / np.float32(0.6744897502)
    shrunk = []
    for band in details:
        tau = sigma * (np.float32(np.sqrt(2 * np.log(x.shape[-1]))) if rule == "fixed" else _heuristic(band / sigma))
        shrunk.append(band - np.clip(band, -tau, tau))
    return pywt.waverec([approximation, *shrunk], "db9")[..., : x.shape[-1]]


def denoise_packets(x: np.ndarray) -> np.ndarray:
    """32 packets of db9, with the noise level from the quietest and the heuristic rule in each."""
    packets, lengths = x[..., None, :], []
    for _ in range(5):
        lengths.append(packets.shape[-1])
        packets = np.concatenate(pywt.dwt(packets, "db9"), axis=-2)
    medians = np.median(np.abs(packets), axis=-1, keepdims=True)
    sigma = np.quantile(medians, 0.15, axis=-2, keepdims=True).astype(np.float32) / np.float32(0.6744897502)
    tau = sigma * _heuristic(packets / sigma)
    packets -= np.clip(packets, -tau, tau)
    for length in reversed(lengths):
        packets = pywt.idwt(*np.split(packets, 2, axis=-2), "db9")[..., :length]
    return packets[..., 0, :]


def _heuristic(band: np.ndarray) -> np.ndarray:
    count, squares = band.shape[-1], np.sort(band**2)
    totals, universal = np.cumsum(squares, axis=-1), np.float32(np.sqrt(2 * np.log(count)))
    risk = totals + np.arange(count, dtype=np.float32)[::-1] * (squares + 2)
    sure = np.sqrt(np.take_along_axis(squares, risk.argmin(axis=-1, keepdims=True), axis=-1))
    sparse = totals[..., -1:] / count - 1 < np.log2(count) ** 1.5 / np.sqrt(count)
    return np.where(sparse, universal, np.minimum(sure, universal))
