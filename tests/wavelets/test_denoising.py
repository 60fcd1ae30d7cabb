import functools

import jax
import numpy as np
import pytest
import pywt
import scipy.linalg
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from test_wavelets import samples

import drsn_jax as drsn
from drsn_jax import wavelets
from drsn_jax.wavelets.overlap_save import OverlapSave
from drsn_jax.wavelets.sparse import sparse_filter


def gain_db(clean, noisy, denoised):
    return 10 * np.log10(np.sum(np.abs(noisy - clean) ** 2) / np.sum(np.abs(denoised - clean) ** 2))


def test_rules_on_worked_cases():
    assert wavelets.select_threshold(np.zeros(1024), "fixed") == pytest.approx(3.72330)
    assert wavelets.select_threshold(np.zeros(1024), "minimax") == pytest.approx(2.2226)
    assert wavelets.select_threshold(np.zeros(32), "minimax") == 0
    # At 0.5, 1, 3 and 4 the risks n - 2k + sum(min(x, t)^2) are 3, 3.25, 17.25 and 22.25.
    assert wavelets.select_threshold([3, -0.5, 4, 1], "sure") == 0.5
    assert wavelets.select_threshold([3, -0.5, 4, 0.8], "sure") == pytest.approx(0.8)
    assert wavelets.select_threshold([3, -0.5, 4, 1], "heuristic") == 0.5
    assert wavelets.select_threshold([0.3, -0.5, 0.4, 1], "heuristic") == pytest.approx(np.sqrt(2 * np.log(4)))


def test_complex_noise_exceeds_its_threshold_as_rarely_as_real_noise():
    real, of_complex = (wavelets.select_threshold(np.zeros(500, kind), "minimax") for kind in (float, complex))
    assert scipy.stats.rayleigh.sf(of_complex) == pytest.approx(2 * scipy.stats.norm.sf(real), rel=1e-4)


def test_complex_sure_minimises_steins_estimate_with_a_numerical_divergence():
    x = samples((24,), is_complex=True) * np.linspace(1, 3, 24)

    def risk(tau):
        def shrink(x):
            return pywt.threshold(x, tau + 1e-4, "soft")

        divergence = ((shrink(x + 1e-7) - shrink(x)).real + (shrink(x + 1e-7j) - shrink(x)).imag) / 1e-7
        return np.sum(np.abs(shrink(x) - x) ** 2 + 2 * divergence)

    assert wavelets.select_threshold(x, "sure") == pytest.approx(min(np.abs(x), key=risk))


@given(st.floats(0, 1), st.floats(1, 10))
def test_sure_on_a_long_band_is_as_good_as_the_exact_minimum(share, size):
    truth = size * samples((2, 2000))[1] * (np.arange(2000) < 2000 * share)
    x = truth + samples((2000,))

    def risk(tau):
        return np.mean(np.minimum(np.abs(x), tau) ** 2 + 2 * (np.abs(x) > tau))

    assert risk(float(wavelets.select_threshold(x, "sure"))) < min(map(risk, np.abs(x))) + 0.02


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=6), st.sampled_from([1e-20, 0.37, 1e20]))
def test_noise_level_is_the_scaled_median(values, scale):
    x = np.float32(values) * np.float32(scale)
    np.testing.assert_allclose(wavelets.noise_level(x), np.median(np.abs(x)) / 0.6744897502, rtol=1e-6)


@pytest.mark.parametrize(("threshold", "noise"), [("soft", "once"), ("hard", "per_band")])
def test_denoising_equals_the_textbook_recipe(threshold, noise):
    x = samples((3501, 301)) + 5 * np.sin(np.arange(301) ** 2 / 900)
    approximation, *details = pywt.wavedec(x, "sym4", level=3)
    sigmas = [
        np.median(np.abs(details[-1] if noise == "once" else band), 1, keepdims=True) / 0.6744897502 for band in details
    ]
    shrunk = [
        pywt.threshold(band, sigma * np.sqrt(2 * np.log(301)), threshold)
        for band, sigma in zip(details, sigmas, strict=True)
    ]
    ours = wavelets.denoise(x, "sym4", 3, rule="fixed", threshold=threshold, noise=noise)
    np.testing.assert_allclose(ours, pywt.waverec([approximation, *shrunk], "sym4")[:, :301], atol=2e-5)


@pytest.mark.parametrize(
    "settings", [{}, {"rule": "sure"}, {"method": "packets"}, {"method": "sparse", "rule": "heuristic"}]
)
def test_ordinary_signals_gain(settings):
    clean = np.stack([pywt.data.demo_signal(name, 2048) for name in ("Doppler", "HeaviSine", "Blocks")])
    clean = np.vstack([clean / clean.std(axis=1, keepdims=True), np.sin(np.arange(2048) / 9)])
    noisy = clean + 0.3 * samples(clean.shape)
    for rows in zip(clean, noisy, wavelets.denoise(noisy, **settings), strict=True):
        assert gain_db(*rows) > 4


