"""Two processes on this machine stand for two hosts."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import TINY_FLAGS, drsn_command
from test_models import assert_close

import drsn_jax as drsn
from drsn_jax.experiment.run_folder import RunFolder

BRIEF = ["--config.epochs=2", "--config.signals.classes=lfm,cw", "--config.network.stages=4", "--config.data.snr_db=10"]
ONE_DEVICE = {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


def start(*arguments):
    command = [sys.executable, "-m", "drsn_jax", *TINY_FLAGS, *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | ONE_DEVICE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def on_two_hosts(workdirs):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        flags = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2", *BRIEF]
    processes = [start(*flags, "--process-id", index, "--workdir", workdirs[index]) for index in range(2)]
    try:
        return [(*process.communicate(timeout=300), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def unfinished_copy(run, folder):
    """The run as it was before its last checkpoint."""
    shutil.copytree(run, folder, ignore=shutil.ignore_patterns("metrics.json", "model"))
    shutil.rmtree(folder / "checkpoints" / "4")
    return folder


@pytest.mark.cpu_only
def test_two_processes_train_as_one_with_two_devices_and_only_the_first_writes(tmp_path):
    assert drsn_command(*TINY_FLAGS, *BRIEF, "--workdir", tmp_path / "alone").status == 0
    (first, _, first_status), (second, errors, second_status) = on_two_hosts([tmp_path / "first", tmp_path / "second"])
    assert (first_status, second_status) == (0, 0), errors
    assert ("Test accuracy" in first, "Test accuracy" in second) == (True, False)
    assert not (tmp_path / "second").exists()
    assert_close(*(drsn.load_classifier(run).variables for run in (tmp_path / "first", tmp_path / "alone")), 1e-6)


@pytest.mark.cpu_only
def test_the_first_processs_refusal_stops_the_other(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (_, first, first_status), (_, second, second_status) = on_two_hosts([tmp_path, tmp_path / "second"])
    assert (first_status, second_status) == (2, 2)
    assert ("other files" in first, "first process stopped" in second) == (True, True)


def test_a_checkpoint_moves_to_another_device_count(tiny_run, tmp_path):
    """Other sums round otherwise, and training amplifies that, so the first epoch after the move is what must agree."""
    with start("--workdir", unfinished_copy(tiny_run, tmp_path / "run")) as process:
        assert process.wait() == 0, process.stderr.read()
    moved, stayed = (RunFolder(run).metrics for run in (tmp_path / "run", tiny_run))
    epoch = moved["resumed_from_epoch"]
    assert (moved["devices"][0], 0 < epoch < 4) == ("1", True)
    np.testing.assert_allclose(moved["history"]["loss"][epoch], stayed["history"]["loss"][epoch], rtol=0.03)
    assert moved["test_accuracy"] == pytest.approx(stayed["test_accuracy"], abs=0.05)


@pytest.mark.parametrize("flags", [["--processes=2"], ["--coordinator=127.0.0.1:1", "--processes=2", "--process-id=2"]])
def test_a_wrong_host_flag_gets_one_line(flags):
    assert drsn_command(*TINY_FLAGS, *flags).refused("--coordinator", "--process-id")
