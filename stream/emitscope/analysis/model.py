"""Which networks an analysis uses: a folder of weights, and the classifier among them."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from emitscope.samples import InputError

DEFAULT_CLASSIFIER, SHIPPED_HYBRID = "default", "acfict"


@dataclass(frozen=True)
class Model:
    folder: Path | None = None
    """None for the shipped weights."""
    classifier: str = DEFAULT_CLASSIFIER

    @classmethod
    def of(cls, model: "Model | str | PathLike[str] | None", classifier: str | None = None) -> "Model":
        given = model if isinstance(model, Model) else cls(Path(model).resolve() if model else None)
        return given if classifier is None else cls(given.folder, classifier)

    def folders(self) -> tuple[Path | None, Path | None]:
        """The detector's and the classifier's. A paper's classifier and a detector need not be trained together."""
        if self.classifier == DEFAULT_CLASSIFIER:
            return self.folder, self.folder
        if self.folder and (self.folder / f"{self.classifier}.onnx").is_file():
            return self.folder if (self.folder / "detector.onnx").is_file() else None, self.folder
        if self.classifier != SHIPPED_HYBRID:
            raise InputError(
                f"classifier must be {DEFAULT_CLASSIFIER}, {SHIPPED_HYBRID} or one that `emitscope papers classifiers` "
                f"has trained into the model's folder, not {self.classifier!r}"
            )
        return self.folder, None


ModelChoice: TypeAlias = Model | Path | None
"""A folder alone, or nothing, means the default classifier."""
