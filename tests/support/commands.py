"""Runs the command line."""

import json
import subprocess
import sys

from emitscope_tools.cli import main

TIMEOUT_S = 120
COMMAND = [sys.executable, "-m", "emitscope_tools"]
ALONE = ["unshare", "--net", "--map-root-user"]
"""Runs a command in a network namespace of its own."""


def cli(*arguments, status=0, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=5 * TIMEOUT_S, check=False, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def printed(capsys, *arguments, status=0):
    """The lines of a command that runs in this process, which saves loading the libraries again."""
    assert main(list(map(str, arguments))) == status
    return capsys.readouterr().out.splitlines()


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
