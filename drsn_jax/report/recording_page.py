"""A recording's spectrogram, with a labelled box around each pulse."""

import collections
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from drsn_jax.files.recording import Recording
from drsn_jax.recordings.pulse import Pulse
from drsn_jax.report.page import Block, Picture, render_page
from drsn_jax.report.pulse_table import pulse_table
from drsn_jax.report.signal_figures import label_frequency, label_time
from drsn_jax.report.style import panels, styled
from drsn_jax.report.tables import Table

MOST_LISTED, MOST_LABELLED, MOST_CHANNELS = 2000, 40, 8

Decibels = Float[np.ndarray, "channel bin column"]


def recording_page(recording: Recording, image: Decibels, pulses: Sequence[Pulse]) -> str:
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
def boxed_spectrogram(recording: Recording, image: Decibels, pulses: Sequence[Pulse]) -> Figure:
    figure, all_axes = panels(min(len(image), MOST_CHANNELS), columns=1, height=3.4, sharex=True)
    figure.set_figwidth(9)
    rate = recording.sample_rate_hz or 1
    file_rate = rate * recording.decimation if recording.sample_rate_hz else 1
    times = recording.first_sample / file_rate, recording.in_file(recording.length) / file_rate
    band = recording.centre_hz - rate / 2 * recording.is_complex, recording.centre_hz + rate / 2
    for channel, (axes, cells) in enumerate(zip(all_axes, image, strict=False), recording.first_channel):
        floor = max(np.quantile(cells, 0.4), cells.max() - 70)
        axes.imshow(cells, origin="lower", aspect="auto", extent=(*times, *band), cmap="magma", vmin=floor)
        own, boxes = [pulse for pulse in pulses if pulse.channel == channel][:MOST_LISTED], []
        for pulse in own:
            centre, width = (
                recording.centre_hz + rate * (pulse.centre_cycles or 0),
                rate * (pulse.bandwidth_cycles or 0),
            )
            boxes.append(
                Rectangle((pulse.start / file_rate, centre - width / 2), (pulse.stop - pulse.start) / file_rate, width)
            )
            if len(own) <= MOST_LABELLED:
                place = (
                    (pulse.start + pulse.stop) / 2 / file_rate,
                    min(centre + width / 2, band[1] - 0.08 * (band[1] - band[0])),
                )
                backing = {"color": "black", "alpha": 0.6, "pad": 1, "linewidth": 0}
                axes.annotate(
                    pulse.label,
                    place,
                    (0, 4),
                    textcoords="offset points",
                    ha="center",
                    color="white",
                    fontsize=8,
                    bbox=backing,
                    clip_on=True,
                )
        axes.add_collection(PatchCollection(boxes, facecolor="none", edgecolor="#7fffd4", linewidth=1))
        axes.set(xlim=times, ylim=band, title=f"channel {channel}" if len(image) > 1 else "")
        axes.grid(visible=False)
        label_frequency(axes, recording.sample_rate_hz)
    label_time(all_axes[-1], recording.sample_rate_hz)
    return figure
