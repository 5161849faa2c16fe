"""Each kind of file gives back the samples and the tuning that were put in it."""

import gzip
import io
import json
import logging
import struct
import tarfile
import tracemalloc
import wave
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sigmf
from hypothesis import given, settings
from hypothesis import strategies as st

from emitscope.samples import InputError, Tuning
from emitscope.sigmf.annotations import annotations
from emitscope.sources.folders import recordings_in
from emitscope.sources.formats import archive, open_recordings
from emitscope.sources.formats.names import named_format, tuning_of
from emitscope.sources.source import Overrides
from support import CHECKOUT, damaged_files
from support.file_writers import (
    blue,
    everything,
    npy,
    opened,
    rf64,
    riff_chunk,
    sigmf_text,
    tar,
    three_bytes,
    wav,
    write_pair,
)
from support.radios import as_samples, capture_file, difi_context, difi_data, integers, ip_packets
from support.signals import RATE, noise

RECORDINGS = CHECKOUT.parent / "shared/data/recordings"
WHOLE = np.random.default_rng(0).integers(-128, 128, 6000)
IQ = (WHOLE / 128).astype(np.float32).view(np.complex64)
I16 = (WHOLE * 256).astype("<i2").tobytes()
DATATYPES = [
    f"{kind}{component}{order}"
    for kind in "cr"
    for component in ("i8", "u8", "i16", "u16", "i32", "u32", "f32", "f64")
    for order in ([""] if component[1:] == "8" else ["_le", "_be"])
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_sigmf_datatype(tmp_path, datatype):
    letter, bits = datatype[1], int(datatype[2:].partition("_")[0])
    values = WHOLE / 128 if letter == "f" else (WHOLE + 128 * (letter == "u")) * 2 ** (bits - 8)
    data = values.astype(f"{'>' if datatype.endswith('be') else '<'}{letter}{bits // 8}").tobytes()
    samples = everything(opened(write_pair(tmp_path, data, {"core:datatype": datatype})))
    assert np.iscomplexobj(samples) == (datatype[0] == "c")
    half_a_step = 2.0**-bits if letter == "u" else 0
    np.testing.assert_allclose(samples.view(np.float32), WHOLE / 128 + half_a_step, atol=2e-7)


@given(
    captures=st.lists(st.tuples(st.integers(1, 30), st.integers(0, 9), st.integers(0, 2), st.booleans()), min_size=1),
    channels=st.integers(1, 4),
    offset=st.sampled_from([0, 3, 10**12]),
    size=st.integers(1, 50),
    start=st.integers(0, 60),
)
def test_captures_headers_gaps_and_channels(folder, captures, channels, offset, size, start):
    data, listed, expected, lost = b"", [], [], 0
    for count, header, centre, gap in captures:
        position, lost = len(expected), lost + 1000 * (gap and bool(listed))
        fields = {"sample_start": offset + position, "header_bytes": header, "frequency": centre}
        listed.append({f"core:{name}": value for name, value in (fields | {"global_index": position + lost}).items()})
        data += b"x" * header + np.arange(position * channels, (position + count) * channels, dtype="<f4").tobytes()
        expected += [(offset + lost + at, centre, (at + 1) * channels - 1) for at in range(position, position + count)]
    common = {"core:datatype": "rf32_le", "core:num_channels": channels, "core:offset": offset}
    recording = opened(write_pair(folder, data + b"end", common | {"core:trailing_bytes": 3}, listed))
    chunks = list(recording.chunks(size, channels - 1, start))
    assert all(0 < len(chunk.samples) <= size for chunk in chunks)
    assert expected[start:] == [
        (index, chunk.tuning.center_frequency, value)
        for chunk in chunks
        for index, value in enumerate(chunk.samples, chunk.first_sample)
    ]
    assert [recording.file_sample(index) - offset for index, _, _ in expected] == list(range(len(expected)))


@pytest.mark.parametrize(
    ("second", "first_samples"),
    [
        ({}, [0]),
        ({"core:datetime": "2026-01-01T00:00:01.502Z"}, [0]),
        ({"core:datetime": "2026-01-01T00:00:03.500000000Z"}, [0, 30]),
        ({"core:datetime": "at teatime"}, [0]),
        ({"core:global_index": 4}, [0, 11]),
    ],
)
def test_only_a_break_in_the_stream_makes_a_new_capture(tmp_path, second, first_samples):
    listed = [{"core:sample_start": 0, "core:datetime": "2026-01-01T00:00:00.5Z"}, {"core:sample_start": 10} | second]
    recording = opened(write_pair(tmp_path, bytes(160), {"core:sample_rate": 10}, listed))
    assert [capture.first_sample for capture in recording.captures] == first_samples


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["r.1", "r.1.sigmf-meta", "r.1.sigmf-data"])
def test_a_pair_opens_by_any_name_however_it_was_saved(tmp_path, name, encoding):
    write_pair(tmp_path, IQ.tobytes(), name="r.1", encoding=encoding)
    np.testing.assert_array_equal(everything(opened(tmp_path / name)), IQ)


