"""A recording's spectrogram as a still figure, with a box around each signal in its emitter's colour."""

from collections.abc import Sequence
from typing import Any

from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from drsn_jax.analysis.emitters.emitter import Emitter
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.report.overview import Overview, emitter_colour
from drsn_jax.report.signal_figures import label_frequency, label_time
from drsn_jax.report.signal_tables import busiest_first, counted
from drsn_jax.report.style import panels, styled

_COLUMNS = 1200
_WIDTH_INCHES, _HEIGHT_INCHES, _CHANNEL_HEIGHT_INCHES = 10, 4.2, 3
_LABEL_ROOM = 0.08  # Of the frequency axis, which a label needs below the top.
_MAX_LABELLED, _MAX_IN_LEGEND, _MAX_NAME_LENGTH = 24, 12, 24
_LABEL_STYLE: dict[str, Any] = {
    "xytext": (0, 5),
    "textcoords": "offset points",
    "ha": "center",
    "color": "white",
    "fontsize": 8,
    "bbox": {"color": "black", "alpha": 0.6, "pad": 1, "linewidth": 0},
}


@styled
def boxed_spectrogram(overview: Overview, signals: Sequence[NamedSignal], emitters: Sequence[Emitter]) -> Figure:
    """Draw a panel for each channel. A few signals are labelled in place; many get a legend of the busiest emitters."""
    recording, images, extent = overview.recording, overview.brightness(_COLUMNS), overview.extent
    height = _HEIGHT_INCHES if len(images) == 1 else _CHANNEL_HEIGHT_INCHES
    figure, all_axes = panels(len(images), columns=1, height=height, sharex=True)
    figure.set_figwidth(_WIDTH_INCHES)
    for channel, (axes, image) in enumerate(zip(all_axes, images, strict=True), recording.first_channel):
        axes.imshow(image, origin="lower", aspect="auto", extent=extent, cmap="gray", vmin=0, vmax=1)
        own = [signal for signal in signals if signal.channel == channel]
        boxes = [overview.box(signal) for signal in own]
        corners = [[(start, low), (stop, low), (stop, high), (start, high)] for start, stop, low, high in boxes]
        colours = [emitter_colour(signal.emitter or 0) for signal in own]
        axes.add_collection(PolyCollection(corners, facecolor="none", edgecolor=colours, linewidth=1))
        highest = extent.high - _LABEL_ROOM * (extent.high - extent.low)
        for signal, box in zip(own, boxes, strict=True) if len(signals) <= _MAX_LABELLED else ():
            axes.annotate(_short(signal.label), ((box.start + box.stop) / 2, min(box.high, highest)), **_LABEL_STYLE)
        axes.set(xlim=extent[:2], ylim=extent[2:], title=f"channel {channel}" if len(images) > 1 else "")
        axes.grid(visible=False)
        label_frequency(axes, recording.sample_rate_hz)
    label_time(all_axes[-1], recording.sample_rate_hz)
    if len(signals) > _MAX_LABELLED:
        busiest = busiest_first(emitters)[:_MAX_IN_LEGEND]
        handles = [_legend_entry(emitter) for emitter in sorted(busiest, key=lambda emitter: emitter.emitter)]
        title = counted(len(emitters), "emitter") + ", the busiest:" * (len(busiest) < len(emitters))
        figure.legend(handles=handles, title=title, alignment="left", loc="outside right upper")
    return figure


def _legend_entry(emitter: Emitter) -> Patch:
    details = [f"{emitter.emitter}  {_short(emitter.label)}", *[emitter.pattern] * (emitter.pattern != "irregular")]
    label = ", ".join([*details, *["hops"] * emitter.hops]) + f" ({emitter.count:,})"
    return Patch(color=emitter_colour(emitter.emitter), label=label)


def _short(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}..."
