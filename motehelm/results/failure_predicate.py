"""The failure predicate of `shrink`: one comparison, parsed and never evaluated as code."""

import operator
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from motehelm.results.statistics import COUNTER_PREFIX
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import parse_value
from motehelm_core.errors import InputError, suggest_choice

_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_FIELD_PATTERN = r"[A-Za-z_][\w.-]*|(?:counters|logs)\.[^<>=!]+?"  # users choose the latter names
_COMPARISON_PATTERN = re.compile(
    rf"\s*({_FIELD_PATTERN})\s*({'|'.join(_OPERATORS)})\s*([\w.+-]+)\s*"
)


class FailurePredicate(NamedTuple):
    field: str
    operator_symbol: str
    operand: Any  # a number, a boolean, None, or the name of another field

    @classmethod
    def from_string(cls, text: str) -> FailurePredicate:
        if not (match := _COMPARISON_PATTERN.fullmatch(text)):
            raise InputError(
                f"--fails {text!r}: expected one comparison on a summary field, "
                "such as 'motes.greedy_reward < 5'"
            )
        field, symbol, operand = match.groups()
        try:
            return cls(field, symbol, float(operand))
        except ValueError:
            return cls(field, symbol, None if operand == "null" else parse_value(operand))

    @property
    def field_names(self) -> list[str]:
        return [name for name in (self.field, self.operand) if isinstance(name, str)]

    def validate_fields(self, known_fields: Collection[str]) -> None:
        for name in self.field_names:
            if name not in known_fields:
                suggestion = suggest_choice(name, known_fields)
                raise InputError(f"--fails: the summary has no numeric field {name}; {suggestion}")

    def _get_fields(self, summary: dict[str, Any]) -> dict[str, Any]:
        """A counter that the run never incremented is 0."""
        counters = {name: 0 for name in self.field_names if name.startswith(COUNTER_PREFIX)}
        return counters | dict(flatten_summary(summary))

    def get_value(self, summary: dict[str, Any]) -> Any:
        return self._get_fields(summary).get(self.field)

    def describe_value(self, summary: dict[str, Any]) -> str:
        """The field's value, for the error raised when the comparison does not hold."""
        if (value := self.get_value(summary)) is not None:
            return f"{self.field} is {value}"
        return (
            f"{self.field} is null, which is not ordered relative to a number "
            f"(test for it with '{self.field} == null')"
        )

    def is_failure(self, summary: dict[str, Any]) -> bool:
        """False if a compared field is absent, as it is when its fault was removed."""
        fields = self._get_fields(summary)
        operand: Any = fields.get(self.operand) if isinstance(self.operand, str) else self.operand
        if self.field not in fields or (
            isinstance(self.operand, str) and self.operand not in fields
        ):
            return False
        if None in (fields[self.field], operand) and self.operator_symbol not in ("==", "!="):
            return False
        return bool(_OPERATORS[self.operator_symbol](fields[self.field], operand))
