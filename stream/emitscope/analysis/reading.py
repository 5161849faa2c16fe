"""Cuts out a proposal's own samples, and reads from them when it is on and how strong it is."""

import numpy as np

from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import runs
from emitscope.dsp.baseband import Band, Baseband, Subband, squared
from emitscope.dsp.image import ROWS
from emitscope.dsp.keying import mean_while_on, on_times, total_time
from emitscope.dsp.order_statistics import median

END_SEARCH_SAMPLES = 7 * ROWS
"""How far the detector may be out about when an emission starts and stops."""
FRAME_EDGE_SAMPLES = 3.0
"""Independent ones. A frame's cut dips a narrow band's envelope for this long."""
CLICKING_RATIO = 1e5
"""The click of a carrier that is less than 50 dB stronger stays under a channel, unless the two nearly touch."""
WIDENED_TIME_BANDWIDTH, WIDENED_SNR = 96, 100.0
"""A line's filter is widened to pass up to this many independent samples a frame, while 20 dB of SNR is left."""
SHORT_PULSE = (128, 2048)
"""In samples: the lengths of pulse that the classifier knows best."""
SHORT_PULSE_SAMPLES, SPARSE_DUTY = 4 * ROWS, 0.12
"""The detector sees little of a train of pulses this short and this sparse."""
UNEVEN_RATIO = 6.0
"""Bursts whose mean length is this many times their median are packets, among another signal's clicks."""
UNBROKEN_DUTY = 0.97
"""A channel that is on for more has no gaps that would bias its mean power."""
PASSING_RATIO = 2.5
"""A channel whose mean power is this far over its usual one has had a stronger burst pass over it."""
KEYED_DUTIES, ADDED_FRACTION = (0.33, 0.8), 0.55
"""A channel that is on for less may be a tone that met another signal by chance; of its power, what must be added."""
READABLE_SNR = 2.0
"""In band. Under this a box's ends are better left as the detector drew them."""
LEAST_CLEAR_FRACTION, SAG_RATIO = 0.1, 4
"""A channel is steady between stronger bursts only if they leave that much of the time, and it is within 6 dB then."""
GAP_DEPTH_RATIO, KEYED_GAP_FRACTION = 10, 0.25
"""One that is 10 dB down for more of that time is keyed. A noise-like one is for a tenth."""
COUNTED_TWICE_RATIO = 1.5
"""Parts whose powers add up to this many times the whole's were each read with the same carrier."""
ALONE_POWER_RATIO = 1.5
"""A pulse has the band to itself if all of it holds less than this many times the pulse and the noise."""
DISTURBED_RATIO = PASSING_RATIO * 4
"""Over the channel's level. Its own peaks and the noise's stay under this."""
FEWEST_DISTURBED_SAMPLES = 16
"""Fewer leave nothing to read between the bursts."""
FEWEST_SPARSE_BURSTS = 3
"""One or two bursts are no train."""
CLICK_EDGES = 3
"""A burst at the frame's end that is over within this many of its edges is the cut's own click."""


def read_channels(channels: list[Proposal], frame: Transformed) -> None:
    baseband = frame.baseband
    bands = [_read_band(each, baseband.length) for each in channels]
    strongest_line = float(frame.spectrum.max()) / len(frame.spectrum) if channels else 0.0
    subbands = baseband.subbands(bands, [each.limits for each in channels], [each.notches for each in channels])
    for channel, subband in zip(channels, subbands, strict=True):
        channel.subband = subband
        powers, noise = squared(subband.samples), channel.background * subband.noise_width
        if strongest_line > CLICKING_RATIO * channel.power:
            _limit_cut_clicks(powers, subband.fill)
        bursts = on_times(powers, noise, subband.fill, channel.power + noise)
        if undisturbed := _undisturbed(channel, powers, noise, frame.overloads):
            channel.undisturbed, bursts = undisturbed, np.array([[0.0, len(powers)]])
        if bursts is None:
            continue
        duty = total_time(bursts) / len(powers)
        if duty < UNBROKEN_DUTY:
            mean, typical = mean_while_on(powers, bursts)
            usual = max(channel.power / duty, typical - noise)
            channel.power = max(mean - noise, channel.power) if mean - noise < PASSING_RATIO * usual else usual
        elif not undisturbed and not channel.notches and channel.background == channel.noise:
            measured = float(powers.mean()) - noise
            # Merged parts may each have been read with the same carrier.
            channel.power = (
                measured
                if measured > noise and channel.power > COUNTED_TWICE_RATIO * measured
                else max(channel.power, measured)
            )
        _set_bursts(channel, bursts, subband, baseband.length)


