"""Samples as they arrive: their formats, and what must be known about them."""

import re
import reprlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import cast

import numpy as np

FORMAT_HELP = "a SigMF datatype, such as cf32_le, ci16_le, ri16_le, cu8 or ci8"
MAX_HZ = 1e15
_FORMAT = re.compile(r"([cr])([iu]8|[iu]16|[iuf]32|f64)(?:_([lb])e)?")
SPELLINGS = {
    **{f"{word}{bits}": f"ci{bits}" for word in ("cs", "sc") for bits in (8, 16, 32)},
    "uc8": "cu8",
    "fc32": "cf32",
    "fc64": "cf64",
}
"""Other programs' words for SigMF's datatypes."""
PASSBAND_FRACTION = 0.8
"""Of the sampled band. Beyond it a receiver's filter rolls off, and lets through aliases from outside."""
DC_FRACTION = 0.01
"""Of the sampled band: what a zero-IF receiver's offset and flicker noise, or its DC blocker, spoil."""
RAW_COMPONENTS = tuple(map(np.dtype, ("<f4", "<i2", "i1", "u1")))


class InputError(ValueError):
    """A message, file or argument is unusable. The text names the cause."""


@dataclass(frozen=True)
class SampleFormat:
    name: str
    component: np.dtype
    real: bool

    @classmethod
    def of(cls, dtype: np.dtype) -> "SampleFormat":
        """For any type of NumPy number, so the name may be one that SigMF lacks."""
        real, order = dtype.kind != "c", ">" if dtype.str[0] == ">" else "<"
        component = dtype if real else np.dtype(f"{order}f{dtype.itemsize // 2}")
        ending = "" if component.itemsize == 1 else "_be" if order == ">" else "_le"
        return cls(f"{'r' if real else 'c'}{component.kind}{8 * component.itemsize}{ending}", component, real)

    def as_real(self, real: bool) -> "SampleFormat":
        """The same numbers, each a sample or paired as I and Q."""
        return replace(self, name=("r" if real else "c") + self.name[1:], real=real)

    @property
    def in_sigmf(self) -> bool:
        return bool(_FORMAT.fullmatch(self.name))

    @property
    def sample_bytes(self) -> int:
        return self.component.itemsize * (1 if self.real else 2)

    def require_whole_samples(self, byte_count: int) -> None:
        if byte_count % self.sample_bytes:
            raise InputError(
                f"{byte_count} bytes is not a whole number of {self.sample_bytes}-byte {self.name} samples"
            )

    def view(self, payload: bytes | memoryview) -> np.ndarray:
        """Without a copy, where a GPU can convert them: raw samples, which `as_floats` decodes."""
        self.require_whole_samples(len(payload))
        return self.decode(payload) if self._raw_type is None else np.frombuffer(payload, self._raw_type)

    @cached_property
    def _raw_type(self) -> np.dtype | None:
        pair = np.complex64 if self.component.kind == "f" else [("i", self.component), ("q", self.component)]
        return np.dtype(self.component if self.real else pair) if self.component in RAW_COMPONENTS else None

    def decode(self, payload: bytes | memoryview) -> np.ndarray:
        """To float32 or complex64; integers are scaled to ±1."""
        self.require_whole_samples(len(payload))
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.frombuffer(payload, self.component).astype(np.float32)
        if self.component.kind == "u":
            values -= self._full_scale - 0.5
        if self.component.kind != "f":
            values *= 1 / self._full_scale
        return values if self.real else values.view(np.complex64)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """From floats; for an integer format, ±1 is full scale and anything beyond it clips."""
        if self.real == np.iscomplexobj(samples):
            raise InputError(f"{self.name} cannot hold {'complex' if self.real else 'real'} samples")
        values = np.ascontiguousarray(samples).view(samples.real.dtype)
        if self.component.kind != "f":
            limits = np.iinfo(self.component)
            zero = self._full_scale - 0.5 if self.component.kind == "u" else 0
            values = np.clip(np.rint(values.astype(float) * self._full_scale + zero), limits.min, limits.max)
        return values.astype(self.component)

    @property
    def _full_scale(self) -> int:
        return 2 ** (8 * self.component.itemsize - 1)


def sample_format(name: object) -> SampleFormat:
    """A SigMF datatype, or another program's word for one. Without a byte order it is little-endian."""
    if not (kind := isinstance(name, str) and len(name) < 64 and _named_format(name)):
        raise InputError(f"unknown sample format {reprlib.repr(name)}; it must be {FORMAT_HELP}")
    return kind


