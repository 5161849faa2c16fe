"""The `emitscope` process."""

import gc
import importlib.util
import os
import sys

from emitscope_engines.cores import usable_cores

YOUNG_OBJECTS = 100_000
"""Between collections. At Python's default, collecting takes a fifth of the time that the imports do."""


def run() -> int:
    gc.set_threshold(YOUNG_OBJECTS)
    gc.disable()
    # OpenMP sizes its pool when it loads, and knows nothing of a container's CPU limit.
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
    # No matrix here is worth a second thread, and each that is woken spins for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _defer_numpy_tools()
    from emitscope_tools.cli import main

    try:
        return main(loaded=_begin_collecting)
    finally:
        gc.freeze()  # spares the collection at exit


def _defer_numpy_tools() -> None:
    """SciPy touches every attribute of NumPy, which would load its Fortran compiler and its test suite."""
    import numpy

    for name in ("f2py", "testing"):
        if (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(numpy)[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)


def _begin_collecting() -> None:
    """What the imports have made lasts to the end, so no collection need look at it."""
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    sys.exit(run())
