"""SigMF archives, and their limits."""

import gzip
import io
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
import sigmf

from emitscope.samples import InputError
from emitscope.sources.formats import archive, open_recordings
from emitscope.sources.source import Overrides
from support.file_writers import (
    IQ,
    everything,
    opened,
    sigmf_text,
    tar,
    write_pair,
)
from support.signals import noise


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
