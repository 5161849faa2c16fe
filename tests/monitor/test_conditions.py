"""When a rule goes off."""

import csv
import json

import pytest

from emitscope.monitor.config import AlertRule, Config, read_config
from emitscope.samples import Tuning
from emitscope_tools.cli import main
from support.signals import RATE, noise
from support.watching import START_S, Watched, flat_spectrum, part

LEVELS = {"power_dbfs": -30.0, "peak_dbfs": -27.0, "in_band_snr_db": 17.0, "occupied_bandwidth_hz": 9e3}
BEACON = part("fsk2", 1e5, emission=1, **LEVELS)


def rule(**conditions):
    return Config(alert=(AlertRule(name="mine", **conditions),))


def alerts(watched):
    return [event["alert"] for event in watched.of("alert")]


def seconds(watched, count, *parts, **more):
    for _ in range(count):
        watched.frame(*parts, length=10**6, **more)


@pytest.mark.parametrize(
    ("key", "met", "unmet"),
    [
        ("min_duration_s", 2.9, 3.1),
        ("min_confidence", 0.9, 0.99),
        ("min_in_band_snr_db", 17, 18),
        ("min_power_dbfs", -30, -29),
    ],
)
@pytest.mark.parametrize("new", [False, True])
def test_a_least_figure(key, met, unmet, new):
    for least, count in (met, 1), (unmet, 0):
        with Watched(rule(new=new, **{key: least})) as watched:
            for _ in range(12):
                watched.frame(BEACON)
        assert len(alerts(watched)) == count


def test_a_newcomer_is_still_new_when_it_first_meets_the_rule():
    with Watched(rule(new=True, min_duration_s=1)) as watched:
        for length in (10**5, 2 * 10**6, 2 * 10**6):
            watched.frame(part("fm", 1e5), length=length)
            watched.silence(100)
    assert [alert["time_s"] - START_S for alert in alerts(watched)] == [pytest.approx(100.1)]


def test_the_learning_period_counts_the_time_observed_over_restarts(tmp_path):
    found = []
    for centre_hz in (1e5, 2e5, 3e5):
        with Watched(rule(new=True, learning_s=15), tmp_path / "h") as watched:
            watched.paused_s = centre_hz
            seconds(watched, 10, part("fm", centre_hz, emission=1))
        found += watched.alerts()
    assert found == [("mine", 3)]


def test_time_on_another_band_does_not_count_as_learning(tmp_path):
    found = []
    for run, (tuned_hz, length_s) in enumerate([(1e8, 30), (2e8, 10), (2e8, 10), (2e8, 10), (1e8, 1)]):
        with Watched(rule(new=True, learning_s=15), tmp_path / "h") as watched:
            watched.paused_s = 100 * run
            watched.retune(tuned_hz)
            seconds(watched, length_s, part("fm", tuned_hz + 1e5 * run, emission=1))
        found += watched.alerts()
    assert found == [("mine", 4), ("mine", 5)]


def test_has_gone_alerts_once_an_absence_and_only_on_time_observed(tmp_path):
    config = rule(gone=True, min_duration_s=10, labels={"fsk2"}, cooldown_s=0)
    with Watched(config, tmp_path / "h") as watched:
        seconds(watched, 3, BEACON, part("fm", -1e5, emission=2))
        seconds(watched, 8)
        seconds(watched, 1, BEACON)
        watched.retune(1e8)
        seconds(watched, 30)
        watched.retune(0)
        watched.sample += 30 * 10**6
        seconds(watched, 8)
        assert not alerts(watched)
        seconds(watched, 30)
        seconds(watched, 1, BEACON)
    assert [(alert["cause"], alert["emitter_id"], alert["last_seen_s"]) for alert in alerts(watched)] == [
        ("gone", 1, START_S + 12)
    ]
    with Watched(config, tmp_path / "h") as watched:  # it went while the monitor was stopped
        seconds(watched, 26)  # three of its usual silences
    assert watched.alerts() == [("mine", 1)]


