"""ntfy: publishes to a topic, and reads the answers to approvals from a second one."""

import asyncio
import json
import re
import time
from contextlib import suppress
from email.header import Header
from typing import Any

import httpx2
from django.conf import settings
from django.db.models import QuerySet
from django.utils.encoding import iri_to_uri
from pydantic import Field, SecretStr, field_validator

from agents.drivers.configs import Config, Secret, WebUrl
from agents.text import clip, parse_json
from sessions_app.consent import buttons
from sessions_app.models import Channel, Level
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import ChannelTransport

# ntfy turns a message of 4,096 bytes or more into an attachment.
MAX_BYTES = 4000
PRIORITIES = {Level.INFO.value: "3", Level.WARNING.value: "4", Level.INTERVENTION.value: "5"}
ANSWERS_PATH = "/answers"
ANSWERS_SUFFIX = "-answers"


class NtfyTopic(Config):
    CREDENTIALS = ("token",)
    DESTINATION = ("url",)

    url: WebUrl = Field(description="The topic's URL, such as https://ntfy.sh/a-long-secret-name.")
    token: Secret = Field(SecretStr(""), description="An access token, if the server wants one.")
    answers: bool = Field(
        False,
        description="Put Allow once and Deny on approvals. Whoever can read the topic can then "
        "answer them for you.",
    )

    @field_validator("url")
    @classmethod
    def _check_topic(cls, url: str) -> str:
        if not re.fullmatch(r"\w+://[^\s?#]+/[\w-]{1,64}", url := url.rstrip("/"), re.ASCII):
            raise ValueError("The URL ends with the topic: up to 64 letters, digits, - and _.")
        return url

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]*", token.get_secret_value()):
            raise ValueError("A token is one word, such as tk_ and 29 more characters.")
        return token

    @property
    def answers_url(self) -> str:
        server, _, topic = self.url.rpartition("/")
        return f"{server}/{topic[: 64 - len(ANSWERS_SUFFIX)]}{ANSWERS_SUFFIX}"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token.get_secret_value()}"} if self.token else {}


class Ntfy(ChannelTransport):
    config = NtfyTopic

    def post(self, channel: Channel, letter: Letter) -> str:
        topic = NtfyTopic.model_validate_json(channel.config)
        text, decisions = letter.fitted(MAX_BYTES, lambda text: len(text.encode()))
        title = Header(letter.title).encode(maxlinelen=0)  # A workspace's name is in any script.
        headers = topic.headers | {"X-Title": title, "X-Priority": PRIORITIES[letter.level]}
        if letter.link:
            headers["X-Click"] = iri_to_uri(letter.link)
        if topic.answers and letter.approval and decisions:
            public = settings.NAVI_PUBLIC_URL
            button = {"action": "http", "method": "POST", "clear": True}
            button["url"] = public + ANSWERS_PATH if public else topic.answers_url
            tokens = {
                buttons.LABELS[d]: buttons.token(letter.approval, channel, d) for d in decisions
            }
            actions = [button | {"label": label, "body": token} for label, token in tokens.items()]
            headers["X-Actions"] = json.dumps(actions)
        _request("POST", topic.url, channel, content=text.encode(), headers=headers)
        return ""


def answering() -> QuerySet[Channel]:
    """The channels whose owners have switched the buttons on."""
    return Channel.objects.filter(kind=Channel.Kind.NTFY, takes_answers=True)


def next_answers(channel: Channel, *, after: str, wait: float) -> list[tuple[str, str]]:
    """The ids and texts of the next messages on the topic of answers. Raises SendError."""
    topic, found = NtfyTopic.model_validate_json(channel.config), list[tuple[str, str]]()

    async def read(answer: httpx2.Response) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait) as patience:
                async for line in answer.aiter_lines():
                    with suppress(ValueError, KeyError, TypeError):
                        entry = parse_json(line)
                        found.append((clip(entry["id"], 50), str(entry["message"])))
                        patience.reschedule(min(patience.when() or 0, time.monotonic() + 0.1))

    _request(
        "GET",
        f"{topic.answers_url}/json",
        channel,
        read=read,
        deadline=wait + web.DEADLINE_SECONDS,
        params={"since": after or "all"},
        headers=topic.headers,
    )
    return found


def _request(method: str, url: str, channel: Channel, **options: Any) -> None:
    web.request(method, url, service="ntfy", allow_private=channel.user.is_admin, **options)
