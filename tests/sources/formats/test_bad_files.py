"""A file that is incomplete or damaged is read whole, or refused with its cause."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emitscope.samples import InputError
from support import damaged_files
from support.file_writers import (
    I16,
    IQ,
    blue,
    everything,
    npy,
    opened,
    riff_chunk,
    wav,
)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.bin", b"1234", "--format.*and --rate"),
        ("x.CU8", b"1234", "give --rate"),
        ("x_250k_48k.cu8", b"1234", "several rates; give --rate"),
        ("x_250k.cu8", b"", "no samples"),
        ("x_250k.cu8.gz", gzip.compress(npy(IQ)), "compressed NumPy file; unpack it"),
        ("x.sigmf-meta", b"{", "not JSON"),
        ("x.sigmf-data", b"1234", "x.sigmf-meta is not beside it"),
        ("x.wav", b"RIFF1234", "WAV header is missing"),
        ("x.wav", wav(riff_chunk(b"data", I16), coding=85), "coding is 85"),
        ("x.wav", wav(riff_chunk(b"data", b"")), "no samples"),
        ("x.npy", npy(IQ), "give --rate"),
        ("x.npy", npy(np.array([{}, {}])), "holds object"),
        ("x.npy", npy(np.zeros((2, 3, 4))), "two dimensions"),
        ("x.tmp", blue(bytes(80), file_type=2000), "type 2000"),
        ("x.tmp", blue(bytes(80), step_s=0), "give --rate"),
    ],
    ids=range(15),
)
def test_nothing_is_guessed_about_a_file(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / name, content)


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    recording = opened(tmp_path / "x_1k.cf32", IQ.tobytes())
    recording.path.write_bytes(bytes(80))
    with pytest.raises(OSError, match="became shorter"):
        everything(recording)


@pytest.mark.parametrize("kind", damaged_files.SEEDS)
@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_file_is_read_whole_or_refused(folder, kind, data):
    content = bytearray(data.draw(st.sampled_from(damaged_files.SEEDS[kind])))
    for at, new in data.draw(st.lists(st.tuples(st.integers(0, len(content)), st.binary(max_size=4)), max_size=4)):
        content[at : at + max(len(new), 1)] = new
    damaged_files.check(kind, bytes(content[: data.draw(st.none() | st.integers(0, len(content)))]), folder)


@settings(max_examples=200)
@given(
    where=st.integers(0, 99),
    value=st.recursive(st.none() | st.integers() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=2)),
)
def test_sigmf_with_any_value_in_any_field_is_read_whole_or_refused(folder, where, value):
    document = json.loads(damaged_files.META)
    holders = [document, document["global"], *document["captures"], *document["annotations"]]
    places = [(holder, name) for holder in holders for name in holder]
    holder, name = places[where % len(places)]
    holder[name] = value
    damaged_files.check("sigmf-meta", json.dumps(document).encode(), folder)
