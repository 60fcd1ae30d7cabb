"""Naming pulses that are already cut, one to a row."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.analysis.naming import PULSE_ODDS, Naming, name_signals, unless_noise
from drsn_jax.datasets.dataset import CHUNK_SAMPLES
from drsn_jax.errors import InputError
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.io.refusals import existing_file
from drsn_jax.io.rows import as_rows
from drsn_jax.io.stored import Stored
from drsn_jax.io.text.table import TEXT_SUFFIXES, read_table
from drsn_jax.io.time_axis import counts_rows
from drsn_jax.models.classifier import Classifier

_CLEAR_NATS = 10.0
_PRIOR_ROWS = 4  # The usual odds count for so many rows.
_log = logging.getLogger("drsn_jax")


def _table_rows(path: Path) -> np.ndarray:
    values = read_table(existing_file(path)).values
    return values[:, 1:] if values.shape[1] > 1 and counts_rows(values[:, 0].real) else values


def classify_rows(
    path: Path,
    model: Classifier,
    *,
    classes: Sequence[str] | None = None,
    variable: str | None = None,
    sample_rate_hz: float | None = None,
    fit: bool = True,
) -> list[NamedSignal]:
    """Name the rows of a file, each a channel that holds one pulse. `classes` and `fit` are as in `name_signals`."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        name, stored = "the table", Stored.of(_table_rows(path))
    else:
        file = ArrayFile(path)
        name = file.signal_name(variable)
        stored, sample_rate_hz = file.arrays[name], sample_rate_hz or file.sample_rate_hz(name)
    if sample_rate_hz and model.sample_rate_hz and not math.isclose(sample_rate_hz, model.sample_rate_hz, rel_tol=1e-3):
        raise InputError(
            f"This model is tied to a rate of {model.sample_rate_hz:,.10g} Hz, "
            f"and {path} has {sample_rate_hz:,.10g} Hz; resample its rows, or choose another model."
        )
    if not stored.size:
        raise InputError(f"{name} in {path} holds no samples.")
    single = len(stored.shape) < 2 or stored.shape[1:] == (1,)
    step = stored.size if single else max(CHUNK_SAMPLES * stored.shape[0] // stored.size, 1)
    namings: list[Naming] = []
    for first in range(0, 1 if single else stored.shape[0], step):
        rows = as_rows(stored.whole().ravel() if single else stored[first : first + step], first_row=first)
        namings += name_signals(model, model.checked(rows)[:, None], classes, fit=fit, pulse_odds=math.inf)
    if not classes:
        odds = _pulse_odds([each.pulse_log_likelihood for each in namings if each.pulse_log_likelihood is not None])
        namings = [unless_noise(each, odds) for each in namings]
    pulses = [NamedSignal(row, 0, rows.shape[1], **each.fields(1, sample_rate_hz)) for row, each in enumerate(namings)]
    kind = "complex" if rows.dtype.kind == "c" else "real"
    _log.info("Read %s in %s as %d pulses of %d %s samples.", name, path, len(pulses), rows.shape[1], kind)
    return pulses


def _pulse_odds(log_likelihoods: Sequence[float]) -> float:
    """The odds that a doubtful row of this file holds a pulse, by expectation-maximisation over those rows.

    One very weak pulse looks like noise, but hundreds of them do not. Clear rows say nothing about the doubtful ones.
    """
    values = np.array(log_likelihoods)
    ratios, odds = np.exp(values[np.abs(values) < _CLEAR_NATS]), PULSE_ODDS
    for _ in range(50):
        pulses = float(np.sum(odds * ratios / (1 + odds * ratios)))
        odds = (pulses + _PRIOR_ROWS * PULSE_ODDS) / (len(ratios) - pulses + _PRIOR_ROWS)
    return odds
