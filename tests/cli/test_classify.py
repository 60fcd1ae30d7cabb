import csv
import json
import os
import select
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from conftest import drsn_command
from named_pipes import piped

import drsn_jax as drsn
from drsn_jax.cli import classifying
from drsn_jax.report.records import as_record

RAW = ("--sample-type=cf32", "--sample-rate=1M")
needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


def two_radars(pulses, lag=5000):
    """A chirp at +200 kHz and, `lag` samples after it, a tone at -150 kHz, each every 10,000 samples."""
    x = np.random.default_rng(0).normal(0, 0.05, (10_000 * pulses + 4000, 2)) @ [1, 1j]
    time = np.arange(600)
    for start in range(2000, 10_000 * pulses, 10_000):
        x[start : start + 600] += np.exp(2j * np.pi * (0.15 * time + 0.1 / 1200 * time**2))
        x[start + lag : start + lag + 600] += np.exp(-2j * np.pi * 0.15 * time)
    return x.astype(np.complex64)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("radars") / "radars.bin"
    two_radars(16).tofile(path)
    return path


def classified(*arguments):
    outcome = drsn_command("classify", *arguments)
    assert outcome.status == 0, outcome.err
    return list(map(json.loads, outcome.out.splitlines())) if "--jsonl" in arguments else json.loads(outcome.out)


def without(names, records):
    return sorted(
        ({key: each[key] for key in each.keys() - set(names)} for each in records), key=lambda each: each["start"]
    )


def test_two_radars_each_get_their_own_interval(capture, tmp_path):
    signals = classified(capture, *RAW, "--json")
    assert [(each["label"], each["emitter"]) for each in signals] == [("lfm", 1), ("cw", 2)] * 16
    np.testing.assert_allclose([each["repetition_interval_s"] for each in signals], 0.01, rtol=1e-3)
    emitters = classified(capture, *RAW, "--by=emitter", "--json", "--csv", tmp_path / "emitters.csv")
    assert [(each["label"], each["count"], each["pattern"]) for each in emitters] == [
        ("lfm", 16, "fixed"),
        ("cw", 16, "fixed"),
    ]
    assert emitters[0]["centre_frequency_hz"] == pytest.approx(200e3, abs=5e3)
    rows = list(csv.DictReader((tmp_path / "emitters.csv").read_text().splitlines()))
    assert [float(row["repetition_interval"]) for row in rows] == [each["repetition_interval"] for each in emitters]


@pytest.mark.parametrize("lag", [0, 300, 5000])
def test_detect_gives_each_of_two_radars_its_interval_even_when_they_are_on_at_once(lag):
    found = drsn.detect(drsn.Recording.of(two_radars(8, lag)))
    assert sorted(round(each.centre_cycles, 2) for each in found) == [-0.15] * 8 + [0.2] * 8
    np.testing.assert_allclose([each.repetition_interval for each in found], 10_000, rtol=1e-3)


def test_no_fit_leaves_the_parameters_out(capture):
    flags = (*RAW, "--duration=20ms", "--label=lfm", "--json")
    assert [each["chirp_rate_cycles"] for each in classified(capture, *flags, "--no-fit")] == [None] * 2
    np.testing.assert_allclose(
        [each["chirp_rate_cycles"] for each in classified(capture, *flags)], 0.1 / 600, rtol=0.02
    )


@needs_pipes
def test_a_pipe_gives_a_files_answers(capture, tmp_path):
    def through_pipe(name, *flags):
        return classified(piped(tmp_path / name, capture.read_bytes()), *RAW, *flags)

    whole, lines = classified(capture, *RAW, "--json"), through_pipe("a", "--jsonl", "--html", tmp_path / "a.html")
    learnt = ["file", "repetition_interval", "repetition_interval_s"]  # A line knows only the signals before it.
    assert without(learnt, lines) == without(learnt, whole)
    assert lines[-1]["repetition_interval"] == pytest.approx(10_000, rel=1e-3)
    assert (tmp_path / "a.html").read_text("utf-8").count('"quantity":') == len(whole)
    flags = ("--by=emitter", "--jsonl")
    assert without(["file"], through_pipe("b", *flags)) == without(["file"], classified(capture, *RAW, *flags))


