import logging

import pytest
from conftest import drsn_command

from drsn_jax.cli import classify, train
from drsn_jax.errors import InputError


def _saying(monkeypatch, module, message):
    def run(options):
        logging.getLogger("drsn_jax").info("%s", message)
        raise InputError(message)

    monkeypatch.setattr(module, "run", run)
    outcome = drsn_command(*(["classify", "x.npy"] if module is classify else ["train"]))
    logged, raised = outcome.err.splitlines()
    assert raised == f"drsn: {logged}"
    return logged


@pytest.mark.parametrize(
    ("module", "python", "command"),
    [
        (classify, "pass `sample_rate_hz` and `centre_frequency_hz`.", "pass --sample-rate and --centre."),
        (classify, "`sample_type='cu8'`, `iq=False`, `overwrite=True`", "--sample-type cu8, --no-iq, --overwrite"),
        (classify, "give a `length`", "give a --duration"),
        (classify, "`no_such_flag` stays", "`no_such_flag` stays"),
        (train, "check `config.files.length` and `start_from`", "check --length and --from"),
        (train, "lower `config.optimizer.learning_rate`", "lower --config.optimizer.learning_rate"),
    ],
)
def test_the_command_names_its_flag_where_python_names_an_argument(monkeypatch, module, python, command):
    assert _saying(monkeypatch, module, python) == command


def test_escape_codes_in_a_users_text_do_not_reach_the_terminal(monkeypatch):
    assert _saying(monkeypatch, classify, "é \x1b[2J\x9b\x07\u202e\nb") == r"é \x1b[2J\x9b\x07\u202e b"
    assert "\x1b" not in drsn_command("classify", "x.npy", "--\x1b[2J").err
