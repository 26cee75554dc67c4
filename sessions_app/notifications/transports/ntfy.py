"""ntfy: publishes to a topic, and reads the answers to approvals from a second one."""

import asyncio
import json
import re
import time
from contextlib import suppress
from email.header import Header
from functools import partial
from typing import Any

import httpx2
from django.conf import settings
from django.db.models import QuerySet
from django.utils.encoding import iri_to_uri
from pydantic import Field, SecretStr, field_validator

from agents.drivers.configs import Config, Secret, WebUrl
from agents.text import clip, parse_json
from sessions_app.consent import buttons
from sessions_app.encryption import keyed_digest
from sessions_app.models import Channel, Level
from sessions_app.notifications import backoff, ntfy_topics
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import ChannelTransport

# ntfy turns a message of 4,096 bytes or more into an attachment.
MAX_BYTES = 4000
# Past this, ntfy cuts a message's text on its way through Firebase, but keeps its buttons.
FIREBASE_BYTES = 4000
FIREBASE_OWN_BYTES = 900  # its keys, ids and settings
SILENT = "2"
PRIORITIES = {Level.INFO.value: "3", Level.WARNING.value: "4", Level.INTERVENTION.value: "5"}
ANSWERS_PATH = "/answers"
ANSWERS_SUFFIX = "-answers"


class NtfyTopic(Config):
    CREDENTIALS = ("token",)
    DESTINATION = ("url",)

    url: WebUrl = Field(
        description="The server, such as https://ntfy.sh, where navi then makes a long, random "
        "topic. Or the URL of a topic of your own."
    )
    token: Secret = Field(SecretStr(""), description="An access token, if the server wants one.")
    answers: bool = Field(
        False,
        description="Put buttons on approvals and other questions. Whoever can read the topic can "
        "then answer them for you, so it must be long and random.",
    )

    @field_validator("url")
    @classmethod
    def _check_topic(cls, url: str) -> str:
        if re.fullmatch(r"\w+://[^\s?#/]+", url := url.rstrip("/")):
            return f"{url}/{ntfy_topics.make()}"
        if not re.fullmatch(r"\w+://[^\s?#]+/[\w-]{1,64}", url, re.ASCII):
            raise ValueError("The URL ends with the topic: up to 64 letters, digits, - and _.")
        return url

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]*", token.get_secret_value()):
            raise ValueError("A token is one word, such as tk_ and 29 more characters.")
        return token

    @property
    def server(self) -> str:
        return self.url.rpartition("/")[0]

    @property
    def is_on_own_server(self) -> bool:
        """Whoever runs navi has named its server, so anybody may use it at a private address."""
        return self.server.lower() == settings.NAVI_NTFY_URL.lower()

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def answers_url(self) -> str:
        return f"{self.server}/{self.name[: 64 - len(ANSWERS_SUFFIX)]}{ANSWERS_SUFFIX}"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token.get_secret_value()}"} if self.token else {}


class Ntfy(ChannelTransport):
    config = NtfyTopic

    def service_of(self, channel: Channel) -> str:
        """A server limits an account, or else navi's address, over all topics together."""
        topic = NtfyTopic.model_validate_json(channel.config)
        visitor = f"{topic.server.lower()} {topic.token.get_secret_value()}"
        return f"{channel.kind}:{keyed_digest('ntfy', visitor)}"

    def post(self, channel: Channel, letter: Letter) -> str:
        topic = NtfyTopic.model_validate_json(channel.config)
        text, decisions = letter.fitted(MAX_BYTES, lambda text: len(text.encode()))
        title = Header(letter.title).encode(maxlinelen=0)  # A workspace's name is in any script.
        headers = {"X-Title": title, "X-Priority": PRIORITIES[letter.level]}
        if letter.link:
            headers["X-Click"] = iri_to_uri(letter.link)
        if subject := letter.subject:
            # A later message with this id, which tells the outcome, replaces this one.
            headers["X-Sequence-ID"] = letter.page or f"{subject._meta.model_name}-{subject.pk}"
            if letter.is_update or (letter.level == Level.INFO and not letter.is_open):
                headers["X-Priority"] = SILENT
            if decisions and channel.takes_answers:
                headers["X-Actions"] = _actions(channel, letter, decisions)
            # Nobody may allow a call of which their phone shows only a part.
            if letter.approval and "X-Actions" in headers:
                size = partial(_size_in_firebase, topic.name, headers)
                text, decisions = letter.fitted(FIREBASE_BYTES, size)
                headers["X-Actions"] = _actions(channel, letter, decisions)
        _request("POST", topic.url, channel, content=text.encode(), headers=headers | topic.headers)
        return headers["X-Sequence-ID"] if "X-Actions" in headers else ""


def _actions(channel: Channel, letter: Letter, decisions: list[str]) -> str:
    public, topic = settings.NAVI_PUBLIC_URL, NtfyTopic.model_validate_json(channel.config)
    button = {"action": "http", "method": "POST", "clear": True}
    button["url"] = public + ANSWERS_PATH if public else topic.answers_url
    tokens = buttons.tokens(letter, channel, decisions)
    return json.dumps([button | {"label": label, "body": token} for label, token in tokens.items()])


def _size_in_firebase(topic: str, headers: dict[str, str], text: str) -> int:
    """At least the size of the JSON that ntfy hands to Firebase, on the way to a phone.

    That holds everything twice, for Android and for iOS, and the text's start a third time.
    """
    values = [topic, text, *headers.values()] * 2 + [topic, text[:100]]
    encoded = json.dumps(values, ensure_ascii=False)
    # Go's encoder spells each of these with six characters.
    return len(encoded.encode()) + 6 * sum(map(encoded.count, "<>&")) + FIREBASE_OWN_BYTES


def answering() -> QuerySet[Channel]:
    """The channels whose buttons are on, which takes a topic that cannot be guessed."""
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

    with backoff.within_limits(Ntfy().service_of(channel)):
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
    topic = NtfyTopic.model_validate_json(channel.config)
    allow_private = channel.home.is_admin or topic.is_on_own_server
    web.request(method, url, service="ntfy", allow_private=allow_private, **options)
