"""What it takes to become an emitter."""

import numpy as np
import pytest

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.monitor.config import AlertRule, Config
from support.watching import LABELS, Watched, part


def test_an_hour_of_false_detections_at_a_gigasample_raises_no_alert_and_one_strong_burst_does():
    """One frame in 1,000 has one, and half of those crowd a band edge."""
    rng, rate = np.random.default_rng(0), 1e9
    frames = int(3600 * rate / TILE_SAMPLES)
    with Watched(rate=rate) as watched:
        for gap in rng.geometric(1e-3, frames // 1000):
            watched.frame(length=int(gap - 1) * TILE_SAMPLES or 1)
            length, width = int(rng.uniform(2000, 40_000)), 10 ** rng.uniform(-3.3, -1)
            snr_db = 10 * np.log10(rng.uniform(3, 6) * (width / length) ** 0.5)  # so many deviations of the noise
            centre = rng.uniform(0.4, 0.45) if rng.random() < 0.5 else rng.uniform(-0.45, 0.45)
            false = part(
                str(rng.choice(LABELS)), centre * rate, width * rate, snr_db, rng.uniform(0.2, 0.75), stop=length
            )
            assert watched.frame(false, length=TILE_SAMPLES) == [None]
        assert watched.sample / rate > 3500
        assert not watched.events
        assert watched.frame(part("fsk2", 1e8, 1e7, snr_db=5, confidence=0.5, stop=5000)) == [1]
        assert watched.alerts() == [("New emitter", 1)]


def test_a_doubtful_signal_that_persists_becomes_an_emitter():
    with Watched() as watched:
        ids = [watched.frame(part("cw", 1e5, 100, -35, 0.4, emission=1))[0] for _ in range(8)]
    assert ids == [None] * 5 + [1] * 3


def test_a_doubtful_box_round_two_known_emitters_is_no_third():
    both = part("cw", -1e5, 10, emission=1), part("cw", 1e5, 10, emission=2)
    with Watched() as watched:
        watched.frame(*both)
        assert watched.frame(*both, part("fsk2", 0, 2.1e5, confidence=0.8)) == [1, 2, None]
        assert watched.frame(*both, part("ofdm", 0, 6e5, snr_db=10, confidence=0.8)) == [1, 2, 3]


def call(watched, number, *parts, frames=4):
    for _ in range(frames):
        watched.frame(
            *((*times, values | {"emission_id": 100 * number + at + 1}) for at, (*times, values) in enumerate(parts))
        )


def test_a_day_of_calls_that_are_misread_now_and_then_raises_only_the_newcomers_alert():
    """Each of the ways in which the analysis has been seen to misread a channel, in one call of twelve."""
    rng = np.random.default_rng(0)
    labels = ["fm", "fsk4", "fsk2", "qpsk"] * 3

    def heard(channel, misread):
        centre_hz, label = 12.5e3 * (channel + channel // 4) + rng.normal(0, 150), labels[channel]
        snr_db, rate = channel + rng.normal(0, 1), {} if label == "fm" else {"symbol_rate_hz": 4800.0}
        if not misread:
            return part(label, centre_hz, rng.uniform(100 if label == "fm" else 7e3, 8e3), snr_db, 0.99, **rate)
        return [
            part("fm_sin", centre_hz, 600, snr_db, 0.98, period_s=0.009),
            part(label, centre_hz, 8e3, snr_db, 0.98, symbol_rate_hz=3900.0),
            part("pulse", centre_hz + 2400, 1700, snr_db - 6, 0.99),
            part("cw", centre_hz - 2500, 300, snr_db - 4, 0.99),
            part("pulse", centre_hz - 7200, 2500, snr_db - 25, 0.94),
            part("ofdm", centre_hz, 4e5, snr_db, 0.9),
        ][rng.integers(6)]

    with Watched(Config(alert=(AlertRule(name="new", new=True, learning_s=3600),))) as watched:
        for number in range(720):
            channels = rng.choice(12, 4, replace=False)
            newcomer = [part("fm", -2e5, 7e3)] * (number == 600)
            call(watched, number, *(heard(at, number > 30 and rng.random() < 1 / 12) for at in channels), *newcomer)
            watched.silence(119)
    assert len(known := watched.emitters()) == 13
    assert [known[emitter_id]["freq_low_hz"] for _, emitter_id in watched.alerts()] == [-203.5e3]


@pytest.mark.parametrize(("snr_db", "frames"), [(0, 20), (10, 1)])
def test_another_transmitter_on_an_established_channel_is_found_once_it_lasts_or_if_it_is_stronger(snr_db, frames):
    with Watched() as watched:
        call(watched, 0, part("fm", 1e5, 8e3), frames=20)
        ids = [watched.frame(part("fsk4", 1e5, 8e3, snr_db, emission=9))[0] for _ in range(22)]
    assert ids == [None] * (frames - 1) + [2] * (23 - frames)
