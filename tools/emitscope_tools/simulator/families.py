"""Random members of each label's family, over ranges as wide as the air's. All are for complex samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import out_of_set, waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, keyed, train
from emitscope_tools.simulator.waveforms import Waveform

SYMBOLS = 512
LONGEST_PERIOD = 80_000
"""A pattern slower than this does not repeat within the detector's view."""

Family = Callable[[Draw, float, float], Emitter]
"""From a start and a stop time to an emitter at frequency 0 and 0 dB."""


def steady(draw: Draw, waveform: Waveform, start: float, stop: float) -> Emitter:
    """On from start to stop. One that starts in view runs from the beginning of its data."""
    lead = -start if start > 0 else draw.uniform(0, 1e7)
    return Emitter(waveform, 0.0, 0.0, burst(start, stop), lead=lead)


def pulsed(draw: Draw, shape: Callable[[float], Waveform], start: float, stop: float, shortest: float) -> Emitter:
    """A train of pulses, each holding one run of ``shape(width)``."""
    period = draw.log_uniform(2 * shortest, min((stop - start) / 2.5, 60_000))
    width = period * draw.log_uniform(max(0.03, min(shortest / period, 0.5)), 0.92)
    return Emitter(shape(width), 0.0, 0.0, train(start, stop, period, width), lead=None)


def _cw(draw: Draw, start: float, stop: float) -> Emitter:
    return steady(draw, waveforms.carrier(), start, stop)


