"""Hands a connection's access token to whoever uses it, and renews that in time.

A refresh token may work only once, and a second use can make the service withdraw the whole
sign-in. So one worker claims the row, and a token that may have been spent is never sent again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import structlog
from django.db.models import F, QuerySet
from django.utils import timezone

from agents import drivers
from agents.drivers.configs import Config, Mailbox, McpHttpServer, SignsIn
from agents.tools import OutcomeUnknown, ToolError, Unauthorized, Unreachable
from sessions_app import locks
from sessions_app.models import Authorization, Connection
from sessions_app.notifications import inbox
from sessions_app.workspaces import audit, doors

log = structlog.get_logger()

C = TypeVar("C", bound=Config)
T = TypeVar("T")
Status = Authorization.Status

RENEW_AFTER_SHARE = 0.75
"""Of an access token's life."""
CLAIM_LASTS = timedelta(seconds=60)
"""Well over what a renewal may take."""
WAIT_FOR_RENEWAL_SECONDS = 30
LONGEST_BACKOFF_SECONDS = 300
TELL_AFTER_FAILURES = 5

_IN_DOUBT = "A renewal was cut off, and its token must not be sent a second time."


class NoToken(Unreachable):
    """The work can go on after `retry_after`, or without that, once an owner has signed in."""

    def __init__(
        self, connection: Connection, why: str = "", *, retry_after: float | None = None
    ) -> None:
        what = "cannot renew its sign-in for now" if retry_after else "needs a sign-in"
        super().__init__(f"“{connection}” {what}. {why}".strip(), retry_after=retry_after)
        self.connection = connection


def use(connection: Connection, config: C, act: Callable[[C], T]) -> T:
    """Calls `act` with the config, and in it the access token if the connection signs in.

    `config` may be unsaved. If it leads elsewhere than the sign-in did, it gets no token.
    """
    if not isinstance(config, SignsIn) or (isinstance(config, Mailbox) and not config.oauth_issuer):
        return act(config)
    row = _row(connection, config)
    if isinstance(config, McpHttpServer) and (row is None or row.status == Status.NEEDED):
        return _without_token(connection, config, lambda: act(config))
    token = _usable(connection, config, row).access_token
    with suppress(Unauthorized):
        return act(config.with_token(token))
    # The service turned it away unread, so trying again cannot act twice.
    row = _usable(connection, config, _row(connection, config), refused=token)
    try:
        return act(config.with_token(row.access_token))
    except Unauthorized:
        if isinstance(config, Mailbox):
            raise  # More likely its username is wrong, and the server's words say so.
        _expire(row, "The server refuses a token that was just issued.")
        raise NoToken(connection) from None


def renew_due() -> None:
    """So that a connection which is seldom used stays signed in, or its owners hear of it early."""
    due = Authorization.objects.filter(
        renew_at__lte=timezone.now(), connection__workspace__is_active=True
    )
    for pk in list(due.order_by("renew_at").values_list("pk", flat=True)):
        if row := due.filter(pk=pk).select_related("connection__workspace").first():
            _renew(row)


def fields_of(issued: "drivers.oauth.Issued") -> dict[str, Any]:
    """Those of a row that holds these tokens."""
    expires_at = renew_at = None
    if issued.expires_at:
        life = issued.expires_at - issued.issued_at
        # A token that lasts for centuries is no date that a database takes.
        expires_at = datetime.fromtimestamp(issued.issued_at + min(life, 10**9), UTC)
        early = min(life, 10**9) * (1 - RENEW_AFTER_SHARE) if issued.can_renew else 0
        renew_at = expires_at - timedelta(seconds=early)
    return Authorization.EMPTY | {
        "status": Status.SIGNED_IN,
        "access_token": issued.access_token,
        "renewal": issued.renewal,
        "is_reusable": issued.is_reusable,
        "expires_at": expires_at,
        "renew_at": renew_at,
    }


def client_of(connection: Connection) -> "drivers.oauth.Client":
    config = connection.sign_in_config
    assert config
    return drivers.oauth.Client(config, allow_private=connection.workspace.is_admin)


def tell_owners(connection: Connection, problem: str = "") -> None:
    why = f" {problem}" if problem else ""
    inbox.tell_once(
        workspace_id=connection.workspace_id,
        topic=f"sign-in:{connection.pk}",
        message=f"“{connection}” needs a sign-in.{why} Work that uses it waits until then.",
        link=connection.page,
    )


def settle(connection: Connection) -> None:
    """The next trouble is news again."""
    for topic in ("sign-in", "renewal"):
        inbox.settle(workspace_id=connection.workspace_id, topic=f"{topic}:{connection.pk}")


def note_open(connection: Connection) -> None:
    """Its server has answered, so if navi holds no token, it wants none."""
    unused = Authorization.objects.filter(connection=connection, status=Status.NEEDED, state="")
    if unused.delete()[0]:
        settle(connection)


