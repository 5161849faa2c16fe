"""Whether a new emission is only a piece of one that is on at the time, which one frame alone could not tell."""

import numpy as np

from emitscope.tracking.emission import Emission
from emitscope.tracking.parts import UNREAD_GAP
from emitscope.waveforms import ROAMING_LABELS, TONE_LABELS, VOICE_LABELS

MOVING_LABELS = ROAMING_LABELS | TONE_LABELS | {"fm"}
"""Their whole power is at one frequency at each moment."""
TONE_LEVELS = (0.4, 1.8)
"""Of a piece's power over the whole's. The piece's own band cuts off some."""
BLOCK_LABELS, BLOCK_RATIO = frozenset({"ofdm", "noise", "qpsk", "psk8", "qam", "unknown", "ssb"}), 30.0
"""What some of a cell's subcarriers look like, and how far their density may be over the cell's mean."""
SIDEBAND_RATIO, SIDELOBE_RATIO = 3.0, 20.0
SKIRT_RATIO, SKIRT_WIDTHS = 3000.0, 8.0
"""Phase noise and spurious sidebands lie 35 dB or more down, within a few widths."""
SHAPELESS_LABELS = frozenset({"noise", "unknown", "pulse", "ssb"})
SURE_PROBABILITY = 0.95


class Hosts:
    """The emissions heard in one frame."""

    def __init__(self, heard: list[Emission]) -> None:
        self._heard = heard
        self._lows, self._highs = np.array([(each.low, each.high) for each in heard]).reshape(-1, 2).T
        self._absorbed: set[Emission] = set()

    def whole_of(self, new: Emission) -> Emission | None:
        """The one of which it is a single tone, a short stretch of the sweep, or a resource block."""
        for whole in self._about(new, 0.25):
            short = new.on_time < min(whole.on_time, whole.stop - new.start + 4 * UNREAD_GAP) * (
                0.8 if new.label == "hop" else 0.45
            )
            narrow = new.high - new.low < (whole.high - whole.low) * (0.9 if new.label == "hop" else 0.5)
            alike = TONE_LEVELS[0] < new.snr / whole.snr < TONE_LEVELS[1] and whole.label in MOVING_LABELS
            if whole.label == "am" and new.label == "cw" and 0.6 < new.snr / whole.snr < 1.2 and _is_within(new, whole):
                self._absorbed.add(new)  # its carrier
                return whole
            tone = narrow and new.label in (whole.label, "cw", "pulse", "lfm")
            # A piece with the whole's own band and power, within its time, can only be that signal seen twice.
            twice = (
                4 * new.on_time < whole.on_time
                and whole.start < new.start
                and abs(new.last.centre - whole.last.centre) < whole.last.width
            )
            inside = (
                whole.low < new.last.centre < whole.high
                and new.snr / new.last.width < BLOCK_RATIO * whole.snr / whole.last.width
            )
            block = (
                whole.label == "ofdm"
                and new.label in BLOCK_LABELS
                and inside
                and new.last.width < whole.last.width * 1.05
            )
            if ((alike and short and (tone or twice)) or (block and new.on_time < whole.on_time / 2)) and _is_within(
                new, whole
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
        return shapeless and any(
            each.snr > SKIRT_RATIO * new.snr and _is_within(new, each) for each in self._about(new, SKIRT_WIDTHS)
        )

    def _about(self, new: Emission, widths: float) -> list[Emission]:
        """The others whose band, widened by that many of its widths on each side, holds its centre."""
        reach, centre = widths * (self._highs - self._lows), new.last.centre
        near = np.flatnonzero((self._lows - reach < centre) & (centre < self._highs + reach)).tolist()
        return [each for index in near if (each := self._heard[index]) is not new and each not in self._absorbed]


def _is_within(new: Emission, other: Emission) -> bool:
    return other.start - UNREAD_GAP < new.start and new.stop < other.stop + UNREAD_GAP
