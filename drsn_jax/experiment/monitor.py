"""Showing a run as it goes: a progress bar, and TensorBoard scalars."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from drsn_jax.report.terminal import progress_bar
from drsn_jax.training.progress import Progress


@contextlib.contextmanager
def monitored(folders: Sequence[Path], epochs_done: int, epochs: int) -> Iterator[Callable[[Sequence[Progress]], None]]:
    """Yield the function to call after each epoch. The bar shows the mean over the runs."""
    if not folders:
        yield lambda runs: None
        return
    title = folders[0].name + (f" and {len(folders) - 1} more" if len(folders) > 1 else "")
    with contextlib.ExitStack() as stack:
        advance = stack.enter_context(progress_bar(title, epochs, done=epochs_done))
        # Purging hides the epochs that an interrupted run logged after its last checkpoint.
        writers = [
            stack.enter_context(SummaryWriter(str(folder / "tensorboard"), purge_step=epochs_done + 1, flush_secs=10))
            for folder in folders
        ]

        def show(runs: Sequence[Progress]) -> None:
            for writer, run in zip(writers, runs, strict=True):
                for name, value in run.latest._asdict().items():
                    writer.add_scalar(name, value, run.epochs_done)
            loss, accuracy, _, validation, _ = np.mean([run.latest for run in runs], axis=0)
            advance(1, f"loss {loss:.3f}  accuracy {accuracy:.1%}  validation {validation:.1%}")

        yield show
