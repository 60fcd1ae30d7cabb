import json

import jax
import numpy as np
import pytest
from conftest import drsn_command

import drsn_jax as drsn
from drsn_jax.evaluation.calibration import calibration_error
from drsn_jax.models.catalogue import build_network
from drsn_jax.models.store import SHIPPED
from drsn_jax.signals.noise import PAPER_NOISES

LABELS = np.arange(1400) % 7


@pytest.fixture(scope="module")
def model():
    return drsn.load_classifier("radar7")


def test_it_is_small_and_is_what_its_config_trains(model):
    assert sum(file.stat().st_size for file in (SHIPPED / "radar7").iterdir()) < 2e6
    config, saved = drsn.load_config("radar7"), json.loads((SHIPPED / "radar7" / "model.json").read_text())
    assert model.network == build_network(config.network.to_dict() | {"num_classes": 7})
    assert saved["preparation"] == config.preparation.to_dict()


def test_it_is_accurate_and_calibrated_at_minus_8_db(model, key):
    probabilities = model.predict(drsn.add_noise(jax.random.key(1), drsn.radar_pulses(key, LABELS), "gaussian", -8))
    assert np.mean(probabilities.argmax(axis=1) == LABELS) >= 0.96
    assert calibration_error(probabilities, LABELS) < 0.02


def test_it_is_right_on_clean_pulses(model, key):
    np.testing.assert_array_equal(model.predict(drsn.radar_pulses(key, LABELS)).argmax(axis=1), LABELS)


def test_adc_counts_with_spikes_give_the_answers_of_volts(model, key):
    volts = drsn.add_noise(jax.random.key(1), drsn.radar_pulses(key, LABELS), "cauchy_geometric", 4)
    answers = model.predict(volts).argmax(axis=1)
    assert np.mean(answers == LABELS) > 0.99
    np.testing.assert_array_equal(model.predict(np.round(2048 + 500 * volts)).argmax(axis=1), answers)


@pytest.mark.parametrize("name", [*PAPER_NOISES, "clean"])
def test_it_scores_alike_on_another_generators_pulses(shared, name):
    path = shared / "pulses" / f"{name}.npz"
    pulses = json.loads(drsn_command("classify", path, "--pulses", "--model=radar7", "--json").out)
    assert np.mean(np.load(path)["label"] == [pulse["label"] for pulse in pulses]) >= 0.985
