"""SDRangel's `.sdriq`: a header of 32 bytes, then I/Q."""

import struct
import zlib
from pathlib import Path

import numpy as np

from drsn_jax.errors import InputError
from drsn_jax.io.interleaved import Encoding, InterleavedFile
from drsn_jax.io.recording import Hints, Recording

# The rate, the centre frequency, the time since 1970, the bits of a number, filler, and the CRC-32 of all those.
_HEADER = struct.Struct("<IQQI4xI")
_CRC_BYTES = 4
# Some versions count seconds and some milliseconds. Only one reading falls in these years, 2001 to 2286.
_LIKELY_MS = range(10**12, 10**13)
_ENCODINGS = {16: Encoding(np.dtype("<i2"), is_complex=True), 24: Encoding(np.dtype("<i4"), is_complex=True, bits=24)}


def read_sdriq(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    rate, centre, ticks, bits, crc = _HEADER.unpack(header)
    if crc != zlib.crc32(header[:-_CRC_BYTES]) or bits not in _ENCODINGS:
        raise InputError(f"The header of {path} is damaged, or not SDRangel's; repair it with its rescuesdriq tool.")
    times = [np.datetime64(ms, "ms") for ms in (ticks, 1000 * ticks) if ms in _LIKELY_MS]
    captures = [{"core:sample_start": 0, "core:datetime": f"{time}Z"} for time in times]
    return InterleavedFile(path, _ENCODINGS[bits], [range(_HEADER.size, path.stat().st_size)]).recording(
        path,
        f"SDRangel I/Q of {bits} bits",
        sample_rate_hz=float(rate) or None,
        centre_frequency_hz=float(centre),
        sigmf={"global": {}, "captures": captures, "annotations": []},
    )