@pytest.mark.slow
@needs_pipes
def test_lines_come_while_the_writer_stays_and_ctrl_c_prints_the_summary():
    command = [sys.executable, "-m", "drsn_jax", "classify", "-", *RAW, "--jsonl"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        # A dense train is held while it may be a packet's preamble, so noise follows it.
        noise = np.random.default_rng(1).normal(0, 0.05, 2 * 320_000).astype(np.float32)
        process.stdin.write(two_radars(8).tobytes() + noise.tobytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 300)[0]
        assert json.loads(process.stdout.readline())["start"] == pytest.approx(2000, abs=20)
        process.send_signal(signal.SIGINT)
        process.stdout.read()
        assert b"2 emitters" in process.stderr.read()
    assert process.returncode == 0


def test_the_table_of_many_signals_opens_with_their_emitters(capture):
    lines = drsn_command("classify", capture, *RAW).out.splitlines()
    assert lines[0] == "2 emitters, 32 signals"
    assert {"lfm", "16", "fixed"} <= set(lines[3].split())
    assert lines[6] == "The first 10 of 32 signals (--by signal lists all)"
    assert drsn_command("classify", capture, *RAW, "--by=signal").out.count("lfm") == 16


def test_files_are_written_though_the_tables_reader_has_left(capture, tmp_path, monkeypatch):
    monkeypatch.setattr(classifying, "print_table", mock.Mock(side_effect=BrokenPipeError))
    drsn_command(
        "classify", capture, *RAW, "--duration=20ms", "--csv", tmp_path / "a.csv", "--html", tmp_path / "a.html"
    )
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 5
    assert (tmp_path / "a.html").exists()


def test_filters(capture):
    assert {each["label"] for each in classified(capture, *RAW, "--label=CHIRP", "--json")} == {"lfm"}
    assert [each["emitter"] for each in classified(capture, *RAW, "--label=cw", "--by=emitter", "--jsonl")] == [2]
    confidences = sorted(each["confidence"] for each in classified(capture, *RAW, "--json"))
    sure = classified(capture, *RAW, f"--min-confidence={confidences[9]!r}", "--json")
    assert sorted(each["confidence"] for each in sure) == [each for each in confidences if each >= confidences[9]]
    assert drsn_command("classify", capture, *RAW, "--label=lmf").refused("'lmf'", "lfm")
    assert drsn_command("classify", capture, *RAW, "--min-confidence=90").refused("90%")


def test_classes_take_the_same_path_as_in_python(tmp_path):
    keys = np.repeat(np.random.default_rng(0).integers(0, 2, 120), 400)
    x = np.pad(keys * np.exp(0.6j * np.arange(len(keys))), 30_000)
    np.save(tmp_path / "keyed.npy", x + np.random.default_rng(1).normal(0, 0.05, (len(x), 2)) @ [1, 1j])
    in_python = drsn.classify(drsn.read_recording(tmp_path / "keyed.npy"), classes=["ook", "fsk2"])
    printed = classified(tmp_path / "keyed.npy", "--classes=ook,fsk2", "--json")
    assert [each["label"] for each in printed] == ["ook"]
    assert without(["file", "emitter"], printed) == without(["file", "emitter"], map(as_record, in_python))


def test_a_folder_goes_on_after_a_bad_file(tmp_path):
    (tmp_path / "day" / "night").mkdir(parents=True)
    for name in ("a.cf32", "night/c.cf32"):
        two_radars(4).tofile(tmp_path / "day" / name)
    for name in ("b.wav", "b.sigmf-meta", "notes.md", ".hidden.wav"):
        (tmp_path / "day" / name).write_text("not samples")
    outcome = drsn_command("classify", tmp_path / "day", "--json", "--csv", tmp_path / "all.csv")
    assert outcome.refused("2 of 4 files")
    assert "b.wav" in outcome.err
    assert [(each["file"].rpartition("day/")[2], each["emitter"]) for each in json.loads(outcome.out)] == [
        *[("a.cf32", 1), ("a.cf32", 2)] * 4,
        *[("night/c.cf32", 3), ("night/c.cf32", 4)] * 4,
    ]
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 17
    assert drsn_command("classify", tmp_path / "day", "--html", tmp_path / "a.html").refused("--html", "one recording")
    assert drsn_command("classify", tmp_path / "day", "--csv", tmp_path / "day/a.cf32", "--overwrite").refused("input")
    (tmp_path / "empty").mkdir()
    assert drsn_command("classify", tmp_path / "empty").refused("no recordings")
    outcome = drsn_command("classify", tmp_path / "empty", tmp_path / "day/a.cf32", "--json")
    assert outcome.refused("1 of 2 files")
    assert len(json.loads(outcome.out)) == 8


def test_escape_codes_in_names_never_reach_the_terminal(tmp_path):
    model = drsn.load_classifier("general")
    drsn.save_classifier(model.replace(classes=tuple(f"{name}\x1b[2J" for name in model.classes)), tmp_path / "model")
    files = [tmp_path / "\x1b]0;a\x07.cf32", tmp_path / "\x9b31m\udcff.cf32", tmp_path / "\x1b[5mmissing.cf32"]
    for file in files[:2]:
        two_radars(4).tofile(file)
    for flags in ([], ["--by=emitter"], ["--jsonl", "--csv", tmp_path / "a.csv"], ["--label=none"]):
        outcome = drsn_command("classify", *files, "--model", tmp_path / "model", *flags)
        assert (outcome.out + outcome.err).replace("\n", "").isprintable()
        assert "1b[2j" in (outcome.out + outcome.err).lower()


def test_what_a_pipe_cannot_do_is_refused(capture, tmp_path):
    assert drsn_command("classify", "-").refused("--sample-type")
    assert drsn_command("classify", "-", capture).refused("only input")
    assert drsn_command("classify", "-", *RAW, "--sigmf", tmp_path / "a").refused("--sigmf", "pipe")
    assert drsn_command("classify", capture, "--pulses", "--by=emitter").refused("whole recordings")
