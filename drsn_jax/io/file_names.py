"""What radio programs say about a recording in its file name. To add a program, add its pattern to `_PATTERNS`."""

import re
from pathlib import Path
from typing import NamedTuple

_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}

# Only a whole name counts, because a number in any other could be anything. Each pattern is that of an I/Q recording:
# the frequency in the name of an audio file is not the centre of its samples.
_PATTERNS = {
    "rtl_433": r".+_(?P<centre>\d+(\.\d+)?M)_(?P<rate>\d+(\.\d+)?k)\.(cu8|cs8|cs16|cf32)",
    "gqrx": r"gqrx_\d{8}_\d{6}_(?P<centre>\d+)_(?P<rate>\d+)_fc\.raw",
    "SDR++": r"baseband_(?P<centre>\d+)Hz_\d\d-\d\d-\d\d_\d\d-\d\d-\d{4}\.wav",
    "SDR#": r"SDRSharp_\d{8}_\d{6}Z?_(?P<centre>\d+k?)Hz_IQ\.wav",
    "KiwiSDR": r"\d{8}T\d{6}Z_(?P<centre>\d+)(_.+)?_iq\.wav",
    "URH": r".+-\d{8}_\d{6}-(?P<centre>\d+(_\d+)?[KMG]?)Hz-(?P<rate>\d+(_\d+)?[KMG]?)Sps(-\w+Hz)?\.complex(\d\d[su])?",
}
_SAMPLE_TYPES = {"gqrx": "cf32"}  # The suffixes of the others say it.


class NameFacts(NamedTuple):
    program: str | None = None
    sample_type: str | None = None
    sample_rate_hz: float | None = None
    centre_frequency_hz: float | None = None


def facts_in_name(path: Path) -> NameFacts:
    """What the name says, if it fits a program's whole pattern."""
    for program, pattern in _PATTERNS.items():
        if found := re.fullmatch(pattern, path.name):
            rate, centre = (_hertz(found.groupdict().get(name)) for name in ("rate", "centre"))
            return NameFacts(program, _SAMPLE_TYPES.get(program), rate or None, centre)
    return NameFacts()


def _hertz(text: str | None) -> float | None:
    """The value of `433.92M`, or of `433_92M` as URH writes it."""
    if text is None:
        return None
    digits = text.rstrip("kKMG")
    return float(f"{digits.replace('_', '.')}e{_PREFIXES[text[len(digits) :].lower()]}")
