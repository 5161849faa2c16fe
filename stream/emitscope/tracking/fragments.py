"""Whether a new emission is a fragment of one that is on at the time, which one frame alone could not tell."""

import numpy as np

from emitscope.analysis.resolve.explaining import ELEMENT_TIME_BANDWIDTH
from emitscope.tracking.emission import Emission
from emitscope.tracking.parts import UNREAD_GAP
from emitscope.waveforms import AGILE_LABELS, DIGITAL_LABELS, SWEEP_LABELS, TONE_LABELS, VOICE_LABELS

MOVING_LABELS = AGILE_LABELS | TONE_LABELS | {"fm"}
"""Their whole power is at one frequency at each moment."""
PARENT_LABELS = MOVING_LABELS | {"am", "ofdm"}
TONE_LEVELS = (0.4, 1.8)
"""Of a fragment's power over its parent's. The fragment's own band cuts off some."""
FLYBACK_RATIO = 20.0
"""A sweep's jump clicks, this much more briefly than it lasts, and up to this much more weakly."""
BLOCK_LABELS, BLOCK_RATIO = frozenset({"ofdm", "noise", "qpsk", "psk8", "qam", "unknown", "ssb"}), 30.0
"""What some of an OFDM signal's subcarriers look like, and how far their density may be over its mean."""
VOICE_SIDEBAND_RATIO, SIDELOBE_RATIO = 3.0, 20.0
"""A voice's lone sideband is at least 4.8 dB under the whole call, and a sidelobe 13 dB under its main lobe."""
CARRIER_LEVELS = (0.6, 1.2)
"""Of an AM carrier's power over the whole signal's, which is 2/3 at full depth."""
HOPPER_REACH, PARENT_REACH, VOICE_REACH, SIDELOBE_REACH = 0.6, 0.25, 0.3, 1.5
"""In a parent's widths, beyond its edges: where fragments are sought. A box may miss a hopper's outermost tone."""
PHASE_NOISE_RATIO, PHASE_NOISE_WIDTHS = 2000.0, 8.0
"""Phase noise and spurious sidebands lie 33 dB or more down, within a few widths."""
AUDIO_HZ = 3e3
"""A quiet call is little more than its carrier, but the faint sounds on it lie up to this far out."""
FEATURELESS_LABELS = frozenset({"noise", "unknown", "pulse", "ssb"})
RECOGNISED_PROBABILITY = 0.95
"""A signal with such a label is no skirt if it is named this confidently."""
LASTING_PARTS = 2.5
"""In lengths of a voice's part. No sideband of speech stays for so long."""
HOPS_TIME_FRACTION, DWELL_TIME_FRACTION = 0.8, 0.45
"""Of its parent's time: the most that some of a hopper's hops take, and that one tone does."""
HOPS_BAND_FRACTION = 0.9
"""Of its parent's band, likewise. One tone takes under half."""
BLOCK_WIDTH_RATIO = 1.05
"""A resource block is no wider than its carrier, but for measuring error."""
SEEN_TWICE_RATIO = 4
"""A second view of a signal is on for this many times less than the signal."""
SKIRT_PULSE_RATIO = 4
"""A burst this many times longer than a train's pulses is not their skirt."""


