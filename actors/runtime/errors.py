"""The exceptions that end or interrupt work on the cluster."""


class ActorError(RuntimeError):
    """Code in an actor raised (the message is its traceback), or the cluster failed."""


class ClusterError(ActorError):
    """The cluster cannot continue the work. The message is one line, and a run can be resumed."""


class ActorLostError(Exception):
    """An actor died, missed its heartbeat timeout or lost a connection. The work can be retried."""


class RunCancelledError(Exception):
    """The run's cancel event was set."""
