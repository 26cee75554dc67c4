"""Sends HTTP requests that stay under one base URL, and turns the answers into text."""

import asyncio
import logging
import re
from email.message import Message
from typing import Any
from urllib.parse import unquote

import httpx2

from agents.drivers import pinned
from agents.drivers.configs import HttpApi
from agents.drivers.downloads import Download
from agents.network.addresses import PrivateAddress, UnknownHost
from agents.readers import web_pages
from agents.readers.files.attached import MAX_BYTES as MAX_FILE_BYTES
from agents.readers.files.attached import Attached
from agents.text import clip
from agents.tools import OutcomeUnknown, Result, ToolError, Unreachable

MAX_BODY_BYTES = 2_000_000
MAX_REDIRECTS = 5
CONNECT_SECONDS = 15

_TEXT_TYPES = re.compile(r"^$|^text/|json|xml|yaml|javascript|csv|urlencoded")
_SHOWN_HEADERS = ("Link", "Location", "Retry-After")

# It logs each URL, and a query may hold private words.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Redirected(ToolError):
    """To an address that is not under the base."""

    def __init__(self, api: HttpApi, url: httpx2.URL) -> None:
        super().__init__(f"The server redirects to an address that is not under {api.url}.")
        self.url = url


def locate(api: HttpApi, path: str, query: dict[str, Any] | None = None) -> httpx2.URL:
    """The URL of a path under the base. A whole URL will do, if it is under the base too."""
    base, path = httpx2.URL(api.url), path.strip()
    try:
        url = httpx2.URL(path)
        if not url.is_absolute_url:
            # Links on a page give the path from the root, with the base's own part in it.
            from_root = path.startswith("/") and _is_under(base, base.join(path))
            joined = f"{api.url.rstrip('/')}/{path.lstrip('/')}" if path else api.url
            url = base.join(path) if from_root else httpx2.URL(joined)
        url = url.copy_merge_params(query) if query else url
    except (httpx2.InvalidURL, ValueError):
        raise ToolError("This is not a valid path.") from None
    if not _is_under(base, url):
        raise ToolError(f"This connection reaches only what is under {api.url}.")
    return url


def request(
    api: HttpApi,
    method: str,
    url: httpx2.URL,
    *,
    body: str = "",
    content_type: str = "",
    allow_private: bool,
) -> Result:
    """An answer of any status is a result. Only a GET follows redirects."""
    headers = httpx2.Headers({"User-Agent": "navi"})
    headers.update({"Content-Type": content_type} if body else {})
    headers.update({name: value.get_secret_value() for name, value in api.headers.items()})
    try:
        transport = pinned.transport(api.url, allow_private=allow_private)
        timeout = httpx2.Timeout(None, connect=min(CONNECT_SECONDS, api.time_limit / 2))
        client = httpx2.AsyncClient(transport=transport, headers=headers, timeout=timeout)
        response, content = asyncio.run(_exchange(api, client, method, url, body.encode()))
    except (UnknownHost, httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise Unreachable(f"The server could not be reached. {error}".strip()) from None
    except PrivateAddress as error:
        raise ToolError(f"{error} Only admins can reach one.") from None
    except (TimeoutError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = clip(api.redact(str(error)), 300) or f"None came within {api.time_limit} s."
        failure = ToolError if method == "GET" else OutcomeUnknown
        raise failure(f"The request got no whole answer. {cause}") from None
    text = api.redact(_report(api, response, content))
    # A proxy gave up on the server behind it, which may have acted.
    if method != "GET" and response.status_code in (502, 504):
        raise OutcomeUnknown(text)
    return Result(text, is_error=response.is_error)


def download(api: HttpApi, asked: httpx2.URL, redirect: Redirected) -> Attached:
    """What another host serves in the API's place, as a forge has its logs served."""
    url = redirect.url
    if url.netloc == asked.netloc:
        raise redirect
    # Through an open redirect, the model would choose who hears its words.
    request = unquote(unquote(asked.raw_path.decode())).lower()
    if url.host in request or url.raw_host.decode() in request:
        raise ToolError("The server redirects to a host that the request named. Not followed.")
    response, content = Download(url, api.time_limit, MAX_FILE_BYTES).get()
    if not response.is_success:
        raise ToolError(f"The server redirects to another, which answered {response.status_code}.")
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    name = headers.get_filename() or url.path.rstrip("/").rpartition("/")[2]
    content = api.redact(content.decode("latin-1")).encode("latin-1")
    return Attached(api.redact(name), content, response.charset_encoding or "")


async def _exchange(
    api: HttpApi, client: httpx2.AsyncClient, method: str, url: httpx2.URL, body: bytes
) -> tuple[httpx2.Response, bytes]:
    async with asyncio.timeout(api.time_limit), client:
        for _ in range(MAX_REDIRECTS + 1):
            async with client.stream(method, url, content=body or None) as response:
                if method != "GET" or response.next_request is None:
                    return response, await _read(response)
            url = response.next_request.url
            if not _is_under(httpx2.URL(api.url), url):
                raise Redirected(api, url)
    raise ToolError(f"The server redirected more than {MAX_REDIRECTS} times.")


async def _read(response: httpx2.Response) -> bytes:
    """The body, or one byte more than the limit."""
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            break
    return bytes(content[: MAX_BODY_BYTES + 1])


def _is_under(base: httpx2.URL, url: httpx2.URL) -> bool:
    if (url.scheme, url.netloc, url.userinfo) != (base.scheme, base.netloc, b""):
        return False
    # Some servers decode a path twice, or read a backslash as a slash and "..;" as "..".
    climbs = re.search(r"(^|[/\\])\.\.($|[/\\;\s\x00])", unquote(url.path))
    return not climbs and f"{url.path}/".startswith(f"{base.path.rstrip('/')}/")


def _report(api: HttpApi, response: httpx2.Response, content: bytes) -> str:
    lines = [f"HTTP {response.status_code} {response.reason_phrase}".strip()]
    lines += [f"{n}: {response.headers[n]}" for n in _SHOWN_HEADERS if n in response.headers]
    if len(content) > MAX_BODY_BYTES:
        lines.append(f"[Only the first {MAX_BODY_BYTES:,} bytes were read.]")
    return "\n".join([*lines, "", _as_text(response, content[:MAX_BODY_BYTES])]).strip()


def _as_text(response: httpx2.Response, content: bytes) -> str:
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if "html" in kind:
        return web_pages.as_text(content, response.charset_encoding)
    if content and not _TEXT_TYPES.search(kind):
        return f"[{kind} content, not shown]"
    return content.decode(response.encoding or "utf-8", errors="replace")
