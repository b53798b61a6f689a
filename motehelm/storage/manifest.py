"""`manifest.json`, which describes an output directory, and the summary that it checksums."""

from pathlib import Path
from typing import Any

from motehelm.storage.atomic_files import encode_json, write_atomically, write_text
from motehelm.storage.checksums import DamagedFileError, decode_record, encode_record, hash_file
from motehelm_core.errors import InputError

Manifest = dict[str, Any]

DIRECTORY_FORMAT = 2
MANIFEST_FILE = "manifest.json"
SUMMARY_FILE = "summary.json"
RESTORE_REMEDY = "restore it from a backup, or start again in a new output directory"


def write_manifest(directory: Path, manifest: Manifest) -> None:
    write_text(directory / MANIFEST_FILE, encode_record(manifest))


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILE
    if not path.is_file():
        raise InputError(
            f"{directory} is not the directory of a run or a sweep: it has no {MANIFEST_FILE}"
        )
    content = path.read_bytes()
    manifest = decode_record(content, require_checksum=False) or {}
    version = manifest.get("format")
    if isinstance(version, int) and version > DIRECTORY_FORMAT:
        raise InputError(f"{directory} has format {version}, which needs a newer motehelm")
    if not {"kind", "files"} <= manifest.keys() or (version != 1 and not decode_record(content)):
        raise DamagedFileError(path, RESTORE_REMEDY)
    return manifest


def add_provenance(manifest: Manifest, field: str, values: list[str]) -> Manifest:
    """Return `manifest` with `values` added to the list that the summary reports as `field`."""
    if not values:
        return manifest
    provenance = manifest.get("provenance", {})
    merged = list(dict.fromkeys([*provenance.get(field, []), *values]))
    return manifest | {"provenance": provenance | {field: merged}}


def write_summary(directory: Path, summary: dict[str, Any]) -> dict[str, Any]:
    """Mark `directory` as finished. Return `summary` with the manifest's provenance fields."""
    manifest = read_manifest(directory)
    summary = summary | manifest.get("provenance", {})
    with write_atomically(directory / SUMMARY_FILE) as temporary_path:
        temporary_path.write_text(encode_json(summary), encoding="utf-8")
        write_manifest(directory, manifest | {"results": {SUMMARY_FILE: hash_file(temporary_path)}})
    return summary
