"""Tables of named signals and of their emitters: in seconds and hertz if the rate is known, else per sample."""

import math
from collections.abc import Sequence

from drsn_jax.analysis.emitters.emitter import Emitter
from drsn_jax.analysis.named_signal import NamedSignal
from drsn_jax.report.tables import Table, percent

# The least width of each column. Rows that are printed as they come cannot wait to see the widest.
LIVE_COLUMNS = {
    **{"label": 12, "confidence, %": 0, "emitter": 0, "start": 12, "duration": 9, "centre": 13, "bandwidth": 9},
    **{"SNR, dB": 0, "repeats every": 0, "explained, %": 0, "parameters": 0},
}

_MANY_SIGNALS, _MAX_EMITTERS_LISTED = 30, 40
_SIGNALS_AFTER_EMITTERS = 10
# Significant digits. A start must tell neighbours apart in a long capture, and an interval is a mean of many.
_START_DIGITS, _INTERVAL_DIGITS, _RATE_DIGITS, _DIGITS = 7, 5, 4, 3
_PREFIXES = {-4: "p", -3: "n", -2: "u", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}  # By power of 1,000.


def with_prefix(value: float, unit: str, digits: int = _RATE_DIGITS) -> str:
    """The value with an SI prefix, such as `433.9 MHz`."""
    value = float(f"{value:.{digits}g}")  # Rounded first, so that 999.96 becomes 1 k.
    power = min(max(math.floor(math.log10(abs(value)) / 3), min(_PREFIXES)), max(_PREFIXES)) if value else 0
    return f"{value / 1000**power:.{digits}g} {_PREFIXES[power]}{unit}"


def counted(count: int, noun: str) -> str:
    """Such as `1 signal` or `1,200 signals`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def terminal_tables(signals: Sequence[NamedSignal], emitters: Sequence[Emitter], by: str | None) -> list[Table]:
    """Unless `by` chooses, many signals are summed up by their emitters, and only the first few are listed."""
    if by == "emitter":
        return [emitter_table(emitters)]
    if by == "signal" or len(signals) <= _MANY_SIGNALS or not emitters:
        return [signal_table(signals)]
    first = f"The first {_SIGNALS_AFTER_EMITTERS} of {len(signals):,} signals (--by signal lists all)"
    return [emitter_summary(emitters), signal_table(signals[:_SIGNALS_AFTER_EMITTERS], first)]


def busiest_first(emitters: Sequence[Emitter]) -> list[Emitter]:
    return sorted(emitters, key=lambda emitter: -emitter.count)


def emitter_summary(emitters: Sequence[Emitter]) -> Table:
    """The busiest emitters, as many as fit on a screen."""
    listed = busiest_first(emitters)[:_MAX_EMITTERS_LISTED]
    title = f"The {len(listed)} busiest of {len(emitters):,} emitters (--by emitter lists all)"
    return emitter_table(listed, title if len(listed) < len(emitters) else None)


def signal_table(signals: Sequence[NamedSignal], title: str | None = None) -> Table:
    """A row for each signal. Cut pulses, which have no measurements, get their row's number instead."""
    title = title or counted(len(signals), "signal")
    if signals and signals[0].snr_db is None:
        rows = [{"row": str(signal.channel), **_name(signal), **_fitted(signal)} for signal in signals]
        return _table(title, rows)
    return _table(title + _units(signals), [signal_cells(signal) for signal in signals])


def emitter_table(emitters: Sequence[Emitter], title: str | None = None) -> Table:
    title = title or f"{counted(len(emitters), 'emitter')}, {counted(sum(each.count for each in emitters), 'signal')}"
    return _table(title + _units(emitters), [_emitter_cells(emitter) for emitter in emitters])


def signal_cells(signal: NamedSignal) -> dict[str, str]:
    """A signal's row, by heading."""
    return {
        **_name(signal),
        "emitter": str(signal.emitter or ""),
        "channel": str(signal.channel),
        "start": _time(signal.start, signal.start_s, _START_DIGITS),
        "duration": _time(signal.stop - signal.start, signal.duration_s),
        **_band(signal),
        "repeats every": _time(signal.repetition_interval, signal.repetition_interval_s, _INTERVAL_DIGITS),
        **_fitted(signal),
    }


def _emitter_cells(emitter: Emitter) -> dict[str, str]:
    levels = emitter.intervals or ()
    in_seconds = emitter.intervals_s or [None] * len(levels)
    stagger = " / ".join(_time(*level, _RATE_DIGITS) for level in zip(levels, in_seconds, strict=True))
    return {
        "emitter": str(emitter.emitter),
        **_name(emitter),
        "signals": f"{emitter.count:,}",
        "channel": str(emitter.channel),
        "duration": _time(emitter.duration, emitter.duration_s),
        **_band(emitter),
        **({"centre": "hops"} if emitter.hops else {}),
        "pattern": emitter.pattern if emitter.count > 1 else "",
        "repeats every": _time(emitter.repetition_interval, emitter.repetition_interval_s, _INTERVAL_DIGITS),
        **_fitted(emitter, stagger),
    }


def _table(title: str, rows: Sequence[dict[str, str]]) -> Table:
    """Leave out the columns that say nothing: the empty ones, and the channel if it is always the first."""
    silent = {"channel": "0"}
    header = [name for name in (rows[0] if rows else ()) if any(row[name] != silent.get(name, "") for row in rows)]
    return Table(title, header, [[row[name] for name in header] for row in rows])


def _units(rows: Sequence[NamedSignal] | Sequence[Emitter]) -> str:
    return ", in samples and cycles per sample" if rows and rows[0].start_s is None else ""


def _name(row: NamedSignal | Emitter) -> dict[str, str]:
    return {"label": row.label, "confidence, %": percent(row.confidence)}


def _band(row: NamedSignal | Emitter) -> dict[str, str]:
    # Enough digits to place the centre within its own band.
    digits = _DIGITS + int(math.log10(1 + abs(row.centre_frequency_hz or 0) / (row.bandwidth_hz or 1)))
    return {
        "centre": _frequency(row.centre_cycles, row.centre_frequency_hz, "Hz", digits),
        "bandwidth": _frequency(row.bandwidth_cycles, row.bandwidth_hz, "Hz"),
        "SNR, dB": f"{row.snr_db:.1f}",
    }


def _fitted(row: NamedSignal | Emitter, stagger: str = "") -> dict[str, str]:
    symbol_rate = _frequency(row.symbol_rate_cycles, row.symbol_rate_hz, "Bd", _RATE_DIGITS)
    parameters = {
        "{}" if row.symbol_rate_hz else "{} symbols": symbol_rate,
        "tones {} apart": _frequency(row.tone_spacing_cycles, row.tone_spacing_hz, "Hz"),
        "sweep {}": _frequency(row.chirp_rate_cycles, row.chirp_rate_hz_per_s, "Hz/s"),
        "{} chips": str(row.chips or ""),
        "stagger {}": stagger,
    }
    return {
        "explained, %": "" if row.explained is None else percent(row.explained, 0),
        "parameters": ", ".join(wording.format(value) for wording, value in parameters.items() if value),
    }


def _time(samples: float | None, seconds: float | None, digits: int = _DIGITS) -> str:
    if seconds is not None:
        return with_prefix(seconds, "s", digits)
    return "" if samples is None else f"{samples:.1f}".removesuffix(".0")


def _frequency(cycles: float | None, hertz: float | None, unit: str, digits: int = _DIGITS) -> str:
    if hertz is not None:
        return with_prefix(hertz, unit, digits)
    return "" if cycles is None else f"{cycles:.{digits}g}"
