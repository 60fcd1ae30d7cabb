import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from conftest import drsn_command
from hypothesis import given
from hypothesis import strategies as st

import drsn_jax as drsn
from drsn_jax.analysis.naming import name_signals

LABELS = np.arange(28) % 7


@pytest.fixture(scope="module")
def pulses():
    return np.asarray(drsn.add_noise(jax.random.key(6), drsn.radar_pulses(jax.random.key(5), LABELS), "laplacian", 15))


@given(st.floats(-25, 25), st.floats(-50, 50))
def test_scale_and_offset_do_not_change_the_answer(model, pulses, exponent, offset):
    np.testing.assert_allclose(model.predict((pulses + offset) * 10**exponent), model.predict(pulses), atol=2e-3)


def test_adc_counts_give_the_labels_of_volts(model, pulses):
    counts = np.round(pulses * 4000 + 32768).astype(np.uint16)
    np.testing.assert_array_equal(model.predict(counts).argmax(axis=1), model.predict(pulses).argmax(axis=1))


def test_answers_do_not_depend_on_the_batch(model, pulses):
    expected = model.predict(pulses)
    np.testing.assert_allclose(model.predict(np.tile(pulses, (80, 1))), np.tile(expected, (80, 1)), atol=1e-3)
    np.testing.assert_allclose(model.predict(pulses[3]), expected[3:4], atol=1e-3)
    np.testing.assert_array_equal(model.predict(pulses[..., None]), expected)
    np.testing.assert_allclose(jax.jit(model.predict)(pulses), expected, atol=1e-3)
    assert model.predict(pulses[:0]).shape == (0, 7)


def test_silence_gets_no_confident_label(model):
    namings = name_signals(model, [[np.zeros(512)], [np.full(512, 0.3)]])
    assert [(each.label, each.confidence) for each in namings] == [("unknown", pytest.approx(1 / 7))] * 2


def test_favouring_a_class_multiplies_its_odds(model, pulses):
    warm = model.replace(temperature=2.0)
    odds = warm.predict(pulses) * np.where(np.array(model.classes) == "lfm", np.exp(1.5), 1)
    np.testing.assert_allclose(warm.favouring("lfm", 1.5).predict(pulses), odds / odds.sum(axis=1)[:, None], atol=1e-5)


def test_narrowing_renormalises_the_chosen_classes(model, pulses):
    chosen = model.predict(pulses)[:, [6, 4]]
    np.testing.assert_allclose(
        model.narrowed(["CW", "lfm"]).predict(pulses), chosen / chosen.sum(1, keepdims=True), atol=1e-5
    )
    with pytest.raises(drsn.InputError, match="Unknown class 'qpsk'"):
        model.narrowed(["qpsk"])


def test_saving_and_loading_keep_everything(model, pulses, tmp_path):
    changed = model.replace(classes=model.classes[::-1], temperature=2.0)
    drsn.save_classifier(changed, tmp_path / "model")
    loaded = drsn.load_classifier(tmp_path / "model")
    assert jax.tree.structure(loaded) == jax.tree.structure(changed)
    np.testing.assert_array_equal(loaded.predict(pulses), changed.predict(pulses))
    with pytest.raises(drsn.InputError, match="already exists"):
        drsn.save_classifier(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.json", '{"format_version": 99}', "newer"),
        ("model.json", "{", "damaged"),
        ("weights.npz", "PK", "damaged"),
    ],
)
def test_an_unreadable_model_says_why(tiny_run, tmp_path, file, content, cause):
    folder = shutil.copytree(tiny_run / "model", tmp_path / "model")
    (folder / file).write_text(content)
    with pytest.raises(drsn.InputError, match=cause):
        drsn.load_classifier(folder)


@pytest.mark.parametrize("name", ["pulses.npy", "pulses.npz", "PULSES.NPZ"])
def test_the_command_prints_the_models_answers(tiny_run, model, pulses, tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        np.save(file, pulses) if name.endswith("npy") else np.savez(file, x=pulses, label=LABELS, snr_db=LABELS * 1.0)
    found = json.loads(
        drsn_command("classify", tmp_path / name, "--model", tiny_run, "--pulses", "--no-fit", "--json").out
    )
    expected = model.predict(pulses)
    assert [pulse["label"] for pulse in found] == [model.classes[index] for index in expected.argmax(axis=1)]
    assert (found[5]["channel"], found[5]["start"], found[5]["stop"]) == (5, 0, 512)
    assert found[5]["probabilities"] == pytest.approx(dict(zip(model.classes, expected[5], strict=True)))
    assert found[5]["label"] in drsn_command("classify", tmp_path / name, "--model", tiny_run, "--pulses").out


def test_a_table_of_pulses_as_pandas_saves_it(tiny_run, model, pulses, tmp_path):
    header = ",".join(["", *map(str, range(512))])
    np.savetxt(tmp_path / "a.csv", np.column_stack([range(28), pulses]), "%.9g", ",", header=header, comments="")
    found = json.loads(
        drsn_command("classify", tmp_path / "a.csv", "--model", tiny_run, "--pulses", "--no-fit", "--json").out
    )
    np.testing.assert_allclose([list(each["probabilities"].values()) for each in found], model.predict(pulses), 1e-4)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.ones((3, 500))}, ["512", "500"]),
        ({"x": np.ones((512, 3))}, ["transpose"]),
        ({"x": np.where(np.arange(1024).reshape(2, 512) == 700, np.nan, 1)}, ["Row 1", "sample 188"]),
        ({"x": np.ones((2, 512), complex)}, ["complex"]),
        ({"a": np.ones((2, 512)), "b": np.ones((2, 512))}, ["a float64[2, 512]", "--variable"]),
        ({"x": np.array([{}, {}])}, ["pickle", "np.savez"]),
        ({"x": np.ones((0, 512))}, ["no array"]),
    ],
)
def test_a_bad_file_gets_one_line(tiny_run, tmp_path, arrays, words):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert drsn_command("classify", tmp_path / "bad.npz", "--model", tiny_run, "--pulses").refused(*words)


def test_inference_loads_no_training_code_and_changes_no_setting(tiny_run):
    script = (
        "import sys, drsn_jax.cli.main; assert 'jax' not in sys.modules\n"
        "import jax; before = dict(jax.config.values)\n"
        f"drsn_jax.load_classifier({str(tiny_run)!r}).predict([[0.0] * 512])\n"
        "assert not {'optax', 'orbax', 'matplotlib', 'drsn_jax.training'} & sys.modules.keys()\n"
        "assert before.items() <= jax.config.values.items()"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
