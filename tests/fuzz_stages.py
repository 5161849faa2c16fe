"""Fuzzes one of the live pipeline's parsers with atheris. Anything but a named refusal is a failure.

python tests/fuzz_stages.py samples|link|key CORPUS_FOLDER -max_total_time=600
"""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import zmq

WATCHED = ["wire", "samples", "access", "stages", "analysis.framing"]

with atheris.instrument_imports(include=[f"emitscope.{name}" for name in WATCHED]):
    from emitscope.access import Access
    from emitscope.samples import InputError
    from stage_messages import check_input, check_link, input_examples, link_examples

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
    logging.disable()
    ((target, examples),) = [(function, each) for function, each in seeds().items() if function.__name__ == sys.argv[1]]
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(examples):
        Path(sys.argv[2], f"seed-{number}").write_bytes(example)
    atheris.Setup([sys.argv[0], *sys.argv[2:]], target)
    atheris.Fuzz()
