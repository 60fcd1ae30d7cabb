import itertools
import json
import pickle
import tarfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.sparse
import soundfile
from sigmf import sigmffile

import drsn_jax as drsn
from drsn_jax.io.writers import writer_for

TONE = 0.5 * np.exp(2j * np.pi * 1000 * np.arange(8000) / 8000)


def sigmf_pair(folder, datatype, data, annotations=(), name="capture", **fields):
    meta = {
        "global": {"core:datatype": datatype, "core:version": "1.2.0", "core:sample_rate": 1e6, **fields},
        "captures": [{"core:sample_start": 0, "core:frequency": 1e8}],
        "annotations": list(annotations),
    }
    (folder / f"{name}.sigmf-data").write_bytes(bytes(data))
    (folder / f"{name}.sigmf-meta").write_text(json.dumps(meta))
    return folder / f"{name}.sigmf-meta"


def test_public_recordings_read_as_expected(shared):
    for name, expected in json.loads((shared / "recordings" / "expected.json").read_text())["files"].items():
        recording = drsn.read_recording(
            shared / "recordings" / name, sample_type="cu8" if name.endswith(".bin") else None
        )
        samples, first = recording.samples, np.array(expected["first_samples"])
        first[:, expected.get("missing_samples", [])] = 0
        assert samples.shape == (expected["channels"], expected["sample_count"]), name
        assert np.iscomplexobj(samples) == (expected["kind"] == "complex"), name
        assert recording.sample_rate_hz == pytest.approx(expected["sample_rate_hz"]), name
        np.testing.assert_allclose(
            samples[:, :4], first @ [1, 1j] if first.ndim == 3 else first, 1e-6, 1e-7, err_msg=name
        )
        present = np.delete(samples, expected.get("missing_samples", []), axis=1).astype(complex)
        rms = np.sqrt(np.mean(np.abs(present) ** 2, axis=1))
        np.testing.assert_allclose(rms, expected.get("rms_without_missing", expected["rms"]), 1e-6, err_msg=name)
        np.testing.assert_array_equal(drsn.select(recording, start=2, length=3).samples, samples[:, 2:5])


def test_public_recordings_cut_short(shared, tmp_path):
    (tmp_path / "cut.wav").write_bytes((shared / "recordings" / "picsat.wav").read_bytes()[:10_044])
    assert drsn.read_recording(tmp_path / "cut.wav").samples.shape == (1, 5000)
    (tmp_path / "bare.csv").write_text("\n".join((shared / "recordings" / "DS1052E.csv").read_text().splitlines()[16:]))
    bare = drsn.read_recording(tmp_path / "bare.csv")
    assert (bare.samples.shape, bare.sample_rate_hz) == ((2, 8192), 5e8)


@pytest.mark.parametrize(
    ("name", "content", "value"),
    [
        ("a.cs8", b"\x40\xc0", 0.5 - 0.5j),
        ("a.CU8", b"\xff\x00\x07", 1 - 1j),
        ("a.cs16", b"\x00\x40\x00\xc0", 0.5 - 0.5j),
        ("a.cfile", np.array([2, -3], "<f4").tobytes() + b"\x01", 2 - 3j),
    ],
)
def test_raw_samples_are_scaled_and_a_cut_one_is_dropped(tmp_path, name, content, value):
    (tmp_path / name).write_bytes(content)
    assert drsn.read_recording(tmp_path / name).samples.tolist() == [[value]]


@pytest.mark.parametrize("kind", ["uint8", "int16", "float32"])
def test_stereo_wav_is_iq(tmp_path, kind):
    scale, offset = {"uint8": (128, 128.5), "int16": (32768, 0), "float32": (1, 0)}[kind]
    scipy.io.wavfile.write(
        tmp_path / "a.wav", 8000, (np.column_stack([TONE.real, TONE.imag]) * scale + offset).astype(kind)
    )
    recording = drsn.read_recording(tmp_path / "a.wav")
    np.testing.assert_allclose(recording.samples, [TONE], atol=0.006)
    assert recording.sample_rate_hz == 8000
    assert drsn.read_recording(tmp_path / "a.wav", iq=False).samples.shape == (2, 8000)


def test_the_same_signal_in_both_channels_is_real(tmp_path):
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, np.column_stack([TONE.real, 0.8 * TONE.real]))
    recording = drsn.read_recording(tmp_path / "a.wav")
    assert not recording.is_complex
    assert "`iq=True`" in str(recording)
    assert drsn.read_recording(tmp_path / "a.wav", iq=True).is_complex


