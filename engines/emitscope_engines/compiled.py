"""How the CPU's kernels are compiled. They spell their loops out: array expressions compile several times slower."""

import numba

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
