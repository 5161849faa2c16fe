"""Carriers, analogue modulation and noise."""

import numpy as np
import scipy.fft

from emitscope_tools.simulator import analogue, channel, digital, sweeps
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import BAND, CleanSignal, from_scenes, in_packets, sample_count
from emitscope_tools.simulator.waveforms import phasor


def cw(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"steady": 4, "burst": 2, "noisy": 1.5, "wobbling": 1.5, "drifting": 1})
    if kind == "burst":
        count = sample_count(draw.log_uniform(12, 200))
        samples = channel.gate(count, 1, np.array([[0, count - 1.0]]), draw.log_uniform(1, count / 5))
        pull = (
            draw.uniform(-0.7, 0.7) * draw.chance(0.3) * np.exp(-np.arange(count) / (count * draw.uniform(0.02, 0.3)))
        )
        return CleanSignal(samples * phasor(pull), True, draw.log_uniform(5, 40) / count)
    time_bandwidth = draw.log_uniform(8, 500) if draw.chance(0.6) else draw.log_uniform(300, max(time_bandwidth, 4000))
    count = sample_count(time_bandwidth)
    samples = np.ones(count, np.complex64)
    if kind == "noisy":
        samples = channel.with_phase_noise(draw, samples, 1, draw.log_uniform(1e-4, 0.02))
    elif kind == "wobbling":
        swing = min(draw.log_uniform(0.2, 8) / count, 0.06)
        samples = analogue.frequency_modulated(swing * channel.wander(draw, count, draw.log_uniform(0.5, 4)), 1)
    elif kind == "drifting":
        samples = analogue.frequency_modulated(
            np.linspace(-1, 1, count) * min(draw.log_uniform(0.2, 3) / count, 0.1), 1
        )
    if draw.chance(0.3):
        samples = channel.faded(draw, samples, count, draw.log_uniform(0.3, 4), draw.log_uniform(0.05, 0.8))
    if draw.chance(0.15):  # mains hum, or a switching supply's ripple
        ripple = phasor(np.arange(count) * draw.log_uniform(0.01, 0.2) + draw.uniform()).real
        samples = samples * (1 + np.complex64(draw.amplitude(-40, -22)) * ripple)
    offset = draw.uniform(-0.3, 0.3) * BAND * draw.chance(0.3)
    return CleanSignal(samples, draw.chance(0.2), least_snr_db=0, band=(offset - BAND / 2, offset + BAND / 2))


def am(draw: Draw, time_bandwidth: float) -> CleanSignal:
    if draw.chance(0.3):
        periods = draw.log_uniform(3.5, max(min(time_bandwidth / 2, 600), 8))
        period = draw.log_uniform(6, 12 if draw.chance(0.6) else 100)
        count = sample_count(periods * period, 1)
        passed = sweeps.periods_passed(draw, count, 1, period, draw.pick([0, 0, 0.2])) + draw.uniform()
        samples = (1 + draw.uniform(0.2, 1) * phasor(passed).real).astype(np.complex64)
        return CleanSignal(
            samples, least_width=draw.uniform(2.2, 3.5) / period if draw.chance(0.7) else 0.35, least_snr_db=10
        )
    audio_hz = draw.log_uniform(2500, 9000)
    rate_hz = 2 * audio_hz / BAND
    count = sample_count(max(time_bandwidth, draw.log_uniform(150, 5000)))
    depth = draw.uniform(0.2, 1)
    if draw.chance(0.12):
        samples = 1 + depth * np.tanh(channel.wander(draw, count, count * BAND / 2)).astype(np.complex64)
    else:
        samples = analogue.am(draw, count, rate_hz, audio_hz, depth)
    # With its sidebands under the noise it would be an unmodulated carrier.
    least_snr_db = 5 - 20 * float(np.log10(np.std(samples)))
    if draw.chance(0.3):
        samples = channel.echoed(draw, samples, rate_hz, draw.log_uniform(2e-4, 3e-3), draw.uniform(-15, -2))
    if draw.chance(0.4):
        samples = channel.faded(draw, samples, rate_hz, draw.log_uniform(0.1, 3), draw.log_uniform(0.1, 1.5))
    return CleanSignal(
        samples,
        least_width=BAND * (draw.uniform(0.5, 1.2) if draw.chance(0.6) else draw.uniform(0.25, 0.5)),
        least_snr_db=least_snr_db,
    )


