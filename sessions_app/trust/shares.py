"""Shares: a member's standing word that one audience may hear one source."""

import re
from collections.abc import Iterable, Mapping

from django.db import transaction
from django.db.models import Q

from agents.text import clip, tidy
from sessions_app import commit_log
from sessions_app.accounts import scopes
from sessions_app.errors import Refusal
from sessions_app.models import Share, User, Workspace
from sessions_app.trust.names import Names
from sessions_app.trust.parties import INSTRUCTIONS, MEMBERS, NOTES, TOKEN, UPLOADS, Party, Place
from sessions_app.workspaces import audit

_TELEGRAM_CHAT = re.compile(r"chat:tg:(-?[1-9][0-9]{0,18}(:direct:[0-9]+|:business:[!-~]+)?)", re.I)
_SLACK_CHAT = re.compile(r"chat:slack:([a-z0-9]+:[a-z0-9]+)", re.I | re.ASCII)
_CHAT_FORMS = ("chat:tg:ID", "chat:slack:TEAM:CHANNEL")
# An approval names a source or an audience with its place, as in target:ID/chat:tg:42.
_PLACE = re.compile(rf"/(?=(?:{'|'.join(Place)}):)", re.I)


def add(*, workspace: Workspace, source: str, audience: str, by: User | None = None) -> Share:
    """Takes a target or a connection by its id or its name. Adding a share twice adds one."""
    names = Names(workspace)
    named = names.targets | names.connections
    source = _one_of(
        _PLACE.split(tidy(source))[0], [MEMBERS, NOTES, TOKEN, UPLOADS], named, field="source"
    )
    audience = _PLACE.split(tidy(audience))[-1]
    audience = _chat(audience) or _one_of(
        audience, [INSTRUCTIONS], named, field="audience", also=_CHAT_FORMS
    )
    if audience.startswith((Place.CHAT, "target:")) and _has_only_conversations(workspace, source):
        message = "No share lets a chat hear another chat or a mail thread."
        raise Refusal(message, field="source")
    return _store(workspace.pk, source, audience, by)


def add_all(workspace_id: int, sources: Iterable[str], audience: str, *, by: User | None) -> None:
    """A share covers all that comes from a source's origin, and of an audience's chats only one."""
    for source in sources:
        _store(workspace_id, Party(source).origin, Party(audience).place or audience, by)


def switch(workspace_id: int, source: str, audience: str, *, on: bool) -> None:
    """For a setting that stands for one share."""
    if on:
        _store(workspace_id, source, audience, None)
    else:
        for share in Share.objects.of(workspace_id).filter(source=source, audience=audience):
            revoke(share=share)


@transaction.atomic
def revoke(*, share: Share) -> None:
    commit_log.info("share.revoked", share=share.pk, workspace=share.workspace_id)
    _record(share, "share.revoked")
    share.delete()


def end_all(*, workspace_id: int, party: Party) -> None:
    """For a target or a connection that is gone, or now leads somewhere else."""
    Share.objects.of(workspace_id).filter(Q(source=party) | Q(audience=party)).delete()


def in_words(share: Share, names: Names) -> str:
    sentence = f"{names.sources([share.source])} may reach {names.audiences([share.audience])}."
    return sentence[0].upper() + sentence[1:]


@transaction.atomic
def _store(workspace_id: int, source: str, audience: str, by: User | None) -> Share:
    if not Share.objects.of(workspace_id).filter(source=source, audience=audience).exists():
        scopes.require_approve("add a share")
    share, is_new = Share.objects.get_or_create(
        workspace_id=workspace_id, source=source, audience=audience, defaults={"created_by": by}
    )
    if is_new:
        commit_log.info("share.added", share=share.pk, workspace=workspace_id)
        _record(share, "share.created")
    return share


def _record(share: Share, action: str) -> None:
    audit.record(share.workspace_id, action, in_words(share, Names(share.workspace)), id=share.pk)


def _has_only_conversations(workspace: Workspace, source: str) -> bool:
    """The hub has other events as well, which a share does cover."""
    named = (each for each in workspace.targets.all() if Party.target(each.pk) == source)
    return any(target.sender.keeps_senders_apart and not target.is_hub for target in named)


def _chat(typed: str) -> str:
    """In the spelling that its events have. A share under any other would cover nothing."""
    if chat := _TELEGRAM_CHAT.fullmatch(typed):
        return f"chat:tg:{chat[1]}"
    if chat := _SLACK_CHAT.fullmatch(typed):
        return f"chat:slack:{chat[1].upper()}"
    return ""


def _one_of(
    typed: str,
    fixed: list[Party],
    named: Mapping[str, str],
    *,
    field: str,
    also: Iterable[str] = (),
) -> str:
    kind, _, name = (part.strip() for part in typed.casefold().partition(":"))
    if not name and kind in fixed:
        return kind
    found = [
        party
        for party, its_name in named.items()
        if party.startswith(f"{kind}:") and name in (party.partition(":")[2], its_name.casefold())
    ]
    if len(found) > 1:
        raise Refusal(f"Several have this name. Give one of: {', '.join(found)}.", field=field)
    if not found:
        forms = ", ".join([*fixed, *also, "target:NAME", "connection:NAME"])
        raise Refusal(
            f"There is no {field} “{clip(typed, 80)}”. Give one of: {forms}.", field=field
        )
    return found[0]
