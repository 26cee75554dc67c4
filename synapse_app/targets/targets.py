"""Making, changing and deleting targets."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from sessions_app import bulk
from sessions_app.accounts import removal, scopes
from sessions_app.encryption import keyed_digest
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Workspace
from sessions_app.trust import shares
from sessions_app.trust.parties import NOTES, Party
from sessions_app.workspaces import audit
from synapse_app import wire
from synapse_app.inbound import rejected
from synapse_app.models import Delivery, Target, UserSettings, WhenBusy
from synapse_app.models.targets import HUB_SCHEME, Poller
from synapse_app.targets import bot_webhooks

ROTATION_GRACE = timedelta(hours=24)


def owned_by(workspace: Workspace) -> QuerySet[Target]:
    return Target.objects.filter(workspace=workspace, deleted_at=None).exclude(
        scheme=wire.Clock.name
    )


def names_by_party(workspace: Workspace) -> dict[str, str]:
    """For `trust.names`. The clock is among them, since it speaks for expected events."""
    named = Target.objects.of(workspace).filter(deleted_at=None).values_list("pk", "token_ref")
    return {Party.target(pk): name for pk, name in named}


def require_own(workspace: Workspace, target_id: Any) -> None:
    """For a rule or an expectation that names a target."""
    try:
        is_own = not target_id or owned_by(workspace).filter(pk=target_id).exists()
    except ValidationError:
        is_own = False
    if not is_own:
        raise Refusal("You have no such target.", field="target_id")


@receiver(removal.about_to_delete)
def stop_receiving(workspace: Workspace, **kwargs: Any) -> None:
    Target.objects.filter(workspace=workspace).update(is_active=False)


@receiver(removal.wound_down)
def delete_events(workspace: Workspace, **kwargs: Any) -> None:
    bulk.delete(Delivery.objects.of(workspace))


def create(
    *,
    workspace: Workspace,
    token_ref: str,
    secret: str = "",
    scheme: str = HUB_SCHEME,
    options: dict[str, Any] | None = None,
    is_active: bool = True,
    shares_memory: bool = False,
    **fields: Any,
) -> Target:
    """With no secret, one is generated. The caller may show that once."""
    _require_scheme(scheme)
    _guard_chat(scheme)
    if wire.SCHEMES[scheme].is_chat:
        # Else a quick second message would start a session that knows nothing of the first.
        fields.setdefault("when_busy", WhenBusy.QUEUE)
    target = Target(
        workspace=workspace,
        token_ref=token_ref,
        scheme=scheme,
        options=options or {},
        is_active=is_active,
        **fields,
    )
    target.secret = secret.strip() or target.sender.new_secret()
    with transaction.atomic():
        save(target=target)
        _share_notes(target, shares_memory or None)
    return target


def polled_through(connection: Connection, *, scheme: str) -> Target:
    """The target of a mailbox or a feed, which is made if it has none."""
    target = connection.targets.filter(deleted_at=None).first()
    if target is None:
        target = Target(
            workspace=connection.workspace,
            token_ref=connection.name,
            scheme=scheme,
            connection=connection,
            is_polled=True,
        )
        target.secret = target.sender.new_secret()
        save(target=target)
    return target


def update(
    *, target: Target, secret: str = "", shares_memory: bool | None = None, **fields: Any
) -> None:
    """Change any of its editable fields. A new secret ends the old one at once."""
    if fields.get("scheme", target.scheme) != target.scheme:
        if target.is_bot or target.is_polled:
            raise Refusal("The target of a connection keeps its scheme.", field="scheme")
        _require_scheme(fields["scheme"])
        _guard_chat(fields["scheme"])
    if secret := secret.strip():
        _guard_chat(target.scheme)
    with bot_webhooks.moving_to(secret, target), transaction.atomic():
        _lock(target)
        for name, value in fields.items():
            setattr(target, name, value)
        if secret:
            _replace_secret(target, secret, grace=timedelta(0))
        save(target=target)
        _share_notes(target, shares_memory)
        rejected.settle(target)


def rotate(*, target: Target, secret: str = "", grace: timedelta = ROTATION_GRACE) -> None:
    """Set a new or generated secret, and go on accepting the old one for a while."""
    _guard_chat(target.scheme)
    secret = secret.strip() or target.sender.new_secret()
    with bot_webhooks.moving_to(secret, target), transaction.atomic():
        _lock(target)
        _replace_secret(target, secret, grace=grace)
        save(target=target)


@transaction.atomic
def delete(*, target: Target) -> None:
    """A bot's connection outlives its target, and can still send."""
    Target.objects.filter(pk=target.pk).update(
        is_active=False,
        deleted_at=timezone.now(),
        secret="",
        secret_digest="",
        previous_secret="",
        previous_digest="",
        previous_valid_until=None,
    )
    _record(target, "target.deleted")
    target.refusals.all().delete()
    shares.end_all(workspace_id=target.workspace_id, party=Party.target(target.pk))
    Poller.objects.filter(target=target).delete()
    if not target.is_polled and (bot := bot_webhooks.bot_of(target)):
        transaction.on_commit(partial(bot_webhooks.unregister, bot, target))


