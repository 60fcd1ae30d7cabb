import contextlib
import gc
import io
import os
from pathlib import Path
from typing import NamedTuple

import hypothesis
import jax
import pytest

import drsn_jax as drsn
from drsn_jax._runtime import startup
from drsn_jax.cli.main import main

# Two devices exercise the sharded step everywhere, and unoptimised programs compile several times sooner.
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_disable_most_optimizations", True)
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
# On a GPU, the workers and their subprocesses share the card.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
startup.compile_quickly_for_gpus()
# A worker holds thousands of programs, so searching or trimming its memory is slow. Subprocesses still do both.
gc.set_threshold(50_000, 20, 100)
startup._trim_after_compiling = lambda: None
jax.config.update("jax_traceback_in_locations_limit", 1)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
TINY = {
    "epochs": 4,
    "batch_size": 32,
    "network.stages": (8, 16),
    "network.units_per_stage": 1,
    "data.snr_db": (10, 20),
    "data.train_per_cell": 160,
    "data.validation_per_cell": 8,
    "data.test_per_cell": 16,
}
TINY_FLAGS = ["--config=laplacian", *(f"--config.{key}={value}" for key, value in TINY.items())]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        lines = self.err.strip().splitlines()
        assert self.status == 2, self
        assert "Traceback" not in self.err
        assert lines[-1].startswith("drsn: ")
        for word in words:
            assert word in lines[-1]
        return True


def drsn_command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and jax.default_backend() != "cpu":
        pytest.skip("needs two CPU devices")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One for all workers and their subprocesses, and not the user's own."""
    base = tmp_path_factory.getbasetemp()
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    )
    os.environ.update(JAX_COMPILATION_CACHE_DIR=folder, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module", autouse=True)
def room_for_programs():
    """Each compiled kernel is a memory map, and Linux allows a process 65,530 by default. The suite makes more."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_text().count("\n") > 35_000:
        jax.clear_caches()


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "run"
    assert drsn_command("train", *TINY_FLAGS, "--workdir", folder).status == 0
    return folder


@pytest.fixture(scope="session")
def model(tiny_run):
    return drsn.load_classifier(tiny_run)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside test files in ../shared")
    return folder


@pytest.fixture
def key():
    return jax.random.key(0)
