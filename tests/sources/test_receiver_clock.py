"""A receiver's clock measures gaps only while it does not outrun the samples."""

from types import SimpleNamespace

import numpy as np
import pytest

from emitscope.samples import Tuning
from emitscope.sources.radios import timeline as timelines
from support.radios import START_S, layout

READ = np.zeros(10_000, np.complex64)
READ_S = 0.01


@pytest.fixture
def receive(monkeypatch):
    """Gives the chunks of reads at 1 MS/s, each at a time by the host's clock and one by the receiver's."""
    host = SimpleNamespace(now_s=0.0)
    monkeypatch.setattr(timelines, "time", SimpleNamespace(monotonic=lambda: host.now_s))

    def chunks(times_s, overflows=(), announced=False):
        timeline = timelines.Timeline("rx")
        timeline.tune(Tuning(1e6, 0))
        for number, (host.now_s, clock_s) in enumerate(times_s):
            if number in overflows:
                timeline.interrupt()
            if clock_s is not None:
                timeline.stamp(START_S * 10**9 + round(clock_s * 1e9), announced=announced)
            yield timeline.chunk(READ)

    return lambda *arguments, **options: list(chunks(*arguments, **options))


def lost(chunks):
    return chunks[-1].first_sample - (len(chunks) - 1) * len(READ)


@pytest.mark.parametrize(("speed", "first_jump"), [(2, 0), (4, 30_000), (1.5, 5000), (1.01, 100)])
def test_a_fast_clock_is_believed_once_at_most(receive, caplog, speed, first_jump):
    chunks = receive((n * READ_S, n * READ_S * speed) for n in range(500))
    assert lost(chunks) == first_jump
    assert {chunk.time_ns for chunk in chunks[2:]} == {None}
    assert caplog.text.count("outruns its samples") == 1


def test_an_overflow_under_a_fast_clock_is_measured_by_the_hosts(receive):
    times_s = [n * READ_S + 0.2 * (n >= 20) for n in range(40)]
    assert lost(receive([(time_s, 2 * time_s) for time_s in times_s], overflows=[20])) == 200_000


def test_a_fast_clock_that_is_seldom_read(receive):
    reads = [(n * READ_S, None if n % 300 else 2 * n * READ_S) for n in range(700)]
    assert lost(receive(reads, announced=True)) == 0


def test_a_clock_that_is_put_forward_has_lost_nothing(receive):
    assert lost(receive((n * READ_S, n * READ_S + 600 * (n > 200)) for n in range(300))) == 0


def test_a_sound_clock_measures_gaps_that_nothing_else_shows(receive, caplog):
    kept = [n for n in range(900) if n not in (7, 30, 31, 200) and not 400 <= n < 800]
    chunks = receive((n * READ_S, n * READ_S) for n in kept)
    assert [chunk.first_sample for chunk in chunks] == [n * len(READ) for n in kept]
    assert (len(layout(chunks)), caplog.text) == (5, "")


def test_steady_loss_is_believed_once_the_samples_fall_behind_the_host(receive):
    chunks = receive((2 * n * READ_S, 2 * n * READ_S) for n in range(1000))
    assert lost(chunks) == pytest.approx(1e7, rel=0.11)
    assert chunks[-1].time_ns
