"""A model on the signals that `torchsig_signals.py` wrote: `python -m benchmarks.torchsig_scores FILE.npz [MODEL]`.

The network alone gets each row whole. `classify` has to find the signal first, and its strongest row is its answer.
"""

import collections
import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

import drsn_jax as drsn
from drsn_jax.analysis.naming import name_signals
from drsn_jax.evaluation.calibration import calibration_error
from drsn_jax.report.tables import Table, percent
from drsn_jax.report.terminal import print_table
from drsn_jax.signals.taxonomy import FAMILY_OF, UNKNOWN

NOISE_SIDEBANDS = ("am-lsb", "am-usb")  # One sideband of noise is band-limited noise, so they are in no total.
SURE = 0.9


class Answer(NamedTuple):
    label: str
    confidence: float
    probabilities: Mapping[str, float]


def by_network(model: drsn.Classifier, rows: np.ndarray) -> list[Answer]:
    return [Answer(n.label, n.confidence, n.probabilities) for n in name_signals(model, rows[:, None], fit=False)]


def by_classify(model: drsn.Classifier, rows: np.ndarray) -> list[Answer]:
    found = (drsn.classify(drsn.Recording.of(row), model) for row in rows)
    strongest = (max(signals, key=lambda signal: signal.snr_db, default=None) for signals in found)
    return [Answer(s.label, s.confidence, s.probabilities) if s else Answer(UNKNOWN, 1, {}) for s in strongest]


def marks(answers: list[Answer], truth: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each signal, whether the answer is of each sort. A family's name is never a wrong order."""
    labels, families = ([each.split() for each in truth[column]] for column in ("label", "family"))
    family = np.array([FAMILY_OF.get(a.label) in right for a, right in zip(answers, families, strict=True)])
    label = np.array([a.label in right for a, right in zip(answers, labels, strict=True)])
    only_family = np.array([a.label in right for a, right in zip(answers, families, strict=True)])
    unknown = np.array([a.label == UNKNOWN for a in answers])
    sure = np.array([a.confidence >= SURE for a in answers]) & ~unknown
    return {
        "right family": family,
        "right label": label,
        "unknown": unknown,
        "sure, wrong family": sure & ~family,
        "sure, wrong label": sure & ~label & ~only_family,
    }


def family_calibration_error(answers: list[Answer], right: np.ndarray) -> float:
    """Of the probability of the answer's family, where the answer is not `unknown`."""
    shares = [
        sum(value for name, value in a.probabilities.items() if FAMILY_OF.get(name) == FAMILY_OF.get(a.label))
        for a in answers
    ]
    named = np.array([a.label != UNKNOWN for a in answers])
    return calibration_error(np.array(shares)[named, None], np.where(right, 0, 1)[named])


def main(path: str, name: str = "general") -> None:
    model = drsn.load_classifier(name)
    with np.load(path) as file:
        truth = dict(file)
    counted, totals = ~np.isin(truth["kind"], NOISE_SIDEBANDS), []
    for route, answer in (("network alone", by_network), ("classify", by_classify)):
        answers = answer(model, truth["x"])
        marked, labels = marks(answers, truth), np.array([each.label for each in answers])
        error = family_calibration_error([answers[k] for k in np.flatnonzero(counted)], marked["right family"][counted])
        totals.append([route, *(percent(each[counted].mean()) for each in marked.values()), percent(error)])
        rows = []
        for kind in dict.fromkeys(truth["kind"]):
            own = truth["kind"] == kind
            tally = ", ".join(f"{label} {count}" for label, count in collections.Counter(labels[own]).most_common())
            rows.append([kind, truth["label"][own][0], percent(marked["right family"][own].mean()), tally])
        print_table(Table(f"By kind: {route}", ["kind", "true", "right family, %", "answers"], rows))
    print_table(Table(f"All {counted.sum()} signals, %", ["route", *marked, "calibration error"], totals))


if __name__ == "__main__":
    main(*sys.argv[1:])
