"""An httpx transport for URLs that any user may supply."""

from collections.abc import AsyncIterator
from typing import cast

import httpx2

from agents.network.addresses import public_address

MAX_ANSWER_BYTES = 10_000_000


def transport(
    url: str, *, allow_private: bool, most_bytes: int = MAX_ANSWER_BYTES
) -> httpx2.AsyncHTTPTransport:
    """Raises PrivateAddress. No proxy is used, since it would look the name up again."""
    return httpx2.AsyncHTTPTransport() if allow_private else _Pinned(url, most_bytes)


class AnyHost(httpx2.AsyncBaseTransport):
    """For the requests to one host that a server has named. It is checked as the first is sent."""

    def __init__(self, *, allow_private: bool) -> None:
        self.has_sent = False
        """A request may have reached the host."""
        self._allow_private = allow_private
        self._transport: httpx2.AsyncHTTPTransport | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._transport is None:
            self._transport = transport(str(request.url), allow_private=self._allow_private)
        self.has_sent = True
        try:
            return await self._transport.handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            self.has_sent = False
            raise

    async def aclose(self) -> None:
        if self._transport:
            await self._transport.aclose()


class _Pinned(httpx2.AsyncHTTPTransport):
    """Sends every request to the URL's checked address, while Host and TLS go by the name."""

    def __init__(self, url: str, most_bytes: int) -> None:
        self._address, self._most_bytes = public_address(url), most_bytes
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
        response.stream = _Capped(cast(httpx2.AsyncByteStream, response.stream), self._most_bytes)
        return response


class _Capped(httpx2.AsyncByteStream):
    """Keeps a server that any user may add from filling the worker's memory."""

    def __init__(self, stream: httpx2.AsyncByteStream, most_bytes: int) -> None:
        self._stream, self._most_bytes = stream, most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._most_bytes:
                raise httpx2.ReadError(f"The answer is over {self._most_bytes} bytes.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
