import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from emitscope.protocol import wire
from emitscope.protocol.client import Subscriber
from emitscope_tools import table
from emitscope_tools.cli import keys

PRINTED_EMISSIONS = 4096

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("endpoint", nargs="?", default=wire.OUTPUT_ENDPOINT, help="(default: %(default)s)")
    parser.add_argument("--stream", help="only this stream")
    add_json_option(parser)
    keys.add_client_options(parser)


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        action="store_true",
        help="print every frame's detections, one a line; the table shows only what is new",
    )


def main(options: Namespace) -> None:
    subscriber = Subscriber(
        options.endpoint, stream=options.stream, kinds=("detections", "status"), **keys.client_keys(options)
    )
    with subscriber, suppress(KeyboardInterrupt):
        log.info("listening to %s", options.endpoint)
        print_messages(subscriber, options.json)


def print_messages(messages: Iterable[dict[str, Any]], as_json: bool) -> None:
    """The table gets a line when an emission begins, and another if its label or its service changes."""
    labels: dict[tuple[str, int], tuple[str, str | None]] = {}
    next_seq: dict[str, int] = {}
    statuses: dict[str, dict[str, Any]] = {}
    if not as_json:
        print(f"{'stream':10} {'id':>4}  {table.HEADER}", flush=True)
    for message in messages:
        stream = message["stream"]
        if message["kind"] == "status":
            for trouble in wire.troubles(message, statuses.get(stream, {})):
                log.warning("%s", trouble)
            statuses[stream] = message
            if message["ended"]:
                del statuses[stream]
                next_seq.pop(stream, None)
            continue
        if missed := max(message["seq"] - next_seq.get(stream, message["seq"]), 0):
            log.warning("missed %d messages of stream %s", missed, stream)
        if message["seq"] == 0:  # a new stream of that name numbers its emissions afresh
            labels = {key: label for key, label in labels.items() if key[0] != stream}
        next_seq[stream] = message["seq"] + 1
        for detection in message["detections"]:
            key = stream, detection.emission_id
            if as_json:
                print(json.dumps(detection.to_dict() | {"stream": stream}), flush=True)
            elif labels.pop(key, None) != (detection.label, detection.service):
                timed = detection.placed(detection.start_sample, detection.stop_sample, message["sample_rate"])
                print(f"{stream:10} {detection.emission_id:4}  {table.row(timed)}", flush=True)
            labels[key] = detection.label, detection.service
            if len(labels) > PRINTED_EMISSIONS:
                del labels[next(iter(labels))]
