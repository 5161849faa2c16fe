"""One GNU Radio sink's messages, as numbered samples with their tuning."""

import logging
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from emitscope.protocol.wire import MAX_SAMPLE_INDEX, MessageError
from emitscope.samples import InputError, SampleFormat, Tuning
from emitscope.sources.misreading import FormatCheck
from emitscope.sources.radios.address import Address
from emitscope.sources.radios.delivery import DeliveryCheck
from emitscope.sources.radios.gnuradio_tags import MAGIC, Tag, read_header, surely_tagged, time_ns
from emitscope.sources.radios.reconnecting import Arrival
from emitscope.sources.radios.timeline import Timeline
from emitscope.sources.source import finite

log = logging.getLogger(__name__)

WRONG_SIZE_STEPS = 4
"""Messages in a row whose indices run too fast. One or two may be losses."""


class GnuRadioStream:
    def __init__(self, address: Address, name: str, kind: SampleFormat) -> None:
        self.name, self._address, self._format = name, address, kind
        self._timeline, self._check = Timeline(name), FormatCheck(f"stream {name}")
        self._rate, self._centre = address.given.sample_rate, address.given.center_frequency
        self._first_tuning: Tuning | None = None
        self._tagged: bool | None = None
        """Unknown until a connection's first message."""
        self._previous: tuple[int, int] | None = None
        """The last tagged message's first item, and how many samples it held."""
        self._vector_length: int | None = None
        self._doubled_steps = 0
        self._stamped_within = False
        """Whether the latest time tag lay past its message's first item."""
        self._delivery: DeliveryCheck | None = DeliveryCheck()
        """None once it has spoken, since a flowgraph may have reasons to be slow."""
        self._retuned = self._unsure = False
        """Whether tags have changed its tuning, and whether messages that may have held more have been missed."""

    def reconnected(self) -> None:
        self._tagged, self._delivery = None, DeliveryCheck()
        self._timeline.interrupt()

    def read(self, message: memoryview) -> Iterator[Arrival]:
        """Samples that are refused leave a gap."""
        before = self._timeline.next_sample
        try:
            samples, tags = self._open(message)
        except InputError as error:
            yield MessageError(str(error), self.name)
            return
        done = 0
        for position, group in groupby(tags, lambda tag: tag.item):
            yield from self._stretch(samples[done:position])
            done = position
            try:
                self._follow({tag.key: tag.value for tag in group}, position)
            except InputError as error:
                yield MessageError(f"a tag was ignored: {error}", self.name)
        yield from self._stretch(samples[done:])
        yield from (MessageError(text, self.name) for text in self._doubts(self._timeline.next_sample - before))

    def _doubts(self, advance: int) -> Iterator[str]:
        """What may make the counts or the frequencies wrong, and cannot be told from the samples."""
        if self._unsure:
            self._unsure = False
            yield f"a missed message may have held a retune; the centre is taken to be {self._centre or 0:.10g} Hz"
        if self._delivery and self._rate and (text := self._delivery.shortfall(max(advance, 0), self._rate)):
            self._delivery = None
            if self._tagged:
                yield f"{text}; after a resampler, give the true --rate and ,follow=no"
            else:
                yield f"{text}; check --rate, and turn on Pass Tags to have losses counted"

    def _open(self, message: memoryview) -> tuple[np.ndarray, list[Tag]]:
        fresh = self._tagged is None
        if self._tagged or surely_tagged(message) or (fresh and message[:3] == MAGIC):
            first_item, tags, header_bytes = read_header(message)
            samples, self._tagged = self._decode(message[header_bytes:]), True
            self._place(first_item, len(samples), fresh)
            return samples, self._radio_tags(tags, first_item, len(samples))
        count, spare = divmod(len(message), self._format.sample_bytes)
        if spare:
            self._timeline.skip(count + 1)
        samples, self._tagged, self._previous = self._decode(message), False, None
        return samples, []

    def _decode(self, payload: memoryview) -> np.ndarray:
        samples = self._format.decode(payload)
        self._check.add(self._format, payload)
        return samples

    def _radio_tags(self, tags: list[Tag], first_item: int, count: int) -> list[Tag]:
        """In order, and placed in samples from the message's first."""
        placed = (
            tag._replace(item=min(max((tag.item - first_item) * (self._vector_length or 1), 0), count))
            for tag in tags
            if tag.key in ("rx_rate", "rx_freq", "rx_time")
        )
        return sorted(placed, key=lambda tag: tag.item)

    def _stretch(self, samples: np.ndarray) -> Iterator[Arrival]:
        if len(samples) and self._rate is None:
            self._timeline.skip(len(samples))
            yield MessageError("no rx_rate tag has come, so the sample rate is unknown; give --rate", self.name)
        elif len(samples) and self._rate:
            self._timeline.tune(tuning := Tuning(self._rate, self._centre or 0.0))
            self._first_tuning = self._first_tuning or tuning
            yield finite(self._timeline.chunk(samples))

    def _follow(self, values: dict[str, Any], position: int) -> None:
        stated = Tuning.checked(values.get("rx_rate", 1), values.get("rx_freq", 0))
        if "rx_rate" in values:
            self._rate = self._address.chosen("rate", stated.sample_rate)
        if "rx_freq" in values:
            centre = self._address.chosen("freq", stated.center_frequency)
            self._retuned |= self._first_tuning is not None and centre != self._centre
            self._centre, self._unsure = centre, False
        if (clock_ns := time_ns(values.get("rx_time"))) is not None:
            # An overflow in the radio leaves the items' indices unbroken: only this shows it.
            self._timeline.stamp(clock_ns, announced=True)
            self._stamped_within = position > 0

    def _place(self, first_item: int, count: int, fresh: bool) -> None:
        """Moves the timeline to a tagged message's first sample."""
        if first_item * (self._vector_length or 1) > MAX_SAMPLE_INDEX // 2:
            raise InputError(f"a message's index, {first_item}, is beyond the limit of 2^61")
        previous, self._previous = self._previous, (first_item, count)
        if previous is None:
            if first_item:
                log.info("%s: joined late, so the flowgraph's earlier tags and retunes are unknown", self.name)
            self._timeline.restart(first_item)
            return
        step, before = first_item - previous[0], previous[1]
        if not fresh and self._vector_length is None and step > 0 and before:
            self._learn_item_size(step, before)
        missing = step * (self._vector_length or 1) - before
        self._unsure = self._retuned and missing != 0
        if missing >= 0 and self._timeline.next_sample + missing < MAX_SAMPLE_INDEX:
            self._timeline.skip(missing)
        elif fresh:  # a new run of the flowgraph, whose first tags went out before we were back
            self._timeline.restart(first_item)
            self._vector_length = None
            if self._first_tuning:
                self._rate, self._centre = self._first_tuning.sample_rate, self._first_tuning.center_frequency
        else:
            self._timeline.restart(max(self._timeline.next_sample + missing, 0) if missing < 0 else 0)

    def _learn_item_size(self, step: int, before: int) -> None:
        """Indices count items, which may be vectors of samples, or may be smaller than we were told."""
        if before % step == 0:
            self._vector_length = before // step
            if before > step:
                if self._stamped_within:  # and so at the wrong sample
                    self._timeline.restart(self._timeline.next_sample)
                log.warning(
                    "%s: taking each item for a vector of %d %s samples", self.name, before // step, self._format.name
                )
        self._doubled_steps = self._doubled_steps + 1 if step in (2 * before, 4 * before, 8 * before) else 0
        if self._doubled_steps >= WRONG_SIZE_STEPS:
            item_bytes = self._format.sample_bytes * before / step
            raise InputError(f"the items have {item_bytes:g} bytes, so they are not {self._format.name}; give --format")
