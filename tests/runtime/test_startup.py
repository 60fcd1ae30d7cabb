import logging
import os
import socket
import subprocess
import sys

import jax
import pytest

from drsn_jax._runtime import startup


def test_a_cut_off_cache_entry_is_replaced_without_a_warning(tmp_path):
    script = """
import jax, pathlib, sys
from drsn_jax._runtime.startup import start_jax
start_jax()
assert int(jax.jit(jax.lax.neg)(1)) == -1
(entry,) = pathlib.Path(sys.argv[1]).glob("drsn-jax/*-cache")
entry.write_bytes(entry.read_bytes()[:100])
jax.clear_caches()
assert int(jax.jit(jax.lax.neg)(1)) == -1
assert entry.stat().st_size > 100
"""
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    result = subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("coordinator", "variable", "resolved", "explains"),
    [
        ("first:1234", "", "127.0.1.1", True),
        ("first:1234", "", "192.0.2.1", False),
        ("first:1234", "192.0.2.1:1234", "127.0.1.1", False),
        ("localhost:1234", "", "127.0.0.1", False),
    ],
)
def test_the_coordinator_listens_where_asked_and_explains_a_loopback_name(
    monkeypatch, coordinator, variable, resolved, explains
):
    calls, lines = [], []
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", variable)
    monkeypatch.setattr(socket, "gethostbyname", lambda host: resolved)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: calls.append(options))
    monkeypatch.setattr(logging.getLogger("drsn_jax"), "info", lambda line, *values: lines.append(line % values))
    startup.join_hosts(coordinator, 2, 0)
    assert calls == [{"coordinator_bind_address": variable or coordinator}]
    assert any("JAX_COORDINATOR_BIND_ADDRESS=ADDRESS:1234" in line for line in lines) == explains
