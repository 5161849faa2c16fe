"""The GNU Radio sources, against captured messages and real flowgraphs."""

import itertools
import json
import logging
import struct
import subprocess
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.samples import InputError, sample_format
from emitscope.sources.kinds import open_source
from emitscope.sources.radios import delivery
from emitscope.sources.radios.address import parse_address
from emitscope.sources.radios.gnuradio import MAX_SINK_MESSAGE_BYTES
from emitscope.sources.radios.gnuradio_stream import GnuRadioStream
from emitscope.sources.radios.gnuradio_tags import MAX_NESTING, MAX_TAGS, MAX_VALUES, read_header
from emitscope.sources.source import Overrides
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support import DATA
from support.commands import TIMEOUT_S
from support.hosts import Host
from support.radios import START_S, joined, layout, pmt, read_samples, read_until, tagged
from support.signals import noise

CAPTURED = json.loads((DATA / "gnuradio/expected.json").read_text())["messages"]
SYSTEM_PYTHON = "/usr/bin/python3"
SAMPLES = noise(1000)


def stream(options="", rate=1e6, centre=None, format_name="cf32_le"):
    address = parse_address("gnuradio", f"host:1{options}", Overrides(rate, centre), ["follow"])
    return GnuRadioStream(address, "rx", sample_format(format_name))


def feed(target, *messages):
    arrivals = [arrival for message in messages for arrival in target.read(memoryview(message))]
    for error in (arrival for arrival in arrivals if isinstance(arrival, InputError)):
        raise error
    return arrivals


@contextmanager
def sink(endpoint, push=False):
    with zmq.Context() as context, context.socket(zmq.PUSH if push else zmq.XPUB) as opened:
        opened.sndtimeo, opened.linger = TIMEOUT_S * 1000, TIMEOUT_S * 1000
        opened.bind(endpoint)
        yield opened


def await_subscription(source, opened):
    """Returns the errors met on the way."""
    chunks, errors = read_until(source, lambda *_: opened.poll(0) and opened.recv() == b"\x01")
    assert not chunks
    return errors


@pytest.fixture
def endpoint():
    return f"tcp://127.0.0.1:{free_ports(1)[0]}"


@pytest.mark.parametrize("expected", CAPTURED, ids=lambda message: message["frames"][-1])
def test_captured_messages_through_a_socket(expected, endpoint):
    push, parts = expected["socket"] == "PUSH", [(DATA / "gnuradio" / name).read_bytes() for name in expected["frames"]]
    text = f"gnuradio{'-push' * push}:{endpoint},stream=roof"
    with closing(open_source(text, Overrides(1e6, 5e6, expected["datatype"]))) as source, sink(endpoint, push) as out:
        read_until(source, lambda *_: out.poll(0, zmq.POLLOUT)) if push else await_subscription(source, out)
        out.send_multipart(parts)
        chunks, errors = read_samples(source, expected["samples"])
    first, tags = expected["offset"] or 0, {tag["key"]: tag["value"] for tag in expected["tags"]}
    scale = 64 if expected["datatype"] == "cf32_le" else 2**15
    assert not errors
    assert np.array_equal(joined(chunks) * scale, np.arange(first, first + 16) * (1 - 1j))
    assert {chunk.stream for chunk in chunks} == {"roof-rx0" if expected["key"] else "roof"}
    if first == 32:
        assert layout(chunks) == [(32, 40, 1e6, 5e6), (40, 48, 1e6, 868.3e6)]
    else:
        assert layout(chunks) == [(first, first + 16, tags.get("rx_rate", 1e6), tags.get("rx_freq", 5e6))]
    assert chunks[0].time_ns == (1_700_000_000_250_000_000 if "rx_time" in tags else None)


def test_drops_and_overflows_leave_gaps_of_the_right_size():
    chunks = feed(
        stream(),
        tagged(0, SAMPLES, [(0, "rx_time", (START_S, 0.0))]),
        tagged(1000, SAMPLES, [(1500, "rx_time", (START_S, 0.001500128))]),
        tagged(5000, SAMPLES),
        tagged(6000, SAMPLES, [(6400, "rx_rate", 2e6), (6400, "rx_time", (START_S, 0.0071))]),
        tagged(7000, SAMPLES, [(7000, "rx_time", (START_S, 0.0074))]),
    )
    assert layout(chunks) == [(0, 2000, 1e6, 0), (5000, 6400, 1e6, 0), (7100, 8700, 2e6, 0)]
    assert [chunk.time_ns - START_S * 10**9 for chunk in chunks[-2:]] == [7_100_000, 7_400_000]


