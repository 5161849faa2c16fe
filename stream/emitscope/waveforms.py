"""The built-in labels, and what the analysis and the monitor know about each."""

LABELS = (
    *("cw", "pulse", "am", "lfm", "fm_tri", "fm_sin", "bpsk", "fsk2", "fsk4", "hop", "qpsk", "ofdm", "fm"),
    *("ssb", "noise", "psk8", "qam", "mfsk", "unknown"),
)
MAX_LABEL_CHARACTERS = 64
"""Of one that a user types or annotates."""
LINE_LABELS = frozenset({"cw", "am", "pulse"})
"""These have a spectral line at their carrier."""
CARRIER_LABELS = LINE_LABELS | {"bpsk", "qpsk", "psk8", "qam"}
"""Their carrier can be measured. Any other's is the middle of its band."""
SWEEP_LABELS = frozenset({"lfm", "fm_tri", "fm_sin"})
AGILE_LABELS = SWEEP_LABELS | {"hop"}
"""Frequency-agile signals. One frame may show only a part of their band."""
FSK_LABELS = frozenset({"fsk2", "fsk4", "mfsk"})
TONE_LABELS = FSK_LABELS | {"hop"}
DIGITAL_LABELS = frozenset({"bpsk", "qpsk", "psk8", "qam", "fsk2", "fsk4", "mfsk", "ofdm"})
CONSTANT_ENVELOPE_LABELS = AGILE_LABELS | TONE_LABELS | {"cw", "pulse", "fm"}
"""While they are on."""
VOICE_CARRIER_LABELS = frozenset({"am", "fm"})
"""In a pause these are a bare carrier."""
VOICE_LABELS = VOICE_CARRIER_LABELS | {"ssb"}
TRAIN_LABELS = frozenset({"pulse", "lfm", "bpsk"})
"""A radar's pulses, whose timing is sought even where single pulses are too faint to see."""
