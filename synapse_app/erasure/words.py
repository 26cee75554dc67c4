"""Tells by its words whether a text quotes what is being erased.

Most copies are found by where they came from. This is for the rest: where navi has no record of
what a model was shown, and where all that it was shown is too much to erase.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from agents.encoded import unescaped
from agents.folding import fold
from sessions_app.models import Message, Workspace
from sessions_app.providers import catalogue
from synapse_app.models import Delivery, Doc

EARLIER_TEXTS_READ = 200

# Thai, Chinese and Japanese put no spaces between their words, so each pair of characters is one.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(f"[^\\W_{_UNSPACED}]{{3,60}}")
_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")


def text_of(*values: Any) -> str:
    """The values of fields, with those inside JSON and without its names."""
    return "\n".join(_leaves(values))


def of(*values: Any) -> set[str]:
    text = fold(unescaped(text_of(*values)))
    # A short number is a year, a port or a count, and says nothing of whose it is.
    words = {word for word in _WORD.findall(text) if len(word) > 4 or not word.isdigit()}
    return words if text.isascii() else words.union(_PAIR.findall(text))


def usual(workspace: Workspace, *, before: datetime) -> set[str]:
    """The words that this workspace's models had or used already."""
    replies = Message.objects.filter(
        session__workspace=workspace, role=Message.Role.ASSISTANT, created_at__lt=before
    )
    receipts = Delivery.objects.of(workspace).filter(routed_at__lt=before)
    versions = workspace.instruction_versions.filter(created_at__lt=before)
    return of(
        [profile.prompt for profile in catalogue.profiles().values()],
        [versions.filter(doc=doc).values_list("content").first() for doc in Doc],
        [*replies.order_by("-id").values_list("content")[:EARLIER_TEXTS_READ]],
        [*receipts.order_by("-id").values_list("understood", "task")[:EARLIER_TEXTS_READ]],
    )


def _leaves(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict(inner):
                waiting += reversed(inner.values())
            case list(inner) | tuple(inner):
                waiting += reversed(inner)
            case None | bool() | "":
                pass
            case leaf:
                yield str(leaf)
