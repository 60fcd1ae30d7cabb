"""Each family of bursts, demodulated blindly in NumPy and SciPy. Variants that a plain receiver cannot read, such as
heavy shaping, are among the draws, so a test asks for the share of the bursts that the odds promise."""

import functools

import jax
import numpy as np
import pytest
import scipy.interpolate
import scipy.signal
import scipy.stats

from drsn_jax.signals.constellations import CONSTELLATIONS, OTHER_CONSTELLATIONS
from drsn_jax.signals.waveforms.catalogue import WAVEFORMS
from drsn_jax.signals.waveforms.ook import pulse_timing, remote_packet

SAMPLES = 4096
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def bursts(waveform, room=400.0, count=32):
    progress = np.float32((np.arange(SAMPLES) + 0.5) / SAMPLES)
    draw = jax.jit(jax.vmap(lambda key: WAVEFORMS.get(waveform, waveform)(key, progress, room)))
    signals, products = draw(jax.random.split(jax.random.key(0), count))
    assert np.isfinite(signals).all()
    return np.complex128(signals), np.float64(products)


def frequency_of(x):
    return np.angle(x[1:] * x[:-1].conj()) / (2 * np.pi)


def symbols_of(x):
    """Samples midway between the changes, whose rate is the lowest strong line in their spectrum."""
    changes = np.abs(np.diff(x)) ** 2
    spectrum = np.fft.rfft(changes - changes.mean(), 64 * SAMPLES)
    size = np.abs(spectrum) * (np.arange(len(spectrum)) > 64 * 28)
    line = scipy.signal.find_peaks(size, height=0.7 * size.max())[0][0]
    times = (np.arange(line // 64) + 0.5 - np.angle(spectrum[line]) / (2 * np.pi)) * 64 * SAMPLES / line + 0.5
    return scipy.interpolate.CubicSpline(np.arange(SAMPLES), x)(times[2:-2])


def ring(count, radius, first_degrees):
    return radius * np.exp(1j * np.radians(first_degrees + 360 / count * np.arange(count)))


def square(side):
    return np.array([complex(i, q) for i in range(1 - side, side, 2) for q in range(1 - side, side, 2)])


POINTS = {
    "pam4": np.array([-3, -1, 1, 3]),
    "pam8": np.array([-7, -5, -3, -1, 1, 3, 5, 7]),
    "psk16": ring(16, 1, 0),
    "qam32": square(6)[np.abs(square(6)) < 7],
    "qam64": square(8),
    "qam256": square(16),
    "apsk16": np.r_[ring(4, 1, 45), ring(12, 2.85, 15)],
    "apsk32": np.r_[ring(4, 1, 45), ring(12, 2.84, 15), ring(16, 5.27, 0)],
}


@pytest.mark.parametrize("name", POINTS)
def test_constellations_are_the_textbooks(name):
    np.testing.assert_allclose(
        *(np.sort_complex(np.round(each + 0j, 6)) for each in (CONSTELLATIONS[name], POINTS[name]))
    )


def test_orders_with_no_class_are_distinct_points():
    sizes = {name: [len(set(np.round(each, 6))) for each in tables] for name, tables in OTHER_CONSTELLATIONS.items()}
    assert sizes == {"ask": [16, 32, 64, 8, 16], "psk": [32, 64], "qam": [8, 32, 128, 512, 1024, 64]}


@pytest.mark.parametrize("name", ["apsk32", slow("pam8"), slow("qam64")])
def test_linear_bursts_demodulate_to_their_constellation(name):
    distances = [np.abs(symbols_of(x)[:, None] - POINTS[name]) for x in bursts(name)[0]]
    clean = [each for each in distances if each.min(axis=1).max() < 0.15]
    assert len(clean) >= 6
    assert len({point for each in clean for point in each.argmin(axis=1)}) == len(POINTS[name])


def test_pi4_qpsk_turns_by_odd_eighths():
    steps = [symbols_of(x) for x in bursts("pi4_qpsk")[0]]
    assert sum(np.abs((each[1:] / each[:-1]) ** 4 + 1).max() < 0.1 for each in steps) >= 6


@pytest.mark.parametrize(("name", "orders"), [("fsk8", {8}), slow("fsk2", {2}), slow("fsk", {16, 32, 64})])
def test_abrupt_fsk_rests_on_evenly_spaced_tones(name, orders):
    found = []
    for x in bursts(name, count=48)[0]:
        frequency = frequency_of(x)[200:-200]
        flat = np.ptp(np.lib.stride_tricks.sliding_window_view(frequency, 4), axis=1) < 1e-4 * np.ptp(frequency)
        if flat.mean() > 0.6:
            tones = np.sort(frequency[:-3][flat])
            gaps = np.diff(tones)[np.diff(tones) > np.ptp(tones) / 100]
            steps = np.round(gaps / gaps.min())  # The least gap alone is too rough a unit for gaps of many steps.
            np.testing.assert_allclose(gaps * steps.sum() / gaps.sum(), steps, atol=0.15)
            found.append(steps.sum() + 1)
    assert len(found) >= 6
    # A burst seldom visits the outermost of dozens of tones.
    assert np.mean([any(0.9 * order <= each <= order for order in orders) for each in found]) >= 0.5
    assert max(found) <= max(orders)


def test_ofdm_has_a_cyclic_prefix_and_orthogonal_carriers():
    """The prefix gives the useful time. A DFT over that time finds BPSK or QPSK at one level on every carrier."""
    heights, spreads, length = [], [], 8 * SAMPLES  # Interpolated, since the useful time is no whole number of samples.
    for coarse, product in zip(*bursts("ofdm", room=1600.0, count=24), strict=True):
        x = scipy.signal.resample(coarse, length)
        correlation = np.abs(scipy.signal.correlate(x, x))[length - 1 :] / np.sum(np.abs(x) ** 2)
        shortest = int(12 * length / product)
        useful = shortest + correlation[shortest:].argmax()
        heights.append(correlation[useful])
        half = round(useful * product / length) // 2
        frames = np.lib.stride_tricks.sliding_window_view(x, useful)[:: useful // 16]
        levels = np.abs(np.fft.fft(frames))[:, np.r_[1:half, 1 - half : 0]]
        spreads.append(np.min(levels.std(axis=1) / levels.mean(axis=1)))
    assert np.mean(np.array(spreads) < 0.1) > 0.25  # Noise would have 0.52, and 16-QAM 0.33.
    assert 0.1 < np.median(heights) < 0.35


@pytest.mark.parametrize(("name", "periodic"), [("fmcw", True), ("css", False)])
def test_chirp_trains_sweep_at_one_rate_and_only_a_radars_repeats(name, periodic):
    repeats = []
    for x, product in zip(*bursts(name), strict=True):
        on = np.abs(x[1:] * x[:-1]) > 0.5
        frequency = frequency_of(x) * on
        slope = np.abs(np.diff(frequency))[on[1:] & on[:-1]]
        assert np.mean(np.abs(slope / np.median(slope) - 1) < 0.2) > 0.7
        assert np.ptp(frequency) == pytest.approx(product / SAMPLES, rel=0.1)
        shortest = int(0.5 * np.ptp(frequency) / np.median(slope))
        lags = range(shortest, min(5 * shortest, SAMPLES // 2))
        errors = [np.abs(frequency[lag:] - frequency[:-lag]).mean() for lag in lags]
        repeats.append(min(errors) < 0.02 * np.ptp(frequency))
    assert np.mean(np.array(repeats) == periodic) > 0.8


def test_a_remotes_pulses_have_a_few_widths_and_are_no_regular_train():
    widths, gaps = jax.jit(jax.vmap(lambda key: pulse_timing(key, 100)))(jax.random.split(jax.random.key(0), 64))
    kinds = np.array([[len(set(np.round(row, 3).tolist())) for row in each] for each in (widths, gaps)])
    assert kinds[0].max() <= 4 and kinds.max(axis=0).min() >= 2
    assert min(widths.min(), gaps.min()) >= 0.75
    for x in np.abs(bursts(remote_packet)[0]):
        off = x < 0.3 * np.median(x[x > 0.5])
        assert 0.1 < off.mean() < 0.95 and np.diff(off).sum() >= 6


def test_nrz_is_two_levels_with_no_carrier_or_one_sideband_of_them():
    signals, products = bursts("nrz")
    is_real = ~signals.imag.any(axis=1)
    restored = signals * np.exp(2j * np.pi * np.outer(products / 0.6 / 4 * ~is_real, np.arange(SAMPLES) / SAMPLES))
    spectra = np.abs(np.fft.fft(restored[~is_real])) ** 2
    assert 0.15 < is_real.mean() < 0.65
    assert (spectra[:, SAMPLES // 2 :].sum(axis=1) / spectra.sum(axis=1)).max() < 0.02
    assert np.quantile(scipy.stats.kurtosis(restored.real, axis=1), 0.8) < -1.2  # Two exact levels have -2.


def test_suppressed_carrier_am_is_real_and_has_no_carrier():
    signals, _ = bursts("am_dsb_sc")
    assert not signals.imag.any()
    assert (np.abs(signals.mean(axis=1)) / signals.std(axis=1)).max() < 0.2


@pytest.mark.slow
def test_fm_demodulates_to_a_message_no_wider_than_carsons_rule_allows():
    for x, product in zip(*bursts("fm"), strict=True):
        np.testing.assert_allclose(np.abs(x), 1, atol=1e-4)
        frequency = frequency_of(x)
        top = (product / SAMPLES - 4 * np.sqrt(np.mean(frequency**2))) / 1.4
        at, spectrum = scipy.signal.periodogram(frequency, window="hann")
        assert spectrum[at < 1.2 * top + 3 / SAMPLES].sum() > 0.98 * spectrum.sum()


def test_unknown_holds_silence_and_noise_that_is_real_coloured_or_spiky():
    signals, _ = bursts("unknown", room=2000.0, count=100)
    noises = signals[signals.any(axis=1)]
    kurtosis = np.mean(np.abs(noises) ** 4, axis=1) / np.mean(np.abs(noises) ** 2, axis=1) ** 2
    assert 0.25 < 1 - len(noises) / len(signals) < 0.55
    assert np.quantile(kurtosis, 0.2) > 1.8 and (kurtosis > 6).any()  # Gaussian noise has 2, unless it is clipped.
    assert 0 < np.mean(~noises.imag.any(axis=1)) < 0.3
