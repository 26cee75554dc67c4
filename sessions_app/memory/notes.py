"""Writing, accepting and undoing notes. One from outside reaches no prompt until it is accepted."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.text import storable
from sessions_app import locks, prepared
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Level, Session, User, Workspace
from sessions_app.models.notes import Note
from sessions_app.notifications import inbox
from sessions_app.workspaces import audit

MAX_LENGTH = 500
MAX_NOTES = 50
MAX_TOTAL_LENGTH = 8000
MAX_AWAITING = 20
UNDO_FOR = timedelta(days=30)


def of(workspace: Workspace | int) -> QuerySet[Note]:
    return Note.objects.filter(workspace=workspace, deleted_at=None)


def recently_deleted(workspace: Workspace) -> QuerySet[Note]:
    return workspace.notes.filter(deleted_at__gt=timezone.now() - UNDO_FOR).order_by("-deleted_at")


def as_lines(workspace: Workspace) -> list[str]:
    """The accepted ones, for a model."""
    return [f"({pk}) {text}" for pk, text in _accepted(workspace.pk)]


@prepared.query
def _accepted(workspace_id: int) -> QuerySet[Note, tuple[int, str]]:
    return of(workspace_id).filter(accepted=True).values_list("pk", "text")


def add(
    *,
    workspace: Workspace,
    text: str,
    origin: str = Note.Origin.OWNER,
    session: Session | None = None,
    replaces: Note | None = None,
    by: User | None = None,
) -> Note:
    """With a `session`, the agent wrote it there. The same words are never kept twice."""
    text, accepted = _clean(text), origin == Note.Origin.OWNER
    with locks.named(workspace.pk, "notes"):
        if twin := of(workspace).filter(text=text).first():
            return update(note=twin, accepted=True, by=by) if accepted else twin
        note = Note(
            workspace=workspace, text=text, origin=origin, accepted=accepted, replaces=replaces
        )
        note.session, note.by_agent = session, session is not None
        note.accepted_by = by if accepted else None
        _save(note)
        _record(note, "note.created", accepted=accepted)
        if not accepted:
            inbox.tell_once(
                workspace_id=workspace.pk,
                topic="notes",
                message="The agent has written a note, which counts only once you accept it.",
                link="/app/settings/notes",
                level=Level.INFO,
            )
    return note


def update(
    *, note: Note, text: str | None = None, accepted: bool | None = None, by: User | None = None
) -> Note:
    with locks.named(note.workspace_id, "notes"):
        note = _current(note, of(note.workspace))
        before = audit.values_of(note, ["text", "accepted"])
        if text is not None and (text := _clean(text)) != note.text:
            note.previous_text, note.text = note.text, text
        if accepted is not None:
            note.accepted, note.accepted_by = accepted, by if accepted else None
        if note.accepted and note.replaces_id:
            of(note.workspace).filter(pk=note.replaces_id).update(deleted_at=timezone.now())
            note.replaces = None
        _save(note)
        if fields := audit.differing(note, before):
            is_accepted = "accepted" in fields and note.accepted
            _record(note, "note.accepted" if is_accepted else "note.changed", fields=fields)
    return note


@transaction.atomic
def delete(*, note: Note) -> None:
    if of(note.workspace).filter(pk=note.pk).update(deleted_at=timezone.now()):
        _record(note, "note.deleted")
    _settle(note.workspace)


def undo(*, note: Note) -> Note:
    """Bring back a deleted note, or else its text from before the last edit."""
    with locks.named(note.workspace_id, "notes"):
        note = _current(note, note.workspace.notes.all())
        if note.deleted_at:
            note.deleted_at = None
        elif note.previous_text:
            note.text, note.previous_text = note.previous_text, ""
        else:
            raise Conflict("There is nothing to undo.", code="nothing_to_undo")
        _save(note)
        _record(note, "note.restored")
    return note


def _record(note: Note, action: str, **details: Any) -> None:
    audit.record(note.workspace_id, action, f"note {note.pk}", **details)


def _current(note: Note, among: QuerySet[Note]) -> Note:
    if found := among.filter(pk=note.pk).first():
        return found
    raise Conflict("The note has been deleted.", code="deleted")


def _clean(text: str) -> str:
    text = " ".join(storable(text).removeprefix("\ufeff").split())
    if not 0 < len(text) <= MAX_LENGTH:
        raise Refusal(f"A note has 1 to {MAX_LENGTH} characters.", field="text")
    return text


def _save(note: Note) -> None:
    """Those that await acceptance have a limit of their own, so that they crowd out no other."""
    alike = of(note.workspace).filter(accepted=note.accepted).exclude(pk=note.pk)
    lengths = [len(text) for text in [note.text, *alike.values_list("text", flat=True)]]
    if not note.accepted and len(lengths) > MAX_AWAITING:
        raise Refusal(f"{MAX_AWAITING} notes await acceptance already.", code="too_many_notes")
    if note.accepted and (len(lengths) > MAX_NOTES or sum(lengths) > MAX_TOTAL_LENGTH):
        raise Refusal(
            f"There can be at most {MAX_NOTES} notes, with {MAX_TOTAL_LENGTH:,} characters in "
            "all. Delete or shorten one first.",
            code="too_many_notes",
        )
    note.save()
    _settle(note.workspace)


def _settle(workspace: Workspace) -> None:
    if not of(workspace).filter(accepted=False).exists():
        inbox.settle(workspace_id=workspace.pk, topic="notes")
