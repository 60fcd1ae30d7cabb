"""A recording's spectrogram, with a labelled box around each pulse."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.io.recording import Recording
from drsn_jax.report.page import Block, Picture, render_page
from drsn_jax.report.pulse_table import pulse_table
from drsn_jax.report.signal_figures import label_frequency, label_time
from drsn_jax.report.style import panels, styled
from drsn_jax.report.tables import Table

MOST_LISTED, MOST_LABELLED, MOST_CHANNELS = 2000, 40, 8

_LABEL_STYLE: dict[str, Any] = {
    "xytext": (0, 5),
    "textcoords": "offset points",
    "ha": "center",
    "color": "white",
    "fontsize": 8,
    "bbox": {"color": "black", "alpha": 0.6, "pad": 1, "linewidth": 0},
}

Decibels = Float[np.ndarray, "channel bin column"]


def recording_page(recording: Recording, image: Decibels, pulses: Sequence[NamedSignal]) -> str:
    counts = collections.Counter(pulse.label for pulse in pulses).most_common()
    table = pulse_table(pulses[:MOST_LISTED])
    if len(pulses) > MOST_LISTED:
        table = table._replace(title=f"The first {table.title}; --csv writes all {len(pulses):,}")
    caption = "Each box spans a signal's duration and the band that holds 95% of its power."
    blocks: list[Block] = [
        Picture(boxed_spectrogram(recording, image, pulses), caption),
        Table("", ["label", "signals"], [[name, str(n)] for name, n in counts]),
        table,
    ]
    return render_page(f"Signals in {recording.name}", [f"Read {recording}.", *blocks])


@styled
def boxed_spectrogram(recording: Recording, image: Decibels, pulses: Sequence[NamedSignal]) -> Figure:
    figure, all_axes = panels(min(len(image), MOST_CHANNELS), columns=1, height=3.4, sharex=True)
    figure.set_figwidth(9)
    file_rate = recording.sample_rate_hz * recording.decimation if recording.sample_rate_hz else 1
    zero = recording.centre_hz - recording.shift * file_rate if recording.sample_rate_hz else 0

    def place(sample: float, cycles: float) -> tuple[float, float]:
        return sample / file_rate, zero + cycles * file_rate

    reach = 0.5 / recording.decimation
    left, bottom = place(recording.first_sample, recording.shift - reach * recording.is_complex)
    right, top = place(recording.in_file(recording.length), recording.shift + reach)
    for channel, (axes, cells) in enumerate(zip(all_axes, image, strict=False), recording.first_channel):
        floor = max(np.quantile(cells, 0.4), cells.max() - 70)
        axes.imshow(cells, origin="lower", aspect="auto", extent=(left, right, bottom, top), cmap="magma", vmin=floor)
        own, boxes = [pulse for pulse in pulses if pulse.channel == channel][:MOST_LISTED], []
        for pulse in own:
            centre, half = pulse.centre_cycles or 0, (pulse.bandwidth_cycles or 0) / 2
            (start, low), (stop, high) = place(pulse.start, centre - half), place(pulse.stop, centre + half)
            boxes.append(Rectangle((start, low), stop - start, high - low))
            if len(own) <= MOST_LABELLED:
                axes.annotate(pulse.label, ((start + stop) / 2, min(high, top - 0.08 * (top - bottom))), **_LABEL_STYLE)
        axes.add_collection(PatchCollection(boxes, facecolor="none", edgecolor="#7fffd4", linewidth=1))
        axes.set(xlim=(left, right), ylim=(bottom, top), title=f"channel {channel}" if len(image) > 1 else "")
        axes.grid(visible=False)
        label_frequency(axes, recording.sample_rate_hz)
    label_time(all_axes[-1], recording.sample_rate_hz)
    return figure
