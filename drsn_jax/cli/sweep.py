"""`drsn sweep`."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.io.outputs import refuse_existing, write_csv

if TYPE_CHECKING:
    from drsn_jax.evaluation.scores import Scores

_CSV_HEADER = ("model", "noise", "snr_db", "class", "correct", "count", "accuracy", "low_95", "high_95")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help=f"{shared.MODEL_HELP}; several give a matrix")
    parser.add_argument("--noise", type=shared.names, default=shared.ALL_NOISES, help="a,b for each; a+b for a mixture")
    parser.add_argument(
        "--snr-db", type=float, nargs="+", help="such as -14 -12 -10 (default: the usual for the signals)"
    )
    parser.add_argument(
        "--count", type=shared.positive, default=200, help="signals for each class and SNR (default: 200)"
    )
    parser.add_argument("--csv", type=Path, help="write every class's accuracy, with 95%% intervals")
    parser.add_argument("--figure", type=shared.figure_path, help="draw the curves, as .png, .svg or .pdf")
    shared.add_seed(parser)
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    refuse_existing(options.csv, options.figure, overwrite=options.overwrite)
    start_jax()
    import jax

    from drsn_jax.evaluation.sweep import noise_matrix
    from drsn_jax.models.store import load_classifier
    from drsn_jax.report.tables import accuracy_table, curve_table, matrix_table
    from drsn_jax.report.terminal import print_table

    models = {name: load_classifier(name) for name in options.models}
    matrix = noise_matrix(
        jax.random.key(options.seed), models, options.noise, snr_db=options.snr_db, count=options.count
    )
    for name, curves in matrix.items():
        if len(matrix) == 1:
            for noise, scores in curves.items():
                print_table(accuracy_table(scores, f"Accuracy in {noise} noise, %"))
        print_table(curve_table(f"Accuracy of {name}, %, with 95% intervals", curves))
    trained_on = {f"{name} ({','.join(model.noises)})": matrix[name] for name, model in models.items()}
    print_table(matrix_table("Accuracy over all SNRs, %: trained on (rows) against tested on (columns)", trained_on))
    if options.csv:
        write_csv(options.csv, _CSV_HEADER, _csv_rows(matrix))
    if options.figure:
        from drsn_jax.evaluation.bayes import limit_for
        from drsn_jax.report.accuracy_figures import accuracy_curves
        from drsn_jax.report.page import write_figure

        limits = {
            name: limit_for(models[name].family, ["gaussian"], curves["gaussian"].snr_db, count=min(options.count, 100))
            for name, curves in matrix.items()
            if "gaussian" in curves
        }
        write_figure(options.figure, accuracy_curves(matrix, limits))


def _csv_rows(matrix: Mapping[str, Mapping[str, "Scores"]]) -> Iterator[list[object]]:
    from drsn_jax.evaluation.scores import wilson_interval

    for model, curves in matrix.items():
        for noise, scores in curves.items():
            for snr, correct, counts in zip(scores.snr_db, scores.correct, scores.counts, strict=True):
                cells = zip([*scores.classes, "all"], [*correct, sum(correct)], [*counts, sum(counts)], strict=True)
                for name, hits, count in cells:
                    yield [model, noise, snr, name, hits, count, hits / count, *wilson_interval(hits, count)]
