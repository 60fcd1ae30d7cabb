import json
import os
import shutil
import subprocess
import sys
import time
import types

import jax
import numpy as np
import pytest
from conftest import ROOT, TINY, TINY_FLAGS, drsn_command

import drsn_jax as drsn
from drsn_jax.experiment import runner
from drsn_jax.experiment.plan import make_plan
from drsn_jax.experiment.run_folder import RunFolder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_weights(one, other):
    for a, b in zip(*(jax.tree.leaves(drsn.load_classifier(run).variables) for run in (one, other)), strict=True):
        np.testing.assert_array_equal(a, b)


def interrupt_after(monkeypatch, epoch):
    train_epochs = runner.train_epochs

    def interrupted(*arguments):
        for progress in train_epochs(*arguments):
            yield progress
            if progress[0].epochs_done == epoch:
                monkeypatch.undo()
                raise KeyboardInterrupt

    monkeypatch.setattr(runner, "train_epochs", interrupted)


def test_a_run_learns_and_leaves_its_files(tiny_run):
    metrics = json.loads((tiny_run / "metrics.json").read_text())
    assert metrics["test_accuracy"] > 0.6
    assert metrics["test_accuracy"] == pytest.approx(np.mean([metrics["accuracy_by_snr"][snr] for snr in ("10", "20")]))
    assert metrics["seconds_per_epoch"] == np.median(metrics["history"]["seconds"][1:])
    assert metrics["resumed_from_epoch"] == 0
    assert (tiny_run / "checkpoints" / "4").is_dir()
    assert b"validation_accuracy" in next((tiny_run / "tensorboard").iterdir()).read_bytes()
    page = (tiny_run / "report.html").read_text()
    assert page.count('src="data:image') == page.count("src=") == 4


def test_a_finished_run_prints_its_result_and_is_left_alone(tiny_run):
    before = contents(tiny_run)
    outcome = drsn_command(*TINY_FLAGS, "--workdir", tiny_run)
    assert outcome.status == 0
    assert f"{RunFolder(tiny_run).metrics['test_accuracy']:.2%}" in outcome.out
    assert drsn_command(*TINY_FLAGS, "--config.seed", "3", "--workdir", tiny_run).refused("seed=0", "--workdir")
    assert contents(tiny_run) == before


def test_an_interrupted_run_resumes_to_the_same_weights(tiny_run, tmp_path, monkeypatch):
    interrupt_after(monkeypatch, 3)
    assert drsn_command(*TINY_FLAGS, "--workdir", tmp_path).status == 130
    assert drsn_command("classify", "x.npy", "--pulses", "--model", tmp_path).refused("not finished")
    run = drsn.train("laplacian", tmp_path, overrides=TINY)
    assert run.metrics["resumed_from_epoch"] == 3
    assert_same_weights(tmp_path, tiny_run)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")  # Those print tracebacks.
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tiny_run, tmp_path, damage):
    run = shutil.copytree(tiny_run, tmp_path / "run", ignore=shutil.ignore_patterns("metrics.json", "model"))
    largest = max(
        (path for path in (run / "checkpoints" / "4").rglob("*") if path.is_file()), key=lambda p: p.stat().st_size
    )
    largest.write_bytes(damage(largest.read_bytes()))
    outcome = drsn_command(*TINY_FLAGS, "--workdir", run)
    assert (outcome.status, "damaged" in outcome.err) == (0, True)
    assert 0 < RunFolder(run).metrics["resumed_from_epoch"] < 4
    assert_same_weights(run, tiny_run)


