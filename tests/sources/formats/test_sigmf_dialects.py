"""SigMF as its older versions and other writers have it."""

import gzip
import hashlib
import json

import numpy as np
import pytest
import sigmf

from emitscope.samples import InputError
from emitscope.sigmf.annotations import annotations
from emitscope.sources.folders import recordings_in
from emitscope.sources.formats import open_recordings
from emitscope.sources.source import Overrides
from support.commands import cli, json_lines
from support.file_writers import everything, opened, sigmf_text, tar, write_pair
from support.signals import at_frequency, noise

IQ = noise(3000)


def captures(field, values):
    return [{"core:sample_start": 1000 * n} | ({field: value} if value else {}) for n, value in enumerate(values)]


def test_each_rate_is_a_recording_with_its_own_annotations(tmp_path):
    notes = [{"core:sample_start": 2100, "core:sample_count": 5}]
    meta = write_pair(tmp_path, IQ.tobytes(), {}, captures("sdrangel:sample_rate", [5e5, 5e5, None]), notes)
    first, second = open_recordings(meta, Overrides())
    assert [(each.part, each.sample_rate) for each in (first, second)] == [("part1", 5e5), ("part2", 1e6)]
    np.testing.assert_array_equal(np.r_[everything(first), everything(second)], IQ)
    (note,) = annotations(first) + annotations(second)
    np.testing.assert_array_equal(second.read(note.start_sample, note.stop_sample), IQ[2100:2105])
    assert opened(meta, sample_rate=7.0).sample_count == 3000


def test_parts_are_exported_each_with_its_rate_and_old_extensions_are_kept(tmp_path):
    samples = noise(2**17) + at_frequency(0.1, 2**17, 5)
    listed = [{"core:sample_start": n * 2**16, "sdrangel:sample_rate": rate} for n, rate in enumerate([5e5, 2e6])]
    meta = write_pair(tmp_path, samples.tobytes(), {"core:extensions": {"antenna": "optional"}}, listed)
    found = json_lines(cli("scan", meta, "--json", "--sigmf", tmp_path / "out"))
    assert [round(each["freq_low_hz"], -4) for each in found] == [5e4, 2e5]
    exported = sigmf.fromfile(tmp_path / "out/r-part2.sigmf-meta")
    exported.validate()
    assert (exported.sample_rate, exported.get_global_field("core:extensions")[0]["name"]) == (2e6, "antenna")
    np.testing.assert_array_equal(exported.read_samples(), samples[2**16 :])


def test_a_capture_does_not_inherit_a_frequency(tmp_path, caplog):
    recording = opened(write_pair(tmp_path, IQ.tobytes(), {}, captures("core:frequency", [1e8, None, 2e8])))
    assert [capture.tuning.center_frequency for capture in recording.captures] == [1e8, 0, 2e8]
    assert "capture 1 has no core:frequency" in caplog.text
    assert opened(write_pair(tmp_path, IQ.tobytes(), {"core:frequency": 7})).captures[0].tuning.center_frequency == 7


def test_a_flag_that_hides_a_later_retune_is_said(tmp_path, caplog):
    opened(write_pair(tmp_path, IQ.tobytes(), {}, captures("core:frequency", [1e8, 2e8])), center_frequency=1e8)
    assert "--freq overrides the 200000000" in caplog.text


@pytest.mark.parametrize(
    ("extensions", "warned"),
    [
        ([{"name": "scrambled", "version": "1.0.0", "optional": False}], True),
        ({"scrambled": "1.0.0"}, True),
        ([{"name": "scrambled", "version": "1.0.0", "optional": True}], False),
        ({"scrambled": "optional", "antenna": "1.0.0"}, False),
    ],
)
def test_a_required_extension_that_is_unknown(tmp_path, caplog, extensions, warned):
    opened(write_pair(tmp_path, IQ.tobytes(), {"core:extensions": extensions}))
    assert ("unknown extension 'scrambled'" in caplog.text) == warned


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("damaged_byte", [None, 0, 9000, -1])
def test_the_hash_covers_headers_and_trailers(tmp_path, caplog, packed, damaged_byte):
    data = bytearray(b"head" + IQ.tobytes() + b"end")
    fields = (
        {"core:sha512": hashlib.sha512(data).hexdigest().upper(), "core:trailing_bytes": 3},
        [{"core:header_bytes": 4}],
    )
    if damaged_byte is not None:
        data[damaged_byte] ^= 1
    archive = tar({"x.sigmf-meta": sigmf_text(*fields).encode(), "x.sigmf-data": bytes(data)}, "w:gz")
    recording = opened(tmp_path / "x.sigmf.gz", archive) if packed else opened(write_pair(tmp_path, data, *fields))
    assert [len(everything(recording)) for _ in range(2)] == [3000, 3000]
    assert caplog.text.count("do not match its core:sha512") == (damaged_byte is not None)


def test_a_dataset_that_has_been_compressed(tmp_path):
    (meta := tmp_path / "x.sigmf-meta").write_text(sigmf_text())
    (data := tmp_path / "x.sigmf-data.gz").write_bytes(gzip.compress(IQ.tobytes()))
    assert recordings_in(tmp_path, pytest.fail) == [meta]
    for path in meta, data:
        np.testing.assert_array_equal(everything(opened(path)), IQ)


def test_the_sigmf_packages_collections(tmp_path):
    metas = [write_pair(tmp_path, IQ[:count].tobytes(), name=f"rx.{count}") for count in (5, 9)]
    sigmf.SigMFCollection([meta.name for meta in metas], base_path=tmp_path).tofile(tmp_path / "all")
    found = open_recordings(tmp_path / "all.sigmf-collection", Overrides())
    assert [(each.part, each.sample_count) for each in found] == [("rx.5", 5), ("rx.9", 9)]
    assert recordings_in(tmp_path, pytest.fail) == metas


def test_a_collection_of_tuples_with_a_missing_recording(tmp_path):
    write_pair(tmp_path, IQ.tobytes())
    (path := tmp_path / "x.sigmf-collection").write_text(
        json.dumps({"collection": {"core:streams": [["../a", ""], ["r", ""]]}})
    )
    found = open_recordings(path, Overrides())
    assert next(found).part == "r"
    with pytest.raises(InputError, match=r"^a: a\.sigmf-meta is not beside"):
        next(found)
