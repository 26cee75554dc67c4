"""The move itself. It is one transaction, so a crash leaves everything on one side or the other.

Rows keep their ids, and with them their URLs, secrets, grants and places in a mailbox.
"""

import json
import uuid
from collections.abc import Iterable
from typing import Any

from django.db.models import Exists, Max, Model, OuterRef, Q
from django.utils import timezone

from agents.drivers.configs import TelegramBot
from sessions_app import commit_log
from sessions_app.accounts import scopes
from sessions_app.connections import connections
from sessions_app.live import stream
from sessions_app.models import (
    Connection,
    Membership,
    Message,
    Note,
    Session,
    UnreadMark,
    User,
    Workspace,
)
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from sessions_app.trust import shares
from sessions_app.trust.parties import Party
from sessions_app.workspaces import audit, chat_accounts, members, workspaces
from synapse_app import instructions
from synapse_app.clock import timers
from synapse_app.inbound import intake
from synapse_app.models import (
    Batch,
    Delivery,
    Doc,
    Expectation,
    MessageWords,
    Pin,
    Poller,
    RefusedRequest,
    Rule,
    Schedule,
    Target,
    UserSettings,
)
from synapse_app.models.targets import HUB_SCHEME
from synapse_app.moving import obstacles
from synapse_app.moving.parts import Choice
from synapse_app.preferences import user_settings
from synapse_app.targets import targets

COUNTED: dict[str, type[Model]] = {
    "connections": Connection,
    "rules": Rule,
    "schedules": Schedule,
    "expectations": Expectation,
    "notes": Note,
    "deliveries": Delivery,
    "sessions": Session,
    "pins": Pin,
}
RECURRING = (Poller, Schedule, Expectation)
NOT_COPIED = {"workspace", "token_ceiling", *(doc.field for doc in Doc)}


def count(*, by: Membership, choice: Choice) -> dict[str, int]:
    """How many of each kind would move from the member's personal workspace."""
    own = by.user.workspace
    others = {name: choice.of(model, own).count() for name, model in COUNTED.items()}
    return {"targets": targets.owned_by(own).count(), **others}


def check(*, by: Membership, choice: Choice) -> None:
    """Raises the Refusal that `move` would raise now."""
    own = by.user.workspace
    scopes.require_approve("move a set-up")
    workspaces.require_shared(by.workspace)
    obstacles.require_none(by, own, choice, looks_up=True)


def move(*, by: Membership, choice: Choice) -> dict[str, int]:
    """From the member's personal workspace into the one that they own. Returns the counts."""
    own, team = by.user.workspace, by.workspace
    check(by=by, choice=choice)
    with members.locked(team, by):
        _hold_still(own, team)
        obstacles.require_none(by, own, choice, looks_up=False)
        counts = count(by=by, choice=choice)
        _copy_settings(own, team, by.user)
        _keep_dedupe_keys(own, team)
        _put_rules_last(own, team)
        _end_shares_that_stay(own, choice)
        (_ready_history if choice.history else _part_from_history)(own, team, choice)
        _part_notes(own, choice)
        bots = connections.of_type(TelegramBot, own.connections.all())
        for model in choice.rows:
            choice.of(model, own).update(workspace=team)
        _pair_anew(by, bots)
        if team.zone != own.zone:
            user_settings.zone_changed.send(Workspace, workspace=team)
        _announce(by, own, choice, counts)
    return counts


def _hold_still(own: Workspace, team: Workspace) -> None:
    """Keep workers and senders from adding to either workspace until the move is done."""
    for model in RECURRING:
        rows = Choice().of(model, own)
        [*rows.select_for_update(of=["self"]).values_list("pk")]
        # What a worker was doing with one is undone, and done again where the row then lies.
        rows.exclude(holder="").update(**leases.revoked(due_at=timezone.now()))
    [*Delivery.objects.of(own).filter(ended_at=None).select_for_update().values_list("pk")]
    # No new row that points at a locked one can be committed.
    for workspace in (own, team):
        workspace.refresh_from_db(from_queryset=Workspace.objects.select_for_update())


def _copy_settings(own: Workspace, team: Workspace, editor: User) -> None:
    """Instructions are added to the team's. The rest is copied only while nothing relies on it."""
    mine, theirs = user_settings.of(own), user_settings.of(team)
    for doc in Doc:
        if mine.text_of(doc).strip() not in theirs.text_of(doc):
            both = "\n\n".join(filter(None, (theirs.text_of(doc), mine.text_of(doc))))
            reason = f"{editor} moved their set-up here."
            instructions.write(workspace=team, doc=doc, content=both, editor=editor, reason=reason)
    if obstacles.is_new(team):
        names = {field.name for field in UserSettings._meta.fields if field.editable} - NOT_COPIED
        fields: dict[str, Any] = {name: getattr(mine, name) for name in names}
        if theirs.token_ceiling is not None:
            fields["daily_token_budget"] = min(mine.daily_token_budget, theirs.token_ceiling)
        user_settings.update(workspace=team, editor=editor, time_zone=own.time_zone, **fields)


def _keep_dedupe_keys(own: Workspace, team: Workspace) -> None:
    """A hub's keys are hashed with their workspace, and it may yet repeat an earlier event.

    So its targets take that scope along, and the workspace that they leave gets a new one.
    """
    moving = targets.owned_by(own)
    teams = intake.hub_scope(team.pk)
    for hub in moving.filter(scheme=HUB_SCHEME):
        moving.filter(pk=hub.pk).update(hub_scopes=[teams, *intake.scopes_of(hub)])
    moving.exclude(scheme=HUB_SCHEME).update(hub_scopes=[])
    fresh = f"{intake.hub_scope(own.pk)}:{uuid.uuid4().hex}"
    UserSettings.objects.filter(workspace=own).update(hub_scope=fresh)


