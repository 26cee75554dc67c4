"""Reading and changing a workspace's settings."""

from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import Signal, receiver

from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import Run, User, Workspace
from sessions_app.notifications import copies, quiet_hours
from sessions_app.on_call import rota
from sessions_app.runs import lifecycle
from sessions_app.workspaces import audit, workspaces
from synapse_app import instructions
from synapse_app.clock import times
from synapse_app.limits import budget, holds
from synapse_app.models import Doc, Reason, UserSettings

zone_changed = Signal()
"""With `workspace`, whose cron lines now mean other times."""


@receiver(post_save, sender=Workspace)
def create_with_workspace(instance: Workspace, created: bool, raw: bool, **kwargs: Any) -> None:
    if created and not raw:
        UserSettings.objects.create(workspace=instance)


@receiver(workspaces.about_to_create)
def keep_to_ceiling(by: User, **kwargs: Any) -> None:
    """Each workspace has a budget of its own, so a new one would be a way round a ceiling."""
    if not by.is_admin and of(by.workspace).token_ceiling is not None:
        raise Forbidden(
            "Staff have set a ceiling on your tokens, so ask an admin to make the workspace.",
            code="admin_only",
        )


def of(workspace: Workspace) -> UserSettings:
    return UserSettings.objects.select_related("workspace").get(workspace=workspace)


@transaction.atomic
def update(*, workspace: Workspace, editor: User, reason: str = "", **fields: Any) -> UserSettings:
    """Change the given, validated fields and leave the rest.

    `instructions_version` and `dispatcher_instructions_version` say which copy an edit was made on.
    """
    for doc in Doc:
        based_on = fields.pop(f"{doc.field}_version", None)
        if (content := fields.pop(doc.field, None)) is not None:
            instructions.write(
                workspace=workspace,
                doc=doc,
                content=content,
                editor=editor,
                reason=reason,
                based_on=based_on,
            )
    was = audit.values_of(of(workspace), fields)
    if "time_zone" in fields:
        _set_zone(workspace, times.clean_zone(fields.pop("time_zone")))
    if "quiet_hours" in fields:
        _set_quiet_hours(workspace.person or editor, quiet_hours.clean(fields.pop("quiet_hours")))
    before = of(workspace)
    ceiling = fields.get("token_ceiling", before.token_ceiling)
    wanted = fields.get("daily_token_budget", before.daily_token_budget)
    if wanted != before.daily_token_budget:
        if ceiling is not None and wanted > ceiling:
            raise Refusal(
                f"Staff have set a ceiling of {ceiling:,} tokens a day.", field="daily_token_budget"
            )
        fields["topped_up_to"] = 0
    if fields.get("daily_cost_budget", before.daily_cost_budget) != before.daily_cost_budget:
        fields["cost_topped_up_to"] = 0
    if fields:
        UserSettings.objects.filter(workspace=workspace).update(**fields)
    after = of(workspace)
    if changed := audit.differing(after, was):
        values = audit.values_of(after, changed)
        audit.record(workspace, "settings.changed", "settings", by=editor, fields=changed, **values)
    # After the commit: a conversation's lock may not be taken while this row's is held.
    if before.reactions_enabled and not after.reactions_enabled:
        transaction.on_commit(lambda: _discard_parked_reactions(workspace))
    if budget.is_spent(before) and not budget.is_spent(after):
        transaction.on_commit(
            lambda: holds.limit_was_eased(workspace=workspace, reason=Reason.BUDGET)
        )
    if (
        after.loop_limit_runs > before.loop_limit_runs
        or after.loop_window_minutes < before.loop_window_minutes
    ):
        transaction.on_commit(
            lambda: holds.limit_was_eased(workspace=workspace, reason=Reason.LOOP)
        )
    return after


def _set_zone(workspace: Workspace, name: str) -> None:
    before = workspace.zone
    if person := workspace.person:
        person.time_zone = name
        person.save(update_fields=["time_zone"])
        copies.look_again(person)
    else:
        Workspace.objects.filter(pk=workspace.pk).update(time_zone=name)
    workspace.time_zone = name
    if workspace.zone != before:
        rota.follow_zone(workspace)
        zone_changed.send(Workspace, workspace=workspace)


def _set_quiet_hours(person: User, hours: str) -> None:
    person.quiet_hours = hours
    person.save(update_fields=["quiet_hours"])
    copies.look_again(person)


def _discard_parked_reactions(workspace: Workspace) -> None:
    for session in workspace.sessions.filter(runs__status=Run.Status.PARKED, runs__unattended=True):
        lifecycle.stop(session=session, reason=Reason.REACTIONS_DISABLED)
