"""Files as version 0.1.0 wrote them. Every later version must open them, so they are never written again."""

import json
import shutil

import numpy as np
import pytest
from conftest import ROOT

import drsn_jax as drsn
from drsn_jax.config import flat_settings
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.datasets.labelled_arrays import read_labelled_arrays
from drsn_jax.experiment.run_folder import RunFolder

STORED = ROOT / "tests" / "stored" / "format1"


def test_a_model_of_format_1_gives_the_probabilities_that_it_gave():
    model = drsn.load_classifier(STORED / "run")
    probabilities = model.predict(np.load(STORED / "pulses.npz")["x"])
    assert model.classes == ("lfm", "cw")
    np.testing.assert_allclose(probabilities[:, 0], [0.716581, 0.783775, 0.189709, 0.187378], atol=1e-4)


@pytest.mark.parametrize("name", ["views", "wavelet", "spikes"])
def test_each_preprocessing_of_format_1_gives_the_probabilities_that_it_gave(name):
    model = drsn.load_classifier(STORED / "preprocessing" / name)
    stored = np.load(STORED / "preprocessing" / "probabilities.npz")
    np.testing.assert_allclose(
        model.predict(stored["x"] if model.is_complex else stored["x"].real), stored[name], atol=2e-4
    )
    if name == "views":
        np.testing.assert_allclose(model.predict(stored["x"].real), stored["views_real"], atol=2e-4)


def test_a_data_set_and_a_finished_run_of_format_1_open():
    data = read_labelled_arrays(STORED / "pulses.npz", FileSettings())
    assert (data.classes, data.labels.tolist(), data.sample_rate_hz) == (("lfm", "cw"), [0, 0, 1, 1], 512e6)
    assert RunFolder(STORED / "run").scores.overall == 0.9375


def test_a_checkpoint_of_format_1_resumes_to_the_loss_that_it_reached(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run", ignore=shutil.ignore_patterns("metrics.json", "model"))
    settings = flat_settings(json.loads((run / "config.json").read_text()))  # Today's defaults may differ.
    del settings["format_version"]
    metrics = drsn.train("laplacian", run, overrides=settings).metrics
    assert metrics["resumed_from_epoch"] == 2
    np.testing.assert_allclose(metrics["history"]["loss"], [0.705686, 0.444595, 0.272830], atol=2e-3)


@pytest.mark.parametrize("name", ["model/model.json", "config.json", "checkpoints/2/contents.json"])
def test_a_newer_format_asks_for_an_upgrade(tmp_path, name):
    run = shutil.copytree(STORED / "run", tmp_path / "run", ignore=shutil.ignore_patterns("metrics.json"))
    settings = flat_settings(json.loads((run / "config.json").read_text()))
    del settings["format_version"]
    (run / name).write_text(json.dumps(json.loads((run / name).read_text()) | {"format_version": 2}))
    with pytest.raises(drsn.InputError, match=r"format 2.*upgrade"):
        drsn.load_classifier(run / "model") if name.startswith("model") else drsn.train(
            "laplacian", run, overrides=settings
        )
