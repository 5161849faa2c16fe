"""Measures one frame's signals in absolute units. A power of 1 is that of a full-scale tone."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.measure.bandwidth import Spectrum, gated_spectrum
from emitscope.analysis.measure.envelope import Envelope, read_envelope
from emitscope.analysis.measure.peak_power import crest_factors
from emitscope.analysis.measure.pulses import (
    NO_PULSES,
    POWER,
    SHORT_PULSES_FRACTION,
    START,
    TOP_FRACTION,
    WIDTH,
    fit_unmodulated,
    parted,
    pulses_in_band,
)
from emitscope.analysis.measure.rise_time import MOST_RISE_PULSES, Trapezoid, trapezoid
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.table import Table
from emitscope.dsp.arrays import quantile
from emitscope.dsp.baseband import REAL_GAIN, WHOLE_BAND, Band, Subband, squared
from emitscope.dsp.keying import on_times
from emitscope_engines.compiled import compiled_brief

WHOLE_FRAME_DUTY = 0.95
"""Of the frame. A signal that is on for this long has the frame's mean spectrum."""
RESOLVED_BINS = 80
"""Of that spectrum. Its window widens a narrower band by more than 2%."""
SKIRT_WIDTHS = 12.0
"""Of a signal's band: the whole span in which its skirts are measured. An unmodulated pulse's 99% takes ten."""
FITTED_SIDELOBES = 17.0
"""On each side of a train's carrier: fewer are too few for the fit that carries them on."""
SHAPED_WIDTHS, SKIRTED_SNR = 3.0, 150.0
"""The span for an unkeyed signal under that in-band SNR, whose far skirts the noise hides."""
NARROW_SPAN = 1 / 8
"""Of the sampled band. A wider span is cheaper to take from the frame's own samples than to cut out."""
SMALLEST_SNR = 1e-6
"""Over the whole band. A power that noise has made negative is given this."""
MEASURABLE_SNR = 3.0
"""In band. Under this, an envelope and a spectrum's skirts are the noise's."""
UNMODULATED_TIME_BANDWIDTH = 16.0
"""A pulse with a greater product of width and bandwidth is modulated, or is measured well enough in its own band."""
LIKE_WIDTH_RATIO = 1.35
"""Pulses whose widths differ by more are keyed data, whose marks run together and hide their number of edges."""
NEIGHBOUR_FRACTION = 0.01
"""Of a signal's energy. What has less is taken for a part of its skirt."""
DISTURBING_FRACTION = 0.1
"""Of a pulse's power. A signal whose mean power is this high must be filtered off before the pulse is fitted."""
EDGE_FRACTION, WIDEST_EDGE = 0.1, 0.012
"""The sampled band's edge cuts a band that ends this near it: in its own widths, and at most in the sampled band's."""
PASSBAND_EDGE_RATIO = 4.0
"""Where the floor falls by 6 dB, the receiver's passband has ended."""
RAIL_SAMPLES, RAIL_FRACTION, RAIL_POWER = 2048, 0.01, 0.1
"""Of that many samples, a clipped signal has this fraction at one extreme. It has this much of the peak's power."""
FEWEST_RAILED_SAMPLES = 3.0
"""A few coarsely quantised samples share an extreme by chance."""
FEWEST_EDGE_CELLS = 4
"""Of the floor. It is too coarse to show whether the passband's edge cuts a narrower band."""


@dataclass(frozen=True)
class MeterReading:
    """Of a signal in one frame."""

    power: float
    """While on."""
    duty: float
    """The fraction of its bursts' time for which it is on, once they have been parted into pulses."""
    noise: float
    """In the whole sampled band."""
    slow_crest: float
    """The peak power over the mean, of its pulses or of its envelope's slow changes."""
    envelope: Envelope | None
    """In the frame's own units. None if it is too faint, or its pulses have been fitted."""
    pulses: np.ndarray
    """In the stream's time."""
    open_ended: bool
    """Whether the last pulse is still on at the frame's end."""
    fitted: bool
    """Whether its power is that of whole pulses, with what lies outside its band."""
    passband: Band
    """In which its power was measured."""
    clipped: bool
    past_band_edge: bool
    overlapped: bool = False
    """Another signal meets it, and so shows in its envelope."""


