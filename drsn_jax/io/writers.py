"""Writing samples, in the format that a name's suffix asks for."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from drsn_jax.errors import InputError, look_up
from drsn_jax.io.outputs import written_whole
from drsn_jax.io.recording import Recording
from drsn_jax.io.sigmf_files import float_metadata, write_sigmf

_MOST_WAV_CHANNELS = 1024


def writer_for(path: Path) -> Callable[[Path, Recording], None]:
    writers = {".npy": _npy, ".npz": _npz, ".csv": _csv, ".wav": _wav, ".cf32": _cf32, ".sigmf-meta": _sigmf}
    return look_up(writers, path.suffix.lower(), "output format")


def files_of(path: Path) -> list[Path]:
    return [path, path.with_suffix(".sigmf-data")] if path.suffix.lower() == ".sigmf-meta" else [path]


def _columns(block: np.ndarray) -> np.ndarray:
    """`[time, channel]` in real numbers, with I and Q side by side."""
    return np.ascontiguousarray(block.T).view(np.float32)


def _squeezed(recording: Recording) -> np.ndarray:
    return recording.samples[0] if recording.channels == 1 else recording.samples


def write_array(path: Path, array: np.ndarray) -> None:
    with written_whole(path) as draft, draft.open("wb") as file:
        # Given a real file, NumPy writes through C and misses a disk that fills on the last block.
        np.save(SimpleNamespace(write=file.write), array)


def _npy(path: Path, recording: Recording) -> None:
    write_array(path, _squeezed(recording))


def _npz(path: Path, recording: Recording) -> None:
    facts = {"sample_rate_hz": recording.sample_rate_hz, "centre_frequency_hz": recording.centre_frequency_hz}
    with written_whole(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            x=_squeezed(recording),
            allow_pickle=False,
            **{name: value for name, value in facts.items() if value is not None},
        )


def _csv(path: Path, recording: Recording) -> None:
    parts = ("I", "Q") if recording.is_complex else ("channel",)
    names = ["time (s)" if recording.sample_rate_hz else "index"]
    names += [f"{part} {channel}" for channel in range(recording.channels) for part in parts]
    columns = np.column_stack(
        [np.arange(recording.length) / (recording.sample_rate_hz or 1), _columns(recording.samples)]
    )
    with written_whole(path) as draft:
        np.savetxt(draft, columns, ["%.14g"] + ["%.9g"] * (len(names) - 1), ",", header=",".join(names), comments="")


def _wav(path: Path, recording: Recording) -> None:
    import soundfile

    rate = recording.sample_rate_hz or 0
    if not 1 <= rate < 2**29 or rate % 1:
        raise InputError(f"WAV cannot hold a rate of {recording.sample_rate_hz} Hz; write .sigmf-meta or .npy instead.")
    width = recording.channels * (1 + recording.is_complex)
    if width > _MOST_WAV_CHANNELS:
        raise InputError(f"WAV cannot hold {width} channels; write .sigmf-meta or .npy instead.")
    kind = "WAV" if 4 * width * recording.length < 2**32 - 2**10 else "RF64"
    with written_whole(path) as draft:
        try:
            with soundfile.SoundFile(draft, "w", int(rate), width, "FLOAT", format=kind) as file:
                for block in recording.blocks():
                    file.write(_columns(block))
        except (soundfile.LibsndfileError, AssertionError) as error:  # How soundfile reports a short write.
            raise OSError("the disk is full, or failed") from error


def _cf32(path: Path, recording: Recording) -> None:
    if not recording.is_complex or recording.channels > 1:
        raise InputError("A .cf32 file holds one complex channel; write .sigmf-meta or .npy instead.")
    with written_whole(path) as draft, draft.open("wb") as file:
        file.writelines(block.astype("<c8").tobytes() for block in recording.blocks())


def _sigmf(path: Path, recording: Recording) -> None:
    metadata = float_metadata(recording)
    for start, stop, label, band_cycles in recording.annotations:
        fields = {"core:sample_start": start, "core:sample_count": stop - start, "core:label": label}
        if band_cycles and recording.sample_rate_hz:
            lower, upper = (recording.centre_hz + edge * recording.sample_rate_hz for edge in band_cycles)
            fields |= {"core:freq_lower_edge": lower, "core:freq_upper_edge": upper}
        metadata["annotations"].append(fields)
    write_sigmf(path, metadata, recording.blocks())