def test_a_clock_that_counts_from_power_on_gives_no_date_and_setting_it_loses_nothing():
    chunks = feed(
        stream(),
        tagged(0, SAMPLES, [(0, "rx_time", (3, 0.5))]),
        tagged(1000, SAMPLES, [(1000, "rx_time", (START_S, 0.0))]),
    )
    assert layout(chunks) == [(0, 2000, 1e6, 0)]
    assert [chunk.time_ns for chunk in chunks] == [None, START_S * 10**9]


def test_a_gap_that_may_hide_a_retune_is_reported():
    target, retune = stream(), [(2500, "rx_freq", 2e8)]
    feed(target, tagged(0, SAMPLES), tagged(2000, SAMPLES, retune), tagged(5000, SAMPLES, [(5000, "rx_freq", 3e8)]))
    with pytest.raises(InputError, match="may have held a retune; the centre is taken to be 300000000 Hz"):
        feed(target, tagged(9000, SAMPLES))


@pytest.mark.parametrize(("pass_tags", "hint"), [(True, "resampler"), (False, "Pass Tags")])
def test_samples_that_come_more_slowly_than_their_rate_are_reported_once(monkeypatch, pass_tags, hint):
    monkeypatch.setattr(delivery, "time", SimpleNamespace(monotonic=itertools.count(step=4).__next__))
    target = stream(rate=500)
    messages = [tagged(1000 * index, SAMPLES) if pass_tags else SAMPLES.tobytes() for index in range(20)]
    (error,) = (
        each for message in messages for each in target.read(memoryview(message)) if isinstance(each, InputError)
    )
    assert hint in str(error)


def test_tags_can_be_overruled():
    message = tagged(0, SAMPLES, [(0, "rx_rate", 8e6), (0, "rx_freq", 1e9)])
    assert layout(feed(stream(",follow=No"), message)) == [(0, 1000, 1e6, 1e9)]


def test_indices_that_count_vectors():
    messages = [tagged(item, SAMPLES, [(item + 5, "rx_freq", 1e9)] * (item >= 20)) for item in (0, 10, 20, 50)]
    assert layout(feed(stream(), *messages)) == [(0, 2500, 1e6, 0), (2500, 3000, 1e6, 1e9), (5000, 6000, 1e6, 1e9)]


@pytest.mark.parametrize(("item", "lost"), [(0, 700), (5, 0)])
def test_a_time_tag_from_before_the_vector_length_was_known_invents_no_gap(item, lost):
    first = tagged(0, SAMPLES, [(item, "rx_time", (START_S, item * 1e-4))])
    later = tagged(10, SAMPLES, [(10, "rx_time", (START_S, (1000 + lost) * 1e-6))])
    assert [chunk.first_sample for chunk in feed(stream(), first, later)][-1] == 1000 + lost


def test_the_wrong_format_is_named():
    shorts = np.ones(2000, np.int16)
    with pytest.raises(InputError, match=r"4 bytes.*--format"):
        feed(stream(), *(tagged(item, shorts) for item in range(0, 9000, 1000)))


def test_without_a_rate_nothing_is_guessed():
    target = stream(rate=None)
    with pytest.raises(InputError, match="--rate"):
        feed(target, tagged(0, SAMPLES))
    assert layout(feed(target, tagged(1000, SAMPLES, [(1000, "rx_rate", 5e4)]))) == [(1000, 2000, 5e4, 0)]


def test_bare_samples_that_begin_like_a_header_are_samples():
    lookalike = b"\xf0\x5f\x01\x3f" + SAMPLES.tobytes()[4:]
    assert layout(feed(stream(), SAMPLES.tobytes(), lookalike)) == [(0, 2000, 1e6, 0)]


@pytest.mark.parametrize("pass_tags", [False, True])
def test_a_refused_message_counts_as_lost(pass_tags):
    target, messages = stream(), [SAMPLES, SAMPLES * np.nan, SAMPLES]
    messages = [tagged(1000 * n, each) if pass_tags else each.tobytes() for n, each in enumerate(messages)]
    chunks = feed(target, messages[0])
    with pytest.raises(InputError, match="sample 1000 is NaN"):
        feed(target, messages[1])
    assert layout(chunks + feed(target, messages[2])) == [(0, 1000, 1e6, 0), (2000, 3000, 1e6, 0)]


