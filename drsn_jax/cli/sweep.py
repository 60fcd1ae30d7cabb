"""`drsn sweep`."""

import argparse
import functools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.io.outputs import refuse_existing, write_csv

if TYPE_CHECKING:
    from drsn_jax.datasets.labelled import LabelledSignals
    from drsn_jax.evaluation.scores import Scores
    from drsn_jax.models.classifier import Classifier

_CSV_HEADER = ("model", "noise", "snr_db", "class", "correct", "count", "accuracy", "low_95", "high_95")
_BAYES_LIMIT_ROWS = 100  # For each class and SNR; the limit takes long to compute.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help=f"{shared.MODEL_HELP}; several give a matrix")
    parser.add_argument("--noise", type=shared.names, default=shared.ALL_NOISES, help="a,b for each; a+b for a mixture")
    parser.add_argument(
        "--snr-db", type=float, nargs="+", help="such as -14 -12 -10 (default: the usual for the signals)"
    )
    parser.add_argument("--data", type=Path, help="labelled signals to add the noise to, as for train")
    parser.add_argument("--count", type=shared.positive, help="signals for each class and SNR (default: 200, or all)")
    parser.add_argument("--csv", type=Path, help="write every class's accuracy, with 95%% intervals")
    parser.add_argument("--figure", type=shared.figure_path, help="draw the curves, as .png, .svg or .pdf")
    shared.add_seed(parser)
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    refuse_existing(options.csv, options.figure, overwrite=options.overwrite)
    start_jax()
    import jax

    from drsn_jax.evaluation.sweep import snr_sweep
    from drsn_jax.models.store import load_classifier
    from drsn_jax.report.tables import accuracy_table, curve_table, matrix_table
    from drsn_jax.report.terminal import print_table
    from drsn_jax.signals.noise import noise_shares

    models = {name: load_classifier(name) for name in options.models}
    for noise in options.noise:
        noise_shares(noise)
    signals = {name: _own_signals(Path(name), model, options.data) for name, model in models.items()}
    sweep = functools.partial(snr_sweep, jax.random.key(options.seed), snr_db=options.snr_db, count=options.count)
    matrix = {
        name: {noise: sweep(model, noise=noise, data=signals[name]) for noise in options.noise}
        for name, model in models.items()
    }
    for name, curves in matrix.items():
        if len(matrix) == 1:
            for noise, scores in curves.items():
                print_table(accuracy_table(scores, f"Accuracy in {noise} noise, %"))
        print_table(curve_table(f"Accuracy of {name}, %, with 95% intervals", curves))
    trained_on = {f"{name} ({','.join(model.noises) or 'own data'})": matrix[name] for name, model in models.items()}
    print_table(matrix_table("Accuracy over all SNRs, %: trained on (rows) against tested on (columns)", trained_on))
    if options.csv:
        write_csv(options.csv, _CSV_HEADER, _csv_rows(matrix))
    if options.figure:
        from drsn_jax.evaluation.bayes import limit_for
        from drsn_jax.report.accuracy_figures import accuracy_curves
        from drsn_jax.report.page import write_figure

        limit_count = min(options.count or _BAYES_LIMIT_ROWS, _BAYES_LIMIT_ROWS)
        limits = {
            name: limit_for(models[name].family, ["gaussian"], curves["gaussian"].snr_db, count=limit_count)
            for name, curves in matrix.items()
            if "gaussian" in curves and not signals[name]
        }
        write_figure(options.figure, accuracy_curves(matrix, limits))


def _own_signals(folder: Path, model: "Classifier", data: Path | None) -> "LabelledSignals | None":
    """What to add noise to; None for generated signals. Of a run's own data, that is the test rows alone."""
    from drsn_jax.evaluation.sweep import labelled_for

    if (folder / "config.json").is_file():
        from drsn_jax.experiment.run_folder import RunFolder

        run = RunFolder(folder)
        if not run.settings["add"] and (run.was_trained_on(data) if data else run.settings["files.path"]):
            signals = run.test_signals(data or Path(run.settings["files.path"]), whole=not model.row_length)
            logging.getLogger("drsn_jax").info("Adding noise to the %d test rows of %s.", len(signals.labels), folder)
            return signals
    return labelled_for(model, data) if data else None


def _csv_rows(matrix: Mapping[str, Mapping[str, "Scores"]]) -> Iterator[list[object]]:
    from drsn_jax.evaluation.scores import wilson_interval

    for model, curves in matrix.items():
        for noise, scores in curves.items():
            for snr, correct, counts in zip(scores.snr_db, scores.correct, scores.counts, strict=True):
                cells = zip([*scores.classes, "all"], [*correct, sum(correct)], [*counts, sum(counts)], strict=True)
                for name, hits, count in cells:
                    yield [model, noise, snr, name, hits, count, hits / count, *wilson_interval(hits, count)]
