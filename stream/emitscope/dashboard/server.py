"""Serves the dashboard, on a thread of its own."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Self

from aiohttp import web

from emitscope.dashboard.api import Api
from emitscope.dashboard.feed import Feed, Subscription
from emitscope.dashboard.files import Files
from emitscope.dashboard.guard import STATIC, guard, is_loopback
from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.streams import PipelineView
from emitscope.dashboard.view import DashboardView
from emitscope.samples import InputError

USUAL_PORT = 8050
MAX_REQUEST_BYTES = 2**14
PING_S = 20.0
"""A page that does not answer a ping is taken to be closed."""


class Dashboard:
    """It runs within a ``with`` block.

    With no ``port`` it takes the usual one or, if that is in use, any. Beyond loopback it makes a token if given none.
    """

    def __init__(
        self,
        pipelines: Sequence[Subscription],
        host: str = "127.0.0.1",
        port: int | None = None,
        token: str | None = None,
        recordings: Mapping[tuple[str, str], RecordingView] | None = None,
    ) -> None:
        self.open_pages = 0
        self._recordings = recordings or {}
        self._pipelines, self._listener = pipelines, _listen(host, port)
        made = None if token or is_loopback(self._listener.getsockname()[0]) else secrets.token_urlsafe(24)
        self._token = token or made
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        self.url = f"http://{shown}:{self._listener.getsockname()[1]}/" + (f"?token={made}" if made else "")
        self._started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="dashboard", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *exception: object) -> None:
        loop, stop = self._started.result()
        loop.call_soon_threadsafe(stop.set)
        self._thread.join()

    async def _serve(self) -> None:
        view = DashboardView([PipelineView(pipeline.name, pipeline.endpoint) for pipeline in self._pipelines])
        view.recordings |= self._recordings
        feeds = [Feed(view, seen, given) for seen, given in zip(view.pipelines, self._pipelines, strict=True)]
        application = web.Application(middlewares=[guard(self._token)], client_max_size=MAX_REQUEST_BYTES)
        pages = [web.get("/", _page), web.get("/health", _health), web.static("/static", STATIC)]
        application.add_routes([*pages, web.get("/api/presence", self._presence)])
        application.add_routes(Api(view, feeds, files := Files(view)).routes())
        runner, stop = web.AppRunner(application, access_log=None, shutdown_timeout=0.5), asyncio.Event()
        await runner.setup()
        tasks = [asyncio.create_task(feed.run()) for feed in feeds]
        await asyncio.sleep(0)  # each feed now has its socket, or has found its endpoint unusable
        if error := next((task.exception() for task in tasks if task.done()), None):
            self._listener.close()
            self._started.set_exception(error)
        else:
            await web.SockSite(runner, self._listener).start()
            self._started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()
        await runner.cleanup()
        files.close()

    async def _presence(self, request: web.Request) -> web.StreamResponse:
        """Each page holds one of these open, and sends nothing on it."""
        connection = web.WebSocketResponse(heartbeat=PING_S, max_msg_size=MAX_REQUEST_BYTES)
        await connection.prepare(request)
        self.open_pages += 1
        try:
            await connection.receive()
        finally:
            self.open_pages -= 1
        return connection


async def _page(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(STATIC / "index.html")


async def _health(request: web.Request) -> web.StreamResponse:
    return web.json_response({"state": "serving"})


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(host, 0)
        raise InputError(
            f"cannot serve the dashboard on {host}:{port}: {error}; choose another --dashboard-port"
        ) from None
