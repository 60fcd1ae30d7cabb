import jax
import numpy as np
import pytest
import pywt
from hypothesis import example, given
from hypothesis import strategies as st

import drsn_jax as drsn
from drsn_jax import wavelets

NAMES = st.sampled_from([name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)])
MODES = st.sampled_from(["symmetric", "periodization"])


def samples(shape, is_complex=False):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1] if is_complex else parts[0]


@pytest.mark.parametrize("name", [*(f"db{order}" for order in range(1, 21)), "sym5", "coif3"])
def test_filters_equal_pywavelets(name):
    np.testing.assert_allclose(wavelets.filter_bank(name), pywt.Wavelet(name).filter_bank, atol=1e-9)


@given(NAMES, MODES, st.integers(1, 700), st.sampled_from([(), (3,), (2, 1)]), st.booleans())
@example("db9", "symmetric", 4096, (2,), True)
@example("db2", "periodization", 151, (), False)
@example("db3", "periodization", 64, (), False)
@example("haar", "symmetric", 129, (), False)
def test_levels_equal_pywavelets_and_reconstruct(name, mode, length, batch, is_complex):
    x = samples((*batch, length), is_complex)
    ours = wavelets.wavedec(x, name, mode=mode)
    for band, expected in zip(ours, pywt.wavedec(x, name, mode=mode), strict=True):
        assert band.shape == expected.shape
        np.testing.assert_allclose(band, expected, atol=5e-6)
    restored = wavelets.waverec(ours, name, mode)
    assert restored.shape == pywt.waverec(jax.device_get(ours), name, mode).shape
    np.testing.assert_allclose(restored[..., :length], x, atol=1e-5)


@given(NAMES, MODES, st.integers(1, 12))
def test_one_level_of_a_signal_shorter_than_the_filter(name, mode, length):
    x = samples((length,))
    bands = wavelets.dwt(x, name, mode)
    np.testing.assert_allclose(bands, pywt.dwt(x, name, mode), atol=5e-6)
    np.testing.assert_allclose(wavelets.idwt(*bands, name, mode)[:length], x, atol=1e-5)


@pytest.mark.parametrize(("mode", "order"), [("symmetric", "natural"), ("periodization", "freq")])
def test_packets_equal_pywavelets_and_reconstruct(mode, order):
    x = samples((2, 151), is_complex=True)
    packets = wavelets.packet_decompose(x, "sym4", mode, 3, order=order)
    expected = [node.data for node in pywt.WaveletPacket(x[1], "sym4", mode).get_level(3, order)]
    np.testing.assert_allclose(packets[1], expected, atol=5e-6)
    np.testing.assert_allclose(
        wavelets.packet_reconstruct(packets, "sym4", mode, length=151, order=order), x, atol=1e-5
    )


@pytest.mark.parametrize("is_complex", [False, True])
def test_morlet_transform_equals_pywavelets(is_complex):
    x, scales = samples((2, 301), is_complex), [2, 5, 16, 90]
    ours, frequencies = jax.jit(lambda x: wavelets.cwt(x, scales, "cmor1.5-1.0", 0.5))(x)
    expected, expected_frequencies = pywt.cwt(x, scales, "cmor1.5-1.0", 0.5, precision=20)
    np.testing.assert_allclose(ours, expected, atol=5e-3)
    np.testing.assert_allclose(frequencies, expected_frequencies, rtol=1e-3)


def test_the_gradient_of_an_orthogonal_transforms_energy_is_the_signal():
    def half_energy(x):
        return sum((band**2).sum() for band in wavelets.wavedec(x, "coif2", "periodization", 2)) / 2

    x = samples((3, 64))
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(half_energy)))(x), x, atol=1e-5)


def test_transforms_ask_a_gpu_for_full_precision():
    program = jax.jit(lambda x: wavelets.denoise(x, rule="heuristic")).lower(samples((300,))).as_text()
    assert program.count("dot_general") == program.count("precision = [HIGHEST, HIGHEST]") > 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wavelets.wavedec(np.ones(2175), "db9", level=7), "2175 samples allow 0 to 6 levels"),
        (lambda: wavelets.denoise(np.ones(20), rule="heuristic"), "20 samples allow"),
        (lambda: wavelets.wavedec(np.ones(64), "db99"), "Unknown wavelet 'db99'"),
        (lambda: wavelets.wavedec(np.ones(64), "db2", "zero"), "Unknown mode"),
        (lambda: wavelets.cwt(np.ones(64), [1], "mexh"), "cmorB-C"),
        (lambda: wavelets.denoise(np.where(np.arange(99) == 7, np.inf, 1)), r"Sample \[7\] is inf"),
        (lambda: wavelets.denoise(np.ones(99), rule="best"), "minimax"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(drsn.InputError, match=cause):
        call()
