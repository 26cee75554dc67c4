"""Making, changing and deleting a workspace's connections."""

import json
import re
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, TypeVar

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models.signals import pre_delete
from django.dispatch import Signal, receiver
from pydantic import ValidationError

from agents.drivers.configs import (
    Config,
    Feed,
    HttpApi,
    Mailbox,
    McpHttpServer,
    McpStdioServer,
    SlackBot,
    SshHost,
    TelegramBot,
)
from agents.drivers.slack import SlackApi
from agents.drivers.telegram import BotApi
from agents.network.addresses import PrivateAddress, UnknownHost, is_private, public_host, web_host
from agents.profiles import Profile
from agents.text import clip, name_the_nearest, storable
from sessions_app import commit_log, locks
from sessions_app.connections import access_tokens, widening
from sessions_app.consent import approvals
from sessions_app.encryption import keyed_digest
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.models import Authorization, Channel, Connection, Workspace
from sessions_app.providers import catalogue
from sessions_app.trust import shares
from sessions_app.trust.parties import Party
from sessions_app.workspaces import audit

C = TypeVar("C", bound=Config)
Kind = Connection.Kind

MAX_CONNECTIONS = 100
MAX_CONFIG_LENGTH = 100_000

CONFIGS: dict[str, type[Config]] = {
    Kind.TELEGRAM: TelegramBot,
    Kind.SSH: SshHost,
    Kind.MCP_HTTP: McpHttpServer,
    Kind.MCP_STDIO: McpStdioServer,
    Kind.HTTP: HttpApi,
    Kind.SLACK: SlackBot,
    Kind.IMAP: Mailbox,
    Kind.FEED: Feed,
}
ADMIN_KINDS = (Kind.SSH, Kind.MCP_STDIO)
MCP_KINDS = (Kind.MCP_HTTP, Kind.MCP_STDIO)
ANSWERING_KINDS = (Kind.SSH, Kind.MCP_HTTP, Kind.MCP_STDIO, Kind.HTTP)
"""Each of these is an audience itself. A bot has one in each of its chats."""
_TOOLS: dict[str, set[str]] = {
    Kind.TELEGRAM: {"reply", "tgclient"},
    Kind.SSH: {"ssh_exec"},
    Kind.MCP_HTTP: {"mcp"},
    Kind.MCP_STDIO: {"mcp"},
    Kind.HTTP: {"http"},
    Kind.SLACK: {"reply"},
    Kind.IMAP: {"reply"},
    Kind.FEED: set(),
}

about_to_change = Signal()
"""With the stored `connection` and its new `config`. A receiver may raise a Refusal."""


def config_of(connection: Connection) -> Config:
    return CONFIGS[connection.kind].model_validate_json(connection.config)


def of_type(wanted: type[C], among: Iterable[Connection]) -> dict[Connection, C]:
    return {c: wanted.model_validate_json(c.config) for c in among if CONFIGS[c.kind] is wanted}


def bot_api(bot: TelegramBot) -> BotApi:
    return BotApi(bot, settings.NAVI_TELEGRAM_API_BASE)


def slack_api(bot: SlackBot) -> SlackApi:
    return SlackApi(bot, settings.NAVI_SLACK_API_BASE)


def identity(connection: Connection, config: Config) -> str:
    """What a consent is tied to, so that it never passes to another machine with the same name."""
    if isinstance(config, SshHost):
        account: Any = config.username
    else:
        # A header or a variable can pick another account, or another database altogether.
        account = [
            config.revealed()[name] for name in config.CREDENTIALS if name != "oauth_client_secret"
        ]
    facts = [connection.pk, connection.name, config.destination, account]
    return keyed_digest("connection", json.dumps(facts, sort_keys=True))


def suited_profiles(workspace: Workspace, kind: str) -> list[Profile]:
    """The user's profiles that have a tool for this kind of connection."""
    return [profile for profile in catalogue.reachable(workspace) if suits(profile, kind)]


