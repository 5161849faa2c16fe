"""The DIFI streams in a packet capture."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sources.radios.difi_packets import Context, Data, given_context, is_difi, read_packet
from emitscope.sources.radios.difi_stream import DifiStream, Run
from emitscope.sources.radios.pcap import CaptureReader, Flow
from emitscope.sources.radios.streams import MAX_STREAMS
from emitscope.sources.source import Overrides

RUN_SAMPLES = 2**17
RUN_PACKETS = 4096

Key = tuple[Flow, int]
"""Different senders may use the same stream id."""

log = logging.getLogger(__name__)


def capture_chunks(path: Path, overrides: Overrides) -> Iterator[Chunk]:
    """Each stream's chunks are in order. A stream is named by its id, and by a number too if that is taken."""
    streams: dict[Key, DifiStream] = {}
    runs: dict[Key, Run] = {}
    troubles: Counter[str] = Counter()
    first_contexts = cache(lambda: _first_contexts(path))
    for key, packet in _packets(path, troubles):
        if key not in streams:
            first = packet if isinstance(packet, Context) else first_contexts().get(key)
            context = _overridden(first, overrides) if first else given_context(key[1], overrides)
            others = sum(stream_id == key[1] for _, stream_id in streams)
            streams[key] = DifiStream(f"{key[1]}-{others + 1}" if others else str(key[1]), context, overrides.format)
        if isinstance(packet, Context):
            streams[key].context = _overridden(packet, overrides)
            troubles.update(["the sender reports that it lost samples"] * packet.sample_loss)
        elif not streams[key].context:
            troubles[f"stream {streams[key].name} has no context packet; give --rate and a --format like ci12"] += 1
        else:
            run = runs.get(key)
            full = run and (run.count >= RUN_SAMPLES or len(run.payloads) >= RUN_PACKETS)
            try:
                runs[key] = streams[key].add(packet, None if full else run)
            except InputError as error:
                troubles[str(error)] += 1
            if run and run is not runs[key]:
                yield streams[key].chunk(run)
    yield from (streams[key].chunk(run) for key, run in runs.items())
    summary = [f"{text} ({count} in all)" if count > 1 else text for text, count in troubles.most_common(4)]
    if not runs:
        raise InputError("; ".join(["holds no DIFI samples that can be read", *summary]))
    for text in summary:
        _warn_once(f"{path}: {text}")


def _packets(path: Path, troubles: Counter[str]) -> Iterator[tuple[Key, Data | Context]]:
    keys: set[Key] = set()
    with path.open("rb") as file:
        for flow, datagram in CaptureReader(file, troubles).datagrams():
            try:
                packet = read_packet(datagram) if is_difi(datagram) else None
            except InputError as error:
                troubles[str(error) if len(troubles) < 100 else "other bad packets"] += 1
                continue
            if packet:
                keys.add(key := (flow, packet.stream_id))
                if len(keys) > MAX_STREAMS:
                    raise InputError(f"holds more than the limit of {MAX_STREAMS} streams")
                yield key, packet


def _first_contexts(path: Path) -> dict[Key, Context]:
    """A capture seldom begins with one, and its earlier samples cannot be read without it."""
    contexts: dict[Key, Context] = {}
    for key, packet in _packets(path, Counter()):
        if isinstance(packet, Context):
            contexts.setdefault(key, packet)
    return contexts


def _overridden(context: Context, given: Overrides) -> Context:
    rate = context.tuning.sample_rate if given.sample_rate is None else given.sample_rate
    centre = context.tuning.center_frequency if given.center_frequency is None else given.center_frequency
    return Context(context.stream_id, Tuning.checked(rate, centre), context.depth)


@lru_cache(64)
def _warn_once(text: str) -> None:
    """A file is read once to index it, and again for each stream."""
    log.warning("%s", text)
