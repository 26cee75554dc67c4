"""Fetches a feed or a page if it has changed, and has it read within the readers' limits."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import httpx2

from agents.drivers.configs import Feed
from agents.drivers.downloads import Download
from agents.network.retry_after import seconds_to_wait
from agents.readers import bounded
from agents.tools import ToolError, Unreachable

MAX_BYTES = 10 * 2**20
TIME_LIMIT = 30

_ACCEPT = "application/atom+xml, application/rss+xml, application/feed+json, */*;q=0.8"
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class Busy(Unreachable):
    """The server wants to be asked less often."""


@dataclass(frozen=True)
class Version:
    """Tells whether the next answer is the same one."""

    conditions: dict[str, str] = field(default_factory=dict)
    digest: str = ""


@dataclass(frozen=True)
class Document:
    """A feed has `entries`. Anything else is a page, which has `text`."""

    title: str = ""
    entries: list[dict[str, Any]] | None = None
    text: str = ""
    diff: str = ""
    """From the page's earlier text."""


def fetch(
    feed: Feed, known: Version, *, earlier_text: str = "", allow_private: bool
) -> tuple[Document | None, Version]:
    """No document, if it is the known version."""
    try:
        url = httpx2.URL(feed.url)
    except httpx2.InvalidURL:
        raise ToolError("This is not a valid URL.") from None
    response, content = Download(
        url,
        TIME_LIMIT,
        MAX_BYTES,
        headers={"Accept": _ACCEPT, **known.conditions},
        credentials={name: value.get_secret_value() for name, value in feed.headers.items()},
        allow_private=allow_private,
    ).get()
    if response.status_code == 304:
        return None, known
    _require_success(response)
    given = {asked: response.headers.get(name, "") for name, asked in _CONDITIONS.items()}
    version = Version(
        {name: value for name, value in given.items() if value and value.isascii()},
        hashlib.sha256(content).hexdigest(),
    )
    if version.digest == known.digest:
        return None, version
    kind, base = response.headers.get("Content-Type", ""), without_query(str(response.url))
    reading = bounded.read("agents.readers.feeds:read", content, kind, base, earlier_text)
    if problem := reading.found.get("problem") or reading.problem:
        raise ToolError(f"The answer could not be read, because {problem}.")
    return Document(**reading.found), version


def without_query(url: str) -> str:
    """The key to a private feed is often in its query."""
    return str(httpx2.URL(url).copy_with(query=None, fragment=None))


def _require_success(response: httpx2.Response) -> None:
    if response.is_success:
        return
    status = response.status_code
    said = f"The server answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + "."
    wait = seconds_to_wait(response.headers.get("Retry-After", ""))
    raise (Busy if status == 429 else Unreachable)(said, retry_after=wait)