def test_wav_gives_its_tuned_frequency_and_survives_a_recorder_that_died(tmp_path):
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, np.int16(np.column_stack([TONE.real, TONE.imag]) * 32768))
    wav = (tmp_path / "a.wav").read_bytes()
    auxi = (
        b"auxi"
        + np.array([36], "<u4").tobytes()
        + np.array([2026] * 16, "<u2").tobytes()
        + np.array([7_100_000], "<u4").tobytes()
    )
    (tmp_path / "tuned.wav").write_bytes(wav[:36] + auxi + wav[36:])
    assert drsn.read_recording(tmp_path / "tuned.wav").centre_frequency_hz == 7.1e6
    for riff_size, size in ((0, 0), (36, 0), (436, 400)):  # The sizes are written last, when the recording is closed.
        (tmp_path / "open.wav").write_bytes(
            b"RIFF" + riff_size.to_bytes(4, "little") + wav[8:40] + size.to_bytes(4, "little") + wav[44:]
        )
        np.testing.assert_allclose(drsn.read_recording(tmp_path / "open.wav").samples, [TONE], atol=1e-4)


def test_sigmf_pairs_archives_and_cut_data(tmp_path):
    meta = sigmf_pair(tmp_path, "ci32_le", np.array([2**30, -(2**30)], "<i4").tobytes())
    with tarfile.open(tmp_path / "all.sigmf", "w") as archive:
        for half in ("meta", "data"):
            archive.add(tmp_path / f"capture.sigmf-{half}", f"all/all.sigmf-{half}")
    with meta.with_suffix(".sigmf-data").open("ab") as data:
        data.write(b"\x01\x02\x03")
    for path in (meta, meta.with_suffix(".sigmf-data"), tmp_path / "all.sigmf"):
        recording = drsn.read_recording(path)
        assert (recording.samples.tolist(), recording.sample_rate_hz, recording.centre_frequency_hz) == (
            [[0.5 - 0.5j]],
            1e6,
            1e8,
        )


def test_sigmf_channels_and_byte_order(tmp_path):
    meta = sigmf_pair(tmp_path, "ci16_be", (np.arange(12) * 1024).astype(">i2").tobytes(), **{"core:num_channels": 2})
    np.testing.assert_array_equal(
        drsn.read_recording(meta).samples * 32, [[1j, 4 + 5j, 8 + 9j], [2 + 3j, 6 + 7j, 10 + 11j]]
    )


@pytest.mark.parametrize(
    "arrays",
    [
        {"capture": TONE, "Fs": 8000},
        {"x": TONE[:, None], "other": np.ones(5), "sample_rate": 8e3},
        {"I": TONE.real, "Q": TONE.imag, "t": np.arange(8000) / 8000},
        {"real": TONE.real, "imag": TONE.imag, "XDelta": 1 / 8000},
        {"x": TONE, "i": 3, "q": 4, "fs": 8000},
        {"iq": np.column_stack([TONE.real, TONE.imag]), "fs": 8000},
    ],
)
@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
def test_files_of_arrays(tmp_path, arrays, suffix):
    path = save_arrays(tmp_path / f"a{suffix}", arrays)
    recording = drsn.read_recording(path)
    np.testing.assert_allclose(recording.samples, [TONE], atol=1e-7)
    assert recording.sample_rate_hz == 8000


def test_times_counts_and_carriers_beside_a_real_signal(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([np.arange(8000) / 8000, TONE.real]))
    timed = drsn.read_recording(tmp_path / "a.npy")
    assert (timed.samples.tolist(), timed.sample_rate_hz) == ([np.float32(TONE.real).tolist()], 8000)
    counted = drsn.read_recording(save_arrays(tmp_path / "a.npz", {"x": TONE.real, "t": np.arange(8000), "fc": 1000}))
    assert (counted.sample_rate_hz, counted.centre_frequency_hz) == (None, None)


