"""Learning a user's classes without forgetting the model's own."""

import runpy

import jax
import numpy as np
import pytest
from conftest import ROOT, drsn_command

import drsn_jax as drsn
from drsn_jax.experiment import replay, teaching

examples = runpy.run_path(ROOT / "benchmarks" / "new_waveforms.py")["examples"]


def share_named(model, signals, name):
    return np.mean(model.predict_each(signals).argmax(axis=1) == model.classes.index(name))


def folder_of(path, count, *names):
    for name in names:
        (path / name).mkdir(parents=True)
        for number, signal in enumerate(examples(np.random.default_rng(0), name, count)):
            np.save(path / name / f"{number}.npy", signal)
    return path


def noise(count):
    return list(np.random.default_rng(2).normal(size=(count, 2000, 2)) @ [1, 1j])


@pytest.fixture
def small_general(tmp_path, monkeypatch):
    """Three of its classes, since each takes a second to compile."""
    monkeypatch.setattr(replay, "REPLAYED_ROWS", 200)
    monkeypatch.setattr(replay, "RECALLED_ROWS", 200)
    monkeypatch.setattr(teaching, "ROWS_PER_CLASS", 40)
    model = drsn.load_classifier("general").narrowed(["lfm", "cw", "unknown"]).replace(noises=("gaussian",))
    drsn.save_classifier(model, tmp_path / "general")
    return tmp_path / "general"


def test_five_examples_add_a_class_and_noise_stays_unknown(small_general, tmp_path):
    data = folder_of(tmp_path / "data", 5, "tone_comb")
    outcome = drsn_command("train", "--data", data, "--from", small_general, "--add", "--workdir", tmp_path / "run")
    model = drsn.load_classifier(tmp_path / "run")
    assert model.classes == ("lfm", "cw", "unknown", "tone_comb")
    assert share_named(model, examples(np.random.default_rng(1), "tone_comb", 30), "tone_comb") >= 0.9
    assert share_named(model, noise(30), "unknown") == 1
    assert share_named(model, [np.exp(2e-4j * np.arange(2000) ** 2) + 0.2 * x for x in noise(30)], "lfm") == 1
    assert "its own classes, before" in outcome.out


@pytest.mark.slow
def test_fine_tuning_keeps_unknown_for_noise_and_for_the_classes_that_it_drops(small_general, tmp_path):
    data = folder_of(tmp_path / "data", 10, "tone_comb", "sine_fm")
    overrides = {"epochs": 1, "batch_size": 12}
    model = drsn.train(data=data, start_from=small_general, workdir=tmp_path / "run", overrides=overrides).classifier
    assert model.classes == ("sine_fm", "tone_comb", "unknown")
    assert share_named(model, examples(np.random.default_rng(1), "sine_fm", 30), "sine_fm") >= 0.8
    assert share_named(model, noise(30), "unknown") == 1
    assert share_named(model, [np.exp(2e-4j * np.arange(2000) ** 2) + 0.2 * x for x in noise(30)], "unknown") >= 0.9


def high_tones(cycles, count, seed):
    rng = np.random.default_rng(seed)
    return np.cos(2 * np.pi * (cycles * np.arange(512) + rng.random((count, 1)))) + rng.normal(0, 0.1, (count, 512))


def test_classes_can_be_added_twice_and_the_old_odds_stay(tiny_run, model, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "RECALLED_ROWS", 900)
    origin = tiny_run
    for name, cycles in (("high", 0.47), ("middle", 0.25)):
        np.savez(tmp_path / f"{name}.npz", x=high_tones(cycles, 5, 0), y=[name] * 5)
        origin = drsn.train(data=tmp_path / f"{name}.npz", start_from=origin, add=True, workdir=tmp_path / name).path
    taught = drsn.load_classifier(origin)
    assert share_named(taught, high_tones(0.47, 20, 1), "high") >= 0.9
    assert share_named(taught, high_tones(0.25, 20, 1), "middle") >= 0.9
    pulses = drsn.radar_pulses(jax.random.key(0), np.arange(14) % 7)
    np.testing.assert_allclose(taught.narrowed(model.classes).predict(pulses), model.predict(pulses), atol=1e-5)


def test_a_memory_lapses_when_the_weights_before_the_last_layer_change(model, key, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "RECALLED_ROWS", 200)
    drsn.save_classifier(replay.with_recalled_classes(key, model), tmp_path / "model")
    saved = drsn.load_classifier(tmp_path / "model")
    assert np.bincount(saved.favouring("cw", 1).narrowed(["cw", "lfm"]).remembered.labels).tolist() == [32, 32]
    retrained = saved.replace(variables=jax.tree.map(lambda weights: 1.01 * weights, saved.variables))
    assert replay.forgotten_classes(retrained) == list(model.classes)


def test_adding_needs_a_model_whose_classes_it_can_keep(model, tmp_path):
    np.savez(tmp_path / "data.npz", x=high_tones(0.47, 5, 0), y=["high"] * 5)
    drsn.save_classifier(model.replace(family=None), tmp_path / "model")
    command = ["train", "--data", tmp_path / "data.npz", "--add", "--workdir", tmp_path / "run"]
    assert drsn_command(*command).refused("--from")
    assert drsn_command(*command, "--from", tmp_path / "model").refused("no examples of its class")
    assert drsn_command(*command, "--from=radar7", "--config.epochs=3").refused("does nothing")
    assert not (tmp_path / "run").exists()
