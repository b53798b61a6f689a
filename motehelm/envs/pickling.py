"""Pickle an environment, with the user's classes and any episode in progress."""

import io
import pickle
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np
from numpy.lib.array_utils import byte_bounds

from actors.runtime.pickle_by_value import register_pickle_by_value


def dump_attributes(attributes: dict[str, Any], custom_classes: Iterable[type]) -> bytes:
    """The standard pickler rejects the classes that resolving a scenario creates."""
    buffer = io.BytesIO()
    with register_pickle_by_value(custom_classes, cloudpickle.cloudpickle):
        _ViewPickler(buffer).dump(attributes)
    return buffer.getvalue()


def load_attributes(data: bytes) -> dict[str, Any]:
    return pickle.loads(data)


class _ViewPickler(cloudpickle.Pickler):
    """A view of an array stays a view, so that a write through one still reaches the other."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.size and not value.dtype.hasobject:
            base = value.base
            if type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject:
                offset = value.ctypes.data - byte_bounds(base)[0]
                return np.ndarray, (value.shape, value.dtype, base, offset, value.strides)
        return super().reducer_override(value)
