"""Frequencies and bands as people type them."""

import pytest

from emitscope.samples import InputError
from emitscope.units import band_hertz, centre_hertz, hertz, rate_hertz, seconds


@pytest.mark.parametrize("text", ["2400000", "2.4e6", "2.4M", "2.4 MHz", "2400k", "2.4MS/s", "2_400_000", "0.0024G"])
def test_a_frequency(text):
    assert hertz(text) == 2.4e6


@pytest.mark.parametrize(
    ("given", "band_hz"),
    [
        (["433.91", "433.93 MHz"], (433.91e6, 433.93e6)),
        (["433.91M", "433.93"], (433.91e6, 433.93e6)),
        (["433910000", "433.93M"], (433.91e6, 433.93e6)),
        (["433910", "433930 kHz"], (433.91e6, 433.93e6)),
        (["433.91-433.93 MHz"], (433.91e6, 433.93e6)),
        (["433.91 MHz – 433.93\xa0MHz"], (433.91e6, 433.93e6)),
        (["2.4 to 2.5GHz"], (2.4e9, 2.5e9)),
        (["900M..1.2G"], (900e6, 1.2e9)),
        (["90k", "110000"], (90e3, 110e3)),
        (["10000", "30M"], (10e3, 30e6)),
        (["0", "30M"], (0, 30e6)),
        (["50", "60 Hz"], (50, 60)),
        (["−5", "5k"], (-5e3, 5e3)),
        (["-5k", "5"], (-5e3, 5e3)),
        (["-100000", "100k"], (-1e5, 1e5)),
        (["-2e5--1e5"], (-2e5, -1e5)),
        (["-100", "100"], (-100, 100)),
    ],
)
def test_a_band_gets_the_obvious_reading(given, band_hz):
    assert band_hertz(*given) == band_hz


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["433.05", "434.79"], "433.05 needs a unit"),
        (["5925", "7125"], "5925 needs a unit"),
        (["0-30"], "30 needs a unit"),
        (["433.05", "434790000"], "433.05 needs a unit"),
        (["900", "1.2 GHz"], "900 needs a unit"),
        (["900M", "1.2"], "1.2 needs a unit"),
        (["434M", "433M"], "the lower edge comes first"),
        (["433M"], "must be two frequencies"),
        (["433,9M", "434M"], "not a frequency"),
    ],
)
def test_a_band_with_no_obvious_reading_is_refused(given, said):
    with pytest.raises(InputError, match=said):
        band_hertz(*given)


def test_a_centre_or_rate_with_a_doubtful_unit_is_refused():
    assert [centre_hertz(text) for text in ("433.92M", "433.92Hz", "77500", "0")] == [433.92e6, 433.92, 77500, 0]
    assert [rate_hertz(text) for text in ("250sps", "1", "8000")] == [250, 1, 8000]
    for read, text in (centre_hertz, "433.92"), (centre_hertz, "1090"), (rate_hertz, "2.4"), (rate_hertz, "250"):
        with pytest.raises(InputError, match=f"{text} needs a unit: write {text}M"):
            read(text)


def test_a_duration():
    assert [seconds(text) for text in ("0.25", "250ms", " 10 Min", "8h")] == [0.25, 0.25, 600, 28_800]
    for text in "1m", "-1", "1,5", "nan", "":
        with pytest.raises(InputError, match="not a duration"):
            seconds(text)
