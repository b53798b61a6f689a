"""The inputs of a topology: mote positions and measured links."""

from typing import Literal, NamedTuple

import numpy as np

LinkQuantity = Literal["probability", "gain_db", "bit_error_rate"]


class Layout(NamedTuple):
    """The motes of one replica. A mote's index is its row in these arrays."""

    ids: np.ndarray  # str, as spelled by the user
    positions_m: np.ndarray  # float64, shape (mote count, 3)


class LinkHistory(NamedTuple):
    """Changes of the links' values, in time order. A link is absent before its first change."""

    time_s: np.ndarray  # float64, from 0
    link: np.ndarray  # index into `MeasuredLinks`
    value: np.ndarray  # float64


class MeasuredLinks(NamedTuple):
    """Directed links between the mote indices of a layout, with no self link or duplicate."""

    sender: np.ndarray  # int32
    receiver: np.ndarray  # int32
    value: np.ndarray  # float64
    quantity: LinkQuantity
    noise_dbm: np.ndarray | None = None  # each mote's noise floor, NaN where the file has none
    history: LinkHistory | None = None  # with it, `value` is each link's best value at any time
