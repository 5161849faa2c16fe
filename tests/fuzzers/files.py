"""Fuzzes one of the file parsers with atheris.

PYTHONPATH=tests python -m fuzzers.files KIND CORPUS_FOLDER -max_total_time=600, where KIND is a key of `SEEDS`
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["emitscope.sources.formats", "emitscope.sources.recording"]):
    from support.damaged_files import SEEDS, check

if __name__ == "__main__":
    logging.disable()
    kind, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[kind]):
        (corpus / f"seed{number}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda content: check(kind, content, Path(folder)))
        atheris.Fuzz()
