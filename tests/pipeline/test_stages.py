"""The stages' rarer paths, in this process."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.framing import TILE_SAMPLES, Span
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline import backlog, ingest, loop, streams
from emitscope.pipeline.items import AccountKey, End, Failure, Job, Status
from emitscope.pipeline.ledger import MAX_STREAMS, Ledger, StageCounters, new_ledger
from emitscope.pipeline.links import LinkIn, LinkOut
from emitscope.pipeline.loop import Stage, Work
from emitscope.pipeline.publish import Publisher
from emitscope.protocol.client import Subscriber
from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk, Tuning
from emitscope.sources.source import Replay
from support.commands import TIMEOUT_S
from support.live import until
from support.signals import noise

FAST = Tuning(1e12, 0)
TILE = Span("s", Tuning(1e6, 0), False, 1, 0, 0, TILE_SAMPLES, None)


class Unwaiting(Replay):
    can_wait = False


def chunk(stream, first=0, count=10):
    return Chunk(stream, np.zeros(count, np.float32), FAST, first)


def ingested(*sources):
    """Nothing is taken out until the sources have ended, as behind a stalled stage."""
    stage = ingest.Ingest(sources, Ledger(), threading.Event(), lossless=False)
    items = [stage.receive(TIMEOUT_S)]
    for thread in threading.enumerate():
        if thread.name == "source":
            thread.join(TIMEOUT_S)
    while not isinstance(items[-1], End):
        items.append(stage.receive(TIMEOUT_S))
    return items, {item.stream: item for item in items if isinstance(item, Status)}


def test_overload_sheds_whole_frames_from_the_heaviest_stream():
    heavy = [chunk("heavy", index * 2**20, 2**20) for index in range(30)]
    items, statuses = ingested(Unwaiting(iter([heavy[0], chunk("light", 0, 2**19), *heavy[1:]])))
    jobs = [item for item in items if isinstance(item, Job)]
    assert sum(len(job.samples) for job in jobs) <= backlog.CAPACITY_SAMPLES + 2**22
    assert (statuses["light"].shed, statuses["heavy"].shed > 0) == (0, True)
    for name, status in statuses.items():
        assert status.received == status.shed + sum(job.span.fresh_count for job in jobs if job.span.stream == name)


def test_waiting_for_room_is_not_taken_for_a_pause():
    """One source's other streams were cut short whenever a slow analysis held up its reading."""
    samples, tuning = noise(50_000).astype(np.complex64), Tuning(2e6, 0)
    chunks = [Chunk(name, samples, tuning, index * len(samples)) for index in range(75) for name in "ab"]
    stage, spans = ingest.Ingest([Unwaiting(iter(chunks))], Ledger(), threading.Event(), lossless=True), []
    while not isinstance(item := stage.receive(TIMEOUT_S), End):
        if isinstance(item, Job):
            spans.append(item.span)
            time.sleep(1.3 * streams.PAUSE_S * (len(spans) < 9))
    assert [span.stop_sample for span in spans if not span.is_whole] == 2 * [75 * len(samples)]


def test_one_large_message_is_not_shed():
    assert ingested(Unwaiting(iter([chunk("s", 0, 2 * backlog.CAPACITY_SAMPLES + 5)])))[1]["s"].shed == 0


def test_streams_past_the_limit_are_refused_and_counted():
    _, statuses = ingested(Replay(chunk(f"s{index}") for index in range(MAX_STREAMS + 40)))
    assert len(statuses) == MAX_STREAMS + 1
    assert (statuses[""].errors, statuses[""].received, statuses[""].shed) == (40, 400, 400)
    assert "limit" in statuses[""].error


def test_a_restarted_sender_is_followed_and_reported():
    items, statuses = ingested(Replay(iter([chunk("s", 100), chunk("s", 0)])))
    assert [item.span.first_sample for item in items if isinstance(item, Job)] == [100, 0]
    assert (statuses["s"].errors, statuses["s"].lost) == (1, 0)


def test_a_failing_source_leaves_the_others_running():
    def failing():
        yield chunk("broken")
        raise OSError("the disk went away")

    _, statuses = ingested(Replay(failing()), Replay(iter([chunk("sound")])))
    assert statuses["broken"].received == statuses["sound"].received == 10
    assert "disk went away" in statuses[""].error


