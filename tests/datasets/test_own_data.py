import h5py
import jax
import numpy as np
import pytest
import scipy.io.wavfile
from conftest import drsn_command
from hypothesis import given
from hypothesis import strategies as st
from test_reading import save_arrays, save_mat_73, sigmf_pair

import drsn_jax as drsn
from drsn_jax.datasets.augmentation import augmented
from drsn_jax.datasets.fingerprint import fingerprint
from drsn_jax.datasets.from_files import dataset_from_files
from drsn_jax.datasets.labelled import FileSettings, LabelledSignals
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.datasets.splitting import split_rows
from drsn_jax.experiment.plan import make_plan
from drsn_jax.experiment.resolve import resolve_config

NAMES = ("slow", "mid", "fast")
LABELS = np.arange(60) % 3
SMALL = [
    "--config.epochs=3",
    "--config.batch_size=16",
    "--config.network.stages=8",
    "--config.optimizer.learning_rate=0.03",
]


def tones(length, labels=LABELS):
    rng = np.random.default_rng(0)
    phases = np.outer(0.3 + labels, np.arange(length)) + rng.uniform(0, 7, (len(labels), 1))
    return np.complex64(np.exp(1j * phases) + rng.normal(0, 0.1, phases.shape))


def pairs(x, axis):
    return np.stack([x.real, x.imag], axis=axis)


@pytest.mark.parametrize(
    "x", [tones(1024).real, pairs(tones(1024), 2), pairs(tones(128), 1), tones(512)], ids=lambda x: str(x.shape)
)
def test_every_layout_trains_and_predicts(x, tmp_path):
    path = save_arrays(
        tmp_path / "data.h5", {"X": x, "Y": np.eye(3)[LABELS], "Z": LABELS[::-1, None] * 2, "classes": NAMES}
    )
    outcome = drsn_command("train", "--data", path, *SMALL, "--workdir", tmp_path / "run")
    model = drsn.load_classifier(tmp_path / "run")
    assert "4 dB" in outcome.out
    assert model.classes == NAMES
    assert np.mean(model.predict(x).argmax(axis=1) == LABELS) > 0.95
    save_arrays(path, {"X": x[::-1], "Y": LABELS})
    assert drsn_command("train", "--data", path, *SMALL, "--workdir", tmp_path / "run").refused("other data")


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
@pytest.mark.parametrize(
    ("arrays", "classes"),
    [
        ({"label": np.array(NAMES)[LABELS], "class_names": np.array(NAMES)}, NAMES),
        ({"Labels": np.array(["a", "bb", "c"])[LABELS]}, ("a", "bb", "c")),
        ({"y": LABELS * 5 + 2}, ("2", "7", "12")),
        ({"y": LABELS + 1.0, "classes": np.array(NAMES)}, NAMES),
        ({"y": np.eye(3, dtype=int)[LABELS].T}, ("0", "1", "2")),
    ],
)
def test_labels_in_every_form(tmp_path, suffix, arrays, classes):
    data = read_labelled_arrays(
        save_arrays(tmp_path / f"data{suffix}", {"bursts": tones(32), **arrays}), FileSettings()
    )
    assert (data.classes, data.labels.tolist()) == (classes, LABELS.tolist())
    np.testing.assert_array_equal(data.read(7, 11), tones(32)[7:11])


def test_mat_73_with_a_signal_in_each_column(tmp_path):
    data = read_labelled_arrays(save_mat_73(tmp_path / "a.mat", {"X": tones(32).T, "y": LABELS}), FileSettings())
    np.testing.assert_array_equal(data.read(0, 60), tones(32))


def test_radchar_layout(tmp_path):
    labels = np.zeros(
        60, [("index", "i8"), ("signal_type", "i8"), ("pulse_width", "f8"), ("signal_to_noise_ratio", "i8")]
    )
    labels["signal_type"], labels["signal_to_noise_ratio"] = LABELS, np.arange(60)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["iq"], file["labels"] = tones(512).astype(complex), labels
    data = read_labelled_arrays(tmp_path / "a.h5", FileSettings(class_names="slow, mid, fast"))
    assert (data.classes, data.labels.tolist(), data.snr_db.tolist()) == (NAMES, LABELS.tolist(), list(range(60)))
    np.testing.assert_array_equal(data.read(0, 60), tones(512))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": tones(8), "b": tones(8), "y": LABELS}, ["a complex64[60, 8]", "--variable"]),
        ({"x": tones(8), "kinds": LABELS}, ["kinds int64[60]", "--labels"]),
        ({"x": tones(8), "y": LABELS, "label": LABELS}, ["y and label", "--labels"]),
        ({"x": tones(8), "y": LABELS[:50]}, ["50 labels"]),
        ({"x": tones(8), "y": LABELS.astype(object)}, ["pickle", "np.savez"]),
        ({"x": tones(8), "y": np.ones((60, 3))}, ["one-hot"]),
        ({"x": tones(8), "y": LABELS + 0j}, ["plain names"]),
        ({"x": tones(8), "y": np.array(["a", "b", "nan"])[LABELS]}, ["Row 2", "empty label"]),
        ({"x": tones(8), "y": LABELS, "classes": ["a", "", "c"]}, ["Class 1", "empty name"]),
        ({"x": tones(8), "y": LABELS, "fs": -5}, ["rate of -5"]),
        ({"x": tones(8), "y": LABELS / 2}, ["whole number"]),
        ({"x": tones(8), "y": np.array(["LFM", "lfm", "cw"])[LABELS]}, ["'LFM' and 'lfm'"]),
        ({"x": tones(8), "y": np.arange(60) // 58}, ["2 signals"]),
        ({"x": tones(8), "y": LABELS, "group": np.where(LABELS == 2, -1, np.arange(60))}, ["'2'", "too few groups"]),
        ({"x": np.where(np.arange(60)[:, None] == 41, np.nan, tones(8)), "y": LABELS}, ["Row 41"]),
    ],
)
def test_unclear_data_get_one_line(tmp_path, arrays, words):
    path = save_arrays(tmp_path / "data.npz", arrays)
    assert drsn_command("train", "--data", path, "--workdir", tmp_path / "run").refused(*words)


