"""Runs a command: converts its options, calls its function, and reports the result or error."""

import contextlib
import gc
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import motehelm
from motehelm.cli import options
from motehelm_core.errors import InputError
from motehelm_core.interrupts import defer_interrupts

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2


def print_written_path(path: Path, json: bool) -> None:
    if json:
        print_json({"file": str(path)})
    else:
        print(f"Wrote {path}")


def print_json(content: Any) -> None:
    print(json.dumps(content))


def convert_options(parameters: dict[str, Any]) -> dict[str, Any]:
    """Convert a command's `locals()` to keyword arguments, without the first, positional one."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "set": options.parse_overrides,
        "vary": options.parse_sweep_axes,
        "chaos": lambda is_enabled: options.CHAOS_KILL_COUNT if is_enabled else 0,
        "placement": str.lower,
    }
    return {
        name: parsers[name](value) if name in parsers else value
        for name, value in list(parameters.items())[1:]
        if value is not None
    }


def import_function(name: str) -> Any:
    """Import a public function, and exclude the imported objects from garbage collection.

    They live until exit. Scanning them during import and at exit takes a quarter of a small run.
    """
    gc.disable()
    try:
        with defer_interrupts():
            return getattr(motehelm, name)
    finally:
        gc.freeze()
        gc.enable()


def run_command(function_name: str, argument: str, json: bool, **keywords: Any) -> Any:
    """Call the public function `function_name`, and print and return its result."""
    # Errors are handled here as well as in main: Typer would turn Ctrl-C into a silent exit.
    with exit_on_error(), redirect_stdout_to_stderr():
        result = import_function(function_name)(argument, progress=True, **keywords)
    if json:
        print_json(result.summary)
    else:
        from motehelm.cli.output import print_result

        print_result(result)
    return result


@contextlib.contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Reserve standard output for the result, even if Ray or user code prints."""
    stdout_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout_descriptor, 1)
        os.close(stdout_descriptor)


@contextlib.contextmanager
def exit_on_error() -> Iterator[None]:
    """Print an expected error without a traceback and exit. Other exceptions propagate."""
    try:
        yield
    except SystemExit:
        raise  # before `motehelm.ActorError` below is evaluated, which triggers a slow import
    except InputError as error:
        _exit_with_message(EXIT_INVALID_INPUT, f"error: {error}")
    except KeyboardInterrupt as error:
        _exit_with_message(EXIT_FAILURE, "stopped", *getattr(error, "__notes__", []))
    except (OSError, motehelm.ActorError) as error:
        _exit_with_message(EXIT_FAILURE, f"error: {error}", *getattr(error, "__notes__", []))


def _exit_with_message(exit_status: int, *lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
    sys.exit(exit_status)
