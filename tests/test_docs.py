"""The manual's Python examples print what their comments say."""

import re
from functools import partial
from pathlib import Path

import emitscope
from emitscope_tools.benchmark.target import PipelineProcess


def test_the_python_examples(capsys, monkeypatch):
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (Path(__file__).parent.parent / "docs/python.md").read_text(), re.S)
    )
    with PipelineProcess() as pipeline:
        monkeypatch.setattr(emitscope, "Sender", partial(emitscope.Sender, pipeline.source))
        monkeypatch.setattr(emitscope, "Subscriber", partial(emitscope.Subscriber, pipeline.publish))
        exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
