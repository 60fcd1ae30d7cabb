"""`drsn denoise`."""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.cli.reading import FILE_HELP, add_reading_arguments, open_recording
from drsn_jax.io.outputs import refuse_existing, refuse_input

_WORKING_COPIES, _MOST_WORKING_BYTES = 8, 2**34
_SETTINGS: dict[str, tuple[Callable[[str], object], str]] = {
    "method": (str, "spectrogram (default); or levels (default with any wavelet setting), packets or sparse"),
    "wavelet": (str, "haar, db1 to db38, sym2 to sym20 or coif1 to coif17 (default: db9)"),
    "level": (shared.positive, "default: 7, or as many as the length allows"),
    "rule": (str, "heuristic (default), sure, minimax or fixed"),
    "threshold": (str, "soft (default), hard or blended"),
    "noise": (str, "find its floor (default); or read it once (default with --rule) or per_band"),
    "mode": (str, "symmetric (default) or periodization"),
    "strength": (float, "multiplies every threshold (default: 1)"),
    "hardness": (float, "of the blended threshold; 0 is soft (default: 2)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=FILE_HELP)
    add_reading_arguments(parser)
    parser.add_argument("out", metavar="OUT", type=Path, help=".npy, .npz, .csv, .wav, .cf32 or .sigmf-meta")
    parser.add_argument("--figure", type=shared.figure_path, help="draw before, after and their scalograms")
    shared.add_overwrite(parser)
    wavelets = parser.add_argument_group("denoising")
    for name, (kind, meaning) in _SETTINGS.items():
        wavelets.add_argument(f"--{name}", type=kind, help=meaning)


def run(options: argparse.Namespace) -> None:
    from drsn_jax.io.arrays.copies import NUMPY_SUFFIXES, write_copy
    from drsn_jax.io.formats import source_files
    from drsn_jax.io.refusals import refuse_oversized
    from drsn_jax.io.writers import files_of, writer_for

    write, outputs = writer_for(options.out), [*files_of(options.out), options.figure]
    refuse_input(source_files(options.file), *outputs)
    refuse_existing(*outputs, overwrite=options.overwrite)
    _, recording = open_recording(options, options.file)
    remedy = "take a part with --start and --duration"
    refuse_oversized(_WORKING_COPIES * recording.size_bytes, f"Denoising {options.file}", remedy, _MOST_WORKING_BYTES)
    start_jax()
    import numpy as np

    from drsn_jax.wavelets import denoise

    settings = {name: getattr(options, name) for name in _SETTINGS if getattr(options, name) is not None}
    quiet = np.asarray(denoise(recording.samples, **settings))
    # A file's other arrays, such as labels and times, fit only the whole.
    if not recording.is_part and options.file.suffix.lower() == options.out.suffix.lower() in NUMPY_SUFFIXES:
        write_copy(
            options.file,
            options.out,
            quiet,
            variable=options.variable,
            sample_rate_hz=options.sample_rate,
            centre_frequency_hz=options.centre,
        )
    else:
        write(options.out, dataclasses.replace(recording, fetch=lambda start, stop: quiet[:, start:stop]))
    if options.figure:
        from drsn_jax.report.denoising_figures import before_and_after
        from drsn_jax.report.page import write_figure

        write_figure(options.figure, before_and_after(recording.samples[0], quiet[0], recording.sample_rate_hz))
    print(f"Wrote the denoised samples to {options.out}")
