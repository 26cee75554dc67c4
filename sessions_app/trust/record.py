"""Records whose words a session holds. Whatever puts text before its model calls this first."""

from collections.abc import Iterable

from sessions_app.conversations import conversations
from sessions_app.models import Session
from sessions_app.trust import parties


def has_read(session: Session, sources: Iterable[str]) -> None:
    """Nothing is ever taken back, since a summary or an answer may repeat it."""
    sources = list(sources)
    if parties.merge(session.sources, sources) == session.sources:
        return
    with conversations.lock(session):
        # Read again under the lock: a worker that has lost its lease may hold an older list.
        row = Session.objects.filter(pk=session.pk)
        session.sources = parties.merge(*row.values_list("sources", flat=True), sources)
        row.update(sources=session.sources)
