"""What an event leaves in a session: a record for people, and a hidden turn for the model."""

from collections.abc import Iterator
from typing import Any

from django.utils import timezone

from agents.prompt import prompts
from agents.text import clip
from sessions_app import prepared
from sessions_app.conversations import chat, transcript
from sessions_app.files import files, pictures
from sessions_app.models import Message, Session, User
from sessions_app.trust import parties, record, rule
from sessions_app.trust.parties import MEMBERS
from sessions_app.workspaces import chat_accounts
from synapse_app import wire
from synapse_app.files import attachments
from synapse_app.models import Delivery
from synapse_app.reactions import collected
from synapse_app.routing import arrival, origins
from synapse_app.routing.content import content_excerpt

SOURCE = "synapse_event"
REPLAYED = "The user has replayed it: handle this one again, though newer ones may have come."
EVENTS_KEPT = 20
EXCERPT_LENGTH = 24_000


MOST_WRITINGS = 100


def write(events: list[Delivery], *, session: Session | None, profile_id: str) -> Session:
    """Add the events to the session, or to a fresh one."""
    first, fresh = events[0], session is None
    summaries = [_summary(delivery) for delivery in events]
    sources = parties.merge(*map(origins.of_turn, events))
    if session is None:
        opening = {name: summaries[0][name] for name in ("event_id", "event_type", "understood")}
        about = opening | {"session_key": first.session_key or None}
        name = first.envelope["payload"]["name"] if first.is_own else f"Synapse: {first.event_type}"
        session = Session(
            workspace=first.workspace,
            name=chat.session_name(name),
            title=first.telling_title,
            profile_id=profile_id,
            special=True,
            sources=sources,
            audience=first.audience,
            about=first.understood,
            conversation_id=first.conversation_id,
            session_metadata={"synapse": about | {"events": summaries[-EVENTS_KEPT:]}},
        )
        prepared.insert(session)
    else:
        if session.special:
            about = session.session_metadata.setdefault("synapse", {})
            about["events"] = [*about.get("events", ()), *summaries][-EVENTS_KEPT:]
        session.workspace, session.profile_id = first.workspace, profile_id
        record.has_read(session, sources)
        if first.audience != MEMBERS:
            session.audience = first.audience
        session.last_active = timezone.now()
        session.save(update_fields=["session_metadata", "profile_id", "audience", "last_active"])

    messages = []
    for delivery, summary in zip(events, summaries, strict=True):
        names = {name: summary[name] for name in ("delivery_id", "event_id", "event_type")}
        attached = attachments.offer(delivery, session=session)
        authors = _authors(delivery)
        heading = transcript.heading(
            session,
            arrival.in_words(delivery),
            *_if_replayed(delivery),
            *transcript.byline(first.workspace, authors),
            is_new=fresh,
        )
        messages += [
            Message(
                session=session,
                role=Message.Role.SYSTEM,
                kind=Message.Kind.EVENT,
                author=authors[0] if len(authors) == 1 else None,
                content=delivery.task,
                metadata={"source": SOURCE} | names,
            ),
            Message(
                session=session,
                role=Message.Role.USER,
                content=turn_of(delivery, fresh=fresh and delivery is first),
                is_display=False,
                metadata=names | {"heading": heading} | pictures.among(attached),
            ),
        ]
    prepared.insert(*messages)
    return session


def turn_of(delivery: Delivery, *, fresh: bool = False) -> str:
    attached = files.listing(attachments.of_turn(delivery))
    if left_out := delivery.files_left_out:
        attached += f"\nThe event had {left_out} more files, which navi did not keep."
    return "\n\n".join(filter(None, [_words_of(delivery, fresh=fresh), attached]))


def _words_of(delivery: Delivery, *, fresh: bool) -> str:
    task, count = delivery.task, delivery.count_followers()
    if writings := _members_writings(delivery) if count < MOST_WRITINGS else None:
        # The session that a reply goes on in has the quoted message already.
        quoted = "" if delivery.wanted_session_id else "\n".join(w.quoted for w in writings).strip()
        words = "\n".join(map(_in_words, writings))
        return prompts.owner_turn(words, task=task if delivery.rule else "", quoted=quoted)
    if count:
        return collected.turn_of(delivery, longest_event=EXCERPT_LENGTH, fresh=fresh)
    if delivery.is_own and not rule.has_outside_text(origins.known(delivery).sources):
        task = f"{task}\n{delivery.understood}".strip()
        return prompts.timed_turn(task=task, is_reminder=delivery.is_reminder)
    if delivery.is_reminder:
        return prompts.timed_turn(task=task, is_reminder=True, envelope_json=delivery.envelope_json)
    envelope_json = content_excerpt(delivery.envelope, EXCERPT_LENGTH)
    return prompts.event_turn(
        task=task, envelope_json=envelope_json, fresh=fresh or delivery.is_own
    )


def _if_replayed(delivery: Delivery) -> list[str]:
    """Else the model may take it for a duplicate, or for the conversation's latest news."""
    return [REPLAYED] if delivery.attempt > 1 else []


def _with_followers(leader: Delivery) -> Iterator[Delivery]:
    yield leader
    followers = leader.followers.select_related("target").defer("body").order_by("id")
    yield from followers.iterator(chunk_size=5)


def _members_writings(leader: Delivery) -> list[wire.Writing]:
    """Those of the event and its batch, or none unless members wrote them all."""
    writings = []
    for event in _with_followers(leader):
        writing = origins.is_members(event) and event.target.sender.origin(event.envelope).writing
        if not writing:
            return []
        writings.append(writing)
    return writings


def _authors(leader: Delivery) -> list[User]:
    """The members of a team who wrote the event and its batch from their phones."""
    workspace = leader.workspace
    if workspace.is_personal or not origins.is_members(leader):
        return []
    accounts = dict.fromkeys(writing.account for writing in _members_writings(leader))
    members = (chat_accounts.member_behind(workspace, account) for account in accounts)
    return [member.user for member in members if member]


def _in_words(writing: wire.Writing) -> str:
    edited = "(They have edited a message, which now reads:)" if writing.is_edit else ""
    attached = writing.attachment and f"(Attached: {writing.attachment}.)"
    return "\n".join(filter(None, [edited, writing.words, attached]))


def _summary(delivery: Delivery) -> dict[str, Any]:
    return {
        "delivery_id": delivery.pk,
        "event_id": clip(delivery.event_id, 500),
        "event_type": clip(delivery.event_type, 500),
        "understood": delivery.understood,
        "received_at": delivery.created_at.isoformat(),
    }
