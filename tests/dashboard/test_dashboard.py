"""The dashboard's API and its page, over real pipelines."""

import base64
import csv
import io
import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import zmq

import emitscope
from emitscope.protocol.access import create_keys
from emitscope.protocol.sockets import close_socket, open_socket
from emitscope.waveforms import LABELS
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support.commands import ALONE, COMMAND, TIMEOUT_S, cli, json_lines
from support.live import last_status, subscribed, until, wait_for, worker_of
from support.signals import RATE, noise, sweep_and_train
from support.watching import CHROMIUM_FLAGS, START_S, Watched, api, dashboard_url, fetch, part

CENTRE = 433e6
MARKUP = '=1+1<img src=x onerror="document.title=1">'
TOKEN = "a-token-of-some-length"


def send(pipeline, stream, *stretches, **keys):
    """Each stretch is a first sample and the samples from there on."""
    tuning = {"sample_rate": RATE, "center_frequency": CENTRE}
    with emitscope.Sender(pipeline.source, stream=stream, timeout_s=TIMEOUT_S, **tuning, **keys) as sender:
        for first, samples in stretches:
            sender.send(samples, first_sample=first, time_ns=START_S * 10**9 + first * 1000)


def emitters_of(url, stream, count=2):
    return until(
        lambda: (
            len(found := [e for e in api(url, "emitters") if e["stream"] == stream]) == count
            and {emitter["label"]: emitter for emitter in found}
        )
    )


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """It knows a crowd of 1,000 from an earlier run, and has heard a sweep and a train on either side of a gap."""
    folder = tmp_path_factory.mktemp("run")
    with Watched(history=folder / "h", stream="crowd") as watched:
        watched.sample = -(10**7)
        for group in range(20):
            watched.frame(*(part("cw", 1e8 + (50 * group + step) * 1e4, 10, snr_db=-step / 5) for step in range(50)))
    (folder / "c.toml").write_text('[[alert]]\nnew = true\n[[alert]]\nname = "Sweep"\nlabels = "lfm"\ncapture = true')
    with PipelineProcess(["--history", str(folder / "h"), "--config", str(folder / "c.toml"), "--lossless"]) as running:
        running.folder, signal = folder, sweep_and_train()
        with subscribed(running.source, running.publish) as subscriber:
            send(running, MARKUP, (0, signal), (2 * 10**6, signal), (2 * 10**6 + 2**20, noise(2**18)))
            last_status(subscriber, MARKUP, 2**21 + 2**18)
        running.emitters = emitters_of(running.dashboard, MARKUP)
        yield running


