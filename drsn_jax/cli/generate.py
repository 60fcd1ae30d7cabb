"""`drsn generate`."""

import argparse
from pathlib import Path

from drsn_jax._runtime.startup import start_jax
from drsn_jax.cli import options as shared
from drsn_jax.errors import InputError
from drsn_jax.io.outputs import refuse_existing

_ONLY_FOR_SCENES, _NOT_FOR_SCENES = ("emitters", "length", "receiver"), ("count", "interval")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "out", metavar="OUT", type=Path, help="a data set (.npz, .h5), or a recording (.sigmf-meta, .wav, ...)"
    )
    parser.add_argument(
        "--signals", default="radar_pulses", help="radar_pulses (default), modulations, captures or scenes"
    )
    parser.add_argument("--classes", type=shared.names, help="some of its classes, such as lfm,nlfm")
    parser.add_argument("--noise", type=shared.names, default="gaussian", help="a,b for each; a+b for a mixture")
    parser.add_argument("--snr-db", type=float, nargs="+", help="default: the usual ones, or 10 in a recording")
    parser.add_argument(
        "--count", type=shared.positive, help="for each class, noise and SNR (default: 100, or 1 in a recording)"
    )
    parser.add_argument(
        "--interval", type=shared.positive, help="samples between a recording's pulses (default: 4 lengths)"
    )
    scenes = parser.add_argument_group("scenes", "many emitters at once; --snr-db is a range (default: 15 30)")
    scenes.add_argument("--emitters", type=shared.positive, help="default: 6")
    scenes.add_argument("--length", type=shared.positive, help="in samples (default: 131072)")
    scenes.add_argument("--receiver", choices=("ideal", "eight_bit"), help="default: ideal")
    shared.add_seed(parser)
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    is_scene = options.signals == "scenes"
    for name in _NOT_FOR_SCENES if is_scene else _ONLY_FOR_SCENES:
        if getattr(options, name) is not None:
            raise InputError(f"--{name} does not apply to --signals {options.signals}; leave it out.")
    start_jax()
    (_write_scene if is_scene else _write_signals)(options)


def _write_scene(options: argparse.Namespace) -> None:
    import jax

    from drsn_jax.datasets.generated_recording import scene_recording
    from drsn_jax.io.writers import files_of, writer_for
    from drsn_jax.signals.scenes import RECEIVERS, draw_scene

    refuse_existing(*files_of(options.out), overwrite=options.overwrite)
    write, snr_db = writer_for(options.out), options.snr_db
    if len(options.noise) > 1 or len(snr_db or ()) > 2:
        raise InputError("A scene has one noise, and an SNR or the two ends of a range.")
    settings = {name: getattr(options, name) for name in ("classes", "emitters", "length")}
    settings |= {"snr_db": snr_db and (min(snr_db), max(snr_db)), "receiver": RECEIVERS.get(options.receiver)}
    given = {name: value for name, value in settings.items() if value is not None}
    recording = scene_recording(draw_scene(jax.random.key(options.seed), noise=options.noise[0], **given))
    write(options.out, recording)
    print(f"Wrote {len(recording.annotations):,} signals in {recording.length:,} samples to {options.out}")


def _write_signals(options: argparse.Namespace) -> None:
    import jax

    from drsn_jax.datasets.generated_files import DATASET_SUFFIXES, write_dataset
    from drsn_jax.datasets.generated_recording import generate_recording
    from drsn_jax.evaluation.sweep import checked_snrs
    from drsn_jax.io.writers import files_of, writer_for
    from drsn_jax.models import specs
    from drsn_jax.signals.catalogue import FAMILIES

    refuse_existing(*files_of(options.out), overwrite=options.overwrite)
    chosen = {"classes": options.classes} if options.classes else {}
    family = specs.build(FAMILIES, {"name": options.signals, **chosen}, "signal family")
    key = jax.random.key(options.seed)
    if options.out.suffix.lower() in DATASET_SUFFIXES:
        count = options.count or 100
        snr_db = checked_snrs(options.snr_db or family.usual_snr_db, count).tolist()
        rows = write_dataset(options.out, key, family, noises=options.noise, snr_db=snr_db, count=count)
        print(f"Wrote {rows:,} labelled signals to {options.out}")
        return
    write, snrs = writer_for(options.out), checked_snrs(options.snr_db or [10], options.count or 1)
    if len(snrs) > 1 or len(options.noise) > 1:
        raise InputError("A recording has one noise and one SNR; give one of each, or write a data set (.npz or .h5).")
    recording = generate_recording(
        key, family, count=options.count or 1, noise=options.noise[0], snr_db=snrs[0], interval=options.interval or 0
    )
    write(options.out, recording)
    print(f"Wrote {len(recording.annotations):,} signals in {recording.length:,} samples to {options.out}")