def test_a_pair_in_capitals_and_a_foreign_dataset_open_by_either_file(tmp_path):
    (tmp_path / "A.SIGMF-META").write_text(sigmf_text())
    (tmp_path / "A.SIGMF-DATA").write_bytes(IQ.tobytes())
    (tmp_path / "b.sigmf-meta").write_text(sigmf_text({"core:dataset": "b.dat"}, [{"core:header_bytes": 3}]))
    (tmp_path / "b.dat").write_bytes(b"abc" + IQ.tobytes())
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(everything(opened(path)), IQ)


def test_flags_override_metadata_aloud_and_a_cut_off_sample_is_dropped(tmp_path, caplog):
    recording = opened(write_pair(tmp_path, bytes(21)), sample_rate=5.0, center_frequency=7.0, format="cu8")
    assert (recording.sample_count, recording.captures[0].tuning) == (10, Tuning(5, 7))
    assert "dropped the last 1 bytes" in caplog.text
    assert "--format overrides the cf32_le" in caplog.text


@pytest.mark.parametrize("counted_from", [0, 5000])
def test_annotations_lead_to_their_samples(tmp_path, counted_from):
    band = {"core:freq_lower_edge": 9, "core:freq_upper_edge": 7}
    listed = [
        {"core:sample_start": counted_from + 10, "core:sample_count": 5, "core:label": " x\xa0"} | band,
        {"core:sample_start": counted_from + 2990},
    ]
    recording = opened(write_pair(tmp_path, IQ.tobytes(), {"core:offset": 5000}, [], listed))
    boxed, open_ended = annotations(recording)
    assert (boxed.label, boxed.band_hz, open_ended.label, open_ended.band_hz) == ("x", (7, 9), None, None)
    np.testing.assert_array_equal(recording.read(boxed.start_sample, boxed.stop_sample), IQ[10:15])
    np.testing.assert_array_equal(recording.read(open_ended.start_sample, open_ended.stop_sample), IQ[2990:])


@pytest.mark.parametrize(
    ("common", "captures", "cause"),
    [
        ({"core:sample_rate": None}, [], "--rate"),
        ({"core:sample_rate": 10**400}, [], "finite number"),
        ({"core:datatype": None}, [], "--format"),
        ({"core:datatype": "cf16"}, [], "cf16"),
        ({"core:num_channels": 2000}, [], "from 1 to 1024"),
        ({"core:dataset": "../other"}, [], "other, are not beside it"),
        ({}, [{"core:sample_start": 5}, {"core:sample_start": 1}], "order"),
        ({}, [{"core:sample_start": 0}, {"core:sample_start": 99}], "holds only 10"),
        ({}, [{"core:frequency": "high"}], "frequency"),
        ({}, "x", "list of objects"),
    ],
)
def test_bad_metadata_names_its_cause(tmp_path, common, captures, cause):
    with pytest.raises(InputError, match=cause):
        opened(write_pair(tmp_path, bytes(80), common, captures))


