"""`emitscope evaluate` with the fits turned off, to show what the networks do alone.

PYTHONPATH=tests python -m scripts.without_fits --task scenes --count 250
"""

import sys
from unittest.mock import patch

from emitscope.analysis.propose import detector
from emitscope_tools import cli


def unfitted(candidates, *_):
    return candidates


if __name__ == "__main__":
    with patch.multiple(detector, with_fitted_trains=unfitted, with_fitted_sweeps=unfitted):
        cli.main(["evaluate", *sys.argv[1:]])
