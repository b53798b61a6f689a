"""The outcomes that count as success."""

from collections.abc import Mapping, Sequence

import numpy as np

from controller.settings import Bounds
from controller.system import UNSETTLED, Behaviour, get_measure
from motehelm_core.errors import InputError


class Target:
    """The allowed values of some features, and bounds on some measures.

    It never contains s0, and with no condition it contains nothing. `behaviour in target` tests
    the features alone.
    """

    __stored_name__ = "Target"

    def __init__(
        self, conditions: Mapping[str, float | Sequence[float] | Bounds], features: Sequence[str]
    ) -> None:
        self._bounds: dict[str, Bounds] = {}
        values_by_column = {}
        for name, condition in sorted(conditions.items()):
            if isinstance(condition, Bounds):
                if name in features:
                    raise InputError(
                        f"the target's {name} is a count, so it takes a value or a list, not bounds"
                    )
                self._bounds[name] = condition
            elif name not in features:
                raise InputError(
                    f"the target names {name!r}, but the features are {', '.join(features)}; "
                    "a measure takes bounds, as in {min = 0.5}"
                )
            elif np.mod(condition, 1).any():
                raise InputError(f"the target's {name} is a count, so it cannot be {condition}")
            else:
                values_by_column[features.index(name)] = np.unique(condition).astype(int).tolist()
        self._values_by_column = dict(sorted(values_by_column.items()))
        self._features = features

    @property
    def has_bounds(self) -> bool:
        """Whether the behaviour alone does not determine success."""
        return bool(self._bounds)

    def __contains__(self, behaviour: Behaviour) -> bool:
        if not self._values_by_column:
            return self.has_bounds and behaviour[0] != UNSETTLED
        return all(behaviour[column] in values for column, values in self._values_by_column.items())

    def __str__(self) -> str:
        terms = [
            f"{self._features[column]}={','.join(map(str, values))}"
            for column, values in self._values_by_column.items()
        ]
        for name, bounds in self._bounds.items():
            limits = (">=", bounds.min), ("<=", bounds.max)
            terms += [f"{name}{sign}{limit!r}" for sign, limit in limits if limit is not None]
        return " ".join(terms) or "none"

    def is_met(self, behaviour: Behaviour, measures: Mapping[str, float]) -> bool:
        """Whether one action's behaviour and measures are on target."""
        return behaviour in self and all(
            bounds.contains_values(get_measure(measures, name, "control.target"))
            for name, bounds in self._bounds.items()
        )

    def contains_rows(
        self, behaviours: np.ndarray, measures: Mapping[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """`is_met` for each row of `behaviours` and of the arrays in `measures`."""
        mask = np.array([row in self for row in behaviours.tolist()], bool)
        for name, bounds in self._bounds.items():
            mask &= bounds.contains_values(get_measure(measures or {}, name, "control.target"))
        return mask
