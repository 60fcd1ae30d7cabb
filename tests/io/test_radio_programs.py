"""The files that radio programs write, each built here as that program's source lays it out."""

import json
import struct
import zlib

import numpy as np
import pytest
import soundfile
from conftest import drsn_command
from hypothesis import given, settings
from hypothesis import strategies as st
from test_reading import TONE, chunk, sigmf_pair

import drsn_jax as drsn
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.datasets.labelled_recordings import read_labelled_recordings
from drsn_jax.io.formats import holds_samples
from drsn_jax.io.raw import raw_encoding

PAIRS = np.column_stack([TONE.real, TONE.imag])
FORMAT = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 8000, 32_000, 4, 16))
DATA = np.round(PAIRS * 32768).astype("<i2").tobytes()


def facts(recording):
    return recording.sample_rate_hz, recording.centre_frequency_hz


def test_every_public_capture_opens_with_no_flag(shared):
    for expected in json.loads((shared / "captures" / "expected.json").read_text())["files"]:
        path = shared / "captures" / expected["file"]
        recording = drsn.read_recording(path)
        assert holds_samples(path)
        assert np.isfinite(recording.samples).all()
        if kind := expected["sample_type"]:
            np.testing.assert_array_equal(recording.samples, raw_encoding(kind).decode(path.read_bytes()))
        if not kind or path.suffix == ".cu8":
            assert recording.sample_rate_hz == expected["sample_rate_hz"], path
        assert recording.is_complex == bool(kind or soundfile.info(path).channels == 2), path


@pytest.mark.parametrize(
    ("name", "program", "rate", "centre"),
    [
        ("g001_433.92M_250k.cu8", "rtl_433", 250e3, 433.92e6),
        ("g1024_868M_1024k.cs16", "rtl_433", 1024e3, 868e6),
        ("gqrx_20260806_151838_428000000_200000_fc.raw", "gqrx", 200e3, 428e6),
        ("HackRF-20260411_183354-433_92MHz-2MSps-2MHz.complex16s", "URH", 2e6, 433.92e6),
        ("baseband_145800000Hz_09-05-01_06-08-2026.wav", "SDR++", 8000, 145.8e6),
        ("SDRSharp_20260821_180000Z_7086000Hz_IQ.wav", "SDR#", 8000, 7086e3),
        ("SDRSharp_20160101_231914Z_12kHz_IQ.wav", "SDR#", 8000, 12e3),
        ("20260821T180000Z_77500_DL0ABC_iq.wav", "KiwiSDR", 8000, 77500),
        ("audio_145800000Hz_09-05-01_06-08-2026.wav", None, 8000, None),
        ("SDRSharp_20260821_180000Z_7086000Hz_AF.wav", None, 8000, None),
        ("meter_868.950M_1M6_samples2.cu8", None, None, None),
        ("run_5M_3k_steps.cf32", None, None, None),
        ("250k.cu8", None, None, None),
    ],
)
def test_only_a_programs_whole_name_gives_the_rate_and_centre(tmp_path, name, program, rate, centre):
    path = tmp_path / name
    path.write_bytes(chunk(b"RIFF", b"WAVE" + FORMAT + chunk(b"data", DATA)) if ".wav" in name else np.complex64(TONE))
    recording = drsn.read_recording(path)
    assert (*facts(recording), recording.is_complex) == (rate, centre, True)
    assert (f"in its {program} name" in str(recording)) == bool(program)
    flagged = drsn.read_recording(path, sample_rate_hz=5, centre_frequency_hz=0)
    assert facts(flagged) == (5, 0)
    assert " name:" not in str(flagged)


def test_gqrx_names_give_the_sample_type_unless_it_is_passed(tmp_path):
    np.complex64(TONE).tofile(path := tmp_path / "gqrx_20260806_151838_428000000_200000_fc.raw")
    np.testing.assert_array_equal(drsn.read_recording(path).samples, np.complex64([TONE]))
    assert drsn.read_recording(path, sample_type="cs16").length == 2 * len(TONE)
    with pytest.raises(drsn.InputError, match="sample type"):
        drsn.read_recording(path.rename(tmp_path / "gqrx_428000000_200000.raw"))


@pytest.mark.parametrize(
    ("suffix", "content", "value"),
    [
        (".complex", struct.pack("<2f", 2, -3), 2 - 3j),
        (".complex16s", b"\x40\xc0", 0.5 - 0.5j),
        (".complex16u", b"\xff\x00", 1 - 1j),
        (".complex32s", b"\x00\x40\x00\xc0", 0.5 - 0.5j),
        (".complex32u", b"\xff\xff\x00\x00", 1 - 1j),
        (".C8", b"\x40\xc0", 0.5 - 0.5j),
        (".C16", b"\x00\x40\x00\xc0", 0.5 - 0.5j),
    ],
)
def test_urh_and_portapack_sample_types(tmp_path, suffix, content, value):
    (tmp_path / f"a{suffix}").write_bytes(content)
    assert drsn.read_recording(tmp_path / f"a{suffix}").samples.tolist() == [[value]]


