"""What a subscriber may ask, and the names that it may give."""

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.protocol.requests import unpack_request
from emitscope.samples import InputError
from emitscope.text import printable

SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


def edited(**changes):
    return unpack_request(msgpack.packb({"request": "edit", "emitter_id": 1, "changes": changes}))["changes"]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("Gate \U0001fae8 \U0001fa8e", "Gate \U0001fae8 \U0001fa8e"),
        (SCOTLAND, SCOTLAND),
        ("\U0001f469\u200d\U0001f680", "\U0001f469\u200d\U0001f680"),
        ("\ufeff Gate\u200b \u200e\u202esen\xadsor\n", "Gate sensor"),
    ],
)
def test_a_name_keeps_new_emoji_and_loses_what_is_invisible(typed, kept):
    assert edited(name=typed, label=typed) == {"name": kept, "label": kept}
    assert printable(kept) == kept


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"name": "\x1b[2J"}, r"character U\+001B"), ({"label": "x" * 65}, "64 characters"), ({}, "give a name")],
)
def test_a_refusal_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        edited(**changes)


@given(st.binary(min_size=1, max_size=40).filter(lambda message: message[0] > 1))
def test_any_other_message_is_refused(message):
    with pytest.raises(InputError, match="request must be"):
        unpack_request(message)
