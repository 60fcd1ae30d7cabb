"""Choosing the array of samples in NumPy, MAT and HDF5 files, and reading it."""

import itertools
import tracemalloc

import h5py
import numpy as np
import pytest
from test_reading import TONE, save_arrays, save_mat_73

import drsn_jax as drsn
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings


@pytest.mark.parametrize("name", ["OR007@6", "a@fs", "I+jQ", "t", "fs", "pulses[1]", "what?*"])
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5"])
def test_any_name_may_hold_the_samples(tmp_path, name, suffix):
    path = tmp_path / f"{name}{suffix}"
    np.save(path, TONE) if suffix == ".npy" else save_arrays(path, {name: TONE})
    for variable in (None, name):
        np.testing.assert_allclose(drsn.read_recording(path, variable=variable).samples, [TONE], atol=1e-7)


@pytest.mark.parametrize("other", ["x", "capture"])
def test_r_and_i_beside_another_array_could_be_anything(tmp_path, other):
    path = save_arrays(tmp_path / "a.mat", {other: -TONE.real, "r": TONE.real, "i": TONE.imag})
    with pytest.raises(drsn.InputError, match=r"which array.*r\+ji.*`variable`"):
        drsn.read_recording(path)
    np.testing.assert_allclose(drsn.read_recording(path, variable="r+ji").samples, [TONE], atol=1e-7)


def test_a_loops_counter_is_no_imaginary_part(tmp_path):
    with pytest.raises(drsn.InputError, match="which array"):
        drsn.read_recording(save_arrays(tmp_path / "a.mat", {"r": TONE.real, "i": np.arange(1, 8001)}))


def test_a_pattern_finds_each_files_own_array(tmp_path):
    for number, label in ((118, "ball"), (119, "ball"), (130, "race")):
        (tmp_path / label).mkdir(exist_ok=True)
        arrays = {f"X{number}_DE_time": TONE.real[:, None], f"X{number}_FE_time": TONE.imag[:, None]}
        path = save_arrays(tmp_path / label / f"{number}.mat", arrays)
    np.testing.assert_allclose(drsn.read_recording(path, variable="X*_DE_time").samples, [TONE.real], atol=1e-7)
    assert list(read_labelled_recordings(tmp_path, FileSettings(variable="*_DE_time")).classes) == ["ball", "race"]
    for pattern, cause in (("X*", "which of X130_DE_time and X130_FE_time"), ("Y*", "no array")):
        with pytest.raises(drsn.InputError, match=cause):
            drsn.read_recording(path, variable=pattern)


def test_a_large_array_in_a_struct_stays_in_the_file(tmp_path):
    path = save_mat_73(tmp_path / "a.mat", {"capture/data": 0, "capture/fs": 8000, "settings/data": 5})
    with h5py.File(path, "a") as file:
        del file["capture/data"]
        file.create_dataset("capture/data", (2**33, 1), "f8", chunks=(8000, 1))[:8000, 0] = TONE.real
    drsn.read_recording(path)  # Its imports are not counted.
    tracemalloc.start()
    recording = drsn.read_recording(path)
    np.testing.assert_allclose(recording.read(0, 8000), [TONE.real], atol=1e-7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (recording.length, recording.sample_rate_hz, peak < 2**22) == (2**33, 8000, True)


@pytest.mark.parametrize("variable", [None, "latest", "run/adc", "chain", "raw/near", "twin", "raw/adc"])
def test_hdf5_links_are_other_names_of_one_array(tmp_path, variable):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw/adc"] = TONE
        file["raw"].attrs["fs"], file["twin"] = 8000, file["raw/adc"]
        links = {
            "latest": "/raw/adc",
            "run": "raw",
            "chain": "/run/adc",
            "raw/near": "adc",
            "loop": "/loop",
            "no": "/x",
        }
        file.update({name: h5py.SoftLink(target) for name, target in links.items()})
        file["outside"] = h5py.ExternalLink("absent.h5", "/x")
    recording = drsn.read_recording(tmp_path / "a.h5", variable=variable)
    np.testing.assert_allclose(recording.samples, [TONE], atol=1e-7)
    assert recording.sample_rate_hz == 8000


@pytest.mark.parametrize(("kind", "fill"), [("i2", -32768), ("i2", 7), ("f4", -9999), ("f8", np.nan)])
def test_samples_that_were_never_written_are_zero(tmp_path, kind, fill):
    expected = np.concatenate([np.arange(1, 21), np.zeros(20), np.arange(1, 11), np.zeros(10)])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (60,), kind, fillvalue=fill)
        dataset[:20], dataset[40:50] = expected[:20], expected[40:50]
    recording = drsn.read_recording(tmp_path / "a.h5")
    for start, stop in itertools.combinations((0, 6, 7, 21, 39, 52, 60), 2):
        np.testing.assert_array_equal(recording.read(start, stop), [expected[start:stop]])


def test_a_fill_value_pads_rows_with_zeros_and_leaves_labels_alone(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (30, 64), "f4", fillvalue=np.nan)[:, :40] = 1
        file.create_dataset("y", (30,), "i4", fillvalue=5)[:15] = 2
    data = read_labelled_arrays(tmp_path / "a.h5", FileSettings())
    np.testing.assert_array_equal(data.read(3, 5), [np.arange(64) < 40] * 2)
    assert list(data.classes) == ["2", "5"]
