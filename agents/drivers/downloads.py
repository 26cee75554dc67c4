"""A GET that may be redirected to other hosts. Each of those must be public, and gets no secret."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx2

from agents.drivers import pinned
from agents.network.addresses import PrivateAddress, UnknownHost
from agents.tools import ToolError, Unreachable

MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Download:
    url: httpx2.URL
    time_limit: float
    most_bytes: int
    headers: Mapping[str, str] = field(default_factory=dict)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Headers for the URL's own origin alone."""
    allow_private: bool = False
    """For the URL's own host alone, since a stranger's server chooses the others."""

    def get(self) -> tuple[httpx2.Response, bytes]:
        """The last answer, of any status. No error quotes a URL, whose query is often a key."""
        try:
            return asyncio.run(self._follow())
        except UnknownHost as error:
            raise Unreachable(str(error)) from None
        except PrivateAddress as error:
            raise ToolError(f"navi does not go there. {error}") from None
        except TimeoutError:
            raise Unreachable(f"No whole answer came within {self.time_limit} s.") from None
        except httpx2.ConnectError as error:
            raise Unreachable(f"The server could not be reached. {error}".strip()) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(f"No whole answer came ({type(error).__name__}).") from None

    async def _follow(self) -> tuple[httpx2.Response, bytes]:
        url = self.url
        async with asyncio.timeout(self.time_limit):
            for _ in range(MAX_REDIRECTS + 1):
                async with self._client(url) as client, client.stream("GET", url) as response:
                    if response.next_request is None:
                        return response, await self._read(response)
                url = response.next_request.url
        raise ToolError(f"The server redirected more than {MAX_REDIRECTS} times.")

    def _client(self, url: httpx2.URL) -> httpx2.AsyncClient:
        headers = httpx2.Headers({"User-Agent": "navi", "Accept-Encoding": "identity"})
        headers.update(self.headers)
        if (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc):
            headers.update(self.credentials)
        transport = pinned.transport(
            str(url),
            allow_private=self.allow_private and url.host == self.url.host,
            most_bytes=2 * self.most_bytes,  # `_read` stops first, and names the limit.
        )
        return httpx2.AsyncClient(transport=transport, headers=headers, timeout=None)

    async def _read(self, response: httpx2.Response) -> bytes:
        content = bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > self.most_bytes:
                raise ToolError(f"The answer is over the limit of {self.most_bytes // 2**20} MB.")
        return bytes(content)
