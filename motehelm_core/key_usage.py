"""How a component declares the scenario keys that it reads, and under which conditions."""

from collections.abc import Iterable
from typing import NamedTuple


class Condition(NamedTuple):
    """A precondition for reading a key. `description` completes the phrase "it needs"."""

    is_met: bool
    description: str


class KeyUse(NamedTuple):
    """A component reads the dotted `key` if all `conditions` are met."""

    key: str
    conditions: tuple[Condition, ...]

    @property
    def is_read(self) -> bool:
        return all(condition.is_met for condition in self.conditions)


def declare_keys(section: str, names: Iterable[str], *conditions: Condition) -> list[KeyUse]:
    """Declare that the keys `names` of `section` are read if all `conditions` are met."""
    return [KeyUse(f"{section}.{name}", conditions) for name in names]


def restrict_keys(uses: Iterable[KeyUse], *conditions: Condition) -> list[KeyUse]:
    """Add `conditions` to each of `uses`."""
    return [KeyUse(use.key, conditions + use.conditions) for use in uses]


def get_read_keys(uses: Iterable[KeyUse]) -> set[str]:
    """The keys that at least one of `uses` reads."""
    return {use.key for use in uses if use.is_read}
