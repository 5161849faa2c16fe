"""The `pulses.STREAM` topic, from a real pipeline."""

import numpy as np
import pytest

import emitscope
from emitscope_tools.benchmark.target import PipelineProcess
from support.live import subscribed, wait_for
from support.radars import Radar, received, starts

RATE_HZ, CENTRE_HZ, DURATION_S = 2e6, 1e9, 0.3


def published(radars, options=(), quiet_s=0):
    samples = received(radars, DURATION_S + quiet_s, RATE_HZ) / 100
    with (
        PipelineProcess(options) as pipeline,
        subscribed(pipeline.source, pipeline.publish, ("pulses", "status")) as subscriber,
    ):
        with emitscope.Sender(
            pipeline.source, stream="radar", sample_rate=RATE_HZ, center_frequency=CENTRE_HZ
        ) as sender:
            sender.send(samples)
        messages = wait_for(subscriber, lambda message: message.get("analyzed") == len(samples))
    return [message for message in messages if message["kind"] == "pulses"]


def test_an_ignored_radars_pulses_are_not_published(tmp_path):
    radars = [
        Radar(starts([7e-3], DURATION_S), 1e-4, 10, 4e5),
        Radar(starts([11.3e-3], DURATION_S, 2.05e-3), 1e-4, 10, -3e5),
    ]
    (config := tmp_path / "site.toml").write_text('[[ignore]]\nband = "1000.2-1000.6 MHz"')
    messages = published(radars, ["--config", str(config)], quiet_s=0.3)
    assert [message["seq"] for message in messages] == list(range(len(messages)))
    assert np.concatenate([message["start_s"] for message in messages]) == pytest.approx(radars[1].starts_s, abs=2e-6)


def test_each_pulse_is_published_once_under_its_train():
    radars = [
        Radar(starts([7e-3], DURATION_S), 1e-5, 10, 2e5),
        Radar(starts([11.3e-3], DURATION_S, 2.05e-3), 3e-5, 5, 2e5),
    ]
    messages = published(radars)
    assert [message["seq"] for message in messages] == list(range(len(messages)))
    listed = {name: np.concatenate([message[name] for message in messages]) for name in emitscope.records.PULSE_COLUMNS}
    for radar, number in zip(radars, dict.fromkeys(listed["emission_id"]), strict=True):
        own = listed["emission_id"] == number
        assert listed["start_s"][own] == pytest.approx(radar.starts_s, abs=0.5 / RATE_HZ)
        assert listed["width_s"][own] == pytest.approx(radar.width_s, rel=0.05)
        assert listed["power_dbfs"][own] == pytest.approx(20 * np.log10(radar.amplitude / 100), abs=0.7)
        assert listed["frequency_hz"][own] == pytest.approx(CENTRE_HZ + radar.carrier_hz, abs=0.1 / radar.width_s)
