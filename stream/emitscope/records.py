"""What Emitscope reports. JSON and msgpack use the same field names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

PULSE_COLUMNS = ("emission_id", "start_s", "width_s", "power_dbfs", "frequency_hz")
"""Of a list of single pulses. The start and the width are between the half-amplitude points."""
FULL_DUTY = 0.995
"""A higher duty is left out of the parameters."""
_LEVELS = "power_dbfs", "peak_dbfs", "in_band_snr_db"


class Changeable:
    def changed(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, in a fifth of the time, for what a live stream copies at every step."""
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", vars(self) | changes)
        return copy


@dataclass(frozen=True)
class Classification:
    label: str
    confidence: float


@dataclass(frozen=True)
class Detection(Changeable):
    """One emission, or in a live stream the part of it that one frame holds."""

    label: str
    confidence: float
    start_sample: int
    stop_sample: int
    """One past its last sample."""
    freq_low_hz: float
    freq_high_hz: float
    snr_db: float
    """Its power while on, over the noise power in the whole sampled band."""
    params: dict[str, Any] = field(default_factory=dict)
    emission_id: int = 0
    """Counts a stream's emissions from 1. The parts of one emission share it."""
    emitter_id: int | None = None
    """In a live stream, the emitter that it was sorted to, once that is known."""
    start_s: float = 0.0
    """From the stream's or the recording's first sample."""
    duration_s: float = 0.0
    service: str | None = None
    """What it probably is, such as ``FM broadcast``. None where nothing fits."""
    allocation: str | None = None
    """What the user's band plan or bookmarks call its frequency."""
    embedding: bytes | None = field(default=None, repr=False, compare=False)
    """Internal: what corrected labels are matched by."""

    def placed(self, start_sample: int, stop_sample: int, sample_rate: float) -> "Detection":
        """The same between other samples, with its seconds to match."""
        start_s, duration_s = start_sample / sample_rate, (stop_sample - start_sample) / sample_rate
        return replace(self, start_sample=start_sample, stop_sample=stop_sample, start_s=start_s, duration_s=duration_s)

    def carried_on(self, start_sample: int, stop_sample: int, sample_rate: float, step_db: float) -> "Detection":
        """A later part of a lasting emission, that much stronger."""
        params = self.params | {name: self.params[name] + step_db for name in _LEVELS if name in self.params}
        return self.changed(
            start_sample=start_sample,
            stop_sample=stop_sample,
            start_s=start_sample / sample_rate,
            duration_s=(stop_sample - start_sample) / sample_rate,
            snr_db=self.snr_db + step_db,
            params=params,
        )

    def to_dict(self) -> dict[str, Any]:
        values = vars(self) | {"params": dict(self.params), "embedding": None}
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Detection":
        return cls(**{known.name: values[known.name] for known in fields(cls) if known.name in values})