@pytest.mark.parametrize("transport", ["inproc://link", "ipc://{}/link"])
def test_a_frame_that_fails_is_passed_on_as_a_failure(transport, tmp_path):
    jobs = [item for item in ingested(Replay(iter([chunk("a"), chunk("b")])))[0] if isinstance(item, Job)]
    before, after = (transport.format(tmp_path) + end for end in "12")
    inbox, results, feed = LinkIn(before), LinkIn(after), LinkOut(before)

    work = Work()
    work.finish = lambda job: job.changed(overflow=1 // (job.span.stream == "b"))

    stage = Stage("infer", inbox, work, LinkOut(after), StageCounters(), threading.Event(), False)
    thread = threading.Thread(target=stage.run)
    thread.start()
    assert all(feed.send(item, TIMEOUT_S) for item in [*jobs, End()])
    failure, job, end = (results.receive(TIMEOUT_S) for _ in range(3))
    thread.join()
    feed.close()
    results.close()
    assert isinstance(failure, Failure)
    assert "ZeroDivisionError" in failure.error
    assert (job.overflow, end) == (1, End())


def test_a_flood_of_tiny_frames_is_shed_before_a_healthy_stream():
    restarts = [chunk("stuck") for _ in range(2 * backlog.CAPACITY_SAMPLES // backlog.LEAST_COST)]
    items, statuses = ingested(Unwaiting(iter([chunk("healthy", 0, 2**20), *restarts])))
    assert sum(isinstance(item, Job) for item in items) <= 1.2 * backlog.CAPACITY_SAMPLES / backlog.LEAST_COST
    assert (statuses["healthy"].shed, statuses["stuck"].shed > 0) == (0, True)


def test_a_neighbours_bad_messages_do_not_hold_up_a_flush():
    class Babbling(Unwaiting):
        def receive(self, timeout_s):
            if sound := next(self._chunks, None):
                return sound
            time.sleep(0.005)
            raise MessageError("bad", "neighbour")

    stage = ingest.Ingest([Babbling(iter([chunk("s")]))], Ledger(), threading.Event(), lossless=False)
    items = (stage.receive(TIMEOUT_S) for _ in range(20))
    assert any(isinstance(item, Job) for item in items)
    stage.close()
    while not isinstance(stage.receive(TIMEOUT_S), End):
        pass


def test_a_stage_stops_even_if_the_one_before_goes_on(monkeypatch):
    class Endless:
        depth = close = staticmethod(lambda: 0)
        receive = staticmethod(lambda timeout_s: Status(AccountKey(1, 1, 0), "s"))
        send = staticmethod(lambda item, timeout_s: True)

    monkeypatch.setattr(loop, "LONGEST_DRAIN_S", 0.1)
    stop = threading.Event()
    stop.set()
    thread = threading.Thread(
        target=Stage("infer", Endless, Work(), Endless, StageCounters(), stop, True).run, daemon=True
    )
    thread.start()
    thread.join(TIMEOUT_S)
    assert not thread.is_alive()


def test_frames_that_fail_vanish_or_come_too_late_count_as_shed():
    ledger = new_ledger()[0]
    items, statuses = ingested(Replay(chunk("s", first) for first in (0, 100, 200, 300)))
    first, late, failed, last = (item for item in items if isinstance(item, Job))
    publisher = Publisher("tcp://127.0.0.1:*", ledger, Monitor(Config(), None))
    with Subscriber(ledger.published_at, kinds="status") as subscriber:
        for errors in count(1):
            publisher.send(Status(AccountKey(0, 1, 0), "", errors=errors), 0)
            if subscriber.receive(0.05):
                break
        for item in first, Failure(failed.key, failed.span, "broke", failed.forwarded), late, last, statuses["s"]:
            publisher.send(item, 0)
        status = next(message for message in subscriber if message["ended"])
    publisher.close()
    assert [status[key] for key in ("received", "analyzed", "shed", "errors", "error")] == [40, 20, 20, 1, "broke"]


def test_a_repeated_message_is_an_error_and_no_loss():
    statuses = ingested(Replay(chunk("s", first) for first in (0, 10, 20, 0, 30, 50)))[1]
    assert (statuses["s"].errors, statuses["s"].lost) == (1, 10)


@pytest.mark.parametrize(
    ("order", "received", "lost"),
    [((0, 20, 10, 30), 30, 10), ((0, 40, 20, 50, 10, 30, 60), 40, 30), ((0, 10, 20, 0, 40), 50, 10)],
)
def test_a_late_message_is_counted_once(order, received, lost):
    status = ingested(Replay(chunk("s", first) for first in order))[1]["s"]
    assert (status.received, status.lost) == (received, lost)
    assert status.errors


def test_a_stream_goes_on_after_one_wild_index():
    assert ingested(Replay(chunk("s", first) for first in (0, 2**60, 20, 30)))[1]["s"].received == 40


def test_dropouts_of_any_length_count_as_lost_and_never_as_received():
    samples = noise(6 * TILE_SAMPLES)
    samples[1000:2000] = samples[200_000:1_100_000] = 0
    samples[1_300_000:1_300_007] = np.nan
    ledger, queue, counts = Ledger(), backlog.Backlog(), []
    table = streams.Streams(ledger, queue, [True])
    for first in range(0, len(samples), 50_000):
        table.take(Chunk("s", samples[first : first + 50_000], Tuning(1e6, 0), first), 0)
        counts.append(ledger.samples()["received"])
    table.end(0)
    *items, status = (item for item in iter(lambda: queue.get(0), None) if item.key.row)
    assert counts == sorted(counts), "a Prometheus counter never falls"
    assert (status.lost, status.received, status.shed) == (901_007, len(samples) - 901_007, 0)
    assert sum(item.span.fresh_count for item in items if isinstance(item, Job)) == status.received


def test_each_frame_of_a_long_message_has_its_own_time():
    items = ingested(Replay(iter([Chunk("s", noise(2**20), Tuning(1e6, 0), 0)])))[0]
    jobs = [item for item in items if isinstance(item, Job)]
    assert len(jobs) == 5
    assert [job.arrived_ns - job.taken_ns for job in jobs] == [1000 * (2**20 - job.span.stop_sample) for job in jobs]


@pytest.mark.parametrize(("length", "queued"), [(TILE_SAMPLES, 3), (4 * TILE_SAMPLES, 1)])
def test_a_link_holds_fewer_long_frames(length, queued):
    inbox, outbox = LinkIn(f"inproc://{length}", room_tiles=3), LinkOut(f"inproc://{length}")
    job = Job(AccountKey(1, 1, 0), Span("s", FAST, False, 1, 0, 0, length, None), 0, np.empty(length, np.float32))
    assert sum(outbox.send(job, 0.05) for _ in range(6)) == queued
    assert inbox.receive(TIMEOUT_S) is job
    assert outbox.send(job, TIMEOUT_S)
    outbox.close()
    inbox.close()


def test_a_stage_can_take_the_frame_that_the_one_before_is_waiting_to_send():
    inbox, outbox = LinkIn("inproc://ahead"), LinkOut("inproc://ahead")
    first, second = (Job(AccountKey(1, 1, 0), TILE, at, np.empty(TILE_SAMPLES, np.float32)) for at in range(2))
    assert outbox.send(first, 0)
    with ThreadPoolExecutor(1) as pool:
        sent = pool.submit(outbox.send, second, TIMEOUT_S)
        until(lambda: inbox.depth() == 2)
        assert [inbox.receive(0).arrived_ns for _ in range(2)] == [0, 1]
        assert sent.result()
    assert inbox.receive(0) is None
    outbox.close()
    inbox.close()


def test_a_light_stream_does_not_wait_behind_a_heavy_one():
    queue = backlog.Backlog()
    for row, frames in (1, 50), (2, 1):
        queue.put_frames([Job(AccountKey(row, 1, 0), TILE, 0)] * frames, may_shed=True)
    assert [queue.get(0).key.row for _ in range(3)] == [1, 2, 1]


def test_a_file_has_room_beside_an_overloaded_receiver():
    queue = backlog.Backlog()
    for _ in range(200):
        queue.put_frames([Job(AccountKey(1, 1, 0), TILE, 0)], may_shed=True)
    assert queue.wait_for_room(0)
    shed = queue.put_frames([Job(AccountKey(2, 1, 0), TILE, 0)], may_shed=False)
    assert [job.key.row for job in shed] == [1]


STEPS = st.tuples(
    st.sampled_from(["chunk", "chunk", "chunk", "forward", "vanish", "kill", "sweep"]),
    st.sampled_from("abcd"),
    st.sampled_from([1, 5000, 300_000]),
    st.sampled_from([0, 0, 7]),
)


@given(st.lists(STEPS, max_size=40))
def test_the_books_balance_wherever_kills_fall(steps):
    ledger, positions, expected = Ledger(published_at="somewhere"), {}, Counter()

    def start():
        queue = backlog.Backlog()
        return queue, streams.Streams(ledger, queue, [True])

    with patch.object(backlog, "CAPACITY_SAMPLES", 2**19):
        queue, table = start()
        for step, name, length, gap in steps:
            if step == "chunk":
                expected.update(received=length, lost=gap * (name in positions))
                positions[name] = positions.get(name, 0) + gap + length
                table.take(chunk(name, positions[name] - length, length), 0)
            elif step == "sweep":
                table.flush_paused(0)
            elif step == "kill":
                ledger.settle()
                queue, table = start()
            elif isinstance(job := queue.get(0), Job):
                account = ledger.accounts[job.key.row]
                if step == "forward":
                    assert ledger.reconcile(job.key, account.count("forwarded"))
                    account.add("analyzed", job.span.fresh_count)
                    expected.update(analyzed=job.span.fresh_count)
                account.add("forwarded", job.span.fresh_count)
    ledger.settle()
    assert Counter(ledger.samples()) == expected + Counter(shed=expected["received"] - expected["analyzed"])


def test_a_silent_stream_gives_its_slot_to_a_new_one_and_the_totals_stand(monkeypatch):
    monkeypatch.setattr(streams, "FORGOTTEN_S", 0)
    ledger = Ledger()
    table = streams.Streams(ledger, backlog.Backlog(), [True])
    for index in range(MAX_STREAMS):
        table.take(chunk(f"s{index}"), 0)
    ledger.settle()
    table = streams.Streams(ledger, backlog.Backlog(), [True])
    table.take(chunk("new", 500, 3), 0)
    table.end(0)
    (account,) = (account for account in ledger.accounts if account.name == b"new")
    assert [account.count("received"), account.lost, account.count("shed"), account.count("errors")] == [3, 0, 0, 0]
    assert ledger.samples()["received"] == 10 * MAX_STREAMS + 3
