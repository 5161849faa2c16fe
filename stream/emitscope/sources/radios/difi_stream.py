"""Numbers one DIFI stream's samples, and gathers its packets into runs that are unpacked at once."""

import logging
from dataclasses import dataclass, field

from emitscope.protocol.wire import MAX_SAMPLE_INDEX
from emitscope.samples import Chunk, InputError, SampleFormat, sample_format
from emitscope.sources.misreading import FormatCheck, evident_format
from emitscope.sources.radios.difi_packets import Context, Data, unpack_samples
from emitscope.sources.radios.timeline import LONGEST_SKIP_S, date_ns

COUNTER_PERIOD = 16
STEADY_PACKETS = 8
"""Once this many in a row have come on time, timestamps are believed even against the counter."""
STAMP_ERROR_FRACTION = 1 / 4
"""A time stamp within this fraction of a packet of its place is on time."""
_BYTES, _BIG_ENDIAN, _LITTLE_ENDIAN = map(sample_format, ["ci8", "ci16_be", "ci16_le"])

log = logging.getLogger(__name__)


@dataclass
class Run:
    """Packets with no gap or change between them."""

    context: Context
    first_sample: int
    time_ns: int | None
    count: int = 0
    payloads: list[memoryview] = field(default_factory=list)
    padded: bool = False


class DifiStream:
    def __init__(self, name: str, context: Context | None, given_format: str | None) -> None:
        self.name, self.context, self._check = name, context, FormatCheck(f"stream {name}")
        ending = (given_format or "").strip().lower()[-5:]
        self._words = {"16_be": _BIG_ENDIAN, "16_le": _LITTLE_ENDIAN}.get(ending)
        """Of 16-bit samples, once the user or the samples have told it."""
        self._clock_keeps_step = True
        self._next_sample = self._on_time = 0
        self._last: tuple[int, int, int, float] | None = None
        """The last packet's counter, time in picoseconds, number of samples and rate."""

    def add(self, packet: Data, run: Run | None) -> Run:
        """Extends ``run``, which is this stream's latest if that is still open, or else begins another."""
        assert self.context
        rate, sample_bits = self.context.tuning.sample_rate, 2 * self.context.depth
        count = packet.payload_bits // sample_bits
        fraction_ps = round(packet.fraction * 1e12 / rate) if packet.fraction_in_samples else packet.fraction
        time_ps = packet.seconds * 10**12 + fraction_ps
        missing = self._missing(packet.counter, time_ps)
        if missing is None or self._next_sample + missing > MAX_SAMPLE_INDEX // 2:
            self._next_sample, run = 0, None
        elif missing:
            self._next_sample, run = self._next_sample + missing, None
        if run is None or run.padded or run.context != self.context:
            run = Run(self.context, self._next_sample, date_ns(time_ps // 1000) if self._clock_keeps_step else None)
        run.payloads.append(packet.payload)
        run.count, run.padded = run.count + count, count * sample_bits != 8 * len(packet.payload)
        self._next_sample, self._last = self._next_sample + count, (packet.counter, time_ps, max(count, 1), rate)
        return run

    def chunk(self, run: Run) -> Chunk:
        packed, depth = b"".join(run.payloads), run.context.depth
        if depth % 8:
            samples = unpack_samples(packed, depth, run.count)
        else:
            packed = packed[: run.count * depth // 4]
            kind = _BYTES if depth == 8 else self._words or self._learn_byte_order(packed)
            self._check.add(kind, packed)
            samples = kind.decode(packed)
        return Chunk(self.name, samples, run.context.tuning, run.first_sample, run.time_ns)

    def _learn_byte_order(self, packed: bytes) -> SampleFormat:
        """DIFI is big-endian, but gr-difi sends its host's order, and no field says so."""
        self._words = evident_format(packed, _BIG_ENDIAN, _LITTLE_ENDIAN)
        if self._words == _LITTLE_ENDIAN:
            log.info("stream %s: its samples are little-endian, so they are read as ci16_le", self.name)
        return self._words or _BIG_ENDIAN

    def _missing(self, counter: int, time_ps: int) -> int | None:
        """Samples since the last packet; None if the sender has begun afresh.

        The counter wraps too soon to measure a gap, and timestamps may be coarse, so each checks the other.
        """
        if self._last is None:
            return 0
        last_counter, last_ps, size, rate = self._last
        skipped = (counter - last_counter - 1) % COUNTER_PERIOD
        late = (time_ps - last_ps) * rate / 1e12 - size
        packets = round(late / size)
        agree = packets % COUNTER_PERIOD == skipped and abs(late - packets * size) <= size * STAMP_ERROR_FRACTION
        if agree and -COUNTER_PERIOD <= packets < 0:
            raise InputError("a packet came twice or out of order, and was dropped")
        steady, self._on_time = self._on_time >= STEADY_PACKETS, self._on_time + 1 if agree else 0
        self._clock_keeps_step = agree or steady
        if not self._clock_keeps_step:
            return skipped * size
        if late < -size * COUNTER_PERIOD or late > LONGEST_SKIP_S * rate:
            return None
        if agree:
            return packets * size
        return round(late) if late > size * STAMP_ERROR_FRACTION else skipped * size
