"""Finding a SigMF recording's two halves, in a pair or an archive, and checking the fields that we use."""

import json
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from drsn_jax.errors import InputError
from drsn_jax.io.refusals import existing_file, reading, refuse_oversized

Metadata = dict[str, Any]

_MAX_METADATA_BYTES = 2**28
_COUNTS = ("num_channels", "offset", "trailing_bytes", "header_bytes", "sample_start", "sample_count", "global_index")
_KINDS = {
    **{f"core:{key}": int for key in _COUNTS},
    **{f"core:{key}": float for key in ("sample_rate", "frequency", "freq_lower_edge", "freq_upper_edge")},
    **{f"drsn:{edge}_edge_cycles": float for edge in ("lower", "upper")},
    **{f"core:{key}": str for key in ("datatype", "dataset", "label", "description")},
}


class Source(NamedTuple):
    """A recording's metadata, and where its dataset is: the bytes `span` of `data_file`."""

    metadata: Metadata
    data_file: Path
    span: range


def open_sigmf(path: Path) -> Source:
    """Open either half of a pair, or an archive."""
    if path.suffix.lower() == ".sigmf":
        return _open_archive(path)
    meta = existing_file(meta_file(path))
    refuse_oversized(meta.stat().st_size, str(meta), "check that it is metadata", _MAX_METADATA_BYTES)
    with reading(meta, "SigMF metadata"):
        metadata = _parsed(meta, meta.read_bytes())
        data = existing_file(meta.with_name(_dataset_name(metadata) or f"{meta.stem}.sigmf-data"))
    return Source(metadata, data, range(data.stat().st_size))


def meta_file(path: Path) -> Path:
    return path if path.suffix.lower() == ".sigmf-meta" else path.with_suffix(".sigmf-meta")


def _open_archive(path: Path) -> Source:
    with reading(path, "an uncompressed SigMF archive"), tarfile.open(path, "r:") as archive:
        # The tar of macOS adds a `._` twin of each file.
        members = {Path(each.name): each for each in archive if each.isfile() and not each.issparse()}
        metas = [name for name in members if name.suffix == ".sigmf-meta" and not name.name.startswith("._")]
        if len(metas) != 1:
            raise InputError(f"{path} holds {len(metas)} recordings, not one; unpack it with tar.")
        refuse_oversized(members[metas[0]].size, f"The metadata in {path}", "check the archive", _MAX_METADATA_BYTES)
        metadata = _parsed(path, archive.extractfile(members[metas[0]]).read())  # type: ignore[union-attr]
        data = members.get(metas[0].with_suffix(".sigmf-data")) or members.get(
            metas[0].parent / _dataset_name(metadata)
        )
        if data is None:
            raise InputError(f"{path} holds metadata but no samples; get the archive that has both.")
        return Source(metadata, path, range(data.offset_data, data.offset_data + data.size))


def _dataset_name(metadata: Metadata) -> str:
    """The file name in `core:dataset`, without any folder, so that metadata cannot point outside its own."""
    return Path(metadata["global"].get("core:dataset", "")).name


def _parsed(path: Path, content: bytes) -> Metadata:
    metadata = json.loads(content)
    if not isinstance(metadata, dict) or "global" not in metadata:
        raise InputError(f"{path} has no 'global' object, which SigMF requires; check that it is SigMF metadata.")
    metadata["global"] = _checked(path, metadata["global"])
    for part in ("captures", "annotations"):
        segments = ({"core:sample_start": 0} | _checked(path, each) for each in metadata.get(part) or [])
        metadata[part] = sorted(segments, key=lambda each: each["core:sample_start"])
    return metadata


def _checked(path: Path, fields: Any) -> Metadata:
    """The fields, less nulls, with those that we use in their right types. The schema would refuse readable files."""
    if not isinstance(fields, dict):
        raise InputError(f"{path} has {fields!r:.40} where SigMF has an object of fields; repair it.")
    checked = {key: value for key, value in fields.items() if value is not None}
    for key in checked.keys() & _KINDS.keys():
        kind, value = _KINDS[key], checked[key]
        try:
            checked[key] = kind(value)
            fits = type(value) in ((str, int) if kind is str else (str, int, float))
            fits = fits and (kind is not int or (0 <= checked[key] < 2**63 and float(value).is_integer()))
        except (TypeError, ValueError, OverflowError):
            fits = False
        if not fits:
            wanted = {int: "a whole number from 0", float: "a number", str: "text"}[kind]
            raise InputError(f"In {path}, {key} is {value!r:.40}, not {wanted}; repair it.")
    return checked
