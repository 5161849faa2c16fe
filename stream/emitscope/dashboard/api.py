"""The JSON API. docs/dashboard.md describes it."""

import asyncio
import io
import time
from itertools import takewhile
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from emitscope.dashboard import pictures
from emitscope.dashboard.feed import Feed
from emitscope.dashboard.files import Files
from emitscope.dashboard.guard import Refusal
from emitscope.dashboard.pictures import Window
from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.streams import Record
from emitscope.dashboard.view import DashboardView
from emitscope.monitor.history.exports import write_csv
from emitscope.protocol.requests import AboutEmitter, CaptureName, Count, EmitterEdit

FILTERS = ("pipeline", "stream", "label", "state")
STORING_S, STORING_POLL_S = 2.0, 0.1
"""An edit that is not in the history after this long has met a fault: it is written five times a second."""

Query = TypeVar("Query")


class _Strips(msgspec.Struct):
    stream: str = ""
    pipeline: str | None = None
    after: Count = 0


class _Capture(msgspec.Struct):
    name: CaptureName
    pipeline: str | None = None


class Api:
    def __init__(self, view: DashboardView, feeds: list[Feed], files: Files) -> None:
        self._view, self._feeds, self._files = view, {feed.pipeline.name: feed for feed in feeds}, files

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/emitters", self._emitters),
            web.get("/api/emitters.csv", self._emitters_csv),
            web.get("/api/emitters/{id}", self._emitter),
            web.patch("/api/emitters/{id}", self._edit),
            web.get("/api/alerts", self._alerts),
            web.get("/api/streams", self._streams),
            web.get("/api/pipelines", self._pipelines),
            web.get("/api/waterfall", self._waterfall),
            web.get("/api/changes", self._changes),
            web.get("/api/picture", self._picture),
            web.get("/api/occupancy", self._occupancy),
            web.post("/api/captures", self._open_capture),
            web.post("/api/selections", self._save_selection),
            web.get("/api/selections/{name}", self._selection),
        ]

    async def _emitters(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.emitters(), request))

    async def _emitters_csv(self, request: web.Request) -> web.Response:
        text = io.StringIO()
        write_csv(text, "emitters", _chosen(self._view.emitters(), request))
        headers = {"Content-Disposition": 'attachment; filename="emitters.csv"'}
        return web.Response(text=text.getvalue(), content_type="text/csv", headers=headers)

    async def _emitter(self, request: web.Request) -> web.Response:
        record, details = await self._details(self._known(request))
        return _json(record | {name: details.get(name) for name in ("timeline", "levels", "cwd", "stored")})

    async def _edit(self, request: web.Request) -> web.Response:
        record = self._known(request)
        try:
            changes = msgspec.json.decode(await request.read(), type=EmitterEdit)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, str(error)) from None
        if not await self._feeds[record["pipeline"]].edit(_number(record), changes):
            raise Refusal(503, "the emitter's pipeline does not answer")
        record, details = await self._details(record)
        return _json(record | {"stored": details.get("stored", "no")})

    async def _alerts(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.alerts(), request))

    async def _streams(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.streams(), request))

    async def _pipelines(self, request: web.Request) -> web.Response:
        return _json([pipeline.record() for pipeline in self._view.pipelines])

    async def _waterfall(self, request: web.Request) -> web.Response:
        query = _query(request, _Strips)
        strips = self._feed_of(query.pipeline, query.stream).pipeline.streams[query.stream].recent.strips
        return _json(list(takewhile(lambda strip: strip["number"] > query.after, reversed(strips)))[::-1])

    async def _changes(self, request: web.Request) -> web.Response:
        return _json(self._view.changes(request.query.get("cursor", "")))

    async def _picture(self, request: web.Request) -> web.Response:
        window = _query(request, Window)
        if found := self._recording_of(window):
            return _json(await pictures.recording_picture(self._view, *found, window))
        return _json(await pictures.live_picture(self._view, self._feed_of(window.pipeline, window.stream), window))

    async def _occupancy(self, request: web.Request) -> web.Response:
        window = _query(request, Window)
        if found := self._recording_of(window):
            return _json(await pictures.occupancy(found[0], window, found[1].stop_s))
        feed = self._feed_of(window.pipeline, window.stream)
        return _json(await pictures.occupancy(feed, window, feed.pipeline.streams[window.stream].newest_s))

    async def _open_capture(self, request: web.Request) -> web.Response:
        query = _query(request, _Capture)
        names = await self._files.open_capture(self._feed_of(query.pipeline), query.name)
        return _json(next(each for each in self._view.streams() if (each["pipeline"], each["stream"]) == names))

    async def _save_selection(self, request: web.Request) -> web.Response:
        window = _query(request, Window)
        if not (found := self._recording_of(window)):
            raise Refusal(404, "no recording has that name")
        return _json({"url": f"api/selections/{await self._files.save_selection(found[1], window)}"})

    async def _selection(self, request: web.Request) -> web.StreamResponse:
        if not (path := self._files.selection(request.match_info["name"])):
            raise Refusal(404, "no selection has that name; only the latest are kept")
        return web.FileResponse(path)

    def _known(self, request: web.Request) -> Record:
        if not (record := self._view.emitter(request.match_info["id"])):
            raise Refusal(404, "no emitter has that id")
        return record

    def _feed_of(self, pipeline: str | None, stream: str | None = None) -> Feed:
        for name, feed in self._feeds.items():
            if pipeline in (None, name) and (stream is None or stream in feed.pipeline.streams):
                return feed
        raise Refusal(404, f"no {'pipeline' if stream is None else 'stream'} has that name")

    def _recording_of(self, window: Window) -> tuple[Feed | None, RecordingView] | None:
        """After the feed of the pipeline that analyses it."""
        for (pipeline, stream), recording in self._view.recordings.items():
            if window.pipeline in (None, pipeline) and window.stream == stream:
                return self._feeds.get(pipeline), recording
        return None

    async def _details(self, record: Record) -> tuple[Record, Record]:
        """Its latest record, and what its history has. ``stored`` says where the user's edits to it are."""
        feed, deadline_s = self._feeds[record["pipeline"]], time.monotonic() + STORING_S
        while True:
            details = await feed.question(AboutEmitter(_number(record)))
            record = self._view.emitter(record["key"]) or record
            if "record" not in details:
                return record, {}
            if details["in_memory"] or feed.subscription.temporary:
                return record, details | {"stored": "memory"}
            if (stored := _edits(details["record"]) == _edits(record)) or time.monotonic() > deadline_s:
                return record, details | {"stored": "history" if stored else "no"}
            await asyncio.sleep(STORING_POLL_S)


def _json(value: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def _query(request: web.Request, kind: type[Query]) -> Query:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(400, str(error)) from None


def _number(record: Record) -> int:
    """Its id in its own pipeline."""
    return int(str(record["id"]).rpartition(":")[2])


def _edits(record: Record) -> tuple[object, ...]:
    corrected = record.get("label_source") == "corrected" and record["label"]
    return record.get("name", ""), record.get("ignored", False), corrected


def _chosen(records: list[Record], request: web.Request) -> list[Record]:
    wanted = {name: request.query.getall(name) for name in FILTERS if name in request.query}
    return [record for record in records if all(record.get(name) in values for name, values in wanted.items())]