def portapack_capture(path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(DATA)
    path.with_suffix(".TXT").write_bytes(b"center_frequency=433920000\r\nsample_rate=1000000\r\n")
    return path


def test_portapack_notes_describe_the_capture_and_are_an_input(tmp_path):
    path = portapack_capture(tmp_path / "BBD_0001.C16")
    assert facts(drsn.read_recording(path)) == (1e6, 433.92e6)
    path.with_suffix(".TXT").write_bytes(b'Center_Frequency = "315000000"\rsample_rate=500000 # edited\r')
    assert facts(drsn.read_recording(path)) == (5e5, 315e6)
    (tmp_path / "link.csv").symlink_to(path.with_suffix(".TXT"))
    assert drsn_command("denoise", path, tmp_path / "link.csv", "--overwrite").refused("is the input")


def test_a_training_folder_passes_over_companion_files(tmp_path):
    portapack_capture(tmp_path / "remote" / "BBD_0001.C16")
    (tmp_path / "sensor").mkdir()
    sigmf_pair(tmp_path / "sensor", "ci16_le", DATA)
    for folder in (tmp_path, tmp_path / "sensor"):
        (folder / "all.sigmf-collection").write_text('{"collection": {"core:version": "1.2.0"}}')
    assert list(read_labelled_recordings(tmp_path, FileSettings()).classes) == ["remote", "sensor"]


@pytest.mark.parametrize(("bits", "number"), [(16, "<i2"), (24, "<i4")])
def test_sdrangel(tmp_path, bits, number):
    header = struct.pack("<IQQII", 96_000, 10_489_750_000, 1_790_000_000_000, bits, 0)
    samples = np.round(PAIRS * 2 ** (bits - 1)).astype(number).tobytes()
    (tmp_path / "a.sdriq").write_bytes(header + struct.pack("<I", zlib.crc32(header)) + samples)
    recording = drsn.read_recording(tmp_path / "a.sdriq")
    np.testing.assert_allclose(recording.samples, [TONE], atol=2.0 ** (1 - bits) + 1e-7)
    assert facts(recording) == (96_000, 10_489_750_000)
    assert recording.sigmf["captures"][0]["core:datetime"] == "2026-09-21T14:13:20.000Z"


@pytest.mark.parametrize("block_bytes", [2048, 128])
def test_kiwisdr_has_a_data_chunk_for_each_block(tmp_path, caplog, block_bytes):
    data = DATA * 3
    blocks = [data[start : start + block_bytes] for start in range(0, len(data), block_bytes)]
    body = b"".join(chunk(b"kiwi", struct.pack("<BBII", 1, 0, 5, 7)) + chunk(b"data", each) for each in blocks)
    (path := tmp_path / "a.wav").write_bytes(chunk(b"RIFF", b"WAVE" + FORMAT + body))
    recording = drsn.read_recording(path)
    np.testing.assert_allclose(recording.samples, [np.tile(TONE, 3)], atol=1e-4)
    np.testing.assert_array_equal(recording.read(500, 1100), recording.samples[:, 500:1100])
    assert not caplog.messages
    path.write_bytes(path.read_bytes()[:-10])
    assert drsn.read_recording(path).length == 24_000 - 3


WHOLE = chunk(b"RIFF", b"WAVE" + FORMAT + chunk(b"data", DATA))


@pytest.mark.parametrize(
    ("content", "length", "line"),
    [
        (WHOLE, 8000, None),
        (WHOLE + bytes(range(256)) * 16, 8000, "4,096 bytes after its end"),
        (WHOLE + bytes(range(256)) * 400, 8000, "102,400 bytes after its end"),
        (WHOLE + bytes(512), 8000, "512 bytes after its end"),
        (WHOLE * 3, 8000, "after its end"),
        (WHOLE[:4044], 1000, "is cut off"),
        (WHOLE[:4] + struct.pack("<I", 36) + WHOLE[8:40] + bytes(4) + DATA, 8000, "never closed"),
        (WHOLE[:40] + struct.pack("<I", 20_000) + DATA, 8000, "understates its size"),
        (WHOLE[:4] + struct.pack("<I", 1000) + WHOLE[8:], 8000, "contradicts itself"),
        (WHOLE[:28] + struct.pack("<I", 16_000) + WHOLE[32:], 8000, "contradicts itself"),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_a_faulty_wav_gives_its_samples_and_a_line(tmp_path, caplog, content, length, line):
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_allclose(drsn.read_recording(tmp_path / "a.wav").samples, [TONE[:length]], atol=1e-4)
    assert [line in message for message in caplog.messages] == [True] * bool(line)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "IMA_ADPCM"])
@pytest.mark.parametrize("container", ["WAV", "W64"])
def test_wav_types_agree_with_libsndfile(tmp_path, caplog, container, subtype):
    soundfile.write(path := tmp_path / "a.wav", TONE.real[:999], 8000, subtype, format=container)
    np.testing.assert_array_equal(drsn.read_recording(path).samples[0], soundfile.read(path, dtype="float32")[0])
    assert not caplog.messages


def keyed(rng, points, samples_per_symbol=16):
    """Symbols of unit power, smoothed."""
    symbols = np.repeat(rng.choice(points, 1500), samples_per_symbol)
    shaped = np.convolve(symbols, np.hanning(samples_per_symbol + 2), "same")
    return shaped / np.sqrt(np.mean(np.abs(shaped) ** 2))


def read_pairs(folder, rng, pairs, snr_db):
    np.save(folder / "a.npy", pairs + rng.normal(0, 10 ** (-snr_db / 20), pairs.shape))
    return drsn.read_recording(folder / "a.npy")


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    carrier=st.floats(0.08, 0.42),
    snr_db=st.integers(0, 40),
    gain=st.sampled_from([1, 0.5, -1, 0]),
    duty=st.sampled_from([1, 0.2]),
)
def test_one_real_signal_on_both_channels_is_not_iq(tmp_path_factory, seed, carrier, snr_db, gain, duty):
    rng = np.random.default_rng(seed)
    qpsk = keyed(rng, [1, 1j, -1, -1j])
    audio = np.sqrt(2) * (qpsk * np.exp(2j * np.pi * carrier * np.arange(len(qpsk)))).real
    audio[round(duty * len(audio)) :] = 0
    assert not read_pairs(tmp_path_factory.mktemp("stereo"), rng, np.outer(audio, [1, gain]), snr_db).is_complex


