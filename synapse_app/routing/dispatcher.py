"""The one model call that picks a profile and a conversation for an event."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents import llm, prompts
from agents.excerpt import excerpt
from agents.messages import Message
from agents.profiles.profile import DISPATCHER
from agents.text import clip, storable_json
from sessions_app.conversations import conversations
from sessions_app.models import User
from sessions_app.providers import catalogue
from sessions_app.queue.leases import free_connection
from synapse_app.models import Delivery, Reason, UserSettings
from synapse_app.routing.decision import MAX_TASK_LENGTH, Decision

EXCERPT_LENGTH = 8000
RECENT_KEYS = 20
LONGEST_SHOWN_KEY = 200

_REASONING = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL | re.IGNORECASE)
_MOST_CANDIDATES = 50


def model() -> llm.Model | None:
    return catalogue.model_for(catalogue.profiles()[DISPATCHER])


def recent_keys(user: User) -> list[str]:
    latest = user.sessions.filter(special=True).order_by("-last_active")[: RECENT_KEYS * 3]
    keys = latest.values_list("conversation__key", flat=True)
    return list(dict.fromkeys(k for k in keys if k and len(k) <= LONGEST_SHOWN_KEY))[:RECENT_KEYS]


def prompt(delivery: Delivery, settings: UserSettings, keys: Sequence[str]) -> list[Message]:
    """`settings` need not be saved, which lets a backtest try a draft."""
    profiles = "\n".join(profile.line for profile in catalogue.reachable(delivery.user))
    stable = {
        "Profiles": profiles,
        "Dispatcher instructions": settings.dispatcher_instructions.strip() or "None.",
        "Reaction instructions": settings.instructions.strip() or "None.",
    }
    # Keys derive from event text, so they are quoted like it.
    natural_key = clip(delivery.natural_key, LONGEST_SHOWN_KEY) or None
    varying = {
        "Recent conversation keys": json.dumps(keys, ensure_ascii=False),
        "Sender's conversation key": json.dumps(natural_key, ensure_ascii=False),
        "Event": prompts.framed_event(excerpt(delivery.envelope, EXCERPT_LENGTH)),
    }
    opening = catalogue.profiles()[DISPATCHER].prompt.strip()
    return [Message("system", f"{opening}\n\n{_join(stable)}"), Message("user", _join(varying))]


def ask(chosen: llm.Model, messages: Sequence[Message]) -> Decision:
    """Raises ModelError."""
    free_connection()
    temperature = catalogue.profiles()[DISPATCHER].temperature
    reply = llm.complete(chosen, messages, temperature=temperature, timeout=chosen.timeout)
    return replace(parse(reply.content), usage=reply.usage)


def parse(text: str) -> Decision:
    answer = _find_answer(text) or {}
    understood = clip(_text(answer.get("understood")), 2000)
    if _text(answer.get("skip")).lower() == "true":
        return Decision("skip", Reason.DISPATCHER_SKIP, understood=understood)
    task = answer.get("task")
    if not isinstance(task, str) or not task.strip():
        detail = f"It answered: {clip(text.strip(), 2000)}" if text.strip() else "It said nothing."
        return Decision("skip", Reason.DISPATCHER_UNPARSEABLE, detail)
    key = conversations.fold(_text(answer.get("session_key")))
    return Decision(
        "react",
        understood=understood,
        task=clip(task.strip(), MAX_TASK_LENGTH),
        profile_id=clip(_text(answer.get("profile_id")).lower(), 100),
        # Quoted by mistake, these would gather unrelated events in one conversation.
        session_key="" if key in ("null", "none", "false") else key,
    )


def _find_answer(text: str) -> dict[str, Any] | None:
    """The first JSON object that looks like an answer, in a fence or after reasoning too."""
    text = text.strip()
    if not text.startswith(("{", "```")):
        text = _REASONING.sub("", text)
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    for _, brace in zip(range(_MOST_CANDIDATES), re.finditer(r"\{", text), strict=False):
        try:
            found = storable_json(decoder.raw_decode(text, brace.start())[0])
        except (ValueError, RecursionError):
            continue
        if "task" in found or "skip" in found:
            return dict(found)
    return None


def _text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | bool) else ""


def _join(sections: dict[str, str]) -> str:
    return "\n\n".join(f"[{title}]\n{body}" for title, body in sections.items())