def suits(profile: Profile, kind: str) -> bool:
    return bool(_TOOLS[kind] & {*profile.tools}) and (profile.admin_only or kind != Kind.SSH)


def may_use(workspace: Workspace, kind: str) -> bool:
    return workspace.is_admin or kind not in ADMIN_KINDS


def require_kind(workspace: Workspace, kind: str) -> None:
    if not may_use(workspace, kind):
        raise Forbidden(f"Only admins can use an {Kind(kind).label}.", code="admin_only")


def require_room(workspace: Workspace) -> None:
    if workspace.connections.count() >= MAX_CONNECTIONS:
        raise Conflict(f"There can be at most {MAX_CONNECTIONS} connections.", code="limit")


def parse(kind: str, fields: Mapping[str, Any]) -> Config:
    return parse_config(CONFIGS[kind], fields)


def parse_config(model: type[C], fields: Mapping[str, Any]) -> C:
    if len(json.dumps(fields)) > MAX_CONFIG_LENGTH:
        raise Refusal(f"The settings take at most {MAX_CONFIG_LENGTH:,} characters.")
    if unknown := next((name for name in fields if name not in model.model_fields), None):
        name, hint = clip(storable(unknown), 60), name_the_nearest(unknown, model.model_fields)
        raise Refusal(f"{name}: There is no such setting. {hint}", field=name)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        # The rest of the location may be a header's name, and that a credential pasted askew.
        field = clip(storable(str(problem["loc"][0])), 60) if problem["loc"] else None
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = f"The {str(field).replace('_', ' ')} is missing."
        elif not message.endswith("."):
            message = f"{field}: {message}."
        raise Refusal(message, field=field) from None


def draft(
    *,
    workspace: Workspace,
    kind: str,
    name: str,
    config: Mapping[str, Any],
    profiles: Iterable[str] | None = None,
    private: bool | None = None,
) -> Connection:
    """A checked connection, for `save`. With no `profiles`, all that suit it may use it."""
    require_kind(workspace, kind)
    require_room(workspace)
    if profiles is None:
        profiles = [profile.id for profile in suited_profiles(workspace, kind)]
    connection = Connection(workspace=workspace, kind=kind)
    _fill(connection, name=name, config=parse(kind, config), profiles=profiles)
    _set_private(connection, private)
    widening.guard(None, config_of(connection), was_private=False, is_private=connection.private)
    require_reachable(connection)
    return connection


def create(
    *,
    workspace: Workspace,
    kind: str,
    name: str,
    config: Mapping[str, Any],
    profiles: Iterable[str] | None = None,
    private: bool | None = None,
) -> Connection:
    connection = draft(
        workspace=workspace, kind=kind, name=name, config=config, profiles=profiles, private=private
    )
    save(connection=connection)
    return connection


def edited(*, connection: Connection, **changes: Any) -> Connection:
    """An unsaved and checked copy, with a new `name`, `config`, `profiles` or `private`."""
    changed = _changed(connection, **changes)
    require_reachable(changed)
    return changed


def update(*, connection: Connection, **changes: Any) -> None:
    """Save what `edited` makes of these changes."""
    announce_change(changed=edited(connection=_stored(connection), **changes))
    store_change(connection=connection, **changes)


def announce_change(*, changed: Connection) -> None:
    """The step of `update` that may tell another service, and so must hold no transaction."""
    about_to_change.send(Connection, connection=_stored(changed), config=config_of(changed))


def store_change(*, connection: Connection, **changes: Any) -> None:
    """The step of `update` that writes, for changes that `edited` has checked."""
    with locks.writing():
        # Those checks use the network, and meanwhile another edit may have replaced a credential.
        stored = _stored(connection, lock=True)
        changed = _changed(stored, **changes)
        if identity(stored, config_of(stored)) != identity(changed, config_of(changed)):
            connection.grants.all().delete()
            approvals.withdraw(connection)
        if config_of(stored).destination != config_of(changed).destination:
            shares.end_all(workspace_id=stored.workspace_id, party=Party.connection(stored.pk))
        if _ends_sign_in(stored, changed):
            access_tokens.forget(stored)
            if stored.kind == Kind.MCP_HTTP:  # The next sign-in may be another account's.
                connection.grants.all().delete()
        save(connection=changed, update_fields=["name", "config", "profiles", "private"])
    connection.refresh_from_db()


