"""Keeps a conversation for its sender, so that no other event talks its way into it.

A chat's conversation is kept for that chat. One whose key a rule gave is not the dispatcher's
to give, except to the sender whose own key that is.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from django.utils import timezone

from agents.text import clip
from sessions_app.conversations import conversations
from sessions_app.models import Conversation
from sessions_app.trust import parties
from sessions_app.trust.parties import UNKNOWN
from sessions_app.trust.rule import Rule
from synapse_app.models import Delivery
from synapse_app.routing import keys
from synapse_app.routing.decision import Decision

RULES = "rules"
"""The keeper of a conversation that only rules and timers may add to."""
REFUSED = "The dispatcher's key “{key}” was not used, since it is another sender's or a rule's."


@contextmanager
def enter(event: Delivery, decision: Decision) -> Iterator[tuple[Decision, Conversation | None]]:
    """Holds the conversation that the event goes to, and gives the decision with its key.

    In place of a key that is kept for another, it gets its sender's own, or else none.
    """
    wanted, own = decision.session_key, keys.own_key(event)
    for key in dict.fromkeys([wanted, own, ""]):
        with conversations.enter(workspace_id=event.workspace_id, key=key) as conversation:
            if conversation is None or _admits(conversation, event, decision):
                changed = replace(without_its_key(decision), session_key=key)
                yield decision if key == wanted else changed, conversation
                return


def without_its_key(decision: Decision) -> Decision:
    """The receipt then says that the key was refused."""
    refused = REFUSED.format(key=clip(decision.session_key, 200))
    return replace(decision, session_key="", withheld=f"{decision.withheld}\n{refused}".strip())


def is_open_to(conversation: Conversation, event: Delivery) -> bool:
    """May the dispatcher put this event there?"""
    if keys.is_another_chats(conversation.key, event):
        return False
    return conversation.kept_for in ("", _keeper(event)) or _is_its_chat(conversation, event)


def _admits(conversation: Conversation, event: Delivery, decision: Decision) -> bool:
    if decision.key_is_dispatchers:
        return _admit_for_dispatcher(conversation, event, decision)
    if decision.rule and not (event.wanted_session_id or event.is_follow_up):
        is_senders = keys.is_chat(event) or conversation.key == keys.own_key(event)
        is_alone = is_senders and conversation.kept_for in ("", _keeper(event))
        _keep(conversation, event, _keeper(event) if is_alone else RULES)
    return True


def _admit_for_dispatcher(conversation: Conversation, event: Delivery, decision: Decision) -> bool:
    session = partial(
        conversations.session_to_continue, conversation, window=event.workspace.synapse.window
    )
    # Once nothing is left to join, the key is free. Else a deleted rule would keep it for ever.
    unfinished = conversation.deliveries.filter(ended_at=None)
    if conversation.kept_for == RULES and not (session() or unfinished.exists()):
        conversation.kept_for = ""
        conversation.save(update_fields=["kept_for"])
    if not is_open_to(conversation, event):
        return False
    if keys.is_chat(event) and conversation.kept_for != RULES:
        is_unclaimed = not (conversation.kept_for or _is_its_chat(conversation, event))
        if is_unclaimed and (going_on := session()):
            # A chat may speak up in another sender's conversation, but does not take it over.
            return Rule(event.workspace_id).may_hear(event.audience, going_on.sources)
        _keep(conversation, event, _keeper(event))
    if conversation.sources in ([], [UNKNOWN]):
        conversation.sources = parties.merge(event.sources, decision.sources)
        conversation.save(update_fields=["sources"])
    return True


def _keep(conversation: Conversation, event: Delivery, keeper: str) -> None:
    """What others have talked their way into before now is left behind."""
    if conversation.kept_for == keeper:
        return
    was_its_chats = conversation.kept_for == conversation.key
    others = conversation.deliveries.filter(rule="", wanted_session=None).exclude(
        target=event.target_id, natural_key=event.natural_key
    )
    if conversation.current_session_id and not was_its_chats and others.exists():
        conversation.kept_since, conversation.current_session = timezone.now(), None
    conversation.kept_for = keeper
    conversation.save(update_fields=["kept_for", "kept_since", "current_session"])


def _keeper(event: Delivery) -> str:
    """A chat is the same through every target. Other senders choose their keys freely."""
    own = keys.own_key(event)
    return own if keys.is_chat(event) else f"{event.target_id}:{own}"


def _is_its_chat(conversation: Conversation, event: Delivery) -> bool:
    return keys.is_chat(event) and conversation.key == keys.own_key(event)
