"""Keys and the rule for endpoints beyond loopback. What binds another address does so in a network namespace."""

import ast
import json
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import zmq
import zmq.auth
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.pipeline.ledger import STAGES
from emitscope.protocol.access import Access, create_keys, is_local
from emitscope.samples import InputError
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support import CHECKOUT
from support.commands import ALONE, COMMAND, TIMEOUT_S, cli
from support.live import (
    NAMES,
    emission_labels,
    frames_until,
    header,
    samples_of,
    subscribed,
    until,
    wait_for,
    worker_of,
)
from support.signals import RATE, noise, sweep_and_train


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    cli("keygen", folder / "pipeline")
    for name in "allowed/friend", "stranger":
        create_keys(folder / name)
    return folder


@pytest.fixture(scope="module")
def friend(keys):
    return {"key": keys / "allowed/friend.key_secret", "server_key": keys / "pipeline.key"}


@pytest.fixture(scope="module")
def pipeline(keys):
    with PipelineProcess([f"--key={keys}/pipeline.key_secret", f"--allow={keys}/allowed"]) as running:
        yield running


def test_keygen_writes_zeromq_certificates_and_never_overwrites(keys):
    public, secret = zmq.auth.load_certificate(keys / "pipeline.key_secret")
    assert zmq.auth.load_certificate(keys / "pipeline.key") == (public, None)
    assert zmq.curve_public(secret) == public
    assert (keys / "pipeline.key_secret").stat().st_mode & 0o777 == 0o600
    assert "exists" in cli("keygen", keys / "pipeline", status=1).stderr
    assert Access.load(keys / "pipeline.key_secret").secret_key == secret


def test_key_files_as_people_save_them(keys, tmp_path):
    public, secret = zmq.auth.create_certificates(tmp_path, "theirs")
    assert Access.load(secret, public).server_key == zmq.auth.load_certificate(public)[0]
    text = (keys / "pipeline.key_secret").read_text()
    (tmp_path / "edited").write_text(text.replace("\n", " \r\n"), "utf-8-sig", newline="")
    assert Access.load(tmp_path / "edited") == Access.load(keys / "pipeline.key_secret")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"key": "pipeline.key"}, "holds no secret key"),
        ({"key": "missing"}, "cannot read"),
        ({"server_key": "pipeline.key"}, "own secret key"),
        ({"key": "pipeline.key_secret", "insecure": True}, "not both"),
        ({"key": "pipeline.key_secret", "allow": ["empty"]}, "no public keys"),
    ],
)
def test_a_mistake_with_keys_is_named(keys, monkeypatch, arguments, cause):
    monkeypatch.chdir(keys)
    Path("empty").mkdir(exist_ok=True)
    with pytest.raises(InputError, match=cause):
        Access.load(**arguments)


@given(st.binary(max_size=60) | st.text("#$%0aZ~é\\", min_size=40, max_size=40).map(str.encode))
def test_any_key_file_is_read_or_refused(keys, key):
    (keys / "odd").write_bytes(b'secret-key = "' + key + b'"')
    with suppress(InputError):
        assert len(zmq.curve_public(Access.load(keys / "odd").secret_key)) == 40


def test_what_counts_as_local():
    local = ["tcp://127.0.0.1:1", "tcp://127.9.9.9:*", "tcp://[::1]:1", "tcp://lo:1", "ipc:///x", "inproc://x"]
    hosts = ["*", "0.0.0.0", "[::]", "0", "", "eth0", "192.0.2.1", "127.0.0.1.example", "127.0.0.1:1;0.0.0.0"]
    assert all(map(is_local, local))
    assert not any(map(is_local, [*(f"tcp://{host}:1" for host in hosts), "ws://127.0.0.1:1", "tipc://{1,1,1}"]))


def test_allowed_keys_send_and_subscribe_before_and_after_a_restart(pipeline, friend):
    samples = sweep_and_train(2**19)
    with (
        subscribed(pipeline.source, pipeline.publish, **friend) as subscriber,
        emitscope.Sender(pipeline.source, stream=next(NAMES), sample_rate=RATE, **friend) as sender,
    ):
        sender.send(samples)
        assert emission_labels(frames_until(subscriber, sender.stream, len(samples))) == ["lfm", "pulse"]
        worker_of(pipeline.process).kill()
        wait_for(subscriber, lambda message: "restarted" in (message.get("error") or ""))
        sender.send(samples)
        assert emission_labels(frames_until(subscriber, sender.stream, 2 * len(samples))) == ["lfm", "pulse"]


def test_an_unlisted_key_is_refused_and_both_ends_are_told(pipeline, keys):
    stranger = {"key": keys / "stranger.key_secret", "server_key": keys / "pipeline.key"}
    with emitscope.Sender(pipeline.source, sample_rate=RATE, **stranger) as sender, pytest.raises(PermissionError):
        sender.send(noise(10))
    options = [f"--{name.replace('_', '-')}={path}" for name, path in stranger.items()]
    assert "--allow" in cli("tail", pipeline.publish, *options, status=1).stderr
    assert f"refused the key {zmq.auth.load_certificate(keys / 'stranger.key')[0].decode()}" in pipeline.log()


