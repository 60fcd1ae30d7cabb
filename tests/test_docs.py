import re

import numpy as np
import pytest
from conftest import ROOT

import drsn_jax as drsn
from drsn_jax.experiment.resolve import resolve_config


def test_the_tutorial_runs_and_says_what_is_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)), names)
    assert np.mean(names["probabilities"].argmax(axis=1) == names["labels"]) > 0.5
    assert names["curve"].accuracy[0] < names["curve"].accuracy[2]
    assert (names["slope"], names["y"].shape) == (-1, (70, 512, 8))
    assert names["denoising_slope"] < 0
    assert [each.shape for each in names["gradients"]] == [each.shape for each in names["thresholds"]]


@pytest.mark.parametrize("name", drsn.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(drsn, name) is not None
    assert re.search(rf"`{name}\b", (ROOT / "docs" / "api.md").read_text())


def test_the_run_that_the_own_data_page_opens_is_the_one_that_it_trains():
    data, folder = re.search(
        r"--data (\S+).*?--model (\S+)", (ROOT / "docs" / "own-data.md").read_text(), re.S
    ).groups()
    assert resolve_config(None, data, None, {})[1].as_posix() == folder


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
