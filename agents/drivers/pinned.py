"""An httpx transport for URLs that any user may supply."""

from collections.abc import AsyncIterator
from typing import cast

import httpx2

from agents.network.addresses import public_address

MAX_ANSWER_BYTES = 10_000_000


def transport(url: str, *, allow_private: bool) -> httpx2.AsyncHTTPTransport:
    """Raises PrivateAddress. No proxy is used, since it would look the name up again."""
    return httpx2.AsyncHTTPTransport() if allow_private else _Pinned(url)


class _Pinned(httpx2.AsyncHTTPTransport):
    """Sends every request to the URL's checked address, while Host and TLS go by the name."""

    def __init__(self, url: str) -> None:
        self._address = public_address(url)
        super().__init__()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=self._address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        pinned.headers["Accept-Encoding"] = "identity"
        response = await super().handle_async_request(pinned)
        # Nothing is unpacked, or a small answer could grow far past the cap.
        response.headers.pop("Content-Encoding", None)
        response.stream = _Capped(cast(httpx2.AsyncByteStream, response.stream))
        return response


class _Capped(httpx2.AsyncByteStream):
    """Keeps a server that any user may add from filling the worker's memory."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_ANSWER_BYTES:
                raise httpx2.ReadError(f"The answer is over {MAX_ANSWER_BYTES} bytes.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