@pytest.mark.parametrize(("silence", "offset"), [(900_000, 0), (150_000, 0.3)])
def test_a_short_burst_on_both_channels_is_not_iq(tmp_path, silence, offset):
    rng = np.random.default_rng(0)
    burst = np.sqrt(2) * (keyed(rng, [1, 1j, -1, -1j])[:4000] * np.exp(1j * np.arange(4000))).real
    assert not read_pairs(tmp_path, rng, np.outer(np.pad(burst, (0, silence)) + offset, [1, 1]), 10).is_complex


def test_a_click_on_both_channels_leaves_iq_as_it_is(tmp_path):
    rng = np.random.default_rng(0)
    pairs = np.tile(PAIRS, (20, 1))
    pairs[5000:5040] += 5 * (np.hanning(40) * np.cos(2 * np.arange(40)))[:, None]
    assert read_pairs(tmp_path, rng, pairs, 20).is_complex


@settings(max_examples=80)
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["bpsk", "qpsk", "ook", "am", "fsk", "two tones", "chirp"]),
    carrier=st.sampled_from([0, 0, 0.001, -0.2]),
    snr_db=st.integers(-5, 15),
)
def test_iq_stays_iq_even_at_zero_frequency(tmp_path_factory, seed, kind, carrier, snr_db):
    rng, time = np.random.default_rng(seed), np.arange(24_000)
    bits = np.repeat(rng.choice([-1, 1], 1500), 16)
    signal = {
        "bpsk": keyed(rng, [-1, 1]),
        "qpsk": keyed(rng, [1, 1j, -1, -1j]),
        "ook": keyed(rng, [0, 1]),
        "am": 1 + np.cos(0.3 * time),
        "fsk": np.exp(1j * np.pi * np.cumsum(bits) / 16),
        "two tones": np.exp(1j * bits * time),
        "chirp": np.exp(2e-5j * (time - 12_000) ** 2),
    }[kind] * np.exp(2j * np.pi * (carrier * time + rng.random()))
    pairs = np.column_stack([signal.real, signal.imag])
    assert read_pairs(tmp_path_factory.mktemp("stereo"), rng, pairs, snr_db).is_complex


@pytest.mark.parametrize("rate", [-1, 0, np.nan, np.inf])
def test_a_rate_must_be_positive(tmp_path, rate):
    np.save(tmp_path / "a.npy", TONE)
    with pytest.raises(drsn.InputError, match="`sample_rate_hz`"):
        drsn.Recording.of(TONE, rate)
    with pytest.raises(drsn.InputError, match="`sample_rate_hz`"):
        drsn.read_recording(tmp_path / "a.npy", sample_rate_hz=rate)