@pytest.mark.parametrize("ending", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_the_sigmf_packages_archives(tmp_path, ending):
    sigmf.fromfile(write_pair(tmp_path, IQ.tobytes())).archive(tmp_path / f"packed{ending}")
    recording = opened(tmp_path / f"packed{ending}")
    np.testing.assert_array_equal(everything(recording), IQ)
    np.testing.assert_array_equal(recording.read(7, 9), IQ[7:9])


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archives_bad_recording_is_reported_after_the_others(tmp_path, mode):
    members = {"a/a.sigmf-data": IQ.tobytes(), "a/._a.sigmf-meta": b"\0", "../c.sigmf-data": IQ[:5].tobytes()}
    members |= {f"{name}.sigmf-meta": sigmf_text().encode() for name in ("a/a", "b", "../c")}
    (tmp_path / "x.sigmf").write_bytes(tar(members, mode))
    found = {}
    with pytest.raises(InputError, match=r"^b: its samples, b.sigmf-data, are not in the archive$"):
        for recording in open_recordings(tmp_path / "x.sigmf", Overrides()):
            found[recording.part] = everything(recording).tolist()
    assert found == {"a/a": IQ.tolist(), "../c": IQ[:5].tolist()}


def claiming(name, size, kind=tarfile.REGTYPE):
    header = tarfile.TarInfo(name)
    header.size, header.type = size, kind
    return header.tobuf(tarfile.GNU_FORMAT) + bytes(2**20)


def zip_claiming(size):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("x.sigmf-data", bytes(1000))
        zipped.infolist()[0].file_size = size
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(claiming("x.sigmf-data", 2**40)), "limit of 200 times"),
        (zip_claiming(2**31), "limit of 200 times"),
        (claiming("x.sigmf-meta", 2**28 + 1) + bytes(2**20), "limit of 256 MiB"),
        (gzip.compress(claiming("x", 2**33, tarfile.XHDTYPE)), "limit of 16 KiB"),
        (tar(dict.fromkeys("abcdefghijk", b"")), "limit of 10 members"),
        (tar({"x.sigmf-data": bytes(9000)})[:5000], "cut short"),
        (tar({"x.sigmf-data": noise(9000).tobytes()}, "w:xz")[:5000], "cut short"),
        (tar({"a": b"", "b.sigmf-meta": b""}).replace(b"b.sigmf", b"c.sigmf"), "damaged"),
        (tar({"x.sigmf-data": b"1234"}, "w:gz")[:-8] + bytes(8), "CRC"),
    ],
    ids=range(9),
)
def test_an_archive_past_a_limit_is_refused_from_its_headers(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(archive, "MAX_MEMBERS", 10)
    (tmp_path / "x.sigmf").write_bytes(content)
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / "x.sigmf")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**24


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


@given(
    dtype=st.sampled_from(["<c8", ">c16", "<f2", ">f4", "<f8", "i1", "<i2", ">i8"]),
    across=st.integers(1, 5),
    time_first=st.booleans(),
    order=st.sampled_from("CF"),
    start=st.integers(0, 99),
)
def test_npy_of_any_type_and_layout(folder, dtype, across, time_first, order, start):
    kind = np.dtype(dtype)
    values = (IQ if kind.kind == "c" else WHOLE / 128)[: 100 * across].reshape(100, across)
    stored = (values * (2.0 ** (8 * kind.itemsize - 1) if kind.kind == "i" else 1)).astype(kind)
    recording = opened(folder / "x_250k.npy", npy(np.array(stored if time_first else stored.T, order=order)))
    expected = (values @ [1, 1j])[:, None] if across == 2 and kind.kind != "c" else values
    assert (recording.channels, recording.sample_rate) == (expected.shape[1], 250e3)
    for channel in range(recording.channels):
        np.testing.assert_array_equal(recording.read(start, 100, channel), expected[start:, channel])


