"""The `session_sync` frames: what the database says just now."""

from itertools import takewhile

from sessions_app.consent import approvals
from sessions_app.conversations import conversations
from sessions_app.live.stream import Frame
from sessions_app.models import Membership, Run, Session
from sessions_app.notifications import inbox

LATEST_MESSAGES = 200


def of_member(membership: Membership) -> Frame:
    return {
        "type": "session_sync",
        "unread": inbox.unread_count(membership),
        "approvals": approvals.pending_count(membership.workspace_id),
    }


def of_session(session: Session) -> Frame:
    shown = session.messages.filter(is_display=True).order_by("-id")
    fields = ("id", "role", "content", "is_display", "metadata")
    # Under the lock, a reply is either the draft or a message, and never both or neither.
    with conversations.lock(session):
        latest = list(shown.values(*fields)[: LATEST_MESSAGES + 1])
        run = Run.objects.filter(session=session).order_by("id").last()
    return {
        "type": "session_sync",
        "session_id": str(session.pk),
        "name": session.name,
        "profile_id": session.profile_id,
        "messages": latest[:LATEST_MESSAGES][::-1],
        "has_earlier": len(latest) > LATEST_MESSAGES,
        "run": run and _describe(run),
    }


def rewound(snapshot: Frame, *, run_id: int) -> Frame:
    """The snapshot as it was when this run started, for a client that is about to watch it all."""
    before = takewhile(lambda m: m["metadata"].get("run_id", 0) < run_id, snapshot["messages"])
    return snapshot | {"messages": list(before), "run": _describe(Run(pk=run_id))}


def _describe(run: Run) -> Frame:
    return {
        "id": run.pk,
        "status": run.status,
        "active": run.ended_at is None,
        "reason": run.reason,
        "detail": run.detail,
        "step": run.model_calls,
        "draft": run.draft,
    }
