"""A spectrogram of a whole recording, with a labelled box round each emission."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import fft

from emitscope.dsp.arrays import power, sliding_windows
from emitscope.records import Detection
from emitscope.samples import Chunk, Tuning
from emitscope.sources.recording import Recording, require_file
from emitscope.text import printable

CHUNK_SAMPLES = 2**18
MOST_PLOT_COLUMNS = 2048
MOST_CAPTIONS = 40
MOST_RANGE_DB = 80
UNITS = ((1e6, "MHz"), (1e3, "kHz"))
COLOURS = ("#e69f00", "#56b4e9", "#f0e442", "#cc79a7", "#00c896", "#ff7a33", "#a8a0ff", "#ffffff")
"""A caption names each box too, so colour is never the only clue."""


def plot(recording: Recording, detections: Iterable[Detection] = ()) -> Figure:
    """A spectrogram of the recording, read in constant memory, with a labelled box round each detection in it."""
    require_file(recording)
    spectrogram = Spectrogram(recording)
    for _ in spectrogram.watching(recording.chunks(CHUNK_SAMPLES)):
        pass
    start, stop = recording.offset, recording.offset + recording.sample_count
    shown = [each for each in detections if each.start_sample < stop and each.stop_sample > start]
    return spectrogram.figure(printable(recording.name), shown)


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook can show a plain figure only once pyplot has been used."""
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


