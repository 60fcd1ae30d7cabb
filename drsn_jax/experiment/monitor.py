"""Showing a run as it goes: a progress bar, and TensorBoard scalars."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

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
        writers = [stack.enter_context(_event_file(folder / "tensorboard", epochs_done + 1)) for folder in folders]

        def show(runs: Sequence[Progress]) -> None:
            for writer, run in zip(writers, runs, strict=True):
                for name, value in run.latest._asdict().items():
                    writer.write_event(Event(wall_time=time.time(), step=run.epochs_done, summary=scalar(name, value)))
                writer.flush()
            loss, accuracy, _, validation, _ = np.mean([run.latest for run in runs], axis=0)
            advance(1, f"loss {loss:.3f}  accuracy {accuracy:.1%}  validation {validation:.1%}")

        yield show


@contextlib.contextmanager
def _event_file(folder: Path, first_epoch: int) -> Iterator[EventsWriter]:
    """Written in this thread. `SummaryWriter` has a queue and a thread, and hangs if Ctrl-C falls between the two."""
    folder.mkdir(exist_ok=True)
    with contextlib.closing(EventsWriter(str(folder.resolve() / "events"))) as writer:
        # This hides the epochs that an interrupted run logged after its last checkpoint.
        writer.write_event(
            Event(wall_time=time.time(), step=first_epoch, session_log=SessionLog(status=SessionLog.START))
        )
        yield writer
