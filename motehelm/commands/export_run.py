"""`export`: write a run's trajectories or its motes' policies in another program's format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, overload

from motehelm.commands.export_policy import PolicyExport, export_policy
from motehelm.commands.export_trajectories import export_trajectories
from motehelm.results.result_types import Run, load
from motehelm.storage.run_directory import DirectoryPath
from motehelm_core.errors import InputError, suggest_choice

_CONTENTS_BY_FORMAT = {"pedpy": "episodes", "c": "policies"}

type MoteIds = str | int | Iterable[str | int] | None


@overload
def export(
    folder: DirectoryPath, *, format: Literal["pedpy"] = ..., episode: int = ...
) -> Path: ...
@overload
def export(
    folder: DirectoryPath, *, format: Literal["c"], motes: MoteIds = ...
) -> PolicyExport: ...
@overload
def export(
    folder: DirectoryPath, *, format: str, episode: int | None, motes: MoteIds
) -> Path | PolicyExport: ...
def export(
    folder: DirectoryPath,
    *,
    format: str = "pedpy",
    episode: int | None = None,
    motes: MoteIds = None,
) -> Path | PolicyExport:
    """Write files into a run's directory.

    The format "pedpy" is the walkers' trajectories in one evaluation `episode`, by default the
    first, and returns the file. The format "c" is a C99 header with the learned policy of each of
    `motes`, by default all, and returns the files and their memory sizes.
    """
    if format not in _CONTENTS_BY_FORMAT:
        advice = suggest_choice(str(format), _CONTENTS_BY_FORMAT)
        raise InputError(f"--format: there is no {format}; {advice}")
    if format == "c" and episode is not None:
        raise InputError("--episode has no effect with --format c")
    if format != "c" and motes is not None:
        raise InputError("--mote needs --format c")
    run = load(folder)
    if not isinstance(run, Run):
        contents = _CONTENTS_BY_FORMAT[format]
        raise InputError(f"{folder} is a sweep, which stores no {contents}; export a single run")
    if format == "pedpy":
        if "control" not in run:
            raise InputError(
                f"{folder} is not the run of a corridor; --format c exports its motes' policies"
            )
        return export_trajectories(run, 0 if episode is None else episode)
    if isinstance(motes, str | int):
        motes = [motes]
    return export_policy(run, None if motes is None else list(map(str, motes)))
