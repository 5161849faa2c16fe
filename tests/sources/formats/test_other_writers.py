"""Other programs' and instruments' files give back the samples and the tuning that were put in them."""

import bz2
import gzip
import logging
import lzma
import struct
import subprocess
import sys
from dataclasses import astuple

import digital_rf
import h5py
import numpy as np
import pytest
from scipy.io import savemat

from emitscope.samples import InputError, Tuning
from emitscope.sources.folders import recordings_in
from emitscope.sources.formats import compressed, open_recordings
from emitscope.sources.source import Overrides
from support.file_writers import blue, everything, file_meta_header, iq_tar_xml, opened, riff_chunk, sdriq, tar, wav
from support.radios import DEBIAN_PACKAGES
from support.signals import RATE, noise

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

WHOLE = np.random.default_rng(0).integers(-99, 99, 6000)
IQ = (WHOLE / 128).astype(np.float32).view(np.complex64)
I16 = (WHOLE * 256).astype("<i2").tobytes()


def contents(path, **given):
    """By part: the samples, and each capture's index, rate and centre."""
    return {
        each.part: (everything(each).tolist(), [(c.first_sample, *astuple(c.tuning)[:2]) for c in each.captures])
        for each in open_recordings(path, Overrides(**given))
    }


def one(centre=0, samples=IQ):
    return {"": (samples.tolist(), [(0, RATE, centre)])}


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("zst", zstd), ("xz", lzma), ("bz2", bz2)])
def test_compressed_samples_in_several_frames(tmp_path, ending, module):
    path = tmp_path / f"x_433.92M_1000k.cs16.{ending}"
    recording = opened(path, module.compress(I16[:1001]) + module.compress(I16[1001:]))
    assert contents(path) == one(433.92e6)
    assert (recording.read(2990, 2992).tolist(), recording.bare) == (IQ[2990:2992].tolist(), False)
    assert recordings_in(tmp_path, pytest.fail) == [path]


