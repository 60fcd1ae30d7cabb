"""`drsn compare`, on run folders that hold only their settings and scores."""

import csv
import json

import numpy as np
import pytest
import scipy.stats
from conftest import drsn_command

import drsn_jax as drsn
from drsn_jax.report.table_formats import as_latex, as_markdown
from drsn_jax.report.tables import Table

RIGHT = {"resnet": [80, 84, 91, 70], "drsn": [83, 86, 95]}  # Of 100, by seed.


def write_run(folder, right, **overrides):
    folder.mkdir(parents=True)
    config = drsn.load_config("cauchy", overrides).to_dict()
    confusion = [[[right - 50, 100 - right], [0, 0]], [[0, 0], [0, 50]]]
    test = {"classes": ["a", "b"], "snr_db": [0, 4], "confusion": confusion}
    (folder / "config.json").write_text(json.dumps({"format_version": 1, **config}))
    (folder / "metrics.json").write_text(json.dumps({"format_version": 1, "parameters": 9, "test": test}))


@pytest.fixture
def runs(tmp_path):
    for unit, scores in RIGHT.items():
        for seed, right in enumerate(scores):
            write_run(tmp_path / "runs" / unit / str(seed), right, seed=seed, **{"network.unit": unit})
    return tmp_path / "runs"


def test_gains_are_paired_by_seed_and_written_in_every_format(runs, tmp_path):
    outputs = {name: tmp_path / f"out.{name}" for name in ("csv", "markdown", "latex")} | {"figure": tmp_path / "a.pdf"}
    command = ["compare", runs / "resnet", runs, *(f"--{name}={path}" for name, path in outputs.items())]
    outcome = drsn_command(*command)
    low, high = scipy.stats.ttest_rel(RIGHT["drsn"], RIGHT["resnet"][:3]).confidence_interval()
    for text in (outcome.out, outputs["markdown"].read_text(), outputs["latex"].read_text()):
        assert f"{low:+.2f} to {high:+.2f}" in text
    resnet, drsn_row = csv.DictReader(outputs["csv"].read_text().splitlines())
    assert (resnet["method"], resnet["seeds"], resnet["signals"], resnet["gain"]) == ("resnet", "4", "400", "")
    assert float(resnet["low_95"]) == pytest.approx(
        scipy.stats.ttest_1samp(RIGHT["resnet"], 0).confidence_interval()[0] / 100
    )
    assert float(drsn_row["gain"]) == pytest.approx(0.03)
    assert b"/FontFile2" in outputs["figure"].read_bytes()
    assert b"/Type3" not in outputs["figure"].read_bytes()
    assert drsn_command(*command).refused("already exists")


def test_runs_on_other_signals_are_never_compared_with_each_other(runs):
    write_run(runs / "x", 99, noise="poisson")
    write_run(runs / "y", 60, epochs=5)
    write_run(runs / "z", 60, epochs=5)
    comparisons = drsn.compare(runs)
    assert {test: list(each.methods) for test, each in comparisons.items()} == {
        "cauchy noise": ["drsn, epochs=160", "resnet", "drsn, epochs=5"],
        "poisson noise": ["drsn"],
    }
    wilson = scipy.stats.binomtest(99, 100).proportion_ci(method="wilson")
    np.testing.assert_allclose(comparisons["poisson noise"].methods["drsn"].accuracy, [0.99, *wilson], rtol=1e-6)
    outcome = drsn_command("compare", runs)
    assert "needs more seeds" in outcome.out
    assert "repeats" in outcome.err


def test_a_folder_without_runs_is_refused(tmp_path):
    assert drsn_command("compare", tmp_path).refused("no finished run")


def test_a_users_text_stays_text_in_tables():
    table = Table("100%", ["name"], [[r"\input{x} a_b|<i>"]])
    assert r"\textbackslash{}input\{x\} a\_b\textbar{}\textless{}i\textgreater{} \\" in as_latex(table)
    assert r"| \\input{x} a\_b\|\<i\> |" in as_markdown(table)
