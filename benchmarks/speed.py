"""Time every feature beside its peers, on whatever JAX and they find: `python -m benchmarks.speed [GROUP ...]`.

The peers install with `pip install -r benchmarks/requirements.txt`. Run nothing else meanwhile.
"""

import argparse
from collections.abc import Callable
from functools import partial

from benchmarks import cases, commands
from benchmarks.measure import measure

Cases = dict[str, Callable[[], cases.Work]]


def _denoising(count: int, length: int, rule: str) -> Cases:
    return {
        "drsn-jax": partial(cases.our_denoising, count, length, rule),
        "PyWavelets and NumPy": partial(cases.pywavelets_denoising, count, length, rule),
    }


def _prediction(count: int) -> Cases:
    return {
        "drsn-jax": partial(cases.our_prediction, count),
        "PyTorch, compiled": partial(cases.torch_prediction, count),
        "Keras, XLA": partial(cases.keras_prediction, count),
    }


# In each comparison, the first case is the one that the others are measured against.
GROUPS: dict[str, dict[str, Cases]] = {
    "training": {
        "An epoch of the paper's DRSN, with validation": {
            "drsn-jax, command": partial(cases.our_epoch, "gaussian:paper"),
            "drsn-jax, Python": partial(cases.our_epoch, "gaussian:paper", as_command=False),
            "PyTorch, eager, 1 thread": partial(cases.torch_epoch, compiled=False, threads=1),
            "PyTorch, eager, 2 threads": partial(cases.torch_epoch, compiled=False, threads=2),
            "PyTorch, compiled, 1 thread": partial(cases.torch_epoch, compiled=True, threads=1),
            "PyTorch, compiled, 2 threads": partial(cases.torch_epoch, compiled=True, threads=2),
            "Keras": partial(cases.keras_epoch, xla=False),
            "Keras, XLA": partial(cases.keras_epoch, xla=True),
        }
    },
    "together": {
        "An epoch of each of two seeds": {
            "one per device": partial(cases.our_epoch, "gaussian:paper", runs=2, devices=2),
            "vmap": partial(cases.our_epoch, "gaussian:paper", runs=2),
        }
    },
    "prediction": {"Predict 25,600 pulses": _prediction(25_600), "Predict 1 pulse": _prediction(1)},
    "sweep": {
        "Sweep 7 SNRs, 25,088 pulses": {
            "drsn-jax, vmapped": partial(cases.our_sweep, 512),
            "drsn-jax, Python loop": partial(cases.looped_sweep, 512),
            "PyTorch, compiled, with NumPy": partial(cases.torch_sweep, 512),
        }
    },
    "generation": {
        "Generate 14,700 noisy pulses": {
            "drsn-jax": partial(cases.our_generation, 2100),
            "NumPy": partial(cases.numpy_generation, 2100),
        }
    },
    "denoising": {
        "Denoise 1,024 x 4,096, heuristic rule": _denoising(1024, 4096, "heuristic"),
        "Denoise 1,024 x 4,096, fixed rule": _denoising(1024, 4096, "fixed"),
        "Denoise 1 x 1,000,000": _denoising(1, 10**6, "heuristic"),
        "Denoise 1 x 10,000,000": _denoising(1, 10**7, "heuristic"),
    },
    "commands": {
        "drsn --help": {"command": partial(commands.command, "--help")},
        "drsn classify, 7 pulses": {"command": commands.classify_small_recording},
        "drsn train --config=smoke": {"command": partial(commands.command, "--config=smoke", "--workdir={}")},
    },
    "recordings": {
        "drsn classify, 0.2 GB of cs16 (50 million samples)": {
            "command": partial(commands.classify_large_recording, 0.2, "cs16")
        },
        "drsn classify, 2 GB of cs16 (500 million samples)": {
            "command": partial(commands.classify_large_recording, 2, "cs16")
        },
    },
    "streaming": {"drsn train --data, an epoch on 5 GB of HDF5": {"command": partial(commands.train_on_large_file, 5)}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all)")
    groups = parser.parse_args().groups or list(GROUPS)
    if unknown := set(groups) - GROUPS.keys():
        parser.error(f"no group {min(unknown)}")
    print("| Work | By | Seconds | Against the first | With start-up, s | Peak MB |")
    print("| --- | --- | --: | --: | --: | --: |")
    for title, comparison in (item for group in groups for item in GROUPS[group].items()):
        ours = None
        for name, case in comparison.items():
            first, seconds, megabytes = measure(case, is_command=name == "command")
            ratio = f"{seconds / ours:.1f}x" if ours else ""
            print(
                f"| {'' if ours else title} | {name} | {seconds:.3g} | {ratio} | {first:.1f} | {megabytes:.0f} |",
                flush=True,
            )
            ours = ours or seconds


if __name__ == "__main__":
    main()