def _put_rules_last(own: Workspace, team: Workspace) -> None:
    last = team.rules.aggregate(last=Max("position", default=-1))["last"]
    for position, rule in enumerate(own.rules.all(), last + 1):
        own.rules.filter(pk=rule.pk).update(position=position)


def _end_shares_that_stay(own: Workspace, choice: Choice) -> None:
    """Those whose audience is leaving, and those that name the clock, which stays."""
    leaving = Q(audience__startswith="target:") | Q(audience__startswith="connection:")
    own.shares.exclude(choice.rows[own.shares.model]).filter(leaving).delete()
    for clock in own.targets.exclude(pk__in=choice.of(Target, own)):
        shares.end_all(workspace_id=own.pk, party=Party.target(clock.pk))


def _part_from_history(own: Workspace, team: Workspace, choice: Choice) -> None:
    """No key may lead from one workspace into the other.

    Past events get a deleted target of the same name. The team then finds none of them through
    its target, and neither loses nor answers them.
    """
    moving = targets.owned_by(own)
    untouched = Delivery.objects.of(own).filter(obstacles.UNTOUCHED, target__in=moving)
    own.files.filter(attachment__delivery__in=untouched).update(workspace=team)
    untouched.update(workspace=team)
    for target in moving:
        _leave_deleted_copy(target, (Delivery, Pin), into=own)
    RefusedRequest.objects.filter(target__in=moving).delete()
    own.approvals.update(connection=None)
    choice.of(Schedule, own).update(last_delivery=None, set_in=None, conversation=None)
    choice.of(Expectation, own).update(last_delivery=None)
    # The other way round, a rule or an expectation may still name a target that was deleted.
    deleted = own.targets.exclude(deleted_at=None)
    for target in deleted:
        _leave_deleted_copy(target, (Rule, Expectation), into=team)
    deleted.update(connection=None)


def _leave_deleted_copy(target: Target, kinds: Iterable[type[Model]], *, into: Workspace) -> None:
    """Have the rows of these kinds, in the target's workspace, name a copy in its place."""
    naming = [
        model._default_manager.filter(workspace=target.workspace_id, target=target)
        for model in kinds
    ]
    if any(rows.exists() for rows in naming):
        copy = Target.objects.create(
            workspace=into,
            token_ref=target.token_ref,
            scheme=target.scheme,
            options=target.options,
            is_bot=target.is_bot,
            is_polled=target.is_polled,
            is_active=False,
            deleted_at=timezone.now(),
        )
        for rows in naming:
            rows.update(target=copy)


def _ready_history(own: Workspace, team: Workspace, choice: Choice) -> None:
    for clock in own.targets.exclude(pk__in=choice.of(Target, own)):
        for model in (Delivery, Pin):
            model.objects.filter(target=clock).update(target=timers.clock_of(team))
    # Where both have a conversation under one key, the team's goes on.
    own.conversations.filter(key_digest__in=team.conversations.values("key_digest")).delete()
    Batch.objects.of(own).update(is_open=False)
    own.notifications.exclude(topic="").update(topic="")
    UnreadMark.objects.filter(membership__workspace=own).delete()
    # The search index holds each row's workspace.
    Delivery.objects.of(own).update(to_index=True)
    indexed = Exists(MessageWords.objects.filter(of=OuterRef("pk")))
    Message.objects.filter(indexed, session__workspace=own).update(to_index=True)


def _part_notes(own: Workspace, choice: Choice) -> None:
    """A note forgets the session, or the older note, that ends up on the other side."""
    moving = choice.of(Note, own)
    staying = own.notes.exclude(pk__in=moving)
    (staying if choice.history else moving).update(session=None)
    moving.filter(replaces__in=staying).update(replaces=None)
    staying.filter(replaces__in=moving).update(replaces=None)


def _pair_anew(member: Membership, bots: dict[Connection, TelegramBot]) -> None:
    """A personal bot names its owner's account. In a team, that is a pairing that can end."""
    for bot, config in bots.items():
        fields = config.revealed() | {"owner_id": None}
        Connection.objects.filter(pk=bot.pk).update(config=json.dumps(fields))
        bot.targets.update(pairing_digest="", pairing_valid_until=None)
    for bot, config in bots.items():
        if config.owner_id:
            chat_accounts.pair(membership=member, bot=bot, telegram_id=config.owner_id)


def _announce(by: Membership, own: Workspace, choice: Choice, counts: dict[str, int]) -> None:
    team = by.workspace
    details: dict[str, Any] = {name: number for name, number in counts.items() if number}
    audit.record(own, "set_up.moved_out", team, slug=team.slug, **details)
    audit.record(team, "set_up.moved_in", by.user, **details)
    along = [name for name in ("notes", "history") if getattr(choice, name)]
    news = f"{by.user} has moved their {' and '.join(['set-up', *along])} into {team}."
    inbox.create(workspace_id=team.pk, message=news, link="/app/settings/targets")
    for workspace in (own, team):
        for topic in ("deliveries", "sessions", "timers"):
            stream.changed(workspace.pk, topic)
    for model in (*RECURRING, Delivery):
        wake(model)
    commit_log.info("workspace.set_up_moved", workspace=own.pk, into=team.pk)
