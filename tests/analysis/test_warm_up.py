"""A live stream never waits for the compiler."""

import subprocess
import sys
from importlib import import_module
from pkgutil import walk_packages

import numba
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher

import emitscope
from emitscope.analysis import compile_notice
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import Framer
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline.infer import Inference
from emitscope.pipeline.items import AccountKey, Job
from emitscope.pipeline.preprocess import Preprocessing
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import CPU
from emitscope_tools.benchmark import signals
from support.signals import fsk, noise, placed, pulse_train


def test_long_compiling_is_announced_once(monkeypatch, caplog):
    def compile_two(notice_s):
        monkeypatch.setattr(compile_notice, "NOTICE_S", notice_s)
        caplog.clear()
        with event.install_listener("numba:compile", compile_notice.CompileNotice()):
            assert [numba.njit(lambda x: x + 1)(value) for value in (1, 2)] == [2, 3]
        return caplog.text.count("compiling kernels")

    caplog.set_level("INFO", "emitscope")
    compile_two(1e-9)  # the package's own listener may speak here
    assert (compile_two(1e9), compile_two(1e-9)) == (0, 1)


def outer_kernels():
    """Those that no other calls. One that comes from the cache has its callees built in."""
    modules = [
        import_module(each.name) for each in walk_packages(emitscope.__path__, "emitscope.") if ".gpu." not in each.name
    ]
    kernels = {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}
    inner = {
        each.py_func.__globals__.get(name)
        for each in kernels
        for name in each.py_func.__code__.co_names
        if isinstance(each.py_func.__globals__.get(name), Dispatcher)
    }
    return kernels - inner, kernels


def signatures(kernels):
    return {f"{each.__module__}.{each.__name__}": len(each.signatures) for each in kernels}


def check():
    analyzer = Analyzer(CPU)
    stages = Preprocessing(analyzer.preprocessor), Inference(analyzer)
    Monitor(Config(), None).close()
    outer, kernels = outer_kernels()
    warm = signatures(kernels)
    assert len(outer) > 20
    assert not (cold := [name for name, count in signatures(outer).items() if not count]), cold
    packets = sum(placed(fsk(3000, [0.1, 0.13], 30, 20), start, 2**18) for start in (5000, 90_000))
    packets += noise(2**18) + pulse_train(2**18, -0.3, 10_000, 10, 25)
    lone_train = noise(2**18) + pulse_train(2**18, 0.2, 5000, 200, 10)
    inputs = signals.stream(2**22), signals.stream(2**19, real=True), signals.crowded_frame(50), packets, lone_train
    for row, samples in enumerate([*inputs, packets.real.copy(), noise(1), noise(300), np.zeros(5000, np.float32)]):
        framer = Framer()
        for frame in [*framer.push(Chunk("s", samples, Tuning(20e6 if row else 1e6, 0), 0)), *framer.flush()]:
            job = Job(AccountKey(row, 1, 0), frame.span, 0, frame.samples)
            for work in stages:
                job = work.finish(work.start(job))
    assert not (late := [name for name, count in signatures(kernels).items() if count > warm[name]]), late


def test_the_warm_up_leaves_nothing_to_compile():
    """In a process of its own, where no other test has used a kernel."""
    result = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    check()
