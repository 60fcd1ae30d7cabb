"""Damaged files, odd values and full disks give the right result or one line. Nothing here compiles."""

import contextlib
import itertools
import json
import random

import numpy as np
import pytest
import scipy.io
import soundfile
from conftest import drsn_command
from test_reading import archive_of, save_arrays, sigmf_pair

import drsn_jax as drsn
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.datasets.splitting import split_rows
from drsn_jax.io.writers import writer_for
from drsn_jax.report.annotations import write_annotated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # A warning would be a second line.

PAIRS = np.random.default_rng(0).integers(-100, 100, (40, 2)) / 128
SAMPLES = np.complex64(PAIRS @ [1, 1j])
WRITTEN = [".npy", ".npz", ".csv", ".wav", ".cf32", ".sigmf-meta"]


@contextlib.contextmanager
def unless_refused():
    try:
        yield
    except drsn.InputError as error:
        assert "\n" not in str(error)


@pytest.fixture
def halving(monkeypatch):
    monkeypatch.setattr("drsn_jax.wavelets.denoise", lambda samples: samples / 2)


def sound_file(folder, suffix):
    path = folder / f"capture{suffix}"
    if suffix == ".sigmf":
        sound_file(folder, ".sigmf-meta")
        return archive_of(folder, "all")
    if suffix == ".mat":
        scipy.io.savemat(path, {"x": SAMPLES, "fs": 8000}, do_compression=True)
    elif suffix == ".rf64":
        soundfile.write(path, PAIRS, 8000)
    else:
        writer_for(path)(path, drsn.Recording.of(SAMPLES, 8000.0))
    return path


@pytest.mark.parametrize("suffix", [*WRITTEN, ".sigmf", ".mat", ".rf64"])
def test_cut_and_changed_bytes(tmp_path, suffix):
    path, rng = sound_file(tmp_path, suffix), random.Random(0)
    content = path.read_bytes()
    used = [index for index, byte in enumerate(content) if byte]
    for end in rng.sample(used, 20):
        path.write_bytes(content[:end])
        with unless_refused():
            (samples,) = drsn.read_recording(path, iq=True).samples
            whole = len(samples) - (suffix == ".csv")  # A number cut short is still a number.
            np.testing.assert_array_equal(samples[:whole], SAMPLES[:whole])
    for index in rng.choices(used[:60], k=30) + rng.choices(used, k=30):
        path.write_bytes(content[:index] + rng.randbytes(1) + content[index + 1 :])
        with unless_refused():
            assert np.isfinite(drsn.read_recording(path).samples).all()


@pytest.mark.parametrize("value", [None, True, -1, 0.5, 2**70, float("nan"), "", "x", [1], {"a": 1}], ids=repr)
def test_sigmf_fields_of_any_type(tmp_path, value):
    mark = {"core:sample_start": 2, "core:sample_count": 5, "core:label": "a"}
    fields = {"core:num_channels": 1, "core:offset": 0, "core:trailing_bytes": 0, "core:dataset": "capture.sigmf-data"}
    meta = sigmf_pair(tmp_path, "cf32_le", SAMPLES.tobytes(), [mark], **fields)
    sound = json.loads(meta.read_text())
    for holder in (sound, sound["global"], sound["captures"][0], sound["annotations"][0]):
        for key, before in list(holder.items()):
            holder[key] = value
            meta.write_text(json.dumps(sound))
            holder[key] = before
            with unless_refused():
                recording = drsn.read_recording(meta)
                np.testing.assert_array_equal(recording.samples, [SAMPLES])
                assert {each.label for each in recording.annotations} <= {"a", "x", str(2**70), "-1"}
                write_annotated(tmp_path / "copy.sigmf-meta", recording, [])


@pytest.mark.parametrize(("separator", "columns"), [(",", 3), (";", 3), ("\t", 2), (" ", 3), (",", 1)])
@pytest.mark.parametrize("header", [[], [["time", "I", "Q"]]], ids=["bare", "header"])
def test_a_bad_cell_in_any_row_is_never_skipped(tmp_path, separator, columns, header):
    cells = ["nan", "inf", "1e999", "#N/A", "--", "?", "1.2.3", '"1', "0x1F", "1_0", "\0", "1e", "Overflow", "****"]
    cells += ["", "x", "oops"] * (columns > 1)  # Alone in a row, these are an empty row or a header.
    for cell, row, column in itertools.product(cells, (0, 5, 11), range(-columns, 0)):
        table = [[str(k / 8), str(i), str(q)] for k, (i, q) in enumerate(PAIRS[:12])]
        table[row][column] = cell
        (tmp_path / "a.csv").write_text("".join(separator.join(line[-columns:]) + "\n" for line in header + table))
        with unless_refused():
            samples = drsn.read_recording(tmp_path / "a.csv").samples
            pytest.fail(f"{table[row]} gave {samples.shape}")


