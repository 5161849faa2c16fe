"""NumPy and BLUE files."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emitscope.samples import Tuning
from support.file_writers import (
    IQ,
    WHOLE,
    blue,
    everything,
    npy,
    opened,
)


@given(
    dtype=st.sampled_from(["<c8", ">c16", "<f2", ">f4", "<f8", "i1", "<i2", ">i8"]),
    across=st.integers(1, 5),
    time_first=st.booleans(),
    order=st.sampled_from("CF"),
    start=st.integers(0, 99),
)
def test_npy_of_any_type_and_layout(folder, dtype, across, time_first, order, start):
    kind = np.dtype(dtype)
    values = (IQ if kind.kind == "c" else WHOLE / 128)[: 100 * across].reshape(100, across)
    stored = (values * (2.0 ** (8 * kind.itemsize - 1) if kind.kind == "i" else 1)).astype(kind)
    recording = opened(folder / "x_250k.npy", npy(np.array(stored if time_first else stored.T, order=order)))
    expected = (values @ [1, 1j])[:, None] if across == 2 and kind.kind != "c" else values
    assert (recording.channels, recording.sample_rate) == (expected.shape[1], 250e3)
    for channel in range(recording.channels):
        np.testing.assert_array_equal(recording.read(start, 100, channel), expected[start:, channel])


@given(
    code=st.sampled_from(
        [("B", "i1", 1), ("I", "i2", 256), ("L", "i4", 2**24), ("F", "f4", 2**-7), ("D", "f8", 2**-7)]
    ),
    mode=st.sampled_from("SC"),
    order=st.sampled_from("<>"),
    rate=st.integers(2, 10**9),
    centre=st.none() | st.floats(0, 1e10),
    detached=st.booleans(),
)
def test_blue_of_any_type(folder, code, mode, order, rate, centre, detached):
    data = (WHOLE * code[2]).astype(order + code[1]).tobytes()
    (folder / "x.det").write_bytes(data)
    recording = opened(folder / "x.tmp", blue(data, (mode + code[0]).encode(), order, 1 / rate, centre, 1001, detached))
    assert (recording.captures[0].tuning, recording.format.real) == (Tuning(rate, centre or 0), mode == "S")
    np.testing.assert_array_equal(everything(recording).view(np.float32), WHOLE / 128)
