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
    ("flags", "meant"),
    [("--rate 2.4 --freq 1090", ["2.4M", "1090M"]), ("--rate 2.4M --freq 77.5k", []), ("--rate 1 --freq 0", [])],
)
def test_a_forgotten_mega_is_pointed_out(flags, meant, caplog):
    parse(["scan", "a.cu8", *flags.split()])
    assert [message.split()[-1] for message in caplog.messages] == meant


def test_no_frequency_is_shown_in_millihertz():
    assert [with_prefix(-0.69, "Hz"), with_prefix(0.69, "s")] == ["-0.69 Hz", "690 ms"]


def test_a_file_at_fault_is_named_first(tmp_path, caplog):
    (tmp_path / "keys").touch()
    assert main(["keygen", str(tmp_path / "keys/roof")]) == 1
    assert f"error: {tmp_path / 'keys'}" in caplog.text
