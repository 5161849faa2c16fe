"""The CUDA kernels' source, compiled for the host and run a thread at a time. This checks their arithmetic only."""

import ctypes
import shutil
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.dsp import lag_products
from support.signals import noise

HOST_PRELUDE = """
#include <algorithm>
#include <cstdlib>
using std::min; using std::max;
#define __global__
#define __device__
struct float2 { float x, y; };
inline float2 make_float2(float x, float y) { return {x, y}; }
extern "C" { struct { int x; } blockIdx, blockDim, threadIdx; }
"""


@pytest.fixture(scope="module")
def host_kernels(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    library = tmp_path_factory.mktemp("kernels") / "kernels.so"
    source = HOST_PRELUDE + files("emitscope.dsp").joinpath("lag_products.cu").read_text()
    subprocess.run(["c++", "-x", "c++", "-shared", "-fPIC", "-o", library, "-"], input=source.encode(), check=True)
    loaded = ctypes.CDLL(str(library))
    block_index, block_size, thread_index = (
        ctypes.c_int.in_dll(loaded, n) for n in ("blockIdx", "blockDim", "threadIdx")
    )

    def kernel(file, name):
        def launch(grid, block, arguments):
            values = [
                ctypes.c_void_p(value.ctypes.data) if value.ndim else np.ctypeslib.as_ctypes_type(value.dtype)(value)
                for value in arguments
            ]
            block_size.value = block[0]
            for thread in range(grid[0] * block[0]):
                block_index.value, thread_index.value = divmod(thread, block[0])
                loaded[name](*values)

        return launch

    return kernel


@given(st.integers(1, 3), st.integers(1, 90), st.integers(1, 12), st.integers(1, 12), st.integers(1, 4))
def test_lag_product_kernels_match_the_cpu(host_kernels, count, length, hop, lags, reach):
    sequences = noise(count * length).reshape(count, length)
    weights = np.random.default_rng(0).random((lags, min(reach, -(-length // hop))), np.float32)
    expected = lag_products.smoothed_lag_products(sequences, hop, weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lag_products, "on_gpu", lambda array: True)
        patch.setattr(lag_products, "cuda_kernel", host_kernels)
        np.testing.assert_allclose(lag_products.smoothed_lag_products(sequences, hop, weights), expected, atol=1e-4)
