"""Every setting is used or refused, and every score says how far to trust it."""

import base64
import json
import re
import shutil
import xml.etree.ElementTree

import numpy as np
import pytest
import scipy.stats
from conftest import TINY_FLAGS, drsn_command
from test_runs import assert_same_weights, interrupt_after

import drsn_jax as drsn
from drsn_jax.experiment import runner
from drsn_jax.experiment.resolve import resolve_config
from drsn_jax.experiment.run_folder import RunFolder

HOSTILE = "\x1b[2Jred"
SMALL = ["--config.epochs=3", "--config.batch_size=16", "--config.network.stages=8"]
SMALL += ["--config.optimizer.learning_rate=0.03"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "pulses[1].npz"
    labels, rng = np.arange(60) % 3, np.random.default_rng(0)
    tones = np.exp(1j * (np.outer(0.3 + labels, np.arange(128)) + rng.uniform(0, 7, (60, 1))))
    np.savez(path, x=tones, y=np.array([HOSTILE, "mid", "fast"])[labels])
    return path


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "run"
    return folder, drsn_command("train", "--data", data, *SMALL, "--workdir", folder)


@pytest.mark.parametrize(
    "flags",
    [
        "--data=DATA --config.signals.classes=lfm,cw",
        "--data=DATA --config.signals.sample_rate_hz=512e6",
        "--data=DATA --config.data.train_per_cell=5",
        "--data=DATA --config.data.fresh=true",
        "--data=DATA --config.data.favoured=mid",
        "--data=DATA --config.files.add_noise=false --config.noise=cauchy",
        "--data=DATA --config.optimizer.drop_by=0.5,0.5,0.5",
        "--data=DATA --config.keep_unknown=false",
        "--data=DATA --from=radar7 --config.network.initialiser=glorot",
        "--config=smoke --config.files.test_share=0.3",
        "--config=smoke --config.network.unit=resnet --config.network.shared_threshold=true",
        "--config=smoke --config.network.unit=convnet --config.network.shortcut=average",
        "--config=smoke --config.fingerprint=abc",
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(flags, data, tmp_path):
    outcome = drsn_command("train", *flags.replace("DATA", str(data)).split(), "--workdir", tmp_path / "run")
    assert outcome.refused(flags.split()[-1].partition("=")[0], "does nothing")
    assert not (tmp_path / "run").exists()


def test_so_is_one_in_a_config_of_ones_own(data, tmp_path):
    config = drsn.load_config("own_data")
    config.noise = "cauchy"
    with pytest.raises(drsn.InputError, match=r"noise.*add_noise"):
        drsn.train(config, tmp_path, data=data)


def test_own_data_take_the_place_of_a_shipped_configs_signals(data):
    config, _ = resolve_config("radar7", data, None, {})
    assert (config.network.name, config.files.add_noise, config.data.fresh) == ("filter_bank", False, False)
    assert drsn.load_config("laplacian", {"optimizer.schedule": "cosine"}).optimizer.drop_at == (0.25, 0.5, 0.75)


def test_noise_is_added_to_own_data_and_only_then_reported(data, trained, tmp_path):
    noise = ["--config.noise=laplacian", "--config.data.snr_db=-40"]
    outcome = drsn_command("train", "--data", data, *SMALL, *noise, "--workdir", tmp_path)
    assert "-40 dB" in outcome.out
    assert RunFolder(tmp_path).scores.overall < 0.8 < RunFolder(trained[0]).scores.overall
    assert "laplacian" in (tmp_path / "report.html").read_text()
    assert not re.search(r"<td>(noise|data\.snr_db|signals\.)", (trained[0] / "report.html").read_text())


def test_a_score_has_its_count_and_interval(trained):
    folder, outcome = trained
    metrics = RunFolder(folder).metrics
    low, high = scipy.stats.binomtest(round(9 * metrics["test_accuracy"]), 9).proportion_ci(method="wilson")
    assert (metrics["test_count"], metrics["test_interval"]) == (9, pytest.approx([low, high]))
    for text in (outcome.out, (folder / "report.html").read_text()):
        assert f"on 9 signals (95% interval {low:.2%} to {high:.2%})" in text
    assert re.search(r"mid +100.0 +43.9-100.0 +3\n", outcome.out)


def test_an_escape_code_in_a_class_name_stays_text(trained):
    folder, outcome = trained
    page = (folder / "report.html").read_text()
    assert HOSTILE in drsn.load_classifier(folder).classes
    assert "\x1b" not in outcome.out + outcome.err + page
    for figure in re.findall('base64,(.*?)"', page):
        xml.etree.ElementTree.fromstring(base64.b64decode(figure))


def test_repeating_finished_seeds_says_that_nothing_was_trained(tiny_run, tmp_path):
    shutil.copytree(tiny_run, tmp_path / "laplacian-seed0")
    outcome = drsn_command(*TINY_FLAGS, "--seeds=1", "--workdir", tmp_path)
    assert (outcome.status, "Trained nothing" in outcome.err, " 224\n" in outcome.out) == (0, True, True)


def test_a_run_resumes_whatever_its_path_holds(data, trained, tmp_path, monkeypatch):
    folder = tmp_path / "s3:pulses[1] **?\\%20"
    interrupt_after(monkeypatch, 2)
    assert drsn_command("train", "--data", data, *SMALL, "--workdir", folder).status == 130
    assert drsn_command("train", "--data", data, *SMALL, "--workdir", folder).status == 0
    assert RunFolder(folder).metrics["resumed_from_epoch"] == 2
    assert_same_weights(folder, trained[0])


def test_a_run_that_an_earlier_version_began_keeps_its_split_and_adds_no_noise(data, tmp_path):
    """Its checkpoint also lacks the manifest, as one did under a path with brackets."""
    command = ["train", "--data", data, *SMALL, "--workdir"]
    assert drsn_command(*command, tmp_path / "whole", "--config.files.split=random").status == 0
    old = shutil.copytree(tmp_path / "whole", tmp_path / "old", ignore=shutil.ignore_patterns("m*.json", "model", "3"))
    saved = json.loads((old / "config.json").read_text()) | {"noise": "cauchy"}
    del saved["add"], saved["keep_unknown"], saved["files"]["split"], saved["files"]["add_noise"]
    (old / "config.json").write_text(json.dumps(saved))
    (checkpoint,) = (old / "checkpoints").iterdir()
    (checkpoint / "manifest.ocdbt").unlink()
    shutil.rmtree(checkpoint / "d")
    (checkpoint / "contents.json").write_text(json.dumps({"format_version": 1, "crc32": {}}))
    assert "files.split=random" in drsn_command(*command, old, "--config.noise=cauchy").err
    assert RunFolder(old).metrics["resumed_from_epoch"] == int(checkpoint.name)
    assert_same_weights(old, tmp_path / "whole")
    assert drsn_command(*command, old, "--config.noise=poisson").refused("noise=cauchy")


def test_ctrl_c_while_logging_for_tensorboard_ends_the_run(data, tmp_path, monkeypatch):
    def interrupted(self, data):
        if b"validation_loss" in data:
            raise KeyboardInterrupt

    monkeypatch.setattr("tensorboardX.record_writer.RecordWriter.write", interrupted)
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", 1e9)
    assert drsn_command("train", "--data", data, *SMALL, "--workdir", tmp_path).status == 130
    assert (tmp_path / "checkpoints" / "1").is_dir()


@pytest.mark.parametrize("field", ["temperature", "sample_rate_hz"])
@pytest.mark.parametrize("value", [-1.0, 0, float("nan")])
def test_a_model_with_an_impossible_number_is_refused(trained, tmp_path, field, value):
    folder = shutil.copytree(trained[0] / "model", tmp_path / "model")
    with pytest.raises(drsn.InputError, match=field):
        drsn.load_classifier(folder).replace(**{field: value})
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | {field: value}))
    with pytest.raises(drsn.InputError, match=field):
        drsn.load_classifier(folder)


def test_a_negative_sample_rate_is_refused(data, tmp_path):
    for flags in (["--data", data, "--sample-rate=-5"], ["--config=smoke", "--config.signals.sample_rate_hz=-5"]):
        assert drsn_command("train", *flags, "--workdir", tmp_path / "run").refused("-5")
