"""Fuzzes one of the live pipeline's parsers with atheris. Anything but a named refusal is a failure.

PYTHONPATH=tests python -m fuzzers.stages samples|link|key CORPUS_FOLDER -max_total_time=600
"""

import tempfile
from contextlib import suppress

import atheris
import zmq

from fuzzers.fuzzing import fuzz

WATCHED = ["wire", "samples", "access", "stages", "analysis.framing"]

with atheris.instrument_imports(include=[f"emitscope.{name}" for name in WATCHED]):
    from emitscope.protocol.access import Access
    from emitscope.samples import InputError
    from support.stage_messages import check_input, check_link, input_examples, link_examples

BETWEEN_MESSAGES, BETWEEN_PARTS = b"\n--\n", b"\n++\n"


def samples(data):
    check_input(message.split(BETWEEN_PARTS) for message in data.split(BETWEEN_MESSAGES))


def link(data):
    check_link(data.split(BETWEEN_PARTS))


def key(data):
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        file.write(data)
        file.flush()
        assert len(zmq.curve_public(Access.load(file.name, file.name).secret_key)) == 40


def seeds():
    messages = [BETWEEN_PARTS.join(parts) for parts in input_examples()]
    return {
        samples: [*messages, BETWEEN_MESSAGES.join(messages)],
        link: [BETWEEN_PARTS.join(parts) for parts in link_examples()],
        key: [b'curve\n    public-key = "%s"\n    secret-key = "%s"\n' % zmq.curve_keypair()],
    }


if __name__ == "__main__":
    fuzz(seeds())