def _ends_sign_in(stored: Connection, changed: Connection) -> bool:
    """No token follows to another server, and a new header may do instead of a sign-in."""
    before, after = stored.sign_in_config, changed.sign_in_config
    if not (before and after):
        return False
    if before.sign_in_terms != after.sign_in_terms:
        return True
    is_new_header = getattr(before, "headers", None) != getattr(after, "headers", None)
    tokens = Authorization.objects.filter(connection=stored, status=Authorization.Status.SIGNED_IN)
    return is_new_header and not tokens.exists()


def _stored(connection: Connection, *, lock: bool = False) -> Connection:
    rows = Connection.objects.select_for_update() if lock else Connection.objects.all()
    if stored := rows.filter(pk=connection.pk).first():
        return stored
    raise Conflict("The connection has been deleted.", code="deleted")


def _changed(
    connection: Connection,
    *,
    name: str | None = None,
    config: Mapping[str, Any] | None = None,
    profiles: Iterable[str] | None = None,
    private: bool | None = None,
) -> Connection:
    """What is omitted stays, but no credential or exemption follows to another destination."""
    require_kind(connection.workspace, connection.kind)
    before = config_of(connection)
    after = merged(before, config or {})
    changed = copy(connection)
    if _begins_to_send(before, after) and not (profiles or connection.profiles):
        # Only now has the mailbox a tool, so nobody has had a reason to choose its profiles.
        profiles = [each.id for each in suited_profiles(connection.workspace, connection.kind)]
    _fill(changed, name=connection.name if name is None else name, config=after, profiles=profiles)
    if private is not None or after.destination != before.destination:
        _set_private(changed, private)
    widening.guard(before, after, was_private=connection.private, is_private=changed.private)
    return changed


def _begins_to_send(before: Config, after: Config) -> bool:
    return bool(getattr(after, "smtp_host", "") and not getattr(before, "smtp_host", ""))


def save(*, connection: Connection, update_fields: list[str] | None = None) -> None:
    try:
        with transaction.atomic():
            stored = Connection.objects.filter(pk=connection.pk).first()
            connection.save(update_fields=update_fields)
            _record_save(connection, stored)
            _follow_owner(connection, getattr(stored and config_of(stored), "owner_id", None))
    except IntegrityError as error:
        raise _name_taken() from error
    commit_log.info("connection.saved", connection=connection.pk, kind=connection.kind)


def _record_save(connection: Connection, stored: Connection | None) -> None:
    if stored is None:
        return _record(connection, "connection.created")
    fields = audit.differing(connection, audit.values_of(stored, ["name", "profiles", "private"]))
    fields += audit.differing(config_of(connection), dict(config_of(stored)))
    return _record(connection, "connection.changed", fields=fields) if fields else None


def _record(connection: Connection, action: str, **details: Any) -> None:
    audit.record(
        connection.workspace_id,
        action,
        connection,
        id=connection.pk,
        kind=connection.kind,
        **details,
    )


@transaction.atomic
def delete(*, connection: Connection) -> None:
    """The rest follows from `pre_delete`, so that Django admin and a cascade do the same."""
    _record(connection, "connection.deleted")
    commit_log.info("connection.deleted", connection=connection.pk, kind=connection.kind)
    connection.delete()


@receiver(pre_delete, sender=Connection)
def withdraw_consent(instance: Connection, **kwargs: Any) -> None:
    approvals.withdraw(instance)
    shares.end_all(workspace_id=instance.workspace_id, party=Party.connection(instance.pk))