def test_a_run_killed_twice_ends_with_the_same_weights(tiny_run, tmp_path):
    """The second kill falls inside a save."""
    script = "import drsn_jax.experiment.runner as r; r.CHECKPOINT_SECONDS = 0; import drsn_jax.__main__"
    for sign in ("1", ".partial-*"):
        environment = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
        with subprocess.Popen(
            [sys.executable, "-c", script, *TINY_FLAGS, "--workdir", tmp_path], env=environment
        ) as process:
            stale = set((tmp_path / "checkpoints").glob(sign))
            while process.poll() is None and not set((tmp_path / "checkpoints").glob(sign)) - stale:
                time.sleep(0.002)
            process.kill()
    assert drsn.train("laplacian", tmp_path, overrides=TINY).metrics["resumed_from_epoch"] > 0
    assert_same_weights(tmp_path, tiny_run)
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_full_disk_gets_one_line_and_the_run_resumes(tiny_run, tmp_path, monkeypatch):
    room = iter([10**9, 0])
    with monkeypatch.context() as patch:
        patch.setattr(runner, "CHECKPOINT_SECONDS", 0)
        patch.setattr(shutil, "disk_usage", lambda path: types.SimpleNamespace(free=next(room)))
        outcome = drsn_command(*TINY_FLAGS, "--workdir", tmp_path)
    assert (outcome.status, "No room" in outcome.err, len(outcome.err.strip().splitlines())) == (1, True, 1)
    assert drsn.train("laplacian", tmp_path, overrides=TINY).metrics["resumed_from_epoch"] == 1
    assert_same_weights(tmp_path, tiny_run)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with RunFolder(tmp_path).claimed(drsn.load_config("laplacian", TINY)):
        assert drsn_command(*TINY_FLAGS, "--workdir", tmp_path).refused("Another process")


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert drsn_command(*TINY_FLAGS, "--workdir", tmp_path).refused("other files")
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--config.epoch=3", ["'epoch'", "epochs?"]),
        ("--config.learning_rate=3", ["optimizer.learning_rate?"]),
        ("--config.epochs=many", ["whole number"]),
        ("--config.epochs=0", ["epochs", "from 1"]),
        ("--config.noise=pink", ["'pink'", "gaussian"]),
        ("--config.network.unit=dsrn", ["'dsrn'", "drsn"]),
        ("--config.signals.length=100", ["length", "512"]),
        ("--config.data.snr_db=nan", ["a number"]),
        ("--config.batch_size=9000", ["lower batch_size"]),
        ("--config.optimizer.drop_at=0.5", ["drop_by"]),
        ("--config=laplacian:papre", ["variant", "paper"]),
        ("--config=configs/none.py", ["no config file"]),
        ("--config=laplace", ["'laplace'", "laplacian"]),
    ],
)
def test_a_bad_setting_gets_one_line_and_leaves_nothing(flag, words, tmp_path):
    outcome = drsn_command(*TINY_FLAGS, flag, "--workdir", tmp_path / "run")
    assert outcome.refused(*words)
    assert len(outcome.err.splitlines()) == 1
    assert not (tmp_path / "run").exists()


def test_divergence_names_the_remedy(tmp_path):
    outcome = drsn_command(*TINY_FLAGS, "--config.optimizer.learning_rate=1e9", "--workdir", tmp_path)
    assert outcome.refused("diverged", "learning_rate")


def test_a_misspelt_key_in_a_config_file_is_refused(tmp_path):
    source = "import drsn_jax\ndef get_config():\n    config = drsn_jax.base_config()\n    config.epoch = 1\n"
    (tmp_path / "mine.py").write_text(source)
    assert drsn_command(f"--config={tmp_path / 'mine.py'}").refused("epoch")


@pytest.mark.parametrize("noise", ["gaussian", "laplacian", "poisson", "cauchy"])
def test_paper_variants_are_the_literal_protocol(noise):
    paper, ours = drsn.load_config(f"{ROOT}/configs/{noise}.py:paper"), drsn.load_config(noise)
    assert (paper.noise, paper.epochs, paper.batch_size, paper.data.fresh) == (noise, 160, 128, False)
    assert (paper.optimizer.learning_rate, paper.optimizer.l2) == (0.1, 1e-4)
    assert make_plan(paper).feed.dataset.chunk_rows == 11_760
    assert (ours.network, ours.epochs, ours.batch_size, ours.data.fresh) == (paper.network, 160, 128, True)


@pytest.mark.parametrize("fresh", [False, True])
def test_splits_share_no_pulse_and_only_fresh_epochs_differ(fresh):
    dataset = make_plan(drsn.load_config("gaussian", TINY | {"data.fresh": fresh})).feed.dataset
    chunks = [dataset.train(jax.random.key(0)), dataset.train(jax.random.key(1)), dataset.validation(), dataset.test()]
    first, second, validation, test = ({row.tobytes() for row in np.asarray(next(each).signals)} for each in chunks)
    assert (len(first), len(validation), len(test)) == (14 * 160, 14 * 8, 14 * 16)
    assert not (first & validation or first & test or validation & test)
    assert len(first & second) == (0 if fresh else len(first))


def test_ctrl_c_inside_a_callback_still_stops_the_command():
    """JAX runs one at every garbage collection, where Python would print the interrupt and go on."""
    script = """
import time, weakref, drsn_jax.cli.main as cli
def interrupted(reference):
    raise KeyboardInterrupt
def parse(arguments):
    doomed = set()
    reference = weakref.ref(doomed, interrupted)
    del doomed
    for _ in range(3000):
        time.sleep(0.01)
cli._parse = parse
cli.run_as_process()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (130, 1)
