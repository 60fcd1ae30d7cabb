"""The default denoiser, on signals that are drawn here with NumPy and SciPy."""

import jax
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import drsn_jax as drsn
from drsn_jax.dsp.stft import istft, stft
from drsn_jax.errors import InputError
from drsn_jax.wavelets import denoise, spectrogram

LENGTH = 4096


def symbols(rng, count):
    return 1j ** rng.integers(4, size=count)


def shaped_qpsk(rng, length, rate):
    """With a root-raised-cosine spectrum, which is cut off where it is wider than the band."""
    count, bins = round(2 * length * rate), np.fft.fftfreq(2 * length, 1 / (2 * length)).round().astype(int)
    gain = np.cos(np.pi / 2 * np.clip((np.abs(bins) / count - 0.5) / 0.35 + 0.5, 0, 1))
    return np.fft.ifft(np.fft.fft(symbols(rng, count))[bins % count] * gain)[:length]


KINDS = {
    "tone": lambda rng, n: np.ones(n),
    "narrow": lambda rng, n: shaped_qpsk(rng, n, rng.uniform(0.01, 0.08)),
    "wide": lambda rng, n: shaped_qpsk(rng, n, rng.uniform(0.08, 0.7)),
    "filling": lambda rng, n: shaped_qpsk(rng, n, rng.uniform(0.7, 1)),
    "white": lambda rng, n: np.fft.ifft(symbols(rng, n)),
    "echo": lambda rng, n: scipy.signal.lfilter([1, 0, rng.uniform(0, 0.9)], 1, symbols(rng, n)),
    "unshaped": lambda rng, n: np.repeat(symbols(rng, n), rng.integers(1, 64))[:n],
    "fsk": lambda rng, n: np.exp(1j * np.cumsum(np.repeat(rng.choice([-0.3, 0.3], n), rng.integers(4, 32))[:n])),
    "chirp": lambda rng, n: np.exp(1j * np.pi * rng.uniform(0.05, 1) * np.arange(n) ** 2 / n),
}


def noisy_row(rng, kind, length, snr_db, carrier, *, real):
    clean = KINDS[kind](rng, length) * np.exp(2j * np.pi * (carrier * np.arange(length) + rng.random()))
    noise = rng.normal(size=(length, 2)) @ [1, 1j]
    clean, noise = (clean.real, noise.real) if real else (clean, noise)
    return clean, clean + noise * np.linalg.norm(clean) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)


def gains_db(clean, noisy, denoised):
    return 20 * np.log10(np.linalg.norm(noisy - clean, axis=-1) / np.linalg.norm(denoised - clean, axis=-1))


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_it_never_loses_and_narrow_signals_gain_at_any_carrier_snr_and_zero_fill(kind, real):
    rng, rows = np.random.default_rng(0), []
    for snr_db in np.linspace(0, 40, 32):
        length = rng.choice([LENGTH, rng.integers(1024, LENGTH)])
        before = rng.choice([0, rng.integers(LENGTH - length + 1)])
        row = noisy_row(rng, kind, length, snr_db, rng.uniform(-0.5, 0.5), real=real)
        rows.append(np.pad(row, ((0, 0), (before, LENGTH - length - before))))
    clean, noisy = np.swapaxes(rows, 0, 1)
    denoised = np.asarray(denoise(noisy))
    assert gains_db(clean, noisy, denoised).min() > (3 if kind in ("tone", "narrow") else -0.5)
    assert not denoised[scipy.ndimage.binary_opening(noisy == 0, np.ones((1, 32)))].any()


@pytest.mark.parametrize("real", [False, True])
def test_a_strong_tone_or_qpsk_in_the_upper_band_gains(real):
    rng = np.random.default_rng(1)
    cases = [("tone", 0.3), ("narrow", 0.2), ("tone", 0.25), ("tone", 0.499)] * 8
    clean, noisy = np.swapaxes([noisy_row(rng, kind, LENGTH, 30, at, real=real) for kind, at in cases], 0, 1)
    assert gains_db(clean, noisy, denoise(noisy)).min() > 5
    if real:  # Naming a wavelet alone does not bring back the assumption that the upper band is empty.
        assert gains_db(clean, noisy, denoise(noisy, "sym4", 3)).min() > -0.5


