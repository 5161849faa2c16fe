"""Who may use the dashboard, and what a browser may do with it."""

import hmac
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from emitscope.protocol.access import is_local
from emitscope.samples import InputError

STATIC = Path(__file__).parent / "static"
OPEN_PATHS = ("/health", "/static/style.css", "/static/icon.svg")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
COOKIE_S = 365 * 86400
WRONG_TOKEN = "wrong-token"


class Refusal(Exception):
    """Ends a request with that status, and the text as its ``error``."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def is_loopback(host: str) -> bool:
    return is_local(f"tcp://{host}:0")


def _refusal(status: int, text: str) -> web.Response:
    return web.json_response({"error": text}, status=status)


def guard(token: str | None) -> Middleware:
    """Without a token, only a loopback name may be used: another site's name could be pointed at this host."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            response = await _turned_away(request, token) or await handler(request)
        except (Refusal, InputError) as error:
            response = _refusal(error.status if isinstance(error, Refusal) else 400, str(error))
        except OSError as error:  # a recording has gone, or the disk is full
            response = _refusal(500, str(error))
        response.headers.update(HEADERS)
        return response

    return check


async def _turned_away(request: web.Request, token: str | None) -> web.StreamResponse | None:
    host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
    try:
        address, origin_host = urlsplit(f"//{host}"), origin and urlsplit(origin).netloc.lower()
        cookie = f"emitscope-{address.port}"  # browsers share cookies among a host's ports
    except ValueError:
        return _refusal(400, "the Host or Origin header is malformed")
    if token is None and not is_loopback(address.hostname or ""):
        return _refusal(403, "without a token, the dashboard answers only to localhost or a loopback address")
    if origin is not None and origin_host != host:
        return _refusal(403, "the dashboard does not answer other sites' pages")
    if token is None or request.path in OPEN_PATHS:
        return None
    if request.path == "/" and (request.method == "POST" or "token" in request.query):
        given = (await request.post() if request.method == "POST" else request.query).get("token")
        right = _matches(str(given).strip(), token)
        # Either way, the token does not stay in the address bar.
        response = web.Response(status=303, headers={"Location": "./" if right else f"./?{WRONG_TOKEN}"})
        if right:
            response.set_cookie(cookie, token, max_age=COOKIE_S, httponly=True, samesite="Lax")
        return response
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    if _matches(bearer if scheme.lower() == "bearer" else request.cookies.get(cookie, ""), token):
        return None
    if request.path == "/":
        page = (STATIC / "token.html").read_text()
        page = page.replace(" hidden>", ">") if WRONG_TOKEN in request.query else page
        response = web.Response(status=401, text=page, content_type="text/html")
    else:
        response = _refusal(401, "send the dashboard's token: Authorization: Bearer TOKEN")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _matches(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())
