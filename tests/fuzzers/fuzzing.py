"""The command line of a fuzzer: TARGET CORPUS_FOLDER, then libFuzzer's options."""

import logging
import sys
from pathlib import Path

import atheris


def fuzz(seeds):
    """``seeds`` maps each target function to its first inputs."""
    logging.disable()
    (target,) = [function for function in seeds if function.__name__ == sys.argv[1]]
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(seeds[target]):
        Path(sys.argv[2], f"seed-{number}").write_bytes(example)
    atheris.Setup([sys.argv[0], *sys.argv[2:]], target)
    atheris.Fuzz()
