"""Whether a new emission is only a piece of one that is on at the time, which one frame alone could not tell."""

import numpy as np

from emitscope.tracking.emission import Emission
from emitscope.tracking.parts import UNREAD_GAP
from emitscope.waveforms import ROAMING_LABELS, SWEEP_LABELS, TONE_LABELS, VOICE_LABELS

MOVING_LABELS = ROAMING_LABELS | TONE_LABELS | {"fm"}
"""Their whole power is at one frequency at each moment."""
HOST_LABELS = MOVING_LABELS | {"am", "ofdm"}
TONE_LEVELS = (0.4, 1.8)
"""Of a piece's power over the whole's. The piece's own band cuts off some."""
FLYBACK_RATIO = 20.0
"""A sweep's jump clicks, this much more briefly than it lasts, and up to this much more weakly."""
BLOCK_LABELS, BLOCK_RATIO = frozenset({"ofdm", "noise", "qpsk", "psk8", "qam", "unknown", "ssb"}), 30.0
"""What some of a cell's subcarriers look like, and how far their density may be over the cell's mean."""
ELEMENT_CYCLES = 50
"""A few subcarriers for a symbol or two look like a plain pulse."""
SIDEBAND_RATIO, SIDELOBE_RATIO = 3.0, 20.0
SKIRT_RATIO, SKIRT_WIDTHS = 2000.0, 8.0
"""Phase noise and spurious sidebands lie 33 dB or more down, within a few widths."""
SHAPELESS_LABELS = frozenset({"noise", "unknown", "pulse", "ssb"})
SURE_PROBABILITY = 0.95


class Hosts:
    """The emissions heard in one frame."""

    def __init__(self, heard: list[Emission]) -> None:
        self._heard = heard
        self._lows, self._highs = np.array([(each.low, each.high) for each in heard]).reshape(-1, 2).T
        self._absorbed: set[Emission] = set()

    def whole_of(self, new: Emission) -> Emission | None:
        """The one of which it is a single tone, a short stretch of the sweep, the carrier, or a resource block."""
        hoppers = [each for each in self._about(new, 0.6) if each.label == "hop"]  # a box may miss the outermost tone
        for whole in self._about(new, 0.25) + hoppers:
            if (
                whole.label in HOST_LABELS
                and _is_within(new, whole)
                and (_is_moment(new, whole) or _is_carrier(new, whole) or _is_block(new, whole))
            ):
                self._absorbed.add(new)
                return whole
        return None

    def have_made(self, new: Emission) -> bool:
        """Whether it may be a voice's sideband, which comes and goes, or a stronger signal's sidelobe or skirt.

        A second signal there is known by lasting, or by being recognised.
        """
        for voice in self._about(new, 0.3):
            lasting = new.stop - new.start > 2.5 * max(voice.last.duration, UNREAD_GAP)
            narrower = new.last.width < voice.high - voice.low
            if voice.label in VOICE_LABELS and narrower and not lasting and SIDEBAND_RATIO * new.last.snr < voice.snr:
                return True
        if not new.last.plain and any(
            each.label == new.label and each.snr > SIDELOBE_RATIO * new.snr and _is_within(new, each)
            for each in self._about(new, 1.5)
        ):
            return True
        shapeless = new.label in SHAPELESS_LABELS and (new.label == "noise" or new.probability < SURE_PROBABILITY)
        shapeless |= not (new.last.plain or new.last.detected)
        return shapeless and any(
            each.snr > SKIRT_RATIO * new.snr and _is_within(new, each) for each in self._about(new, SKIRT_WIDTHS)
        )

    def _about(self, new: Emission, widths: float) -> list[Emission]:
        """The others whose band, widened by that many of its widths on each side, holds its centre."""
        reach, centre = widths * (self._highs - self._lows), new.last.centre
        near = np.flatnonzero((self._lows - reach < centre) & (centre < self._highs + reach)).tolist()
        return [each for index in near if (each := self._heard[index]) is not new and each not in self._absorbed]


def _is_moment(new: Emission, whole: Emission) -> bool:
    """Whether it is where a signal that moves was for a while."""
    hops, level = new.label == "hop", new.snr / whole.snr
    flyback = whole.label in SWEEP_LABELS and FLYBACK_RATIO * new.on_time < whole.on_time
    alike = (1 / FLYBACK_RATIO if flyback else TONE_LEVELS[0]) < level < TONE_LEVELS[1]
    short = new.on_time < min(whole.on_time, whole.stop - new.start + 4 * UNREAD_GAP) * (0.8 if hops else 0.45)
    narrow = new.high - new.low < (whole.high - whole.low) * (0.9 if hops else 0.5)
    tone = narrow and new.label in (whole.label, "cw", "pulse", "lfm")
    # A piece with the whole's own band and power, within its time, can only be that signal seen twice.
    centred = abs(new.last.centre - whole.last.centre) < whole.last.width
    twice = centred and 4 * new.on_time < whole.on_time and whole.start < new.start
    return whole.label in MOVING_LABELS and alike and short and (tone or twice)


def _is_carrier(new: Emission, whole: Emission) -> bool:
    return (whole.label, new.label) == ("am", "cw") and 0.6 < new.snr / whole.snr < 1.2


def _is_block(new: Emission, cell: Emission) -> bool:
    inside = cell.low < new.last.centre < cell.high and new.last.width < 1.05 * cell.last.width
    level = new.snr / new.last.width < BLOCK_RATIO * cell.snr / cell.last.width
    like = new.label in BLOCK_LABELS or new.last.width * new.on_time < ELEMENT_CYCLES
    return cell.label == "ofdm" and like and inside and level and new.on_time < cell.on_time / 2


def _is_within(new: Emission, other: Emission) -> bool:
    return other.start - UNREAD_GAP < new.start and new.stop < other.stop + UNREAD_GAP
