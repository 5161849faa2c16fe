"""Posts alerts to a webhook."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from emitscope.monitor.alerts.background import BackgroundQueue
from emitscope.protocol import wire

TIMEOUT_S = 5.0
RETRY_WAITS_S = (1.0, 4.0)
MOST_WAITING_POSTS = 1000


class Webhook:
    """Errors name only its host, since the rest of the address is often a secret."""

    def __init__(self, url: str, report_error: Callable[[str], None]) -> None:
        self._url = url
        self._background = BackgroundQueue(
            f"a call of the webhook at {urlsplit(url).hostname}", MOST_WAITING_POSTS, report_error
        )

    def post(self, alert: dict[str, Any]) -> None:
        self._background.add(lambda: asyncio.run(self._post({"version": wire.VERSION} | alert)))

    def close(self) -> None:
        self._background.close()

    async def _post(self, body: dict[str, Any]) -> None:
        from aiohttp import ClientError, ClientTimeout
        from aiohttp_retry import ListRetry, RetryClient

        retries = ListRetry([0, *RETRY_WAITS_S], {HTTPStatus.TOO_MANY_REQUESTS}, {ClientError, TimeoutError})
        try:
            async with RetryClient(retry_options=retries, timeout=ClientTimeout(TIMEOUT_S), trust_env=True) as client:
                if (status := (await client.post(self._url, json=body, allow_redirects=False)).status) < 300:
                    return
                reason = f"it answered {status}"
        except (ClientError, TimeoutError) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
        raise OSError(f"{reason}; alert {body['id']} was not delivered")
