import csv
import dataclasses
import json

import numpy as np
import pytest
import scipy.signal
from conftest import drsn_command
from sigmf import sigmffile

import drsn_jax as drsn


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "capture.sigmf-meta"
    assert drsn_command("generate", path, "--count=2", "--noise=laplacian").status == 0
    return path


def test_generated_pulses_are_found_and_named(capture):
    outcome = drsn_command("classify", capture, "--model=radar7", "--json")
    pulses, truth = json.loads(outcome.out), drsn.read_recording(capture).annotations
    assert "SigMF rf32_le: 1 real channel" in outcome.err
    assert [pulse["label"] for pulse in pulses] == [each.label for each in truth] == [*drsn.RADAR_CLASSES] * 2
    np.testing.assert_allclose(
        [(pulse["start"], pulse["stop"]) for pulse in pulses], [each[:2] for each in truth], atol=15
    )
    assert pulses[0]["repetition_interval_s"] == pytest.approx(4e-6, rel=1e-3)


def test_a_part_and_a_choice_of_classes(capture):
    flags = ["--model=radar7", "--start=8us", "--duration=8192samples", "--classes=lfm,cw", "--json"]
    pulses = json.loads(drsn_command("classify", capture, *flags).out)
    assert [pulse["start"] // 2048 for pulse in pulses] == [2, 3, 4, 5]
    assert (pulses[2]["label"], list(pulses[2]["probabilities"])) == ("lfm", ["lfm", "cw"])


def test_other_rates_and_iq_are_brought_to_the_models_own(capture):
    x = drsn.read_recording(capture).samples[0]
    faster = drsn.Recording.of(scipy.signal.resample_poly(x, 125, 64), 1e9)
    baseband = scipy.signal.hilbert(x) * np.exp(-0.5j * np.pi * np.arange(len(x)))
    tuned = dataclasses.replace(drsn.Recording.of(baseband[::2], 256e6), centre_frequency_hz=128e6)
    for recording in (faster, tuned):
        pulses = [pulse for pulse in drsn.classify(recording, "radar7") if pulse.duration_s < 2e-6]
        assert [pulse.label for pulse in pulses] == [*drsn.RADAR_CLASSES] * 2


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.ones(999), None, "`sample_rate_hz`"),
        (np.ones(999), 48e3, "cannot be resampled"),
        (np.ones(999) + 0j, 5e8, "`centre_frequency_hz`"),
    ],
)
def test_a_model_that_cannot_read_a_recording_says_why(samples, rate, cause):
    with pytest.raises(drsn.InputError, match=cause):
        drsn.classify(drsn.Recording.of(samples, rate), "radar7")


def test_a_pulse_unlike_the_models_in_duration_is_unknown():
    x = np.random.default_rng(0).normal(size=40_000)
    x[9000:14_000] += 4 * scipy.signal.chirp(np.arange(5000), 0.04, 5000, 0.06)
    assert [pulse.label for pulse in drsn.classify(drsn.Recording.of(x, 512e6), "radar7", classes="cw")] == ["unknown"]


@pytest.mark.parametrize("beside", [True, False])
def test_annotations_go_to_a_new_recording_and_keep_the_users_own(capture, tmp_path, beside):
    before, out = capture.read_bytes(), (capture.parent if beside else tmp_path) / "named.sigmf-meta"
    assert drsn_command("classify", capture, "--model=radar7", "--sigmf", out).status == 0
    written = sigmffile.fromfile(out)
    written.validate()
    np.testing.assert_array_equal(written.read_samples(), drsn.read_recording(capture).samples[0])
    assert len(written.get_annotations()) == 28
    assert drsn.read_recording(out).annotations == drsn.read_recording(capture).annotations
    assert out.with_suffix(".sigmf-data").read_bytes() == capture.with_suffix(".sigmf-data").read_bytes()
    assert drsn_command("classify", capture, "--sigmf", capture, "--overwrite").refused("is the input")
    assert capture.read_bytes() == before


def test_users_text_stays_text_in_the_page_and_the_csv(capture, tmp_path):
    names = ("<script>", "=1+1", "$x^$", "_d", "e", "f", "g")
    drsn.save_classifier(drsn.load_classifier("radar7").replace(classes=names), tmp_path / "model")
    page, table = tmp_path / "page.html", tmp_path / "table.csv"
    outcome = drsn_command("classify", capture, "--model", tmp_path / "model", "--html", page, "--csv", table)
    assert "=1+1" in outcome.out
    assert '"\\u003cscript>"' in page.read_text()
    assert '"<script>"' not in page.read_text()
    assert [row["label"] for row in csv.DictReader(table.read_text().splitlines())][:2] == ["<script>", "'=1+1"]


def test_silence_and_nan(tmp_path):
    np.save(tmp_path / "silence.npy", np.zeros(5000))
    np.save(tmp_path / "nan.npy", np.where(np.arange(5000) == 1234, np.nan, 1))
    assert drsn_command("classify", tmp_path / "silence.npy", "--sample-rate=512M", "--json").out == "[]\n"
    assert drsn_command("classify", tmp_path / "nan.npy", "--sample-rate=512M").refused("sample 1234")


@pytest.mark.parametrize("shape", [(256, 4), (3, 256, 2), (3, 2, 256), (256, 2)])
def test_denoising_keeps_an_arrays_layout(tmp_path, shape):
    x = np.random.default_rng(0).normal(size=shape)
    np.save(tmp_path / "in.npy", x)
    assert drsn_command("denoise", tmp_path / "in.npy", tmp_path / "out.npy", "--strength=0", "--level=1").status == 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), x, atol=1e-5)


def test_denoise_command(tmp_path):
    noisy = np.sin(np.arange(151) / 9) + np.random.default_rng(0).normal(0, 0.3, 151)
    np.savetxt(tmp_path / "in.csv", noisy)
    flags = [tmp_path / "in.csv", tmp_path / "out.npy", "--wavelet=sym4", "--figure", tmp_path / "a.png"]
    assert drsn_command("denoise", *flags).status == 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), drsn.wavelets.denoise(noisy, "sym4"), atol=1e-5)
    assert drsn_command("denoise", *flags).refused("already exists")
    assert drsn_command("denoise", *flags, "--overwrite", "--level=7").refused("151 samples allow")
    assert drsn_command("denoise", tmp_path / "in.csv", tmp_path / "in.csv", "--overwrite").refused("is the input")
