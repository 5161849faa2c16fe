"""The baselines compute what the product does, and every row is measured. No speed is asserted."""

import json

import numpy as np

import emitscope
from emitscope.dsp.cwd import cwd_rows
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.plain import cwd_bank, plain_cwd_rows
from support.commands import cli


def test_the_plain_transforms_equal_the_fast_ones():
    frame = signals.stream(2**15)
    fast = cwd_bank(frame, cwd_rows)
    np.testing.assert_allclose(cwd_bank(frame, plain_cwd_rows), fast, atol=1e-5 * fast.max())
    batch = frame.reshape(-1, 512)
    fast = emitscope.cwd(batch)
    np.testing.assert_allclose(plain_cwd_rows(batch, (-0.5, 0.5), 64, 8, 32, 1.0), fast, atol=1e-5 * fast.max())


def test_every_row_is_measured_and_the_headline_ones_have_baselines():
    parts = "streams", "scan", "interface", "transforms"
    rows = json.loads(cli("bench", "--seconds", "0.1", "--json", "--only", *parts).stdout)["rows"]
    assert all(0 < row["value"] < np.inf for row in rows)
    baselines = {row["baseline"] for row in rows if row["ratio"]}
    assert {"scipy.signal.spectrogram", "import numpy", "plain array operations", "without"} <= baselines
