"""A strict Content-Security-Policy on every response."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_and_async_middleware

# 'self' covers WebSockets to the same host too.
POLICY = "; ".join(
    [
        "default-src 'self'",
        "img-src 'self' data:",
        "object-src 'none'",
        "frame-src 'none'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    ]
)


def _protect(response: HttpResponseBase) -> HttpResponseBase:
    response.setdefault("Content-Security-Policy", POLICY)
    return response


@sync_and_async_middleware
def content_security_policy(get_response: Callable[[HttpRequest], Any]) -> Callable[..., Any]:
    async def asynchronous(request: HttpRequest) -> HttpResponseBase:
        return _protect(await get_response(request))

    def synchronous(request: HttpRequest) -> HttpResponseBase:
        return _protect(get_response(request))

    return asynchronous if iscoroutinefunction(get_response) else synchronous