@contextmanager
def dashboard(*arguments, prefix=(), **environment):
    command = [*prefix, *COMMAND, "dashboard", "--dashboard-port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield next(filter(None, map(dashboard_url, process.stderr)))
        finally:
            process.terminate()
        assert process.wait(TIMEOUT_S) == 0
        assert "Traceback" not in process.stderr.read()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * TIMEOUT_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """No test may leave an error in it, or make it ask for anything from another host."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(1000 * TIMEOUT_S)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def shows(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector).first).to_contain_text(text)


def choose(page, stream):
    option = page.locator("#stream option", has_text=stream)
    page.select_option("#stream", option.get_attribute("value"))


def test_the_api_lists_the_emitters_with_their_details(pipeline):
    sweep, train = pipeline.emitters["lfm"], pipeline.emitters["pulse"]
    assert {sweep["id"], train["id"]} == {1001, 1002}
    assert len(api(pipeline.dashboard, "emitters?stream=crowd&label=cw")) == 1000
    assert (sweep["freq_low_hz"], sweep["freq_high_hz"]) == pytest.approx((CENTRE + 1e5, CENTRE + 1.8e5), abs=1e4)
    details = until(lambda: (found := api(pipeline.dashboard, f"emitters/{train['id']}"))["cwd"] and found)
    assert details["params"]["period_s"] == pytest.approx(0.024, rel=0.02)
    assert details["timeline"][0][0] == pytest.approx(START_S, abs=0.03)
    cwd = details["cwd"]
    ridge = np.frombuffer(base64.b64decode(cwd["levels"]), np.uint8).reshape(cwd["rows"], cwd["bins"]).sum(0).argmax()
    assert np.interp(ridge + 0.5, [0, cwd["bins"]], [cwd["freq_low_hz"], cwd["freq_high_hz"]]) == pytest.approx(
        CENTRE + 3.5e5, abs=500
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
    assert frequencies[decibels.argmax()] == pytest.approx(CENTRE + 3.5e5, abs=1e3)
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


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1", "Origin": "http://[::1]:1"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "["}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(pipeline, headers, status):
    assert fetch(pipeline.dashboard, "api/pipelines", **headers)[0] == status
    assert fetch(pipeline.dashboard, "api/emitters/9", "PATCH", {"ignored": False}, **headers)[0] == status


def test_beyond_loopback_it_makes_a_token(namespace):
    with dashboard("--dashboard-host", "0.0.0.0", prefix=ALONE) as url:
        assert len(url.partition("?token=")[2]) >= 32


def test_a_token_is_asked_for_once_and_then_kept(pipeline, page):
    with dashboard(pipeline.publish, EMITSCOPE_DASHBOARD_TOKEN=TOKEN) as url:
        paths = "", "api/emitters", "?token=wrong", f"api/emitters?token={TOKEN}", "health"
        assert [fetch(url, path)[0] for path in paths] == [401, 401, 401, 401, 200]
        assert fetch(url, "api/emitters", Authorization="Bearer é")[0] == 401
        assert fetch(url, "api/emitters", Authorization=f"Bearer {TOKEN}", Host="monitor.example")[0] == 200
        page.goto(url)
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        shows(page, "#stream", "crowd")
        assert page.url == url


def test_the_page_draws_the_waterfall_and_works_by_keyboard(pipeline, page):
    page.goto(pipeline.dashboard)
    choose(page, "onerror")
    shows(page, "#count", "2 known")
    shows(page, "#lost", "951 kS")
    canvas = page.locator("#waterfall")

    def edge(name):
        return float(canvas.get_attribute(f"data-{name}") or 0)

    def reading(hertz, seconds):
        box = canvas.bounding_box()
        across = (hertz - edge("low-hz")) / (edge("high-hz") - edge("low-hz"))
        down = (edge("top-s") - START_S - seconds) / 10
        x, y = 74 + across * (box["width"] - 86), 2 + down * (box["height"] - 28)
        page.mouse.move(box["x"] + x, box["y"] + y)
        return page.inner_text("#readout"), canvas.evaluate(
            "(c, [x, y]) => [...c.getContext('2d').getImageData(x, y, 1, 1).data]", [x, y]
        )

    until(lambda: edge("top-s") > START_S + 3.3)
    (sweep, bright), (quiet, dark), (gap, grey) = (
        reading(CENTRE + f, t) for f, t in [(1.4e5, 0.4), (-2e5, 0.4), (1.4e5, 1.5)]
    )
    assert sweep.startswith("433.1") and "08:00:00." in sweep
    assert float(sweep.split()[-2]) > 6 > 4 > float(quiet.split()[-2].replace("−", "-"))
    assert gap.endswith("no data")
    assert bright[1] > 100 > max(dark[1], grey[1])

    canvas.focus()
    page.keyboard.press("+")
    until(lambda: edge("high-hz") - edge("low-hz") < 0.7 * RATE)

    page.keyboard.press("/")
    page.keyboard.type("433.3-433.4 MHz")
    shows(page, "#count", "1 not shown")
    while page.evaluate("document.activeElement.tagName") != "TABLE":
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    shows(page, "#facts", "Period24 ms")
    page.wait_for_selector(f"#cwd[data-drawn='{pipeline.emitters['pulse']['id']}']")
    assert "emission" in page.get_attribute("#timeline", "aria-label")
    page.keyboard.press("Enter")
    page.keyboard.type(MARKUP)
    page.keyboard.press("Enter")
    shows(page, "tr[aria-selected=true]", MARKUP)
    shows(page, "#alert-list", MARKUP)
    assert (page.title(), page.locator("img").count()) == ("Emitscope", 1)
    page.click("#ignore")
    shows(page, "#no-emitters", "No emitter matches")
    assert api(pipeline.dashboard, f"emitters/{pipeline.emitters['pulse']['id']}")["ignored"]


def test_a_pause_holds_the_waterfall_and_loses_nothing(pipeline, page):
    send(pipeline, "paused", (0, noise(250_000)))
    page.goto(pipeline.dashboard)
    choose(page, "paused")
    page.wait_for_selector(f"#waterfall[data-top-s='{START_S}.25']").press("Space")
    shows(page, "#pause", "Resume")
    send(pipeline, "paused", (500_000, noise(250_000)))
    shows(page, "#lost", "250 kS")
    assert page.get_attribute("#waterfall", "data-top-s") == f"{START_S}.25"
    page.keyboard.press("Space")
    page.wait_for_selector(f"#waterfall[data-top-s='{START_S}.75']")


def test_the_filter_reads_a_range_however_its_unit_is_written(pipeline, page):
    page.goto(pipeline.dashboard)
    choose(page, "crowd")
    for text in ("109.895-109.995", "109.895M-109.995", "109.895 - 109.995 MHz", "109895000 to 109.995 M"):
        page.fill("#filter", "")
        shows(page, "#count", "1000 known")
        page.fill("#filter", text)
        shows(page, "#count", "990 not shown")


def test_a_thousand_emitters_sort_and_scroll_in_a_few_rows(pipeline, page):
    page.goto(pipeline.dashboard)
    choose(page, "crowd")
    shows(page, "#count", "1000 known")
    page.focus("table")
    page.keyboard.press("End")
    shows(page, "tr[aria-selected=true]", "109.9900 MHz")
    assert page.locator("tbody tr").count() < 40
    page.click("th >> text=SNR")
    page.focus("table")
    page.keyboard.press("Home")
    shows(page, "tr[aria-selected=true]", "−9.8 dB")


def test_one_dashboard_over_two_keyed_pipelines_that_come_and_go(tmp_path, page):
    (mine, my_secret), (north_key, north_secret), (south_key, south_secret) = (
        create_keys(tmp_path / name) for name in ("mine", "north", "south")
    )
    north, south = (
        PipelineProcess(["--key", str(key), "--allow", str(mine), "--no-dashboard"])
        for key in (north_secret, south_secret)
    )
    keys = ["--key", my_secret, "--server-key", f"north={north_key}", "--server-key", south_key]
    port = ["--dashboard-port", *free_ports(1)]
    with ExitStack() as pipelines:
        with dashboard(f"north={north.publish}", f"south={south.publish}", *keys, *port) as url:
            page.goto(url)
            shows(page, "#notice", "Connecting to the pipeline")
            pipelines.enter_context(north)
            shows(page, "#notice", "Waiting for samples")
            shows(page, "#no-emitters", "No emitters yet")
            shows(page, "#banner", "south")
            with south:
                send(north, "s", (0, sweep_and_train(2**18)), key=north_secret)
                send(south, "s", (0, sweep_and_train(2**18)), key=south_secret)
                until(lambda: len(api(url, "emitters")) == 4)
                assert {emitter["id"] for emitter in api(url, "emitters")} == {
                    "north:1",
                    "north:2",
                    "south:1",
                    "south:2",
                }
                assert fetch(url, "api/emitters/south:2", "PATCH", {"name": "far"})[1]["id"] == "south:2"
                choose(page, "south")
                shows(page, "tbody", "far")
            shows(page, "#state", "Reconnecting")
            assert fetch(url, "api/emitters/south:2", "PATCH", {"name": "lost"})[0] == 503

            before = {e["label"]: e["id"] for e in api(url, "emitters?pipeline=north")}
            until(lambda: api(url, "emitters/north:2")["timeline"])
            worker_of(north.process).kill()
            until(lambda: api(url, "pipelines")[0]["state"] == "reconnecting")
            until(lambda: api(url, "pipelines")[0]["state"] == "connected")
            send(north, "s", (2**18, sweep_and_train(2**18)), key=north_secret)
            until(lambda: [e["detections"] > 1 for e in api(url, "emitters?pipeline=north")] == [True, True])
            assert {e["label"]: e["id"] for e in api(url, "emitters?pipeline=north")} == before
        shows(page, "#state", "Disconnected")
        with dashboard(
            north.publish,
            f"wrong={north.publish}",
            *keys[:2],
            "--server-key",
            north_key,
            "--server-key",
            f"wrong={south_key}",
            *port,
        ) as url:
            shows(page, "#banner", "Check the keys")
            shows(page, "#count", "2 known")
            until(lambda: api(url, "streams")[0]["analyzed"] == 2**19)


def test_mistakes_stop_a_run_with_their_cause(pipeline, tmp_path):
    (tmp_path / "c.toml").write_text('[[alert]]\nlabels = ["radar"]')
    free = ["--source", "push:tcp://127.0.0.1:*", "--publish", "tcp://127.0.0.1:*", "--metrics-port", "0"]
    assert "alert[1].labels: unknown label" in cli("run", *free, "--config", tmp_path / "c.toml", status=1).stderr
    assert "another pipeline" in cli("run", *free, "--history", pipeline.folder / "h", status=1).stderr
    assert "--dashboard-port" in cli("dashboard", "--dashboard-port", pipeline.metrics_port, status=1).stderr
    assert "tcp://127.0.0.1:PORT" in cli("dashboard", "nowhere", "--dashboard-port", 0, status=1).stderr


def test_the_page_has_a_name_and_a_colour_for_every_label():
    static = Path(emitscope.__file__).parent / "dashboard/static"
    names, colours = (set(re.findall(r'(\w+): "', (static / name).read_text())) for name in ("format.js", "paint.js"))
    assert set(LABELS) <= names & (colours | {"unknown"})