@pytest.mark.parametrize("module", [gzip, zstd])
def test_a_compressed_file_that_is_cut_short_or_damaged(tmp_path, caplog, module):
    samples = noise(2**17)
    packed = module.compress(samples.tobytes())
    kept = everything(opened(tmp_path / "x_1k.cf32.gz", packed[: len(packed) // 2]))
    assert 2**15 < len(kept) < 2**17
    assert np.array_equal(kept, samples[: len(kept)])
    assert "cut short" in caplog.text
    with pytest.raises(InputError, match="damaged"):
        opened(tmp_path / "x_1k.cf32.gz", packed + packed[:4] + b"\xff" * 99)


def test_a_bomb_is_refused_long_before_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "ANY_COMPRESSION_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 200 times"):
        opened(tmp_path / "x_1k.cu8.zst", zstd.compress(bytes(2**24)) * 2**14)


@pytest.mark.parametrize(("bits", "data"), [(16, I16), (24, (WHOLE * 2**24).astype("<i4").tobytes())], ids=[16, 24])
def test_sdrangel(tmp_path, bits, data):
    (tmp_path / "any name").write_bytes(sdriq(data, bits))
    assert contents(tmp_path / "any name") == one(5.8e9)
    with pytest.raises(InputError, match="SDRangel header is missing"):
        opened(tmp_path / "x.sdriq", b"\1" + sdriq(data, bits)[1:])


@pytest.mark.parametrize(
    "note",
    [
        "sample_rate=1000000\r\ncenter_frequency=433920000\r\nlatitude=1.5\r\n",
        "\ufeffCenter_Frequency = 433.92 MHz  # the gate\n\nsample_rate: 1M",
    ],
)
def test_portapack(tmp_path, caplog, note):
    caplog.set_level(logging.INFO)
    (tmp_path / "BBD_0001.TXT").write_bytes(note.encode())
    (tmp_path / "BBD_0001.C16").write_bytes(I16)
    (path,) = recordings_in(tmp_path, pytest.fail)
    assert (contents(path), caplog.text) == (one(433.92e6), "")


@pytest.mark.parametrize(
    ("note", "cause"),
    [("sample_rate=1M\nsample_rate=2M", "2 different values"), ("\nsample_rate=500,000", "line 2"), ("hi", "--rate")],
)
def test_a_doubtful_portapack_note(tmp_path, note, cause):
    (tmp_path / "x.txt").write_text(note)
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / "x.C8", bytes(8))


@pytest.mark.parametrize(
    ("layout", "kind", "data"),
    [
        ("complex", "float32", IQ.tobytes()),
        ("complex", "int16", I16),
        ("polar", "float64", np.c_[np.abs(IQ), np.angle(IQ)].astype("<f8").tobytes()),
    ],
    ids=["floats", "integers", "polar"],
)
def test_iq_tar_packed_or_not(tmp_path, layout, kind, data):
    members = {"x.1ch": data + bytes(64), "x.xml": iq_tar_xml(3000, layout, kind), "view.xslt": b"<xsl/>"}
    for name, content in (members | {"x.iq.tar": tar(members)}).items():
        (tmp_path / name).write_bytes(content)
    paths = recordings_in(tmp_path, pytest.fail)
    assert [path.name for path in paths] == ["x.iq.tar", "x.xml"]
    for recording in map(opened, paths):
        assert recording.captures[0].tuning == Tuning(RATE, 28e9)
        np.testing.assert_allclose(everything(recording), IQ, atol=1e-6)


def test_iq_tars_channels_are_interleaved(tmp_path):
    recording = opened(tmp_path / "x.iq.tar", tar({"x.1ch": IQ.tobytes(), "x.xml": iq_tar_xml(1500, channels=2)}))
    np.testing.assert_array_equal(everything(recording, 1), IQ[1::2])


def save_hdf5(path, variables):
    """As MATLAB's -v7.3 does."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            array = np.atleast_2d(value).T
            kind = array.real.dtype
            if array.dtype.kind == "c":
                array = np.ascontiguousarray(array).view([("real", kind), ("imag", kind)])
            file[name] = array
            file[name].attrs["MATLAB_class"] = np.bytes_(
                {"float32": "single", "float64": "double"}.get(kind.name, kind.name)
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


SAVERS = {
    "4": lambda path, variables: savemat(path, variables, format="4"),
    "5": savemat,
    "7": lambda path, variables: savemat(path, variables, do_compression=True),
    "7.3": save_hdf5,
}


@pytest.mark.parametrize("version", SAVERS)
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"Y": IQ[:, None], "XDelta": 1 / RATE, "InputCenter": 28e9, "XDomain": 2.0}, one(28e9)),
        ({"Y": IQ.real, "XDelta": 1 / RATE, "InputCenter": 2e5, "InputZoom": 0.0}, one(0, IQ.real)),
        ({"rx": IQ.astype(complex), "t": np.arange(3000.0), "Fs": RATE, "center_freq_hz": 1e8}, one(1e8)),
        ({"I": IQ.real, "Q": IQ.imag, "sample_rate": RATE}, one()),
        ({"data": np.c_[IQ.real, IQ.imag], "fs": RATE}, one()),
        ({"a": IQ, "b": -IQ, "fs": RATE}, {"a": one()[""], "b": one(0, -IQ)[""]}),
    ],
    ids=["zoomed", "baseband", "with an axis", "I and Q", "columns", "two"],
)
def test_matlab(tmp_path, version, variables, expected):
    SAVERS[version](tmp_path / "x.mat", variables)
    assert contents(tmp_path / "x.mat") == expected


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"Y": IQ, "XDelta": 1.0, "XDomain": 1}, "spectrum"),
        ({"x": IQ}, "--rate"),
        ({"x": {"iq": IQ}, "fs": RATE}, "struct"),
    ],
)
def test_a_matlab_file_that_does_not_say_enough(tmp_path, variables, cause):
    savemat(tmp_path / "x.mat", variables)
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / "x.mat")
    with pytest.raises(InputError, match="damaged"):
        opened(tmp_path / "x.mat", (tmp_path / "x.mat").read_bytes()[:150])


@pytest.mark.parametrize("at", [176, 180, 248])
def test_matlab_tags_that_would_crash_scipy(tmp_path, at):
    savemat(tmp_path / "x.mat", {"Y": np.ones(16, np.complex64), "XDelta": 1e-6})
    content = bytearray((tmp_path / "x.mat").read_bytes())
    content[at] = 0x77
    with pytest.raises(InputError, match="damaged"):
        everything(opened(tmp_path / "x.mat", content))


FILE_META_SINK = """
import sys, numpy, pmt
from gnuradio import blocks, gr
def tag(offset, key, value):
    return gr.python_to_tag({"offset": offset, "key": pmt.intern(key), "value": value, "srcid": pmt.PMT_F})
def time(offset, fraction):
    return tag(offset, "rx_time", pmt.make_tuple(pmt.from_uint64(1700000000), pmt.from_double(fraction)))
tags = [time(0, 0), tag(0, "rx_freq", pmt.from_double(1e8)), tag(1000, "rx_freq", pmt.from_double(2e8))]
tags += [time(2000, 0.0025), tag(2500, "rx_rate", pmt.from_double(2e6))]
for name, detached in ("inline.dat", False), ("detached.dat", True):
    source = blocks.vector_source_c(numpy.fromfile("samples", "c8").tolist(), False, 1, tags)
    sink = blocks.file_meta_sink(8, name, 1e6, 1, blocks.GR_FILE_FLOAT, True, 300, pmt.make_dict(), detached)
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()
"""


@pytest.mark.skipif(not (DEBIAN_PACKAGES / "gnuradio").is_dir(), reason="GNU Radio is not installed")
def test_gnu_radios_own_file_meta_sink(tmp_path):
    IQ.tofile(tmp_path / "samples")
    subprocess.run(["/usr/bin/python3", "-c", FILE_META_SINK], cwd=tmp_path, check=True)
    paths = recordings_in(tmp_path, pytest.fail)
    assert [path.name for path in paths] == ["detached.dat.hdr", "inline.dat"]
    for path in (*paths, tmp_path / "detached.dat"):
        assert contents(path) == {
            "part1": (IQ[:2500].tolist(), [(0, 1e6, 1e8), (1000, 1e6, 2e8), (2500, 1e6, 2e8)]),
            "part2": (IQ[2500:].tolist(), [(0, 2e6, 2e8)]),
        }


def test_file_meta_from_a_sink_that_was_killed(tmp_path):
    content = file_meta_header(8000) + IQ[:1000].tobytes() + file_meta_header(0, 0.001) + IQ[1000:].tobytes()
    (tmp_path / "x_433.92M.cf32").write_bytes(content)
    assert contents(tmp_path / "x_433.92M.cf32") == one(433.92e6)


def write_digital_rf(folder, *, continuous, subchannels=1):
    (folder / "metadata").mkdir(parents=True)
    start, values = 1_700_000_000 * 10**6, np.tile(np.frombuffer(I16, "<i2").reshape(-1, 2), subchannels)
    options = {"num_subchannels": subchannels, "is_continuous": continuous, "marching_periods": False}
    with digital_rf.DigitalRFWriter(str(folder), np.int16, 3600, 2, start, 10**6, 1, **options) as writer:
        writer.rf_write(values[:1000])
        writer.rf_write(values[1000:], 2000)
    notes = digital_rf.DigitalMetadataWriter(str(folder / "metadata"), 3600, 1, 10**6, 1, "metadata")
    for at, centre in (0, 1e8), (3000, 2e8):
        notes.write(start + at, {"center_frequencies": centre + np.arange(subchannels)})


def test_digital_rf_with_a_gap_a_retune_and_subchannels(tmp_path):
    write_digital_rf(tmp_path / "ch0", continuous=False, subchannels=2)
    (path,) = recordings_in(tmp_path, pytest.fail)
    for given in (tmp_path, tmp_path / "ch0", path):
        assert contents(given) == {
            f"sub{n}": (IQ.tolist(), [(0, RATE, 1e8 + n), (2000, RATE, 1e8 + n), (3000, RATE, 2e8 + n)]) for n in (0, 1)
        }
    assert next(open_recordings(path, Overrides())).read(2999, 3000).tolist() == [IQ[-1]]


def test_digital_rfs_padding_is_no_signal_and_its_extra_is_named(tmp_path, monkeypatch):
    write_digital_rf(tmp_path / "ch0", continuous=True)
    np.testing.assert_array_equal(everything(opened(tmp_path)), np.r_[IQ[:1000], np.zeros(1000), IQ[1000:]])
    monkeypatch.setitem(sys.modules, "digital_rf", None)
    with pytest.raises(InputError, match=r"emitscope\[digital-rf\]"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("name", "stated", "centre"),
    [
        ("x_5800000000Hz.wav", 5_800_000_000 % 2**32, 5.8e9),
        ("x_10489.5MHz.wav", 10_489_550_000 % 2**32, 10_489_550_000),
        ("x_5800000kHz.wav", 2**32 - 1, 5.8e9),
        ("x_5.8GHz.wav", 123, 5.8e9),
    ],
)
def test_a_wav_centre_beyond_its_field(tmp_path, name, stated, centre):
    content = wav(riff_chunk(b"auxi", struct.pack("<32xI128x", stated)), riff_chunk(b"data", I16))
    assert opened(tmp_path / name, content).captures[0].tuning.center_frequency == centre


@pytest.mark.parametrize("name", ["audio_145800000Hz_12-00-00.wav", "gqrx_20260101_120000_145800000.wav", "145.8M.wav"])
def test_mono_audio_in_two_channels_is_one_real_signal(tmp_path, name):
    recording = opened(tmp_path / name, wav(riff_chunk(b"data", np.frombuffer(I16, "<i2").repeat(2).tobytes())))
    assert (contents(tmp_path / name), recording.channels) == (one(0, WHOLE / 128), 1)
    assert recording.read(7, 9).tolist() == (WHOLE[7:9] / 128).tolist()
    assert not opened(tmp_path / name, format="ci16").format.real


def test_stereo_audio_is_two_real_signals(tmp_path):
    recording = opened(tmp_path / "audio_98100000Hz.wav", wav(riff_chunk(b"data", I16)))
    assert (recording.format.real, recording.channels, recording.captures[0].tuning) == (True, 2, Tuning(RATE, 0))


@pytest.mark.parametrize(
    ("content", "centre"),
    [
        (blue(I16, b"CI", COL_RF=1e8), 1e8),
        (blue(I16, b"CI", COL_RF=1e8, CHAN_RF=1.01e8), 1.01e8),
        (blue(I16, b"SI", COL_RF=1e8), 1e8 - RATE / 4),
        (blue(I16)[:164] + b"VER=1.1\0COL_RF=7e6".ljust(92, b"\0") + blue(I16)[256:], 7e6),
    ],
    ids=range(4),
)
def test_blues_other_keywords(tmp_path, content, centre):
    assert opened(tmp_path / "x.tmp", content).captures[0].tuning == Tuning(RATE, centre)


def test_a_file_of_another_format_than_its_name_says(tmp_path, caplog):
    data = (noise(2**14).view(np.float32) * 5 + 128).astype("u1").tobytes()
    everything(opened(tmp_path / "x_1k.cs8", data))
    assert "x_1k.cs8: the samples are read as ci8, but look like cu8" in caplog.text
