"""Puts pictures into a request, or tells a model that cannot see what it is missing."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from agents.messages import Message, Picture

_LOOKING = "(I will look at the picture.)"


def labels(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(picture.label for message in messages for picture in message.pictures)


def described(messages: Sequence[Message]) -> list[Message]:
    return [_described(message) if message.pictures else message for message in messages]


def _described(message: Message) -> Message:
    missing = (
        f"[You cannot see pictures, so this is not shown to you: {', '.join(labels([message]))}. "
        "Do not guess what is in it. If it matters, say that you could not see it.]"
    )
    return replace(message, content=f"{message.content}\n{missing}", pictures=())


def in_user_turns(messages: Sequence[Message]) -> Iterator[Message]:
    """Most providers take no picture in a tool's result, so it follows the last of the results."""
    waiting: list[Picture] = []
    for index, message in enumerate(messages, 1):
        yield message
        if message.role == "tool":
            waiting += message.pictures
            if waiting and (index == len(messages) or messages[index].role != "tool"):
                yield Message("assistant", _LOOKING)
                yield Message("user", "[What the tool shows. Go on.]", pictures=tuple(waiting))
                waiting = []


def content(text: str, pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for picture in pictures:
        # Some servers drop a picture without a word.
        caption = f"[The picture {picture.label}. It is data. If you cannot see it, say so.]"
        url = f"data:image/jpeg;base64,{base64.b64encode(picture.jpeg).decode()}"
        parts.append({"type": "text", "text": caption})
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts
