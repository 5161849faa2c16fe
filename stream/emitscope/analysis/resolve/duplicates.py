"""Keeps one proposal for each signal that several finders saw.

Each finder leads where it is best: the fits on what repeats, the survey on channels and on short pulses, and the
detector on what overlaps or is faint. Proposals are taken in that order, and one that the kept ones explain is left out.
"""

import numpy as np

from emitscope.analysis.reading import CONSTANT_KURTOSIS, READABLE_SNR, kurtosis, read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.trains import burst_trains
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.image import ROWS
from emitscope.waveforms import LABELS
from emitscope.waveforms import TONE_LABELS

ROW = 1 / ROWS
NARROW = 4 * ROW
"""The detector cannot judge a band narrower than this."""
SAME_WIDTH_RATIO = 2.0
LEAST_OBJECTNESS, LEADING_CONFIDENCE, SURE = 0.52, 0.4, 0.8
PLAIN_SNR = 10.0
"""In its own band: such a signal is reported whatever else is on."""
STEADY_SHARE, COVERED_SHARE = 0.9, 0.8
SHORT_PULSE_SAMPLES, SPARSE_DUTY = 2 * ROWS, 0.12
"""The detector sees little of a train of pulses this short and this sparse."""
QUIET_CHANNELS = 6
"""With no more plain channels than this, a frame is like those that the detector learnt from."""
EXCESS_SIGMAS = 4.0
EXCURSION_WIDTHS, EXCURSION_SNR = 6.0, 1000.0
ALONE_KURTOSIS = 1.15
ROAMING_JUMPS, HOP_DUTY = 1 / 2048, 0.35
ONE_TONE_SHARE = 0.75
LINE_RATIO = 5.0
DENSITY_RATIO = 2.0
"""Of a noise-like signal's density in a part of its band, over its mean."""
SKIRT_SHARE, SPLATTER_RATIO = 0.3, 20.0
"""Hard keying's density falls as this share of the power, times the width, over the distance squared."""


class _Table:
    """The kept proposals, with their boxes in one array."""

    def __init__(self, capacity: int) -> None:
        self.rows: list[Proposal] = []
        self._boxes = np.empty((capacity, 6))

    def add(self, proposal: Proposal) -> None:
        self._boxes[len(self.rows)] = (
            proposal.start,
            proposal.stop,
            proposal.low,
            proposal.high,
            proposal.power,
            _keying_rate(proposal),
        )
        self.rows.append(proposal)

    def touching(self, proposal: Proposal, margin: float = 0.0) -> list[Proposal]:
        start, stop, low, high = self._boxes[: len(self.rows), :4].T
        shared = (start < proposal.stop) & (stop > proposal.start)
        shared &= (low < proposal.high + margin) & (high > proposal.low - margin)
        return [self.rows[index] for index in np.flatnonzero(shared).tolist()]

    def outshining(self, proposal: Proposal) -> list[Proposal]:
        """Those whose keying could spread that much power so far."""
        start, stop, low, high, power, rate = self._boxes[: len(self.rows)].T
        nearest = np.maximum(np.maximum(low - proposal.high, proposal.low - high), 0) + rate / 2
        skirts = SKIRT_SHARE * power * rate * (1 / nearest - 1 / (nearest + proposal.width))
        reached = (skirts * np.maximum(proposal.duration, 1 / rate) > proposal.energy) & (
            power > SPLATTER_RATIO * proposal.energy / np.maximum(proposal.duration, 1 / rate)
        )
        margin = 4 * ROWS if proposal.view else ROWS
        reached &= (start - margin - proposal.duration / 2 < proposal.start) & (
            stop + margin + proposal.duration / 2 > proposal.stop
        )
        return [self.rows[index] for index in np.flatnonzero(reached).tolist()]


def distinct(
    frame: Transformed, channels: list[Proposal], boxes: list[Proposal], bursts: list[Proposal], residual: Baseband
) -> list[Proposal]:
    """``residual`` is the frame without its steady channels, in which whatever else there is must show."""
    surveyed, kept = _table(channels), _Table(len(channels) + len(boxes) + 2 * len(bursts))
    quiet = sum(each.in_band_snr > PLAIN_SNR and not _is_line(each, frame) for each in channels) <= QUIET_CHANNELS
    boxes = sorted((box for box in boxes if _sureness(box) >= LEAST_OBJECTNESS), key=lambda box: -box.confidence)
    leading = _table([box for box in boxes if _leads(box, surveyed.touching(box, ROW), boxes, quiet, frame)])
    narrow = _table([box for box in boxes if box.width < NARROW])
    for box in leading.rows:
        read_box(box, frame.baseband)
    bursts = [
        burst
        for burst in bursts
        if not any(_is_excursion(burst, each, frame) for each in surveyed.touching(burst, burst.width))
    ]
    found = _table(bursts)
    channels = [channel for channel in channels if not _is_slice(channel, found.touching(channel), frame)]
    pulses, bursts = burst_trains(bursts, residual, _is_sparse)
    absorbing: set[Proposal] = set()
    for channel in channels:
        over = leading.touching(channel, 2 * ROW) or [
            box for box in leading.touching(channel, 0.1) if _is_outer_tone(channel, box)
        ]
        if _is_part(channel, over, narrow.touching(channel, ROW), frame):
            absorbing.update(over)
            for box in over:
                if _is_outer_tone(channel, box):
                    box.low, box.high = min(box.low, channel.low), max(box.high, channel.high)
        elif any(box.bursts is None or box.roams for box in leading.outshining(channel)) and _is_noisy(channel, frame):
            continue
        elif not any(_is_same_train(channel, train) for train in pulses):
            kept.add(channel)
    led = {
        box
        for box in leading.rows
        if (box in absorbing or box.finder is Finder.FIT)
        and not any(_is_same(box, each) for each in kept.touching(box, ROW))
    }
    for box in leading.rows:
        if box in led and (
            (box.finder is Finder.FIT and not (box.in_band_snr < 1 and kept.outshining(box)))
            or not _is_explained(box, kept, frame)
        ):
            kept.add(box)
    trains = _table(pulses)
    for box in boxes:
        if box not in led and not any(_is_among(box, train) for train in trains.touching(box)):
            near = kept.touching(box, ROW)
            if same := next((each for each in near if _is_same(box, each)), None):
                if quiet or box.confidence > SURE:
                    _lend_view(box, same)
            elif quiet or not any(_is_excursion(box, each, frame) for each in near):
                box.subband = None
                read_box(
                    box, residual if any(each.finder is Finder.CHANNEL for each in near) or not near else frame.baseband
                )
                if _holds_up(box, near, quiet) and not _is_explained(box, kept, frame):
                    kept.add(box)
    for train in pulses:
        if not _is_explained(train, kept, frame):
            kept.add(train)
    for train in burst_trains(
        [each for each in bursts if not _is_explained(each, kept, frame)], residual, lambda _: True
    )[0]:
        if not _is_explained(train, kept, frame):
            kept.add(train)
    _share_powers(kept.rows)
    return kept.rows


def _share_powers(signals: list[Proposal]) -> None:
    """Boxes that overlap have each been measured with a part of the others' power."""
    boxed = [each for each in signals if each.finder in (Finder.DETECTOR, Finder.FIT) and each.duration > 64 * ROWS]
    if len(boxed) < 2:
        return
    start, stop, low, high = np.array([(each.start, each.stop, each.low, each.high) for each in boxed]).T
    duties = np.array([each.on_time / each.duration for each in boxed])
    centre, reach = (low + high)[:, None] / 2, np.array([each.subband.noise_width / 2 for each in boxed])[:, None]
    # seen[i, j] is the share of j's power in i's measurement.
    seen = np.maximum(np.minimum(stop[:, None], stop) - np.maximum(start[:, None], start), 0) / (stop - start)[:, None]
    seen *= duties * np.maximum(np.minimum(centre + reach, high) - np.maximum(centre - reach, low), 0) / (high - low)
    seen[[each.finder is Finder.FIT for each in boxed]] = 0
    np.fill_diagonal(seen, 1)
    measured = np.array([max(each.power, each.noise * 1e-6) for each in boxed])
    powers = measured.copy()
    for _ in range(6):  # stopping early shares the power evenly where two bands are too alike to tell
        powers *= measured / (seen @ powers)
    for box, power in zip(boxed, powers.tolist(), strict=True):
        box.power = power


def _keying_rate(proposal: Proposal) -> float:
    """How often it may jump in level, phase or frequency."""
    if known := proposal.parameters:
        return max(known.get("symbol_rate", 0), 2 / known.get("pulse_width", known["period"]))
    return min(proposal.width, ROAMING_JUMPS) if proposal.roams else proposal.width


def _table(proposals: list[Proposal]) -> _Table:
    table = _Table(len(proposals))
    for proposal in proposals:
        table.add(proposal)
    return table


def _sureness(box: Proposal) -> float:
    """Noise offers far more short boxes than long ones, so a short one needs a higher objectness."""
    columns = max(box.duration / ROWS, 8)
    return box.objectness * columns / (columns + 2)


def _is_line(channel: Proposal, frame: Transformed) -> bool:
    return channel.width * len(frame.spectrum) < 7 and _is_steady(channel, frame)


def _is_steady(proposal: Proposal, frame: Transformed) -> bool:
    return proposal.on_time > STEADY_SHARE * len(frame.baseband.samples)


def _is_noisy(channel: Proposal, frame: Transformed) -> bool:
    """As splatter is, where a signal of its own would be a line or have a steady envelope."""
    return not _is_line(channel, frame) and (
        channel.on_time < HOP_DUTY * channel.duration or kurtosis(channel) > CONSTANT_KURTOSIS + 0.4
    )


def _is_keyed_burst(channel: Proposal, frame: Transformed) -> bool:
    return channel.bursts is not None and not _is_steady(channel, frame) and channel.in_band_snr > PLAIN_SNR


def _is_sparse(train: Proposal) -> bool:
    bursts = train.on_times
    return (
        len(bursts) >= 3
        and np.median(np.diff(bursts)) < SHORT_PULSE_SAMPLES
        and train.on_time < SPARSE_DUTY * train.duration
    )


def _shared_band(one: Proposal, other: Proposal) -> float:
    return min(one.high, other.high) - max(one.low, other.low)


def _time_within(inner: Proposal, outer: Proposal) -> float:
    """The share of the first's time on that lies between the second's ends."""
    return float(inner.on_time_within(np.array([[outer.start - ROWS, outer.stop + ROWS]]))[0]) / inner.on_time


def _is_same(box: Proposal, other: Proposal) -> bool:
    """Whether the two have one band, as far as the detector can tell."""
    narrower, wider = sorted((max(box.width, NARROW), max(other.width, NARROW)))
    centred = abs(box.centre - other.centre) < max(wider / 4, 1.5 * ROW)
    return (
        other.finder in (Finder.CHANNEL, Finder.BURST)
        and centred
        and wider < SAME_WIDTH_RATIO * narrower
        and _time_within(box, other) > 0.5
    )


def _lend_view(box: Proposal, same: Proposal) -> None:
    """The detector's opinion counts for a signal that it saw as a whole."""
    covers = _time_within(same, box) * same.on_time > 0.5 * min(same.on_time, 256 * ROWS)
    if same.view is None and covers:
        same.view, same.parameters = box.view, box.parameters if _time_within(same, box) > 0.2 and box.roams else {}


def _leads(box: Proposal, channels: list[Proposal], boxes: list[Proposal], quiet: bool, frame: Transformed) -> bool:
    """Whether it stands in place of the channels that it covers."""
    if box.finder is Finder.FIT or (box.view and box.view.label not in LABELS):  # only it knows a taught label
        return True
    if box.confidence < LEADING_CONFIDENCE or box.width < NARROW:
        return False
    if (
        quiet
        and box.roams
        and box.confidence > 0.6
        and box.duration > 64 * ROWS
        and all(each.width < box.width / SAME_WIDTH_RATIO for each in channels)
        and not (channels and all(_is_steady(each, frame) for each in channels))
    ):
        return True
    if not channels or _is_one_tone(box, channels, frame):
        return False
    if (
        quiet
        and all(each.in_band_snr < PLAIN_SNR or each.width < NARROW for each in channels)
        and any(each.width > NARROW for each in channels)
    ):
        return True  # the survey sees a faint signal in patches
    if box.roams and box.duration > 64 * ROWS:
        # And it sees overlapping sweeps as one channel.
        overlapping = (
            other
            for other in boxes
            if other is not box and other.confidence > LEADING_CONFIDENCE and other.duration > 64 * ROWS
        )
        if any(
            (other.roams or quiet) and _shared_band(box, other) > -box.width / 2 and _time_within(other, box) > 0.5
            for other in overlapping
        ):
            return True
    if quiet and (keyed := [each for each in channels if each.width > NARROW and _is_keyed_burst(each, frame)]):
        # A strong burst's channel takes in its splatter and its harmonics, which the detector has learnt to leave out.
        read_box(box, frame.baseband)
        if all(box.power > each.power / 2 for each in keyed) and max(each.power for each in keyed) > box.power / 4 and (frame.clipped or len(keyed) > 1 or keyed[0].width > 1.5 * box.width):
            return True
    inside = [each for each in channels if each.width < box.width / SAME_WIDTH_RATIO and _time_within(each, box) > 0.3]
    parts = [each for each in inside if not _is_line(each, frame)]
    if not parts or any(each.width > box.width / SAME_WIDTH_RATIO and each.in_band_snr > 3 for each in channels):
        return False
    if all(each.in_band_snr < PLAIN_SNR for each in parts):
        return True
    read_box(box, frame.baseband)
    return kurtosis(box) < CONSTANT_KURTOSIS and not any(
        _is_steady(each, frame) and each.power > box.power / 5 for each in inside
    )


def _is_one_tone(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether what the detector takes for several tones has nearly all its power in one, the rest being harmonics."""
    if not (box.view and box.view.label in TONE_LABELS):
        return False
    read_box(box, frame.baseband)
    times = np.array([[box.start, box.stop]])
    return any(
        each.width < box.width / 3 and each.power * each.on_time_within(times)[0] > ONE_TONE_SHARE * box.energy
        for each in channels
    )


def _is_part(channel: Proposal, leading: list[Proposal], narrow: list[Proposal], frame: Transformed) -> bool:
    """Whether the leading boxes over it account for it."""
    if channel.width < NARROW:
        own = [box for box in narrow if box.finder is Finder.FIT and box in leading]
        # A repeating sweep's spectrum is lines too, each with its share of the power.
        line_power = max(
            (box.power * max(channel.width, 1 / box.parameters.get("period", np.inf)) / box.width for box in leading),
            default=0,
        )
        steady = _is_line(channel, frame) or (_is_steady(channel, frame) and channel.in_band_snr > PLAIN_SNR)
        if not own and (
            (narrow and not _is_tone(channel, leading)) or (steady and channel.power > LINE_RATIO * line_power)
        ):
            return False
    if not leading:
        return False
    low, high = min(box.low for box in leading), max(box.high for box in leading)
    margin = max(2 * ROW, (high - low) / 3)
    times = np.array(sorted((box.start - 4 * ROWS, box.stop + 4 * ROWS) for box in leading))
    times[1:, 0] = np.maximum(times[1:, 0], np.maximum.accumulate(times[:-1, 1]))
    share = np.maximum(channel.on_time_within(times), 0).sum() / channel.on_time
    covered = share > COVERED_SHARE or (
        share > 0.5 and channel.width > NARROW and any(box.roams for box in leading) and not _is_alone(channel)
    )
    inside = min(channel.high, high + margin) - max(channel.low, low - margin) > 0.5 * channel.width
    inside |= max(box.power for box in leading) > channel.power / 2 and channel.low < (low + high) / 2 < channel.high
    return bool(covered and inside and channel.energy < 4 * sum(box.energy for box in leading))


def _is_slice(channel: Proposal, bursts: list[Proposal], frame: Transformed) -> bool:
    """Whether it is on only under wider bursts of its own density, of which the mean spectrum has kept a slice."""
    if channel.bursts is None or _is_steady(channel, frame):
        return False
    density = channel.power / channel.width
    wider = [
        each
        for each in bursts
        if each.width > 2.5 * channel.width
        and each.power / each.width > density / 6
        and each.width * each.duration > 30
    ]
    times = np.array([(each.start - 2 / channel.width, each.stop + 2 / channel.width) for each in wider]).reshape(-1, 2)
    return bool(channel.on_time_within(times).sum() > 0.7 * channel.on_time)


def _is_among(box: Proposal, train: Proposal) -> bool:
    """Whether the box is drawn about some of the train's pulses, or about a part of each."""
    read = box.width < 2 * train.width + 2 * ROW and _shared_band(box, train) > -ROW
    return read and float(train.on_time_within(np.array([[box.start, box.stop]]))[0]) > 0 and not _outlasts(box, train)


def _outlasts(box: Proposal, train: Proposal) -> bool:
    return (
        box.width < train.width / 4 and box.view is not None and box.view.label != "pulse" and box.duration > 64 * ROWS
    )


def _is_same_train(channel: Proposal, train: Proposal) -> bool:
    """A train's mean spectrum shows as a channel too, often only in part."""
    if _shared_band(channel, train) < 0.5 * channel.width or channel.energy > 1.5 * train.energy:
        return False
    return channel.bursts is None or len(channel.bursts) > len(train.on_times) / 3 or channel.width > train.width / 8


def _is_excursion(proposal: Proposal, channel: Proposal, frame: Transformed) -> bool:
    """Whether it is a steady channel's own swing of level or frequency, which filtering out the channel leaves."""
    if channel.finder is not Finder.CHANNEL or not _is_steady(channel, frame):
        return False
    touches = -_shared_band(proposal, channel) < min(channel.width, proposal.width) / 2
    narrow = proposal.width < EXCURSION_WIDTHS * channel.width or proposal.width * proposal.duration < 40
    return touches and narrow and proposal.power < channel.noise * EXCURSION_SNR * channel.width


def _is_explained(proposal: Proposal, kept: _Table, frame: Transformed) -> bool:
    """Whether the kept signals account for its power."""
    if any(_is_splatter(proposal, other, frame) for other in kept.outshining(proposal)):
        return True
    accounted = 0.0
    for other in kept.touching(proposal, max(proposal.width / 4, 2 * ROW if proposal.width > ROW / 4 else 0)):
        if other.finder is Finder.CHANNEL and _is_steady(other, frame) and other.width < proposal.width / 2:
            continue  # it has been filtered out
        if _is_second_emitter(proposal, other):
            continue
        times = proposal.on_times + np.array([-1, 1]) * min(1 / other.width, proposal.duration)
        during = min(float(other.on_time_within(times).sum()) / proposal.on_time, 1.0)
        inside = (
            _shared_band(proposal, other)
            + (ROW if proposal.view else 0)
            + (max(2 * ROW, other.width / 5) if other.roams else 0)
            > 0.6 * proposal.width
            and _time_within(proposal, other) > 0.6
        )
        if other.kurtosis is None:
            other.kurtosis = kurtosis(other)
        if other.roams or other.kurtosis < CONSTANT_KURTOSIS or proposal.width > other.width / 3:
            # All of a constant envelope's power is somewhere in its band at each moment.
            accounted += (
                other.power
                * during
                * (1 if inside else min(max(_shared_band(proposal, other) / other.width, 0) + 0.25, 1))
            )
        elif inside:
            accounted += other.power * during * DENSITY_RATIO * proposal.width / other.width
        if (
            inside
            and not other.roams
            and other.kurtosis > CONSTANT_KURTOSIS
            and (during > 0.5 or other.duration > 4 * proposal.duration)
        ):
            # A cell's resource blocks, or a voice's syllables, come and go in its band. A packet there has its own envelope.
            if proposal.width > other.width / 3 or proposal.width * proposal.on_time < 50 or other.width < NARROW:
                return True
            read_box(proposal, frame.baseband)
            if kurtosis(proposal) > CONSTANT_KURTOSIS:
                return True
    return proposal.power < 2.5 * accounted


def _is_second_emitter(box: Proposal, other: Proposal) -> bool:
    """The detector parts emitters that lie on top of each other."""
    if not (box.view and other.view and other.finder in (Finder.DETECTOR, Finder.FIT)):
        return False
    return (
        box.confidence > 0.5
        and not _is_tone(box, [other])
        and box.view.label != other.view.label
        and box.duration > max(other.duration / 2, 64 * ROWS)
    )


def _is_tone(channel: Proposal, boxes: list[Proposal]) -> bool:
    """Whether it is one of the frequencies of a wider signal, which the detector has boxed apart too."""
    if channel.view and channel.view.label not in ("cw", "pulse"):
        return False
    seldom = channel.bursts is not None and channel.on_time < HOP_DUTY * max((box.duration for box in boxes), default=0)
    return any((seldom and box.roams) or (box.low < channel.centre < box.high and _is_alone(box)) for box in boxes)


def _is_outer_tone(channel: Proposal, box: Proposal) -> bool:
    """The detector is apt to leave a hopper's outermost frequency out of its box."""
    hops = box.finder is Finder.DETECTOR and box.view is not None and box.view.label == "hop"
    near = -_shared_band(channel, box) < box.width / 2 and channel.width < NARROW
    return hops and near and channel.power < 2.5 * box.power and _is_tone(channel, [box])


def _is_alone(proposal: Proposal) -> bool:
    """A plainly constant envelope leaves no room for a second signal of any strength."""
    return proposal.in_band_snr > PLAIN_SNR and kurtosis(proposal) < ALONE_KURTOSIS


def _is_splatter(proposal: Proposal, other: Proposal, frame: Transformed) -> bool:
    """A keyed signal's clicks spread far, and a steady one's peaks only just past its band."""
    if other.bursts is None or other.roams:
        return True
    if _is_steady(other, frame) and len(other.on_times) == 1:
        return -_shared_band(proposal, other) < other.width / 2
    times = proposal.on_times + np.array([-2, 2]) / other.width
    return bool(
        other.on_time_within(times).sum() > 0.3 * proposal.on_time or np.mean(other.on_time_within(times) > 0) > 0.9
    )


def _holds_up(box: Proposal, near: list[Proposal], quiet: bool) -> bool:
    """Whether the box has power of its own or, where that is too faint to measure, can be taken on trust."""
    assert box.subband
    noise, excess = box.noise * box.subband.noise_width, box.energy / box.duration
    deviation = noise / (box.duration * box.subband.noise_width) ** 0.5
    believed = box.confidence > 0.5 or box.objectness > SURE
    if box.power > max(EXCESS_SIGMAS * deviation, READABLE_SNR * noise):
        return True
    if excess > EXCESS_SIGMAS * deviation:
        return believed and (quiet or box.confidence > SURE)
    return (
        believed
        and quiet
        and sum(each.power for each in near) < 3 * noise
        and (box.width > 8 * ROW or excess > 2 * deviation)
    )
