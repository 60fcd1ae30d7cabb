"""What is written keeps what was read, and every SigMF pair passes the official validator."""

import dataclasses
import hashlib
import json
import struct

import numpy as np
import pytest
import sigmf.validate
import soundfile
from conftest import drsn_command
from test_reading import TONE, archive_of, chunk, sigmf_pair

import drsn_jax as drsn
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.recording import Annotation
from drsn_jax.io.writers import writer_for
from drsn_jax.report.annotations import write_annotated

pytestmark = pytest.mark.filterwarnings("error:Found undeclared extensions")

DATA = np.round(np.column_stack([TONE.real, TONE.imag]) * 32768).astype("<i2").tobytes()
EDGES = ("core:freq_lower_edge", "core:freq_upper_edge")
GLOBAL = {
    "core:author": "The lab",
    "core:license": "https://creativecommons.org/licenses/by/4.0/",
    "core:sha512": hashlib.sha512(DATA).hexdigest(),
    "core:extensions": [{"name": "antenna", "version": "1.0.0", "optional": True}],
    "antenna:model": "dipole",
}
CAPTURES = [
    {"core:sample_start": 0, "core:frequency": 1e8, "core:datetime": "2026-03-01T12:00:00Z", "core:global_index": 50},
    {"core:sample_start": 4000, "core:frequency": 2e8, "core:global_index": 10_050},
]
MARKS = [
    {"core:sample_start": 100, "core:sample_count": 1000, "core:label": "a", "core:comment": "checked"}
    | dict(zip(EDGES, (100.1e6, 100.2e6), strict=True)),
    {"core:sample_start": 2000, "antenna:azimuth_angle": 3},
    {"core:sample_start": 5000, "core:sample_count": 500, "core:label": "b"}
    | dict(zip(EDGES, (199.7e6, 199.8e6), strict=True)),
]


@pytest.fixture(autouse=True)
def halving(monkeypatch):
    monkeypatch.setattr("drsn_jax.wavelets.denoise", lambda samples: samples / 2)


@pytest.fixture
def source(tmp_path):
    meta = sigmf_pair(tmp_path, "ci16_le", DATA, MARKS, **GLOBAL)
    meta.write_text(json.dumps(json.loads(meta.read_text()) | {"captures": CAPTURES}))
    return meta


def valid(path):
    """The metadata, once the validator has passed them, with the checksum and the dataset."""
    sigmf.fromfile(path).validate()
    sigmf.validate.validate(metadata := json.loads(path.read_text()))
    assert "core:dataset" not in metadata["global"]
    return metadata


def signal(start, **fields):
    return NamedSignal(
        0, start, start + 50, "fsk2", 0.9, {}, **{"centre_cycles": 0.2, "bandwidth_cycles": 0.1} | fields
    )


def annotated(source, signals, **keywords):
    write_annotated(out := source.with_name("named.sigmf-meta"), drsn.read_recording(source, **keywords), signals)
    return valid(out)


def edges(metadata):
    return [[each[key] for key in EDGES] for each in metadata["annotations"] if EDGES[0] in each]


def test_lost_samples_count_in_times_and_each_capture_has_its_frequency(source):
    recording = drsn.read_recording(source)
    assert [recording.seconds_at(sample) for sample in (0, 3999, 4000)] == [0, 0.003999, 0.01]
    assert [recording.sample_at(index) for index in (5, 7000, 10_001)] == [5, 4000, 4001]
    assert "6,000 samples lost" in str(recording)
    assert [each.band_cycles for each in recording.annotations] == [(0.1, 0.2), (-0.3, -0.2)]
    part = drsn.select(recording, start=3000, band=(1e5, 2e5))
    assert (part.seconds_at(5000), part.hertz_at(0.1, 3000), part.hertz_at(0.1, 5000)) == (0.011, 100.1e6, 200.1e6)
    assert drsn_command("denoise", source, source.with_name("late.npy"), "--start=11ms").status == 0
    assert np.load(source.with_name("late.npy")).shape == (3000,)


def test_a_detection_has_the_time_and_frequency_of_its_capture(source):
    numbers = np.random.default_rng(0).normal(0, 100, (8000, 2))
    for start in (1000, 6000):
        numbers[start : start + 800] += 8000 * np.column_stack([TONE.real, TONE.imag])[:800]
    numbers.astype("<i2").tofile(source.with_suffix(".sigmf-data"))
    found = [(each.start_s, each.centre_frequency_hz) for each in drsn.detect(drsn.read_recording(source))]
    assert found == [pytest.approx(each, rel=1e-5, abs=2e-5) for each in ((0.001, 100.125e6), (0.012, 200.125e6))]


