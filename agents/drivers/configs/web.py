import re
from typing import ClassVar

from pydantic import (
    Field,
    field_validator,
)

from agents.drivers.configs.base import Config
from agents.drivers.configs.fields import Headers, RequestPatterns, Text, WebUrl


class HttpApi(Config):
    CREDENTIALS = ("headers",)
    DESTINATION = ("url",)
    EXEMPTIONS = ("safe_requests",)

    url: WebUrl = Field(description="The base URL. The agent can read everything under it.")
    headers: Headers = Field(
        {}, description="Sent with each request, as Name: value. Credentials belong here."
    )
    description: Text = Field(
        "", max_length=1000, description="Tells the agent what is there, and at which paths."
    )
    time_limit: int = Field(30, ge=1, le=600, description="Seconds that one request may take.")
    safe_requests: RequestPatterns = Field(
        [],
        description="Requests that need no approval, as a method and a path in which * stands for "
        "one plain segment.",
    )

    @field_validator("url")
    @classmethod
    def _check_base(cls, url: str) -> str:
        if re.search(r"[?#\s]", url) or not url.isprintable():
            raise ValueError("A base URL ends with its path. Put a key in a header.")
        return url


class Feed(Config):
    CREDENTIALS = ("headers",)
    DESTINATION = ("url",)
    LEAST_PUBLIC_INTERVAL: ClassVar[int] = 60

    url: WebUrl = Field(description="An RSS, Atom or JSON feed, or a page to watch for changes.")
    headers: Headers = Field({}, description="For a private feed, as Name: value.")
    interval: int = Field(
        600,
        ge=5,
        le=7 * 24 * 3600,
        description="Seconds between two looks: 60 or more, or 5 at a private address.",
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not url.isprintable():
            raise ValueError("The URL holds a line break or an invisible character.")
        return url
