"""What a user does with their sessions."""

from collections.abc import Sequence
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from agents.profiles.profile import ASSISTANT
from agents.readers.files.attached import Attached, plain_name
from agents.text import clip, storable, unix_newlines
from sessions_app.accounts import scopes
from sessions_app.conversations import conversations, transcript
from sessions_app.errors import Conflict, Refusal
from sessions_app.files import files, pictures, storage, uploads
from sessions_app.live import stream
from sessions_app.models import Message, Run, Session, User, Workspace
from sessions_app.providers import catalogue
from sessions_app.runs import lifecycle
from sessions_app.trust import record
from sessions_app.trust.parties import UPLOADS
from sessions_app.workspaces import audit

MAX_MESSAGE_LENGTH = 100_000


def create(*, workspace: Workspace, profile_id: str = "", name: str = "") -> Session:
    profile = catalogue.require(workspace, profile_id or ASSISTANT)
    session = Session.objects.create(
        workspace=workspace, profile_id=profile.id, name=session_name(name)
    )
    stream.changed(workspace.pk, "sessions")
    return session


def rename(*, session: Session, name: str) -> None:
    _update(session, name=session_name(name))


def set_profile(*, session: Session, profile_id: str) -> None:
    _update(session, profile_id=catalogue.require(session.workspace, profile_id).id)


def send(
    *,
    session: Session,
    content: str = "",
    attached: Sequence[UploadedFile] = (),
    by: User | None = None,
) -> Message:
    """Add the user's turn, and start the run that answers it."""
    content = unix_newlines(storable(content)).strip()
    if not (content or attached) or len(content) > MAX_MESSAGE_LENGTH:
        raise Refusal(f"A message has 1 to {MAX_MESSAGE_LENGTH:,} characters.", field="content")
    catalogue.require(session.workspace, session.profile_id)
    stored = uploads.put_away(attached)
    try:
        return _add_turn(session, content, stored, by)
    except Refusal:
        for each in stored:
            storage.let_go(each.path)
        raise


def _add_turn(session: Session, content: str, stored: list[Attached], by: User | None) -> Message:
    with conversations.lock(session):
        if conversations.active_run(session):
            raise Conflict("The agent is still at work in this session.", code="run_active")
        name = session.name or session_name(clip(content or plain_name(stored[0].name), 60))
        if not Session.objects.filter(pk=session.pk).update(name=name, last_active=timezone.now()):
            raise Conflict("The session has been deleted.", code="deleted")
        session.name = name
        record.has_read(session, scopes.sources_of_request())
        byline = transcript.byline(session.workspace, [by])
        message = session.messages.create(
            role=Message.Role.USER,
            content=content,
            author=by,
            metadata={"heading": transcript.heading(session, *byline)} | _attach(stored, session),
            to_index=True,
        )
        # It goes on under the last event's instructions, and with what the agent has read.
        last = Run.objects.filter(session=session).order_by("id").last() or Run()
        lifecycle.start(
            session=session, instructions=last.instructions, versions_read=last.versions_read
        )
    return message


def _attach(stored: list[Attached], session: Session) -> dict[str, Any]:
    """What a message's metadata says of its files."""
    if not stored:
        return {}
    record.has_read(session, [UPLOADS])
    added = [files.add(each, session=session, sources=[UPLOADS]) for each in stored]
    listed = {"files": [*map(files.in_short, added)], "file_listing": files.listing(added)}
    return listed | pictures.among(added)


def delete(*, session: Session) -> None:
    with conversations.lock(session):
        lifecycle.stop(session=session, reason=Run.Reason.SESSION_DELETED)
        stream.sync(session)
        audit.record(session.workspace_id, "session.deleted", f"session {session.pk}")
        session.delete()


def session_name(text: str) -> str:
    return clip(" ".join(storable(text).split()), Session.NAME_LENGTH)


def _update(session: Session, **fields: str) -> None:
    # Never save(): that would write back stale metadata over what a worker has added.
    Session.objects.filter(pk=session.pk).update(**fields)
    for name, value in fields.items():
        setattr(session, name, value)
    stream.sync(session)
