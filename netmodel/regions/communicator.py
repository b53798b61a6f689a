"""Collective operations between the regions of one run."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Communicator:
    """The communicator of a single region. A subclass adds a transport to other regions.

    Every method is collective: the regions involved must make the same calls in the same order.
    A value is an array, a scalar or a collection of them, and a list arrives as a tuple.
    """

    region_index = 0
    region_count = 1
    bytes_sent = 0
    wait_time_s = 0.0  # spent waiting for other regions' values

    def exchange_values(self, values: Mapping[int, Any]) -> dict[int, Any]:
        """Send `values[peer]` to each peer region, and return the value that each sent back."""
        return {}

    def list_peers(self) -> list[int]:
        return [index for index in range(self.region_count) if index != self.region_index]

    def gather_values(self, value: Any) -> list[Any]:
        """Return every region's `value`, by region index, in every region."""
        values = self.exchange_values(dict.fromkeys(self.list_peers(), value))
        values[self.region_index] = value
        return [values[index] for index in range(self.region_count)]

    def gather_at_root(self, value: Any) -> list[Any]:
        """As `gather_values` in region 0. The other regions get an empty list."""
        if self.region_index:
            self.exchange_values({0: value})
            return []
        return [value, *self.exchange_values(dict.fromkeys(self.list_peers())).values()]

    def sum_arrays(self, array: np.ndarray) -> np.ndarray:
        """The sum over all regions. Only integer values give a sum independent of the partition."""
        if self.region_count == 1:
            return array
        return np.sum(self.gather_values(array), axis=0)
