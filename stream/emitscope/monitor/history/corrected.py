"""The labels that were corrected in a history, for use outside the pipeline that writes it."""

import json
import logging
from base64 import b64decode
from os import PathLike
from pathlib import Path

from emitscope.analysis.identify.learned import FEWEST_EXAMPLES, LearnedLabels
from emitscope.monitor.history import store
from emitscope.samples import InputError

_CORRECTED = (
    "SELECT label, json_extract(memory, '$.examples') FROM emitters "
    "WHERE json_extract(record, '$.label_source') = 'corrected' ORDER BY id"
)

log = logging.getLogger(__name__)


def corrected_emitters(path: Path) -> list[tuple[str, list[bytes]]]:
    """Each one's label and examples."""
    with store.opened_to_read(path) as database:
        rows = database.execute(_CORRECTED) if database else ()
        return [(label, list(map(b64decode, json.loads(examples)))) for label, examples in rows]


def learned_labels(history: str | PathLike[str] | None) -> LearnedLabels:
    """``default`` is the history that `run` keeps unless told otherwise."""
    if history is None:
        return LearnedLabels(())
    path = store.default_path() if history == "default" else Path(history).expanduser()
    if not path.is_file():
        raise InputError(f"there is no history at {path} to take corrected labels from")
    if not (learned := LearnedLabels(corrected_emitters(path))):
        log.warning("no label in %s has %d corrected examples yet, so none is used", path, FEWEST_EXAMPLES)
    return learned
