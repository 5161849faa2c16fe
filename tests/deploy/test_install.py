"""The package as users get it: in an image, from a wheel or from git, and outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

import emitscope
from support import CHECKOUT
from support.commands import TIMEOUT_S
from support.hosts import DEPLOY, Host, environment_at, eventually, get, output, serving
from support.signals import RATE, labels, sweep_and_train

COMPOSE = yaml.safe_load((DEPLOY / "compose.yml").read_text())
TOKEN = "a-token-for-the-test"


class Image:
    """A Dockerfile's build stage, carried out under a folder, and its final stage's settings."""

    def __init__(self, name, root, **arguments):
        _, build, final = re.split(r"^FROM .*", (DEPLOY / name).read_text(), flags=re.M)
        self.settings, self.home = dict(re.findall(r"^([A-Z]+) (.*)", final, re.M)), root / "home"
        self.root = root
        self.home.mkdir()
        for word, rest in re.findall(r"^(COPY|RUN) (.*)", build, re.M):
            rest = re.sub(r"/src|/opt/emitscope", lambda path: f"{root}{path[0]}", rest)
            if word == "RUN":
                rest = rest.replace("python ", f"{sys.executable} ", 1)
                output("sh", "-c", rest, env=environment_at(os.environ["HOME"]) | {"PIP_NO_COMPILE": "0"} | arguments)
            else:
                *sources, target = rest.split()
                (root / "src").mkdir(exist_ok=True)
                output("cp", "-R", *sources, target, cwd=DEPLOY.parent)
        shutil.rmtree(root / "src")
        self.environment = environment_at(self.home) | {"PATH": f"{root}/opt/emitscope/bin"}
        self.environment["EMITSCOPE_DASHBOARD_TOKEN"] = TOKEN

    def command(self, arguments=None):
        return json.loads(self.settings["ENTRYPOINT"]) + (arguments or json.loads(self.settings["CMD"]))

    def healthy(self):
        check = json.loads(self.settings["HEALTHCHECK"].partition("CMD ")[2])
        return subprocess.run(check, env=self.environment, capture_output=True, check=False).returncode == 0


def assert_serves(image, command):
    with Host() as host, host.entered():
        assert not image.healthy()
        with serving(command, image.environment, cwd=image.home):
            eventually(lambda: get("127.0.0.1", 8050, "/api/emitters", TOKEN)[0], 200)
            assert image.healthy()
            with (
                emitscope.Subscriber() as subscriber,
                emitscope.Sender(sample_rate=RATE, timeout_s=TIMEOUT_S) as sender,
            ):
                sender.send(sweep_and_train(2**18))
                assert labels(subscriber.receive(TIMEOUT_S)["detections"]) == ["lfm", "pulse"]


@pytest.fixture(scope="module")
def cpu_image(tmp_path_factory):
    return Image("Dockerfile", tmp_path_factory.mktemp("image"))


@pytest.mark.parametrize("arguments", [None, COMPOSE["services"]["pipeline"]["command"]], ids=["default", "compose"])
def test_the_cpu_image_installs_and_starts_in_a_clean_environment(cpu_image, arguments):
    assert_serves(cpu_image, cpu_image.command(arguments))


def test_the_clean_environment_scans_without_torch(cpu_image):
    sweep_and_train(2**18).tofile(cpu_image.home / "x.cf32")
    options = {"env": cpu_image.environment, "cwd": cpu_image.home}
    found = output("emitscope", "scan", "x.cf32", "--rate", "1M", "--json", **options)
    assert sorted(json.loads(line)["label"] for line in found.splitlines()) == ["lfm", "pulse"]
    assert "torch" not in output("pip", "list", **options)


@pytest.mark.parametrize("source", [CHECKOUT, f"git+{CHECKOUT.as_uri()}"], ids=["checkout", "git"])
def test_a_wheel_holds_the_data_files_of_that_environment(cpu_image, tmp_path, source):
    if source != CHECKOUT and not (CHECKOUT / ".git").exists():
        pytest.skip("not a git checkout")
    output(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, source)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        sizes = {entry.filename: entry.file_size for entry in wheel.infolist()}
    (packages,) = cpu_image.root.glob("opt/emitscope/lib/*/site-packages")
    installed = {str(path.relative_to(packages)) for path in packages.glob("emitscope*/**/*") if path.is_file()}
    assert {name for name in installed if not re.search(r"\.dist-info/|__pycache__|\.py$", name)} <= sizes.keys()
    assert {"emitscope/dsp/lag_products.cu", "emitscope_tools/report/page.html"} <= sizes.keys()
    assert 1e6 < sum(size for name, size in sizes.items() if "/weights/" in name) <= 15e6


@pytest.mark.skipif("EMITSCOPE_TEST_TENSORRT" not in os.environ, reason="downloads gigabytes; see docs/deploy.md")
def test_the_gpu_image_installs_and_starts_in_a_clean_environment(tmp_path):
    image = Image("Dockerfile.gpu", tmp_path, TENSORRT=os.environ["EMITSCOPE_TEST_TENSORRT"])
    assert_serves(image, [*image.command(), "--device=auto"])


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.gpu"])
def test_images_do_not_run_as_root(name):
    assert re.findall(r"^USER (.*)", (DEPLOY / name).read_text(), re.M) == ["10001:10001"]
