"""The JSON API. docs/dashboard.md describes it."""

import base64
import io
import json
from functools import partial
from itertools import takewhile
from typing import Any

from aiohttp import web

from emitscope.dashboard.feed import Feed
from emitscope.dashboard.guard import refusal
from emitscope.dashboard.view import Record, View
from emitscope.monitor.history.exports import write_csv
from emitscope.protocol.requests import checked_edit

FILTERS = ("pipeline", "stream", "label", "state")


def _as_base64(levels: bytes) -> str:
    return base64.b64encode(levels).decode()


_json = partial(web.json_response, dumps=partial(json.dumps, default=_as_base64))


class Api:
    def __init__(self, view: View, feeds: list[Feed]) -> None:
        self._view, self._feeds = view, {feed.pipeline.name: feed for feed in feeds}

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
        ]

    async def _emitters(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.emitters(), request))

    async def _emitters_csv(self, request: web.Request) -> web.Response:
        text = io.StringIO()
        write_csv(text, "emitters", _chosen(self._view.emitters(), request))
        headers = {"Content-Disposition": 'attachment; filename="emitters.csv"'}
        return web.Response(text=text.getvalue(), content_type="text/csv", headers=headers)

    async def _emitter(self, request: web.Request) -> web.Response:
        if not (record := self._view.emitter(request.match_info["id"])):
            return refusal(404, "no emitter has that id")
        details = await self._ask(record, "details", "details") or {}
        record = self._view.emitter(request.match_info["id"]) or record
        return _json(record | {name: details.get(name) for name in ("timeline", "cwd")})

    async def _edit(self, request: web.Request) -> web.Response:
        if not (record := self._view.emitter(request.match_info["id"])):
            return refusal(404, "no emitter has that id")
        try:
            changes = checked_edit(json.loads(await request.read()))
        except (ValueError, RecursionError) as error:
            return refusal(
                400, f"the body must be JSON: {error}" if isinstance(error, json.JSONDecodeError) else str(error)
            )
        if not (event := await self._ask(record, "edit", "changed", changes=changes)):
            return refusal(503, "the emitter's pipeline does not answer")
        return _json(event["emitter"] | {name: record[name] for name in ("id", "pipeline")} | changes)

    async def _alerts(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.alerts(), request))

    async def _streams(self, request: web.Request) -> web.Response:
        return _json(_chosen(self._view.streams(), request))

    async def _pipelines(self, request: web.Request) -> web.Response:
        return _json([pipeline.record() for pipeline in self._view.pipelines])

    async def _waterfall(self, request: web.Request) -> web.Response:
        name, after = request.query.get("stream", ""), request.query.get("after", "0")
        if not (after.isdecimal() and len(after) <= 20):
            return refusal(400, "after must be a strip's number")
        for pipeline in self._view.pipelines:
            if request.query.get("pipeline", pipeline.name) == pipeline.name and name in pipeline.streams:
                newer = takewhile(lambda strip: strip["number"] > int(after), reversed(pipeline.streams[name].strips))
                return _json(list(newer)[::-1])
        return refusal(404, "no stream has that name")

    async def _changes(self, request: web.Request) -> web.Response:
        return _json(self._view.changes(request.query.get("cursor", "")))

    async def _ask(self, record: Record, kind: str, answer: str, **fields: Any) -> Record | None:
        number = int(str(record["id"]).rpartition(":")[2])
        return await self._feeds[record["pipeline"]].ask(kind, number, answer, **fields)


def _chosen(records: list[Record], request: web.Request) -> list[Record]:
    wanted = {name: request.query.getall(name) for name in FILTERS if name in request.query}
    return [record for record in records if all(record.get(name) in values for name, values in wanted.items())]
