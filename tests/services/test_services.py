"""Services named from planted measurements, and from planted signals through each interface."""

import re
from dataclasses import replace

import pytest

import emitscope
from emitscope.monitor.config import read_config
from emitscope.samples import Tuning
from emitscope.services.lookup import LiveLookup, Lookup
from support import CHECKOUT
from support.signals import RATE, fsk, noise
from support.watching import Watched, part

OWN = '[[service]]\nname = "Gate telemetry"\nlabels = "fsk2"\nbands = "paging"\nsymbol_rate = "1.1-1.3 kBd"\n'


def signal(label, centre_hz, width_hz, duration_s=0.5, span_hz=None, **params):
    params |= {"tones_hz": [centre_hz - span_hz / 2, centre_hz + span_hz / 2]} if span_hz else {}
    band = centre_hz - width_hz / 2, centre_hz + width_hz / 2
    return emitscope.Detection(label, 0.9, 0, round(duration_s * RATE), *band, 10, params, 1, duration_s=duration_s)


def service(detection, lookup=None, centre_hz=None):
    tuning = Tuning(RATE, detection.freq_low_hz if centre_hz is None else centre_hz)
    return (lookup or Lookup()).described(detection, tuning).service


@pytest.mark.parametrize(
    ("name", "detection"),
    [
        ("FM broadcast", signal("fm", 99.3e6, 170e3)),
        ("NFM voice", signal("fm", 86e6, 9e3)),
        ("marine VHF (NFM voice)", signal("fm", 156.8e6, 12e3)),
        ("airband", signal("am", 121.5e6, 5e3)),
        ("DMR or P25", signal("fsk4", 446.1e6, 7.5e3, symbol_rate_hz=4810, span_hz=3700)),
        ("NXDN", signal("fsk4", 446.1e6, 8e3, symbol_rate_hz=4800, span_hz=4700)),
        ("TETRA", signal("qpsk", 392e6, 21e3, symbol_rate_hz=18e3)),
        ("POCSAG", signal("fsk2", 153.35e6, 11e3, symbol_rate_hz=512, span_hz=9e3)),
        ("AIS", signal("fsk2", 161.9752e6, 10e3, symbol_rate_hz=9600)),
        ("GSM", signal("fsk2", 947e6, 240e3, symbol_rate_hz=270e3)),
        ("LTE or NR", signal("ofdm", 796e6, 9e6, symbol_rate_hz=14e3)),
        ("DVB-T", signal("ofdm", 690e6, 7.6e6)),
        ("DVB-T", signal("ofdm", 530e6, 2.4e6, past_band_edge=True, symbol_rate_hz=893)),
        ("Wi-Fi", signal("ofdm", 5180e6, 16.6e6)),
        ("Bluetooth", signal("fsk2", 2480e6, 1.05e6, symbol_rate_hz=1e6)),
        ("802.15.4", signal("fsk2", 2480e6, 2.4e6, symbol_rate_hz=2e6)),
        ("LoRa", signal("lfm", 868.1e6, 125e3)),
        ("ADS-B", signal("pulse", 1090.2e6, 3e6)),
        ("Morse", signal("pulse", 7.02e6, 80, pulse_width_s=0.06)),
        ("FT8", signal("mfsk", 7.0752e6, 50)),
        ("radar", signal("pulse", 5.6e9, 2e6, pulse_width_s=1e-6)),
        (None, signal("cw", 99.3e6, 10)),
        (None, signal("fm", 300e6, 170e3)),
        (None, signal("fsk2", 153e6, 11e3)),
        (None, signal("fsk2", 153e6, 7e3, symbol_rate_hz=2400, span_hz=4800)),
        (None, signal("fsk2", 2482.5e6, 2.4e6, symbol_rate_hz=2e6)),
        (None, signal("noise", 796e6, 6e6)),
        (None, signal("noise", 796e6, 2.4e6, past_band_edge=True)),
        (None, signal("ofdm", 5180e6, 5e6)),
    ],
)
def test_a_standard_signal_gets_its_service_and_another_none(name, detection):
    assert service(detection) == name