def forget(connection: Connection) -> None:
    """Its tokens, or the lack of them, no longer count."""
    Authorization.objects.filter(connection=connection).delete()
    settle(connection)


def _row(connection: Connection, config: SignsIn) -> Authorization | None:
    rows = Authorization.objects.select_related("connection__workspace")
    row = rows.filter(connection=connection.pk).first()
    saved = row and row.connection.sign_in_config
    return row if saved and saved.sign_in_terms == config.sign_in_terms else None


def _without_token(connection: Connection, config: McpHttpServer, act: Callable[[], T]) -> T:
    """Only its answer shows whether an MCP server wants a sign-in."""
    try:
        return act()
    except Unauthorized as refusal:
        if config.headers:
            raise
        with locks.writing():
            saved = Connection.objects.select_for_update().filter(pk=connection.pk).first()
            if saved and saved.sign_in_config == config:
                Authorization.objects.get_or_create(connection=saved)
        raise NoToken(connection, str(refusal)) from None


def _usable(
    connection: Connection, config: SignsIn, row: Authorization | None, *, refused: str = ""
) -> Authorization:
    """The row, once its token is worth sending."""
    deadline = time.monotonic() + WAIT_FOR_RENEWAL_SECONDS
    is_new = False
    while row and row.status == Status.SIGNED_IN:
        now = timezone.now()
        has_expired = row.expires_at is not None and row.expires_at <= now
        if is_new or not (has_expired or row.access_token == refused):
            return row
        if row.is_renewing and time.monotonic() > deadline:
            raise NoToken(connection, retry_after=WAIT_FOR_RENEWAL_SECONDS)
        if row.is_renewing:
            time.sleep(0.1)
        elif row.failures and row.renew_at and row.renew_at > now:
            raise NoToken(connection, row.problem, retry_after=(row.renew_at - now).total_seconds())
        else:
            is_new = _renew(row)
        row = _row(connection, config)
    raise NoToken(connection)


def _renew(row: Authorization) -> bool:
    """Whether it got new tokens. It does nothing if the row has changed since it was read."""
    if row.is_renewing:
        return False
    if row.claimed_until and not row.is_reusable:
        _expire(row, _IN_DOUBT)
        return False
    client = client_of(row.connection)
    if not _write(row, claimed_until=timezone.now() + CLAIM_LASTS):
        return False
    try:
        issued = client.renew(row.renewal)
    except OutcomeUnknown as error:
        if row.is_reusable:
            _back_off(row, str(error))
        else:
            _expire(row, _IN_DOUBT)
    except Unreachable as error:
        _back_off(row, str(error))
    except ToolError as error:
        _expire(row, f"It could not be renewed. {error}")
    else:
        with locks.writing():
            had_failed = row.failures > 0
            if is_stored := _write(row, **fields_of(issued)):
                log.info("connection.renewed", connection=row.pk)
                if had_failed:
                    settle(row.connection)
        return is_stored
    return False


def _back_off(row: Authorization, problem: str) -> None:
    log.warning("connection.renewal_failed", connection=row.pk, error=problem)
    now, failures = timezone.now(), row.failures + 1
    renew_at = now + timedelta(seconds=min(2 ** min(failures + 1, 10), LONGEST_BACKOFF_SECONDS))
    is_felt = row.expires_at is None or row.expires_at <= now
    with locks.writing():
        fields = {"claimed_until": None, "failures": failures, "renew_at": renew_at}
        if _write(row, problem=problem, **fields) and is_felt and failures >= TELL_AFTER_FAILURES:
            inbox.tell_once(
                workspace_id=row.connection.workspace_id,
                topic=f"renewal:{row.pk}",
                message=f"navi cannot renew the sign-in of “{row.connection}”, and keeps trying. "
                f"{problem} Work that uses it waits.",
                link=row.connection.page,
            )


def _expire(row: Authorization, problem: str) -> None:
    connection = row.connection
    with locks.writing(), doors.through(doors.Via.NAVI):
        if _write(row, **Authorization.EMPTY | {"status": Status.EXPIRED, "problem": problem}):
            log.warning("connection.sign_in_expired", connection=row.pk, error=problem)
            audit.record(
                connection.workspace_id, "connection.sign_in_expired", connection, id=row.pk
            )
            tell_owners(connection, problem)


def _held(row: Authorization) -> QuerySet[Authorization]:
    """The row, unless it has been written since, or is that of a later sign-in."""
    return Authorization.objects.filter(
        pk=row.pk, version=row.version, signed_in_at=row.signed_in_at
    )


def _write(row: Authorization, **fields: Any) -> bool:
    if not _held(row).update(version=F("version") + 1, **fields):
        return False
    row.version += 1
    return True
