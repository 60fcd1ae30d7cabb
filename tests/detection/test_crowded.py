"""Several signals at once, and signals that are easily split, merged or mismeasured."""

import dataclasses
import json

import numpy as np
import pytest
import scipy.signal
from conftest import drsn_command
from hypothesis import given, settings
from hypothesis import strategies as st

import drsn_jax as drsn
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.detection.stream import find_signals


def hiss(length, seed=0):
    return np.random.default_rng(seed).normal(0, 0.5**0.5, 2 * length).view(complex)


def put(x, start, signal, snr_db, frequency=0.0):
    carrier = np.exp(2j * np.pi * frequency * np.arange(len(signal)))
    x[start : start + len(signal)] += 10 ** (snr_db / 20) * signal * carrier / np.sqrt(np.mean(np.abs(signal) ** 2))
    return x


def qpsk(length, samples_per_symbol=8, seed=1):
    symbols = np.random.default_rng(seed).choice([1, 1j, -1, -1j], length // samples_per_symbol)
    return scipy.signal.resample_poly(symbols, samples_per_symbol, 1)


def chirp(length, width):
    return np.exp(1j * np.pi * width * (np.arange(length) - length / 2) ** 2 / length)


def keyed(frequencies, samples_each):
    return np.exp(2j * np.pi * np.cumsum(np.repeat(frequencies, samples_each)))


def detect(x):
    return drsn.detect(drsn.Recording.of(x))


def spans(x):
    return [(each.start, each.stop) for each in detect(x)]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_signals_on_at_once_get_a_box_each(seed):
    rng, x, truth = np.random.default_rng(seed), hiss(60_000, seed), []
    for frequency in rng.permutation([-0.36, -0.13, 0.08, 0.31]):
        start, length, snr_db = int(rng.integers(1000, 15_000)), int(rng.integers(25_000, 40_000)), rng.uniform(5, 20)
        signal = [qpsk(length, 12), chirp(length, 0.1), keyed(rng.choice([-0.02, 0.02], length // 20), 20)][
            len(truth) % 3
        ]
        put(x, start, signal, snr_db, frequency)
        truth.append((frequency * 100, start / 100, (start + len(signal)) / 100, snr_db))
    found = sorted((each.centre_cycles * 100, each.start / 100, each.stop / 100, each.snr_db) for each in detect(x))
    np.testing.assert_allclose(found, sorted(truth), atol=0.7)


def test_two_signals_with_the_same_edges_stay_two():
    x = put(put(hiss(50_000), 10_000, qpsk(30_000), 20, -0.2), 10_000, qpsk(30_000, 10, seed=2), 10, 0.15)
    np.testing.assert_allclose(sorted(each.centre_cycles for each in detect(x)), [-0.2, 0.15], atol=0.005)


def test_a_cut_holds_nothing_of_a_stronger_signal_that_follows():
    x = put(put(hiss(70_000), 5000, qpsk(50_000), 15, -0.2), 56_500, chirp(4000, 0.1), 35, 0.25)
    ((_, first), _) = next(find_signals(drsn.Recording.of(x), drsn.DetectorSettings(), lambda samples: None))
    power = np.abs(first.cut.samples) ** 2
    assert power.max() < 30 * np.median(power)  # The chirp has a hundred times the power.
    assert [each.label for each in drsn.classify(drsn.Recording.of(x))] == ["qpsk", "lfm"]


@pytest.mark.parametrize(("length", "start", "stop"), [(90_000, 20_000, 80_000), (1_000_000, 200_000, 800_000)])
def test_the_noise_beside_a_long_burst_is_no_signal(length, start, stop):
    (found,) = detect(put(hiss(length), start, qpsk(stop - start, 4), 15, 0.1))
    assert (found.start, found.stop) == pytest.approx((start, stop), abs=30)
    assert found.snr_db == pytest.approx(15, abs=0.5)


@pytest.mark.parametrize(
    ("signal", "centre", "width"),
    [(chirp(64_000, 0.4), 0.1, 0.38), (qpsk(40_000), 0.45, 0.12), (qpsk(40_000), -0.49, 0.12)],
)
def test_centre_and_width_cover_the_whole_signal_and_the_bands_edge(signal, centre, width):
    (found,) = detect(put(hiss(100_000), 20_000, signal, 15, centre))
    assert (found.centre_cycles, found.bandwidth_cycles) == pytest.approx((centre, width), abs=0.01)


@pytest.mark.parametrize(
    ("on", "period", "snr_db"), [(400, 500, 20), (64, 200, 20), (1000, 1200, 20), (40, 900, 20), (16, 900, 30)]
)
def test_a_dense_or_short_train_stays_pulses(on, period, snr_db):
    x, truth = hiss(100 * period + 6000), [(start, start + on) for start in range(3000, 3000 + 100 * period, period)]
    for start, _ in truth:
        put(x, start, np.ones(on), snr_db, 0.13)
    np.testing.assert_allclose(spans(x), truth, atol=4)


@pytest.mark.parametrize(
    "signal",
    [
        keyed(np.array([2, 1, 5, 3, 6, 4, 0]) * 0.04, 600),
        keyed(np.random.default_rng(3).choice([-0.15, 0.15], 200), 60),
    ],
    ids=["hopping code", "wide FSK"],
)
def test_separate_tones_of_one_signal_are_one_box(signal):
    np.testing.assert_allclose(spans(put(hiss(40_000), 9000, signal, 15)), [(9000, 9000 + len(signal))], atol=10)


@pytest.mark.parametrize("code", ["width", "position"])
def test_on_off_keyed_pulses_join_into_packets(code):
    bits = np.random.default_rng(4).integers(0, 2, 30)
    runs = [(1 + 2 * bit, 3 - 2 * bit) if code == "width" else (1, 2 + 2 * bit) for bit in bits]
    packet = np.trim_zeros(np.repeat(np.tile([1.0, 0.0], len(bits)), np.ravel(runs) * 200))
    x = put(put(hiss(150_000), 10_000, packet, 20, -0.17), 90_000, packet, 20, -0.17)
    np.testing.assert_allclose(spans(x), [(start, start + len(packet)) for start in (10_000, 90_000)], atol=10)


def test_images_harmonics_and_key_clicks_are_not_signals():
    x = hiss(80_000)
    for start, signal in (
        (10_000, np.ones(6000)),
        (40_000, keyed(np.random.default_rng(5).choice([0, 0.01], 80), 100)),
    ):
        put(x, start, signal, 45, 0.07)
    x += 0.02 * x.conj()
    clipped = np.round(np.clip(x.real, -127, 127)) + 1j * np.round(np.clip(x.imag, -127, 127))
    np.testing.assert_allclose(spans(clipped), [(10_000, 16_000), (40_000, 48_000)], atol=5)


def test_a_selected_band_gives_the_files_snr():
    x = hiss(100_000)
    for frequency, seed in ((-0.3, 1), (0.05, 2), (0.3, 3)):
        put(x, 20_000, qpsk(50_000, 16, seed), 25, frequency)
    (found,) = drsn.detect(drsn.select(drsn.Recording.of(x), band=(0, 0.1)))
    assert found.snr_db == pytest.approx(25, abs=1)


def test_two_radars_with_one_interval_each_keep_it():
    x = hiss(100_000)
    for start in range(1000, 90_000, 10_000):
        put(put(x, start, chirp(800, 0.05), 15, -0.2), start + 5000, chirp(800, 0.05), 15, 0.2)
    np.testing.assert_allclose([each.repetition_interval for each in detect(x)], [10_000] * 18, atol=2)


def test_the_size_of_the_blocks_changes_nothing():
    @dataclasses.dataclass(frozen=True)
    class InSmallBlocks(drsn.Recording):
        def block_spans(self):
            return ((start, min(start + 9973, self.length)) for start in range(0, self.length, 9973))

    x = put(put(hiss(600_000), 200_000, qpsk(130_000), 10, -0.2), 523_000, chirp(3000, 0.1), 10, 0.2)
    assert len(detect(x)) == 2
    assert drsn.detect(InSmallBlocks.of(x)) == detect(x)


def test_a_generated_scene_is_found_and_its_overlapping_annotations_are_cut_apart(tmp_path):
    path = tmp_path / "scene.sigmf-meta"
    flags = ["--signals=scenes", "--classes=cw,lfm", "--emitters=2", "--length=60000", "--snr-db", "25", "30"]
    assert drsn_command("generate", path, *flags).status == 0
    assert drsn_command("generate", tmp_path / "x.npz", "--emitters=2").refused("--emitters does not apply")
    recording = drsn.read_recording(path)
    found = drsn.detect(recording)
    assert len(found) == len(recording.annotations)
    for signal, (start, stop, _, (low, high)) in zip(found, recording.annotations, strict=True):
        assert (signal.start, signal.stop) == pytest.approx((start, stop), abs=30)
        assert low < signal.centre_cycles < high

    x = put(put(hiss(20_000), 2000, np.ones(9000), 20, -0.2), 4000, np.ones(9000), 40, 0.3)
    metadata = json.loads(path.read_text())
    metadata["global"].pop("core:sha512", None)
    metadata["annotations"] = [
        {"core:sample_start": start, "core:sample_count": 9000, "core:label": label}
        | {"core:freq_lower_edge": hertz - 1e4, "core:freq_upper_edge": hertz + 1e4}
        for start, label, hertz in ((2000, "a", -2e5), (4000, "b", 3e5))
    ]
    path.write_text(json.dumps(metadata))
    x.astype(np.complex64).tofile(path.with_suffix(".sigmf-data"))
    signals = read_labelled_recordings(path, FileSettings(), whole=True)
    np.testing.assert_allclose(np.quantile(np.abs(signals.read(0, 2)) / [[10], [100]], [0.01, 0.99]), 1, atol=0.1)


def test_packets_in_public_captures_are_counted(shared):
    folder = shared / "captures"
    for entry in json.loads((folder / "expected.json").read_text())["files"]:
        if entry["packets"] or "centres" in entry:
            found = drsn.detect(drsn.read_recording(folder / entry["file"]))
            fewest, most = entry["packets"] or (2, 2)
            assert fewest <= len(found) <= most, entry["file"]
            if "centres" in entry:
                assert sorted(each.centre_cycles for each in found) == pytest.approx(entry["centres"], abs=0.003)
