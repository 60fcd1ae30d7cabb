import jax
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import drsn_jax as drsn
from drsn_jax.datasets.synthetic import draw_grid
from drsn_jax.signals import link, modulators
from drsn_jax.signals.family import draw_class
from drsn_jax.signals.taxonomy import FAMILY_OF
from drsn_jax.signals.waveforms.catalogue import WAVEFORMS

T = np.arange(-96, 97, dtype="float32") / 16


# Each class takes seconds to compile, so the default suite has one of each shape.
QUICK = {"barker", "nlfm", "costas", "frank", "t3", "ook", "qpsk", "fsk2", "css"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in WAVEFORMS if name != "unknown"],
)
def test_every_class_is_there_within_its_stated_band(name, key):
    signals, truth = jax.device_get(draw_class(key, drsn.Captures(length=1024), name, 48))
    np.testing.assert_allclose(np.sum(np.abs(signals) ** 2, axis=1), truth["samples"], rtol=1e-4)
    assert not (signals * (np.arange(1024) >= truth["samples"][:, None])).any()
    spectra, away = np.abs(np.fft.fft(signals)) ** 2, np.abs(np.fft.fftfreq(1024))
    inside = (spectra * (away <= 0.6 * truth["bandwidth_cycles"][:, None])).sum(axis=1) / spectra.sum(axis=1)
    assert inside.min() > 0.7
    assert truth["bandwidth_cycles"].max() < 0.9
    assert 0 < truth["reversed"].mean() < 1


def test_two_root_raised_cosines_make_a_raised_cosine():
    root = np.asarray(modulators.root_raised_cosine(T, 0.5))
    np.testing.assert_allclose(modulators.raised_cosine(T, 0.5), np.convolve(root, root, "same") / 16, atol=3e-3)


@pytest.mark.parametrize("bandwidth_time", [0.3, 1.0])
def test_gaussian_shaping_equals_a_gaussian_filter(bandwidth_time):
    tones, t = np.random.default_rng(0).choice([-0.25, 0.25], 40).astype("float32"), (np.arange(2560) + 0.5) / 64 - 0.5
    sigma = 64 * np.sqrt(np.log(2)) / (2 * np.pi * bandwidth_time)
    frequency = scipy.ndimage.gaussian_filter1d(np.repeat(tones, 64), sigma, truncate=6)
    turns = np.unwrap(np.float64(modulators.gaussian_fsk_turns(tones, np.float32(t), bandwidth_time)), period=1)
    np.testing.assert_allclose(np.gradient(turns, t)[200:-200], frequency[200:-200], atol=2e-3)
    pulses = modulators.linear(tones + 0j, np.float32(t), lambda t: modulators.gaussian_pulse(t, bandwidth_time))
    np.testing.assert_allclose(pulses.real[400:-400], frequency[400:-400], atol=2e-3)


def test_a_link_keeps_the_power_and_tunes_inside_the_band(key):
    clean = np.complex64(np.exp(2j * np.pi * np.polyval([1e-4, -0.05, 0], np.arange(2048))) * (np.arange(2048) < 500))
    signal, sent = jax.jit(jax.vmap(lambda key: link.arrive(key, jax.numpy.asarray(clean), 500.0, 0.1)))(
        jax.random.split(key, 200)
    )
    spectra = np.abs(np.fft.fft(signal)) ** 2
    np.testing.assert_allclose(spectra.sum(axis=1) / 2048 / 500, 1, atol=0.12)
    near = np.abs((np.fft.fftfreq(2048) - sent.carrier[:, None] + 0.5) % 1 - 0.5) < 0.06
    assert ((spectra * near).sum(axis=1) / spectra.sum(axis=1)).min() > 0.95
    assert (sent.recorded.sum(axis=1).min() < 500, sent.recorded.sum(axis=1).max() > 1500) == (True, True)
    assert 0.2 < sent.is_real.mean() < 0.5


@pytest.mark.parametrize("noise", ["gaussian", "cauchy", "laplacian+poisson"])
def test_noise_on_some_samples_has_the_snr_there(noise, key):
    marked = np.arange(1000) < np.array([[200], [900]])
    added = drsn.add_noise(key, marked + 0j, noise, 3, signal_power=1.0, where=marked) - marked
    assert not added[~marked].any()
    np.testing.assert_allclose(np.mean(np.abs(added) ** 2, axis=1, where=marked), 10**-0.3, rtol=1e-4)


def test_received_tones_have_the_snr_asked_for(key):
    family = drsn.Captures(shortest=1024, length=1024, classes=("cw",), impairments=("carrier", "real_recording"))
    rows = np.asarray(draw_grid(key, family, ("gaussian",), np.zeros(1), 100).signals)
    spectra = np.sort(np.abs(np.fft.fft(rows, 8192)) ** 2) / 1024**2
    share = spectra[:, -1] * np.where(rows.imag.any(axis=1), 1, 2) / np.mean(np.abs(rows) ** 2, axis=1)
    assert np.median(share) == pytest.approx(0.5, abs=0.04)


def test_every_class_has_a_family():
    assert WAVEFORMS.keys() - FAMILY_OF.keys() == {"unknown"}


def through(impairments, key, count=16):
    """A burst of band-limited noise, and what `count` links make of it in white noise 20 dB below it."""
    rng = np.random.default_rng(0)
    burst = scipy.signal.resample(rng.normal(size=(40, 2)) @ [0.5**0.5, 0.5**0.5 * 1j], 400)
    clean = jax.numpy.asarray(np.pad(burst / np.sqrt(np.mean(np.abs(burst) ** 2)), (0, 112)), "complex64")
    noise = np.complex64(rng.normal(0, 0.1 * 0.5**0.5, (512, 2)) @ [1, 1j])

    def one(key):
        signal, chosen = link.arrive(key, clean, 400.0, 0.1, impairments=impairments)
        return link.record(key, signal + noise, chosen, impairments), chosen

    return (clean + noise) * (np.arange(512) < 400), *jax.device_get(
        jax.jit(jax.vmap(one))(jax.random.split(key, count))
    )


def test_with_no_impairment_only_the_noise_is_added(key):
    expected, rows, _ = through((), key)
    np.testing.assert_allclose(rows, np.broadcast_to(expected, rows.shape), atol=1e-4)
    with pytest.raises(drsn.InputError, match="Unknown impairment 'rain'"):
        drsn.Captures(impairments=("rain",))


@pytest.mark.slow
@pytest.mark.parametrize("name", link.IMPAIRMENTS)
def test_each_impairment_works_alone(name, key):
    others = ("carrier",) * (name == "real_recording")
    before, after = (through(names, key)[1] for names in (others, (*others, name)))
    assert np.isfinite(after).all()
    assert np.abs(after - before).max() > 0.01


def test_a_channelised_signal_is_complex_centred_and_alone(key):
    _, rows, links = through(("carrier", "real_recording", "channeliser"), key, 200)
    rows, away = rows[links.is_channelised], np.abs(np.fft.fftfreq(512))
    spectra = scipy.signal.periodogram(rows[:, :400], window="hann", nfft=512, detrend=False, return_onesided=False)[1]
    assert links.is_real[links.is_channelised].any() and rows.imag.any(axis=1).all()
    assert np.quantile(spectra[:, away < 0.08].sum(axis=1) / spectra.sum(axis=1), 0.1) > 0.95
    assert np.median(spectra[:, away > 0.4].mean(axis=1) / spectra[:, away < 0.04].mean(axis=1)) < 1e-5
