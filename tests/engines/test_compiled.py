"""The kernels' cache, and the elementary functions that they call."""

import os
import subprocess
import sys

import numpy as np

from emitscope_engines.compiled import compiled
from emitscope_engines.elementary import exp, log

CALLED = """
from emitscope_engines.compiled import compiled
OFFSET = {offset}
@compiled
def scaled(value):
    return {gain} * value
"""
CALLERS = """
from called import OFFSET, compiled, scaled
@compiled
def by_kernel(value):
    return scaled(value)
@compiled
def by_constant(value):
    return value + OFFSET
print(by_kernel(1), by_constant(1), len(by_kernel.stats.cache_hits) + len(by_constant.stats.cache_hits))
"""


def test_a_cached_kernel_is_compiled_again_when_what_it_uses_from_another_file_changes(tmp_path):
    def run(**values):
        (tmp_path / "called.py").write_text(CALLED.format(**values))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, tmp_path / "callers.py"], text=True, env=environment).split()

    (tmp_path / "callers.py").write_text(CALLERS)
    assert run(gain=2, offset=10) == ["2", "11", "0"]
    assert run(gain=2, offset=10) == ["2", "11", "2"]
    assert run(gain=3, offset=20) == ["3", "21", "0"]


@compiled
def logs_and_exponentials(values):
    return [log(each) for each in values], [exp(-each) for each in values]


def test_the_logarithm_and_the_exponential_match_numpys():
    values = np.float32(10 ** np.append(np.random.default_rng(0).uniform(-4, 2, 5000), [-37, 0, 38]))
    logs, exponentials = logs_and_exponentials(values)
    np.testing.assert_allclose(logs, np.log(values.astype(float)), rtol=3e-7, atol=1e-7)
    np.testing.assert_allclose(exponentials, np.exp(-values.astype(float)), rtol=1e-5, atol=1e-34)
