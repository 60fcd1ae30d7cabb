import jax
import numpy as np
import pytest
from test_reading import sigmf_pair

from drsn_jax.datasets.added_noise import with_added_noise
from drsn_jax.datasets.from_files import dataset_from_files, read_and_split
from drsn_jax.datasets.labelled import FileSettings

RECORDING = np.repeat(np.arange(20), 40)
LABELS = {
    "arbitrary": np.random.default_rng(0).integers(2, size=20)[RECORDING],
    "alternating": RECORDING % 2,
    "sorted": RECORDING // 10,
}


def rows_of(recordings):
    """Each row's samples are the number of the recording that it was cut from."""
    return np.outer(recordings, np.ones(128, "float32"))


def recordings_in_each_part(path, seed, **settings):
    data, split = read_and_split(jax.random.key(seed), FileSettings(path=str(path), **settings), whole=False)
    recordings = data.read(0, len(data.labels))[:, 0]
    return [set(recordings[rows].tolist()) for rows in split]


def save_as_arrays(folder, labels):
    np.savez(folder / "data.npz", x=rows_of(RECORDING), y=labels)
    return folder / "data.npz"


def save_a_file_for_each_class(folder, labels):
    for label in (0, 1):
        (folder / str(label)).mkdir()
        np.save(folder / str(label) / "rows.npy", rows_of(RECORDING[labels == label]))
    return folder


def save_a_file_for_each_recording(folder, labels):
    for number, label in enumerate(labels[::40]):
        (folder / str(label)).mkdir(exist_ok=True)
        np.save(folder / str(label) / f"{number}.npy", rows_of([number] * 40))
    return folder


def save_as_annotations(folder, labels):
    marks = [
        {"core:sample_start": 128 * k, "core:sample_count": 128, "core:label": f"c{y}"} for k, y in enumerate(labels)
    ]
    return sigmf_pair(folder, "rf32_le", rows_of(RECORDING).astype("<f4").tobytes(), marks)


@pytest.mark.parametrize("order", LABELS)
@pytest.mark.parametrize(
    "save", [save_as_arrays, save_a_file_for_each_class, save_a_file_for_each_recording, save_as_annotations]
)
def test_no_recording_is_both_trained_and_tested_on(tmp_path, save, order):
    path = save(tmp_path, LABELS[order])
    for seed in range(3):
        train, _, test = recordings_in_each_part(path, seed)
        assert not train & test
        assert len(train) >= 10


def test_a_random_split_is_there_on_request(tmp_path):
    train, _, test = recordings_in_each_part(save_as_arrays(tmp_path, LABELS["sorted"]), 0, split="random")
    assert len(train & test) == 20


def test_every_part_has_every_snr_of_a_file_sorted_by_snr(tmp_path, key):
    labels, snr_db, _ = np.indices((3, 10, 20)).reshape(3, -1)
    np.savez(tmp_path / "data.npz", x=rows_of(labels), y=labels, snr=snr_db)
    _, split = read_and_split(key, FileSettings(path=str(tmp_path / "data.npz")), whole=False)
    for rows, per_cell in zip(split, (14, 3, 3), strict=True):
        assert set(np.bincount(10 * labels[rows] + snr_db[rows])) == {per_cell}


@pytest.mark.parametrize("tone", [2048 + 900 * np.cos(np.arange(200.0)), 1e-25 * np.exp(1j * np.arange(200))])
def test_added_noise_has_the_stated_snr_and_spares_the_zero_fill(tmp_path, key, tone):
    np.savez(tmp_path / "data.npz", x=np.tile(np.pad(tone, (0, 56)), (80, 1)), y=np.arange(80) % 2)
    clean = dataset_from_files(key, FileSettings(path=str(tmp_path / "data.npz"), augment=False), 4)
    noisy = with_added_noise(key, clean, ["gaussian", "cauchy"], snr_db=[0, 6, 12], train_snr_db=[-3])
    for chunks, levels in ((noisy.train(key), {-3: 80}), (noisy.test(), {0: 4, 6: 4, 12: 4})):
        ((signals, _, snr_db),) = jax.device_get(list(chunks))
        measured = 10 * np.log10(tone.var() / np.mean(np.abs(signals[:, :200] - tone) ** 2, axis=1))
        np.testing.assert_allclose(measured, snr_db, atol=0.01)
        assert dict(zip(*np.unique(snr_db, return_counts=True), strict=True)) == levels
        assert not signals[:, 200:].any()
