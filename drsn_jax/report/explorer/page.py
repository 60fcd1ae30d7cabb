"""Filling the page's template with a recording's spectrogram, signals and emitters, and with plotly.js."""

import base64
import collections
import html
import importlib.resources
import io
import json
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

from drsn_jax.analysis.emitters.emitter import Emitter
from drsn_jax.analysis.fitting.fit import Evidence
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.report.overview import Overview, emitter_colour
from drsn_jax.report.signal_tables import busiest_first, emitter_table, signal_table

MAX_SIGNALS, MAX_WITH_EVIDENCE = 100_000, 10_000

_GREY_LEVELS = 32  # More would only store the noise more exactly.
_LISTED_CLASSES, _LEAST_LISTED = 4, 0.001
_WHITE = 255
_QUICK_COMPRESSION = 3
_CONSTELLATION_POINTS = 256


def explorer_page(overview: Overview, signals: Sequence[NamedSignal], emitters: Sequence[Emitter]) -> str:
    """The whole page as HTML. Users' text goes into it only escaped, or as JSON that the script shows as text."""
    recording, shown, emitters = overview.recording, signals[:MAX_SIGNALS], busiest_first(emitters)
    with_evidence = _fairly_chosen(shown, MAX_WITH_EVIDENCE)
    data = {
        "rate": recording.file_rate_hz,
        "extent": overview.extent,
        "images": {recording.first_channel + at: _png(image) for at, image in enumerate(overview.brightness())},
        "emitterTable": emitter_table(emitters)._asdict(),
        "signalTable": signal_table(shown)._asdict(),
        "emitters": [
            {
                "number": emitter.emitter,
                "label": emitter.label,
                "channel": emitter.channel,
                "colour": emitter_colour(emitter.emitter),
                "intervals": emitter.intervals or list(filter(None, [emitter.repetition_interval])),
            }
            for emitter in emitters
        ],
        "signals": [_signal(overview, signal, at in with_evidence) for at, signal in enumerate(shown)],
    }
    note = f" The page holds the first {len(shown):,} of {len(signals):,} signals." * (len(shown) < len(signals))
    own = importlib.resources.files(__package__)
    return string.Template((own / "page.html").read_text("utf-8")).substitute(
        title=_escaped(f"Signals in {recording.name}"),
        reading=_escaped(f"Read {recording}.{note}"),
        style=(own / "page.css").read_text("utf-8"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        plotly=(importlib.resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        script="".join((own / name).read_text("utf-8") for name in ("evidence.js", "page.js")),
    )


def _escaped(text: str) -> str:
    return html.escape(text.encode(errors="backslashreplace").decode())  # A file name's bytes need not be UTF-8.


def _fairly_chosen(signals: Sequence[NamedSignal], count: int) -> set[int]:
    """The places of each emitter's first signals, so that a busy emitter does not use up a rare one's share."""
    seen: collections.Counter[int | None] = collections.Counter()
    ranks = []
    for signal in signals:
        ranks.append(seen[signal.emitter])
        seen[signal.emitter] += 1
    return set(np.argsort(ranks, kind="stable")[:count].tolist())


def _signal(overview: Overview, signal: NamedSignal, with_evidence: bool) -> dict[str, Any]:
    likeliest = sorted(signal.probabilities.items(), key=lambda pair: -pair[1])[:_LISTED_CLASSES]
    return {
        "emitter": signal.emitter,
        "label": signal.label,
        "box": overview.box(signal),
        "snr": round(signal.snr_db or 0, 1),
        "classes": [(name, round(probability, 3)) for name, probability in likeliest if probability >= _LEAST_LISTED],
        "evidence": _evidence(signal.evidence) if with_evidence and signal.evidence else None,
    }


def _evidence(evidence: Evidence) -> dict[str, Any]:
    points = np.zeros(0, np.complex64) if evidence.points is None else evidence.points[:_CONSTELLATION_POINTS]
    # The zero of frequency is wherever the signal was cut out, which would mean nothing to a reader.
    zero = np.mean(evidence.measured) if evidence.quantity == "frequency" else 0
    fitted = None if evidence.fitted is None else evidence.fitted - zero
    curves = {"i": points.real, "q": points.imag, "measured": evidence.measured - zero, "fitted": fitted}
    packed = {name: _packed(values) for name, values in curves.items() if values is not None and len(values)}
    return {"quantity": evidence.quantity, "step": float(evidence.step), **packed}


def _packed(values: Float[np.ndarray, " point"]) -> tuple[float, float, str]:
    """The lowest value, the size of a step, and a byte for each value: as fine as a small plot can show."""
    values = np.nan_to_num(values)
    low, step = float(values.min()), float(np.ptp(values)) / np.iinfo(np.uint8).max or 1.0
    return low, step, base64.b64encode(np.round((values - low) / step).astype(np.uint8).tobytes()).decode()


def _png(brightness: Float[np.ndarray, "bin column"]) -> str:
    buffer, pixels = io.BytesIO(), np.round(brightness[::-1] * (_GREY_LEVELS - 1)) * (_WHITE / (_GREY_LEVELS - 1))
    Image.fromarray(pixels.astype(np.uint8)).convert("P").save(buffer, "png", compress_level=_QUICK_COMPRESSION)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
