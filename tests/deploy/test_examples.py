"""The examples run as their own instructions say. The GNU Radio flowgraph is run with its source's tests."""

import re
import runpy
import shlex
import sys

from emitscope_tools.cli import main
from support import CHECKOUT


def test_the_notebook(tmp_path, monkeypatch, capsys):
    script = CHECKOUT / "examples/notebook.py"
    simulate, run = map(shlex.split, re.findall(r"^    ((?:emitscope|python) .*)", script.read_text(), re.M))
    monkeypatch.chdir(tmp_path)
    assert main(simulate[1:]) == 0
    monkeypatch.setattr(sys, "argv", run[1:])
    names = runpy.run_path(str(script))
    assert sorted(names["table"].label) == ["fsk2", "lfm"]
    width_hz = names["strongest"].freq_high_hz - names["strongest"].freq_low_hz
    assert -width_hz < names["low_hz"] < 0 < names["high_hz"] < width_hz
    assert names["figure"]._repr_png_()[:4] == (tmp_path / "spectrogram.png").read_bytes()[:4] == b"\x89PNG"
