"""The audit trail: who did what, through which door, and when.

Record in the function that makes the change, inside its transaction, and only if something changed:

    audit.record(workspace, "rule.created", rule.name, id=rule.pk)
    audit.record(workspace, "rule.changed", rule.name, id=rule.pk, fields=["condition"])
    audit.record_for_person(user, "token.created", token)

An action is `thing.past_tense`. The subject is the thing's name, and the keywords are its details:
ids, counts, choices and the names of fields. Every member reads the trail and nobody can edit it,
so never pass a secret, a free-text value, a search term or any of an event's text.

Pages, REST, the admin, commands and the agent's tools already say who is acting. A new door does
so once, around all that it calls:

    with doors.through(Via.SLACK, actor=user):
        ...
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from agents.text import clip, storable
from sessions_app.models import AuditEntry, User, Workspace
from sessions_app.workspaces import doors


def record(
    workspace: Workspace | int,
    action: str,
    subject: object = "",
    /,
    *,
    by: User | None = None,
    **details: Any,
) -> None:
    """`by` is for a person whom the door does not know, such as one who is making an account."""
    pk = workspace if isinstance(workspace, int) else workspace.pk
    _add([pk], action, subject, by, details)


def record_for_person(
    user: User, action: str, subject: object = "", /, *, by: User | None = None, **details: Any
) -> None:
    """For what opens a way into or out of all their workspaces: a sign-in, a token, a channel."""
    _add(user.memberships.values_list("workspace", flat=True), action, subject, by, details)


def record_for_actor(action: str, subject: object = "", /, **details: Any) -> None:
    """For what no workspace holds, such as a deleted account. It goes into the actor's own."""
    own = Workspace.objects.filter(person__username=doors.current().actor)
    _add(own.values_list("pk", flat=True), action, subject, None, details)


def differing(row: object, fields: Mapping[str, Any]) -> list[str]:
    """The names of the fields in which the row differs from these values."""
    return sorted(name for name, value in fields.items() if getattr(row, name) != value)


def values_of(row: object, names: Iterable[str]) -> dict[str, Any]:
    """What to hand to `differing` once the row has been changed in place."""
    return {name: getattr(row, name) for name in names}


def _add(
    workspaces: Iterable[int], action: str, subject: object, by: User | None, details: Any
) -> None:
    door = replace(doors.current(), actor=by.username) if by else doors.current()
    AuditEntry.objects.bulk_create(
        AuditEntry(
            workspace_id=pk,
            actor=door.actor,
            action=action,
            subject=clip(storable(str(subject)), 300),
            details={name: _plain(value) for name, value in details.items() if value is not None},
            via=door.via,
            credential=clip(storable(door.credential), 150),
        )
        for pk in workspaces
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, int | float) else storable(str(value))
