"""`drsn export`."""

import argparse
from pathlib import Path

from drsn_jax.cli import options as shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.MODEL_HELP)
    parser.add_argument("out", metavar="OUT", type=Path, help="NAME.onnx for ONNX, any other name for StableHLO")
    shared.add_overwrite(parser)


def run(options: argparse.Namespace) -> None:
    from drsn_jax.models.export import export_onnx, export_stablehlo
    from drsn_jax.models.store import load_classifier

    is_onnx = options.out.suffix.lower() == ".onnx"
    (export_onnx if is_onnx else export_stablehlo)(
        load_classifier(options.model), options.out, overwrite=options.overwrite
    )
    print(f"Wrote {options.out} as {'ONNX' if is_onnx else 'StableHLO'}")
