"""Matched filters for a whole pulse, which gather over its length what no short transform can see."""

import numpy as np

from emitscope.dsp.arrays import Array, array_module, cached_constant, fft_module
from emitscope.dsp.zoom import WINDOW

BARKER = {
    5: (1, 1, 1, -1, 1),
    7: (1, 1, 1, -1, -1, 1, -1),
    11: (1, 1, 1, -1, -1, -1, 1, -1, -1, 1, -1),
    13: (1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1),
}
CHIRP_GROUPS, CHIRPS_A_GROUP = 13, 4
CHIRP_STEP = 4 / WINDOW**2
"""In cycles per sample, per sample: a chirp halfway between two loses 1 dB."""
LINES = 4
SIDEBAND_OCTAVES = 6
SCORES = CHIRP_GROUPS + len(BARKER) + LINES + 2 * SIDEBAND_OCTAVES + 1
_CHIRP_BINS, _BINS = 640, 2 * WINDOW
_NEAREST_SIDEBAND = 4


def matched_scores(windows: Array) -> Array:
    """``(count, SCORES)`` for centred, zero-padded windows of unit power: each filter's peak over all carriers."""
    xp, fft = array_module(windows), fft_module(windows).fft
    lengths = xp.maximum((windows != 0).sum(axis=1, keepdims=True), 1)
    windows = windows * (lengths**-0.5 / 4).astype(np.float32)
    chirps = abs(fft(windows[:, None] * _chirps(xp), _CHIRP_BINS, overwrite_x=True))
    codes = abs(fft(windows[:, None] * _barker_codes(lengths), _BINS, overwrite_x=True))
    scores = [
        chirps.reshape(len(windows), CHIRP_GROUPS, -1).max(axis=2),
        codes.max(axis=2),
        *_lines_and_sidebands(fft(windows, _BINS)),
        lengths / WINDOW,
    ]
    return xp.concatenate(scores, axis=1).astype(np.float32)


def _lines_and_sidebands(spectra: Array) -> list[Array]:
    """The strongest lines; then, for each octave of one tone's rate, the best match to it as phase and as amplitude."""
    xp = array_module(spectra)
    heights = abs(spectra)
    peaks = heights * (heights >= xp.maximum(xp.roll(heights, 1, axis=1), xp.roll(heights, -1, axis=1)))
    each, lines = xp.arange(len(spectra))[:, None], xp.argsort(-peaks, axis=1)[:, :LINES]
    offsets = xp.arange(_NEAREST_SIDEBAND, _NEAREST_SIDEBAND << SIDEBAND_OCTAVES)
    turn = (spectra[each, lines].conj() / (heights[each, lines] + 1e-12))[..., None]
    upper, lower = (spectra[each[..., None], (lines[..., None] + way * offsets) % _BINS] * turn for way in (1, -1))
    scores = [peaks[each, lines]]
    for sidebands in (upper - lower.conj(), upper + lower.conj()):
        best = (0.77 * heights[each, lines][..., None] + 0.44 * abs(sidebands)).max(axis=1)  # J0 and J1 of a radian
        octaves = xp.split(best, [_NEAREST_SIDEBAND * (2**octave - 1) for octave in range(1, SIDEBAND_OCTAVES)], axis=1)
        scores += [octave.max(axis=1, keepdims=True) for octave in octaves]
    return scores


def _barker_codes(lengths: Array) -> Array:
    """(count, codes, WINDOW): each code stretched across each pulse."""
    xp = array_module(lengths)
    fraction = xp.clip((xp.arange(WINDOW) - (WINDOW - lengths) // 2) / lengths, 0, 0.999)
    return xp.stack([xp.asarray(code, np.float32)[(fraction * chips).astype(int)] for chips, code in BARKER.items()], 1)


@cached_constant
def _chirps(xp: Array) -> Array:
    count = CHIRP_GROUPS * CHIRPS_A_GROUP
    rates = (np.arange(count) - (count - 1) / 2) * CHIRP_STEP
    return xp.asarray(np.exp(-1j * np.pi * np.outer(rates, (np.arange(WINDOW) - WINDOW / 2) ** 2)), np.complex64)
