import json

import numpy as np
import pytest
import scipy.signal

import drsn_jax as drsn
from drsn_jax.datasets.generated_recording import generate_recording
from drsn_jax.detection.stream import SEGMENT_SAMPLES
from drsn_jax.signals.noise import PAPER_NOISES, stationary_noise

BLOCK_SAMPLES = 2 * SEGMENT_SAMPLES


def hiss(length, seed=0):
    return np.random.default_rng(seed).normal(0, 0.5**0.5, 2 * length).view(complex)


def with_tone(x, start, stop, snr_db, frequency=0.2):
    x[start:stop] += 10 ** (snr_db / 20) * np.exp(2j * np.pi * frequency * np.arange(stop - start))
    return x


def spans(x, rate=None):
    return [(found.start, found.stop) for found in drsn.detect(drsn.Recording.of(x, rate))]


@pytest.mark.parametrize("noise", PAPER_NOISES)
def test_pulses_at_0_db_are_found_once_and_noise_is_not(noise, key):
    recording = generate_recording(key, drsn.RadarPulses(), count=60, noise=noise, snr_db=0, interval=4096)
    found, truth = np.array(spans(recording.samples)), np.array([each[:2] for each in recording.annotations])
    meets = (found[:, None, 0] < truth[:, 1]) & (truth[:, 0] < found[:, None, 1])
    assert np.mean(meets.sum(axis=0) == 1) >= 0.99
    assert meets.any(axis=1).all()
    for kind in ("float32", "complex64"):
        assert not spans(np.asarray(stationary_noise(key, np.zeros(2**20, kind), noise)))


def test_measurements_of_a_train_of_chirps():
    x, t = hiss(100_000) + (3 + 2j), np.arange(2000) / 1e6
    for start in (5000, 15_000, 25_000, 45_000, 55_000):  # One is missing.
        x[start : start + 2000] += 10**0.5 * np.exp(2j * np.pi * (-3e5 * t + 2e5 / 2e-3 * t**2 / 2))
    found = drsn.detect(drsn.Recording.of(x * 1e-9, 1e6))
    assert len(found) == 5
    assert (found[1].start_s, found[1].duration_s) == pytest.approx((0.015, 0.002), abs=1e-5)
    assert (found[1].centre_frequency_hz, found[1].bandwidth_hz) == pytest.approx((-2e5, 0.95 * 2e5), rel=0.03)
    assert found[1].snr_db == pytest.approx(10, abs=0.4)
    assert found[1].repetition_interval_s == pytest.approx(0.01, rel=1e-3)


def test_irregular_pulses_have_no_interval_and_two_trains_have_two():
    def intervals(*trains):
        x = hiss(80_000)
        for starts, length, frequency in trains:
            for start in starts:
                with_tone(x, start, start + length, 15, frequency)
        return [each.repetition_interval for each in drsn.detect(drsn.Recording.of(x))]

    assert intervals(([500, 9000, 25_000, 29_000, 70_000], 1000, 0.2)) == [None] * 5
    found = intervals((range(500, 50_000, 10_000), 500, 0.2), (range(7500, 70_000, 17_000), 2000, 0.2))
    np.testing.assert_allclose(sorted(found), [10_000] * 5 + [17_000] * 4, atol=2)


def test_a_weak_narrow_signal_is_one_detection():
    np.testing.assert_allclose(spans(with_tone(hiss(200_000), 60_000, 90_000, -15)), [(60_000, 90_000)], atol=1000)


@pytest.mark.parametrize("length", [512, 40_000, BLOCK_SAMPLES + 200_000])
def test_a_signal_across_block_boundaries_is_found_once(length):
    start = 2 * BLOCK_SAMPLES - length // 3 if length < BLOCK_SAMPLES else BLOCK_SAMPLES - 100_000
    x = with_tone(hiss(3 * BLOCK_SAMPLES), start, start + length, 5)
    np.testing.assert_allclose(spans(x), [(start, start + length)], atol=30)


def test_a_signal_that_fills_the_recording_is_one_detection():
    symbols = np.random.default_rng(1).choice([1, 1j, -1, -1j], 150_000)
    assert spans(hiss(1_200_000) + 3 * scipy.signal.resample_poly(symbols, 8, 1)) == [(0, 1_200_000)]
    assert spans(np.cos(np.arange(3000.0))) == [(0, 3000)]


def test_pulses_beside_a_steady_tone_stay_apart_from_it():
    x = with_tone(with_tone(hiss(100_000), 0, 100_000, 10), 30_000, 32_000, 3, frequency=-0.3)
    np.testing.assert_allclose(spans(x), [(0, 100_000), (30_000, 32_000)], atol=100)


@pytest.mark.parametrize("gain", [np.linspace(1, 5, 400_000), np.repeat([1, 4], 200_000)], ids=["drift", "step"])
def test_the_floor_adapts(gain):
    x = gain * with_tone(with_tone(hiss(400_000), 50_000, 50_600, 3), 350_000, 350_600, 3)
    np.testing.assert_allclose(spans(x), [(50_000, 50_600), (350_000, 350_600)], atol=40)


@pytest.mark.parametrize(("on", "off", "snr_db"), [(300, 300, 15), (128, 900, 40), (2000, 500, 10)])
def test_a_dense_train_keeps_its_pulses_apart(on, off, snr_db):
    x, truth = hiss(60_000), [(start, start + on) for start in range(500, 57_000, on + off)]
    for start, stop in truth:
        with_tone(x, start, stop, snr_db)
    np.testing.assert_allclose(spans(x), truth, atol=12)


