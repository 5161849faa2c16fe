"""Finds where a frame holds no signal at all, whose edges would pass for keying or a burst."""

from collections.abc import Iterator

import numpy as np

from emitscope.analysis.framing import Frame, Span
from emitscope.dsp.arrays import power, runs
from emitscope.samples import as_floats, as_words, finite_count

LEAST_FILL = 256
LEAST_USABLE = 256
"""What lies between two dropouts is not analysed if it is shorter than this."""
NEIGHBOURS = 256
NOISE_FRACTION = 1e-7
"""The median of a spectrum over its mean: 0.69 for white noise, and under this only for a noiseless signal."""
_PROBES = np.arange(1, LEAST_FILL // 2, 16)


def usable_frames(frame: Frame) -> Iterator[Frame]:
    """The frame itself or, as if they were gaps, what lies between its NaNs and its zero-filled dropouts."""
    samples, span = frame.samples, frame.span
    if not _may_have_fills(samples) and finite_count(samples) == len(samples):
        yield frame
        return
    finite = [(0, len(samples))] if finite_count(samples) == len(samples) else _runs(np.isfinite(samples), LEAST_USABLE)
    stretches = [(first + start, first + stop) for first, end in finite for start, stop in _live(samples[first:end])]
    for start, stop in stretches:
        first_sample, stop_sample = span.first_sample + start, span.first_sample + stop
        if stop_sample > span.fresh_sample and stop - start >= min(LEAST_USABLE, len(samples)):
            yield Frame(span.between(first_sample, stop_sample), samples[start:stop])


class Dropouts:
    """One stream's. A frame that lies wholly within a dropout can be told from silence only by what came before."""

    def __init__(self) -> None:
        self._reached = 0

    def usable_frames(self, frame: Frame) -> Iterator[Frame]:
        return (usable for usable in usable_frames(frame) if self.keeps(usable.span, is_flat(usable)))

    def keeps(self, span: Span, flat: bool) -> bool:
        """Ask it of each of `usable_frames` in turn."""
        if flat and span.first_sample < span.fresh_sample > self._reached:
            return False
        self._reached = span.stop_sample
        return True


def is_flat(frame: Frame) -> bool:
    """Whether its new samples are all the same."""
    fresh = as_words(frame.samples[-frame.span.fresh_count :])
    return bool((fresh[:LEAST_FILL] == fresh[0]).all() and (fresh == fresh[0]).all())


def _may_have_fills(samples: np.ndarray) -> bool:
    """A quick look at a few samples of any stretch that long. It passes over a quiet 8-bit converter's chance runs."""
    words, step = as_words(samples), LEAST_FILL // 2
    sparse = words[::step].copy()
    firsts = np.flatnonzero(sparse[:-1] == sparse[1:]) * step
    return bool(len(firsts) and (words[firsts[:, None] + _PROBES] == words[firsts, None]).all(axis=1).any())


def _live(samples: np.ndarray) -> list[tuple[int, int]]:
    """A receiver's noise never stops. Between a noiseless signal's pulses, though, zeros are true silence."""
    if not _may_have_fills(samples):
        return [(0, len(samples))]
    samples = as_floats(samples)
    edges = [0]
    for start, last in _runs(samples[1:] == samples[:-1], LEAST_FILL - 1):
        sides = [samples[max(start - NEIGHBOURS, 0) : start], samples[last + 1 : last + 1 + NEIGHBOURS]]
        sides = [side for side in sides if len(side) > NEIGHBOURS // 4]
        if sides and all(_is_noise_above(side, samples[start]) for side in sides):
            edges += [start, last + 1]
    return list(zip(edges[::2], [*edges[1::2], len(samples)], strict=True))


def _is_noise_above(side: np.ndarray, fill: complex) -> bool:
    """A fill above the noise is a clipped burst, and noise that seldom moves a converter's last bit has long runs."""
    side = side.astype(complex)
    spectrum = power(np.fft.fft((side) * np.kaiser(len(side), 14)))
    return bool(
        np.median(spectrum) > NOISE_FRACTION * spectrum.mean()
        and abs(complex(fill)) ** 2 < power(side).mean()
        and (side[1:] != side[:-1]).mean() > 0.5
    )


def _runs(mask: np.ndarray, least: int) -> list[tuple[int, int]]:
    starts, stops = runs(mask).T
    long = stops - starts >= least
    return list(zip(starts[long].tolist(), stops[long].tolist(), strict=True))
