"""What the tests share."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
DATA = CHECKOUT / "tests/data"
OUTSIDE_DATA = Path(os.environ.get("EMITSCOPE_TEST_DATA") or DATA / "outside").absolute()
"""Recordings and a model that the repository does not hold. The tests that read them skip without it."""