def test_the_floor_rose(tmp_path, capsys):
    config = rule(floor_rise_db=6, min_duration_s=3, cooldown_s=0, band=(0, 1e5))
    with Watched(config, tmp_path / "h") as watched:
        for count, level_dbfs in (10, -40), (2, -30), (5, -36), (60, -32), (5, -40), (4, -33):
            seconds(watched, count, spectrum=flat_spectrum(level_dbfs))
        watched.retune(5e4)  # another tuning has another floor
        seconds(watched, 10, spectrum=flat_spectrum(-20))
    figures = [
        (alert["time_s"] - START_S, round(alert["snr_db"]), round(alert["power_dbfs"])) for alert in alerts(watched)
    ]
    assert figures == [(19, 8, -42), (84, 7, -43)]
    assert main(["history", str(tmp_path / "h"), "--alerts"]) == 0
    assert "-42.0 dBFS       8.0 dB" in capsys.readouterr().out


@pytest.mark.parametrize(("quota_mb", "state"), [(1, "saved"), (0.01, "failed")])
def test_an_alert_says_what_became_of_its_capture(tmp_path, capsys, quota_mb, state):
    (tmp_path / "c.toml").write_text(f"[[alert]]\ncapture = true\n[captures]\nquota_mb = {quota_mb}")
    with Watched(read_config(tmp_path / "c.toml"), tmp_path / "h") as watched:
        watched.frame(BEACON, length=10_000, samples=noise(10_000))
    main(["history", str(tmp_path / "h"), "--alerts", "--json"])
    (event,) = watched.of("capture")
    assert json.loads(capsys.readouterr().out) == event["alert"]
    assert (event["alert"]["capture_state"], bool(event["alert"]["capture_error"])) == (state, state == "failed")


def test_a_calibration_and_a_service_reach_rules_emitters_and_every_export(tmp_path, capsys):
    (tmp_path / "c.toml").write_text("""
        calibration = [{offset_db = 0}, {stream = "s", offset_db = {"99 MHz" = -20, 98M = -10}}]
        alert = [{name = "loud", min_power_dbm = -45}, {name = "radio", services = "FM broadcast"}]""")
    with Watched(read_config(tmp_path / "c.toml"), tmp_path / "h") as watched:
        watched.tuning = Tuning(RATE, 98.5e6)
        levels = LEVELS | {"occupied_bandwidth_hz": 1.5e5}
        seconds(
            watched, 2, part("fm", 98.3e6, 1.5e5, **levels), part("cw", 98.8e6, 10, **LEVELS), spectrum=flat_spectrum()
        )
    assert watched.alerts() == [("loud", 1), ("radio", 1)]

    def listed(*flags):
        assert main(["history", str(tmp_path / "h"), *flags]) == 0
        return capsys.readouterr().out

    for flags in [], ["--since", "2027-01-01"], ["--emissions"], ["--alerts"]:
        first = next(csv.DictReader(listed(*flags, "--csv").splitlines()))
        assert (float(first["power_dbm"]), float(first["power_dbfs"])) == pytest.approx((-43, -30))
        assert first["service"] == "FM broadcast"
        assert "-43.0 dBm      17.0 dB" in listed(*flags)
    assert "-43.0 dBm    -40.0 dBm" in listed("--levels", "--emitter", "1")
    listed("--sigmf", str(tmp_path / "out"))
    note = json.loads((tmp_path / "out.sigmf-meta").read_text())["annotations"][0]
    assert note["emitscope:params"] == pytest.approx(levels | {"power_dbm": -43})
    band, *channels = map(json.loads, listed("--occupancy", "--spacing", "100k", "--json").splitlines())
    assert (band["of"], band["occupancy"], band["floor_dbfs"]) == (
        "band",
        pytest.approx(0.15, abs=0.002),
        pytest.approx(-40, abs=0.1),
    )
    assert [round(row["occupancy"]) for row in channels if 98.15e6 < row["freq_low_hz"] < 98.8e6] == [1, 0, 0, 0, 0, 1]
    assert channels[3]["power_dbm"] == pytest.approx(-63, abs=0.1)