@pytest.mark.parametrize("server", [None, "stranger.key"], ids=["no keys", "the wrong server key"])
def test_a_client_that_cannot_shake_hands_gets_nothing_and_is_told(pipeline, keys, friend, caplog, server):
    with emitscope.Subscriber(pipeline.publish, **(friend | {"server_key": keys / server} if server else {})) as wrong:
        with suppress(PermissionError):
            until(lambda: pytest.fail("it was let in") if wrong.receive(0.1) else "hung up" in caplog.text)
        subscribed(pipeline.source, pipeline.publish, **friend).close()
        with suppress(PermissionError):
            assert wrong.receive(0.1) is None


def test_samples_sent_without_keys_never_arrive(pipeline, friend):
    before = samples_of(pipeline.metrics_port)["received"]
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.linger = 0
        with push.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events:
            push.connect(pipeline.source)
            push.send_multipart([header("plain"), bytes(2 * 10**6)])
            assert events.poll(TIMEOUT_S * 1000)
            push.disable_monitor()
    subscribed(pipeline.source, pipeline.publish, **friend).close()
    assert samples_of(pipeline.metrics_port)["received"] - before < 10**6


def test_simulate_and_tail_take_keys(pipeline, friend):
    options = [f"--key={friend['key']}", f"--server-key={friend['server_key']}"]
    with subprocess.Popen([*COMMAND, "tail", pipeline.publish, "--json", *options], stdout=subprocess.PIPE) as tail:
        pushing = subprocess.Popen(
            [*COMMAND, "simulate", "lfm", "--snr=10", "--rate=500k", "--push", pipeline.source, *options]
        )
        timer = threading.Timer(TIMEOUT_S, tail.kill)
        timer.start()
        line = tail.stdout.readline()
        timer.cancel()
        for process in tail, pushing:
            process.kill()
            process.wait()
    assert json.loads(line)["label"] == "lfm"


def test_the_links_between_stages_take_keys(keys, friend):
    source, publish, *links = (f"tcp://127.0.0.1:{port}" for port in free_ports(5))
    options = [f"--{name}-at={link}" for name, link in zip(STAGES[1:], links, strict=True)]
    options += [f"--source=push:{source}", f"--publish={publish}", "--metrics-port=0"]
    options += [f"--key={keys}/pipeline.key_secret", f"--allow={keys}/allowed"]
    with ExitStack() as stack:
        for name in STAGES:
            stack.callback(stack.enter_context(subprocess.Popen([*COMMAND, "stage", name, *options])).kill)
        subscribed(source, publish, **friend).close()
        for link in links:
            stranger = {"key": keys / "stranger.key_secret", "server_key": keys / "pipeline.key"}
            with emitscope.Sender(link, sample_rate=RATE, **stranger) as sender, pytest.raises(PermissionError):
                sender.send(noise(10))


@pytest.mark.parametrize(
    "arguments",
    [
        "run --publish tcp://*:5556",
        "run --source push:tcp://0.0.0.0:5555 --key pipeline.key_secret",
        "stage publish --publish-at tcp://0.0.0.0:5559",
    ],
)
def test_listening_beyond_loopback_needs_allowed_keys(namespace, keys, arguments):
    command = [*ALONE, *COMMAND, *arguments.split()]
    result = subprocess.run(command, cwd=keys, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    assert (result.returncode, "--allow" in result.stderr, "--insecure" in result.stderr) == (1, True, True)


@pytest.mark.parametrize("permission", ["--insecure", "--key pipeline.key_secret --allow allowed"])
def test_listening_beyond_loopback_with_leave(namespace, keys, permission):
    options = f"--source push:tcp://*:5555 --publish tcp://*:5556 --metrics-host 0.0.0.0 {permission}".split()
    with subprocess.Popen([*ALONE, *COMMAND, "run", *options], cwd=keys, stderr=subprocess.PIPE, text=True) as run:
        assert any("sending to tcp://0.0.0.0:5556" in line for line in run.stderr)
        run.terminate()
        assert run.wait(TIMEOUT_S) == 0


def test_connecting_to_another_host_in_the_clear_warns_unless_told_not_to(namespace):
    code = "import emitscope\nfor ok in False, True: emitscope.Subscriber('tcp://192.0.2.1:1', insecure=ok).close()"
    result = subprocess.run([*ALONE, sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stderr.count("not encrypted") == 1


def test_nothing_is_unpickled():
    root, forbidden = CHECKOUT, {"pickle", "shelve", "marshal", "joblib", "recv_pyobj"}
    for path in (path for folder in ("stream", "engines", "tools") for path in (root / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            assert not forbidden & {getattr(node, field, None) for field in ("name", "module", "attr")}, path
            if isinstance(node, ast.Call):
                call = ast.unparse(node)
                assert "allow_pickle=True" not in call, path
                assert not call.startswith("torch.load(") or "weights_only=True" in call, path
