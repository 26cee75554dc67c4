"""Reading and changing a user's settings."""

from typing import Any

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import Signal, receiver

from sessions_app.errors import Refusal
from sessions_app.models import Run, User
from sessions_app.notifications import copies, quiet_hours
from sessions_app.runs import lifecycle
from synapse_app import instructions
from synapse_app.clock import times
from synapse_app.limits import budget, holds
from synapse_app.models import Doc, Reason, UserSettings

zone_changed = Signal()
"""With `user`, whose cron lines now mean other times."""


@receiver(post_save, sender=User)
def create_with_account(instance: User, created: bool, raw: bool, **kwargs: Any) -> None:
    if created and not raw:
        UserSettings.objects.create(user=instance)


def of(user: User) -> UserSettings:
    return UserSettings.objects.select_related("user").get(user=user)


@transaction.atomic
def update(*, user: User, editor: User, reason: str = "", **fields: Any) -> UserSettings:
    """Change the given, validated fields and leave the rest.

    `instructions_version` and `dispatcher_instructions_version` say which copy an edit was made on.
    """
    for doc in Doc:
        based_on = fields.pop(f"{doc.field}_version", None)
        if (content := fields.pop(doc.field, None)) is not None:
            instructions.write(
                user=user, doc=doc, content=content, editor=editor, reason=reason, based_on=based_on
            )
    _update_account(user, fields)
    before = of(user)
    ceiling = fields.get("token_ceiling", before.token_ceiling)
    wanted = fields.get("daily_token_budget", before.daily_token_budget)
    if wanted != before.daily_token_budget:
        if ceiling is not None and wanted > ceiling:
            raise Refusal(
                f"Staff have set a ceiling of {ceiling:,} tokens a day.", field="daily_token_budget"
            )
        fields["topped_up_on"] = None
    if fields:
        UserSettings.objects.filter(user=user).update(**fields)
    after = of(user)
    # After the commit: a conversation's lock may not be taken while this row's is held.
    if before.reactions_enabled and not after.reactions_enabled:
        transaction.on_commit(lambda: _discard_parked_reactions(user))
    if budget.is_spent(before) and not budget.is_spent(after):
        transaction.on_commit(lambda: holds.limit_was_eased(user=user, reason=Reason.BUDGET))
    if (
        after.loop_limit_runs > before.loop_limit_runs
        or after.loop_window_minutes < before.loop_window_minutes
    ):
        transaction.on_commit(lambda: holds.limit_was_eased(user=user, reason=Reason.LOOP))
    return after


def _update_account(user: User, fields: dict[str, Any]) -> None:
    """Takes out the settings that are kept with the account, where `sessions_app` reads them."""
    cleaners = {"time_zone": times.clean_zone, "quiet_hours": quiet_hours.clean}
    changes = {name: clean(fields.pop(name)) for name, clean in cleaners.items() if name in fields}
    if not changes:
        return
    User.objects.filter(pk=user.pk).update(**changes)
    zone_before = user.zone
    user.refresh_from_db(fields=[*changes])
    copies.look_again(user)
    if user.zone != zone_before:
        zone_changed.send(User, user=user)


def _discard_parked_reactions(user: User) -> None:
    for session in user.sessions.filter(runs__status=Run.Status.PARKED, runs__unattended=True):
        lifecycle.stop(session=session, reason=Reason.REACTIONS_DISABLED)
