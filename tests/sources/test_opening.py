"""`emitscope.open`, and the times, channels and excerpts of what it gives."""

import struct
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from support.file_writers import blue, file_meta_header, riff_chunk, sdriq, sigmf_text, tar, wav, write_pair
from support.signals import RATE, fsk, noise, placed

START_NS = 1_700_000_000 * 10**9
CAPTURES = [
    {"core:sample_start": 500, "core:frequency": 1e8, "core:datetime": "2023-11-14T22:13:20.000000123Z"},
    {"core:sample_start": 600, "core:frequency": 1e8, "core:global_index": 1600},
    {"core:sample_start": 700, "core:frequency": 2e8, "core:datetime": "2023-11-15T00:13:30+02:00"},
]


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    """It has an offset, a gap and a retune."""
    folder = tmp_path_factory.mktemp("broken")
    return emitscope.open(write_pair(folder, noise(300).tobytes(), {"core:offset": 500}, CAPTURES))


def test_a_recording_is_analysed_as_its_samples_are_and_goes_into_a_dataframe(tmp_path):
    samples = noise(2**16) + placed(fsk(6000, [0.1, 0.16], 50, 10), 20_000, 2**16)
    samples.tofile(path := tmp_path / "x_20231114_221320Z.bin")
    with pytest.raises(ValueError, match=r"x_2023.*give format=.* and sample_rate="):
        emitscope.open(path)
    recording = emitscope.open(str(path), "1M", 433e6, "cf32")
    found = emitscope.analyze(recording)
    assert found == emitscope.analyze(samples, RATE, 433e6)
    with pytest.raises(ValueError, match="its own rate"):
        emitscope.analyze(recording, 2e6)
    table = emitscope.to_dataframe(found, recording)
    assert (list(table.label), list(table.carrier_hz)) == (["fsk2"], [found[0].params["carrier_hz"]])
    assert table.start_utc[0].value == START_NS + found[0].start_sample * 1000
    assert emitscope.to_dataframe([], recording).query("duration_s > 1").empty
    (late,) = emitscope.analyze(recording.excerpt(0.01))
    assert late.start_s == pytest.approx(0.02, abs=2e-4)


def test_several_recordings_or_channels_are_never_passed_over_in_silence(tmp_path, caplog):
    rows = np.stack([noise(100), noise(100, 1)], axis=1)
    members = {"meta": sigmf_text({"core:num_channels": 2}).encode(), "data": rows.tobytes()}
    (path := tmp_path / "x.sigmf").write_bytes(tar({f"{n}.sigmf-{end}": members[end] for n in "ab" for end in members}))
    with pytest.raises(ValueError, match="holds 'a', 'b'"):
        emitscope.open(path)
    np.testing.assert_array_equal(emitscope.open(path, part="b", channel=1).read(10, 20), rows[10:20, 1])
    assert not caplog.text
    np.testing.assert_array_equal(emitscope.open(path, part="a").read(), rows[:, 0])
    assert "2 channels" in caplog.text
    with pytest.raises(ValueError, match="no channel 2"):
        emitscope.open(path, part="a", channel=2)
    assert [each.read()[0] for each in emitscope.open_all(tmp_path)] == 2 * list(rows[0])


def test_times_count_gaps_and_follow_each_stated_time(broken):
    expected = {500: 123, 599: 99_123, 600: 1_100_123, 701: 10**10 + 1000}
    assert {sample: broken.time_ns(sample) - START_NS for sample in expected} == expected
    assert broken.start_time == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert [chunk.time_ns for chunk in broken.chunks(100, timed=True)] == list(map(broken.time_ns, (500, 600, 700)))


def dated_blue():
    content = bytearray(blue(bytes(80)))
    struct.pack_into("<d", content, 56, 1_700_000_000 + 631_152_000 - 0.5)
    struct.pack_into("<d", content, 256, 0.5)
    return content


@pytest.mark.parametrize(
    ("name", "content", "time_ns"),
    [
        ("x.sdriq", sdriq(bytes(80)), START_NS),
        ("x.tmp", dated_blue(), START_NS),
        ("x.tmp", blue(bytes(80)), None),
        ("x.dat", file_meta_header(80, 1_700_000_000.0) + bytes(80), START_NS),
        ("x.dat", file_meta_header(80, 12.5) + bytes(80), None),
        ("gqrx_20231114_221320_145000000_1000000_fc.raw", bytes(80), START_NS),
        ("HDSDR_20231114_221320Z_14053kHz_RF.wav", wav(riff_chunk(b"data", bytes(80))), START_NS),
        ("local_20231114_221320_1000k.cf32", bytes(80), None),
        ("x_20231399_221320Z_1000k.cf32", bytes(80), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_start_time_is_taken_only_where_it_is_utc(tmp_path, name, content, time_ns):
    (tmp_path / name).write_bytes(content)
    assert emitscope.open(tmp_path / name).time_ns(0) == time_ns


@given(st.integers(500, 799), st.integers(1, 400))
def test_an_excerpt_keeps_its_samples_indices_tunings_and_times(broken, start, count):
    excerpt, stop = broken.excerpt(start / RATE, count / RATE), min(start + count, 800)
    np.testing.assert_array_equal(excerpt.read(), broken.read(start, stop))
    assert excerpt.offset == start
    for chunk in excerpt.chunks(37):
        sample = excerpt.file_sample(chunk.first_sample)
        assert (chunk.samples[0], chunk.tuning) == (noise(300)[sample - 500], broken.capture_at(sample - 500).tuning)
        assert excerpt.time_ns(sample) == broken.time_ns(sample)


def test_an_excerpt_past_the_end_says_where_the_end_is(broken):
    with pytest.raises(ValueError, match=r"from 0\.0005 to 0\.0008 s"):
        broken.excerpt(1)
