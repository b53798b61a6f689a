"""The decorators of every compiled kernel.

The cache locator is installed here, so no kernel can be defined before it, in any import order.
"""

from numba import njit, vectorize

from motehelm_core.jit_cache import get_cache_subdirectory
from motehelm_core.numba_compat import NO_REFERENCE_COUNTING, install_cache_locator

install_cache_locator(get_cache_subdirectory)

jit = njit(cache=True, nogil=True)
jit_inline = njit(cache=True, nogil=True, inline="always")
jit_ufunc = vectorize(cache=True)

# Division by zero follows NumPy and does not raise, which lets loops vectorise.
jit_unchecked = njit(cache=True, nogil=True, error_model="numpy")

# For a kernel that allocates nothing. Reference counting of its arrays, and returning new ones to
# Python, would cost more than a small network's whole round.
jit_in_place = njit(cache=True, nogil=True, error_model="numpy", **NO_REFERENCE_COUNTING)