def _message_fm(draw: Draw, time_bandwidth: float) -> CleanSignal:
    """By a limited, band-limited message that never pauses."""
    count, index = sample_count(max(time_bandwidth, 150)), draw.log_uniform(0.6, 6)
    highest = BAND / 2 / (index + 0.7)
    fraction = scipy.fft.rfftfreq(count).astype("f4") / highest
    gain = (fraction > draw.pick([0, 0.02, 0.1])) * (0.1 + fraction) ** -draw.pick([0, 0, draw.uniform(-0.5, 1)])
    gain /= np.sqrt(1 + np.minimum(fraction, 4) ** draw.pick([6, 12, 60]))
    message = scipy.fft.irfft(channel.gaussian(draw, len(fraction)) * gain, count)
    message = np.tanh(draw.log_uniform(0.3, 2) * message / message.std())
    return CleanSignal(
        analogue.frequency_modulated(index * highest * message / np.abs(message).max(), 1), least_snr_db=6
    )


def fm(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted(
        {"speech": 5, "data": 0.7, "silence": 0.9, "broadcast": 4, "video": 0.6, "message": 2.5, "other": 0.5}
    )
    if kind == "message":
        return _message_fm(draw, time_bandwidth)
    if kind == "other":
        return from_scenes(draw, "fm", max(time_bandwidth, 100), BAND)
    if kind == "video":
        line = draw.log_uniform(150, 2500)
        count = sample_count(max(time_bandwidth, 2.5 * line * BAND))
        return CleanSignal(analogue.video_fm(draw, count, 1, draw.uniform(0.08, 0.2), line), least_snr_db=6)
    if kind == "broadcast":
        loudness = draw.uniform(0.2, 0.9) if draw.chance(0.7) else draw.log_uniform(0.01, 0.2)
        count = sample_count(max(time_bandwidth, draw.log_uniform(400, 4000)))
        samples = analogue.broadcast_fm(draw, count, 480e3, loudness, loudness < 0.1 or draw.chance(0.85))
        if draw.chance(0.3):
            samples = channel.echoed(draw, samples, 480e3, draw.log_uniform(2e-6, 2e-5), draw.uniform(-25, -6))
        return CleanSignal(samples, least_width=draw.uniform(0.09, 0.25 if draw.chance(0.7) else 0.42), least_snr_db=6)
    deviation_hz = draw.pick([2500, 2500, 5000, draw.log_uniform(1500, 8000)])
    if kind == "silence":
        rate_hz = deviation_hz * draw.pick([1.5, 3, 8])
        samples = analogue.narrow_fm(
            draw, sample_count(rate_hz * draw.log_uniform(0.03, 1.2), 1), rate_hz, deviation_hz, kind
        )
        return CleanSignal(samples, least_width=draw.pick([0.2, 0.4]), least_snr_db=12)
    rate_hz = 2 * (deviation_hz + 2500) / 0.45
    samples = analogue.narrow_fm(
        draw, sample_count(max(time_bandwidth, draw.log_uniform(200, 2000))), rate_hz, deviation_hz, kind
    )
    if draw.chance(0.2):  # trunking data under the voice
        baud = draw.uniform(100, 300)
        levels_hz = draw.rng.choice([-1, 1], 1024) * deviation_hz * draw.uniform(0.12, 0.35)
        samples *= digital.frequency_keyed(len(samples), rate_hz, baud, levels_hz, draw.uniform(0.4, 1.5))
    if draw.chance(0.25):
        samples = channel.faded(draw, samples, rate_hz, draw.log_uniform(0.5, 40), draw.log_uniform(0.1, 1.5))
    return CleanSignal(samples, draw.chance(0.25), draw.uniform(0.08, 0.4), 5)


def ssb(draw: Draw, time_bandwidth: float) -> CleanSignal:
    audio_hz = draw.uniform(2200, 3400)
    rate_hz, count, upper = (
        2.4 * audio_hz,
        sample_count(max(time_bandwidth, draw.log_uniform(250, 4000))),
        draw.chance(0.5),
    )
    samples = analogue.ssb(draw, count, rate_hz, audio_hz, upper)
    if count > rate_hz and draw.chance(0.25):  # another station answers, a little off frequency
        turn = draw.integer(count // 4, 3 * count // 4)
        answer = channel.shifted(analogue.ssb(draw, count, rate_hz, audio_hz, upper), rate_hz, draw.uniform(-100, 100))
        samples[turn:] = answer[turn:] * draw.amplitude(-15, 6)
    if draw.chance(0.3):  # a station close by, or on the same channel
        other = analogue.ssb(draw, count, rate_hz, audio_hz, upper)
        other /= np.sqrt(1 + draw.pick([0, 3]) * np.abs(other) ** 2)  # an overdriven amplifier splatters
        samples += draw.amplitude(-18, -2) * channel.shifted(other, rate_hz, draw.uniform(-3000, 3000))
    if draw.chance(0.4):
        samples = channel.echoed(draw, samples, rate_hz, draw.log_uniform(3e-4, 3e-3), draw.uniform(-12, 0))
    if draw.chance(0.5):
        samples = channel.faded(draw, samples, rate_hz, draw.log_uniform(0.1, 3), draw.log_uniform(0.2, 2))
    band = (-0.19, 0.19) if draw.chance(0.4) else None
    return CleanSignal(channel.shifted(samples, 1, -0.23 if upper else 0.23), band=band)


def noise(draw: Draw, time_bandwidth: float) -> CleanSignal:
    count = sample_count(max(time_bandwidth, 30))
    offset = np.abs(scipy.fft.fftfreq(count).astype("f4")) / (BAND / 2)
    kind = draw.weighted({"block": 4, "rounded": 2, "hump": 2})
    if kind == "block":
        gain = np.clip((1 - offset) / draw.log_uniform(0.003, 0.3) + 0.5, 0, 1)
    elif kind == "rounded":
        gain = 1 / np.sqrt(1 + np.minimum(offset, 3) ** draw.uniform(3, 20))
    else:
        gain = np.exp(-((offset * draw.uniform(1, 2)) ** draw.uniform(1, 2.5)))
    if draw.chance(0.45):
        gain *= np.exp(
            draw.uniform(0.05, 0.6) * scipy.fft.fftshift(channel.wander(draw, count, draw.log_uniform(1, 15)))
        )
    samples = scipy.fft.ifft(channel.gaussian(draw, count) * gain.astype("f4"))
    if draw.chance(0.15):
        samples *= np.exp(draw.uniform(0.05, 0.4) * channel.wander(draw, count, draw.log_uniform(0.5, 6)))
    if draw.chance(0.15):  # spurs that stand well clear of it
        level = float(np.std(samples))
        for _ in range(draw.integer(1, 5)):
            samples += level * draw.amplitude(-22, -7) * phasor(np.arange(count) * (BAND * draw.uniform(-0.5, 0.5)))
    # Short bursts of what looks like noise are nearly always OFDM.
    if draw.chance(0.05):
        return CleanSignal(in_packets(draw, samples, 2000), whole=True)
    return CleanSignal(samples, draw.chance(0.15 if time_bandwidth > 6000 else 0.03), least_snr_db=0)
