"""What can be checked of deploy/ without a container engine."""

import json
import math
import re
import shutil
import subprocess
import sys
from urllib.parse import urlencode

import pytest
import yaml

import emitscope
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support.hosts import DEPLOY, eventually, get, output, program, serving
from support.signals import RATE, noise

COMPOSE = yaml.safe_load((DEPLOY / "compose.yml").read_text())


def test_the_alert_rules():
    output(program("promtool"), "check", "config", DEPLOY / "prometheus.yml")
    output("promtool", "test", "rules", DEPLOY / "alerts_test.yml")
    rules, tests = ((DEPLOY / name).read_text() for name in ("alerts.yml", "alerts_test.yml"))
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)\n +exp_alerts", tests))


def test_prometheus_scrapes_a_pipeline_and_every_panel_has_data(tmp_path):
    prometheus, (port,) = program("prometheus"), free_ports(1)
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += set(re.findall(r"emitscope_\w+(?:{.*?})?|up{.*?}", (DEPLOY / "alerts.yml").read_text()))

    def answer(query):
        query = query.replace("$instance", ".+").replace("$__rate_interval", "1m").replace("$__range", "30m")
        status, body = get("127.0.0.1", port, f"/api/v1/query?{urlencode({'query': query})}")
        return body["data"]["result"] if status == 200 else []

    with PipelineProcess() as pipeline, emitscope.Sender(pipeline.source, sample_rate=RATE) as sender:

        def without_data():
            sender.send(noise(5000), first_sample=sender.next_sample + 100)
            return [query for query in queries if all(math.isnan(float(row["value"][1])) for row in answer(query))]

        configuration = (DEPLOY / "prometheus.yml").read_text()
        configuration = configuration.replace(":9400", f":{pipeline.metrics_port}").replace(": 5s", ": 1s")
        (tmp_path / "prometheus.yml").write_text(configuration)
        shutil.copy(DEPLOY / "alerts.yml", tmp_path)
        with serving(
            [prometheus, "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{port}"], cwd=tmp_path
        ):
            eventually(without_data, [])
            eventually(lambda: without_data() or len(answer('ALERTS{alertname="EmitscopeSamplesLost"}')), 1)
        output("promtool", "check", "metrics", input=get("127.0.0.1", pipeline.metrics_port, "/metrics")[1])


def test_the_systemd_unit(tmp_path):
    unit = (DEPLOY / "emitscope.service").read_text().replace("/opt/emitscope/bin/emitscope", sys.executable)
    (tmp_path / "emitscope.service").write_text(unit)
    command = [program("systemd-analyze"), "verify", tmp_path / "emitscope.service"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "emitscope.service" not in result.stderr  # an unknown key is only a warning


def test_the_systemd_recipes_environment_sees_the_systems_soapy(tmp_path):
    manual = (DEPLOY.parent / "docs/tasks/deploy.md").read_text()
    python, *arguments = re.search(r"sudo (\S*python3 -m venv .*?) /opt", manual)[1].split()
    if subprocess.run([program(python), "-c", "import SoapySDR"], capture_output=True, check=False).returncode:
        pytest.skip("needs python3-soapysdr")
    output(python, *arguments, "--without-pip", tmp_path)
    assert output(tmp_path / "bin/python", "-c", "import SoapySDR; print(SoapySDR.getAPIVersion())")


def test_the_compose_file(tmp_path):
    services = COMPOSE["services"].values()
    assert all(port.startswith("127.0.0.1:") for service in services for port in service["ports"])
    mounted = [volume.split(":")[0] for service in services for volume in service["volumes"]]
    assert all(name in COMPOSE["volumes"] or (DEPLOY / name).is_file() for name in mounted)
    (tmp_path / "prometheus.yml").write_text(COMPOSE["configs"]["prometheus"]["content"])
    shutil.copy(DEPLOY / "alerts.yml", tmp_path)
    output(program("promtool"), "check", "config", tmp_path / "prometheus.yml")
    output(program("docker-compose"), "--file", DEPLOY / "compose.yml", "config", "--quiet")
