"""Changing a workspace's rota, and keeping it in step with its members and its clock."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from agents.text import clip, storable
from sessions_app import cron_lines, locks, signals
from sessions_app.errors import Refusal
from sessions_app.live import stream
from sessions_app.models import Membership, Rota, User, Workspace
from sessions_app.on_call import escalations
from sessions_app.on_call.shifts import Roster
from sessions_app.workspaces import access, audit

MOST_STEPS = 10
SHORTEST_WAIT = 60
LONGEST_WAIT = 24 * 60 * 60
NAMES_IN_REST = {"people": "rota", "steps": "escalation"}


def describe(roster: Roster) -> dict[str, Any]:
    """What `configure` takes. The list of people moves on by one at each handover."""
    steps = [
        step | {"to": str(roster.responders.get(step["to"], step["to"]))}
        for step in roster.rota.steps
    ]
    names = [person.username for person in roster.people]
    return {"rota": names, "handover": roster.rota.handover, "escalation": steps}


def configure(
    *,
    workspace: Workspace,
    rota: Sequence[str] | None = None,
    handover: str | None = None,
    escalation: Sequence[Mapping[str, Any]] | None = None,
) -> None:
    """Change what is given. The first of `rota` is on call from now until the next handover."""
    with _editing(workspace) as stored:
        fields: dict[str, Any] = {}
        if rota is not None:
            fields["people"] = _people(workspace, rota)
        if handover is not None:
            fields["handover"] = cron_lines.clean(handover, field="handover")
        if escalation is not None:
            if len(escalation) > MOST_STEPS:
                raise Refusal(f"An escalation has at most {MOST_STEPS} steps.", field="escalation")
            fields["steps"] = [_step(workspace, **step) for step in escalation]
        if changed := audit.differing(stored, fields):
            for name in changed:
                setattr(stored, name, fields[name])
            _save(stored)
            names = describe(Roster(workspace))["rota"]
            shown = sorted(NAMES_IN_REST.get(name, name) for name in changed)
            audit.record(workspace, "rota.changed", "On call", fields=shown, rota=names)
            escalations.replan(workspace)


def responder_named(workspace: Workspace, name: str, *, field: str) -> Membership:
    """Raises Refusal unless they can be on call."""
    members = access.in_force().filter(workspace=workspace).select_related("user")
    if not (member := members.filter(user__folded_name=User.fold(name)).first()):
        raise Refusal(f"No active member is named “{clip(storable(name), 150)}”.", field=field)
    if not member.may_respond:
        raise Refusal(f"{member.user} is a viewer, and so cannot be on call.", field=field)
    return member


def vacate(membership: Membership) -> None:
    """For a member who can no longer respond. If it was their turn, the next one's begins now."""
    workspace, person = membership.workspace, membership.user_id
    with _editing(workspace) as stored:
        fields = {
            "people": [pk for pk in stored.people if pk != person],
            "steps": [s | {"to": Rota.NEXT} if s["to"] == person else s for s in stored.steps],
        }
        if audit.differing(stored, fields):
            stored.people, stored.steps = fields["people"], fields["steps"]
            _save(stored)
            audit.record(workspace, "rota.left", membership.user)
        membership.overrides.all().delete()
        escalations.hand_back(workspace, person)
        escalations.look_again(escalations.open_in(workspace).filter(pages__user=person))


@receiver(signals.accounts_changed)
def vacate_deactivated(people: list[int], **kwargs: Any) -> None:
    gone = Membership.objects.filter(user__in=people, user__is_active=False, workspace__person=None)
    for membership in gone.order_by("workspace"):
        vacate(membership)


def follow_zone(workspace: Workspace) -> None:
    """Its time zone has changed, so the coming handover is at another moment."""
    with _editing(workspace) as stored:
        if stored.pk:
            _save(stored)


def store_handovers() -> None:
    """A chore. It saves the handovers that have passed, so that readers have few to count."""
    for rota in Rota.objects.filter(handover_at__lte=timezone.now()).select_related("workspace"):
        with _editing(rota.workspace) as stored:
            stored.save()


@contextmanager
def _editing(workspace: Workspace) -> Iterator[Rota]:
    # The members' lock, so that nobody is put on call in the instant in which they are removed.
    with locks.named(workspace.pk, "members"):
        yield Roster(workspace).rota
        stream.changed(workspace.pk, "on_call")


def _save(rota: Rota) -> None:
    rota.handover_at = None
    if rota.people and rota.handover:
        zone = Workspace.objects.get(pk=rota.workspace_id).zone
        rota.handover_at = cron_lines.next_after(rota.handover, timezone.now(), zone)
    rota.save()


def _people(workspace: Workspace, names: Sequence[str]) -> list[int]:
    people: list[int] = []
    for name in names:
        member = responder_named(workspace, name, field="rota")
        if member.user_id in people:
            raise Refusal(f"{member.user} is in the rota twice.", field="rota")
        people.append(member.user_id)
    return people


def _step(workspace: Workspace, *, after_seconds: int, to: str) -> dict[str, Any]:
    if not SHORTEST_WAIT <= after_seconds <= LONGEST_WAIT:
        message = f"A step waits for {SHORTEST_WAIT} to {LONGEST_WAIT:,} seconds."
        raise Refusal(message, field="escalation")
    whom: str | int = to.strip().lower()
    if whom not in (Rota.NEXT, Rota.EVERYONE):
        whom = responder_named(workspace, to, field="escalation").user_id
    return {"after_seconds": after_seconds, "to": whom}