def test_no_change_to_a_mat_files_tags_crashes_scipy(tmp_path):
    """Each of these would: a type that does not exist, a missing imaginary part, a string with no shape."""
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"x": np.arange(3.0), "s": {"name": "abcde"}, "fs": 8})
    content = path.read_bytes()
    for index, value in itertools.product(range(128, len(content)), (0, 8, 14)):
        path.write_bytes(content[:index] + bytes([value]) + content[index + 1 :])
        with unless_refused():
            assert np.isfinite(drsn.read_recording(path).samples).all()


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("name", ["x", "y", "classes", "snr", "group", "fs", "t"])
def test_odd_arrays(tmp_path, suffix, name):
    labels, settings = np.arange(30) % 3, FileSettings(validation_share=0.2, test_share=0.2)
    odd = [-1, np.nan, "a", labels + 0j, labels * 1e300, labels > 0, np.full(30, np.inf), np.zeros((0, 3))]
    odd += [np.ones((30, 1, 2)), np.ones((30, 2, 0)), np.array([np.ones(k + 1) for k in labels], object)]
    for array in odd:
        path = save_arrays(tmp_path / f"a{suffix}", {"x": np.ones((30, 30)), "y": labels, name: array})
        with unless_refused():
            assert np.isfinite(drsn.read_recording(path).samples).all()
        with unless_refused():
            data = read_labelled_arrays(path, settings)
            assert len(data.read(0, 30)) == sum(map(len, split_rows(np.random.default_rng(0), data, settings))) == 30
            assert data.sample_rate_hz is None


def test_odd_flags(tmp_path, halving):
    path = sound_file(tmp_path, ".wav")
    flags = ["start", "duration", "band", "channel", "sample-rate", "centre"]
    for flag, value in itertools.product(flags, ["", "-1", "0", "nan", "9" * 400, "1e99", "0:1e-320", "-4k:4k"]):
        outcome = drsn_command("denoise", path, tmp_path / "out.npy", "--overwrite", f"--{flag}={value}")
        assert outcome.status == 0 or outcome.refused()


@pytest.mark.parametrize(
    ("arrays", "flags"),
    [
        ({"bursts": np.stack([PAIRS.T] * 3)}, ["--variable=bursts"]),
        ({"I": PAIRS[:, 0], "Q": PAIRS[:, 1]}, []),
        ({"x": PAIRS.T}, ["--iq"]),
    ],
)
def test_a_denoised_npz_keeps_its_layout_and_its_other_arrays(tmp_path, halving, arrays, flags):
    others = {"label": np.array(["a", "b", "a"]), "notes": np.array({}), "fs": 1}
    path = save_arrays(tmp_path / "in.npz", arrays | others)
    assert drsn_command("denoise", path, tmp_path / "out.npz", "--sample-rate=8k", *flags).status == 0
    with np.load(tmp_path / "out.npz") as out:
        assert (out.files, out["label"].tolist(), out["fs"]) == ([*arrays, *others], ["a", "b", "a"], 8000)
        for name, array in arrays.items():
            np.testing.assert_array_equal(out[name], array / 2)


def test_a_denoised_table_keeps_its_times(tmp_path, halving):
    table = np.column_stack([1e9 + np.arange(40) / 8, PAIRS])
    np.save(tmp_path / "in.npy", table)
    assert drsn_command("denoise", tmp_path / "in.npy", tmp_path / "out.npy").status == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), table * [1, 0.5, 0.5])


@pytest.mark.parametrize("suffix", WRITTEN)
@pytest.mark.parametrize("room", [20, 200, 300])
def test_a_full_disk_leaves_the_old_output(tmp_path, halving, suffix, room):
    resource = pytest.importorskip("resource")
    source, out = save_arrays(tmp_path / "in.mat", {"x": SAMPLES, "fs": 8000}), sound_file(tmp_path, suffix)
    before, limits = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    assert drsn_command("denoise", source, out).refused("exists")  # Its imports are done before the limit is set.
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        outcome = drsn_command("denoise", source, out, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1
    assert str(tmp_path / "capture") in outcome.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
