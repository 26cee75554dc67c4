"""Fetches a chat service's file, by the same route and proxy as the other calls to that service."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import httpx2

from agents.network import tls
from agents.readers.files.attached import MAX_BYTES, TOO_LARGE
from agents.tools import ToolError, Unreachable

TIMEOUT_SECONDS = 20
DEADLINE_SECONDS = 120


@dataclass(frozen=True)
class Download:
    status: int
    media_type: str
    content: bytes = b""


def get(url: str, headers: Mapping[str, str] | None = None) -> Download:
    """It follows no redirect, which could lead a token elsewhere. Raises ToolError."""
    deadline, content = time.monotonic() + DEADLINE_SECONDS, bytearray()
    headers = {**(headers or {}), "Accept-Encoding": "identity"}
    try:
        with httpx2.stream(
            "GET", url, headers=headers, timeout=TIMEOUT_SECONDS, verify=tls.context()
        ) as response:
            status = response.status_code
            if response.is_server_error or status == 429:
                raise Unreachable(f"The download failed with HTTP {status}.")
            for chunk in response.iter_bytes() if response.is_success else ():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise ToolError(f"The download was stopped, since {TOO_LARGE}.")
                if time.monotonic() > deadline:
                    raise ToolError(f"The download took over {DEADLINE_SECONDS} s.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # Its own words could hold the URL, and so a bot's token.
        raise Unreachable(f"The download failed ({type(error).__name__}).") from None
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    return Download(status, media_type, bytes(content))
