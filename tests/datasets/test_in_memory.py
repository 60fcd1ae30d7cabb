"""Arrays in memory, a split that the user fixes, and sweeps on a user's own signals."""

import csv

import numpy as np
import pytest
from conftest import drsn_command

import drsn_jax as drsn
from drsn_jax.datasets.from_files import read_and_split
from drsn_jax.datasets.in_memory import MemoryArrays
from drsn_jax.datasets.labelled import FileSettings
from drsn_jax.evaluation.answers import Answers

LABELS = np.arange(60) % 3
NAMES = np.array(["slow", "mid", "fast"])[LABELS]
X = np.exp(1j * (np.outer(0.3 + LABELS, np.arange(128)) + np.random.default_rng(0).uniform(0, 7, (60, 1))))
PARTS = np.repeat(["test", "train", "val"], [12, 39, 9])
SMALL = {"epochs": 3, "batch_size": 16, "network.stages": 8, "optimizer.learning_rate": 0.03}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    data = {"x": X, "labels": NAMES, "split": PARTS}
    return drsn.train(data=data, workdir=tmp_path_factory.mktemp("memory"), overrides=SMALL)


def test_arrays_train_on_the_users_split_and_it_is_recorded(run):
    assert (run.scores.overall, run.scores.total) == (1, 12)
    assert [rows.tolist() for rows in run.split] == [[*range(12, 51)], [*range(51, 60)], [*range(12)]]
    assert next(csv.DictReader((run.path / "split.csv").read_text().splitlines()))["class"] == "slow"
    same = {"x": X.copy(), "labels": NAMES, "split": PARTS}
    assert drsn.train(data=same, workdir=run.path, overrides=SMALL).metrics == run.metrics
    with pytest.raises(drsn.InputError, match="other data"):
        drsn.train(data=same | {"x": X[::-1]}, workdir=run.path, overrides=SMALL)


def test_a_sweep_adds_noise_to_the_users_rows(run, key):
    model = run.classifier
    indices = [model.classes.index(name) for name in NAMES]
    by_name, by_index = (drsn.snr_sweep(key, model, data=(X, y), snr_db=[-40, 30]) for y in (NAMES, indices))
    np.testing.assert_array_equal(by_name.confusion, by_index.confusion)
    assert by_name.accuracy[0] < 0.6 < by_name.accuracy[1]
    assert by_name.counts.tolist() == [[20] * 3] * 2
    with pytest.raises(drsn.InputError, match="no class 'other'"):
        drsn.snr_sweep(key, model, data=(X, ["other"] * 60))


def test_the_command_sweeps_a_runs_own_data_on_its_test_rows_alone(tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=NAMES)
    drsn.train(data=tmp_path / "data.npz", workdir=tmp_path / "run", overrides=SMALL)
    sweep = ["sweep", tmp_path / "run", "--noise=gaussian", "--snr-db", 30]
    assert "the 9 test rows" in drsn_command(*sweep).err
    (tmp_path / "data.npz").rename(tmp_path / "moved.npz")
    assert drsn_command(*sweep).refused("--data")
    assert "the 9 test rows" in drsn_command(*sweep, "--data", tmp_path / "moved.npz").err


def test_validation_rows_come_out_of_training_where_none_are_marked(key):
    arrays = MemoryArrays({"x": X, "y": LABELS, "fold": np.repeat([2, 0], [12, 48])})
    _, (train, validation, test) = read_and_split(key, FileSettings(split="fold"), whole=False, arrays=arrays)
    assert (test.tolist(), sorted([*train, *validation])) == ([*range(12)], [*range(12, 60)])
    assert set(LABELS[validation]) == {0, 1, 2}
    with pytest.raises(drsn.InputError, match="fix their own split"):
        read_and_split(key, FileSettings(split="fold", test_share=0.3), whole=False, arrays=arrays)


def test_folders_fix_a_split(tmp_path, key):
    for row, (part, name) in enumerate(zip(PARTS, NAMES, strict=True)):
        (tmp_path / part / name).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / part / name / f"{row}.npy", np.full(128, row + 1.0))
    data, split = read_and_split(key, FileSettings(str(tmp_path)), whole=False)
    saved_as = data.read(0, 60)[:, 0].astype(int) - 1
    assert [set(PARTS[saved_as[rows]]) for rows in split] == [{"train"}, {"val"}, {"test"}]
    np.testing.assert_array_equal(np.array(data.classes)[data.labels], NAMES[saved_as])
    assert all(file.endswith(f"{row}.npy") for (file, _, _), row in zip(data.origins, saved_as, strict=True))


@pytest.mark.parametrize(("wins", "losses", "is_clear"), [(2, 0, False), (6, 0, True), (30, 20, False), (40, 20, True)])
def test_an_earlier_epoch_must_beat_the_last_by_more_than_chance(wins, losses, is_clear):
    earlier, last = (np.eye(2)[np.repeat(order, [wins, losses, 10])] for order in ([0, 1, 0], [1, 0, 0]))
    labels = np.zeros(len(last), int)
    assert Answers(earlier, labels, labels).clearly_beat(Answers(last, labels, labels)) == is_clear
