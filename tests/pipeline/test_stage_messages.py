"""Good messages with some of their values replaced by anything."""

import msgpack
from hypothesis import given, settings
from hypothesis import strategies as st

from support.stage_messages import check_input, check_link, input_examples, link_examples

EDGES = st.sampled_from([0, 1, -1, 2**31, 2**62, 2**63 - 1, 2**64 - 1, -(2**63), 1e-15, 1e15, 1e300, float("nan"), ""])
VALUES = EDGES | st.none() | st.booleans() | st.floats() | st.text(max_size=3) | st.lists(EDGES, max_size=2)


def places(value):
    """Each container within it, with each of that one's keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def altered(draw, examples):
    first, *rest = draw(st.sampled_from(examples))
    values = msgpack.unpackb(first)
    for container, key in draw(st.lists(st.sampled_from(list(places(values))), max_size=2)):
        container[key] = draw(VALUES)
    return [msgpack.packb(values), *rest]


@settings(max_examples=300)
@given(st.lists(altered(input_examples()), max_size=6))
def test_any_run_of_messages_is_counted_exactly(messages):
    check_input(messages)


@settings(max_examples=600)
@given(altered(link_examples()))
def test_nothing_on_a_link_stops_the_last_stage(parts):
    check_link(parts)
