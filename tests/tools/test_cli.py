"""Slips that people make on the command line."""

import pytest

from emitscope_tools.cli import main, parse
from emitscope_tools.table import with_prefix


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("", 0, "Begin with `emitscope demo`"),
        ("help scan", 0, "--plot"),
        ("scan a.cu8 --sample-rate 250k", 2, "[--rate HZ]"),
        ("scan a.cu8 --rate 1.2.3M", 2, "write it like"),
        ("run --freq 433.92", 2, "--freq: 433.92 needs a unit: write 433.92M"),
        ("history --since 1M", 2, "months or minutes"),
        ("run --metrics-port 99999", 2, "from 0 to 65535"),
        ("demo --dashboard-port 99999", 2, "from 0 to 65535"),
    ],
)
def test_the_answer_says_what_to_type(line, status, said, capsys):
    with pytest.raises(SystemExit, match=str(status)):
        parse(line.split())
    assert said in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--sweep 400M 470M", "needs a radio"),
        ("--source soapy:x --sweep 400 470", "400 needs a unit"),
        ("--source soapy:x --sweep 470M 400M", "lower edge comes first"),
        ("--source soapy:x --sweep 400-470M --freq 433M", "either --sweep or --freq"),
        ("--source soapy:x --sweep 400M 470M --settle 50", "write 50ms"),
        ("--source soapy:x --dwell 1", "needs --sweep"),
    ],
)
def test_a_sweep_that_cannot_be_made_is_refused(flags, said, caplog):
    assert main(["run", *flags.split()]) == 1
    assert said in caplog.text


def test_no_frequency_is_shown_in_millihertz():
    assert [with_prefix(-0.69, "Hz"), with_prefix(0.69, "s")] == ["-0.69 Hz", "690 ms"]


def test_a_file_at_fault_is_named_first(tmp_path, caplog):
    (tmp_path / "keys").touch()
    assert main(["keygen", str(tmp_path / "keys/roof")]) == 1
    assert f"error: {tmp_path / 'keys'}" in caplog.text