class Parents:
    """The emissions heard in one frame, any of which may be what a new one belongs to."""

    def __init__(self, heard: list[Emission], rate_hz: float) -> None:
        self._heard, self._audio_width = heard, AUDIO_HZ / rate_hz
        self._lows, self._highs = np.array([(each.low, each.high) for each in heard]).reshape(-1, 2).T
        self._absorbed: set[Emission] = set()

    def parent_of(self, new: Emission) -> Emission | None:
        """The one of which it is a single tone, a short stretch of the sweep, the carrier, or a resource block."""
        hoppers = [each for each in self._near(new, HOPPER_REACH) if each.label == "hop"]
        for parent in self._near(new, PARENT_REACH) + hoppers:
            if (
                parent.label in PARENT_LABELS
                and _is_within(new, parent)
                and (_is_dwell(new, parent) or _is_carrier(new, parent) or _is_block(new, parent))
            ):
                self._absorbed.add(new)
                return parent
        return None

    def is_by_product(self, new: Emission) -> bool:
        """Whether it may be a voice's sideband, which comes and goes, or a stronger signal's sidelobe or skirt.

        A second signal there is known by lasting, or by being recognised.
        """
        for voice in self._near(new, VOICE_REACH):
            lasting = new.parts > 2 and new.stop - new.start > LASTING_PARTS * max(voice.last.duration, UNREAD_GAP)
            narrower = new.last.width < voice.high - voice.low
            beside = new.last.high < voice.low or new.last.low > voice.high
            if (
                voice.label in VOICE_LABELS
                and narrower
                and not (
                    lasting or (beside and new.label in DIGITAL_LABELS and new.probability > RECOGNISED_PROBABILITY)
                )
                and VOICE_SIDEBAND_RATIO * new.last.snr < voice.snr
            ):
                return True
        if not new.last.strong and any(
            each.label == new.label and each.snr > SIDELOBE_RATIO * new.snr and _is_within(new, each)
            for each in self._near(new, SIDELOBE_REACH)
        ):
            return True
        featureless = new.label in FEATURELESS_LABELS and (
            new.label == "noise" or new.probability < RECOGNISED_PROBABILITY
        )
        featureless = (featureless and not new.last.steep_skirted) or not (new.last.strong or new.last.detected)
        least_reach = self._audio_width * (new.label == "noise")
        return featureless and any(
            each.snr > PHASE_NOISE_RATIO * new.snr and _is_within(new, each) and not _outlasts_its_pulses(new, each)
            for each in self._near(new, PHASE_NOISE_WIDTHS, least_reach)
        )

    def _near(self, new: Emission, widths: float, least_reach: float = 0.0) -> list[Emission]:
        """The others whose band, widened by that many of its widths on each side, holds its centre."""
        reach, centre = np.maximum(widths * (self._highs - self._lows), least_reach), new.last.centre
        near = np.flatnonzero((self._lows - reach < centre) & (centre < self._highs + reach)).tolist()
        return [each for index in near if (each := self._heard[index]) is not new and each not in self._absorbed]


def _is_dwell(new: Emission, parent: Emission) -> bool:
    """Whether it is where a signal that moves was for a while."""
    hops, level = new.label == "hop", new.snr / parent.snr
    flyback = parent.label in SWEEP_LABELS and FLYBACK_RATIO * new.on_time < parent.on_time
    alike = (1 / FLYBACK_RATIO if flyback else TONE_LEVELS[0]) < level < TONE_LEVELS[1]
    short = new.on_time < min(parent.on_time, parent.stop - new.start + 4 * UNREAD_GAP) * (
        HOPS_TIME_FRACTION if hops else DWELL_TIME_FRACTION
    )
    narrow = new.high - new.low < (parent.high - parent.low) * (HOPS_BAND_FRACTION if hops else 0.5)
    tone = narrow and new.label in (parent.label, "cw", "pulse", "lfm")
    # A fragment with its parent's own band and power, within its time, can only be that signal seen twice.
    centred = abs(new.last.centre - parent.last.centre) < parent.last.width
    twice = centred and SEEN_TWICE_RATIO * new.on_time < parent.on_time and parent.start < new.start
    return parent.label in MOVING_LABELS and alike and short and (tone or twice)


def _is_carrier(new: Emission, parent: Emission) -> bool:
    return (parent.label, new.label) == ("am", "cw") and CARRIER_LEVELS[0] < new.snr / parent.snr < CARRIER_LEVELS[1]


def _is_block(new: Emission, ofdm: Emission) -> bool:
    inside = ofdm.low < new.last.centre < ofdm.high and new.last.width < BLOCK_WIDTH_RATIO * ofdm.last.width
    level = new.snr / new.last.width < BLOCK_RATIO * ofdm.snr / ofdm.last.width
    like = new.label in BLOCK_LABELS or new.last.width * new.on_time < ELEMENT_TIME_BANDWIDTH
    return ofdm.label == "ofdm" and like and inside and level and new.on_time < ofdm.on_time / 2


def _outlasts_its_pulses(new: Emission, train: Emission) -> bool:
    """A train's skirts are pulsed too, which a strong signal's band is wide enough to show."""
    length, pulse_length = (each.last.on_time / len(each.last.on_times) for each in (new, train))
    resolved = new.last.strong and new.last.slack < train.last.longest_gap
    return resolved and length > SKIRT_PULSE_RATIO * pulse_length + new.last.slack


def _is_within(new: Emission, other: Emission) -> bool:
    return other.start - UNREAD_GAP < new.start and new.stop < other.stop + UNREAD_GAP
