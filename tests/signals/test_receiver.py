import jax
import numpy as np
import pytest
import scipy.signal

from drsn_jax.dsp.filters import band_pass
from drsn_jax.signals import receiver

INDEX = np.arange(512)


def tone(frequency):
    return np.complex64(np.exp(2j * np.pi * frequency * INDEX))


def test_a_miscut_delays_and_resamples():
    cut = np.asarray(receiver.miscut(tone(0.1), 20.5, 0.01))
    np.testing.assert_allclose(cut[40:], np.exp(0.2j * np.pi * (INDEX - 20.5) * 1.01)[40:], atol=1e-2)
    assert not cut[:10].any()


def test_a_band_pass_has_the_gain_of_a_butterworth_filter():
    _, gain = scipy.signal.freqs(*scipy.signal.butter(8, 0.1, analog=True), [0.0, 0.1, 0.12])
    apply_channel = [np.abs(band_pass(tone(0.2 + offset), 0.2, 0.2))[256] for offset in (0, 0.1, 0.12)]
    np.testing.assert_allclose(apply_channel, np.abs(gain), atol=1e-3)


def test_multipath_equals_a_filter():
    np.testing.assert_allclose(
        receiver.multipath(tone(0.1), np.array([3.0]), np.array([0.5j])),
        scipy.signal.lfilter([1, 0, 0, 0.5j], 1, tone(0.1)),
        atol=1e-5,
    )


def test_passband_gain_at_a_quarter_of_the_rate():
    gain = np.abs(receiver.uneven_passband(tone(0.25), 8.0, 4.0))[200:300]
    np.testing.assert_allclose(20 * np.log10(gain), 8 / 4 - 4 / 4, atol=0.05)


def test_iq_imbalance_has_the_textbook_image():
    spectrum = np.abs(np.fft.fft(receiver.iq_imbalance(tone(1 / 8), 1.0, 0.01))) ** 2
    gain, cosine = 10 ** (1 / 20), np.cos(2 * np.pi * 0.01)
    assert spectrum[-64] / spectrum[64] == pytest.approx(
        (1 + gain**2 - 2 * gain * cosine) / (1 + gain**2 + 2 * gain * cosine), rel=1e-3
    )


def test_phase_noise_wanders_as_far_as_asked(key):
    ends = jax.vmap(lambda key: receiver.phase_noise(key, tone(0), 0.05 / 512**0.5)[-1])(jax.random.split(key, 2000))
    assert np.angle(ends).std() == pytest.approx(2 * np.pi * 0.05, rel=0.05)


def test_rise_time_clipping_and_quantisation():
    np.testing.assert_allclose(
        np.abs(receiver.with_rise_time(tone(0), 21.0, 512))[[10, 21, -11]], [0.5, 1, 0.5], atol=1e-5
    )
    assert receiver.digitised(np.complex64([5 - 0.1j, -0.6 + 0.6j]), 1.0, 2.0).tolist() == [0.75 - 0.25j, -0.75 + 0.75j]


def test_the_analytic_signal_equals_scipys():
    x = np.float32(np.random.default_rng(0).normal(size=512))
    np.testing.assert_allclose(receiver.analytic(x), scipy.signal.hilbert(x, 1024)[:512], atol=0.1)


def test_ac_coupling_loses_3_db_at_its_corner_and_nothing_without_one():
    assert np.abs(receiver.ac_coupled(tone(0.05), 0.05))[256] == pytest.approx(0.5**0.5, abs=1e-3)
    np.testing.assert_allclose(receiver.ac_coupled(tone(0), 0.0), tone(0), atol=1e-5)
