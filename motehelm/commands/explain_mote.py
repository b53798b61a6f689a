"""`explain`: replay a stored run, and show what one mote sensed, received and chose."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path

from actors.explanation.mote_observer import MoteObserver
from actors.faults.schedule import find_motes
from actors.job import Progress
from actors.runtime.placement import check_memory_limit
from actors.simulation.mote_job import MoteJob
from motehelm.compatibility.corrections import describe_corrections, find_corrections
from motehelm.execution.memory_estimate import estimate_memory
from motehelm.execution.options import ExecutionOptions
from motehelm.execution.progress import ProgressDisplay
from motehelm.plugins.fingerprints import find_changed_code
from motehelm.results.explanation import Explanation
from motehelm.scenario.custom_code import list_custom_names, match_classes
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.resolution import ResolvedScenario
from motehelm.scenario.stored_runs import read_run_table
from motehelm.scenario.topology_inputs import match_site_ids
from motehelm.storage.checksums import verify_files
from motehelm.storage.manifest import MANIFEST_FILE, RESTORE_REMEDY, Manifest, read_manifest
from motehelm.storage.run_directory import SCENARIO_FILE, DirectoryPath, list_variant_files
from motehelm_core.errors import InputError, locate_errors

_PROGRESS_INTERVAL_ROUNDS = 50


def explain(
    folder: DirectoryPath,
    *,
    mote: int | str,
    round: int,
    last: int = 5,
    code: Sequence[type | str] = (),
    variant: int | None = None,
    seed: int | None = None,
    progress: bool = False,
) -> Explanation:
    """Replay the run in `folder` up to `round`, and describe the `last` rounds of the mote.

    `folder` can also be the directory of `shrink`, or of a sweep with its `variant` and `seed`.
    `code` must name each custom class of the scenario: a directory never selects the code to run.
    No file is written.
    """
    directory = Path(folder).expanduser().absolute()
    is_shrink_result = (directory / "trials.parquet").exists()
    if is_shrink_result and not (directory / SCENARIO_FILE).exists():
        raise InputError(f"{directory} has no scenario to replay: shrink found no failure")
    has_manifest = (directory / MANIFEST_FILE).exists() or not (directory / SCENARIO_FILE).exists()
    manifest = read_manifest(directory) if has_manifest else {"kind": "run", "files": {}}
    resolved = _resolve_scenario(directory, manifest, code, variant, seed)
    if resolved.motes is None:
        raise InputError(f"{directory} has no motes to explain")
    job = resolved.build_mote_job([resolved.scenario.seed])
    with locate_errors("--mote"):
        (mote_id,) = match_site_ids([mote], job.sites[0])
        mote_index = int(find_motes([mote_id], job.sites[0].layout).argmax())
    _check_integer("--round", round, 0, job.motes.rounds + job.motes.greedy_rounds - 1)
    _check_integer("--last", last, 1, None)
    if capacity := ExecutionOptions("inline").get_local_capacity():
        check_memory_limit(estimate_memory(resolved.scenario, job), 0, capacity, "")

    observer = MoteObserver(job, mote_index, round - last + 1)
    recorded_rewards = _read_recorded_rewards(directory)
    with ProgressDisplay(progress) as display:
        report_progress = display.add_bar("explain")
        for round_index in range(round + 1):
            reward = observer.run_round()
            if recorded_rewards.get(round_index, reward) != reward:
                corrections = find_corrections(directory, resolved.scenario)
                cause = describe_corrections(corrections) if corrections else "the code has changed"
                raise InputError(
                    f"{directory} cannot be replayed: the reward of round {round_index} is "
                    f"{reward}, but {recorded_rewards[round_index]} was recorded; {cause}"
                )
            if round_index % _PROGRESS_INTERVAL_ROUNDS == 0:
                report_progress(Progress("rounds", round_index, round + 1, False))
    summary = {
        "mote": mote_id,
        "learner": job.motes.learner,
        "seed": job.seeds[0],
        "action_labels": list(job.world_class.action_colours),
        "verified_rounds": sum(index <= round for index in recorded_rewards),
        "rounds": observer.records,
    }
    if has_manifest and (corrections := find_corrections(directory, resolved.scenario)):
        notes = [f"This replay can differ from the run: {describe_corrections(corrections)}."]
    else:
        notes = []
    return Explanation(directory, summary | {"notes": [*notes, *_list_notes(job)]}, {})


def _resolve_scenario(
    directory: Path,
    manifest: Manifest,
    code: Sequence[type | str],
    variant: int | None,
    seed: int | None,
) -> ResolvedScenario:
    verify_files(directory, manifest["files"], RESTORE_REMEDY)
    file_name = SCENARIO_FILE
    if manifest["kind"] == "sweep":
        file_names, first_seed = list_variant_files(len(manifest["variants"])), manifest["seed"]
        _check_integer("--variant", variant, 0, len(file_names) - 1)
        _check_integer("--seed", seed, first_seed, first_seed + manifest["seeds"] - 1)
        file_name = file_names[variant or 0]
    elif variant is not None or seed is not None:
        raise InputError(
            f"--variant and --seed select a run of a sweep, but {directory} is one run"
        )
    raw_scenario = RawScenario.load(directory / file_name).apply_overrides(None, seed)
    classes = match_classes(set(list_custom_names(raw_scenario)), code, "explain")
    _require_unchanged_code(manifest, classes)
    return ResolvedScenario.resolve_unchecked(replace(raw_scenario, classes=classes))


def _require_unchanged_code(manifest: Manifest, classes: Mapping[str, type]) -> None:
    for fingerprint in manifest.get("code", []):
        cls = classes.get(fingerprint["name"])
        if cls and (changed_sources := find_changed_code(fingerprint, cls)):
            raise InputError(
                f"{', '.join(changed_sources)} changed after the run, so a replay would show "
                "another run; restore the code, or run the scenario again"
            )


def _check_integer(option: str, value: object, minimum: int, maximum: int | None) -> None:
    if isinstance(value, Integral) and minimum <= int(value) <= (
        int(value) if maximum is None else maximum
    ):
        return
    bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    actual = "it is missing" if value is None else f"it is {value!r}"
    raise InputError(f"{option} must be an integer {bounds}, but {actual}")


def _read_recorded_rewards(directory: Path) -> dict[int, float]:
    """The team's reward by round, if the directory has the table `rounds`."""
    table = read_run_table(directory, "rounds")
    return (
        dict(zip(table["round"].tolist(), table["reward"].tolist(), strict=True)) if table else {}
    )


def _list_notes(job: MoteJob) -> list[str]:
    if job.motes.silenced:
        return ["motes.silenced is set, so the learner got zeros in place of these payloads."]
    return []
