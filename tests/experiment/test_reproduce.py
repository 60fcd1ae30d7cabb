import json

import pytest
from conftest import TINY_FLAGS, drsn_command
from test_runs import assert_same_weights

from drsn_jax.experiment.reproduce import shrinkage_paper, shrinkage_runs, shrinkage_tables


@pytest.mark.slow
def test_quick_mode_reports_every_table_and_figure_and_resumes(tmp_path, monkeypatch):
    """In one noise: each of the others takes the same path, and a minute to compile."""
    for module in (shrinkage_paper, shrinkage_runs, shrinkage_tables):
        monkeypatch.setattr(module, "PAPER_NOISES", ("gaussian",))
    monkeypatch.setattr(shrinkage_paper, "NOISES", ("gaussian",))
    outcome = drsn_command("reproduce", "--quick", "--workdir", tmp_path)
    page = (tmp_path / "report.html").read_text()
    for title in [
        "Tables 4 to 7",
        "Table 8",
        "Table 9",
        *(f"Figure {n}:" for n in range(5, 10)),
        "Figures 2 and 10 to 14",
    ]:
        assert title in page
    ours = json.loads((tmp_path / "gaussian-drsn-paper-seed0" / "metrics.json").read_text())["test_accuracy"]
    assert f"<td>gaussian, DRSN</td><td>92.25</td><td>{100 * ours:.2f}</td>" in page
    assert "db9 at 7 levels" in page
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/metrics.json")}
    again = drsn_command("reproduce", "--quick", "--paper=2", "--workdir", tmp_path)
    assert again.out.split("Report:")[0] in outcome.out
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/metrics.json")}


def test_noises_trained_together_get_a_run_each(tmp_path):
    assert drsn_command(*TINY_FLAGS, "--noises=poisson,laplacian", "--workdir", tmp_path / "a").status == 0
    assert drsn_command(*TINY_FLAGS, "--seeds=2", "--workdir", tmp_path / "b").status == 0
    assert_same_weights(tmp_path / "a" / "laplacian-seed0", tmp_path / "b" / "laplacian-seed0")
    assert json.loads((tmp_path / "a" / "poisson-seed0" / "config.json").read_text())["noise"] == "poisson"