class Meter:
    def __init__(self, span: Span, frame: Transformed, proposals: list[Proposal]) -> None:
        self._frame, self._real, self._proposals = frame, span.real, proposals
        self._floor_at = cache(frame.floor.at)
        self.hidden_noise = frame.floor.hidden
        self._first = span.first_sample / span.stride
        """When the frame starts, in the stream's time."""
        self._power_scale, self._length = frame.power_scale * (REAL_GAIN if span.real else 1), frame.baseband.length

    def read(self, proposal: Proposal, bursts: np.ndarray | None, unmodulated: bool) -> MeterReading:
        """``bursts`` are some or all of the proposal's, in the stream's time. ``unmodulated`` goes by its label."""
        bursts = None if bursts is None else bursts - self._first
        own, power, pulses, fitted = proposal.own, proposal.power, NO_PULSES, False
        times = proposal.on_times if bursts is None else bursts
        slow_crest, envelope, duty = 1.0, None, 1.0
        if bursts is None and (bursts := _bursts_of_fit(proposal)) is not None:
            times = bursts
        if bursts is not None:
            whole = proposal.bursts is None or len(bursts) == len(proposal.bursts)
            on_time = float((bursts[:, 1] - bursts[:, 0]).sum())
            if unmodulated and len(bursts) > 2:
                times = bursts = parted(own, bursts, proposal.background)
            pulses, fitted = self._pulses(proposal, bursts, whole, unmodulated)
            duty = min(float(pulses[:, WIDTH].sum()) / on_time, 1.0)
            power = float(pulses[:, POWER] @ pulses[:, WIDTH] / pulses[:, WIDTH].sum())
        if fitted:  # the shortest pulses have the most noise, so the highest reading is one of theirs
            variance = proposal.background / 2 / (TOP_FRACTION * quantile(pulses[:, WIDTH], SHORT_PULSES_FRACTION))
            slow_crest = crest_factors(np.sqrt(pulses[:, POWER]).astype(np.float32), variance, 1.0)[0]
        elif proposal.in_band_snr > MEASURABLE_SNR:
            clear = np.array([proposal.undisturbed]) if proposal.undisturbed else times
            envelope, slow_crest = read_envelope(own, clear, proposal.background * own.noise_width)
        pulses[:, POWER] *= self._power_scale
        pulses[:, START] += self._first
        return MeterReading(
            max(power, SMALLEST_SNR * proposal.noise) * self._power_scale,
            duty,
            proposal.noise * self._power_scale,
            slow_crest,
            envelope,
            pulses,
            bool(times[-1, 1] > self._length - 1),
            fitted,
            (proposal.centre - own.noise_width / 2, proposal.centre + own.noise_width / 2),
            self._is_clipped(power, times),
            self._is_past_band_edge(proposal),
            len(self._table.touching(proposal)) > 1,
        )

    def quantiles(self, proposal: Proposal, bursts: np.ndarray | None) -> np.ndarray | None:
        """The frequencies of a `Distribution`, if the signal is strong enough."""
        if proposal.in_band_snr < MEASURABLE_SNR:
            return None
        frame, limits = self._frame, self._table.limits(proposal, NEIGHBOUR_FRACTION * proposal.energy)
        bursts, bins = _bursts_of_fit(proposal) if bursts is None else bursts - self._first, len(frame.spectrum)
        times = proposal.on_times if bursts is None else bursts
        steady = len(times) == 1 and times[0, 1] - times[0, 0] > WHOLE_FRAME_DUTY * self._length
        keyed = proposal.in_band_snr > SKIRTED_SNR or max(len(times), len(proposal.on_times)) > 2
        reach = (SKIRT_WIDTHS if keyed else SHAPED_WIDTHS) * proposal.width / 2
        if pulse := self._trapezoid(proposal, bursts):
            reach = max(reach, FITTED_SIDELOBES / pulse.width)
        times = np.array([proposal.undisturbed]) if proposal.undisturbed else times
        if steady and proposal.width * bins > RESOLVED_BINS and (proposal.undisturbed or not proposal.is_agile):
            spectrum, floor = Spectrum(frame.spectrum, -0.5 / bins, 1.0, frame.averages / 2), self._floor_at(bins)
        elif 2 * reach > NARROW_SPAN:
            spectrum = gated_spectrum(self._whole, times, proposal.width)
            floor = self._floor_at(len(spectrum.densities))
        else:
            spectrum = gated_spectrum(self._wide(proposal, reach, limits), times, proposal.width)
            floor = np.full(len(spectrum.densities), proposal.noise, np.float32)
            limits = max(limits[0], proposal.centre - reach), min(limits[1], proposal.centre + reach)
        if proposal.background > proposal.noise:
            floor = floor + np.float32(proposal.background - proposal.noise)
        return spectrum.quantiles(floor, proposal.band, limits, pulse)

    def _trapezoid(self, proposal: Proposal, bursts: np.ndarray | None) -> Trapezoid | None:
        """Of like, bare pulses that have the sampled band to themselves."""
        if bursts is None or len(bursts) <= 2:
            return None
        widths = bursts[:, 1] - bursts[:, 0]
        short, long = quantile(widths, SHORT_PULSES_FRACTION), quantile(widths, 1 - SHORT_PULSES_FRACTION)
        if long > LIKE_WIDTH_RATIO * short or short * proposal.width > UNMODULATED_TIME_BANDWIDTH:
            return None
        if self._table.limits(proposal, DISTURBING_FRACTION * proposal.power * self._length) != WHOLE_BAND:
            return None
        pulses = pulses_in_band(proposal.own, bursts[:MOST_RISE_PULSES], proposal.background)
        if not fit_unmodulated(pulses, self._whole, proposal.width, proposal.background):
            return None
        return trapezoid(pulses, self._whole.samples, proposal.background)

    def _pulses(
        self, proposal: Proposal, bursts: np.ndarray, whole: bool, unmodulated: bool
    ) -> tuple[np.ndarray, bool]:
        """And whether they have been fitted."""
        power = max(proposal.power, SMALLEST_SNR * proposal.noise)
        long = (
            proposal.width * proposal.duration > UNMODULATED_TIME_BANDWIDTH
            or proposal.duration > WHOLE_FRAME_DUTY * self._length
        )
        if whole and len(bursts) == 1 and long:
            return np.array([[proposal.start, proposal.duration, power, proposal.centre]]), False
        pulses = pulses_in_band(proposal.own, bursts, proposal.background)
        if unmodulated and pulses[:, WIDTH].min() * proposal.width < UNMODULATED_TIME_BANDWIDTH:
            limits = self._table.limits(proposal, DISTURBING_FRACTION * power * self._length)
            alone = limits == WHOLE_BAND and pulses[:, WIDTH].sum() < NARROW_SPAN * self._length
            source = self._whole if alone else self._wide(proposal, SKIRT_WIDTHS * proposal.width / 2, limits)
            if fit_unmodulated(pulses, source, proposal.width, proposal.background):
                return pulses, True
        if whole:  # the finders have allowed for other signals in its band
            pulses[:, POWER] *= power * pulses[:, WIDTH].sum() / (pulses[:, POWER] @ pulses[:, WIDTH])
        return pulses, False

    def _wide(self, proposal: Proposal, reach: float, limits: Band) -> Subband:
        """Its samples, and those within ``reach`` of its centre."""
        reach, margin = min(reach, 0.5), 8 / proposal.width
        low, high = max(proposal.centre - reach, limits[0]), min(proposal.centre + reach, limits[1])
        stretch = self._frame.baseband.during(proposal.start - margin, proposal.stop + margin)
        return stretch.subband((low, high), limits)

    def _is_clipped(self, power: float, times: np.ndarray) -> bool:
        frame = self._frame
        if (
            len(frame.overloads)
            and ((frame.overloads[:, :1] < times[:, 1]) & (frame.overloads[:, 1:] > times[:, 0])).any()
        ):
            return True
        if self._real:  # its analytic signal no longer shows the rails
            return frame.clipped
        return (frame.clipped or power > RAIL_POWER) and _is_railed(frame.baseband.samples, times)

    def _is_past_band_edge(self, proposal: Proposal) -> bool:
        margin = min(EDGE_FRACTION * proposal.width, WIDEST_EDGE)
        if proposal.low < margin or proposal.high > 1 - margin:
            return True
        floor = self._frame.floor.density
        if proposal.width * len(floor) < FEWEST_EDGE_CELLS or proposal.finder is Finder.FIT:
            return False
        beyond = min(
            floor[min(int(edge * len(floor)), len(floor) - 1)]
            for edge in (proposal.low - margin, proposal.high + margin)
        )
        return bool(PASSBAND_EDGE_RATIO * beyond < proposal.noise)

    @cached_property
    def _table(self) -> Table:
        return Table.of(self._proposals)

    @cached_property
    def _whole(self) -> Subband:
        return Subband(self._frame.baseband.samples, 0, 1, 0.5, 1.0, 1.0)