def test_the_manual_lists_every_service_and_its_examples_are_read(tmp_path):
    page = (CHECKOUT / "docs/services.md").read_text()
    assert [name for name in Lookup().names if f"`{name}`" not in page] == []
    for language in ("ini", "text"):
        (tmp_path / language).write_text(re.search(f"```{language}\n(.*?)```", page, re.S)[1])
    lookup = Lookup(tmp_path / "ini", tmp_path / "text")
    assert service(signal("fsk2", 459e6, 8e3, symbol_rate_hz=2400), lookup) == "Pump telemetry"
    assert lookup.described(signal("pulse", 433.921e6, 8e3), Tuning(RATE, 434e6)).allocation == "Gate opener"


def test_offsets_from_an_unknown_centre_lie_in_no_band():
    assert service(signal("am", 1e6, 9e3)) == "AM broadcast"
    assert service(signal("am", 1e6, 9e3), centre_hz=0) is None


def test_a_users_service_outranks_the_shipped_and_two_that_fit_alike_give_none(tmp_path):
    pager = signal("fsk2", 153e6, 11e3, symbol_rate_hz=1200)
    (path := tmp_path / "own.toml").write_text(OWN, encoding="utf-8-sig", newline="\r\n")
    assert (service(pager), service(pager, Lookup(path))) == ("POCSAG", "Gate telemetry")
    path.write_text(OWN + OWN.replace("Gate", "Pump"))
    assert service(pager, Lookup(path)) is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('widht = "5 kHz"', "widht"),
        ('width = "12-5 kHz"', "lower figure must come first"),
        ('width = "4,5 kHz"', "not a frequency"),
        ("bands = 433.92", "needs a unit"),
        ('bands = "433-434"', "needs a unit"),
        ('period = "1 fortnight"', "not a duration"),
        ('requires = "colour"', "requires takes"),
        ("", "states nothing"),
    ],
)
def test_a_mistake_is_named_with_its_service(tmp_path, line, message):
    (path := tmp_path / "own.toml").write_text(f'{OWN}[[service]]\nname = "x"\n{line}')
    with pytest.raises(ValueError, match=f"own.toml: service 2, 'x': .*{re.escape(message)}"):
        Lookup(path)


def test_analyze_gives_the_service_and_the_allocation(tmp_path):
    (plan := tmp_path / "plan.csv").write_text("name,frequency\nHospital pagers,153.1 MHz\n")
    samples = noise(2**18) + fsk(2**18, [0.0955, 0.1045], 417, 10)
    (found,) = emitscope.analyze(samples, RATE, 153e6, band_plans=plan)
    assert (found.service, found.allocation) == ("POCSAG", "Hospital pagers")


def test_a_live_part_has_its_service_before_the_rules_see_it(tmp_path):
    (tmp_path / "own.toml").write_text(OWN)
    rule = '[[alert]]\nname = "gate"\nservices = "Gate telemetry"\n'
    (path := tmp_path / "site.toml").write_text(f'[services]\nfiles = ["own.toml"]\n{rule}')
    with Watched(read_config(path)) as watched:
        watched.tuning = Tuning(RATE, 153e6)
        for _ in range(4):
            watched.frame(part("fsk2", 153.1e6, emission=1, symbol_rate_hz=1200.0), part("fsk2", 153.3e6, emission=2))
    assert [rule for rule, _ in watched.alerts()] == ["gate"] * 2


def test_a_live_emission_is_looked_up_ever_more_seldom_but_at_once_when_it_changes(monkeypatch):
    lookup, calls, tuning = Lookup(), [], Tuning(RATE, 99e6)
    described, live, station = lookup.described, LiveLookup(lookup), signal("fm", 99.3e6, 170e3)
    monkeypatch.setattr(lookup, "described", lambda *given: calls.append(given) or described(*given))
    assert {live.described([station], tuning)[0].service for _ in range(200)} == {"FM broadcast"}
    assert len(calls) == 8
    assert live.described([replace(station, label="noise")], tuning)[0].service is None
