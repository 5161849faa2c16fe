"""WAV and RF64 files."""

import struct
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.samples import Tuning
from support.file_writers import (
    I16,
    IQ,
    WHOLE,
    everything,
    opened,
    rf64,
    riff_chunk,
    three_bytes,
    wav,
)
from support.signals import RATE

WAV_CODINGS = {
    (1, 8): (WHOLE + 128).astype("u1").tobytes(),
    (1, 16): I16,
    (1, 24): three_bytes(WHOLE * 2**16),
    (1, 32): (WHOLE * 2**24).astype("<i4").tobytes(),
    (3, 32): IQ.tobytes(),
    (3, 64): IQ.astype(complex).tobytes(),
}


@given(
    layout=st.sampled_from(list(WAV_CODINGS)),
    channels=st.sampled_from([1, 2]),
    extensible=st.booleans(),
    cuts=st.lists(st.integers(1, 5999), unique=True, max_size=30).map(sorted),
    note=st.binary(max_size=11),
)
def test_wav_of_any_coding_in_any_number_of_chunks(folder, layout, channels, extensible, cuts, note):
    data, (coding, bits) = WAV_CODINGS[layout], layout
    chunks = [
        riff_chunk(b"kiwi", note) + riff_chunk(b"data", data[start:stop])
        for start, stop in zip([0, *cuts], [*cuts, None], strict=True)
    ]
    content = wav(
        *chunks, riff_chunk(b"LIST", note), channels=channels, bits=bits, coding=coding, extensible=extensible
    )
    recording = opened(folder / "x.wav", content)
    assert (recording.format.real, recording.channels, recording.sample_rate) == (channels == 1, 1, RATE)
    np.testing.assert_array_equal(everything(recording).view(np.float32), (WHOLE + 0.5 * (bits == 8)) / 128)


def test_wav_from_the_standard_library(tmp_path):
    with wave.open(str(tmp_path / "X.WAV"), "wb") as file:
        file.setparams((2, 3, 48000, 0, "NONE", ""))
        file.writeframes(WAV_CODINGS[1, 24])
    np.testing.assert_array_equal(everything(opened(tmp_path / "X.WAV")), IQ)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (rf64(I16, riff_chunk(b"LIST", b"abcd")), ""),
        (wav(riff_chunk(b"data", I16, 0)), "never finalised"),
        (wav(riff_chunk(b"data", I16, 2048)), "never finalised"),
        (wav(riff_chunk(b"data", I16, 0xFFFFFFFF)), "shorter than its header"),
        (wav(riff_chunk(b"data", I16 + b"ab", 0)), "dropped the last 2 bytes"),
        (wav(riff_chunk(b"data", I16)) + b"TAG" + b"a title".ljust(125), "last 128 bytes"),
        (wav(riff_chunk(b"data", I16[:400]), riff_chunk(b"data", I16[400:]), b"kiw"), "last 3 bytes"),
    ],
    ids=range(7),
)
def test_wav_whose_sizes_are_elsewhere_or_wrong(tmp_path, caplog, content, warning):
    np.testing.assert_array_equal(everything(opened(tmp_path / "x.wav", content)), IQ)
    assert warning in caplog.text if warning else not caplog.text


def test_wav_past_four_gibibytes_whose_size_wrapped_round(tmp_path):
    with (tmp_path / "x.wav").open("wb") as file:
        start = file.write(wav(riff_chunk(b"data", b"", len(I16))))
        file.seek(start + 2**32)
        file.write(I16)
    recording = opened(tmp_path / "x.wav")
    np.testing.assert_array_equal(recording.read(2**30, 2**31), IQ)


@pytest.mark.parametrize(
    ("auxi", "centre"),
    [
        (struct.pack("<32xI128x", 2_400_000_000), 2.4e9),
        ('<?xml version="1.0"?><Definition RadioCenterFreq="7100000"/>'.encode("utf-16-le"), 7.1e6),
        (bytes(164), 14053e3),
    ],
    ids=["binary", "xml", "blank"],
)
def test_auxi_outranks_the_name_and_a_flag_outranks_both(tmp_path, auxi, centre):
    path, content = (
        tmp_path / "HDSDR_20200101_120000Z_14053kHz_RF.wav",
        wav(riff_chunk(b"data", I16), riff_chunk(b"auxi", auxi)),
    )
    assert opened(path, content).captures[0].tuning == Tuning(RATE, centre)
    assert opened(path, center_frequency=0.0).captures[0].tuning == Tuning(RATE, 0)


@pytest.mark.parametrize(
    ("name", "channels", "flag", "expected"),
    [
        ("SDRSharp_20200101_120000Z_7100000Hz_AF.wav", 2, None, ("ri16_le", 2, 0)),
        ("two-tuners.wav", 4, None, ("ci16_le", 2, 0)),
        ("x.wav", 2, "ri16_le", ("ri16_le", 2, 0)),
        ("x.wav", 2, "cu8", ("ci16_le", 1, 0)),
    ],
)
def test_which_wav_channels_are_i_and_q(tmp_path, name, channels, flag, expected):
    recording = opened(tmp_path / name, wav(riff_chunk(b"data", I16), channels=channels), format=flag)
    assert (recording.format.name, recording.channels, recording.captures[0].tuning.center_frequency) == expected
