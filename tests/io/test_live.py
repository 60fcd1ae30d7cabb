import logging
import os
import threading
import time

import numpy as np
import pytest
from named_pipes import piped

import drsn_jax as drsn
from drsn_jax.io import live

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")

BYTES = np.random.default_rng(0).integers(0, 256, 400_003, np.uint8).tobytes()


@pytest.fixture
def opened(tmp_path_factory):
    def open_pipe(data, sample_type="cu8", sample_rate_hz=1e6):
        path = piped(tmp_path_factory.mktemp("live") / "pipe", data)
        return live.open_live(path, sample_type=sample_type, sample_rate_hz=sample_rate_hz)

    return open_pipe


@pytest.mark.parametrize("sample_type", ["cu8", "cs16", "s16"])
@pytest.mark.parametrize(
    "part", [{}, {"start": 70_001, "length": 20_000}, {"band": (1e5, 1.3e5)}, {"start": 999, "band": (2e5, 4e5)}]
)
def test_a_pipe_gives_a_files_samples(tmp_path, opened, monkeypatch, sample_type, part):
    monkeypatch.setattr(live, "BUFFER_BYTES", 2**19)
    (tmp_path / "a.bin").write_bytes(BYTES)
    file = drsn.read_recording(tmp_path / "a.bin", sample_type=sample_type, sample_rate_hz=1e6)
    piped = np.hstack(list(drsn.select(opened(BYTES, sample_type=sample_type), **part).blocks()))
    np.testing.assert_allclose(piped, drsn.select(file, **part).samples, atol=1e-5)


def test_a_full_buffer_loses_nothing_and_is_reported(opened, monkeypatch, caplog):
    monkeypatch.setattr(live, "BUFFER_BYTES", 2**16)
    monkeypatch.setattr(live, "_READ_BYTES", 2**12)
    monkeypatch.setattr(live, "_LATE_SECONDS", 0.01)
    monkeypatch.setattr(logging.getLogger("drsn_jax"), "propagate", True)
    recording, count = opened(BYTES, sample_rate_hz=2e5), 0
    for block in recording.blocks():
        time.sleep(0.5 * (not count))
        count += block.shape[1]
        assert recording.pipe.received - 2 * count <= 2**16 + 2**12
    assert count == len(BYTES) // 2
    assert "behind the input" in caplog.text
    assert "buffer is full" in caplog.text


def test_ending_hands_out_what_has_come_though_the_writer_stays(tmp_path):
    os.mkfifo(tmp_path / "radio.cu8")
    writer = os.open(tmp_path / "radio.cu8", os.O_RDWR)
    os.write(writer, BYTES[:5001])
    recording = live.open_live(tmp_path / "radio.cu8")
    while recording.pipe.received < 5001:
        time.sleep(0.01)
    threading.Timer(0.05, recording.pipe.end).start()
    assert [block.shape for block in recording.blocks()] == [(1, 2500)]
    os.close(writer)


def test_an_interruption_does_not_wait_for_a_long_backlog_and_says_what_it_left(opened, monkeypatch, caplog):
    monkeypatch.setattr(live, "_GRACE_SECONDS", -1)
    monkeypatch.setattr(logging.getLogger("drsn_jax"), "propagate", True)
    recording = opened(BYTES)
    while recording.pipe.received < len(BYTES):
        time.sleep(0.01)
    recording.pipe.interrupt()
    assert sum(block.shape[1] for block in recording.blocks()) == 50_000
    assert "150,001 samples" in caplog.text


def test_bad_pipes_are_refused(opened):
    with pytest.raises(drsn.InputError, match="sample_type"):
        live.open_live(live.STANDARD_INPUT)
    with pytest.raises(drsn.InputError, match="no samples"):
        list(opened(b"").blocks())
    with pytest.raises(drsn.InputError, match="at sample 2"):
        list(opened(np.array([0, 1, np.nan], "<f4").tobytes(), sample_type="f32").blocks())
    with pytest.raises(drsn.InputError, match="WAV"):
        list(opened(b"RIFF" + BYTES[:9000]).blocks())
    recording = opened(BYTES)
    recording.read(5000, 6000)
    with pytest.raises(drsn.InputError, match="only once"):
        recording.read(0, 10)
