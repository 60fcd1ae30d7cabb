"""Arguments that several commands take."""

import argparse
from pathlib import Path

MODEL_HELP = "a shipped model's name, a run folder or a model folder"
ALL_NOISES = "gaussian,laplacian,poisson,cauchy,cauchy_geometric"


def names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",")))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .png, .svg or .pdf")
    return Path(text)


def add_seed(parser: argparse.ArgumentParser) -> None:
    def seed(text: str) -> int:
        return int(text) % 2**32

    parser.add_argument("--seed", type=seed, default=0, help="of the signals that are drawn (default: 0)")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
