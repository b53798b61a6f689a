"""Buffers the table rows of a running simulation. Recording never changes a result."""

import numpy as np

from actors.simulation.settings import RecordSettings
from actors.worlds.base import ArrayWorld
from motehelm_core.arrays import Columns, Tables, concatenate_rows, select_rows

_NO_MOTE = -1  # a negative mote index is stored as null


class Recorder:
    def __init__(self, settings: RecordSettings, world: ArrayWorld, records_actions: bool) -> None:
        self._measure_interval = settings.every or 1
        self._action_interval = settings.actions_every or 1
        self._world = world
        self._records_actions = records_actions
        self._measure_tables: list[Columns] = []
        self._actions_by_round: dict[int, np.ndarray] = {}
        self._snapshots: dict[str, list[Columns]] = {}  # by table name
        self._world_logs: list[tuple[int, int, str, float]] = []  # round, replica, name and value

    def add_measures(self, first_round: int, measures: np.ndarray) -> None:
        """`measures` is by round, replica and measure. Only region 0 records them."""
        rounds = first_round + np.arange(len(measures))
        is_recorded = (rounds + 1) % self._measure_interval == 0
        if self._world.region.is_root and is_recorded.any():
            self._measure_tables.append(
                select_rows({"round": rounds, "measures": measures}, is_recorded)
            )

    def add_actions(self, round_index: int, actions: np.ndarray) -> None:
        if self._records_actions and (round_index + 1) % self._action_interval == 0:
            self._actions_by_round[round_index] = actions
            motes = self._world.region.motes.astype(np.int64)
            for name, columns in self._world.build_snapshots().items():
                index = {"round": np.full(len(motes), round_index), "mote": motes}
                self._snapshots.setdefault(name, []).append(index | columns)

    def add_world_logs(self, round_index: int) -> None:
        for row in self._world.list_round_logs():
            self._world_logs.append((round_index, *row))

    def drain_records(self, mote_tables: Tables, trace: Columns) -> list[Tables]:
        """Each replica's buffered rows, with its rows of `mote_tables` and `trace`.

        The column `mote` of `mote_tables` holds indices across all replicas.
        """
        world = self._world
        records: list[Tables] = [{} for _ in range(world.replica_count)]
        if self._measure_tables:
            rounds, measures = concatenate_rows(self._measure_tables).values()
            for tables, replica_measures in zip(records, measures.transpose(1, 2, 0), strict=True):
                measure_columns = dict(zip(world.measure_names, replica_measures, strict=True))
                tables["rounds"] = {"round": rounds, **measure_columns}
        if self._actions_by_round:
            motes = world.region.motes.astype(np.int64)
            mote_tables["actions"] = {
                "round": np.repeat(list(self._actions_by_round), len(motes)),
                "mote": np.tile(motes, len(self._actions_by_round)),
                "action": np.concatenate(list(self._actions_by_round.values())),
            }
        mote_tables |= {name: concatenate_rows(parts) for name, parts in self._snapshots.items()}
        self._measure_tables, self._actions_by_round, self._snapshots = [], {}, {}
        for name, columns in mote_tables.items():
            if columns:
                replica, mote = np.divmod(columns["mote"], world.mote_count)
                order = np.lexsort([mote, columns["round"], replica])
                _split_by_replica(records, name, columns | {"mote": mote}, replica, order)
        if self._world_logs:
            self._merge_world_logs(records)
        if trace:
            replica = trace.pop("replica")
            _split_by_replica(records, "trace", trace, replica, np.argsort(replica, kind="stable"))
        return records

    def _merge_world_logs(self, records: list[Tables]) -> None:
        """In each round, the world's rows precede those of the motes."""
        rounds, replica, names, values = map(np.array, zip(*self._world_logs, strict=True))
        columns = {
            "round": rounds,
            "mote": np.full(len(rounds), _NO_MOTE),
            "name": names,
            "value": values,
        }
        world_records: list[Tables] = [{} for _ in records]
        _split_by_replica(world_records, "logs", columns, replica, replica.argsort(stable=True))
        for tables, world_tables in zip(records, world_records, strict=True):
            if world_tables:
                logs = concatenate_rows([world_tables["logs"], tables.get("logs", {})])
                tables["logs"] = select_rows(logs, logs["round"].argsort(stable=True))
        self._world_logs = []


def _split_by_replica(
    records: list[Tables], name: str, columns: Columns, replica: np.ndarray, order: np.ndarray
) -> None:
    """Add each replica's rows to `records` as the table `name`. `order` sorts rows by `replica`."""
    boundaries = np.searchsorted(replica[order], np.arange(1, len(records)))
    for tables, rows in zip(records, np.split(order, boundaries), strict=True):
        if len(rows):
            tables[name] = select_rows(columns, rows)
