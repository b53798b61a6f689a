"""The Q-tables or the policy of an earlier run, from which a scenario starts."""

from pathlib import Path

import numpy as np

from actors.simulation.mote_job import MoteJob
from motehelm.plugins.trial import build_trial_job
from motehelm.storage import parquet
from motehelm_core.arrays import Columns, State, select_prefix
from motehelm_core.errors import InputError, locate_errors

LEARNED_TABLE_FILES = {"motes.tables": "q_tables.parquet", "control.tables": "policy.parquet"}


def get_learned_table_path(key: str, path: str) -> Path:
    """The file of `key` if `path` is a run directory, and otherwise `path` itself."""
    return Path(path, LEARNED_TABLE_FILES[key]) if Path(path).is_dir() else Path(path)


def read_learned_table(key: str, path: str) -> Columns:
    with locate_errors(key):
        return parquet.read_columns(get_learned_table_path(key, path))


def convert_q_tables(q_tables: Columns, source_name: str, job: MoteJob) -> State:
    """Convert the table `q_tables` of the run `source_name` to `initial_tables` for `job`."""
    columns, ids = dict(q_tables), job.sites[0].layout.ids
    # A few motes give the columns, unless a row has an entry for every mote.
    template_job = job if job.learner_class.needs_everyone else build_trial_job(job)
    assert isinstance(template_job, MoteJob)
    template = select_prefix(template_job.build_simulation().motes.get_state(), "table")
    row_ids = columns.pop("mote", np.array([], str))
    expected_shapes = {
        name: column.shape[1:] for name, column in template.items() if name != "counts"
    }
    if {name: column.shape[1:] for name, column in columns.items()} != expected_shapes:
        raise InputError(
            f"motes.tables: {source_name} was learned by another kind of learner: it has the "
            f"columns {', '.join(columns)}, expected {', '.join(expected_shapes)}"
        )
    if len(unknown_ids := row_ids[~np.isin(row_ids, ids)]):
        raise InputError(
            f"motes.tables: {source_name} has a table for mote {unknown_ids[0]}, "
            "which is not in this scenario"
        )
    id_order = ids.argsort()
    mote_indices = id_order[ids[id_order].searchsorted(row_ids)]
    row_order = mote_indices.argsort(kind="stable")
    return {
        "counts": np.bincount(mote_indices, minlength=len(ids)).astype(np.int32),
        **{
            name: column[row_order].astype(template[name].dtype.char)
            for name, column in columns.items()
        },
    }