def test_zero_fill_gains_as_much_as_the_samples_alone():
    clean, noisy = noisy_row(np.random.default_rng(2), "tone", 1500, 0, 0.02, real=True)
    alone, filled = denoise(noisy), denoise(np.pad(noisy, (0, LENGTH - 1500)))
    assert gains_db(clean, noisy, filled[:1500]) > 14
    np.testing.assert_allclose(filled[:1500], alone, atol=0.03)


def test_the_papers_pulses_gain(key):
    clean = np.asarray(drsn.radar_pulses(key, np.arange(70) % 7))
    noisy = clean + 0.1 * np.random.default_rng(3).normal(size=clean.shape)
    gains = gains_db(clean, noisy, denoise(noisy))
    assert gains.min() > -0.5
    assert gains.mean() > 2


def test_a_long_record_has_no_seams_and_keeps_a_white_burst_that_fills_whole_segments():
    rng, size = np.random.default_rng(4), spectrogram.SEGMENT
    clean = np.zeros(5 * size + 77)
    clean[size // 2 : size + 3000] = np.cos(2.2 * np.arange(size // 2 + 3000))
    clean[2 * size - 5000 : 4 * size + 5000] = rng.normal(size=2 * size + 10_000)
    noisy = clean + 0.1 * rng.normal(size=len(clean))
    denoised = np.asarray(denoise(noisy))
    for part, least in (
        (slice(size - 200, size + 200), 8),
        (slice(2 * size, 4 * size), -0.01),
        (slice(-9000, None), 15),
    ):
        assert gains_db(clean[part], noisy[part], denoised[part]) > least
    np.testing.assert_allclose(jax.jit(denoise)(noisy), denoised, atol=1e-4)


def test_a_known_noise_level_serves_where_no_floor_shows():
    clean, noisy = noisy_row(np.random.default_rng(5), "narrow", LENGTH, -12, 0.3, real=False)
    np.testing.assert_array_equal(denoise(noisy), noisy.astype(np.complex64))
    for method in ("spectrogram", "packets"):
        assert gains_db(clean, noisy, denoise(noisy, noise=np.std(noisy - clean), method=method)) > 8


@pytest.mark.slow
def test_its_gradient_matches_finite_differences_and_is_finite_on_silence():
    rng = np.random.default_rng(6)
    x, direction = noisy_row(rng, "tone", 600, 10, 0.3, real=True)[1], rng.normal(size=600)
    energy = jax.jit(jax.value_and_grad(lambda x, strength: (denoise(x, strength=strength) ** 2).sum(), (0, 1)))
    with jax.enable_x64():
        value, (by_input, by_strength) = energy(x, 0.7)
        difference = (energy(x + 1e-7 * direction, 0.7 + 1e-7)[0] - value) / 1e-7
        np.testing.assert_allclose(by_input @ direction + by_strength, difference, rtol=1e-4)
    assert by_strength < 0
    assert all(np.isfinite(slope).all() for slope in energy(np.float32(0 * x), 0.7)[1])


@pytest.mark.parametrize(
    "settings", [{"method": "spectrogram", "rule": "sure"}, {"method": "spectrogram", "noise": "once"}, {"noise": -1}]
)
def test_a_setting_that_cannot_apply_is_refused(settings):
    with pytest.raises(InputError, match=f"`{[*settings][-1]}`"):
        denoise(np.ones(64), **settings)


@pytest.mark.parametrize("real", [False, True])
def test_the_stft_equals_scipys_and_inverts(real):
    x = noisy_row(np.random.default_rng(7), "white", 101, 0, 0, real=real)[1]
    window = np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
    peer = scipy.signal.ShortTimeFFT(window, 16, 1, fft_mode="onesided" if real else "twosided", phase_shift=None)
    np.testing.assert_allclose(stft(x, 32), peer.stft(x).T / np.linalg.norm(window), atol=1e-6)
    np.testing.assert_allclose(istft(stft(x, 32), 32, 101), x, atol=1e-6)
