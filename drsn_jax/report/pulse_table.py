"""A table of named pulses."""

import math
from collections.abc import Sequence

from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.report.tables import Table, percent

_PREFIXES = dict(zip(range(-4, 5), ["p", "n", "u", "m", "", "k", "M", "G", "T"], strict=True))


def with_prefix(value: float | None, unit: str, digits: int = 4) -> str:
    if value is None:
        return ""
    power = min(max(math.floor(math.log10(abs(value)) / 3), -4), 4) if value else 0
    return f"{value / 1000**power:.{digits}g} {_PREFIXES[power]}{unit}"


def pulse_table(pulses: Sequence[NamedSignal]) -> Table:
    """In seconds and hertz where the rate is known, and in samples and cycles per sample where it is not."""
    title = f"{len(pulses):,} signal{'s' * (len(pulses) != 1)}"
    if pulses and pulses[0].snr_db is None:
        rows = [[str(pulse.channel), pulse.label, percent(pulse.confidence)] for pulse in pulses]
        return Table(title, ["row", "label", "confidence, %"], rows)
    if pulses and pulses[0].start_s is None:
        title += ", in samples and cycles per sample"
    header = [
        "label",
        "confidence, %",
        "channel",
        "start",
        "duration",
        "centre",
        "bandwidth",
        "SNR, dB",
        "repeats every",
    ]
    rows = [[pulse.label, percent(pulse.confidence), str(pulse.channel), *_measurements(pulse)] for pulse in pulses]
    return Table(title, header, rows)


def _measurements(pulse: NamedSignal) -> list[str]:
    snr = f"{pulse.snr_db:.1f}"
    if pulse.start_s is None:
        interval = "" if pulse.repetition_interval is None else f"{pulse.repetition_interval:.1f}"
        band = f"{pulse.centre_cycles:.4f}", f"{pulse.bandwidth_cycles:.4f}"
        return [str(pulse.start), str(pulse.stop - pulse.start), *band, snr, interval]
    times = with_prefix(pulse.start_s, "s", 6), with_prefix(pulse.duration_s, "s", 3)
    # Enough digits to place the centre within its own band.
    digits = 3 + int(math.log10(1 + abs(pulse.centre_frequency_hz or 0) / (pulse.bandwidth_hz or 1)))
    band = with_prefix(pulse.centre_frequency_hz, "Hz", digits), with_prefix(pulse.bandwidth_hz, "Hz", 3)
    return [*times, *band, snr, with_prefix(pulse.repetition_interval_s, "s", 5)]
