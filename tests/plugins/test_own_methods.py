"""A user's own code trains, resumes, sweeps, exports and reopens like ours, and runs only when they load it."""

import functools
import sys
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from conftest import drsn_command

import drsn_jax as drsn
from drsn_jax.experiment import runner
from drsn_jax.experiment.resolve import resolve_config
from drsn_jax.experiment.run_folder import RunFolder
from drsn_jax.models.catalogue import build_network, describe_network
from drsn_jax.plugins import registry

FILE = Path(__file__).with_name("my_method.py")
TRAIN = ["--import", FILE, "train", "--config=smoke", "--config.network.name=Mine", "--config.noise=uniform_noise"]
TRAIN += ["--config.signals.classes=cw,high_tone", "--config.data.snr_db=10", "--config.batch_size=16"]
TRAIN += ["--config.epochs=3"]
X = np.random.default_rng(0).normal(size=(4, 32, 1)).astype("float32")


def forget_imports():
    registry._registered.clear()
    for name in ("my_method", "my_method_imported"):
        sys.modules.pop(name, None)


@pytest.fixture
def mine():
    forget_imports()
    registry.import_file(FILE)
    return sys.modules["my_method"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine") / "run"
    outcome = drsn_command(*TRAIN, "--workdir", folder)
    assert outcome.status == 0, outcome
    return folder


@pytest.fixture(autouse=True)
def no_recompiling(monkeypatch):
    """These tests import one file many times, and emptying JAX's caches each time would slow every later test."""
    monkeypatch.setattr(jax, "clear_caches", lambda: None)


def test_a_network_noise_and_waveform_train_sweep_and_export(run, tmp_path):
    assert RunFolder(run).scores.overall > 0.9
    assert "uniform_noise" in drsn_command("--import", FILE, "sweep", run, "--noise=uniform_noise", "--count=4").out
    assert drsn_command("export", run, tmp_path / "mine.stablehlo", "--import", FILE).status == 0
    x = np.random.default_rng(0).normal(size=(3, 512)).astype("float32")
    exported = jax.export.deserialize(bytearray((tmp_path / "mine.stablehlo").read_bytes()))
    np.testing.assert_allclose(exported.call(x), drsn.load_classifier(run).predict(x), atol=1e-5)


def test_a_run_with_dropout_resumes_to_the_same_weights(run, tmp_path, monkeypatch):
    def two_epochs(*arguments, train_epochs=runner.train_epochs):
        yield from list(train_epochs(*arguments))[:2]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runner, "train_epochs", two_epochs)
        assert drsn_command(*TRAIN, "--workdir", tmp_path).status == 130
    assert drsn_command(*TRAIN, "--workdir", tmp_path).status == 0
    assert RunFolder(tmp_path).metrics["resumed_from_epoch"] == 2
    jax.tree.map(np.testing.assert_array_equal, *(drsn.load_classifier(each).variables for each in (run, tmp_path)))


def test_opening_a_model_imports_nothing_and_calls_no_library(run, tmp_path, monkeypatch):
    forget_imports()
    monkeypatch.syspath_prepend(FILE.parent)
    assert drsn_command("sweep", run).refused("'Mine'", "--import")
    assert "my_method" not in sys.modules
    assert "Mine" in drsn_command("compare", run).out
    for name in ("print", "getcwd", "os.getcwd", "Path"):
        with pytest.raises(drsn.InputError, match="--import"):
            build_network({"name": "backbone", "num_classes": 2, "threshold": name})
    __import__("my_method")
    assert drsn.load_classifier(run).classes == ("cw", "high_tone")


@pytest.mark.parametrize(("old", "new"), [("= jnp.abs", "= jnp.sin"), ("(self.width)", "(7)")])
def test_a_model_refuses_code_that_has_changed(run, tmp_path, old, new):
    forget_imports()
    (tmp_path / FILE.name).write_text(FILE.read_text().replace(old, new))
    assert drsn_command("--import", tmp_path / FILE.name, "sweep", run).refused("something else")


def test_a_plain_networks_classes_can_be_narrowed_and_saved(run, mine, tmp_path):
    model, x = drsn.load_classifier(run), np.random.default_rng(0).normal(size=(3, 512))
    drsn.save_classifier(model.narrowed(["high_tone", "cw"]), tmp_path / "model")
    np.testing.assert_allclose(
        drsn.load_classifier(tmp_path / "model").predict(x), model.predict(x)[:, ::-1], atol=1e-6
    )
    config, _ = resolve_config(None, "data.npz", run, {})
    assert build_network(config.network.to_dict() | {"num_classes": 5}).body.num_classes == 2


def test_dropout_differs_from_batch_to_batch(mine, key):
    network = build_network(
        {"name": "backbone", "num_classes": 2, "stages": (4,), "units_per_stage": 1, "unit": "MyUnit"}
    )
    train = jax.jit(
        functools.partial(network.apply, jax.jit(network.init)(key, X), train=True, mutable=["batch_stats"])
    )
    np.testing.assert_array_equal(train(X)[0], train(X)[0])
    assert np.abs(train(X[::-1])[0][::-1] - train(X)[0]).max() > 1e-3


def test_a_threshold_is_used_whether_given_or_named(mine, key):
    variables = jax.jit(drsn.RSBU(1).init)(key, X)
    soft, given, named, nothing = (
        drsn.RSBU(1, threshold=each).apply(variables, X)
        for each in ("soft", mine.garrote, "garrote", lambda x, tau: 0 * x)
    )
    np.testing.assert_array_equal(nothing, X)
    np.testing.assert_array_equal(given, named)
    assert np.abs(given - X).sum() > np.abs(soft - X).sum()
    network = functools.partial(drsn.DRSN, threshold=mine.garrote)
    assert resolve_config("gaussian", None, None, {}, network)[0].network.threshold == "garrote"
    assert resolve_config("gaussian", None, None, {"network.threshold": mine.garrote})[1].name.endswith("=garrote")


def test_code_that_could_not_be_found_again_is_refused(mine):
    def scaled_by(factor):
        def scaled(x, tau):
            return drsn.soft_threshold(x, factor * tau)

        return scaled

    assert describe_network(drsn.DRSN(2, threshold=scaled_by(1)))["threshold"] == "scaled"
    for network in (drsn.DRSN(2, threshold=scaled_by(2)), drsn.DRSN(2, threshold=lambda x, tau: x)):
        with pytest.raises(drsn.InputError, match=r"drsn\.register"):
            describe_network(network)
    with pytest.raises(drsn.InputError, match="activation"):
        describe_network(mine.Mine(2, activation=nn.relu))


def test_mistakes_in_a_users_code_get_one_line(tmp_path):
    class Unpooled(nn.Module):
        num_classes: int

        @nn.compact
        def __call__(self, x):
            return nn.Dense(self.num_classes)(x)

    with pytest.raises(drsn.InputError, match=r"\(1, 512, 7\)"):
        drsn.train("smoke", tmp_path / "run", network=Unpooled)
    (tmp_path / "broken.py").write_text("def (")
    assert drsn_command("--import", tmp_path / "broken.py", "sweep", "radar7").refused("SyntaxError")
    assert drsn_command("--import", tmp_path / "absent.py", "sweep", "radar7").refused("no Python file")
    assert not (tmp_path / "run").exists()
