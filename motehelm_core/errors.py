"""Invalid input: the one error that the command line reports without a traceback."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """A scenario, an option or a file is invalid. The message names the cause and its location."""


@contextlib.contextmanager
def locate_errors(location: str) -> Iterator[None]:
    """Prefix `location` to the message of an InputError. Other exceptions pass through."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from error.__cause__


def suggest_choice(invalid_value: str, valid_values: Iterable[str]) -> str:
    """The end of an error message: the closest valid value, or all of them if none is close."""
    choices = list(valid_values)
    if matches := difflib.get_close_matches(invalid_value.lower(), choices, 1, 0.6):
        return f"did you mean {matches[0]}?"
    return f"the choices are {', '.join(choices)}" if choices else "there are none"
