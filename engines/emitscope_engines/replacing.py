"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class WriteError(Exception):
    """No `OSError`, so that it is never taken for a fault of the input that is being read meanwhile."""

    def __init__(self, output: object, cause: OSError) -> None:
        super().__init__(f"cannot write {output}: {cause.strerror or cause}")
        self.output = output


@contextmanager
def blamed_on(output: object) -> Iterator[None]:
    """A failed write does not say whose it was."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, which is no fault
        raise
    except OSError as error:
        raise WriteError(output, error) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a hidden name to write to, which takes the place of ``path`` if no error is raised."""
    draft = path.with_name(f".{os.urandom(6).hex()}.partial{path.suffix}")
    with blamed_on(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if path.is_file() and not draft.is_symlink():
                with draft.open("rb") as file:
                    os.fsync(file.fileno())  # or a power cut could leave neither
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
