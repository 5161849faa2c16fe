"""The package as users get it: outside the checkout, in an environment of its own."""

import subprocess
import sys
import zipfile

import pytest

from support import CHECKOUT
from support.commands import json_lines
from support.signals import sweep_and_train


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options)


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def assert_scans_without_torch(scripts, folder):
    sweep_and_train(2**18).tofile(folder / "x.cf32")
    found = json_lines(run(scripts / "emitscope", "scan", "x.cf32", "--rate", "1M", "--json", cwd=folder))
    assert sorted(line["label"] for line in found) == ["lfm", "pulse"]
    assert "torch" not in run(scripts / "pip", "list").stdout


def test_from_a_wheel(scripts, tmp_path):
    run(scripts / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert 1e6 < sum(entry.file_size for entry in archive.infolist() if "/weights/" in entry.filename) <= 15e6
        assert "emitscope/dsp/lag_products.cu" in archive.namelist()
    run(scripts / "pip", "install", "--quiet", "--no-compile", wheel)
    assert_scans_without_torch(scripts, tmp_path)


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="not a git checkout")
def test_from_a_git_url(scripts, tmp_path):
    run(scripts / "pip", "uninstall", "--quiet", "--yes", "emitscope")
    run(scripts / "pip", "install", "--quiet", "--no-compile", f"git+{CHECKOUT.as_uri()}")
    assert_scans_without_torch(scripts, tmp_path)
