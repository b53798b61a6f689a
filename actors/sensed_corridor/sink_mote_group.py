"""Mote groups, local and remote, that also expose the calls of `SinkProtocol`."""

from itertools import repeat

import numpy as np

from actors.sensed_corridor.sink_protocol import Commands, Reports, SinkProtocol
from actors.simulation.remote_mote_group import MoteGroupService, RemoteMoteGroup


class SinkMoteGroup(MoteGroupService):
    """Motes in this process, which is the coordinator's or a worker's."""

    _learner: SinkProtocol

    def set_sink_command(self, action: int) -> None:
        self._learner.set_sink_command(action)

    def get_commands(self) -> Commands:
        return self._learner.get_commands()

    def get_reports(self) -> Reports:
        return self._learner.get_reports()


class RemoteSinkMoteGroup(RemoteMoteGroup):
    """A proxy for the `SinkMoteGroup` of every worker."""

    def set_sink_command(self, action: int) -> None:
        self._client.enqueue_calls(repeat(("set_sink_command", action)))

    def get_commands(self) -> Commands:
        return Commands(*self._gather_fields("get_commands"))

    def get_reports(self) -> Reports:
        return Reports(*self._gather_fields("get_reports"))

    def _gather_fields(self, method_name: str) -> list[np.ndarray]:
        """Call every worker, and concatenate each field of the responses."""
        responses = self._client.call_workers(repeat((method_name,)))
        return [np.concatenate(arrays) for arrays in zip(*responses, strict=True)]