def merged(before: Config, changes: Mapping[str, Any]) -> Config:
    kind, stored = type(before), before.revealed()
    after = parse_config(kind, stored | dict(changes))
    if after.destination == before.destination:
        return after
    if before.stored_credentials and not changes.keys() & {*before.CREDENTIALS}:
        raise Refusal(
            "Stored credentials are never sent to a new destination. Give them again.",
            code="credentials_needed",
            field=before.stored_credentials[0],
        )
    left_behind = {*before.CREDENTIALS, *before.EXEMPTIONS}
    return parse_config(
        kind, {k: v for k, v in stored.items() if k not in left_behind} | dict(changes)
    )


def _fill(
    connection: Connection, *, name: str, config: Config, profiles: Iterable[str] | None
) -> None:
    workspace = connection.workspace
    connection.name = "-".join(name.lower().split())
    if not re.fullmatch(r"[a-z0-9_-]{1,40}", connection.name):
        raise Refusal("A name has 1 to 40 of the characters a-z, 0-9, - and _.", field="name")
    if workspace.connections.filter(name=connection.name).exclude(pk=connection.pk).exists():
        raise _name_taken()
    if profiles is not None:
        connection.profiles = sorted({_profile_id(workspace, wanted) for wanted in profiles})
    if getattr(config, "owner_id", None) and not workspace.is_personal:
        raise Refusal(
            "In a shared workspace, each member pairs their own account.", field="owner_id"
        )
    connection.config = json.dumps(config.revealed())


def _set_private(connection: Connection, private: bool | None) -> None:
    """Only an SSH host is private unasked, since a local address is often a forge or a proxy."""
    if private and connection.kind not in ANSWERING_KINDS:
        raise Refusal("Only a host, a site or an MCP server can be private.", field="private")
    connection.private = connection.kind == Kind.SSH if private is None else private


def require_reachable(connection: Connection) -> None:
    config = config_of(connection)
    if isinstance(config, McpHttpServer | HttpApi):
        require_public(connection.workspace, web_host(config.url), field="url")
    elif isinstance(config, Feed):
        require_public(connection.workspace, web_host(config.url), field="url")
        _require_patience(config)
    elif isinstance(config, Mailbox):
        require_public(connection.workspace, config.host, field="host")
        if config.smtp_host:
            require_public(connection.workspace, config.smtp_host, field="smtp_host")


def _require_patience(feed: Feed) -> None:
    """Only a server of one's own may be asked more often than once a minute."""
    if feed.interval < (least := feed.LEAST_PUBLIC_INTERVAL) and not is_private(web_host(feed.url)):
        message = f"The interval for a public address is {least} seconds or more."
        raise Refusal(message, field="interval")


def _profile_id(workspace: Workspace, wanted: str) -> str:
    try:
        return catalogue.require(workspace, wanted).id
    except Refusal as refusal:
        refusal.field = "profiles"
        raise


def require_public(workspace: Workspace, host: str, *, field: str) -> None:
    """An early answer for the owner. The driver checks again each time that it connects."""
    if workspace.is_admin:
        return
    try:
        public_host(host)
    except UnknownHost as error:
        raise Refusal(str(error), field=field) from None
    except PrivateAddress as error:
        message = f"{error} Only admins can reach one."
        raise Forbidden(message, code="admin_only", field=field) from None


def _follow_owner(connection: Connection, owner_before: int | None) -> None:
    """A personal bot that knows its owner's account is a channel too."""
    if not (person := connection.workspace.person):
        return
    owner_id = getattr(config_of(connection), "owner_id", None)
    if owner_before and not owner_id:
        connection.channels.all().delete()
    elif owner_id != owner_before:
        fields = {"user": person, "name": connection.name, "config": "{}"}
        connection.channels.get_or_create(kind=Channel.Kind.TELEGRAM, defaults=fields)


def _name_taken() -> Refusal:
    return Refusal("You have a connection with this name.", code="name_taken", field="name")
