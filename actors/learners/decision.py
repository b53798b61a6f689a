"""How one mote selected its action in one round, for `explain`."""

from typing import NamedTuple

import numpy as np


class Decision(NamedTuple):
    values: np.ndarray  # by action: the values that it selected from; NaN for an untried action
    is_reselected: bool = True  # False if it repeated its action without consulting the values

    def is_exploratory(self, action: int) -> bool:
        """Whether the mote selected `action` although it is untried or another has a higher value."""
        value = self.values[action]
        return self.is_reselected and bool(np.isnan(value) or (self.values > value).any())
