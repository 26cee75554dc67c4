"""Signs a connection in and out with OAuth, and wakes the work that has waited for that."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import Signal, receiver
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from agents.drivers.configs import Mailbox
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.accounts import scopes
from sessions_app.connections import access_tokens, checks
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import AuditEntry, Authorization, Connection, Membership, Run, User
from sessions_app.runs import lifecycle
from sessions_app.workspaces import access, audit

Status = Authorization.Status

signed_in = Signal()
"""With `connection`, inside the transaction that stores its tokens."""

_NOT_PENDING = {"state": "", "pending": "", "started_by": None}


def is_possible(connection: Connection) -> bool:
    config = connection.sign_in_config
    return bool(config.oauth_issuer) if isinstance(config, Mailbox) else config is not None


def status_of(connection: Connection) -> str:
    """Empty for a connection that does not sign in, as far as navi knows."""
    if row := getattr(connection, "authorization", None):
        return str(row.status)
    is_mailbox = connection.kind == Connection.Kind.IMAP
    return Status.NEEDED.value if is_mailbox and is_possible(connection) else ""


def problem_of(connection: Connection) -> str:
    return connection.authorization.problem if hasattr(connection, "authorization") else ""


def redirect_uri(connection: Connection, *, opened_at: str) -> str:
    """Only the browser goes there, so the address at which navi was opened will do behind NAT."""
    public = settings.NAVI_PUBLIC_URL
    base = public if public.lower().startswith("https:") else opened_at
    return f"{base.rstrip('/')}/oauth/{connection.pk}/callback"


def start(*, connection: Connection, by: User, opened_at: str) -> str:
    """Returns the address at which to sign in. Until that is done, the present sign-in stays."""
    if not is_possible(connection):
        raise Refusal(
            "Only an HTTP MCP server, or a mailbox with an oauth_issuer, can sign in.",
            code="no_sign_in",
        )
    # Another account there would inherit its safe tools and its shares.
    scopes.require_approve("sign a connection in")
    try:
        uri = redirect_uri(connection, opened_at=opened_at)
        started = access_tokens.client_of(connection).start(uri)
    except ToolError as error:
        raise Refusal(f"The sign-in could not start. {error}", code="sign_in_failed") from None
    with locks.writing():
        _require_unchanged(connection)
        pending = {"state": started.state, "pending": started.pending, "started_by": by}
        Authorization.objects.update_or_create(connection=connection, defaults=pending)
    return started.url


def finish(*, connection_id: int, state: str, callback_url: str) -> Connection:
    """`state` is the proof: only whoever started the sign-in was given it, and it works once."""
    rows = Authorization.objects.filter(pk=connection_id)
    with locks.writing():
        row = rows.select_for_update().first()
        if not (row and row.state and constant_time_compare(row.state, state)):
            raise Refusal("This sign-in has been used, or a newer one was started.", code="unknown")
        rows.update(**_NOT_PENDING)
    connection = row.connection
    owners = access.in_force().filter(workspace=connection.workspace, role=Membership.Role.OWNER)
    if not owners.filter(user=row.started_by_id).exists():
        raise Refusal("Whoever started this sign-in is no longer an owner.", code="role")
    try:
        issued = access_tokens.client_of(connection).finish(row.pending, callback_url)
    except ToolError as error:
        raise Refusal(str(error), code="sign_in_failed") from None
    with locks.writing():
        _require_unchanged(connection)
        if _may_be_another_account(connection, row.started_by):
            connection.grants.all().delete()
        fields = access_tokens.fields_of(issued) | {"signed_in_at": timezone.now()}
        Authorization.objects.update_or_create(connection=connection, defaults=fields)
        _record(connection, "connection.signed_in", by=row.started_by)
        access_tokens.settle(connection)
        signed_in.send(Connection, connection=connection)
    connection = Connection.objects.filter(pk=connection.pk).first() or connection
    if connection.kind == Connection.Kind.MCP_HTTP:
        checks.check(connection=connection)  # It stores the tools that this account is offered.
    wake_runs(connection)
    return connection


def sign_out(*, connection: Connection) -> bool:
    """navi forgets the tokens. Returns whether the service has withdrawn them too."""
    with locks.writing():
        rows = Authorization.objects.filter(connection=connection, status=Status.SIGNED_IN)
        if (row := rows.select_for_update().first()) is None:
            raise Conflict("The connection is not signed in.", code="not_signed_in")
        rows.update(
            version=F("version") + 1, signed_in_at=None, **Authorization.EMPTY | _NOT_PENDING
        )
        if connection.kind == Connection.Kind.MCP_HTTP:
            connection.grants.all().delete()
        _record(connection, "connection.signed_out")
    with suppress(ToolError):
        return access_tokens.client_of(connection).revoke(row.renewal)
    return False


def note_waiting_run(connection: Connection) -> None:
    """Call it once the run is parked: a sign-in that came just before that has not woken it."""
    stored = Connection.objects.filter(pk=connection.pk).first()
    if stored and status_of(stored) in (Status.NEEDED, Status.EXPIRED):
        access_tokens.tell_owners(stored, problem_of(stored))
    else:
        wake_runs(connection)


def wake_runs(connection: Connection) -> None:
    """A run that waits for another of the workspace's connections only parks again."""
    waiting = Run.objects.of(connection.workspace_id).filter(
        ended_at=None, status=Run.Status.PARKED, reason=Run.Reason.SIGN_IN
    )
    for pk in waiting.values_list("pk", flat=True):
        lifecycle.resume(run_id=pk)


@receiver([post_save, post_delete], sender=Connection)
def wake_after_change(instance: Connection, **kwargs: Any) -> None:
    """It may have been given a password or a header instead, or be gone."""
    if instance.kind in Connection.SIGNING_IN and not kwargs.get("created"):
        transaction.on_commit(lambda: wake_runs(instance), robust=True)


def _may_be_another_account(connection: Connection, by: User | None) -> bool:
    """An MCP server does not say whose its token is. A mailbox's account is its username.

    Whoever replaces their own expired sign-in is taken to stay with their account.
    """
    row = Authorization.objects.filter(connection=connection).first()
    if connection.kind != Connection.Kind.MCP_HTTP or row is None or row.status == Status.NEEDED:
        return False
    earlier = AuditEntry.objects.of(connection.workspace_id).filter(
        action="connection.signed_in", details__id=connection.pk
    )
    last = earlier.order_by("id").last()
    return not (row.status == Status.EXPIRED and last and by and last.actor == by.username)


def _require_unchanged(connection: Connection) -> None:
    stored = Connection.objects.select_for_update().filter(pk=connection.pk).first()
    now, then = stored and stored.sign_in_config, connection.sign_in_config
    if not (now and then and now.sign_in_terms == then.sign_in_terms):
        raise Conflict("The connection was changed meanwhile. Sign in again.", code="changed")


def _record(connection: Connection, action: str, *, by: User | None = None) -> None:
    audit.record(connection.workspace_id, action, connection, by=by, id=connection.pk)
