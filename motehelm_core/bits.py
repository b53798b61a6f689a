"""Bit operations for compiled kernels."""

import numpy as np

from motehelm_core.jit import jit


@jit
def count_set_bits(value: int) -> int:
    """The population count of `value` as a 64-bit integer.

    LLVM recognises this loop and emits the processor's popcount instruction.
    """
    count, remaining = 0, np.int64(value)
    while remaining:
        count, remaining = count + 1, remaining & (remaining - 1)
    return count
