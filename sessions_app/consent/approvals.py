"""Consent for risky tool calls: asking, answering, and the standing answers."""

import hashlib
from datetime import timedelta

import structlog
from django.db import models
from django.utils import timezone

from agents.text import clip
from agents.tools import Arguments, Consent
from sessions_app import commit_log, signals
from sessions_app.conversations import conversations
from sessions_app.errors import Conflict, Refusal
from sessions_app.live import stream
from sessions_app.models import Approval, Connection, Grant, Level, Message, Run, ToolCall, User
from sessions_app.notifications import inbox
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle

log = structlog.get_logger()

APPROVAL_TTL = timedelta(hours=24)


class Decision(models.TextChoices):
    ALLOW = "allow"
    ALWAYS = "always"
    DENY = "deny"


def is_granted(*, user: User, tool: str, scope: str) -> bool:
    return user.grants.filter(tool=tool, scope_digest__in=["", _digest(scope)]).exists()


def grant(
    *, user: User, tool: str, scope: str = "", summary: str = "", connection_id: int | None = None
) -> Grant:
    """Stop asking about this scope of a tool, or with no scope about any call of it."""
    defaults = {"summary": summary if scope else "", "connection_id": connection_id}
    return user.grants.get_or_create(tool=tool, scope_digest=_digest(scope), defaults=defaults)[0]


def request(
    lease: Lease[Run], *, call: ToolCall, arguments: Arguments, consent: Consent, is_repeat: bool
) -> None:
    """Ask the owner, and park the run until they answer. The caller holds the session's lock."""
    run = lease.job
    assert run.session_id
    expires_at = timezone.now() + APPROVAL_TTL
    lifecycle.park(lease, reason=Run.Reason.APPROVAL, detail=consent.summary, due_at=expires_at)
    ToolCall.objects.filter(pk=call.pk).update(status=ToolCall.Status.AWAITING_APPROVAL)
    approval = Approval.objects.create(
        user_id=run.user_id,
        session_id=run.session_id,
        call=call,
        connection_id=consent.connection_id,
        tool=call.name,
        arguments=arguments,
        summary=consent.summary,
        scope=consent.scope,
        diff=consent.diff,
        basis=consent.basis,
        is_repeat=is_repeat,
        expires_at=expires_at,
    )
    inbox.create(
        user_id=run.user_id,
        message=f"Approval needed: {clip(consent.summary, 300)}",
        level=Level.INTERVENTION,
        run=run,
    )
    signals.approval_requested.send(Approval, approval=approval)
    stream.changed(run.user_id, "approvals")
    commit_log.info("approval.requested", approval=approval.pk, tool=call.name, run=run.pk)


def decide(*, approval: Approval, decision: str) -> None:
    if decision == Decision.ALWAYS and approval.is_repeat:
        raise Refusal("The repeat of an interrupted call can only be allowed once.")
    status = Approval.Status.DENIED if decision == Decision.DENY else Approval.Status.ALLOWED
    with conversations.lock(approval.session):
        if approval.expires_at <= timezone.now() or not close(approval, status):
            raise Conflict("This approval is no longer waiting for an answer.", code="decided")
        if decision == Decision.ALWAYS:
            grant(
                user=approval.user,
                tool=approval.tool,
                scope=approval.scope,
                summary=approval.summary,
                connection_id=approval.connection_id,
            )
        lifecycle.resume(run_id=approval.call.run_id)
    log.info("approval.decided", approval=approval.pk, decision=decision)


def close(approval: Approval, status: str) -> bool:
    pending = Approval.objects.filter(pk=approval.pk, status=Approval.Status.PENDING)
    closed = pending.update(status=status, decided_at=timezone.now())
    approval.refresh_from_db(fields=["status", "decided_at"])
    stream.changed(approval.user_id, "approvals")
    stream.sync(approval.session)
    return bool(closed)


def withdraw(connection: Connection) -> None:
    """Cancel the questions about a connection that is deleted, or now leads somewhere else."""
    for approval in connection.approvals.filter(status=Approval.Status.PENDING):
        with conversations.lock(approval.session):
            if close(approval, Approval.Status.CANCELLED):
                lifecycle.resume(run_id=approval.call.run_id)


def pending_count(user_id: int) -> int:
    return Approval.objects.filter(user_id=user_id, status=Approval.Status.PENDING).count()


def with_newer_events(approvals: models.QuerySet[Approval]) -> models.QuerySet[Approval]:
    """Adds `newer_events`: how many have come to its conversation since it was asked."""
    records = Message.objects.filter(
        session__conversation=models.OuterRef("session__conversation"),
        kind=Message.Kind.EVENT,
        created_at__gt=models.OuterRef("created_at"),
    )
    count = records.order_by().values(count=models.Func("pk", function="COUNT"))
    return approvals.annotate(newer_events=models.Subquery(count, models.IntegerField()))


def _digest(scope: str) -> str:
    return hashlib.sha256(scope.encode()).hexdigest() if scope else ""