@given(
    code=st.sampled_from(
        [("B", "i1", 1), ("I", "i2", 256), ("L", "i4", 2**24), ("F", "f4", 2**-7), ("D", "f8", 2**-7)]
    ),
    mode=st.sampled_from("SC"),
    order=st.sampled_from("<>"),
    rate=st.integers(2, 10**9),
    centre=st.none() | st.floats(0, 1e10),
    detached=st.booleans(),
)
def test_blue_of_any_type(folder, code, mode, order, rate, centre, detached):
    data = (WHOLE * code[2]).astype(order + code[1]).tobytes()
    (folder / "x.det").write_bytes(data)
    recording = opened(folder / "x.tmp", blue(data, (mode + code[0]).encode(), order, 1 / rate, centre, 1001, detached))
    assert (recording.captures[0].tuning, recording.format.real) == (Tuning(rate, centre or 0), mode == "S")
    np.testing.assert_array_equal(everything(recording).view(np.float32), WHOLE / 128)


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("name", "kind", "rate", "centre"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("g002_868.3MHz_1.024Msps.cs16", "ci16_le", 1.024e6, 868.3e6),
        ("door 2.4GHz 20Msps.cs8", "ci8", 20e6, 2.4e9),
        ("g_1M_1000k.data", "cu8", 1e6, 1e6),
        ("gqrx_20200101_120000_145800000_1800000_fc.raw", "cf32_le", 1.8e6, 145.8e6),
        ("HackRF-20200101_120000-433_920MHz-2MSps-1_75MHz.complex16s", "ci8", 2e6, 433.92e6),
        ("RTL-SDR-868,3MHz-250KSps.complex32s", "ci16_le", 250e3, 868.3e6),
        ("SDRSharp_20130919_004154Z_14053000Hz_IQ.wav", None, None, 14053e3),
        ("SDRuno_20200101_120000Z_7100kHz.wav", None, None, 7100e3),
        ("20171127T104156Z_77500_HB9RYZ_iq.wav", None, None, 77500),
        ("rtlsdr_868.950M_1M6_samples2.cu8", "cu8", None, 868.95e6),
        ("gps_10ms_4MHz_cf32.iq", "cf32_le", None, 0),
        ("tv_10MHz_5925Hz_500ksamples_cf32.data", "cf32_le", None, 0),
        ("from_cu8.cfile", "cf32_le", None, 0),
        ("cu8_to_cs16.bin", None, None, 0),
    ],
)
def test_what_names_say(case, name, kind, rate, centre):
    path = Path(case(name))
    assert getattr(named_format(path), "name", None) == kind
    assert tuning_of(path, Overrides(None if rate else 4e6)) == Tuning(rate or 4e6, centre)
    assert tuning_of(path, Overrides(5.0, 0.0)) == Tuning(5, 0)


@given(rate_k=st.integers(1, 10**5), centre_hz=st.integers(1, 10**10), joiner=st.sampled_from("_- "))
def test_any_rtl_433_name(rate_k, centre_hz, joiner):
    name = joiner.join(["g017", f"{centre_hz / 1e6:.6f}M", f"{rate_k}k.cu8"])
    assert tuning_of(Path(name), Overrides()) == Tuning(rate_k * 1000, centre_hz)


