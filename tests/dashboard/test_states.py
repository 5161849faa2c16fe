"""The page while streams, pipelines and its own server come and go."""

from contextlib import ExitStack

import pytest

from emitscope.protocol.access import create_keys
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support.commands import TIMEOUT_S
from support.live import until, worker_of
from support.pages import choose, colour, drawn, on_canvas, picture_edge, place, scene, send, serving, shows
from support.signals import sweep_and_train
from support.station import CENTRE
from support.watching import START_S, api, fetch, part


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
        with serving("dashboard", f"north={north.publish}", f"south={south.publish}", *keys, *port) as server:
            page.goto(url := server.url)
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
            shows(page, "#state", "Ended")
            assert fetch(url, "api/emitters/south:2", "PATCH", {"name": "lost"})[0] == 503

            before = {e["label"]: e["id"] for e in api(url, "emitters?pipeline=north")}
            until(lambda: api(url, "emitters/north:2")["timeline"])
            choose(page, "north")
            worker_of(north.process).kill()
            until(lambda: api(url, "pipelines")[0]["state"] == "reconnecting")
            shows(page, "#state", "Reconnecting")
            until(lambda: api(url, "pipelines")[0]["state"] == "connected")
            send(north, "s", (10**6, sweep_and_train(2**18)), key=north_secret)
            until(lambda: [e["detections"] > 1 for e in api(url, "emitters?pipeline=north")] == [True, True])
            assert {e["label"]: e["id"] for e in api(url, "emitters?pipeline=north")} == before
            # What was lost with the worker has an amber edge.
            until(lambda: colour(page, on_canvas(page, 82, 0)[0], place(page, 0, START_S + 0.6)[1]) == [255, 184, 77])
        shows(page, "#state", "Disconnected")
        with serving(
            "dashboard",
            north.publish,
            f"wrong={north.publish}",
            *keys[:2],
            "--server-key",
            north_key,
            "--server-key",
            f"wrong={south_key}",
            *port,
        ):
            shows(page, "#banner", "Check the keys")
            choose(page, "127.0.0.1")
            shows(page, "#count", "2 known")
            until(lambda: api(url, "streams")[0]["analyzed"] == 2**19)


def test_a_file_that_ends_stays_on_show_until_its_page_is_closed(tmp_path, page):
    sweep_and_train(2**21).tofile(tmp_path / "a.cf32")
    source = ["--source", f"file:{tmp_path}/a.cf32", "--rate", "1M", "--history", tmp_path / "h"]
    with serving("run", *source, "--publish", "tcp://127.0.0.1:*", "--metrics-port", 0) as server:
        page.goto(server.url)
        assert any("every source has ended" in line for line in server.stderr)
        assert "until its page is closed" in next(server.stderr)
        page.reload()
        shows(page, "#state", "Ended")
        shows(page, "#count", "2 known · 0 on air")
        page.click("tbody >> text=lfm")
        page.wait_for_selector("#timeline[aria-label*='1 emission']")
        until(lambda: len(drawn(page, "boxes")) == 2)
        assert page.locator("#banner").is_hidden()
        page.goto("about:blank")
        assert server.wait(TIMEOUT_S) == 0


def test_the_view_and_a_half_typed_name_stay_while_their_stream_is_silent(station, page, monkeypatch):
    station.frames(4, part("fsk2", CENTRE + 1e5, emission=1))
    page.goto(station.url)
    page.click("tbody >> text=fsk2")
    until(lambda: drawn(page, "tags"))
    page.click("#pause")
    page.click("#zoom-in")
    until(lambda: scene(page)["lowHz"] > CENTRE - 4e5)
    page.fill("#name", "Gate")
    before = scene(page)
    monkeypatch.setattr("emitscope.dashboard.streams.STATUS_SILENT_S", 1)
    station.stream = "another"
    until(lambda: station.frames(1, part("lfm", CENTRE, emission=2)) and "s (silent)" in page.inner_text("#stream"))
    page.keyboard.type(" sensor\n")
    shows(page, "#saved", "Kept until Emitscope stops")
    assert [each["name"] for each in api(station.url, "emitters")] == ["Gate sensor", ""]
    assert scene(page) == before


@pytest.mark.parametrize("dashboard_too", [False, True])
def test_old_boxes_keep_their_meaning_after_a_restart_without_a_history(station, page, dashboard_too):
    assert station.frames(8, part("fsk2", CENTRE + 1e5, emission=1)) == [1]
    page.goto(station.url)
    until(lambda: drawn(page, "tags"))
    page.click("#zoom-in")
    # The view moves at once. Its picture must come before the restart, after which only the page has the old boxes.
    until(lambda: picture_edge(page, "lowHz") > CENTRE - 4e5)
    page.wait_for_url("**band=*")
    band = scene(page)["lowHz"], scene(page)["highHz"]
    station.restart()
    if dashboard_too:
        station.serve(int(station.url.rstrip("/").rpartition(":")[2]))
    station.sample += 10**6
    assert station.frames(4, part("lfm", CENTRE - 1e5, emission=2)) == [1]
    shows(page, "tbody", "lfm")
    until(lambda: len(drawn(page, "tags")) == 2)
    assert (scene(page)["lowHz"], scene(page)["highHz"]) == band
    page.mouse.click(*place(page, CENTRE + 1e5, START_S + 0.5))
    shows(page, "#waveform", "fsk2")
    shows(page, "#warnings", "before a restart")
    assert page.locator("#name").is_disabled()
    page.mouse.click(*place(page, CENTRE - 1e5, START_S + 3.2))
    shows(page, "#waveform", "lfm")


def test_a_starting_stream_an_old_error_and_a_frozen_server_are_each_called_what_they_are(station, page):
    station.status(received=1000, errors=1, error="it went wrong")
    page.goto(station.url)
    shows(page, "#state", "Starting")
    shows(page, "#banner", "it went wrong")

    def a_minute_later(route):
        changes = route.fetch().json()
        changes["streams"][0]["error_age_s"] += 60
        route.fulfill(json=changes)

    page.route("**/api/changes*", a_minute_later)
    page.reload()
    shows(page, "#state", "Starting")
    assert page.locator("#banner").is_hidden()

    page.unroute_all(behavior="wait")
    page.clock.install()
    page.reload()
    shows(page, "#state", "Starting")
    held = []
    page.route("**/api/changes*", lambda route: held.append(route))
    until(lambda: page.evaluate("true") and held)
    page.clock.run_for(2500)
    assert page.inner_text("#state") == "Disconnected"
    held[0].abort()