def _pulse(draw: Draw, start: float, stop: float) -> Emitter:
    if draw.chance(0.35):
        return pulsed(draw, lambda width: waveforms.carrier(), start, stop, draw.pick([4, 4, 800]))
    unit = draw.log_uniform(20, 400) if draw.chance(0.55) else draw.log_uniform(2.5, 4000)
    unit = min(unit, (stop - start) / 16)
    count = int((stop - start) / unit)
    bits = draw.rng.integers(0, 2, count)
    coding = draw.pick(["level", "manchester", "width", "position", "morse"])
    if coding == "level":
        levels = bits
    elif coding == "manchester":
        levels = np.column_stack([bits, 1 - bits]).ravel()
    else:
        long = draw.integer(1, 2)
        ons, offs = {
            "width": (1 + long * bits, 1 + long * (1 - bits) if draw.chance(0.6) else np.full(count, long + 1)),
            "position": (np.ones(count, int), (1 + bits * long) * draw.integer(1, 4)),
            "morse": (1 + 2 * bits, draw.rng.choice([1, 1, 1, 3, 3, 7], count)),
        }[coding]
        levels = np.repeat(np.tile([1, 0], count), np.column_stack([ons, offs]).ravel())
    if draw.chance(0.25):  # a long mark for the receiver's gain to settle on
        levels = np.concatenate([np.ones(min(draw.integer(3, 16), count // 4)), np.zeros(draw.integer(1, 4)), levels])
    levels = np.concatenate([[1], levels[: count - 3], [0, 1]])
    emitter = Emitter(waveforms.carrier(), 0.0, 0.0, keyed(levels, start, unit))
    if draw.chance(0.35):
        emitter = replace(emitter, pull=(draw.sign() * draw.log_uniform(3e-4, 0.04), unit * draw.log_uniform(0.05, 2)))
    return replace(emitter, off_level=draw.log_uniform(0.003, 0.2) if draw.chance(0.2) else 0.0)


def _am(draw: Draw, start: float, stop: float) -> Emitter:
    longest = min((stop - start) / 3, 50_000)
    if draw.chance(0.5):
        waveform = waveforms.tone_am(draw.uniform(0.25, 0.95), draw.log_uniform(12, longest))
    else:
        message = np.tanh(draw.message(slope=draw.uniform(0, 1)) * draw.uniform(1, 3))
        waveform = waveforms.message_am(message, draw.log_uniform(12 / longest, 0.15), draw.uniform(0.5, 1))
    return steady(draw, waveform, start, stop)


def _fm(draw: Draw, start: float, stop: float) -> Emitter:
    index = draw.log_uniform(1, 20)
    deviation = draw.log_uniform(min(max(0.004, 30 * index / (stop - start)), 0.2), 0.33)
    message = np.tanh(draw.message(slope=draw.uniform(0, 1.2)) * draw.uniform(0.5, 2.5))
    message /= np.abs(message).max()
    if draw.chance(0.25):  # analogue video: a sync tip on every line
        line = np.arange(len(message)) % draw.pick([256, 512, 1024])
        message = np.where(line < 0.08 * line.max(), -1, 0.3 + 0.7 * message)
    return steady(draw, waveforms.message_fm(message, min(deviation / index, 0.2), deviation), start, stop)


def _sweep(draw: Draw, label: str, start: float, stop: float, exponent: float = 1.0) -> Emitter:
    period = draw.log_uniform(40 if draw.chance(0.4) else 2000, min((stop - start) / 1.5, LONGEST_PERIOD))
    least = (0.8 if label == "fm_sin" else 8) / period
    span = draw.sign() * draw.log_uniform(max(least, 0.004 if draw.chance(0.3) else 0.02), 0.85)
    if label == "fm_sin" and draw.chance(0.3):  # a swing of phase too small to show as a curve
        period = draw.log_uniform(12, min((stop - start) / 3, 1500))
        span = 2 * draw.log_uniform(0.6, min(4, 0.2 * period)) / period
    return steady(draw, waveforms.sweep(label, span, period, exponent), start, stop)


def _lfm(draw: Draw, start: float, stop: float) -> Emitter:
    kind = draw.weighted({"sawtooth": 3, "single": 3, "pulsed": 2.5, "shifted": 1.5})
    span = draw.sign() * draw.log_uniform(0.012, 0.9)
    if kind == "single" and start < 0:  # slower than the view is long
        return steady(
            draw,
            waveforms.sweep("lfm", span, draw.log_uniform(40_000, draw.pick([4e5, 4e7 * abs(span)]))),
            start,
            stop,
        )
    if kind == "single":
        span = np.sign(span) * max(abs(span), 10 / (stop - start))
        return steady(draw, waveforms.sweep("lfm", span, stop - start), start, stop)
    if kind == "pulsed" and stop - start > 80 / abs(span):
        return pulsed(draw, lambda width: waveforms.sweep("lfm", span, width), start, stop, 12 / abs(span))
    period = 2 ** draw.integer(6, 12) / abs(span)
    if kind == "shifted" and period < min((stop - start) / 2, 50_000):
        shifts = draw.rng.random(64) * (np.arange(64) >= draw.integer(0, 10))
        return steady(draw, waveforms.shifted_chirps(shifts, span, period), start, stop)
    return _sweep(draw, "lfm", start, stop)


def _data(draw: Draw, levels: int) -> np.ndarray:
    """Random symbols, often after a preamble, and sometimes line-coded or padded."""
    data = draw.rng.integers(0, levels, SYMBOLS)
    if levels == 2 and draw.chance(0.2):
        data = np.column_stack([data, 1 - data]).ravel()[:SYMBOLS]
    if draw.chance(0.5):
        preamble = round(draw.log_uniform(8, 400 if levels == 2 else 14))
        pattern = draw.pick([[0, 1], [0, 1], [0, 0, 1, 1], [0] * 7 + [1], [0, 1, *draw.rng.integers(0, 2, 6)]])
        data[:preamble] = np.resize(pattern, preamble) * (levels - 1)
    return data


def _fsk(draw: Draw, levels: int, start: float, stop: float) -> Emitter:
    narrow = draw.chance(0.35 if levels == 2 else 0.5)
    index = (draw.uniform(0.45, 1.1) if levels == 2 else draw.uniform(0.25, 0.4)) if narrow else draw.log_uniform(1, 50)
    longest = min((stop - start) / (8 * levels), 4000)
    shortest = max(3, (index * (levels - 1) + 2) / 0.6)
    length = draw.log_uniform(shortest, max(min(longest, 60 * shortest if draw.chance(0.6) else longest), 3))
    spacing = min(index / length, 0.5 / (levels - 1))
    if not narrow and draw.chance(0.35):  # tones far enough apart to pass for separate signals
        spacing = max(draw.uniform(0.06, 0.45) / (levels - 1), spacing)
    tones = (np.arange(levels) - (levels - 1) / 2 + draw.rng.uniform(-0.4, 0.4, levels) * draw.chance(0.15)) * spacing
    smoothing = draw.uniform(0.1, 0.4) if draw.chance(0.8 if narrow else 0.2) else draw.pick([0, 0, 0.04])
    waveform = waveforms.frequency_keyed(
        f"fsk{levels}", tones[_data(draw, levels)], length, continuous=narrow or draw.chance(0.7), smoothing=smoothing
    )
    return steady(draw, waveform, start, stop)


def _hop(draw: Draw, start: float, stop: float) -> Emitter:
    count = round(draw.log_uniform(5, 50))
    dwell = draw.log_uniform(40 if draw.chance(0.3) else 800, min((stop - start) / 10, 8000))
    span = draw.log_uniform(max(0.015, 2 * count / dwell), 0.85)
    tones = (np.arange(count) + draw.rng.random(count) * draw.chance(0.4)) * span / count - span / 2
    order = np.concatenate([draw.rng.permutation(count) for _ in range(draw.pick([1, 8]))])
    waveform = waveforms.frequency_keyed("hop", tones[order], dwell, continuous=draw.chance(0.5))
    if draw.chance(0.4):
        symbols = waveforms.phasor(draw.rng.integers(0, 4, SYMBOLS) / 4)
        data = waveforms.phase_keyed("hop", symbols, count / span * draw.uniform(1.5, 6), 0.5)
        waveform = replace(waveform, envelope=data.envelope, line_width=max(data.line_width, 1 / dwell))
    if draw.chance(0.3):
        return Emitter(waveform, 0.0, 0.0, train(start, stop, dwell, dwell * draw.uniform(0.4, 0.95)), lead=-start)
    return steady(draw, waveform, start, stop)


def _keyed_data(draw: Draw, label: str, symbols: np.ndarray, start: float, stop: float) -> Emitter:
    roll_off = draw.uniform(0.2, 1) if draw.chance(0.65) else None
    length = draw.log_uniform(2.0 if roll_off else 3, max(min((stop - start) / 40, draw.pick([8, 40, 1500])), 3))
    return steady(draw, waveforms.phase_keyed(label, symbols, max(length, 2.2), roll_off), start, stop)


def _bpsk(draw: Draw, start: float, stop: float) -> Emitter:
    if draw.chance(0.25):
        code = draw.pick(list(waveforms.BARKER.values()))
        if stop - start < 600 or (start > 0 and stop - start < 30_000 and draw.chance(0.5)):
            return steady(draw, waveforms.phase_keyed("bpsk", code, (stop - start) / len(code)), start, stop)
        return pulsed(draw, lambda width: waveforms.phase_keyed("bpsk", code, width / len(code)), start, stop, 52)
    return _keyed_data(draw, "bpsk", 2 * _data(draw, 2) - 1, start, stop)


def _qpsk(draw: Draw, start: float, stop: float) -> Emitter:
    turns = draw.rng.integers(0, 4, 2 * SYMBOLS) / 4 + np.arange(2 * SYMBOLS) / 8 * draw.chance(0.3)
    return _keyed_data(draw, "qpsk", waveforms.phasor(turns), start, stop)


def _qam(draw: Draw, side: int, count: int) -> np.ndarray:
    return (2.0 * draw.rng.integers(0, side, 2 * count) - (side - 1)).view(complex)


def _ofdm(draw: Draw, start: float, stop: float) -> Emitter:
    width = draw.uniform(0.5, 0.92) if draw.chance(0.35) else draw.log_uniform(max(0.015, 100 / (stop - start)), 0.6)
    subcarriers = draw.pick([12, 24, 53, 53, 57, 128, 300, 600])
    symbols = _qam(draw, draw.pick([2, 4, 8]), subcarriers * (2400 // subcarriers)).reshape(-1, subcarriers)
    symbols[:, subcarriers // 2] *= draw.chance(0.4)
    if subcarriers < 100 and draw.chance(0.5):  # a training field on every fourth subcarrier
        symbols[:2] = 2 * symbols[0] * (np.arange(subcarriers) % 4 == 0)
    waveform = waveforms.ofdm(symbols, width, draw.pick([1 / 4, 1 / 8, 1 / 14]))
    if draw.chance(0.3):  # packets, nearly back to back
        edges = start + np.cumsum(draw.rng.uniform(1, [1.5, 12], (400, 2)) * draw.log_uniform(60, 400) / width)
        bursts = edges.reshape(-1, 2)
        if len(bursts := bursts[bursts[:, 1] < stop]):
            return Emitter(waveform, 0.0, 0.0, bursts, lead=None)
    return steady(draw, waveform, start, stop)


def _polyphase(draw: Draw, start: float, stop: float) -> Emitter:
    """One run of a code, a train of runs, or runs without a break."""
    code = out_of_set.polyphase_code(draw)
    shortest = 3.0 * len(code)

    def shape(width: float) -> Waveform:
        return waveforms.phase_keyed("unknown", code, max(width, shortest) / len(code))

    if start > 0 and stop - start < 60_000 and draw.chance(0.45):
        return steady(draw, shape(stop - start), start, stop)
    if stop - start > 8 * shortest and draw.chance(0.35):
        return pulsed(draw, shape, start, stop, shortest)
    return steady(draw, shape(draw.log_uniform(shortest, min(stop - start, 400 * len(code)))), start, stop)


def _unknown(draw: Draw, start: float, stop: float) -> Emitter:
    kind = draw.weighted({"qam": 0.8, "curved": 0.7, "crossed": 0.5, "polyphase": 4, "tones": 1.6, "voice": 0.9})
    if kind == "polyphase":
        return _polyphase(draw, start, stop)
    if kind in ("tones", "voice"):
        width = draw.log_uniform(max(0.012, 150 / (stop - start)), 0.5)
        return steady(
            draw, (out_of_set.voice if kind == "voice" else out_of_set.parallel_tones)(draw, width), start, stop
        )
    if kind == "qam":
        return _keyed_data(draw, "unknown", _qam(draw, draw.pick([4, 8]), SYMBOLS), start, stop)
    if kind == "curved":
        return _sweep(draw, "unknown", start, stop, draw.uniform(2.5, 5) ** draw.sign())
    params = _sweep(draw, "lfm", start, stop).waveform.params
    return steady(draw, waveforms.crossed_chirps(params["sweep"], params["period"]), start, stop)


FAMILIES: dict[str, Family] = {
    "cw": _cw,
    "pulse": _pulse,
    "am": _am,
    "lfm": _lfm,
    "fm_tri": lambda draw, start, stop: _sweep(draw, "fm_tri", start, stop),
    "fm_sin": lambda draw, start, stop: _sweep(draw, "fm_sin", start, stop),
    "bpsk": _bpsk,
    "fsk2": lambda draw, start, stop: _fsk(draw, 2, start, stop),
    "fsk4": lambda draw, start, stop: _fsk(draw, 4, start, stop),
    "hop": _hop,
    "qpsk": _qpsk,
    "ofdm": _ofdm,
    "fm": _fm,
    "unknown": _unknown,
}
DETECTOR_LABELS = tuple(FAMILIES)
"""What the shipped networks are trained to name. A new entry in `FAMILIES` is a new label."""
