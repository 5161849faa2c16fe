"""The Kustomize manifests, and their topology run on network namespaces."""

import os
import re
import shlex
import shutil
import socket
from contextlib import ExitStack

import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import emitscope
from support.commands import COMMAND, TIMEOUT_S, cli
from support.hosts import DEPLOY, Host, eventually, get, output, program, serving
from support.radios import difi_context, difi_data, integers
from support.signals import RATE, sweep_and_train

ADDRESSES = {"hub": "10.49.0.1", "east": "10.49.0.2", "west": "10.49.0.3"}
GROUPS = ("east", "west")
TOKEN = "a-token-for-the-test"


@pytest.fixture(scope="module")
def manifests():
    built = yaml.safe_load_all(output(program("kustomize"), "build", DEPLOY / "kubernetes"))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in built}


def pod(manifests, name):
    spec = manifests["Deployment", name]["spec"]["template"]["spec"]
    return spec["containers"][0], spec["volumes"][0]["secret"]["secretName"]


def test_the_manifests_fit_the_kubernetes_schemas(manifests):
    schemas = pytest.importorskip("kubernetes_validate")
    for manifest in manifests.values():
        schemas.validate(manifest, schemas.latest_version(), strict=True)


def test_each_service_selects_one_pod_and_each_group_has_a_gpu_and_keys_of_its_own(manifests):
    pods = [each["spec"]["template"] for (kind, _), each in manifests.items() if kind == "Deployment"]
    for service in (each["spec"] for (kind, _), each in manifests.items() if kind == "Service"):
        (chosen,) = [each for each in pods if service["selector"].items() <= each["metadata"]["labels"].items()]
        offered = {(port["name"], port["containerPort"]) for port in chosen["spec"]["containers"][0]["ports"]}
        assert {(port["targetPort"], port["port"]) for port in service["ports"]} <= offered
    for group in GROUPS:
        container, secret = pod(manifests, f"pipeline-{group}")
        assert (container["resources"]["requests"]["nvidia.com/gpu"], secret) == (1, f"keys-{group}")


def make_secrets(folder):
    """A folder for each secret, by the manual's own commands."""
    manual = (DEPLOY.parent / "docs/tasks/deploy.md").read_text().replace("\\\n", "")
    for name in re.search(r"for name in (.*); do emitscope keygen", manual)[1].split():
        cli("keygen", name, cwd=folder)
    for secret, options in re.findall(r"create secret generic (keys-\w+) (.*)", manual):
        (folder / secret).mkdir()
        for files in (option.removeprefix("--from-file=").split("=") for option in shlex.split(options)):
            shutil.copy(folder / files[-1], folder / secret / files[0])


def make_network(stack):
    """The groups' hosts, each with a link named after it to a switch on the hub."""
    hosts = {name: stack.enter_context(Host()) for name in ADDRESSES}
    hub = hosts["hub"]
    hub.ip("link add switch up type bridge")
    hub.ip(f"address add {ADDRESSES['hub']}/24 dev switch")
    for number, group in enumerate(GROUPS):
        hardware = f"02:00:00:00:00:1{number}"
        hub.ip(
            f"link add {group} up master switch type veth peer name eth0 address {hardware} netns {hosts[group].name}"
        )
        # Waiting on ARP, packets sent into a cut link would be held, and delivered once it is back.
        hub.ip(f"neighbour add {ADDRESSES[group]} lladdr {hardware} dev switch nud permanent")
        hosts[group].ip(f"address add {ADDRESSES[group]}/24 dev eth0")
        hosts[group].ip("link set eth0 up")
    return hosts


def start_pod(stack, manifests, name, folder, more=()):
    """Its own arguments, with folders in place of its volumes and addresses in place of its services."""
    container, secret = pod(manifests, name)
    (folder / name).mkdir()
    places = {"/etc/emitscope/keys": folder / secret, "/var/lib/emitscope": folder / name, "=cuda": "=cpu"}
    places |= {f"//pipeline-{group}": f"//{ADDRESSES[group]}" for group in GROUPS}
    arguments = [re.sub("|".join(places), lambda found: str(places[found[0]]), each) for each in container["args"]]
    environment = os.environ | {variable["name"]: TOKEN for variable in container.get("env", [])}
    stack.enter_context(serving([*COMMAND, *arguments, *more], environment))