def test_a_long_burst_that_fills_the_band_is_not_taken_for_the_floor():
    x = hiss(300_000)
    x[100_000:160_000] += 3 * np.random.default_rng(1).choice([1, -1], 60_000)
    (found,) = drsn.detect(drsn.Recording.of(x))
    assert (found.start, found.stop) == pytest.approx((100_000, 160_000), abs=20)
    assert found.snr_db == pytest.approx(9.5, abs=0.5)


def train(length, on, period, frequency=0.1):
    index = np.arange(length)
    return np.exp(2j * np.pi * frequency * index) * ((index + period // 2) % period < on)


@pytest.mark.parametrize("step", [0.3, 0.5, 0.7])
def test_coarsely_quantised_noise_holds_only_its_pulse(step):
    x = np.round(with_tone(step * 2**0.5 * hiss(200_000), 5000, 5600, 6).real)
    np.testing.assert_allclose(spans(x), [(5000, 5600)], atol=20)


@pytest.mark.parametrize("carrier_db", [10, 25, 50])
def test_a_carrier_does_not_spoil_the_pulses_beside_it(carrier_db):
    x = with_tone(hiss(100_000) + 10**0.5 * train(100_000, 512, 5000), 0, 100_000, carrier_db, frequency=-0.3)
    carrier, *pulses = drsn.detect(drsn.Recording.of(x))
    assert (carrier.stop, carrier.centre_cycles) == pytest.approx((100_000, -0.3), abs=0.002)
    measured = [((each.stop - each.start) / 50, each.centre_cycles * 100, each.snr_db) for each in pulses]
    np.testing.assert_allclose(measured, [(512 / 50, 10, 10)] * 20, atol=0.7)


def test_two_carriers_are_two_signals():
    x = with_tone(with_tone(hiss(50_000), 0, 50_000, 5, frequency=-0.3), 0, 50_000, 0, frequency=0.1)
    np.testing.assert_allclose(
        [each.centre_cycles for each in drsn.detect(drsn.Recording.of(x))], [-0.3, 0.1], atol=1e-3
    )


def test_a_dropout_hides_nothing():
    x = (hiss(100_000) + 10 * train(100_000, 512, 5000)) * (np.arange(100_000) >= 20_000)
    np.testing.assert_allclose(spans(x), [(start, start + 512) for start in range(22_500, 100_000, 5000)], atol=4)


@pytest.mark.parametrize(("on", "frequency"), [(3000, 0), (4500, 0.1)])
def test_pulses_that_are_on_most_of_the_time(on, frequency):
    x = hiss(102_400) + 10 * np.roll(train(102_400, on, 5120, frequency), 2800)
    np.testing.assert_allclose(spans(x), [(start, start + on) for start in range(240, 100_000, 5120)], atol=4)


@pytest.mark.parametrize(("length", "start", "stop"), [(100_000, 5000, 85_000), (1_600_000, 300_000, 1_200_000)])
@pytest.mark.parametrize("wide", [False, True])
def test_long_strong_bursts_have_their_own_edges(length, start, stop, wide):
    x = hiss(length)
    if wide:
        start = max(start, 30_000)
        x[start:stop] += 10 * hiss(stop - start, 1)
    np.testing.assert_allclose(spans(x if wide else with_tone(x, start, stop, 20)), [(start, stop)], atol=300)


def test_silence_holds_nothing_and_a_clean_pulse_in_it_is_found():
    assert not spans(np.zeros(5000))
    assert not spans(np.full(5000, 3 + 1j))
    np.testing.assert_allclose(spans(with_tone(np.zeros(5000, complex), 1000, 1512, 0)), [(1000, 1512)], atol=2)


def test_a_band_of_unknown_rate_reports_frequencies_in_the_whole():
    part = drsn.select(drsn.Recording.of(with_tone(hiss(100_000), 40_000, 50_000, 5, 0.11)), band=(0.05, 0.15))
    assert [each.centre_cycles for each in drsn.detect(part)] == [pytest.approx(0.11, abs=1e-3)]


def test_a_selected_part_reports_places_in_the_whole():
    x = with_tone(with_tone(hiss(200_000), 90_000, 99_000, 0), 80_000, 120_000, 20, frequency=-0.3)
    whole = drsn.Recording.of(np.stack([hiss(200_000, 1), x]), 1e6)
    (found,) = drsn.detect(drsn.select(whole, channel=1, start=50_000, band=(150e3, 230e3)))
    assert found.channel == 1
    assert (found.start, found.stop, found.centre_frequency_hz) == pytest.approx((90_000, 99_000, 2e5), abs=300)


def test_public_bursts_are_found(shared):
    folder = shared / "recordings"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        for burst in expected.get("bursts_approx", []):
            found = spans(drsn.read_recording(folder / name).samples)
            assert len(found) <= 2, name
            assert np.abs(np.array(found) - burst).max(axis=1).min() < 400, name
    assert spans(drsn.read_recording(folder / "meteor_small.wav").samples) == [(0, 31_430)]
    assert spans(drsn.read_recording(folder / "delfic3.wav").samples) == [(0, 81_681)] * 2
    assert not spans(drsn.read_recording(folder / "rf@1567105700.000.h5").samples)