def test_what_is_taken_from_a_name_is_said(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    opened(tmp_path / "g_433.92M_250k.data", bytes(8))
    assert all(fact in caplog.text for fact in ("250000 S/s", "433920000 Hz", "format is cu8"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.bin", b"1234", "--format.*and --rate"),
        ("x.CU8", b"1234", "give --rate"),
        ("x_250k_48k.cu8", b"1234", "several rates; give --rate"),
        ("x_250k.cu8", b"", "no samples"),
        ("x_250k.cu8.gz", gzip.compress(npy(IQ)), "compressed NumPy file; unpack it"),
        ("x.sigmf-meta", b"{", "not JSON"),
        ("x.sigmf-data", b"1234", "x.sigmf-meta is not beside it"),
        ("x.wav", b"RIFF1234", "WAV header is missing"),
        ("x.wav", wav(riff_chunk(b"data", I16), coding=85), "coding is 85"),
        ("x.wav", wav(riff_chunk(b"data", b"")), "no samples"),
        ("x.npy", npy(IQ), "give --rate"),
        ("x.npy", npy(np.array([{}, {}])), "holds object"),
        ("x.npy", npy(np.zeros((2, 3, 4))), "two dimensions"),
        ("x.tmp", blue(bytes(80), file_type=2000), "type 2000"),
        ("x.tmp", blue(bytes(80), step_s=0), "give --rate"),
    ],
    ids=range(15),
)
def test_nothing_is_guessed_about_a_file(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / name, content)


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    recording = opened(tmp_path / "x_1k.cf32", IQ.tobytes())
    recording.path.write_bytes(bytes(80))
    with pytest.raises(OSError, match="became shorter"):
        everything(recording)


def test_a_folders_recordings_are_each_listed_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "deep").mkdir()
    write_pair(tmp_path, bytes(8), name="pair")
    write_pair(tmp_path, bytes(8), {"emitscope:source": "deep/a.CU8"}, name="made")
    (tmp_path / "foreign.sigmf-meta").write_text(sigmf_text({"core:dataset": "samples.bin"}))
    for name in ("deep/a.CU8", "samples.bin", "orphan.sigmf-data", "README.md", "._a.cu8", "a.cu8.png", "junk.tmp"):
        (tmp_path / name).write_bytes(bytes(8))
    (tmp_path / "blue.tmp").write_bytes(blue(bytes(8)))
    (tmp_path / "loop").symlink_to(tmp_path)
    listed = [str(path.relative_to(tmp_path)) for path in recordings_in(tmp_path, pytest.fail)]
    assert listed == ["blue.tmp", "deep/a.CU8", "foreign.sigmf-meta", "orphan.sigmf-data", "pair.sigmf-meta"]
    assert "'README.md', 'a.cu8.png', 'junk.tmp', 'loop'" in caplog.text


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the public recordings are not here")
def test_every_public_recording_opens_with_at_most_rate_and_format():
    for entry in json.loads((RECORDINGS / "manifest.json").read_text()):
        flags = {}
        try:
            opened(RECORDINGS / entry["path"])
        except InputError as error:
            needed = {"--rate": ("sample_rate", entry["sample_rate"] or RATE), "--format": ("format", entry["format"])}
            flags = dict(pair for flag, pair in needed.items() if flag in str(error))
        recording = opened(RECORDINGS / entry["path"], **flags)
        tuning, samples = recording.captures[0].tuning, everything(recording)
        assert len(samples) == entry["n_samples"], entry["path"]
        assert recording.format.name == entry["sample_type"] or entry["format"] == "pcap"
        assert tuning.sample_rate == (entry["sample_rate"] or tuning.sample_rate)
        assert tuning.center_frequency in (0, entry["center_frequency"]), entry["path"]
        assert np.isfinite(samples).all()


@pytest.mark.parametrize("kind", damaged_files.SEEDS)
@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_file_is_read_whole_or_refused(folder, kind, data):
    content = bytearray(data.draw(st.sampled_from(damaged_files.SEEDS[kind])))
    for at, new in data.draw(st.lists(st.tuples(st.integers(0, len(content)), st.binary(max_size=4)), max_size=4)):
        content[at : at + max(len(new), 1)] = new
    damaged_files.check(kind, bytes(content[: data.draw(st.none() | st.integers(0, len(content)))]), folder)


@settings(max_examples=200)
@given(
    where=st.integers(0, 99),
    value=st.recursive(st.none() | st.integers() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=2)),
)
def test_sigmf_with_any_value_in_any_field_is_read_whole_or_refused(folder, where, value):
    document = json.loads(damaged_files.META)
    holders = [document, document["global"], *document["captures"], *document["annotations"]]
    places = [(holder, name) for holder in holders for name in holder]
    holder, name = places[where % len(places)]
    holder[name] = value
    damaged_files.check("sigmf-meta", json.dumps(document).encode(), folder)


def test_difi_streams_and_rates_are_recordings_of_their_own(tmp_path):
    values = integers(400, 12)
    packets = [difi_context(12, 1e6, 1e9), difi_context(12, 2e6, 2e9, stream_id=7)]
    first = difi_data(values, 12, 1e6, 100)
    packets += [first[0], *difi_data(values, 12, 2e6, 100, stream_id=7), first[2], difi_context(12, 5e5, 1e9), first[3]]
    (tmp_path / "x.pcap").write_bytes(capture_file([part for packet in packets for part in ip_packets(packet)]))
    found = {recording.part: recording for recording in open_recordings(tmp_path / "x.pcap", Overrides())}
    samples = as_samples(values, 12).tolist()
    assert {part: (recording.sample_rate, everything(recording).tolist()) for part, recording in found.items()} == {
        "stream0-part1": (1e6, samples[:100] + samples[200:300]),
        "stream0-part2": (5e5, samples[300:]),
        "stream7": (2e6, samples),
    }
    assert [capture.first_sample for capture in found["stream0-part1"].captures] == [0, 200]