@given(st.lists(st.integers(20, 200), min_size=2, max_size=5), st.sampled_from([None, 2, 3]), st.integers(0, 9))
@pytest.mark.parametrize("in_order", [False, True])
def test_the_split_is_seeded_stratified_and_keeps_groups_together(in_order, counts, group_size, seed):
    labels = np.repeat(range(len(counts)), counts)
    groups = group_size and np.arange(len(labels)) // group_size + in_order * labels
    data = LabelledSignals(None, tuple(map(str, counts)), labels, labels, groups, None, labels if in_order else None)
    shares = FileSettings(validation_share=0.2, test_share=0.1)
    parts, again = (split_rows(np.random.default_rng(seed), data, shares) for _ in range(2))
    assert sorted(np.concatenate(parts)) == list(range(len(labels)))
    for rows, same, share in zip(parts, again, (0.7, 0.2, 0.1), strict=True):
        np.testing.assert_array_equal(rows, same)
        np.testing.assert_allclose(
            np.bincount(labels[rows], minlength=len(counts)), share * np.array(counts), atol=2 * (group_size or 0.5)
        )
    if group_size:
        assert sum(len(set(groups[rows])) for rows in parts) == len(set(groups))


def test_a_streamed_file_gives_every_row_its_own_label(tmp_path, monkeypatch, key):
    monkeypatch.setattr("drsn_jax.datasets.from_files.MOST_KEPT_BYTES", 0)
    monkeypatch.setattr("drsn_jax.datasets.from_files.CHUNK_SAMPLES", 8192)
    numbers = np.arange(6000)
    path = save_arrays(tmp_path / "a.h5", {"x": np.outer(numbers, np.ones(8, "float32")), "y": numbers // 2000})
    dataset = dataset_from_files(key, FileSettings(path=str(path)), 16)
    seen = []
    for split in (dataset.train(key), dataset.validation(), dataset.test()):
        chunks = jax.device_get(list(split))
        assert all(
            (chunk.signals[:, 0] // 2000 == chunk.labels).all() and len(chunk.labels) <= 1024 for chunk in chunks
        )
        seen.append({int(row) for chunk in chunks for row in chunk.signals[:, 0]})
    assert [len(rows) for rows in seen] == [4200, 900, 900]
    assert len(set.union(*seen)) == 6000
    assert np.bincount(next(dataset.train(key)).labels).min() > 200


def test_augmentation_changes_rows_but_not_their_spectra(key):
    x = tones(128)
    changed = augmented(key, x)
    assert not np.allclose(changed, x, atol=0.1)
    np.testing.assert_allclose(np.abs(np.fft.fft(changed)), np.abs(np.fft.fft(x)), atol=1e-3)


def test_a_folder_for_each_class(tmp_path):
    for name in NAMES:
        (tmp_path / name).mkdir()
        (tmp_path / name / ".DS_Store").write_text("")
    for index, length in enumerate([100, 100, 300, 80]):
        scipy.io.wavfile.write(tmp_path / "slow" / f"{index}.WAV", 8000, np.full(length, index + 1, "float32"))
    np.save(tmp_path / "mid" / "rows.npy", tones(100).real)
    np.savetxt(tmp_path / "fast" / "long.csv", np.arange(1600.0))
    data = read_labelled_recordings(tmp_path, FileSettings(sample_rate_hz=8000))
    assert (data.classes, np.bincount(data.labels).tolist()) == (("fast", "mid", "slow"), [16, 60, 6])
    assert [len(set(data.groups[data.labels == label])) for label in range(3)] == [8, 60, 4]
    assert data.read(76, 82).sum(axis=1).tolist() == [100, 200, 300, 300, 300, 320]
    with pytest.raises(drsn.InputError, match="differ in kind or rate"):
        read_labelled_recordings(tmp_path, FileSettings())


def test_annotated_sigmf(tmp_path):
    marks = [{"core:sample_start": 7 + 32 * k, "core:sample_count": 32, "core:label": NAMES[k % 3]} for k in range(60)]
    meta = sigmf_pair(
        tmp_path, "cf32_le", tones(32).tobytes(), [*marks, {"core:sample_start": 9}], **{"core:offset": 7}
    )
    data = read_labelled_recordings(meta, FileSettings(class_names=",".join(NAMES)))
    assert (data.labels.tolist(), data.sample_rate_hz) == (LABELS.tolist(), 1e6)
    np.testing.assert_array_equal(data.read(0, 60), tones(32))
    before = fingerprint(meta), fingerprint(tmp_path)
    meta.with_suffix(".sigmf-data").write_bytes(tones(32)[::-1].tobytes())
    assert not {fingerprint(meta), fingerprint(tmp_path)} & set(before)


def test_overlapping_annotations_share_no_sample_between_rows(tmp_path):
    def read(*spans):
        marks = [{"core:sample_start": a, "core:sample_count": b - a, "core:label": name} for a, b, name in spans]
        meta = sigmf_pair(tmp_path, "rf32_le", np.arange(700, dtype="<f4").tobytes(), marks)
        return read_labelled_recordings(meta, FileSettings(length=10))

    data = read((0, 300, "a"), (100, 300, "a"), (400, 700, "b"))
    assert len(set(data.read(0, len(data.labels)).ravel())) == 10 * len(data.labels) == 600
    with pytest.raises(drsn.InputError, match="overlap at sample 100"):
        read((0, 300, "a"), (100, 300, "b"))


def test_two_descriptions_of_one_dataset_are_refused(tmp_path):
    marks = [{"core:sample_start": 8 * k, "core:sample_count": 8, "core:label": NAMES[k % 3]} for k in range(60)]
    meta = sigmf_pair(tmp_path, "cf32_le", tones(8).tobytes(), marks, **{"core:dataset": "capture.sigmf-data"})
    (tmp_path / "named.sigmf-meta").write_text(meta.read_text())
    with pytest.raises(drsn.InputError, match="share their samples"):
        read_labelled_recordings(tmp_path, FileSettings())


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [((60, 2**36), (60,), "131072"), ((2**31, 8), (2**31,), "20,000,000"), ((2**24, 8), (2**24, 2**20), "1000")],
)
def test_sizes_past_a_limit_are_refused_unread(tmp_path, x, y, cause):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", x, "i1", chunks=True)
        file.create_dataset("y", y, "i1", chunks=True, data=LABELS if y == (60,) else None)
    with pytest.raises(drsn.InputError, match=cause):
        read_labelled_arrays(path, FileSettings())


@pytest.mark.parametrize(
    ("files", "cause"), [(["train1/a/x.npy", "test1/a/x.npy"], "splits"), (["a/x.npy", "b/x.ogg"], "x.ogg")]
)
def test_folders_that_would_mislead_are_refused(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True)
        with (tmp_path / name).open("wb") as file:
            np.save(file, tones(8))
    assert drsn_command("train", "--data", tmp_path, "--workdir", tmp_path / ".run").refused(cause)


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_generated_data_hold_the_truth_and_read_back(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    assert drsn_command("generate", path, "--classes=lfm,cw", "--count=3", "--snr-db", "-5", "5").status == 0
    with np.load(path) if suffix == ".npz" else h5py.File(path) as file:
        x, clean, snr_db, carrier = (file[name][()] for name in ("x", "clean", "snr_db", "true_carrier_mhz"))
    np.testing.assert_allclose(-10 * np.log10(np.mean((x - clean) ** 2, axis=1)), snr_db, atol=1e-3)
    np.testing.assert_allclose(np.abs(np.fft.rfft(clean[6:])).argmax(axis=1), carrier[6:], atol=0.6)
    data = read_labelled_arrays(path, FileSettings())
    assert (data.classes, data.labels.tolist(), data.sample_rate_hz) == (("lfm", "cw"), [0] * 6 + [1] * 6, 512e6)
    np.testing.assert_array_equal(data.read(0, 12), x)


def test_fine_tuning_keeps_what_the_model_knew_and_learns_new_classes(tiny_run, tmp_path):
    x, names = tones(256).real, np.array(["cw", "new", "other"])
    path, base = save_arrays(tmp_path / "data.npz", {"x": x, "label": names[LABELS]}), drsn.load_classifier(tiny_run)
    start = make_plan(resolve_config(None, path, tiny_run, {})[0]).start().state.variables["params"]
    np.testing.assert_array_equal(
        start["unit1"]["conv1"]["kernel"], base.variables["params"]["unit1"]["conv1"]["kernel"]
    )
    np.testing.assert_array_equal(start["head"]["bias"], [base.variables["params"]["head"]["bias"][6], 0, 0])
    overrides = {"epochs": 4, "batch_size": 16, "optimizer.learning_rate": 0.01}
    run = drsn.train(data=path, start_from=tiny_run, workdir=tmp_path / "run", overrides=overrides)
    assert (run.classifier.classes, run.scores.overall) == (tuple(names), 1)
    save_arrays(path, {"x": tones(256), "label": LABELS})
    assert drsn_command("train", "--data", path, "--from", tiny_run, "--workdir", tmp_path / "b").refused("takes real")
