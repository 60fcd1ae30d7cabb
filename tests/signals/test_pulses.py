import jax
import numpy as np
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import drsn_jax as drsn
from drsn_jax.dsp.oscillators import cos_turns, sin_turns
from drsn_jax.signals.family import draw_class

T_US = np.arange(512) / 512
BARKER = np.array([{"+": 1, "-": -1}[sign] for sign in "+++++--++-+-+"])[(T_US * 13).astype(int)]


def drawn(name, count=40, **settings):
    pulses, parameters = jax.device_get(draw_class(jax.random.key(1), drsn.RadarPulses(**settings), name, count))
    return [(pulse, {field: values[k] for field, values in parameters.items()}) for k, pulse in enumerate(pulses)]


def assert_same_shape(pulse, expected):
    np.testing.assert_allclose(pulse, expected / np.sqrt(np.mean(expected**2)), atol=1e-3)


@given(st.floats(-1e4, 1e4, width=32, allow_subnormal=False))
def test_oscillators_equal_numpys(turns):
    phases = np.float32(turns) + np.linspace(0, 1, 64, dtype="float32")
    np.testing.assert_allclose(cos_turns(phases), np.cos(2 * np.pi * phases.astype(float)), atol=5e-7)
    np.testing.assert_allclose(sin_turns(phases), np.sin(2 * np.pi * phases.astype(float)), atol=5e-7)


@pytest.mark.parametrize(("name", "method"), [("lfm", "linear"), ("nlfm", "quadratic"), ("barker_lfm", "linear")])
def test_sweeps_equal_scipys_chirps(name, method):
    for pulse, truth in drawn(name):
        ends = [truth["carrier_mhz"], truth["carrier_mhz"] + truth["bandwidth_mhz"]]
        start, stop = ends[::-1] if truth.get("downward") else ends
        chirp = scipy.signal.chirp(T_US, start, 1, stop, method, phi=360 * truth["phase_turns"])
        assert_same_shape(pulse, chirp * (BARKER if name == "barker_lfm" else 1))


@pytest.mark.parametrize(("name", "exponent"), [("lfm", 1), ("nlfm", 2)])
def test_instantaneous_frequency_follows_the_law(name, exponent):
    for pulse, truth in drawn(name, 10):
        measured = np.diff(np.unwrap(np.angle(scipy.signal.hilbert(pulse)))) * 512 / (2 * np.pi)
        rise = (T_US[1:] - 0.5 / 512) ** exponent
        law = truth["carrier_mhz"] + truth["bandwidth_mhz"] * (1 - rise if truth["downward"] else rise)
        assert np.median(np.abs(measured - law)) < 1.5


@pytest.mark.parametrize(("name", "signs"), [("cw", 1), ("barker", BARKER)])
def test_tone_and_barker_code(name, signs):
    for pulse, truth in drawn(name):
        assert_same_shape(pulse, signs * np.cos(2 * np.pi * (truth["carrier_mhz"] * T_US + truth["phase_turns"])))


def test_frequency_code_switches_between_running_oscillators():
    for pulse, truth in drawn("frequency_coding"):
        low, high = (np.cos(2 * np.pi * (truth[f] * T_US + truth["phase_turns"])) for f in ("carrier_mhz", "high_mhz"))
        assert_same_shape(pulse, np.where(truth["code"][(T_US * 13).astype(int)], high, low))


def test_diversity_is_three_equal_tones_at_independent_phases():
    phases = []
    for pulse, truth in drawn("frequency_diversity"):
        angles = 2 * np.pi * np.outer(T_US, [truth["carrier_mhz"], truth["middle_mhz"], truth["high_mhz"]])
        fit, residual, *_ = np.linalg.lstsq(np.hstack([np.cos(angles), np.sin(angles)]), pulse)
        tones = fit[:3] + 1j * fit[3:]
        assert residual < 1e-4
        np.testing.assert_allclose(np.abs(tones), np.abs(tones[0]), rtol=1e-3)
        phases.append(tones[1:] / tones[0])
    assert np.abs(np.mean(phases, axis=0)).max() < 0.4


@pytest.mark.parametrize(
    ("name", "field", "low", "high"),
    [
        ("cw", "carrier_mhz", 10, 30),
        ("barker_lfm", "bandwidth_mhz", 100, 200),
        ("frequency_coding", "high_mhz", 100, 200),
        ("frequency_diversity", "middle_mhz", 50, 60),
        ("lfm", "carrier_mhz", 20, 30),
        ("nlfm", "bandwidth_mhz", 50, 200),
        ("nlfm", "phase_turns", 0, 1),
    ],
)
def test_parameters_are_uniform_over_the_papers_ranges(name, field, low, high):
    values = [truth[field] for _, truth in drawn(name, 400)]
    assert scipy.stats.kstest(values, scipy.stats.uniform(low, high - low).cdf).pvalue > 1e-3


def test_labels_choose_the_class_under_jit_and_vmap(key):
    labels = np.array([6, 0, 4])
    pulses = jax.jit(jax.vmap(drsn.radar_pulses, in_axes=(0, None)))(jax.random.split(key), labels)
    assert pulses.shape == (2, 3, 512)
    np.testing.assert_allclose(np.mean(pulses**2, axis=-1), 1, rtol=1e-5)
    spectra = np.abs(np.fft.rfft(pulses)) ** 2
    peak_share = spectra.max(axis=-1) / spectra.sum(axis=-1)
    assert peak_share[:, 0].min() > 0.35 > peak_share[:, 1:].max()


def test_rate_and_length_are_settings(key):
    assert drsn.radar_pulses(key, [0], sample_rate_hz=460e6).shape == (1, 460)
    ((pulse, truth),) = drawn("cw", 1, sample_rate_hz=1024e6, duration_s=0.25e-6, length=300)
    assert not pulse[256:].any()
    assert_same_shape(pulse[:256], np.cos(2 * np.pi * (truth["carrier_mhz"] * T_US[:256] / 2 + truth["phase_turns"])))


@pytest.mark.parametrize(
    ("labels", "settings", "cause"),
    [([7], {}, "Labels"), ([0], {"sample_rate_hz": 1e8}, "alias"), ([0], {"length": 100}, "length")],
)
def test_bad_settings_are_named(key, labels, settings, cause):
    with pytest.raises(drsn.InputError, match=cause):
        drsn.radar_pulses(key, labels, **settings)