def test_a_dataset_takes_only_its_own_rate(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["adc"], file["slow"], file["bare"] = TONE, TONE, TONE
        file["adc"].attrs["sample_rate"], file["slow"].attrs["sample_rate"] = 1e6, "250"
    rates = [drsn.read_recording(tmp_path / "a.h5", variable=name).sample_rate_hz for name in ("adc", "slow", "bare")]
    assert rates == [1e6, 250, None]


def save_arrays(path, arrays):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file[name] = np.char.encode(array) if np.asarray(array).dtype.kind == "U" else array
    elif path.suffix == ".mat":
        scipy.io.savemat(path, arrays)
    else:
        np.savez(path, **arrays)
    return path


def save_mat_73(path, arrays):
    """As MATLAB does: a text header, reversed axes, and complex numbers as a compound."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            values = np.ascontiguousarray(np.atleast_2d(array).T, complex if np.iscomplexobj(array) else float)
            file[name] = values.view([("real", float), ("imag", float)]) if np.iscomplexobj(array) else values
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


@pytest.mark.parametrize("most_loaded", [10, 10**6], ids=["lazy", "loaded"])
def test_mat_73(tmp_path, monkeypatch, most_loaded):
    monkeypatch.setattr("drsn_jax.io.arrays.matlab._MOST_LOADED_VALUES", most_loaded)
    recording = drsn.read_recording(save_mat_73(tmp_path / "a.mat", {"x": np.stack([TONE, -TONE]), "fs": 8000}))
    np.testing.assert_allclose(recording.read(3, 90), np.stack([TONE, -TONE])[:, 3:90], atol=1e-7)
    assert recording.sample_rate_hz == 8000


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".csv", ".wav", ".cf32", ".sigmf-meta"])
def test_what_is_written_reads_back(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    writer_for(path)(path, drsn.Recording.of(TONE, 8000.0))
    recording = drsn.read_recording(path)
    np.testing.assert_array_equal(recording.samples, np.complex64([TONE]))
    assert recording.sample_rate_hz == (None if suffix in (".npy", ".cf32") else 8000)


def test_a_band_keeps_its_tone_and_drops_the_rest():
    t = np.arange(20_000) / 1e5
    both = np.exp(2j * np.pi * 21e3 * t) + 30 * np.exp(2j * np.pi * 30e3 * t)
    part = drsn.select(drsn.Recording.of(both, 1e5), band=(15e3, 25e3))
    assert (part.sample_rate_hz, part.centre_frequency_hz) == (12_500, 20e3)
    np.testing.assert_allclose(part.read(100, 900)[0], np.exp(2j * np.pi * 1e3 * t[800:7200:8]), atol=0.01)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.bin", b"1234", "`sample_type`"),
        ("a.raw", b"1234", "`sample_type`"),
        ("a.wav", b"", "empty"),
        ("a.cf32", b"123", "no samples"),
        ("a.cs16", b"RIFF....WAVE", r"rename it to end in \.wav"),
        ("a.cf32", np.array([0, 0, 0, 0, 0, np.nan], "<f4").tobytes(), "sample 2 of channel 0"),
        ("a.cu8", b"<!DOCTYPE html>\n<html><title>Not found</title></html>", "like text"),
        ("a.cs16", "<html>\n<p>Caf\u00e9 not found</p></html>".encode("latin-1"), "like text"),
        ("a.cs8", "<html>\r\n<p>Not found</p></html>".encode("utf-16"), "like text"),
        ("a.cf32", b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "like text"),
        ("a.cu8", ("<html>" + "\u043d\u0435\u0442 " * 50).encode("cp1251"), "like text"),
        ("a.cu8", "Not\u200b found on this server".encode(), "like text"),
        ("a.cf32", b'{"error":"not_found","code":404}', "like text"),
        ("a.sdriq", bytes(range(64)), "not SDRangel's"),
        ("a.sigmf-collection", b"{}", "only lists recordings"),
        ("a.sigmf.gz", b"\x1f\x8b\x08\x00....", "compressed file; unpack it"),
        ("a.pkl", pickle.dumps([1]), "pickle"),
        ("a.npy", pickle.dumps([1]), "not a .npy"),
        ("a.h5", b"text", "not an HDF5"),
        ("a.mat", b"text" * 99, "not a MAT"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "cf32_le"}}', "a.sigmf-data is not there"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(drsn.InputError, match=cause):
        drsn.read_recording(tmp_path / name).samples  # noqa: B018


def test_a_file_that_only_claims_to_be_huge_is_refused_at_once(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (2**40,), "f4", chunks=(1024,))
    with pytest.raises(drsn.InputError, match="GiB"):
        drsn.read_recording(tmp_path / "a.h5").samples  # noqa: B018


def archive_of(folder, *names):
    with tarfile.open(folder / "all.sigmf", "w") as archive:
        for name in names:
            for half in ("meta", "data"):
                archive.add(folder / f"capture.sigmf-{half}", f"all/{name}.sigmf-{half}")
    return folder / "all.sigmf"


@pytest.mark.parametrize("number", ["i8", "u8", "i16_be", "u16_le", "u16_be", "i32_be", "u32_le", "f32_be", "f64_le"])
@pytest.mark.parametrize("kind", "cr")
def test_sigmf_types_agree_with_the_reference_library(tmp_path, kind, number):
    meta = sigmf_pair(tmp_path, kind + number, np.arange(32, 64, dtype="u1").tobytes())
    with np.errstate(under="ignore"):
        np.testing.assert_array_equal(drsn.read_recording(meta).samples[0], sigmffile.fromfile(meta).read_samples())


def test_sigmf_skips_headers_and_trailers(tmp_path):
    data = b"abc" + bytes([1, 2, 3]) + b"header" + bytes([4, 5]) + b"end"
    meta = sigmf_pair(tmp_path, "ri8", data, **{"core:trailing_bytes": 3, "core:offset": 70})
    captures = [{"core:sample_start": 70, "core:header_bytes": 3}, {"core:sample_start": 73, "core:header_bytes": 6}]
    marks = [{"core:sample_start": 71, "core:label": "a"}, {"core:sample_start": 73, "core:label": "b"}]
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"captures": captures, "annotations": marks}))
    for path in (meta, archive_of(tmp_path, "all", "._all")):
        recording = drsn.read_recording(path)
        assert recording.annotations == ((1, 3, "a", None), (3, 5, "b", None))
        for start, stop in itertools.combinations(range(6), 2):
            assert (recording.read(start, stop) * 128).tolist() == [[1, 2, 3, 4, 5][start:stop]]
    with pytest.raises(drsn.InputError, match="2 recordings"):
        drsn.read_recording(archive_of(tmp_path, "one", "two"))


def chunk(name, content):
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def test_other_chunks_of_a_wav_are_not_samples(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.column_stack([TONE.real, TONE.imag]), 8000)
    form, data = path.read_bytes()[12:36], path.read_bytes()[36:]
    notes, padding = chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"test data" + bytes(90))), chunk(b"JUNK", bytes(2001))
    auxi = chunk(b"auxi", np.array([2026] * 16 + [5000, 0], "<u2").tobytes())
    for body, cut in [
        (notes + padding + auxi + data, None),
        (data + auxi + chunk(b"_PMX", b"<x/>" * 9), None),
        (auxi + data + notes, -50),
        (padding + auxi + b"data" + bytes(4) + data[8:], None),
    ]:
        path.write_bytes(chunk(b"RIFF", b"WAVE" + form + body)[:cut])
        recording = drsn.read_recording(path)
        np.testing.assert_allclose(recording.samples, [TONE], atol=1e-4)
        assert recording.centre_frequency_hz == 5000


def test_an_rf64_that_was_never_closed(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", TONE.real, 8000, "PCM_24", format="RF64")
    path.write_bytes(path.read_bytes()[:20] + bytes(24) + path.read_bytes()[44:])
    np.testing.assert_allclose(drsn.read_recording(path).samples, [TONE.real], atol=1e-6)


def test_mat_73_with_complex_integers(tmp_path):
    path = save_mat_73(tmp_path / "a.mat", {"fs": 8000})
    with h5py.File(path, "a") as file:
        file["x"] = np.array([[(1, -2)], [(3, 4)], [(5, 6)]], [("real", "i2"), ("imag", "i2")])
    assert drsn.read_recording(path).samples.tolist() == [[1 - 2j, 3 + 4j, 5 + 6j]]


def test_the_rest_of_a_matlab_workspace_does_no_harm(tmp_path):
    def element(kind, content):
        return np.array([kind, len(content)], "<u4").tobytes() + content + bytes(-len(content) % 8)

    cells = np.array([np.array([np.ones(2), np.ones(3)], object), "a"], object)
    path = save_arrays(tmp_path / "a.mat", {"x": TONE, "cells": cells, "links": scipy.sparse.eye(10**5).tocsc()})
    np.testing.assert_allclose(drsn.read_recording(path).samples, [TONE], atol=1e-7)
    flags, shape = (np.array(values, "<u4").tobytes() for values in ([13, 0], [1, 1]))
    handle = element(14, element(6, flags) + element(5, shape) + element(1, b"") + element(6, bytes(4)))
    names = b"".join(element(1, name) for name in (b"title", b"MCOS", b"string"))
    path.write_bytes(path.read_bytes() + element(14, element(6, bytes([17]) + bytes(7)) + names + handle))
    np.testing.assert_allclose(drsn.read_recording(path).samples, [TONE], atol=1e-7)


def test_hdf5_with_pairs_in_its_type_and_a_name_in_latin_1(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (8,), np.dtype(("f4", (2,))))[...] = np.column_stack([TONE.real, TONE.imag])[:8]
        file[b"caf\xe9"] = 3
    np.testing.assert_allclose(drsn.read_recording(tmp_path / "a.h5").read(2, 7), [TONE[2:7]], atol=1e-7)
