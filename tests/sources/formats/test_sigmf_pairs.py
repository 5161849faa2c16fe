"""SigMF pairs give back the samples, tunings and annotations that were put in them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.samples import InputError, Tuning
from emitscope.sigmf.annotations import annotations
from support.file_writers import (
    IQ,
    WHOLE,
    everything,
    opened,
    sigmf_text,
    write_pair,
)

DATATYPES = [
    f"{kind}{component}{order}"
    for kind in "cr"
    for component in ("i8", "u8", "i16", "u16", "i32", "u32", "f32", "f64")
    for order in ([""] if component[1:] == "8" else ["_le", "_be"])
]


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
