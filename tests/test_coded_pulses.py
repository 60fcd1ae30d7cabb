import jax
import numpy as np
import pytest
import scipy.signal

import drsn_jax as drsn
from drsn_jax.signals import codes, receiver
from drsn_jax.signals.coded_pulses import LAWS
from drsn_jax.signals.family import draw_class

INDEX = np.arange(512)
PROGRESS = np.float32((INDEX + 0.5) / 512)


def tone(frequency):
    return np.complex64(np.exp(2j * np.pi * frequency * INDEX))


@pytest.mark.parametrize("code", codes.BARKER_CODES)
def test_barker_sidelobes_are_at_most_one(code):
    assert np.abs(np.correlate(code, code, "full")[: len(code) - 1]).max() == 1


@pytest.mark.parametrize(("code", "order"), [(codes.frank, 6), (codes.p1, 6), (codes.p3, 36), (codes.p4, 36)])
def test_polyphase_codes_have_a_perfect_periodic_autocorrelation(code, order):
    np.testing.assert_allclose(np.abs(np.fft.fft(np.exp(2j * np.pi * code(np.arange(36), order)))), 6, atol=1e-6)


def test_worked_codes():
    assert (codes.frank(np.arange(9), 3) * 3 % 3).round().tolist() == [0, 0, 0, 0, 1, 2, 0, 2, 1]
    assert (codes.p2(np.arange(4), 2) * 8).tolist() == [-1, 1, 1, -1]
    assert (codes.p4(np.arange(4), 4) * 8).tolist() == [0, -3, -4, -3]
    np.testing.assert_array_equal(codes.p2(np.arange(64), 8), codes.p2(np.arange(64), 8)[::-1])


@pytest.mark.parametrize(
    ("code", "size", "steps"), [(codes.t1, 4, [0, 1, 2, 3]), (codes.t2, 4, [-1.5, -0.5, 0.5, 1.5])]
)
def test_polytime_codes_approximate_stepped_frequencies(code, size, steps):
    phase = np.asarray(codes.quantised(code(PROGRESS, size), 2, 0))
    assert set(phase % 1) == {0, 0.5}
    ideal = np.concatenate([step * (np.arange(128) + 0.5) / 128 for step in steps])
    np.testing.assert_array_equal(phase, np.floor(2 * ideal) / 2)


@pytest.mark.parametrize(("code", "start"), [(codes.t3, 0), (codes.t4, -15)])
def test_swept_polytime_codes_are_the_sign_of_a_chirp(code, start):
    signs = np.cos(2 * np.pi * codes.quantised(code(PROGRESS, 30), 2, 0))
    assert np.mean(np.round(signs) == np.sign(scipy.signal.chirp(PROGRESS, start, 1, start + 30, phi=-90))) > 0.99


def test_costas_codes_are_as_many_as_known_and_meet_themselves_once():
    by_length = codes.costas_codes()
    assert [len(by_length[length]) for length in range(4, 8)] == [12, 40, 116, 200]
    for length, hops in by_length.items():
        marks = np.eye(length, dtype=int)[hops[-1]]
        assert np.sort(scipy.signal.correlate2d(marks, marks).ravel())[-2:].tolist() == [1, length]


@pytest.mark.parametrize("name", LAWS)
def test_every_class_is_there_within_its_stated_band(name, key):
    pulses, truth = jax.device_get(draw_class(key, drsn.CodedPulses(receiver=False), name, 64))
    np.testing.assert_allclose(np.mean(np.abs(pulses) ** 2, axis=1), 1, rtol=1e-4)
    spectra, cycles = np.abs(np.fft.fft(pulses) / 1024) ** 2, np.abs(np.fft.fftfreq(1024, 1 / 1024))
    assert (spectra * (cycles <= truth["time_bandwidth"][:, None])).sum(axis=1).min() > 0.7
    assert name == "cw" or (spectra * (cycles <= truth["time_bandwidth"][:, None] / 40)).sum(axis=1).max() < 0.7
    assert 0 < truth["reversed"].mean() < 1


@pytest.mark.parametrize("law", range(4))
def test_nlfm_laws_cross_the_band_and_are_not_straight(law, key):
    pulse, product = LAWS["nlfm"](PROGRESS, np.float32([0.5, (law + 0.5) / 4, 0.5, 0]), key)
    frequency = np.diff(np.unwrap(np.angle(pulse))) / (2 * np.pi) * 512 / float(product)
    np.testing.assert_allclose(np.sort(frequency[[0, -1]]), [-0.5, 0.5], atol=0.02)
    assert np.abs(frequency - np.linspace(frequency[0], frequency[-1], 511)).max() > 0.08


def test_a_drawn_costas_pulse_hops_by_a_costas_code(key):
    pulse, _ = LAWS["costas"](PROGRESS, np.float32([0.35, 0.2, 0, 0]), key)
    frequency = np.diff(np.unwrap(np.angle(pulse)))[((np.arange(7) + 0.5) * 512 / 7).astype(int)]
    hops = np.argsort(np.argsort(frequency))
    assert codes.is_costas(hops)
    np.testing.assert_allclose(np.diff(np.sort(frequency)), np.ptp(frequency) / 6, rtol=1e-3)


def test_a_miscut_resamples_and_pads():
    cut = np.asarray(receiver.miscut(tone(0.1), 20.0, -10.0))
    np.testing.assert_allclose(cut[40:], np.exp(0.2j * np.pi * (INDEX * 522 / 512 - 20))[40:], atol=5e-3)
    assert not cut[:10].any()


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
    ends = jax.vmap(lambda key: receiver.phase_noise(key, tone(0), 0.05)[-1])(jax.random.split(key, 2000))
    assert np.angle(ends).std() == pytest.approx(2 * np.pi * 0.05, rel=0.05)


def test_rise_time_clipping_and_quantisation():
    np.testing.assert_allclose(np.abs(receiver.with_rise_time(tone(0), 21.0))[[10, 21, -11]], [0.5, 1, 0.5], atol=1e-5)
    assert receiver.digitised(np.complex64([5 - 0.1j, -0.6 + 0.6j]), 1.0, 2.0).tolist() == [0.75 - 0.25j, -0.75 + 0.75j]


def test_a_random_receiver_changes_a_pulse_but_leaves_it_recognisable(key):
    heard = np.asarray(jax.jit(jax.vmap(receiver.through_receiver, (0, None)))(jax.random.split(key, 32), tone(0.1)))
    np.testing.assert_allclose(np.mean(np.abs(heard) ** 2, axis=1), 1, rtol=1e-4)
    peaks = np.abs(np.fft.fft(heard, 8192) / 512).max(axis=1)
    assert 0.9 < peaks.min() < peaks.max() < 0.9999