def _limit_cut_clicks(powers: np.ndarray, fill: float) -> None:
    """A far stronger signal that is on at the frame's cut clicks in every band, at both its ends."""
    if edge := min(round(FRAME_EDGE_SAMPLES / fill), len(powers) // 8):
        highest = powers[edge:-edge].max()
        for end in powers[:edge], powers[-edge:]:
            np.minimum(end, highest, out=end)


def keep_bursts(channel: Proposal, kept: np.ndarray) -> None:
    """Only those, and the power while they are on."""
    subband, bursts = channel.own, channel.on_times[kept]
    mean = mean_while_on(squared(subband.samples), np.maximum(bursts - subband.start, 0) / subband.step)[0]
    noise = channel.background * subband.noise_width
    channel.bursts, channel.start, channel.stop = bursts, float(bursts[0, 0]), float(bursts[-1, 1])
    channel.power = max(mean - noise, noise / 100)


def _read_band(channel: Proposal, length: int) -> Band:
    """A strong line is read through a wider filter, which shows more closely when it starts and stops."""
    width = min(WIDENED_TIME_BANDWIDTH / length, channel.width * channel.in_band_snr / WIDENED_SNR)
    reach = max(width - channel.width, 0) / 2
    low, high = channel.low - reach, channel.high + reach
    return (low, high) if channel.limits[0] < low and high < channel.limits[1] else channel.band


def _undisturbed(
    channel: Proposal, powers: np.ndarray, noise: float, overloads: np.ndarray
) -> tuple[float, float] | None:
    """The longest time between stronger bursts, if there are any and it is steady between them."""
    subband, level = channel.own, channel.power + noise
    passed_over = powers.sum() > PASSING_RATIO * level * len(powers)
    if not (passed_over or len(overloads)):
        return None
    disturbed = powers > (DISTURBED_RATIO * level if passed_over else np.inf)
    if len(overloads):
        edges = np.bincount(
            np.clip(overloads / subband.step + [0, 1], 0, len(powers)).astype(int).ravel(),
            np.tile([1, -1], len(overloads)),
            len(powers) + 1,
        )
        disturbed |= np.cumsum(edges[:-1]) > 0
    if not disturbed.any() or len(powers) < FEWEST_DISTURBED_SAMPLES:
        return None
    reach = max(len(powers) // 128, 2)
    clear = _far_from(disturbed, reach)
    if clear.mean() < LEAST_CLEAR_FRACTION or powers[clear].mean() < noise + channel.power / SAG_RATIO:
        return None
    keyed = np.mean(powers[clear] < level / GAP_DEPTH_RATIO) > KEYED_GAP_FRACTION
    if keyed or median(powers[clear]) < level / SAG_RATIO:
        return None
    stretches = runs(clear)
    start, stop = stretches[np.diff(stretches).argmax()] * subband.step
    return float(start), float(stop)


def enclosing(channels: list[Proposal]) -> list[list[int]]:
    """For each, the indices of those more than twice as wide whose band holds its centre."""
    if len(channels) < 2:
        return [[] for _ in channels]
    lows, highs = np.array([each.band for each in channels]).T
    centres, widths = (lows + highs)[:, None] / 2, highs - lows
    found: list[list[int]] = [[] for _ in channels]
    for inner, outer in np.argwhere((lows < centres) & (centres < highs) & (widths > 2 * widths[:, None])).tolist():
        found[inner].append(outer)
    return found


def read_box(box: Proposal, baseband: Baseband, longest_burst: float = np.inf) -> None:
    """A detector's, a fit's or a burst's, unless it has been read."""
    if box.subband:
        return
    was_sparse = is_sparse(box)
    if not was_sparse:
        _read(box, (box.start, box.stop), baseband, longest_burst)
    if is_sparse(box):  # a radar's first and last pulses may lie outside the box
        longest = longest_burst if was_sparse else min(longest_burst, SHORT_PULSE_SAMPLES)
        _read(box, (0, baseband.length), baseband, longest)


def is_sparse(train: Proposal) -> bool:
    bursts = train.on_times
    if len(bursts) < FEWEST_SPARSE_BURSTS or train.on_time > SPARSE_DUTY * train.duration:
        return False
    # A few packets of keyed data are sparse too, but not within each.
    length = median(np.diff(bursts))
    if train.subband and train.on_time > UNEVEN_RATIO * len(bursts) * length:
        return False
    return length < min(SHORT_PULSE_SAMPLES, 2 * SPARSE_DUTY * median(np.diff(bursts[:, 0])))


def _read(box: Proposal, extent: tuple[float, float], baseband: Baseband, longest_burst: float) -> None:
    start, stop = extent
    width = max(box.width, 1 / ROWS) if box.view else box.width
    margin = 4 / width + (END_SEARCH_SAMPLES if box.view else 0.1 * min(stop - start, END_SEARCH_SAMPLES))
    stretch = baseband.during(start - 2 * margin, stop + 2 * margin)
    subband = box.subband = stretch.subband((box.centre - width / 2, box.centre + width / 2))
    if box.finder is Finder.FIT:
        return
    noise = box.background * subband.noise_width
    box.power = float(squared(subband.between(start, stop)).mean()) - noise
    first = max(round((start - margin - subband.start) / subband.step), 0)
    powers = squared(subband.between(start - margin, stop + margin))
    bursts = on_times(powers, noise, subband.fill)
    if bursts is not None:
        times = subband.start + (first + bursts - 0.5) * subband.step
        bursts = bursts[
            (times[:, 1] > start) & (times[:, 0] < stop) & (np.diff(times)[:, 0] < longest_burst + 4 / width)
        ]
    if (
        bursts is not None
        and len(bursts)
        and (power := mean_while_on(powers, bursts)[0] - noise) > READABLE_SNR * noise
    ):
        box.power = power
        _set_bursts(box, first + bursts, subband, baseband.length)


def adds_power(keyed: Proposal, whole: Proposal, frame: Transformed) -> bool:
    """Whether the whole's band is stronger while the keyed channel in it is on, as it is if they are two signals.

    A hopper or a sweep has the same power wherever it is.
    """
    subband = whole.subband if whole.subband and not whole.notches else frame.baseband.subband(whole.band)
    powers, times = squared(subband.samples), (keyed.on_times - subband.start) / subband.step
    first, stop = np.clip((np.array([whole.start, whole.stop]) - subband.start) / subband.step, 0, len(powers))
    times = np.clip(times, first, stop)
    on, span = total_time(times), stop - first
    if not KEYED_DUTIES[0] * span < on < KEYED_DUTIES[1] * span:
        return False
    during, mean = (
        mean_while_on(powers, each)[0] for each in (times[times[:, 1] > times[:, 0]], np.array([[first, stop]]))
    )
    return (during - mean) * span / (span - on) > ADDED_FRACTION * keyed.power


def cut_out(pulse: Proposal, frame: Transformed) -> None:
    if pulse.bursts is not None and len(pulse.bursts) == 1 and SHORT_PULSE[0] < pulse.duration < SHORT_PULSE[1]:
        samples = frame.baseband.samples[max(round(pulse.start), 0) : round(pulse.stop)]
        if pulse.power > pulse.noise and squared(samples).mean() < ALONE_POWER_RATIO * (pulse.power + pulse.noise):
            pulse.cut_out = samples


def _far_from(flags: np.ndarray, reach: int) -> np.ndarray:
    counts = np.cumsum(np.pad(flags, (reach + 1, reach)))
    return counts[2 * reach + 1 :] == counts[: len(flags)]


def _set_bursts(proposal: Proposal, bursts: np.ndarray, subband: Subband, frame_length: int) -> None:
    times = subband.start + (bursts - 0.5) * subband.step
    edge = min(FRAME_EDGE_SAMPLES / subband.width, frame_length / 8)
    # An IFFT is circular, so whatever is on at the frame's cut clicks at both its ends.
    gaps = times[1:, 0] - times[:-1, 1]
    usual = 1.5 * gaps[1:-1].max(initial=0)
    clicks_at_start = times[0, 0] < edge and times[0, 1] < CLICK_EDGES * edge
    if clicks_at_start and len(times) > 1 and gaps[0] > usual:
        times = times[1:]
    clicks_at_end = times[-1, 1] > frame_length - edge and times[-1, 0] > frame_length - CLICK_EDGES * edge
    if clicks_at_end and len(times) > 1 and gaps[-1] > usual:
        times = times[:-1]
    if times[0, 0] < edge:
        times[0, 0] = 0
    if times[-1, 1] > frame_length - edge:
        times[-1, 1] = frame_length
    proposal.bursts, proposal.start, proposal.stop = times, float(times[0, 0]), float(times[-1, 1])
