"""How the CPU's kernels are compiled. They spell their loops out: array expressions compile several times slower."""

import numba

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
compiled_brief = numba.njit(cache=True, fastmath=True, error_model="numpy")
"""For a kernel of a few microseconds. It keeps the GIL, which would take far longer to get back from another thread."""
