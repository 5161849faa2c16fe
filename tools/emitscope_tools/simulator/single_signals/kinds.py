"""Every label's family of clean signals."""

import numpy as np

from emitscope_tools.simulator.channel import shifted
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals import keyed, multicarrier, swept, voices
from emitscope_tools.simulator.single_signals.clean import CleanSignal, Kind

MIXED = ("lfm", "lfm", "fm_tri", "fm_sin", "hop", "fm", "fsk2", "bpsk", "qpsk", "pulse", "am")
LEAST_MIXED_SAMPLES = 600


def _mixture(draw: Draw, time_bandwidth: float) -> CleanSignal:
    """Two or three emitters of about one strength, on top of each other."""
    parts: list[np.ndarray] = []
    wanted = draw.pick([2, 2, 3])
    while len(parts) < wanted:
        samples = KINDS[draw.pick(MIXED)](draw, min(max(time_bandwidth, 400), 6000)).samples
        if len(samples) >= LEAST_MIXED_SAMPLES:
            parts.append(samples)
    count = min(map(len, parts))
    total = np.zeros(count, np.complex64)
    for part in parts:
        gain = draw.amplitude(-5, 0) / (float(np.linalg.norm(part[:count])) + 1e-9)
        total += np.complex64(gain) * shifted(part[:count], 1, draw.uniform(-0.13, 0.13))
    return CleanSignal(total, least_snr_db=8)


def _unknown(draw: Draw, time_bandwidth: float) -> CleanSignal:
    return draw.weighted({swept.polyphase: 5, swept.curved: 1, swept.crossed: 0.5, _mixture: 3})(draw, time_bandwidth)


KINDS: dict[str, Kind] = {
    "cw": voices.cw,
    "pulse": keyed.pulse,
    "am": voices.am,
    "lfm": swept.lfm,
    "fm_tri": swept.fm_tri,
    "fm_sin": swept.fm_sin,
    "bpsk": keyed.bpsk,
    "fsk2": keyed.fsk2,
    "fsk4": keyed.fsk4,
    "hop": swept.hop,
    "qpsk": keyed.qpsk,
    "ofdm": multicarrier.ofdm,
    "fm": voices.fm,
    "ssb": voices.ssb,
    "noise": voices.noise,
    "psk8": keyed.psk8,
    "qam": keyed.qam,
    "mfsk": keyed.mfsk,
    "unknown": _unknown,
}
