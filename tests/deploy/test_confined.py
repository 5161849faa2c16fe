"""Running within a container's limits."""

import os
import subprocess
import sys

import pytest

from emitscope_engines import cache, cores
from support import CHECKOUT
from support.hosts import program


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/1\n1:name=x:/", {"cpu/cpu.cfs_quota_us": "5000", "cpu/cpu.cfs_period_us": "10000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_the_cores_are_the_containers(tmp_path, monkeypatch, membership, limits, expected):
    for name, text in (limits | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.usable_cores() == expected


def test_a_read_only_install_with_no_home_keeps_its_kernels_in_a_temporary_folder(tmp_path):
    if subprocess.run([program("unshare"), "--mount", "true"], check=False).returncode:
        pytest.skip("mount namespaces need root")
    script = 'mount --bind -o ro "$1" "$1" && exec "$2" -c "import numba, emitscope.api"'
    environment = {"PATH": os.environ["PATH"], "HOME": str(CHECKOUT / "no-home"), "TMPDIR": str(tmp_path)}
    subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "-", CHECKOUT, sys.executable], env=environment, check=True
    )
    assert list(tmp_path.glob("emitscope-*/kernels/*"))


def test_a_temporary_folder_that_others_can_write_is_not_used(tmp_path):
    (shared := tmp_path / "a" / f"emitscope-{os.getuid()}").mkdir(parents=True)
    shared.chmod(0o777)
    assert cache.private_folder([tmp_path / "a", tmp_path]) == tmp_path / shared.name
