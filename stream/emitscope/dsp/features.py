"""What the classifier sees of each window of samples."""

import math

import numpy as np

from emitscope.dsp.arrays import Array, array_module, cached_constant, fft_module, pad_time, power, sliding_windows
from emitscope.dsp.cyclic import analytic
from emitscope.dsp.matched import SCORES, matched_scores
from emitscope.dsp.zoom import WINDOW, Zoom, strongest_windows

STFT_BINS, HOP = 64, 16
SETTINGS = {"features": "stft-trace-spectra-matched/1", "window": WINDOW, "bins": STFT_BINS, "hop": HOP}
"""What a classifier's weights must have been trained with."""
CUT_OUT_CONTEXT = (1.0, 0.0, 0.0, 0.0)
"""The context of a window that holds a whole pulse, as `classify` is given."""
_COLUMNS = WINDOW // HOP
_TINY = 1e-12


def zoom_context(zoomed: Zoom) -> tuple[float, float, float, float]:
    """A steady tone means one thing in a window that holds a whole emission, and another in a fragment of it."""
    fill = zoomed.box.width / zoomed.rows
    return 0.0, math.log2(zoomed.rows) / 8, math.log2(len(zoomed.sequence) / WINDOW) / 8, fill


def cut_out_windows(pulse: np.ndarray, most: int) -> np.ndarray:
    """A real or complex pulse's strongest windows, each with its mean frequency moved to zero."""
    windows = _unit_power(strongest_windows(pulse if pulse.dtype.kind == "c" else analytic(pulse), most))
    phase = np.angle(np.vecdot(windows[:, :-1], windows[:, 1:]))[:, None] * np.arange(WINDOW, dtype=np.float32)
    return windows * (np.cos(phase) - 1j * np.sin(phase))


def window_features(windows: Array, context: np.ndarray) -> dict[str, Array]:
    """The classifier's inputs for ``(count, WINDOW)`` complex64 windows and their ``(count, 4)`` contexts."""
    windows = _unit_power(windows)
    traces = _traces(windows)
    spectra = _spectra(windows, traces)
    xp = array_module(windows)
    matches = xp.zeros((len(windows), SCORES), np.float32)
    if len(cut_outs := np.flatnonzero(context[:, 0])):  # a fragment of an emission has no whole pulse to match
        matches[cut_outs] = matched_scores(windows[cut_outs])
    return {
        "planes": _planes(windows, spectra[:, 0]),
        "traces": traces,
        "spectra": spectra,
        "context": xp.asarray(context, np.float32),
        "matches": matches,
    }


def _unit_power(windows: Array) -> Array:
    """Over the filled samples only: a short pulse comes padded with zeros."""
    xp = array_module(windows)
    windows = windows / xp.maximum(abs(windows).max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    filled = xp.maximum((windows != 0).sum(axis=1, keepdims=True), 1).astype(np.float32)
    return windows * (power(windows).sum(axis=1, keepdims=True) / filled + _TINY) ** -0.5


def _planes(windows: Array, spectrum: Array) -> Array:
    """(count, 8, STFT_BINS, columns): magnitudes at four time scales, and the phase advance at the two shortest."""
    xp = array_module(windows)
    planes = xp.zeros((len(windows), 8, _COLUMNS, STFT_BINS), np.float32)
    for first, length in ((0, 24), (3, 56)):
        transform = _short_time(windows, length, STFT_BINS)
        magnitude = abs(transform)
        planes[:, first] = xp.log1p(magnitude)
        transform *= planes[:, first] / (magnitude + _TINY)
        advance = transform[:, 1:] * transform[:, :-1].conj() * _undo_bin_advance(xp)
        planes[:, first + 1, 1:], planes[:, first + 2, 1:] = advance.real, advance.imag
    fine = abs(_short_time(windows, 2 * STFT_BINS, 2 * STFT_BINS))
    planes[:, 6] = xp.log1p(xp.maximum(fine[..., ::2], fine[..., 1::2]))
    planes[:, 7] = spectrum.reshape(-1, 1, STFT_BINS, WINDOW // STFT_BINS).max(axis=-1)
    return xp.ascontiguousarray(planes.transpose(0, 1, 3, 2))


def _short_time(windows: Array, length: int, size: int) -> Array:
    margin = (length - HOP) // 2
    pieces = sliding_windows(pad_time(windows, margin, margin), length, HOP)
    return fft_module(windows).fft(pieces * _centring_window(array_module(windows), length), size, overwrite_x=True)


def _traces(windows: Array) -> Array:
    """(count, 8, WINDOW): envelope, instantaneous frequency, and the phase step over three lags."""
    xp = array_module(windows)
    traces = xp.zeros((len(windows), 8, WINDOW), np.float32)
    traces[:, 0] = abs(windows)
    softened = windows / xp.sqrt(traces[:, 0] + _TINY)
    for first, lag in ((2, 1), (4, 3), (6, 8)):
        step = softened[:, lag:] * softened[:, :-lag].conj()
        traces[:, first, lag:], traces[:, first + 1, lag:] = step.real, step.imag
    traces[:, 1] = xp.arctan2(traces[:, 3], traces[:, 2] + _TINY)
    return traces


def _spectra(windows: Array, traces: Array) -> Array:
    """(count, 4, WINDOW). Doubling the phase gives two phases a line, and doubling it again gives four one."""
    xp = array_module(windows)
    inverse_envelope = 1 / (traces[:, 0] + _TINY)
    doubled = windows * windows * inverse_envelope
    envelope_and_frequency = traces[:, 0] + 1j * traces[:, 1]
    series = xp.stack([windows, doubled, doubled * doubled * inverse_envelope, envelope_and_frequency], axis=1)
    return xp.log1p(abs(xp.fft.fftshift(fft_module(windows).fft(series, norm="ortho"), axes=-1)))


@cached_constant
def _centring_window(xp: Array, length: int) -> Array:
    """A sine window of unit energy whose alternating signs put frequency zero in the middle bin."""
    index = np.arange(length)
    return xp.asarray(np.sin(np.pi * (index + 0.5) / length) * (2 / length) ** 0.5 * (-1.0) ** index, np.float32)


@cached_constant
def _undo_bin_advance(xp: Array) -> Array:
    return xp.asarray(np.exp(-2j * np.pi * np.arange(STFT_BINS) * HOP / STFT_BINS), np.complex64)