class Spectrogram:
    """Takes the samples once, in constant memory: when it is full, pairs of columns become one."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        size = 2 ** int(np.clip(np.log2(recording.sample_count) // 2, 4, 9)) * (2 if recording.format.real else 1)
        self._window = np.hanning(size + 2)[1:-1].astype(np.float32)
        self._window *= (2 if recording.format.real else 1) / self._window.sum()  # so a full-scale tone is 0 dBFS
        self._column_samples = self._hop = size // 2
        self._sums = np.zeros((MOST_PLOT_COLUMNS, size // 2 + 1 if recording.format.real else size))
        self._counts, self._centres = np.zeros(MOST_PLOT_COLUMNS), np.zeros(MOST_PLOT_COLUMNS)
        self._seen = 0

    def watching(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        rest, following = np.empty(0, np.float32), None
        for chunk in chunks:
            unbroken = following == (chunk.first_sample, chunk.tuning)
            samples = np.concatenate([rest, chunk.samples]) if unbroken else chunk.samples
            self._seen += len(chunk.samples)
            used = self._add(samples, self._seen - len(samples), chunk.tuning.center_frequency)
            rest, following = samples[used:], (chunk.first_sample + len(chunk.samples), chunk.tuning)
            yield chunk

    def figure(self, title: str, detections: Sequence[Detection]) -> Figure:
        recording = self._recording
        rate, centres = recording.sample_rate, [capture.tuning.center_frequency for capture in recording.captures]
        band = np.array(Tuning(rate, 0).band_hz(recording.format.real))
        limits_hz = np.array([min(centres), max(centres)]) + band
        unit_hz, unit = next((pair for pair in UNITS if abs(limits_hz).max() >= pair[0]), (1, "Hz"))
        figure = _NotebookFigure(figsize=(14, 7.5), dpi=110, layout="constrained")
        axes = figure.add_subplot(facecolor="#202838", xlabel="Time (s)", ylabel=f"Frequency ({unit})")
        axes.set_title(title[-150:], parse_math=False)
        self._draw_spectrogram(figure, axes, band, unit_hz)
        axes.set_xlim(recording.offset / rate, (recording.offset + max(self._seen, 1)) / rate)
        axes.set_ylim(*limits_hz / unit_hz)
        axes.ticklabel_format(useOffset=False)
        _draw_boxes(figure, axes, detections, rate, unit_hz)
        return figure

    def _add(self, samples: np.ndarray, position: int, centre: float) -> int:
        """Returns how many of the samples no later window needs."""
        if len(samples) < len(self._window):
            return 0
        with np.errstate(all="ignore"):
            blocks = sliding_windows(samples, len(self._window), self._hop) * self._window
            spectra = power(fft.rfft(blocks) if self._recording.format.real else fft.fft(blocks))
        middles = position + self._hop * np.arange(1, len(spectra) + 1)
        while middles[-1] >= MOST_PLOT_COLUMNS * self._column_samples:
            self._halve()
        columns = middles // self._column_samples
        # A column in which the receiver was retuned shows the first tuning.
        kept = np.isfinite(spectra).all(axis=1) & ((self._counts[columns] == 0) | (self._centres[columns] == centre))
        filled, firsts, counts = np.unique(columns[kept], return_index=True, return_counts=True)
        self._sums[filled] += np.add.reduceat(spectra[kept], firsts, dtype=float)
        self._counts[filled] += counts
        self._centres[filled] = centre
        return len(spectra) * self._hop

    def _halve(self) -> None:
        centres = np.where(self._counts[::2] > 0, self._centres[::2], self._centres[1::2])
        alike = self._centres[1::2] == centres
        sums = self._sums[::2] + self._sums[1::2] * alike[:, None]
        counts = self._counts[::2] + self._counts[1::2] * alike
        self._sums, self._counts, self._centres = (
            np.concatenate([a, np.zeros_like(a)]) for a in (sums, counts, centres)
        )
        self._column_samples *= 2

    def _draw_spectrogram(self, figure: Figure, axes: Axes, band: np.ndarray, unit_hz: float) -> None:
        with np.errstate(all="ignore"):
            levels_db = np.ma.masked_invalid(10 * np.log10(self._sums / self._counts[:, None])).T
        if not levels_db.count():
            return
        recording = self._recording
        half_row = recording.sample_rate / len(self._window) / 2
        edges = band + np.array([-half_row, half_row if recording.format.real else -half_row])
        if not recording.format.real:
            levels_db = np.roll(levels_db, len(levels_db) // 2, axis=0)
        low, high = np.percentile(levels_db.compressed(), [20, 99.98])
        low, high = max(low, high - MOST_RANGE_DB), max(high, low + 6)
        for centre, group in groupby(np.flatnonzero(self._counts), self._centres.__getitem__):
            columns = list(group)
            ends = np.array([columns[0], columns[-1] + 1])
            extent = (
                *(recording.offset + ends * float(self._column_samples)) / recording.sample_rate,
                *(centre + edges) / unit_hz,
            )
            image = axes.imshow(
                levels_db[:, slice(*ends)], "gray", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high
            )
        figure.colorbar(image, label="Level (dBFS)", pad=0.01, aspect=40)


def _draw_boxes(figure: Figure, axes: Axes, detections: Sequence[Detection], rate: float, unit_hz: float) -> None:
    labels = sorted({detection.label for detection in detections})
    colours = {label: COLOURS[number % len(COLOURS)] for number, label in enumerate(labels)}
    (start_s, stop_s), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    # The boxes stand a little clear, or a thin one would hide its signal.
    margin_s, margin = (stop_s - start_s) / 600, (top - bottom) / 150
    boxes, captioned = [], sorted(detections, key=lambda detection: -detection.confidence)
    for rank, detection in enumerate(captioned):
        left, right = detection.start_sample / rate - margin_s, detection.stop_sample / rate + margin_s
        low, high = detection.freq_low_hz / unit_hz - margin, detection.freq_high_hz / unit_hz + margin
        boxes.append([(left, low), (right, low), (right, high), (left, high)])
        if rank < MOST_CAPTIONS:
            axes.text(
                min(max(left, start_s + margin_s), stop_s - 40 * margin_s),
                min(high + margin / 2, top - 4 * margin),
                " ".join(filter(None, [detection.label, f"{detection.confidence:.2f}", detection.service])),
                fontsize=8,
                va="bottom",
                parse_math=False,
                bbox={"facecolor": colours[detection.label], "edgecolor": "none", "pad": 1},
            )
    edges = [colours[detection.label] for detection in captioned]
    axes.add_collection(PolyCollection(boxes, facecolors="none", edgecolors=edges, linewidths=1.2), autolim=False)
    if labels:
        handles = [Patch(facecolor=colours[label], edgecolor="black") for label in labels]
        for text in figure.legend(handles, labels, loc="outside lower center", ncols=14, frameon=False).get_texts():
            text.set_parse_math(False)
