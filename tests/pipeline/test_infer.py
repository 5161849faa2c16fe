"""What the infer stage remembers of each stream, and what the last stage makes of its numbering."""

import logging
from contextlib import closing
from dataclasses import replace

import pytest

import emitscope
from emitscope.analysis import resolve
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import Span
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline import codec
from emitscope.pipeline.infer import Inference
from emitscope.pipeline.items import AccountKey, Job, Status
from emitscope.pipeline.ledger import Ledger, StageCounters
from emitscope.pipeline.loop import Stage
from emitscope.pipeline.publish import Publisher
from emitscope.samples import Tuning
from emitscope_engines.device import CPU
from emitscope_tools.cli import main
from support.signals import RATE, at_frequency, noise

LENGTH = 2**15
TICKET = AccountKey(1, 1, 0)


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer(CPU)


class WholeInference(Inference):
    def __call__(self, job):
        return self.finish(self.start(job))


def job(number, frequency=0.1, key=TICKET):
    first = number * LENGTH
    span = Span("s", Tuning(RATE, 0), False, 1, first, first, first + LENGTH, None)
    return Job(key, span, 1, noise(LENGTH, number) + at_frequency(frequency, LENGTH), forwarded=first)


def test_emission_ids_are_not_used_again_when_infer_alone_restarts(analyzer):
    ids = []
    with closing(Publisher("inproc://restarts", Ledger(), Monitor(Config(), None))) as publisher:
        for first, frequency in (0, 0.1), (2, -0.2), (4, 0.3):
            infer = WholeInference(analyzer)
            for number in first, first + 1:
                parts = codec.encode(infer(job(number, frequency)))
                tracked = publisher.finish(codec.decode([bytes(memoryview(part)) for part in parts]))
                publisher.send(tracked, 0)
                ids += [part.emission_id for part in tracked.detections]
    assert ids == [1, 1, 2, 2, 3, 3]


def test_a_streams_state_goes_when_it_ends_or_gives_up_its_slot(analyzer):
    infer = WholeInference(analyzer)
    stage = Stage("infer", None, infer, None, StageCounters(), None, False)
    numbering = infer(job(0)).numbering
    stage._worked(Status(TICKET, "s"))
    assert infer(job(1)).numbering == numbering
    assert infer(job(2, key=replace(TICKET, opened_ns=2))).numbering != numbering
    assert len(infer._streams) == 1
    stage._worked(Status(TICKET, "s", ended=True))
    assert not infer._streams


def test_a_frame_that_breaks_a_streams_state_fails_no_later_one(analyzer, monkeypatch):
    infer = WholeInference(analyzer)
    numbering = infer(job(0)).numbering
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(StreamAnalysis, "add", lambda *_: 1 / 0)
        infer(job(1))
    after = infer(job(2))
    assert (after.numbering != numbering, len(after.detections)) == (True, 1)


def test_analyze_and_scan_warn_of_signals_past_the_tables_capacity(monkeypatch, caplog, tmp_path):
    samples = noise(LENGTH) + sum(at_frequency(0.05 * step, LENGTH) for step in range(1, 7))
    samples.tofile(tmp_path / "x_1000k.cf32")

    def warnings():
        caplog.clear()
        emitscope.analyze(samples, RATE)
        assert main(["scan", str(tmp_path / "x_1000k.cf32")]) == 0
        return [record.message for record in caplog.records if record.levelno >= logging.WARNING]

    assert warnings() == []
    monkeypatch.setattr(resolve, "MOST_PROPOSALS", 2)
    from_analyze, from_scan = warnings()
    assert "too busy" in from_analyze
    assert from_scan.endswith(f"x_1000k.cf32: {from_analyze}")