def test_annotations_have_edges_at_the_frequency_of_their_capture(source):
    metadata = annotated(source, [signal(10), signal(6000)])
    expected = [[100.15, 100.25], [100.1, 100.2], [199.7, 199.8], [200.15, 200.25]]
    np.testing.assert_allclose(edges(metadata), 1e6 * np.array(expected), rtol=1e-12)
    assert (metadata["captures"], metadata["annotations"][1:4]) == (CAPTURES, MARKS)
    assert metadata["global"].items() >= (GLOBAL | {"core:extensions": metadata["global"]["core:extensions"]}).items()


def test_a_new_rate_and_centre_give_one_consistent_file(source):
    metadata = annotated(source, [signal(10)], sample_rate_hz=2e6, centre_frequency_hz=5e7)
    assert metadata["global"]["core:sample_rate"] == 2e6
    assert [each["core:frequency"] for each in metadata["captures"]] == [5e7, 5e7]
    np.testing.assert_allclose(edges(metadata), [[50.3e6, 50.5e6], [50.2e6, 50.4e6], [49.4e6, 49.6e6]], rtol=1e-12)


def test_measurements_are_fields_of_a_declared_extension(source):
    fields = {"family": "fsk", "symbol_rate_hz": np.float32(9600), "tone_spacing_hz": 4800.0, "chips": np.int64(13)}
    fields |= {"chirp_rate_hz_per_s": -1e6, "explained": 0.97, "emitter": 0}
    metadata = annotated(source, [signal(10, snr_db=np.nan, evidence=object(), **fields)])
    ours = metadata["annotations"][0]
    named = {key.removeprefix("drsn:"): value for key, value in ours.items() if key.startswith("drsn:")}
    assert (named, ours["core:label"]) == (fields | {"channel": 0, "confidence": 0.9}, "fsk2")
    assert metadata["global"]["core:extensions"][1] == {"name": "drsn", "version": "1.0.0", "optional": True}


@pytest.mark.parametrize("kind", ["pair", "archive", "headers", "raw", "wav", "npy"])
def test_the_copy_is_a_conforming_pair_in_the_inputs_own_type(tmp_path, source, kind):
    if kind == "archive":
        source = archive_of(tmp_path, "all")
    elif kind == "headers":
        (tmp_path / "old.dat").write_bytes(b"head" + DATA + b"end")
        metadata = json.loads(source.read_text())
        metadata["global"] |= {"core:dataset": "old.dat", "core:trailing_bytes": 3}
        metadata["captures"][0]["core:header_bytes"] = 4
        source.write_text(json.dumps(metadata))
    elif kind == "raw":
        (source := tmp_path / "a.cs16").write_bytes(DATA)
    elif kind == "wav":
        soundfile.write(source := tmp_path / "a.wav", np.frombuffer(DATA, "<i2").reshape(-1, 2), 8000)
    elif kind == "npy":
        np.save(source := tmp_path / "a.npy", TONE)
    datatype, data = ("cf32_le", np.complex64(TONE).tobytes()) if kind == "npy" else ("ci16_le", DATA)
    assert annotated(source, [signal(10)])["global"]["core:datatype"] == datatype
    assert (tmp_path / "named.sigmf-data").read_bytes() == data


def test_fields_that_the_schema_refuses_are_kept_aside(tmp_path):
    fields = {"core:version": "1", "core:author": 7, "core:extensions": {"lab": "v1"}, "lab:room": 3}
    meta = sigmf_pair(tmp_path, "ci16", DATA, [{"core:sample_start": "5", "core:comment": ["a"]}], **fields)
    odd = {"captures": [{"core:sample_start": 0, "core:datetime": "today"}], "notes": "n"}
    meta.write_text(json.dumps(json.loads(meta.read_text()) | odd))
    metadata = annotated(meta, [])
    assert metadata["global"].items() >= {"drsn:original_author": 7, "drsn:original_notes": "n", "lab:room": 3}.items()
    assert metadata["captures"][0]["drsn:original_datetime"] == "today"
    assert metadata["annotations"] == [{"core:sample_start": 5, "drsn:original_comment": ["a"]}]


def test_a_data_file_named_by_the_metadata_is_an_input_too(tmp_path, source):
    alias = sigmf_pair(tmp_path, "ci16_le", b"", name="alias", **{"core:dataset": "capture.sigmf-data"})
    assert drsn_command("denoise", alias, source, "--overwrite").refused("is the input")


@pytest.mark.parametrize(("rate", "centre"), [(None, None), (1e6, None), (1e6, 4e8), (1e6, 2e14)])
def test_an_annotations_band_reads_back(tmp_path, rate, centre):
    marks = (Annotation(5, 90, "a", (-0.25, 0.125)), Annotation(7, 20, "b"))
    recording = dataclasses.replace(drsn.Recording.of(TONE, rate), annotations=marks, centre_frequency_hz=centre)
    writer_for(path := tmp_path / "a.sigmf-meta")(path, recording)
    valid(path)
    assert drsn.read_recording(path).annotations == marks


