"""Add the `resume` command line to the errors after which a run can be resumed."""

import contextlib
import errno
import shlex
import traceback
from collections.abc import Iterator
from pathlib import Path

from actors.runtime.errors import ActorError, ClusterError
from motehelm.execution.options import ExecutionOptions
from motehelm_core.custom_classes import is_user_file
from motehelm_core.errors import InputError

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


@contextlib.contextmanager
def add_resume_hint(directory: Path, options: ExecutionOptions) -> Iterator[None]:
    """Add the hint as a note to an interrupt or an OS error, and to a ClusterError's message.

    An error in user code would recur on resume, so it becomes an ActorError with its traceback.
    """
    try:
        yield
    except InputError:
        raise
    except ClusterError as error:
        command = _format_resume_command(directory, options)
        raise ClusterError(f"{error}. Finish it with: {command}") from None
    except (KeyboardInterrupt, OSError, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        is_disk_full = isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS
        is_transient = is_disk_full or isinstance(error, KeyboardInterrupt)
        if not is_transient and any(is_user_file(frame.filename) for frame in frames):
            raise ActorError(traceback.format_exc()) from error
        error.add_note(f"Finish it with: {_format_resume_command(directory, options)}")
        raise


def _format_resume_command(directory: Path, options: ExecutionOptions) -> str:
    arguments = ["motehelm", "resume", str(directory)]
    for option, value in (("--address", options.address), ("--ports", options.ports)):
        if value is not None:
            arguments += option, value
    return shlex.join(arguments)
