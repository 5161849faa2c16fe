"""A stream's times."""

import numpy as np
import pytest

from emitscope.analysis.framing import Span
from emitscope.samples import Tuning
from emitscope.tracking.emitters.clock import next_frame_time
from support.signals import RATE
from support.watching import FRAME


def test_a_stream_without_times_is_timed_by_counting_until_it_pauses():
    moment, starts = None, []
    for first, arrived_s in [(0, 100), (1, 101.5), (2, 104), (3, 106), (4, 130), (10, 136), (2**42, 137)]:
        span = Span("s", Tuning(RATE, 0), False, 1, first * 10**6, first * 10**6, (first + 1) * 10**6, None)
        moment = next_frame_time(moment, span, arrived_s)
        starts.append(moment.start_s)
    assert starts == pytest.approx([99, 100, 101, 102, 129, 135, 136], abs=0.01)


def errors_s(arrivals_s):
    """Each frame's time less its true one, and less its arrival. Four are taken a second; None is one dropped."""
    moment, first, errors = None, 0, []
    for number, arrived_s in enumerate(arrivals_s, 1):
        if arrived_s is not None:
            span = Span("s", Tuning(RATE, 0), False, 1, first, first, first + FRAME, None)
            moment, first = next_frame_time(moment, span, 100 + arrived_s), first + FRAME
            errors.append((moment.stop_s - (100 + number / 4), moment.stop_s - (100 + arrived_s)))
    return np.transpose(errors)


@pytest.mark.parametrize("speed", [1.5, 100])
@pytest.mark.parametrize("dropped", [0, 20, 60])
def test_after_a_stall_times_stay_out_of_the_future_and_come_right(speed, dropped):
    held = [max(number / 4, 25 + (number - 40 - dropped) / 4 / speed) for number in range(41 + dropped, 400)]
    errors, leads = errors_s([*np.arange(1, 41) / 4, *[None] * dropped, *held])
    assert leads.max() < 1.1
    assert abs(errors[-100:]).max() < 0.6


def test_a_stream_that_begins_with_a_backlog_comes_right():
    assert abs(errors_s([max(number / 4, 15) for number in range(1, 200)])[0, -100:]).max() < 0.1


def test_samples_that_a_sender_drops_unseen_leave_times_no_further_behind_than_a_pause():
    assert abs(errors_s([None if number % 40 < 4 else number / 4 for number in range(1, 799)])[0, -20:]).max() < 2.1


def test_one_long_message_after_a_pause_keeps_its_time_scale():
    assert np.ptp(errors_s([0.25, *[60] * 40])[0, 1:]) < 0.01


def test_the_frames_of_a_long_message_end_when_it_arrives():
    moment, stops_s = None, []
    for number in range(60):
        span = Span("s", Tuning(RATE, 0), False, 1, number * FRAME, number * FRAME, (number + 1) * FRAME, None)
        moment = next_frame_time(moment, span, 105 + number // 20 * 5, 100 + (number + 1) / 4)
        stops_s.append(moment.stop_s)
    assert stops_s == pytest.approx(100 + np.arange(1, 61) / 4, abs=0.01)


def test_a_recording_that_is_pushed_fast_keeps_its_time_scale():
    assert np.ptp(errors_s(np.arange(1, 400) / 8)[0]) < 0.1