@pytest.mark.parametrize("rule", [None, "heuristic"])
def test_length_silence_scale_and_phase_are_kept(rule):
    denoise = functools.partial(wavelets.denoise, rule=rule)
    x = samples((151,), is_complex=True) + 3 * np.exp(1j * np.arange(151) / 7)
    assert denoise(x).shape == (151,)
    for factor in (0, 1e-12, 1e12j):
        np.testing.assert_allclose(denoise(factor * x), factor * denoise(x), atol=1e-4 * abs(factor))


@pytest.mark.parametrize("rule", ["minimax", "sure"])
def test_gradients_match_finite_differences_and_are_finite_on_silence(rule):
    @jax.jit
    def energy(x, strength):
        return (wavelets.denoise(x, "db2", 2, rule=rule, strength=strength) ** 2).sum()

    x, direction = samples((2, 80)) * np.linspace(1, 3, 80)
    with jax.enable_x64():
        slopes = jax.jit(jax.grad(energy, argnums=(0, 1)))
        by_input, by_strength = slopes(x, 0.7)
        difference = (energy(x + 1e-7 * direction, 0.7 + 1e-7) - energy(x, 0.7)) / 1e-7
        np.testing.assert_allclose(by_input @ direction + by_strength, difference, rtol=1e-4)
        assert np.isfinite(slopes(0 * x, 0.7)[0]).all()


def test_iterative_shrinkage_solves_its_lasso():
    """SciPy solves the dual: the residual is the nearest point whose coefficients all lie within the threshold."""
    x, tau = samples((16,)) * 2, 0.8
    padded = np.pad(x, 8, mode="symmetric")
    low, high = (
        np.hstack([pywt.dwt(np.roll(np.eye(32), -shift, axis=1), "db2", "periodization") for shift in (0, 1)])
        .reshape(2, 2, 32, 16)
        .transpose(0, 1, 3, 2)
        .reshape(2, 32, 32)
    )
    limits = [
        scipy.optimize.LinearConstraint(high, -tau, tau),
        scipy.optimize.LinearConstraint(scipy.linalg.orth(low.T).T, 0, 0),
    ]
    residual = scipy.optimize.minimize(
        lambda r: np.sum((padded - r) ** 2), np.zeros(32), constraints=limits, tol=1e-10
    ).x
    ours = sparse_filter(np.float32(x), "db2", 1, [np.float32(tau)], drsn.soft_threshold, iterations=3000, shifts=2)
    np.testing.assert_allclose(ours, (padded - residual)[8:24], atol=5e-3)


@pytest.mark.parametrize(("shape", "wavelet", "level"), [((70_001,), "db9", 4), ((2, 1, 40_004), "haar", 3)])
def test_a_long_record_in_stretches_equals_the_textbook_recipe(monkeypatch, shape, wavelet, level):
    monkeypatch.setattr("drsn_jax.wavelets.overlap_save.CHUNK_SAMPLES", 4096)
    assert OverlapSave(shape[-1], wavelet, level).are_worthwhile
    x = samples(shape) + 9 * np.sin(np.arange(shape[-1]) ** 2 / 1e5)
    approximation, *details = pywt.wavedec(x, wavelet, level=level)
    tau = np.median(np.abs(details[-1]), -1, keepdims=True) / 0.6744897502 * np.sqrt(2 * np.log(shape[-1]))
    expected = pywt.waverec([approximation, *(pywt.threshold(band, tau) for band in details)], wavelet)
    np.testing.assert_allclose(wavelets.denoise(x, wavelet, level, rule="fixed"), expected[..., : shape[-1]], atol=3e-5)


@pytest.mark.parametrize("is_complex", [False, True])
def test_statistics_of_a_band_of_many_blocks(is_complex):
    x = samples((2, 40_000), is_complex=is_complex) * np.linspace(1, 3, 40_000)
    parts = np.hstack([x.real, x.imag]) if is_complex else x
    np.testing.assert_allclose(wavelets.noise_level(x), np.median(np.abs(parts), 1) / 0.6744897502, rtol=1e-6)
    if not is_complex:
        steps, size = np.linspace(0, np.sqrt(2 * np.log(40_000)), 24), np.abs(x[0]) / 1.5
        best = min(steps, key=lambda tau: np.sum(np.minimum(size, tau) ** 2 + 2 * (size > tau)))
        assert wavelets.select_threshold(x[0], "sure", sigma=1.5) == pytest.approx(1.5 * best)


def test_a_large_batch_equals_its_rows_one_by_one():
    x = np.random.default_rng(0).normal(size=(3, 91, 4096))
    whole = wavelets.denoise(x, "db2", 2, noise="once")
    assert (whole.shape, whole.dtype) == (x.shape, "float32")
    for row in ((0, 0), (1, 37), (2, 90)):
        np.testing.assert_allclose(whole[row], wavelets.denoise(x[row], "db2", 2, noise="once"), atol=1e-5)
