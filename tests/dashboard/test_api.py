"""The JSON API, over a real pipeline."""

import base64
import csv
import io
import json

import numpy as np
import pytest
import zmq

import emitscope
from emitscope.protocol.sockets import close_socket, open_socket
from support.commands import cli, json_lines
from support.live import until, wait_for
from support.pages import MARKUP, send
from support.signals import RATE, noise, sweep_and_train
from support.watching import START_S, api, fetch


def test_the_api_lists_the_emitters_with_their_details(pipeline):
    sweep, train = pipeline.emitters["lfm"], pipeline.emitters["pulse"]
    assert {sweep["id"], train["id"]} == {1001, 1002}
    assert len(api(pipeline.dashboard, "emitters?stream=crowd&label=cw")) == 1000
    assert (sweep["freq_low_hz"], sweep["freq_high_hz"]) == pytest.approx((433e6 + 1e5, 433e6 + 1.8e5), abs=1e4)
    details = until(lambda: (found := api(pipeline.dashboard, f"emitters/{train['id']}"))["cwd"] and found)
    assert details["params"]["period_s"] == pytest.approx(0.024, rel=0.02)
    assert details["timeline"][0][0] == pytest.approx(START_S, abs=0.03)
    cwd = details["cwd"]
    ridge = np.frombuffer(base64.b64decode(cwd["levels"]), np.uint8).reshape(cwd["rows"], cwd["bins"]).sum(0).argmax()
    assert np.interp(ridge + 0.5, [0, cwd["bins"]], [cwd["freq_low_hz"], cwd["freq_high_hz"]]) == pytest.approx(
        433e6 + 3.5e5, abs=500
    )
    assert fetch(pipeline.dashboard, "api/emitters/0")[0] == 404


def test_the_waterfall_has_true_axes_and_marks_its_gap(pipeline):
    (stream,) = (stream for stream in api(pipeline.dashboard, "streams") if stream["stream"] == MARKUP)
    strips = api(pipeline.dashboard, f"waterfall?stream={''.join(f'%{byte:02x}' for byte in MARKUP.encode())}")
    assert [gap for strip in strips for gap in strip["gaps"]] == [
        pytest.approx([START_S + 2**20 / RATE, START_S + 2], abs=1e-5)
    ]
    assert sum(strip["stop_s"] - strip["start_s"] for strip in strips) == pytest.approx(
        (2**21 + 2**18) / RATE, abs=1e-4
    )
    first = strips[0]
    decibels = np.frombuffer(base64.b64decode(first["levels"]), np.uint8).reshape(first["rows"], -1).mean(0) / 4 - 4
    frequencies = np.linspace(first["freq_low_hz"], first["freq_high_hz"], 2 * first["bins"] + 1)[1::2]
    assert frequencies[decibels.argmax()] == pytest.approx(433e6 + 3.5e5, abs=1e3)
    assert abs(np.median(decibels)) < 1
    assert {box["emitter_id"] for box in first["boxes"]} == {1001, 1002}
    assert stream["lost"] == 2 * 10**6 - 2**20
    assert list(stream["latency_s"]) == ["ingest", "preprocess", "infer", "publish", "frame"]


def test_an_alert_saves_a_capture_that_can_be_scanned(pipeline):
    (alert,) = (
        alert for alert in api(pipeline.dashboard, "alerts") if alert["rule"] == "Sweep" and alert["stream"] == MARKUP
    )
    meta = pipeline.folder / "captures" / alert["capture"]
    until(meta.exists)
    samples = np.fromfile(meta.with_suffix(".sigmf-data"), np.complex64)
    assert len(samples) > 0.5 * RATE
    assert np.array_equal(samples, sweep_and_train()[: len(samples)])
    assert sorted(note["core:label"] for note in json.loads(meta.read_text())["annotations"]) == ["lfm", "pulse"]


def test_events_and_ids_are_published(pipeline):
    with emitscope.Subscriber(pipeline.publish, kinds=("emitters", "detections"), stream="told") as subscriber:
        until(lambda: send(pipeline, "told", (0, noise(1000))) or subscriber.receive(1))
        send(pipeline, "told", (0, sweep_and_train(2**18)), (4 * 10**6, noise(2**17)))
        messages = wait_for(subscriber, lambda m: "gone" in [event["event"] for event in m.get("events", [])])
    events = [event for message in messages for event in message.get("events", [])]
    appeared = {event["emitter"]["label"]: event["emitter"]["id"] for event in events if event["event"] == "appeared"}
    assert appeared == {found.label: found.emitter_id for m in messages for found in m.get("detections", [])}
    assert (sorted(appeared), sum(event["event"] == "alert" for event in events)) == (["lfm", "pulse"], 3)


def test_a_name_reaches_the_history_and_stays_text(pipeline):
    status, record, _ = fetch(pipeline.dashboard, "api/emitters/7", "PATCH", {"name": f" {MARKUP}\n"})
    assert (status, record["id"], record["name"]) == (200, 7, MARKUP)
    rows = csv.DictReader(io.StringIO(fetch(pipeline.dashboard, "api/emitters.csv")[1]))
    assert [row["name"] for row in rows if row["id"] == "7"] == [f"'{MARKUP}"]
    until(lambda: json_lines(cli("history", pipeline.folder / "h", "--emitter", 7, "--json"))[0]["name"] == MARKUP)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "x" * 81}, 400),
        ({"name": 1}, 400),
        ({"name": "\x1b[2J"}, 400),
        ({"ignored": "yes"}, 400),
        ({"id": 1}, 400),
        ([], 400),
        ("{", 400),
        (b"\xff", 400),
        pytest.param("[" * 10_000, 400, id="deep"),
        pytest.param(" " * 10**5, 413, id="long"),
    ],
)
def test_a_bad_edit_is_refused(pipeline, body, status):
    assert fetch(pipeline.dashboard, "api/emitters/8", "PATCH", body)[0] == status
    assert api(pipeline.dashboard, "emitters/8")["name"] == ""


def test_a_subscribers_bad_request_is_reported_and_harms_nothing(pipeline):
    socket = open_socket(zmq.XSUB, pipeline.publish, {}, bind=False)
    until(
        lambda: (
            socket.send(b"nonsense") or "request must be" in (api(pipeline.dashboard, "pipelines")[0]["error"] or "")
        )
    )
    close_socket(socket)
    assert api(pipeline.dashboard, "emitters/8")["timeline"]


def test_mistakes_stop_a_run_with_their_cause(pipeline, tmp_path):
    (tmp_path / "c.toml").write_text('[[alert]]\nlabels = ["radar"]')
    free = ["--source", "push:tcp://127.0.0.1:*", "--publish", "tcp://127.0.0.1:*", "--metrics-port", "0"]
    assert "alert[1].labels: unknown label" in cli("run", *free, "--config", tmp_path / "c.toml", status=1).stderr
    assert "another pipeline" in cli("run", *free, "--history", pipeline.folder / "h", status=1).stderr
    assert "--dashboard-port" in cli("dashboard", "--dashboard-port", pipeline.metrics_port, status=1).stderr
    assert "tcp://127.0.0.1:PORT" in cli("dashboard", "nowhere", "--dashboard-port", 0, status=1).stderr


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("picture?stream=crowd", 400),
        ("picture?stream=crowd&span_s=nan", 400),
        ("picture?stream=crowd&span_s=1&rows=100000", 400),
        ("picture?stream=crowd&span_s=1&low_hz=2&high_hz=1", 400),
        ("picture?stream=crowd&span_s=1e-12&stop_s=1800000000", 400),
        ("picture?stream=nobody&span_s=1", 404),
        ("waterfall?stream=crowd&after=x", 400),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(pipeline, path, status):
    answer = fetch(pipeline.dashboard, f"api/{path}")
    assert (answer[0], bool(answer[1]["error"])) == (status, True)


def test_only_an_alerts_capture_can_be_asked_for(pipeline):
    assert fetch(pipeline.dashboard, "api/captures?name=../c.toml", "POST")[0] == 400
    assert "is not there" in fetch(pipeline.dashboard, "api/captures?name=alert-0.sigmf-meta", "POST")[1]["error"]
