import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame, Span
from emitscope.dsp.image import tile_image
from emitscope.pipeline import codec
from emitscope.pipeline.items import AccountKey, Job
from emitscope.protocol import wire
from emitscope.samples import InputError, Tuning, as_floats, sample_format
from support.signals import noise

HEADER = {"stream": "s", "format": "ci16_le", "sample_rate": 1e6, "center_frequency": 0, "first_sample": 0}
COMPONENTS = [
    "i8",
    "u8",
    *(f"{kind}_{order}" for kind in ("f32", "f64", "i16", "i32", "u16", "u32") for order in ("le", "be")),
]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize("kind", "cr")
@pytest.mark.parametrize("component", COMPONENTS)
def test_every_format_round_trips(kind, component):
    samples, chosen = 0.2 * (noise(500) if kind == "c" else noise(500).real), sample_format(kind + component)
    np.testing.assert_allclose(
        chosen.decode(chosen.encode(samples).tobytes()), samples, atol=6e-3 if "8" in component else 3e-5
    )


@pytest.mark.parametrize(
    ("name", "payload", "expected"),
    [
        ("ci16_le", b"\x00\x40\x00\xc0", 0.5 - 0.5j),
        ("ri16_be", b"\x40\x00", 0.5),
        ("cu8", b"\xff\x00", (1 - 1j) * 127.5 / 128),
    ],
)
def test_bytes_mean_what_sigmf_says(name, payload, expected):
    assert sample_format(name).decode(payload).tolist() == [expected]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b"x"], "2 parts"),
        ([b"\x81\xa6stream" + b"\x91" * 100 + b"\x00", b""], "stream must be text"),
        ([b"\x81\xa1x" + b"\x91" * 60_000 + b"\x00", b""], "not a msgpack map"),
        ([b"\xc1", b""], "not a msgpack map"),
        ([b"0" * 70_000, b""], "limit"),
        ([msgpack.packb([1]), b""], "map"),
        ([msgpack.packb({"stream": "s"}), b""], "lacks format, sample_rate"),
        ([msgpack.packb(HEADER), b"123"], "3 bytes"),
        ([msgpack.packb(HEADER | {"format": "ci12"}), b""], "ci12"),
        ([msgpack.packb(HEADER | {"sample_rate": -1}), b""], "sample_rate"),
        ([msgpack.packb(HEADER | {"center_frequency": float("nan")}), b""], "center_frequency"),
        ([msgpack.packb(HEADER | {"first_sample": 1.5}), b""], "first_sample"),
        ([msgpack.packb(HEADER | {"stream": "a\x1b[2J"}), b""], "printable"),
        (
            [msgpack.packb(HEADER | {"format": "rf32_le"}), np.float32([0, np.inf]).tobytes()],
            "sample 1 is NaN or infinite",
        ),
    ],
)
def test_a_malformed_message_names_its_cause(parts, cause):
    with pytest.raises(wire.MessageError, match=cause):
        wire.unpack_input(parts)


@given(
    st.dictionaries(st.sampled_from([*HEADER, "time_ns"]), ANYTHING, max_size=2), st.binary(max_size=16), st.binary()
)
def test_any_message_is_read_or_refused(changes, payload, junk):
    for header in msgpack.packb(HEADER | changes), junk:
        with contextlib.suppress(wire.MessageError):
            chunk = wire.unpack_input([header, payload])
            assert np.isfinite(as_floats(chunk.samples)).all()
            assert chunk.tuning.sample_rate > 0
    with pytest.raises(InputError):
        codec.decode([junk])


def test_a_frame_crosses_processes_unchanged():
    span, kind = Span("s", Tuning(1e6, 5.0), False, 1, 0, 0, 5000, None), sample_format("ci16")
    raw = kind.view(kind.encode(noise(5000) / 8).tobytes())
    job = Job(AccountKey(1, 2, 3), span, 7, raw, frame=FrameAnalysis(Frame(span, raw), None))
    copy = codec.decode([bytes(memoryview(part)) for part in codec.encode(job)])
    image = tile_image(as_floats(raw))
    assert (copy.span, copy.tiles[0].image.means.grid) == (span, image.means.grid)
    np.testing.assert_allclose(copy.samples, noise(5000) / 8, atol=1e-4)
    np.testing.assert_array_equal(copy.tiles[0].image.planes, image.planes)
    np.testing.assert_array_equal(copy.tiles[0].image.means.values, image.means.values)
