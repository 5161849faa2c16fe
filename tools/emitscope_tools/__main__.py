"""The `emitscope` process."""

import gc
import sys

YOUNG_OBJECTS = 100_000
"""Between collections. At Python's default, collecting takes a fifth of the time that the imports do."""


def run() -> int:
    gc.set_threshold(YOUNG_OBJECTS)
    from emitscope_tools.cli import main

    try:
        return main()
    finally:
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    sys.exit(run())
