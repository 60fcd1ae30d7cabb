import re
import runpy

import pytest
from conftest import ROOT, drsn_command


@pytest.mark.slow
def test_the_page_trains_compares_and_reopens_through_public_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "own-method.md").read_text()
    (tmp_path / "script.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    names = runpy.run_path("script.py")
    assert list(names["comparison"].methods) == ["drsn, threshold=soft", "drsn, threshold=garrote", "Mine"]
    assert names["mine"].accuracy.mean > 2 / 7
    assert names["curve"].accuracy[0] < names["curve"].accuracy[1]
    assert drsn_command(*re.search("drsn (compare .*)", page)[1].split()).status == 0
