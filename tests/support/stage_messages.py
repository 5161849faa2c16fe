"""What must hold for any message, shared by the property tests and the fuzzer: it is refused by name, or handled."""

from contextlib import closing, suppress
from uuid import uuid4

import msgpack
import numpy as np

from emitscope import Detection
from emitscope.analysis.framing import Span
from emitscope.analysis.transform import tile_at
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline import codec
from emitscope.pipeline.backlog import Backlog
from emitscope.pipeline.items import AccountKey, End, Failure, Job, Status
from emitscope.pipeline.ledger import Ledger, StageCounters
from emitscope.pipeline.loop import Stage
from emitscope.pipeline.publish import Publisher
from emitscope.pipeline.streams import Streams
from emitscope.protocol import wire
from emitscope.samples import InputError, Tuning, as_floats


def check_input(messages):
    """Through the parser, the framer and the counts."""
    ledger, backlog, received = Ledger(), Backlog(), 0
    streams = Streams(ledger, backlog, [True])
    for parts in messages:
        try:
            chunk = wire.unpack_input(parts)
        except wire.MessageError as error:
            streams.fault(str(error), error.stream, 0)
            continue
        assert np.isfinite(as_floats(chunk.samples)).all()
        received += len(chunk.samples)
        streams.take(chunk, 0)
    streams.end(0)
    counts, framed = ledger.samples(), 0
    while item := backlog.get(0):
        framed += item.span.fresh_count if isinstance(item, Job) else 0
        assert type(codec.decode([bytes(memoryview(part)) for part in codec.encode(item)])) is type(item)
    blank = sum(account.total.blank for account in ledger.accounts)
    assert counts["received"] == received - blank == framed + counts["shed"]
    assert counts["lost"] >= blank >= 0


def check_link(parts):
    """Through the codec and the last stage, which is the one that trusts most of an item."""
    with suppress(InputError):
        item = codec.decode(parts)
        with closing(Publisher(f"inproc://{uuid4()}", Ledger(), Monitor(Config(), None))) as publisher:
            stage = Stage("publish", None, publisher, publisher, StageCounters(), None, True)
            assert publisher.send(stage._worked(item), 0)


def input_examples():
    values = {"stream": "s", "sample_rate": 1e6, "center_frequency": 0, "first_sample": 7, "time_ns": 10**18}
    return [[msgpack.packb(values | {"format": name}), bytes(16)] for name in ("ci16_le", "rf32_be", "cf64_le", "cu8")]


def link_examples():
    key, span = AccountKey(1, 5, 0), Span("s", Tuning(1e6, 5.0), False, 1, 0, 0, 5000, 10**18)
    params = {
        "carrier_hz": 1.5e5,
        "period_s": 1e-3,
        "pulse_width_s": 1e-4,
        "tones_hz": [1e5],
        "snr_is_lower_bound": True,
    }
    found, samples = Detection("pulse", 0.9, 10, 4000, 1e5, 2e5, 20.0, params, 1), np.ones(2, np.float32)
    contents = {"detections": [found]}, {"samples": samples}, {"tiles": [tile_at(samples, 0)]}
    items = [Job(key, span, 7, taken_ns=6, overflow=1, **content) for content in contents]
    items += [Status(key, "s", 10, 1, 2, 3, "bad", True, 8), Failure(key, span, "broke", 0), End()]
    return [[bytes(memoryview(part)) for part in codec.encode(item)] for item in items]
