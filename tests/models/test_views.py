import jax
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from drsn_jax.models.baseband import to_baseband
from drsn_jax.models.features import BINS
from drsn_jax.models.preprocessing import ViewPreparation, row_size

_focus, _views = jax.jit(to_baseband), jax.jit(ViewPreparation())


def filled(x):
    return np.pad(np.complex64(x / np.abs(x).max()), (0, 4096 - len(x)))


def sweep(samples, carrier, product=60):
    t = (np.arange(samples) + 0.5) / samples - 0.5
    return np.exp(2j * np.pi * (carrier * samples * t + product * t**2 / 2))


def noise(seed, samples):
    return np.random.default_rng(seed).normal(0, 0.5**0.5, (samples, 2)) @ [1, 1j]


@given(st.integers(400, 1300), st.floats(0.12, 0.38), st.integers(0, 1300), st.booleans())
def test_the_band_and_the_edges_of_a_noisy_sweep_are_found(samples, carrier, margin, is_real):
    x = np.pad(sweep(samples, carrier), margin) + 0.3 * noise(samples, samples + 2 * margin)
    found = _focus(filled(x.real if is_real else x))
    assert found.width * samples == pytest.approx(0.9 * 60, rel=0.25)
    slack = 0.25 * samples + 8
    assert margin - slack <= found.start <= margin + 4
    assert margin + samples - 4 <= found.start + found.length <= margin + samples + slack


@given(st.integers(300, 4096), st.floats(-0.5, 0.5), st.floats(-20, 20))
def test_a_view_does_not_depend_on_carrier_length_or_level(samples, carrier, exponent):
    ours, other = _views(np.stack([filled(sweep(1000, 0.1)), 10**exponent * filled(sweep(samples, carrier))]))
    images = [view[:, -3 - BINS : -3].ravel() for view in (ours, other)]
    assert np.corrcoef(*images)[0, 1] > 0.85
    assert other[8:-8, 4].mean() > 0.9  # With its sweep taken out, it is a steady level.


def test_a_long_burst_keeps_its_symbols_and_has_several_windows():
    symbols = np.random.default_rng(0).choice([-1.0, 1.0], 1000)
    found = _focus(filled(scipy.signal.resample_poly(symbols, 4, 1) * sweep(4000, 0.2, 0)))
    assert 4 / found.step > 2.4
    assert found.windows > 2


def test_the_sidebands_of_a_strong_carrier_set_the_band():
    x = (1 + 0.4 * np.cos(0.1 * np.pi * np.arange(4000))) * sweep(4000, 0.2, 0) + 0.1 * noise(0, 4000)
    assert _focus(filled(x)).width == pytest.approx(0.1, rel=0.1)


def test_spikes_do_not_move_the_focus():
    x = np.pad(sweep(800, 0.2), 600) + 0.05 * noise(0, 2000)
    calm, spiky = _focus(filled(x)), _focus(filled(x + 300 * (np.arange(2000) % 211 == 7)))
    np.testing.assert_allclose(
        [spiky.start, spiky.length, spiky.width], [calm.start, calm.length, calm.width], rtol=0.15
    )


@pytest.mark.parametrize("row", [np.zeros(200), np.ones(200), np.eye(200)[0], np.eye(200)[199], 1e-38 * noise(0, 200)])
def test_odd_rows_give_finite_views(row):
    assert np.isfinite(_views(np.stack([np.pad(np.complex64(row), (0, 3896))] * 2))).all()


def test_all_lengths_share_six_sizes():
    assert sorted({row_size(n) for n in np.geomspace(32, 2**22, 999).astype(int).tolist()}) == [
        4**k for k in range(6, 12)
    ]
