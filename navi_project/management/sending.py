"""Plays a target's sender against a running server, and follows what becomes of the event."""

import time
import uuid
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from django.conf import settings
from django.db.models import Q

from agents.text import clip
from navi_project.server import own_server
from sessions_app.conversations import transcript
from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app import wire
from synapse_app.models import Delivery, Reason, Status, Target

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Ack:
    event_ids: list[str]
    """Empty if the body was a sender's handshake."""
    duplicate: bool


def find_target(name: str, *, workspace: Workspace | None) -> Target:
    """By its id, or by its name in any letter case if none has that very spelling."""
    name = name.strip()
    known = Target.objects.filter(Q(workspace=workspace) if workspace else Q(), deleted_at=None)
    wanted = Q(token_ref=name)
    with suppress(ValueError):
        wanted |= Q(pk=uuid.UUID(name))
    found = list(known.filter(wanted)) or list(known.filter(token_ref__iexact=name))
    if not found:
        raise Refusal(f"There is no target “{name}”. `add_target` makes one.")
    if len(found) > 1:
        choices = ", ".join(f"{target.pk} ({target.workspace})" for target in found)
        raise Refusal(
            f"Several targets have that name. Give --user, --workspace or an id: {choices}."
        )
    if not found[0].is_active:
        raise Refusal(f"The target “{found[0]}” is switched off.")
    return found[0]


def post(*, target: Target, body: bytes, server: str) -> Ack:
    if len(body) > settings.NAVI_MAX_BODY_BYTES:
        raise Refusal(f"The body is over the limit of {settings.NAVI_MAX_BODY_BYTES:,} bytes.")
    headers = target.sender.sign(body, target.secret, target.options)
    try:
        events = target.sender.parse(wire.Request(headers, body), target.options)
    except wire.Malformed as error:
        raise Refusal(str(error)) from error
    try:
        with own_server.client() as client:
            response = client.post(server + target.path, content=body, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Refusal(
            f"No answer from {server}: {error}. Start `serve`, or give its address with --url."
        ) from error
    if response.status_code == httpx2.codes.UNAUTHORIZED:
        raise Refusal(f"{server} refused the signature. Does it use this database?")
    if response.is_success and isinstance(events, wire.Handshake):
        return Ack([], duplicate=False)
    if response.is_success and isinstance(events, list):
        with suppress(ValueError, LookupError, TypeError):
            return Ack([event.event_id for event in events], response.json()["duplicate"])
    raise Refusal(f"No ack from {server}, but {response.status_code}: {clip(response.text, 200)!r}")


def is_settled(delivery: Delivery) -> bool:
    """Has it ended, or come to where only its owner can move it on?"""
    return delivery.can_replay or delivery.reason == Reason.APPROVAL


def follow(*, target: Target, event_id: str, deadline: float) -> Delivery | None:
    """The delivery once it has settled, or at the monotonic deadline. None if it was pruned."""
    # The hub's duplicate may first have come through another of the user's hub targets.
    scope = Q(target__scheme=target.scheme) if target.is_hub else Q(target=target)
    rows = Delivery.objects.defer(*Delivery.BULKY).filter(
        scope, workspace=target.workspace, event_id_digest=Delivery.digest_of(event_id)
    )
    while (delivery := rows.last()) and not is_settled(delivery) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return delivery


def receipt(delivery: Delivery, *, server: str) -> dict[str, str]:
    """The lines of its receipt that have something to say."""
    run = delivery.run if delivery.status == Status.FINISHED else None
    lines = {
        "Status": delivery.status,
        "Reason": delivery.reason and f"{delivery.reason} ({delivery.get_reason_display()})",
        "Detail": delivery.detail,
        "Rule": delivery.rule,
        "Understood": delivery.understood,
        "Profile": delivery.profile_id,
        "Conversation": delivery.session_key,
        "Answer": transcript.last_answer(run) if run else "",
        "Receipt": server + delivery.get_absolute_url(),
    }
    return {label: text for label, text in lines.items() if text}
