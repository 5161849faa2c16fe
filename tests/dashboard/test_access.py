"""Who may use the dashboard."""

import os
import signal
import time
from pathlib import Path

import pytest

from support.commands import ALONE, TIMEOUT_S
from support.pages import serving, shows
from support.watching import fetch

TOKEN = "a-token-of-some-length"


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
    with serving("dashboard", "--dashboard-host", "0.0.0.0", prefix=ALONE) as server:
        assert len(server.url.partition("?token=")[2]) >= 32


def test_a_wrong_token_is_named_and_the_right_one_is_kept(pipeline, page):
    with serving("dashboard", pipeline.publish, EMITSCOPE_DASHBOARD_TOKEN=TOKEN) as server:
        url, paths = server.url, ("", "api/emitters", f"api/emitters?token={TOKEN}", "api/presence", "health")
        assert [fetch(url, path)[0] for path in paths] == [401, 401, 401, 401, 200]
        assert [bool(fetch(url, f"?token={given}")[2]["Set-Cookie"]) for given in ("wrong", TOKEN)] == [False, True]
        assert fetch(url, "api/emitters", Authorization="Bearer é")[0] == 401
        assert fetch(url, "api/emitters", Authorization=f"Bearer {TOKEN}", Host="monitor.example")[0] == 200
        page.goto(shared := f"{url}#pipeline={pipeline.publish[6:]}&stream=crowd")
        assert page.locator(".warn").is_hidden()
        page.fill("#token", "a-guess")
        page.keyboard.press("Enter")
        page.locator("text=That is not the token").wait_for()
        assert "a-guess" not in page.url
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        shows(page, "#count", "1000 known")
        assert page.url == shared
        assert page.context.cookies()[0]["expires"] > time.time() + 30 * 86400


def test_it_stops_whichever_thread_receives_the_signal():
    with serving("dashboard") as process:
        thread_id = max(int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir())
        os.kill(thread_id, signal.SIGTERM)  # Linux prefers the thread whose id is given
        assert process.wait(TIMEOUT_S) == 0
