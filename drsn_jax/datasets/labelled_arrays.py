"""Labelled rows in one file of arrays. RadioML 2018 and RadChar are among the layouts that the usual names cover."""

import math
from pathlib import Path

import numpy as np

from drsn_jax.datasets.generated_files import FORMAT_VERSION
from drsn_jax.datasets.labelled import SPLIT_RULES, FileSettings, LabelledSignals, refuse_too_large
from drsn_jax.datasets.labels import as_text, encode_labels
from drsn_jax.datasets.splitting import PART_NAMES, PARTS
from drsn_jax.errors import InputError, look_up
from drsn_jax.io.arrays import ArrayFile
from drsn_jax.io.rows import Rows, as_rows, single_precision

LABEL_NAMES = ("y", "label", "labels", "signal_type", "modulation", "class", "target", "targets")
CLASS_NAMES = ("classes", "class_names", "classnames", "label_names", "mods")
SNR_NAMES = ("snr_db", "snr", "snrs", "signal_to_noise_ratio", "z")
GROUP_NAMES = ("group", "groups")
SPLIT_NAMES = ("split", "splits")


def read_labelled_arrays(source: Path | ArrayFile, settings: FileSettings) -> LabelledSignals:
    settings.refuse_unused("length", "sample_type", reason="a file of arrays has rows already")
    file = source if isinstance(source, ArrayFile) else ArrayFile(source)
    path = file.path
    if (version := file.number(["drsn_format_version"]) or 0) > FORMAT_VERSION:
        raise InputError(f"{path} has data set format {version:g}, from a newer drsn-jax; upgrade it.")
    label_name = file.find(LABEL_NAMES, settings.labels, "`config.files.labels`")
    if label_name is None:
        raise file.ambiguous("which array holds the labels", "`config.files.labels`")
    snr_name = file.find(SNR_NAMES, settings.snr, "`config.files.snr`")
    group_name = file.find(GROUP_NAMES, settings.group, "`config.files.group`")
    named_split = "" if settings.split in SPLIT_RULES else settings.split
    split_name = None if settings.split == "random" else file.find(SPLIT_NAMES, named_split, "`config.files.split`")
    class_name = file.find(CLASS_NAMES)
    names = settings.classes
    if not names and class_name and class_name != label_name:
        refuse_too_large(file.arrays[class_name].size)
        names = as_text(file.arrays[class_name].whole(), "class names").tolist()
    classes, labels = encode_labels(file.arrays[label_name], names)

    flat = [name for name, array in file.arrays.items() if len(array.shape) < 2]
    signal_name = file.signal_name(settings.variable, besides=[label_name, snr_name, group_name, split_name, *flat])
    signals = file.arrays[signal_name]
    if len(signals.shape) < 2 or len(labels) not in (signals.shape[0], signals.shape[-1]):
        raise InputError(
            f"{path} has {len(labels)} labels for {signal_name} of shape {list(signals.shape)}; "
            "give one label for each row, or name other arrays with `config.files.variable` and `config.files.labels`."
        )
    row_axis = 0 if signals.shape[0] == len(labels) else len(signals.shape) - 1  # MATLAB users often put rows last.
    is_paired = len(signals.shape) > 2 and signals.dtype.kind != "c" and 2 in np.delete(signals.shape, row_axis)
    refuse_too_large(len(labels), signals.size // len(labels) // (1 + is_paired))
    rate = settings.sample_rate_hz or file.sample_rate_hz(signal_name)
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"{path} cannot have a rate of {rate} Hz; pass `config.files.sample_rate_hz`.")

    def read(start: int, stop: int) -> Rows:
        block = signals[(*[slice(None)] * row_axis, slice(start, stop))]
        return as_rows(np.moveaxis(block, row_axis, 0), first_row=start)

    def per_row(name: str, flag: str, kinds: str) -> np.ndarray:
        array = file.arrays[name]
        if array.size not in (1, len(labels)) or array.dtype.kind not in kinds:
            raise file.ambiguous(f"what {name} is, which does not fit the {len(labels)} rows", flag)
        values = as_text(array.whole(), "groups") if array.dtype.hasobject else array.whole().ravel()
        return np.broadcast_to(values, len(labels))

    # Where the label changes, so does the recording. The rows that `drsn generate` writes are all independent.
    runs_of_one_label = None if group_name or version else np.cumsum(np.diff(labels, prepend=labels[0]) != 0)
    return LabelledSignals(
        read,
        classes,
        labels,
        snr_db=single_precision(per_row(snr_name, "`config.files.snr`", "iuf"))
        if snr_name
        else np.full(len(labels), np.nan),
        groups=per_row(group_name, "`config.files.group`", "iufbSUO") if group_name else None,
        sample_rate_hz=rate,
        sources=runs_of_one_label,
        parts=_parts(per_row(split_name, "`config.files.split`", "iufSUO")) if split_name else None,
    )


def _parts(marks: np.ndarray) -> np.ndarray:
    """From the parts' names, or from their numbers."""
    distinct, index = np.unique(marks, return_inverse=True)
    known = PART_NAMES | {text: part for part in PARTS for text in (f"{part}", f"{part:.1f}")}
    return np.array([look_up(known, name.lower(), "part of a split") for name in as_text(distinct, "parts").tolist()])[
        index
    ]
