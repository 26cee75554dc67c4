"""Why a set-up cannot be moved as things stand. Each refusal says what to do about it."""

from collections.abc import Iterable
from copy import copy
from functools import partial

from django.db.models import Model, Q
from django.template.defaultfilters import pluralize

from agents.drivers.configs import TelegramBot
from agents.text import clip
from sessions_app.connections import connections
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.memory import notes
from sessions_app.models import ChatAccount, Connection, Membership, Run, Workspace
from sessions_app.providers import catalogue
from synapse_app.backtests import pins
from synapse_app.clock import timers
from synapse_app.models import Backtest, Delivery, Expectation, Pin, Rule, Schedule, Status, Target
from synapse_app.moving.parts import Choice
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook

LIMITS: dict[type[Model], int] = {
    Connection: connections.MAX_CONNECTIONS,
    Rule: rulebook.MAX_RULES,
    Schedule: timers.MAX_TIMERS,
    Expectation: timers.MAX_TIMERS,
    Pin: pins.MAX_PINS,
}
UNTOUCHED = Q(status=Status.ACCEPTED, attempt=1, holder="", audience="", target__deleted_at=None)
"""Events that no worker has begun. They go to the team, as if they had come a moment later."""


def require_none(member: Membership, own: Workspace, choice: Choice, *, looks_up: bool) -> None:
    """The refusal names every obstacle, and has the kind and the code of the first.

    Inside a transaction, do not have it look up host names. The drivers check at each use too.
    """
    team, refusals = member.workspace, list[Refusal]()
    for require in (
        partial(_require_role, own, team, choice, looks_up),
        partial(_require_free_names, own, team),
        partial(_require_room, own, team, choice),
        partial(_require_reactions, own, team),
        partial(_require_one_chat_account, member, own),
        partial(_require_nothing_under_way, own),
    ):
        try:
            require()
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals:
        raise type(refusals[0])(" ".join(map(str, refusals)), code=refusals[0].code)


def _require_nothing_under_way(own: Workspace) -> None:
    """Such work would lose its rules and connections half-way."""
    events = Delivery.objects.of(own).filter(status__in=Delivery.UNFINISHED)
    new = events.filter(UNTOUCHED, target__in=Choice().of(Target, own))
    counts = {
        "event": events.exclude(pk__in=new.values("pk")).count(),
        "chat": Run.objects.of(own).filter(ended_at=None, unattended=False).count(),
        "backtest": Backtest.objects.of(own).filter(status__in=Backtest.ACTIVE).count(),
    }
    if listed := ", ".join(f"{n:,} {kind}{pluralize(n)}" for kind, n in counts.items() if n):
        raise Conflict(
            f"Your personal workspace has unfinished work: {listed}. Let it end, answer its "
            "approvals, release what is being collected, and resume or discard what is held.",
            code="unfinished",
        )


def is_new(team: Workspace) -> bool:
    """No sender and no timer depends on its settings yet."""
    return not any(Choice().of(model, team).exists() for model in (Target, Schedule, Expectation))


def _require_role(own: Workspace, team: Workspace, choice: Choice, looks_up: bool) -> None:
    checks_addresses = looks_up and own.is_admin and not team.is_admin
    used = (
        each
        for each in own.connections.all()
        if not connections.may_use(team, each.kind)
        or (checks_addresses and _is_private(each, team))
    )
    routes = (
        row
        for model in (Rule, Schedule, Expectation)
        for row in choice.of(model, own).exclude(profile_id="")
        if catalogue.find(own, row.profile_id) and not catalogue.find(team, row.profile_id)
    )
    if names := _quoted([*used, *routes]):
        raise Forbidden(
            f"{team} lacks the admin role, which these need: {names}. Have an admin give it that "
            "role, or change or delete them first.",
            code="admin_only",
        )


def _is_private(connection: Connection, team: Workspace) -> bool:
    moved = copy(connection)
    moved.workspace = team
    try:
        connections.require_reachable(moved)
    except Refusal as refusal:
        return isinstance(refusal, Forbidden)  # A name that cannot be found is no obstacle.
    return False


def _require_free_names(own: Workspace, team: Workspace) -> None:
    if names := _quoted(own.connections.filter(name__in=team.connections.values("name"))):
        message = f"Both workspaces have a connection named {names}. Rename one of them first."
        raise Conflict(message, code="name_taken")


def _require_room(own: Workspace, team: Workspace, choice: Choice) -> None:
    for model, most in LIMITS.items():
        coming = choice.of(model, own).count()
        if coming and coming + model._default_manager.filter(workspace=team).count() > most:
            kind = model._meta.verbose_name_plural
            raise Conflict(f"Together there would be more than {most} {kind}.", code="limit")
    if choice.notes:
        both = [*notes.of(own), *notes.of(team)]
        accepted = [len(note.text) for note in both if note.accepted]
        if (
            len(accepted) > notes.MAX_NOTES
            or sum(accepted) > notes.MAX_TOTAL_LENGTH
            or len(both) - len(accepted) > notes.MAX_AWAITING
        ):
            raise Conflict(
                f"Together the notes would pass their limit of {notes.MAX_NOTES}, with "
                f"{notes.MAX_TOTAL_LENGTH:,} characters in all and {notes.MAX_AWAITING} more that "
                "await acceptance.",
                code="limit",
            )


def _require_reactions(own: Workspace, team: Workspace) -> None:
    is_on, stays_off = (
        user_settings.of(own).reactions_enabled,
        not (user_settings.of(team).reactions_enabled or is_new(team)),
    )
    if is_on and stays_off:
        raise Conflict(
            f"Reactions are off in {team}, so your events would be discarded. Switch them on.",
            code="reactions_disabled",
        )


def _require_one_chat_account(member: Membership, own: Workspace) -> None:
    bots = connections.of_type(TelegramBot, own.connections.all()).values()
    theirs = {str(bot.owner_id) for bot in bots if bot.owner_id}
    paired = member.chat_accounts.filter(service=ChatAccount.TELEGRAM)
    if theirs and len(theirs | {*paired.values_list("account_id", flat=True)}) > 1:
        raise Conflict(
            "Your bots are paired with different Telegram accounts, and a member has only one. "
            "Unpair all but one of them first.",
            code="paired",
        )


def _quoted(things: Iterable[object]) -> str:
    return clip(", ".join(f"“{thing}”" for thing in things), 500)