@lru_cache(maxsize=64)
def _named_format(name: str) -> SampleFormat | None:
    word, joint, order = name.strip().lower().partition("_")
    if not (match := _FORMAT.fullmatch(SPELLINGS.get(word, word) + joint + order)):
        return None
    component = np.dtype(f"{'>' if match[3] == 'b' else '<'}{match[2][0]}{int(match[2][1:]) // 8}")
    return SampleFormat.of(component).as_real(match[1] == "r")


@dataclass(frozen=True)
class Tuning:
    sample_rate: float
    center_frequency: float
    sweep_step_hz: float = 0.0
    """How far apart the tunings are, if this is one step of a sweep."""

    @classmethod
    def checked(cls, sample_rate: object, center_frequency: object) -> "Tuning":
        rate, centre = checked_hertz("sample_rate", sample_rate), checked_hertz("center_frequency", center_frequency)
        if rate < 1 / MAX_HZ:
            raise InputError(f"sample_rate must be above zero, not {rate:g}")
        return cls(rate, centre)

    def band_hz(self, real: bool) -> tuple[float, float]:
        """What the samples span. Real ones begin at the centre frequency."""
        half = self.sample_rate / 2
        return self.center_frequency - (0 if real else half), self.center_frequency + half

    def usable_hz(self, real: bool) -> list[tuple[float, float]]:
        """The whole band; or in a sweep, without the edges and DC as far as the next steps see those better."""
        if real or not self.sweep_step_hz:
            return [self.band_hz(real)]
        centre, rate, step = self.center_frequency, self.sample_rate, self.sweep_step_hz
        edge, dc = max(PASSBAND_FRACTION * rate, min(step, rate)) / 2, DC_FRACTION * rate / 2
        if not 2 * dc < step < edge - dc:
            return [(centre - edge, centre + edge)]
        return [(centre - edge, centre - dc), (centre + dc, centre + edge)]

    def is_usable(self, low_hz: float, high_hz: float, real: bool) -> bool:
        """False for a signal that lies wholly where a sweep's other steps see better."""
        return not self.sweep_step_hz or any(low_hz < high and high_hz > low for low, high in self.usable_hz(real))


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples of one stream, float32 or complex64; or, on their way into a pipeline, raw."""

    stream: str
    samples: np.ndarray
    tuning: Tuning
    first_sample: int
    time_ns: int | None = None
    """When the first sample was taken, if the receiver knows."""
    decoding_s: float = 0.0
    """What it took to make from a message, which counts toward the ingest stage's latency."""
    settling_samples: int = 0
    """So many of those just before it were left out on purpose, while the receiver retuned. They are not lost."""

    def part(self, first: int, stop: int) -> "Chunk":
        """As a slice of its samples."""
        time_ns = None if self.time_ns is None else self.time_ns + round(first * 1e9 / self.tuning.sample_rate)
        return replace(self, samples=self.samples[first:stop], first_sample=self.first_sample + first, time_ns=time_ns)


def is_real(samples: np.ndarray) -> bool:
    return samples.dtype.kind not in "cV"


def component_of(samples: np.ndarray) -> np.dtype:
    return samples.dtype[0] if samples.dtype.names else samples.real.dtype


def as_words(samples: np.ndarray) -> np.ndarray:
    """Raw pairs as one integer each, which NumPy copies and compares many times faster."""
    return samples.view(np.uint16 if samples.itemsize == 2 else np.uint32) if samples.dtype.names else samples


def as_floats(samples: np.ndarray) -> np.ndarray:
    """Raw samples as float32 or complex64."""
    if samples.dtype.kind in "fc":
        return samples
    return SampleFormat.of(component_of(samples)).as_real(is_real(samples)).decode(samples.view(np.uint8).data)


def finite_count(samples: np.ndarray) -> int:
    """How many samples come before the first NaN or infinity."""
    if samples.dtype.kind not in "fc":
        return len(samples)
    components = np.ascontiguousarray(samples).view(samples.real.dtype)  # several times faster than complex numbers
    return len(samples) if np.isfinite(components).all() else int(np.isfinite(samples).argmin())


def require_finite(samples: np.ndarray, first_sample: int = 0) -> None:
    if (count := finite_count(samples)) < len(samples):
        raise InputError(f"sample {first_sample + count} is NaN or infinite")


def checked_hertz(name: str, value: object) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and -MAX_HZ <= cast(float, value) <= MAX_HZ):
        raise InputError(f"{name} must be a finite number of hertz, not {reprlib.repr(value)}")
    return float(cast(float, value))