def save(*, target: Target) -> None:
    target.token_ref = target.token_ref.strip()
    if not 0 < len(target.token_ref) <= 200:
        raise Refusal("A target's name has 1 to 200 characters.", field="token_ref")
    try:
        target.options = target.sender.clean_options(target.options)
    except ValueError as error:
        raise Refusal(str(error), field="options") from error
    try:
        target.sender.check_secret(target.secret)
    except ValueError as error:
        raise Refusal(str(error), field="secret") from error
    # A signature stands for the key itself, however the secret spells it.
    target.secret_digest = keyed_digest("target", wire.make_signature(target.secret, "", 0, b""))
    if target._state.adding:
        scopes = UserSettings.objects.of(target.workspace_id).exclude(hub_scope="")
        target.hub_scopes = [*scopes.values_list("hub_scope", flat=True)]
    shared = Refusal("Another active target has this secret.", code="shared_secret", field="secret")
    if target.is_active and _clashes_with_a_rotation(target):
        raise shared
    try:
        with transaction.atomic():
            stored = Target.objects.filter(pk=target.pk).first()
            target.save()
            _record_save(target, stored)
    except IntegrityError as error:
        raise shared from error


def _record_save(target: Target, stored: Target | None) -> None:
    editable = [field.name for field in Target._meta.fields if field.editable]
    if stored is None:
        _record(target, "target.created", scheme=target.scheme)
    elif fields := audit.differing(target, audit.values_of(stored, [*editable, "secret"])):
        _record(target, "target.changed", fields=fields)


def _record(target: Target, action: str, **details: Any) -> None:
    audit.record(target.workspace_id, action, target, id=target.pk, **details)


def _share_notes(target: Target, wanted: bool | None) -> None:
    if wanted is not None:
        shares.switch(target.workspace_id, NOTES, Party.target(target.pk), on=wanted)
        target.refresh_from_db(fields=["workspace"])  # It may have been read with its shares.


def _require_scheme(name: str) -> None:
    if name not in wire.SCHEMES:
        raise Refusal("No sender can post in this scheme.", field="scheme")


def _guard_chat(scheme: str) -> None:
    """Whoever knows such a target's secret can write to it in a member's name."""
    if wire.SOURCES[scheme].is_chat:
        scopes.require_approve("choose or see the secret of a chat's target", field="secret")


def _lock(target: Target) -> None:
    target.refresh_from_db(from_queryset=Target.objects.select_for_update(no_key=True))
    if target.deleted_at:
        raise Refusal("The target has been deleted.")


def _replace_secret(target: Target, secret: str, *, grace: timedelta) -> None:
    target.previous_secret = target.secret if grace else ""
    target.previous_digest = target.secret_digest if grace else ""
    target.previous_valid_until = timezone.now() + grace if grace else None
    target.secret = secret


def _clashes_with_a_rotation(target: Target) -> bool:
    """The constraint covers current secrets; this covers those that are being phased out."""
    ours = [target.secret_digest, target.previous_digest][: len(target.valid_secrets)]
    theirs = Q(secret_digest__in=ours) | Q(
        previous_digest__in=ours, previous_valid_until__gt=timezone.now()
    )
    return Target.objects.filter(theirs, is_active=True).exclude(pk=target.pk).exists()