def probe(manifests, name, kind, address):
    container, _ = pod(manifests, name)
    request = container[f"{kind}Probe"]["httpGet"]
    (port,) = [port["containerPort"] for port in container["ports"] if port["name"] == request["port"]]
    return get(address, port, request["path"])[0]


def from_dashboard(path):
    status, body = get(ADDRESSES["hub"], 8050, path, TOKEN)
    assert status == 200
    return body


def links():
    return {pipeline["name"]: pipeline["state"] == "connected" for pipeline in from_dashboard("/api/pipelines")}


def accounts():
    """Received, lost, and analysed or shed, as the dashboard has them."""
    streams = from_dashboard("/api/streams")
    return {each["stream"]: (each["received"], each["lost"], each["analyzed"] + each["shed"]) for each in streams}


def totals(address):
    """The same, from a pipeline's own metrics."""
    families = text_string_to_metric_families(get(address, 9400, "/metrics")[1])
    (counts,) = [family.samples for family in families if family.name == "emitscope_samples"]
    counts = {sample.labels["state"]: sample.value for sample in counts}
    return counts["received"], counts["lost"], counts["analyzed"] + counts["shed"]


def whole(count):
    return count, 0, count


def test_two_pipelines_and_one_dashboard_account_for_every_sample_across_a_cut_link(manifests, tmp_path):
    signal, size = sweep_and_train(2**18), 2**18
    packets = difi_data(integers(120 * 500, 8), 8, RATE, 500)
    with ExitStack() as stack:
        hosts = make_network(stack)
        make_secrets(tmp_path)

        def sender(group, stream):
            keys = {"key": tmp_path / "receivers.key_secret", "server_key": tmp_path / f"{group}.key"}
            endpoint = f"tcp://{ADDRESSES[group]}:5555"
            return stack.enter_context(
                emitscope.Sender(endpoint, stream=stream, sample_rate=RATE, timeout_s=TIMEOUT_S, **keys)
            )

        with hosts["west"].entered():
            start_pod(stack, manifests, "pipeline-west", tmp_path)
        with hosts["east"].entered():
            start_pod(stack, manifests, "pipeline-east", tmp_path, ["--source=difi:0.0.0.0:4991,stream=east-udp"])
        stack.enter_context(hosts["hub"].entered())
        start_pod(stack, manifests, "dashboard", tmp_path)
        eventually(lambda: probe(manifests, "dashboard", "readiness", ADDRESSES["hub"]), 200)
        for group in GROUPS:
            eventually(lambda group=group: probe(manifests, f"pipeline-{group}", "startup", ADDRESSES[group]), 200)
        assert probe(manifests, "pipeline-west", "readiness", ADDRESSES["west"]) == 503
        assert get(ADDRESSES["hub"], 8050, "/api/streams")[0] == 401
        eventually(links, {"east": True, "west": True})

        with hosts["east"].entered():
            near = sender("east", "east-near")
        far, west = sender("east", "east-far"), sender("west", "west")
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))

        def send_all(datagrams):
            for each in (near, far, west):
                each.send(signal)
            for datagram in datagrams:
                udp.sendto(datagram, (ADDRESSES["east"], 4991))

        send_all([difi_context(8, RATE, 1e9), *packets[:40]])
        before = dict.fromkeys(["east-near", "east-far", "west"], whole(size)) | {"east-udp": whole(20_000)}
        eventually(accounts, before)

        hosts["hub"].ip("link set east down")
        eventually(links, {"east": False, "west": True})
        send_all(packets[40:72])
        eventually(accounts, before | {"west": whole(2 * size)})
        with hosts["east"].entered():
            eventually(lambda: totals("127.0.0.1"), whole(3 * size + 20_000))

        hosts["hub"].ip("link set east up")
        eventually(links, {"east": True, "west": True})
        eventually(accounts, dict.fromkeys(before, whole(2 * size)) | {"east-udp": whole(20_000)})
        send_all(packets[72:])
        after = dict.fromkeys(before, whole(3 * size)) | {"east-udp": (44_000, 16_000, 44_000)}
        eventually(accounts, after)
        for group in GROUPS:
            assert totals(ADDRESSES[group]) == tuple(np.sum([after[name] for name in after if group in name], axis=0))
        found = {(each["pipeline"], each["label"]) for each in from_dashboard("/api/emitters")}
        assert found >= {(group, label) for group in GROUPS for label in ("lfm", "pulse")}
