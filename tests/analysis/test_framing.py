import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES, Framer
from emitscope.samples import Chunk, Tuning

TUNING = Tuning(1e6, 0)


def counting(first, stop, tuning=TUNING, time_ns=None):
    return Chunk("s", np.arange(first, stop, dtype=np.float32), tuning, first, time_ns)


def frames_of(chunks, pauses=(), wait_s=np.inf):
    framer, frames = Framer(wait_s), []
    for index, chunk in enumerate(chunks):
        frames += framer.push(chunk)
        if index in pauses:
            frames += framer.flush()
    return [*frames, *framer.flush()]


@given(
    st.lists(st.integers(1, 400_000), min_size=1, max_size=6),
    st.sets(st.integers(0, 5)),
    st.sampled_from([np.inf, 0.02]),
)
def test_every_sample_is_fresh_in_exactly_one_frame(sizes, pauses, wait_s):
    edges = np.cumsum([0, *sizes]).tolist()
    frames = frames_of(map(counting, edges, edges[1:]), pauses, wait_s)
    assert [frame.span.fresh_sample for frame in frames] == [0] + [frame.span.stop_sample for frame in frames[:-1]]
    assert frames[-1].span.stop_sample == edges[-1]
    for frame in frames:
        np.testing.assert_array_equal(frame.samples, np.arange(frame.span.first_sample, frame.span.stop_sample))
        assert len(frame.samples) <= TILE_SAMPLES
        assert frame.span.fresh_sample - frame.span.first_sample >= min(OVERLAP_SAMPLES, frame.span.fresh_sample)
    if not pauses and wait_s == np.inf:
        assert [frame.span for frame in frames] == [
            frame.span for frame in frames_of([counting(0, edges[-1])], (), wait_s)
        ]


def test_no_frame_spans_a_gap_a_retune_or_a_restart():
    retuned = Tuning(1e6, 5e6)
    frames = frames_of([counting(0, 100), counting(150, 200), counting(200, 300, retuned), counting(0, 50, retuned)])
    spans = [(frame.span.first_sample, frame.span.stop_sample, frame.span.epoch) for frame in frames]
    assert spans == [(0, 100, 1), (150, 200, 1), (200, 300, 2), (0, 50, 3)]


def test_a_frame_knows_its_time():
    frames = frames_of([counting(1000, 1000 + TILE_SAMPLES + 5, time_ns=10**18)])
    assert [frame.span.time_ns for frame in frames] == [10**18, 10**18 + TILE_SAMPLES * 1000]


def test_a_slow_stream_gets_short_frames_unless_its_chunks_are_long():
    slow = Tuning(48e3, 0)
    frames = frames_of([counting(first, first + 8000, slow) for first in range(0, 48_000, 8000)], wait_s=0.5)
    assert [frame.span.fresh_count for frame in frames] == [24_000, 24_000]
    assert len(frames_of([counting(0, TILE_SAMPLES, slow)], wait_s=0.5)) == 1


def test_a_time_beyond_the_wire_format_is_unknown():
    far = Chunk("s", np.zeros(5, np.float32), TUNING, 2**60)
    assert [frame.span.time_ns for frame in frames_of([counting(0, 5, time_ns=1), far])] == [1, None]