def denoised(source, name, *flags):
    assert drsn_command("denoise", source, source.with_name(name), *flags).status == 0
    return source.with_name(name)


def test_denoising_keeps_all_the_sigmf_metadata(source):
    metadata, before = valid(out := denoised(source, "quiet.sigmf-meta")), json.loads(source.read_text())
    np.testing.assert_allclose(drsn.read_recording(out).samples, [TONE / 2], atol=1e-4)
    before["global"] |= {key: metadata["global"][key] for key in ("core:datatype", "core:num_channels", "core:sha512")}
    assert metadata == before


def test_a_part_keeps_the_metadata_that_fall_in_it(source):
    metadata = valid(denoised(source, "part.sigmf-meta", "--start=1000samples", "--duration=3500samples"))
    first = CAPTURES[0] | {"core:datetime": "2026-03-01T12:00:00.001000000Z", "core:global_index": 1050}
    assert metadata["captures"] == [first, CAPTURES[1] | {"core:sample_start": 3000}]
    cropped = MARKS[0] | {"core:sample_start": 0, "core:sample_count": 100}
    assert metadata["annotations"] == [cropped, MARKS[1] | {"core:sample_start": 1000}]

    metadata = valid(denoised(source, "band.sigmf-meta", "--band=50k:250k"))
    assert (metadata["global"]["core:sample_rate"], metadata["global"]["core:author"]) == (250e3, "The lab")
    captures = [(each["core:sample_start"], each["core:frequency"]) for each in metadata["captures"]]
    assert captures == [(0, 100.15e6), (1000, 200.15e6)]
    decimated = MARKS[0] | {"core:sample_start": 25, "core:sample_count": 250}
    assert metadata["annotations"] == [decimated, MARKS[1] | {"core:sample_start": 500}]


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".wav", ".sigmf-meta", ".npy", ".cf32"])
def test_the_rate_and_centre_are_kept_or_their_loss_is_told(tmp_path, suffix):
    (source := tmp_path / "g001_433.92M_250k.cs16").write_bytes(DATA)
    outcome = drsn_command("denoise", source, out := tmp_path / f"quiet{suffix}", "--band=433.93M:433.98M")
    recording, has_place = drsn.read_recording(out), suffix not in (".npy", ".cf32")
    expected = (62_500, 433.955e6) if has_place else (None, None)
    assert (recording.sample_rate_hz, recording.centre_frequency_hz) == expected
    assert ("no place for the sample rate or the centre frequency" in outcome.err) != has_place


def test_a_denoised_wav_keeps_its_other_chunks(tmp_path):
    with soundfile.SoundFile(source := tmp_path / "a.wav", "w", 8000, 1) as file:
        file.title, file.copyright = "Pass 12", "CC BY 4.0"
        file.write(TONE.real)
    extra = chunk(b"auxi", struct.pack("<16HI", *[2026] * 16, 7_100_000) + b"more") + chunk(b"iXML", b"<a/> ")
    source.write_bytes(chunk(b"RIFF", source.read_bytes()[8:] + extra))
    with soundfile.SoundFile(out := denoised(source, "quiet.wav")) as file:
        assert (file.title, file.copyright, file.frames) == ("Pass 12", "CC BY 4.0", 8000)
    assert set(drsn.read_recording(out).wav_chunks) == set(drsn.read_recording(source).wav_chunks)


def test_a_wavs_tags_go_into_sigmf_or_their_loss_is_told(tmp_path):
    with soundfile.SoundFile(source := tmp_path / "a.wav", "w", 8000, 1) as file:
        file.title, file.artist, file.copyright = "Pass 12", "Zo\u00eb", "CC BY 4.0"
        file.write(TONE.real)
    tags = {"core:description": "Pass 12", "core:author": "Zo\u00eb", "drsn:original_ICOP": "CC BY 4.0"}
    assert valid(denoised(source, "quiet.sigmf-meta"))["global"].items() >= tags.items()
    assert "no place for the other metadata" in drsn_command("denoise", source, tmp_path / "quiet.npz").err


def test_generated_recordings_are_valid(tmp_path):
    assert drsn_command("generate", out := tmp_path / "made.sigmf-meta", "--classes=lfm", "--count=2").status == 0
    assert [each["core:label"] for each in valid(out)["annotations"]] == ["lfm", "lfm"]


def test_a_denoised_csv_keeps_its_times_and_names(tmp_path):
    (source := tmp_path / "a.csv").write_text("Time (ms),CH1 (V),=probe\n-1,2,4\n-0.5,6,8\n0,2,1\n")
    expected = "time (s),CH1 (V),'=probe\n-0.001,1,2\n-0.0005,3,4\n0,1,0.5\n"
    assert denoised(source, "quiet.csv").read_text() == expected
