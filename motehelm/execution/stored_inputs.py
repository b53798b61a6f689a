"""Copy scenarios and their input files into an output directory, which makes it resumable."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from motehelm.scenario.learned_tables import LEARNED_TABLE_FILES, get_learned_table_path
from motehelm.scenario.schema import PATH_KEYS, Scenario
from motehelm.scenario.toml_output import format_toml
from motehelm.storage.atomic_files import write_atomically, write_text
from motehelm.storage.checksums import hash_file
from motehelm.storage.manifest import DIRECTORY_FORMAT, MANIFEST_FILE, write_manifest
from motehelm.storage.run_directory import has_checkpoint
from motehelm_core.errors import InputError


@contextlib.contextmanager
def store_inputs(
    directory: Path, kind: str, scenarios: Mapping[str, Scenario], **manifest_fields: Any
) -> Iterator[None]:
    """Write `scenarios` by file name, their input files and the manifest.

    These files are removed again if they cannot all be written, or if the `with` block raises
    InputError before the first checkpoint.
    """
    checksums: dict[str, str] = {}
    is_resumable = False
    try:
        for file_name, scenario in scenarios.items():
            store_scenario(directory, file_name, scenario, checksums)
        manifest = {"format": DIRECTORY_FORMAT, "kind": kind, "files": checksums, **manifest_fields}
        write_manifest(directory, manifest)
        is_resumable = True
        yield
    except BaseException as error:
        if not is_resumable or (isinstance(error, InputError) and not has_checkpoint(directory)):
            for name in (MANIFEST_FILE, *checksums):
                (directory / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                (directory / "inputs").rmdir()
        raise


def store_scenario(
    directory: Path, file_name: str, scenario: Scenario, checksums: dict[str, str] | None = None
) -> None:
    """Write a scenario and copies of its input files, and add each file to `checksums`."""
    checksums = {} if checksums is None else checksums
    for key in PATH_KEYS:
        section, field = key.split(".")
        settings = getattr(scenario, section)
        if settings is not None and (path := getattr(settings, field)) is not None:
            source = get_learned_table_path(key, path) if key in LEARNED_TABLE_FILES else Path(path)
            checksum = hash_file(source)
            name = f"inputs/{checksum[:8]}-{source.name}"
            if name not in checksums:
                with write_atomically(directory / name) as temporary_path:
                    shutil.copyfile(source, temporary_path)
                checksums[name] = checksum
            settings = settings.model_copy(update={field: name})
            scenario = scenario.model_copy(update={section: settings})
    write_text(directory / file_name, format_toml(scenario))
    checksums[file_name] = hash_file(directory / file_name)
