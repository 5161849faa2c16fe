"""Which networks an analysis uses: a folder of weights, and the classifier among them."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from emitscope.samples import InputError
from emitscope_engines.engine import EngineError

DEFAULT_CLASSIFIER = "default"
PAPER_REPEATS = {"acfict": 3, "hybrid1": 3, "hybrid2": 3, "cnn1": 1, "cnn2": 1, "cnn3": 1, "cwd-cnn3": 0}
"""The first paper's classifiers, and the autocorrelations that each reads. ``acfict`` is the CNN3 hybrid."""
SHIPPED_CLASSIFIERS = (DEFAULT_CLASSIFIER, "acfict")
CLASSIFIERS = (DEFAULT_CLASSIFIER, *PAPER_REPEATS)


@dataclass(frozen=True)
class Model:
    folder: Path | None = None
    """None for the shipped weights."""
    classifier: str = DEFAULT_CLASSIFIER

    def __post_init__(self) -> None:
        if self.classifier not in CLASSIFIERS:
            raise InputError(f"classifier must be one of {', '.join(CLASSIFIERS)}, not {self.classifier!r}")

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
        if self.classifier not in SHIPPED_CLASSIFIERS:
            raise EngineError(
                f"the classifier {self.classifier} is not shipped; train it with `emitscope papers classifiers "
                f"--network {self.classifier} --out FOLDER`, and give that folder as the model"
            )
        return self.folder, None


ModelChoice: TypeAlias = Model | Path | None
"""A folder alone, or nothing, means the default classifier."""