def test_a_retune_is_followed_though_the_samples_before_it_are_refused():
    error, chunk = stream().read(memoryview(tagged(0, np.r_[SAMPLES * np.nan, SAMPLES], [(1000, "rx_freq", 1e9)])))
    assert "NaN" in str(error)
    assert layout([chunk]) == [(1000, 2000, 1e6, 1e9)]


def with_value(value):
    return struct.pack("<HBQQQ", 0x5FF0, 1, 0, 1, 0) + pmt("key") + value + pmt(False)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (with_value(b"\x07" * 10**6), f"limit of {MAX_NESTING}"),
        (with_value(b"\x0c\x00\x00\x00\x01" * 10**5), f"limit of {MAX_NESTING}"),
        (with_value(b"\x08\xff\xff\xff\xff" + b"\x06" * 10**6), f"limit of {MAX_VALUES}"),
        (with_value(b"\x07\x06" * 10**6), f"limit of {MAX_VALUES}"),
        (with_value(b"\x0a\x0b\xff\xff\xff\xff\x00"), "ends in the middle"),
        (with_value(b"\x63"), "unknown type"),
        (struct.pack("<HBQQ", 0x5FF0, 1, 0, 2**63), f"limit of {MAX_TAGS}"),
        (tagged(2**64 - 1, SAMPLES), "index"),
        (tagged(0, SAMPLES, [(0, "rx_rate", float("nan"))]), "sample_rate"),
        (tagged(0, SAMPLES)[:-1], "whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_faults_are_named(message, cause):
    with pytest.raises(InputError, match=cause):
        feed(stream(), message)


def test_a_large_dict_is_not_deep():
    assert read_header(memoryview(with_value(pmt({str(n): n for n in range(1000)})))).tags[0].key == "key"


LEAVES = st.one_of(st.none(), st.booleans(), st.text(max_size=9), st.integers(-(2**63), 2**64 - 1), st.floats())
VALUES = st.recursive(
    LEAVES | st.complex_numbers() | st.binary(max_size=9),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=12,
)


@given(st.lists(VALUES, max_size=4), st.integers(0, 2**40), st.integers(1, 9))
def test_samples_are_found_after_any_tags(values, first, count):
    (chunk,) = feed(stream(), tagged(first, SAMPLES[:count], [(first, "other", value) for value in values]))
    assert chunk.first_sample == first
    assert np.array_equal(chunk.samples, SAMPLES[:count])


@given(st.sampled_from(["rx_rate", "rx_freq", "rx_time"]), VALUES, st.integers(0, 99), st.binary(max_size=4))
def test_a_damaged_message_is_read_or_refused(key, value, position, damage):
    message = tagged(0, SAMPLES[:4], [(1, key, value)])
    try:
        chunks = feed(stream(), message[:position] + damage + message[position + len(damage) :])
    except InputError:
        return
    assert all(chunk.tuning.sample_rate > 0 and np.isfinite(chunk.samples).all() for chunk in chunks)


def test_bare_samples_do_not_run_on_across_an_outage(endpoint):
    with closing(open_source(f"gnuradio:{endpoint},rate=1M", Overrides())) as source:
        chunks, errors = [], []
        for _ in range(2):
            with sink(endpoint) as out:
                errors += await_subscription(source, out)
                for _ in range(50):
                    out.send(SAMPLES)
            chunks += read_samples(source, 50_000)[0]
    before, after = layout(chunks)
    assert before[:2] == (0, 50_000)
    assert after[0] > before[1] + 100_000  # it waits 0.2 s before connecting again
    assert [error.endswith("connecting again") for error in errors] == [True]


def test_a_restarted_flowgraph_is_taken_to_be_back_at_its_first_tuning(endpoint):
    runs = [[tagged(0, SAMPLES, [(0, "rx_freq", 1e8), (500, "rx_freq", 2e8)])], [tagged(300, SAMPLES)]]
    with closing(open_source(f"gnuradio:{endpoint}", Overrides(1e6))) as source:
        for (message,) in runs:
            with sink(endpoint) as out:
                await_subscription(source, out)
                out.send(message)
                chunks = read_samples(source, 1000)[0]
    assert layout(chunks) == [(300, 1300, 1e6, 1e8)]


def test_an_oversize_message_is_reported_and_reading_goes_on(endpoint):
    with closing(open_source(f"gnuradio:{endpoint}", Overrides(1e6))) as source, sink(endpoint) as out:
        await_subscription(source, out)
        out.send(tagged(0, SAMPLES))
        read_samples(source, 1000)
        out.send(bytes(MAX_SINK_MESSAGE_BYTES + 8), copy=False)
        (error,) = await_subscription(source, out)
        out.send(tagged(9000, SAMPLES))
        assert layout(read_samples(source, 1000)[0]) == [(9000, 10_000, 1e6, 0)]
    assert "64 MiB" in error


def test_a_flowgraph_whose_host_vanished_without_a_word_is_found_again():
    endpoint = "tcp://127.0.0.1:5000"
    with Host() as host, host.entered(), closing(open_source(f"gnuradio:{endpoint}", Overrides(1e6))) as source:
        with sink(endpoint) as out:
            await_subscription(source, out)
            out.send(tagged(0, SAMPLES))
            read_samples(source, 1000)
            host.ip("link set lo down")
            read_until(source, lambda _, errors: errors)
        host.ip("link set lo up")
        with sink(endpoint) as out:
            await_subscription(source, out)
            out.send(tagged(7000, SAMPLES))
            assert layout(read_samples(source, 1000)[0]) == [(7000, 8000, 1e6, 0)]


def test_the_wrong_kind_of_sink_is_named(endpoint, caplog):
    with closing(open_source(f"gnuradio:{endpoint}", Overrides(1e6))) as source, sink(endpoint, push=True):
        read_until(source, lambda *_: "not a ZMQ PUB sink" in caplog.text)


@cache
def has_gnuradio():
    finder = "import importlib.util as u; exit(not u.find_spec('gnuradio'))"
    return (
        Path(SYSTEM_PYTHON).exists() and not subprocess.run([SYSTEM_PYTHON, "-I", "-c", finder], check=False).returncode
    )


@contextmanager
def flowgraph(script, *arguments):
    if not has_gnuradio():
        pytest.skip("GNU Radio is not installed")
    with subprocess.Popen([SYSTEM_PYTHON, "-I", script, *arguments], stdin=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    "settings",
    [
        {"push": False, "pass_tags": False},
        {"push": False, "pass_tags": False, "key": "rx0"},
        {"push": False, "pass_tags": True, "key": "rx0"},
        {"push": True, "pass_tags": False},
        {"push": True, "pass_tags": True, "vector_length": 100},
    ],
    ids=str,
)
def test_a_real_flowgraph(settings, endpoint, tmp_path, caplog):
    samples = noise(200_000)
    samples.tofile(tmp_path / "samples")
    tags = [(0, "rx_time", (START_S, 0.5)), (0, "rx_freq", 1e8), (700, "notes", {"a": [1, 2.5], "b": ("x", None)})]
    tags += [(90_000, "rx_freq", 2e8), (150_000, "rx_time", (START_S, 0.66)), (150_000, "rx_rate", 2e6)]
    arguments = tmp_path / "samples", endpoint, json.dumps(settings | {"tags": tags})
    caplog.set_level(logging.DEBUG)
    with (
        closing(open_source(f"gnuradio{'-push' * settings['push']}:{endpoint}", Overrides(1e6))) as source,
        flowgraph(DATA / "gnuradio_player.py", *arguments) as process,
    ):
        read_until(source, lambda *_: "connected to" in caplog.text)
        assert source.receive(0.5) is None  # nothing tells when a PUB socket has had the subscription
        process.stdin.write(b"\n")
        process.stdin.flush()
        chunks, errors = read_samples(source, len(samples))
    assert not errors
    assert np.array_equal(joined(chunks), samples)
    assert chunks[0].stream.endswith("-rx0") == ("key" in settings)
    followed = [(0, 90_000, 1e6, 1e8), (90_000, 150_000, 1e6, 2e8), (160_000, 210_000, 2e6, 2e8)]
    assert layout(chunks) == (followed if settings["pass_tags"] else [(0, 200_000, 1e6, 0)])


def test_the_example_flowgraph_needs_no_options_though_it_started_first(endpoint):
    with (
        flowgraph(DATA.parent.parent / "examples/gnuradio_flowgraph.py", "--address", endpoint),
        PipelineProcess(["--source", f"gnuradio:{endpoint}"]) as pipeline,
        emitscope.Subscriber(pipeline.publish) as subscriber,
    ):
        frames = [subscriber.receive(TIMEOUT_S) for _ in range(3)]
    (found,) = frames[-1]["detections"]
    assert found.label == "lfm"
    assert (found.freq_low_hz, found.freq_high_hz) == pytest.approx((434.02e6, 434.1e6), abs=8e3)