def _bursts_of_fit(proposal: Proposal) -> np.ndarray | None:
    """A fitted train's single pulses, if they are strong enough to be read and are as many as it says."""
    if "pulse_width" not in proposal.parameters or proposal.in_band_snr < MEASURABLE_SNR:
        return None
    own = proposal.own
    edges = on_times(squared(own.samples), proposal.background * own.noise_width, own.fill)
    if edges is None or abs(len(edges) - proposal.duration / proposal.parameters["period"]) > 2:
        return None
    return own.start + (edges - 0.5) * own.step


@compiled_brief
def _is_railed(samples: np.ndarray, times: np.ndarray) -> bool:
    """Whether many of the samples in those times share the highest or the lowest value of a component."""
    stride = int((times[:, 1] - times[:, 0]).sum() / RAIL_SAMPLES) + 1
    highest, repeats, count = np.full(4, -np.float32(1e30)), np.zeros(4), 0
    for start, stop in times:
        for at in range(max(int(start), 0), min(int(stop), len(samples)), stride):
            real, imag = samples[at].real, samples[at].imag
            count += 1
            for side, value in enumerate((real, -real, imag, -imag)):
                if value > highest[side]:
                    highest[side], repeats[side] = value, 0
                repeats[side] += value == highest[side]
    return repeats.max() > max(RAIL_FRACTION * count, FEWEST_RAILED_SAMPLES)
