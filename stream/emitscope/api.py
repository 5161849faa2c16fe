"""`analyze` and `classify`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from os import PathLike

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.identify.cut_outs import known_labels, label_probabilities
from emitscope.analysis.model import Model
from emitscope.analysis.offline import emissions
from emitscope.dsp.arrays import Array, to_host
from emitscope.monitor.config_values import read_calibration
from emitscope.monitor.history.corrected import learned_labels
from emitscope.records import Classification, Detection
from emitscope.samples import Chunk, InputError, SampleFormat, Tuning, require_finite
from emitscope.services.lookup import Lookup, Paths
from emitscope.sources.recording import Recording
from emitscope_engines.device import choose_device


def analyze(
    samples: Array | Recording,
    sample_rate: float | None = None,
    center_frequency: float | None = None,
    *,
    device: str = "auto",
    model: str | PathLike[str] | Model | None = None,
    classifier: str | None = None,
    corrections: str | PathLike[str] | None = None,
    services: Paths = (),
    band_plans: Paths = (),
    calibration_db: float | Sequence[tuple[float, float]] | None = None,
) -> list[Detection]:
    """Find, name and measure every emission.

    Args:
        samples: A recording from `open`, or one channel of real or complex samples of any length and scale.
            0 dBFS is an amplitude of 1.0, or an integer type's full range.
        sample_rate: In hertz. A recording has its own, and its own centre.
        center_frequency: Added to every frequency. Real samples span 0 to half the rate above it.
        device: ``auto``, ``cpu`` or ``cuda``.
        model: A folder that ``emitscope train`` wrote, in place of the shipped model.
        classifier: ``acfict`` for the first paper's hybrid network in place of the default; see docs/papers.md.
        corrections: A history, or ``default`` for the usual one. Labels that were corrected there name their like.
        services: Files of your own services, which outrank the shipped ones; see docs/services.md.
        band_plans: Band plans or bookmarks, which give each detection its ``allocation``.
        calibration_db: The dBm of 0 dBFS, or pairs of a frequency and that. It gives each detection ``power_dbm``.

    Returns:
        One detection an emission, in order of their starts.

    Raises:
        ValueError: The samples are not one-dimensional and finite, or a frequency is not a usable number.
    """
    learned, lookup = learned_labels(corrections), Lookup(services, band_plans)
    calibration = None if calibration_db is None else read_calibration(np.asarray(calibration_db).tolist())
    analyze_chunks = partial(emissions, _analyzer(device, Model.of(model, classifier)))
    if isinstance(samples, Recording):
        if (sample_rate, center_frequency) != (None, None):
            raise InputError("a recording has its own rate and centre; to change them, give them to emitscope.open")
        found: Iterable[Detection] = map(samples.in_file, analyze_chunks(samples.chunks(TILE_SAMPLES)))
        found = [lookup.described(each, samples.tuning_at(each.start_sample)) for each in found]
    elif isinstance(samples, str | PathLike):
        raise InputError("open the file first: emitscope.analyze(emitscope.open(path))")
    else:
        tuning = Tuning.checked(sample_rate, 0.0 if center_frequency is None else center_frequency)
        array = _one_channel(samples, "samples")
        scale = _single_precision_scale(array)
        found = analyze_chunks(_chunks(array, scale, tuning))
        found = [lookup.described(_unscaled(each, scale), tuning) for each in found]
    found = calibration.applied(list(found)) if calibration else found
    return sorted(map(learned.renamed, found), key=lambda detection: (detection.start_sample, detection.freq_low_hz))


def classify(
    pulses: Iterable[Array],
    sample_rate: float,
    labels: Iterable[str] | None = None,
    *,
    device: str = "auto",
    model: str | PathLike[str] | Model | None = None,
    classifier: str | None = None,
) -> list[Classification]:
    """Name pulses that are already cut out.

    Args:
        pulses: Real or complex arrays of any lengths, or one array with a pulse in each row.
        sample_rate: In hertz. No label depends on it.
        labels: Restricts the answers to these.
        device: As for `analyze`.
        model: As for `analyze`.
        classifier: As for `analyze`. The first paper's classifiers know only its six labels.

    Raises:
        ValueError: A pulse is empty, not one-dimensional or not finite, or a label is not the model's.
    """
    Tuning.checked(sample_rate, 0.0)
    analyzer = _analyzer(device, Model.of(model, classifier))
    known = known_labels(analyzer)
    allowed = list(dict.fromkeys(known if labels is None else [labels] if isinstance(labels, str) else labels))
    if not allowed or not set(allowed) <= set(known):
        raise InputError(f"labels must be one or more of {', '.join(known)}; got {allowed}")
    checked = []
    for index, given in enumerate(pulses):
        pulse = _one_channel(given, f"pulse {index} (a single pulse goes in a list)")
        if not len(pulse):
            raise InputError(f"pulse {index} is empty")
        try:
            require_finite(pulse)
        except InputError as error:
            raise InputError(f"pulse {index}: {error}") from None
        checked.append(_single_precision(pulse, _single_precision_scale(pulse)))
    allowed.sort(key=known.index)  # so that a tie is not decided by the caller's order
    probabilities = label_probabilities(analyzer, checked)[:, [known.index(label) for label in allowed]] + 1e-30
    return [Classification(allowed[row.argmax()], float(row.max() / row.sum())) for row in probabilities]


@lru_cache(maxsize=4)
def _analyzer(device: str, model: Model) -> Analyzer:
    return Analyzer(choose_device(device), model)


def _unscaled(detection: Detection, scale: float) -> Detection:
    for name in detection.params.keys() & {"power_dbfs", "peak_dbfs"}:
        detection.params[name] -= 20 * math.log10(scale)
    return detection


def _chunks(samples: np.ndarray, scale: float, tuning: Tuning) -> Iterator[Chunk]:
    for first in range(0, len(samples), TILE_SAMPLES):
        yield Chunk("", _single_precision(samples[first : first + TILE_SAMPLES], scale), tuning, first)


def _one_channel(samples: Array, name: str) -> np.ndarray:
    array = np.asarray(to_host(samples))
    if array.ndim != 1 or array.dtype.kind not in "iufc":
        raise InputError(f"{name} must be a one-dimensional array of numbers, not {array.dtype} of shape {array.shape}")
    return array


def _single_precision_scale(samples: np.ndarray) -> float:
    """Double precision can hold levels that single precision cannot."""
    if samples.dtype.kind in "iu" or samples.real.dtype.itemsize <= 4 or not len(samples):
        return 1.0
    blocks = (samples[first : first + TILE_SAMPLES] for first in range(0, len(samples), TILE_SAMPLES))
    peak = max(float(np.abs(block).max()) for block in blocks)
    return 1 / peak if 1e-300 < peak < 1e-10 or 1e10 < peak < np.inf else 1.0


def _single_precision(samples: np.ndarray, scale: float) -> np.ndarray:
    if samples.dtype.kind in "iu":
        return SampleFormat.of(samples.dtype).decode(samples.tobytes())
    scaled = samples if scale == 1 else samples * scale
    return np.ascontiguousarray(scaled, np.complex64 if samples.dtype.kind == "c" else np.float32)
