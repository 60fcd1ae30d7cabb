"""Time every feature beside its peers: `python -m benchmarks.speed [GROUP ...]`. On a GPU, name the group `gpu`.

The peers install with `pip install -r benchmarks/requirements.txt`. Run nothing else meanwhile.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks import cases, commands
from benchmarks.measure import measure

Cases = dict[str, Callable[[], cases.Work]]


def _at_sizes(title: str, sizes: Sequence[int], cases_at: Callable[[int], Cases]) -> dict[str, Cases]:
    return {title.format(size): cases_at(size) for size in sizes}


def _denoising(count: int, length: int, rule: str | None = None) -> Cases:
    return {
        "Python": partial(cases.our_denoising, count, length, rule),
        "PyWavelets and NumPy": partial(cases.pywavelets_denoising, count, length, rule),
    }


def _prediction(count: int) -> Cases:
    return {
        "Python": partial(cases.our_prediction, count),
        "PyTorch, compiled": partial(cases.torch_prediction, count),
        "Keras, XLA": partial(cases.keras_prediction, count),
        "ONNX Runtime": partial(cases.onnx_prediction, count),
    }


def _steps(network: str) -> Cases:
    return {
        "Python": partial(cases.our_steps, network),
        "PyTorch, eager": partial(cases.torch_steps, network, compiled=False),
        "PyTorch, compiled": partial(cases.torch_steps, network, compiled=True),
    }


def _sweep(pulses: int) -> Cases:
    return {
        "Python, vmapped": partial(cases.our_sweep, pulses // 49),
        "Python, in a loop": partial(cases.looped_sweep, pulses // 49),
        "PyTorch, compiled, with NumPy": partial(cases.torch_sweep, pulses // 49),
    }


def _generation(pulses: int) -> Cases:
    return {"Python": partial(cases.our_generation, pulses // 7), "NumPy": partial(cases.numpy_generation, pulses // 7)}


def _reading(case: Callable[..., cases.Work]) -> Callable[[int], Cases]:
    return lambda size: {"Python": partial(case, size, ours=True), "NumPy": partial(case, size, ours=False)}


def _command(*arguments: object) -> Cases:
    return {"command": partial(commands.command, *arguments)}


def _on_pulses(*arguments: str) -> Callable[[int], Cases]:
    return lambda pulses: {"command": partial(commands.on_data_set, pulses // 49, *arguments)}


_EPOCH = "An epoch of the paper's DRSN, with validation"
_FILE_SIZES = (1960, 19_600)

# In each comparison, the first case is the one that the others are measured against.
GROUPS: dict[str, dict[str, Cases]] = {
    "training": {
        _EPOCH: {
            "as the command runs it": partial(cases.our_epoch, "gaussian:paper"),
            "Python": partial(cases.our_epoch, "gaussian:paper", as_command=False),
            "PyTorch, eager, 1 thread": partial(cases.torch_epoch, compiled=False, threads=1),
            "PyTorch, eager": partial(cases.torch_epoch, compiled=False),
            "PyTorch, compiled": partial(cases.torch_epoch, compiled=True),
            "Keras": partial(cases.keras_epoch, xla=False),
            "Keras, XLA": partial(cases.keras_epoch, xla=True),
            "the arithmetic alone": cases.epoch_arithmetic,
        },
        "The same for each of two seeds": {
            "one on each core": partial(cases.our_epoch, "gaussian:paper", runs=2, devices=2),
            "vmap": partial(cases.our_epoch, "gaussian:paper", runs=2),
        },
    },
    "networks": {
        "10 steps of 128, the wavelet paper's CNN": _steps("cnn"),
        "10 steps of 128, radar7's network": _steps("filter_bank"),
        "10 steps of 128, general's network": _steps("views"),
    },
    "prediction": _at_sizes("Predict {:,}, the paper's DRSN", (1, 2560, 25_600), _prediction)
    | _at_sizes("Predict {:,}, radar7", (1, 25_600), lambda n: {"Python": partial(cases.our_prediction, n, "radar7")})
    | _at_sizes(
        "Predict {:,}, general", (1, 128, 1280), lambda n: {"Python": partial(cases.our_prediction, n, "general")}
    ),
    "sweep": _at_sizes("Sweep 7 SNRs, {:,} pulses", (25_088, 250_880), _sweep),
    "generation": _at_sizes("Generate {:,} noisy pulses", (1470, 14_700, 147_000), _generation),
    "denoising": _at_sizes("Denoise {:,} x 4,096", (1024, 10_240), lambda count: _denoising(count, 4096))
    | _at_sizes("Denoise 1 x {:,}", (10**6, 10**7, 10**8), lambda length: _denoising(1, length))
    | {
        "The paper's denoising, 10,240 x 4,096": _denoising(10_240, 4096, "heuristic"),
        "The paper's denoising, 1 x 10,000,000": _denoising(1, 10**7, "heuristic"),
    },
    "reading": _at_sizes("Read {:,} samples of cs16", (10**7, 10**8), _reading(commands.raw_reading))
    | _at_sizes("Read {:,} rows of CSV", (10**5, 10**6), _reading(commands.text_reading))
    | _at_sizes("Detect in {:,} samples", (10**7, 10**8), lambda n: {"Python": partial(commands.detection, n)}),
    "commands": {
        "drsn --help": _command("--help"),
        "drsn classify, a recording of 7 pulses": {"command": commands.classify_small_recording},
        **_at_sizes(
            "drsn classify, {:,} samples",
            (5 * 10**7, 5 * 10**8),
            lambda n: {"command": partial(commands.classify_capture, n)},
        ),
        **_at_sizes(
            "drsn classify --pulses, {:,} by radar7", _FILE_SIZES, _on_pulses("classify", "--pulses", "--model=radar7")
        ),
        **_at_sizes("drsn denoise, {:,} pulses", _FILE_SIZES, _on_pulses("denoise", "{}.npz", "--variable=x")),
        **_at_sizes(
            "drsn generate, {:,} pulses", _FILE_SIZES, lambda n: _command("generate", "{}.npz", "--count", n // 49)
        ),
        **_at_sizes(
            "drsn sweep radar7, {:,} pulses",
            _FILE_SIZES,
            lambda n: _command("sweep", "radar7", "--noise=gaussian", "--count", n // 49),
        ),
        "drsn export radar7": _command("export", "radar7", "{}.stablehlo"),
        "drsn train --config=smoke": _command("--config=smoke", "--workdir={}"),
    },
    "streaming": {"drsn train --data, an epoch on 5 GB of HDF5": {"command": partial(commands.train_on_large_file, 5)}},
    "gpu": {
        _EPOCH: {
            "Python": partial(cases.our_epoch, "gaussian:paper", as_command=False),
            "PyTorch, eager": partial(cases.torch_epoch, compiled=False),
            "PyTorch, compiled, CUDA graphs": partial(cases.torch_epoch, compiled=True),
        },
        "drsn train, four noises by eight seeds": _command(
            "--config=gaussian", "--noises=gaussian,laplacian,poisson,cauchy", "--seeds=8", "--workdir={}"
        ),
        "Predict 262,144, the paper's DRSN": {
            "Python": partial(cases.our_prediction, 2**18),
            "PyTorch, compiled": partial(cases.torch_prediction, 2**18, 2**13),
        },
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all but gpu)")
    groups = parser.parse_args().groups or [group for group in GROUPS if group != "gpu"]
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
