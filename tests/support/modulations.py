"""Planted modulations with their true parameters, seen through a band that was measured with errors."""

from dataclasses import dataclass, field

import numpy as np
import scipy.fft
import scipy.ndimage

TOLERANCES = {"symbol_rate": 0.02, "period": 0.02, "pulse_width": 0.15, "sweep": 0.05, "depth": 0.1}
LONGEST = 32_768
BARKER = ["+++-+", "+++--+-", "+++---+--+-", "+++++--++-+-+"]


@dataclass
class Planted:
    label: str
    samples: np.ndarray
    truth: dict
    """A parameter that must be left out is None."""
    decimated: bool = True
    band: tuple[float, float] | None = None
    """Its centre and width, where the 99% power band is not meant."""
    tones: np.ndarray = field(default_factory=lambda: np.zeros(0))


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def white(rng, count):
    return rng.standard_normal(2 * count).view(complex) / 2**0.5


def received(rng, planted, snr_db, width_errors=(0.75, 1.6), fills=(0.26, 0.5)):
    """The samples, fill and noise density that the analysis would hand over, and the truth on their scale."""
    count = len(planted.samples)
    powers = abs(planted.samples) ** 2
    on_power = powers[powers > 0.01 * powers.mean()].mean()
    if not planted.decimated:
        density = on_power / 10 ** (snr_db / 10)
        return (planted.samples + white(rng, count) * density**0.5).astype(np.complex64), 1.0, density, planted.truth
    size = scipy.fft.next_fast_len(count + count // 8)
    spectrum = scipy.fft.fftshift(scipy.fft.fft(planted.samples, size))
    low, high = np.searchsorted(np.cumsum(abs(spectrum) ** 2) / size / powers.sum(), [0.005, 0.995]) / size - 0.5
    centre, width = planted.band or ((low + high) / 2, high - low)
    measured = width * rng.uniform(*width_errors)
    shift = round((centre + width * rng.uniform(-0.1, 0.1)) * size)
    kept = scipy.fft.next_fast_len(int(measured * size / rng.uniform(*fills)) + 1)
    step, fill = size / kept, measured * size / kept
    bins = np.rint(scipy.fft.fftfreq(kept) * kept).astype(int)
    at = bins + shift + size // 2
    spectrum = np.where((at >= 0) & (at < size), spectrum[at % size], 0) / step
    density = on_power / 10 ** (snr_db / 10) / (width * step)
    mask = np.sin(np.pi / 2 * np.clip((0.75 - abs(bins) / kept / fill) / 0.2, 0, 1)) ** 2
    samples = scipy.fft.ifft((spectrum + white(rng, kept) * (density * kept) ** 0.5) * mask)[: int(count / step)]
    scales = {"period": 1 / step, "pulse_width": 1 / step, "depth": 1}
    truth = {name: value and value * scales.get(name, step) for name, value in planted.truth.items()}
    truth |= {"carrier": -shift / kept, "tones": planted.tones * step - shift / kept}
    return samples[:LONGEST].astype(np.complex64), fill, density, truth


def from_frequency(frequency):
    return np.exp(2j * np.pi * np.cumsum(frequency))


def held(symbols, length):
    return np.asarray(symbols)[(np.arange(int(len(symbols) * length)) / length).astype(int)]


def raised_cosine(symbols, length, roll_off, exponent):
    impulses = np.zeros(len(symbols) * length, complex)
    impulses[::length] = symbols
    ramp = np.clip((0.5 + roll_off / 2 - abs(scipy.fft.fftfreq(len(impulses))) * length) / roll_off, 0, 1)
    return scipy.fft.ifft(scipy.fft.fft(impulses) * np.sin(np.pi / 2 * ramp) ** (2 * exponent)) * length


def with_gaps(rng, bursts, shortest, longest):
    """Neither phase nor symbol timing carries over a gap."""
    parts = [(np.zeros(int(rng.uniform(shortest, longest))), burst * 1j ** rng.uniform(0, 4)) for burst in bursts]
    return np.concatenate([part for pair in parts for part in pair][1:])


def faded(rng, samples, fades):
    """Rician, with as much power scattered as direct."""
    turns = np.outer(rng.uniform(-fades, fades, 6), np.linspace(0, 1, len(samples)))
    return samples * (1 + white(rng, 6) @ np.exp(2j * np.pi * turns) / 6**0.5)


def constellation(rng, count):
    kind = rng.choice(["bpsk", "qpsk", "pi/4", "psk8", "qam16", "qam64", "apsk"])
    if kind in ("qam16", "qam64"):
        side = 4 if kind == "qam16" else 8
        return "qam", (rng.integers(0, side, (count, 2)) - (side - 1) / 2) @ [1, 1j]
    if kind == "apsk":
        return "qam", rng.choice(np.r_[1j ** (np.arange(4) + 0.5), 2.7 * 1j ** ((np.arange(12) + 0.5) / 3)], count)
    if kind == "pi/4":
        return "qpsk", 1j ** np.cumsum(rng.integers(0, 4, count) + 0.5)
    order = {"bpsk": 2, "qpsk": 4, "psk8": 8}[kind]
    return str(kind), np.exp(2j * np.pi * rng.integers(0, order, count) / order)


def shaped_psk(rng, roll_offs=(0.2, 1)):
    label, symbols = constellation(rng, int(log_uniform(rng, 100, 2000)) + 20)
    return Planted(label, raised_cosine(symbols, 4, log_uniform(rng, *roll_offs), 0.5)[40:-40], {"symbol_rate": 1 / 4})


def steep_psk(rng):
    return shaped_psk(rng, (0.05, 0.2))


def slotted_psk(rng):
    count, slots = rng.integers(60, 250), rng.integers(2, 8)
    label, symbols = constellation(rng, count * slots)
    roll_off = rng.uniform(0.2, 0.5)
    bursts = [raised_cosine(each, 4, roll_off, 0.5) for each in symbols.reshape(slots, -1)]
    return Planted(label, with_gaps(rng, bursts, 20, 200), {"symbol_rate": 1 / 4})


def rectangular_psk(rng):
    label, symbols = constellation(rng, int(log_uniform(rng, 100, 600)))
    return Planted(label, held(symbols, 24), {"symbol_rate": 1 / 24}, band=(0, log_uniform(rng, 2, 16) / 24))


def barker_pulses(rng):
    pulse = held([1.0 if chip == "+" else -1.0 for chip in rng.choice(BARKER)], 24)
    samples = with_gaps(rng, [pulse] * rng.integers(8, 20), 60, 400)
    return Planted("bpsk", samples, {"symbol_rate": 1 / 24}, band=(0, log_uniform(rng, 2, 12) / 24))


def gaussian_fsk(bits, length, index, bandwidth_time):
    spread = 0.1325 * length / bandwidth_time
    return from_frequency(scipy.ndimage.gaussian_filter1d(held(bits - 0.5, length), spread) * index / length)


def gmsk(rng):
    bits = rng.integers(0, 2, int(log_uniform(rng, 100, 2000)))
    return Planted("fsk2", gaussian_fsk(bits, 8, 0.5, log_uniform(rng, 0.3, 2)), {"symbol_rate": 1 / 8})


def gsm_slots(rng):
    bursts = [gaussian_fsk(rng.integers(0, 2, 148), 8, 0.5, 0.3) for _ in range(rng.integers(1, 9))]
    return Planted("fsk2", with_gaps(rng, bursts, 50, 300), {"symbol_rate": 1 / 8})


def gfsk_packet(rng):
    bits = np.r_[np.arange(8) % 2, rng.integers(0, 2, rng.integers(92, 392))]
    index = rng.uniform(0.45, 0.55) if rng.random() < 0.5 else log_uniform(rng, 0.3, 1.5)
    return Planted("fsk2", gaussian_fsk(bits, 8, index, 0.5), {"symbol_rate": 1 / 8})


def spread_msk(rng):
    """The offset QPSK of IEEE 802.15.4, which is MSK: words of 32 chips, after a preamble of eight alike."""
    word, odd = np.array(list("11011001110000110101001000101110"), int), np.arange(32) % 2
    words = [np.roll(word, 4 * shift) ^ (odd * flip) for flip in (0, 1) for shift in range(8)]
    chips = np.concatenate([words[each] for each in np.r_[[0] * 8, rng.integers(0, 16, rng.integers(6, 60))]])
    bits = chips ^ np.roll(chips, 1) ^ np.resize(odd, len(chips))
    return Planted("fsk2", from_frequency(held(bits - 0.5, 8) / 16), {"symbol_rate": 1 / 8})


def wide_fsk_packets(rng):
    index = log_uniform(rng, 1, 20)
    length = int(4 * index + 12)
    preamble = np.arange(rng.integers(16, 64)) // rng.choice([1, 1, 2]) % 2
    packets = [np.r_[preamble, rng.integers(0, 2, rng.integers(40, 100))] for _ in range(rng.integers(1, 4))]
    bursts = [from_frequency(held(bits - 0.5, length) * index / length) for bits in packets]
    tones = np.array([-0.5, 0.5]) * index / length
    return Planted("fsk2", with_gaps(rng, bursts, 3 * length, 9 * length), {"symbol_rate": 1 / length}, tones=tones)


def pager(rng):
    index = log_uniform(rng, 3, 18)
    samples = gaussian_fsk(rng.integers(0, 2, rng.integers(50, 130)), 64, index, rng.uniform(1, 4))
    return Planted("fsk2", samples, {"symbol_rate": 1 / 64}, tones=np.array([-0.5, 0.5]) * index / 64)


def teleprinter(rng):
    halves = [np.r_[0, 0, np.repeat(rng.integers(0, 2, 5), 2), 1, 1, 1] for _ in range(rng.integers(14, 40))]
    samples = from_frequency(held(np.concatenate(halves) - 0.5, 32) * log_uniform(rng, 2, 18) / 64)
    return Planted("fsk2", faded(rng, samples, 3), {"symbol_rate": 1 / 64})


def shaped_fsk4(rng):
    count, slots = rng.integers(300, 1000), rng.random() < 0.4
    levels = (np.arange(4) - 1.5) * rng.uniform(0.22, 0.4) / 8
    frequency = raised_cosine(rng.choice(levels, count), 8, rng.uniform(0.2, 0.5), rng.choice([0.5, 1])).real
    samples = from_frequency(frequency)
    samples = with_gaps(rng, np.array_split(samples, count // 132), 50, 300) if slots else samples
    return Planted("fsk4", samples, {"symbol_rate": 1 / 8}, tones=levels)


def mfsk(rng):
    order = rng.choice([4, 6, 8, 16, 32])
    length = 4 * order + 8
    tones = (np.arange(order) - (order - 1) / 2) * rng.uniform(1, 1.5) / length
    frequency = scipy.ndimage.gaussian_filter1d(held(rng.choice(tones, rng.integers(100, 200)), length), length / 15)
    return Planted("fsk4" if order == 4 else "mfsk", from_frequency(frequency), {"symbol_rate": 1 / length})


def hopper(rng):
    tones, dwell = np.linspace(-0.2, 0.2, rng.integers(5, 30)), log_uniform(rng, 80, 500)
    count = int(np.clip(20_000 / dwell, 30, 120))
    samples = from_frequency(held(rng.choice(tones, count), dwell)) * held(1j ** rng.uniform(0, 4, count), dwell)
    blanked = np.arange(len(samples)) / dwell % 1 > rng.choice([1, 1, 0.95, 0.85, 0.65])
    return Planted("hop", samples * ~blanked, {"symbol_rate": 1 / dwell})


def ofdm_symbols(rng, count, size, used, prefix):
    spectrum = np.zeros((count, size), complex)
    spectrum[:, np.arange(used) - used // 2] = 1j ** rng.integers(0, 4, (count, used))
    bodies = scipy.fft.ifft(spectrum) * size / used**0.5
    return np.hstack([bodies[:, -prefix:], bodies]).ravel()


def ofdm_packets(rng):
    """With the two repeating preambles of Wi-Fi."""
    short, long = np.tile(ofdm_symbols(rng, 1, 32, 13, 8)[8:], 10), np.tile(ofdm_symbols(rng, 1, 128, 52, 8)[8:], 3)
    counts = [int(log_uniform(rng, 12, 80)) for _ in range(rng.integers(1, 4))]
    packets = [np.r_[short, long[64:], ofdm_symbols(rng, count, 128, 52, 32)] for count in counts]
    return Planted("ofdm", with_gaps(rng, packets, 50, 400), {"symbol_rate": 1 / 160})


def ofdm_carrier(rng):
    size = int(rng.choice([256, 512, 1024, 2048]))
    prefix = int(size * rng.choice([1 / 16, 0.07, 0.07, 1 / 8, 1 / 4]))
    samples = ofdm_symbols(rng, max(int(rng.uniform(8000, 16_000) / size), 6), size, int(0.6 * size), prefix)
    return Planted("ofdm", samples[rng.integers(size) :], {"symbol_rate": 1 / (size + prefix)})


def sweep_shape(label, turns):
    turn = turns % 1
    return {"lfm": turn - 0.5, "fm_tri": 0.5 - 2 * abs(turn - 0.5), "fm_sin": np.sin(2 * np.pi * turn) / 2}[label]


def sweep(rng):
    label, count = str(rng.choice(["lfm", "fm_tri", "fm_sin"])), int(log_uniform(rng, 1000, 16_000))
    period = log_uniform(rng, 60, count / 2)
    frequency = rng.choice([-0.15, 0.15]) * sweep_shape(label, np.arange(count) / period + rng.random())
    return Planted(label, from_frequency(frequency), {"period": period, "sweep": 0.15})


def fading_sweep(rng):
    planted = sweep(rng)
    planted.samples = faded(rng, planted.samples, 2)
    return planted


def sweep_beyond_the_band(rng):
    """The receiver cuts it, or it aliases. An aliased span of whole bands would look like that of one."""
    count, span = int(log_uniform(rng, 1000, 8000)), rng.uniform(1.1, 3)
    period = log_uniform(rng, 60, count / 2)
    frequency = span * sweep_shape("lfm", np.arange(4 * count) / 4 / period + rng.random())
    passed = np.clip((0.5 - abs(frequency)) / 0.08, 0, 1) if rng.random() < 0.5 or abs(span - round(span)) < 0.12 else 1
    return Planted("lfm", (from_frequency(frequency / 4) * passed)[::4], {"period": period, "sweep": span}, False)


def chirped_pulses(rng):
    width = int(log_uniform(rng, 100, 3000))
    pulse = from_frequency(np.linspace(-0.1, 0.1, width) * rng.choice([-1, 1]))
    gap = rng.uniform(40, 100) + width * rng.uniform(0.1, 1)
    samples = with_gaps(rng, [pulse] * rng.integers(1, 6), gap, gap * rng.choice([1, 1.5]))
    return Planted("lfm", samples, {"sweep": 0.2, "period": None})


def chirp_spread_spectrum(rng):
    length = 3 * 2 ** rng.integers(6, 10)
    shifts = np.r_[np.zeros(rng.choice([0, 8])), rng.random(max(rng.integers(6000, 16_000) // length, 8))]
    frequency = sweep_shape("lfm", np.arange(length) / length + shifts[:, None]).ravel() / 3
    return Planted("lfm", from_frequency(frequency), {"sweep": 1 / 3, "period": length})


def tone_am(rng):
    depth, time = rng.uniform(0.25, 1), np.arange(int(log_uniform(rng, 800, 16_000)))
    samples = 1 + depth * np.cos(2 * np.pi * (time / 16 + rng.random()))
    return Planted("am", samples, {"period": 16, "depth": depth}, band=(0, log_uniform(rng, 1, 8) / 8))


def message_fm(rng):
    """A limiter gives the message a definite peak."""
    count = int(log_uniform(rng, 4000, 16_000))
    message = scipy.ndimage.gaussian_filter1d(rng.standard_normal(count), log_uniform(rng, 8, 40))
    if rng.random() < 0.3:
        tone = np.sin(np.arange(count) * 0.08 / log_uniform(rng, 1, 10) * 2 * np.pi)
        return Planted("fm", from_frequency(0.08 * tone), {"sweep": 0.16})
    return Planted("fm", from_frequency(0.08 * np.tanh(1.5 * message / message.std())), {"sweep": 0.16})


def regular_train(rng):
    period = log_uniform(rng, 30, 600)
    width = max(period * log_uniform(rng, 0.03, 0.6), 8)
    samples = (np.arange(max(int(period * 12), 6000)) / period + rng.random()) % 1 < width / period
    band = (0, min(log_uniform(rng, 2, 10) / width, 0.4))
    return Planted("pulse", samples.astype(float), {"period": period, "pulse_width": width}, band=band)


FAMILIES = [
    *(shaped_psk, steep_psk, slotted_psk, rectangular_psk, barker_pulses),
    *(gmsk, gsm_slots, gfsk_packet, spread_msk, wide_fsk_packets, pager, teleprinter, shaped_fsk4, mfsk, hopper),
    *(ofdm_packets, ofdm_carrier),
    *(sweep, fading_sweep, sweep_beyond_the_band, chirped_pulses, chirp_spread_spectrum),
    *(tone_am, message_fm, regular_train),
]


def outcome(found, truth):
    wanted = {name: value for name, value in truth.items() if name in TOLERANCES}
    for name in wanted.keys() & found.keys():
        if wanted[name] is None or abs(found[name] / wanted[name] - 1) > TOLERANCES[name]:
            return "wrong"
    return "right" if all(name in found for name, value in wanted.items() if value) else "missing"
