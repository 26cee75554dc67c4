"""Consent for risky tool calls: asking, answering, and the standing answers."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

import structlog
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone

from agents.text import clip, storable, unix_newlines
from agents.tools import Arguments, Consent
from sessions_app import commit_log, signals
from sessions_app.accounts import scopes
from sessions_app.consent.conditions import Condition
from sessions_app.conversations import conversations
from sessions_app.errors import Conflict, Refusal
from sessions_app.live import stream
from sessions_app.models import (
    Approval,
    Connection,
    Grant,
    Level,
    Membership,
    Message,
    Notification,
    Run,
    ToolCall,
    User,
    Workspace,
)
from sessions_app.models.approvals import NEWER_EVENTS_SHOWN
from sessions_app.notifications import copies, inbox
from sessions_app.on_call import escalations
from sessions_app.queue import leases
from sessions_app.queue.leases import Lease
from sessions_app.queue.wakeups import wake
from sessions_app.runs import lifecycle, repeats
from sessions_app.trust import shares
from sessions_app.workspaces import access, audit, doors

log = structlog.get_logger()

APPROVAL_TTL = timedelta(hours=24)
MAX_COMMENT_LENGTH = 2000
RECONSIDER = (
    "Not made yet: a newer event came while this call awaited the user's approval. Read that "
    "event and decide again. If the call is still right, make it again exactly as it was."
)


class Decision(models.TextChoices):
    ALLOW = "allow"
    ALWAYS = "always"
    DENY = "deny"


@dataclass(frozen=True)
class Question:
    """Its fields, besides `consent`, are the approval's."""

    consent: Consent
    is_risky: bool
    is_repeat: bool
    audience: str = ""
    discloses: Sequence[str] = ()
    disclosure: str = ""


def is_granted(*, workspace: Workspace, tool: str, scope: str, arguments: Arguments) -> bool:
    grants = workspace.grants.filter(
        Q(scope_digest__in=["", _digest(scope)]) | Q(condition__isnull=False)
    )
    for each in grants.filter(tool=tool):
        if each.condition is None:
            return True
        condition = Condition(**each.condition)
        if each.scope_digest == _digest(scope, condition) and condition.allows(arguments):
            return True
    return False


@transaction.atomic
def grant(
    *,
    workspace: Workspace,
    tool: str,
    scope: str = "",
    summary: str = "",
    connection_id: int | None = None,
    condition: Condition | None = None,
    by: User | None = None,
) -> Grant:
    """Stop asking about this scope of a tool, or with no scope about any call of it."""
    defaults: dict[str, Any] = {
        "scope": scope,
        "summary": summary if scope else "",
        "connection_id": connection_id,
        "granted_by": by,
    }
    if condition:
        defaults |= {"summary": f"{summary}, {condition}", "condition": asdict(condition)}
    digest = _digest(scope, condition)
    made, is_new = workspace.grants.get_or_create(tool=tool, scope_digest=digest, defaults=defaults)
    if is_new:
        _record_grant(made, "grant.created")
    return made


@transaction.atomic
def revoke(*, grant: Grant) -> None:
    if Grant.objects.filter(pk=grant.pk).delete()[0]:
        _record_grant(grant, "grant.revoked")


def _record_grant(grant: Grant, action: str) -> None:
    subject = f"{grant.tool} on {grant.connection}" if grant.connection else grant.tool
    audit.record(
        grant.workspace_id, action, subject, id=grant.pk, every_call=not grant.scope_digest
    )


def request(
    lease: Lease[Run], *, call: ToolCall, arguments: Arguments, question: Question
) -> Approval | None:
    """Ask the owner, and park the run until they answer. The caller holds the session's lock.

    A call that was put off by a newer event keeps its approval. If that has its answer already,
    it is returned, and the run goes on.
    """
    run, consent = lease.job, question.consent
    assert run.session_id
    lease.write()
    ToolCall.objects.filter(pk=call.pk).update(status=ToolCall.Status.AWAITING_APPROVAL)
    kept = _take_over(call, arguments, consent)
    if kept and kept.status != Approval.Status.PENDING:
        return kept
    expires_at = kept.expires_at if kept else timezone.now() + APPROVAL_TTL
    lifecycle.park(lease, reason=Run.Reason.APPROVAL, detail=consent.summary, due_at=expires_at)
    stream.changed(run.workspace_id, "approvals")
    if kept:
        escalations.take_up(kept)
        return None
    lifecycle.cancel_approvals(run)
    approval = Approval.objects.create(
        workspace_id=run.workspace_id,
        session_id=run.session_id,
        call=call,
        connection_id=consent.connection_id,
        tool=call.name,
        arguments=arguments,
        summary=consent.summary,
        scope=consent.scope,
        diff=consent.diff,
        basis=consent.basis,
        is_risky=question.is_risky,
        is_repeat=question.is_repeat,
        audience=question.audience,
        discloses=[*question.discloses],
        disclosure=question.disclosure,
        expires_at=expires_at,
    )
    asked = f"{clip(consent.summary, 300)}\n{question.disclosure}"
    inbox.create(
        workspace_id=run.workspace_id,
        message=f"{Notification.APPROVAL_NEEDED} {asked}".strip(),
        level=Level.INTERVENTION,
        run=run,
        approval=approval,
    )
    with doors.through(doors.Via.AGENT):
        _record(approval, "approval.requested")
    signals.approval_requested.send(Approval, approval=approval)
    commit_log.info("approval.requested", approval=approval.pk, tool=call.name, run=run.pk)
    return None


def reconsider(run: Run) -> bool:
    """Put off the call that the run waits on, so that the model decides again.

    False if the owner has answered meanwhile. The caller holds the session's lock.
    """
    waiting = Approval.objects.filter(call__run=run, status=Approval.Status.PENDING)
    if not waiting.update(is_reconsidered=True):
        return False
    lifecycle.answer_open_calls(run, RECONSIDER)
    Run.objects.filter(pk=run.pk).update(**leases.revoked(due_at=timezone.now()))
    wake(Run)
    stream.changed(run.workspace_id, "approvals")
    return True


def _take_over(call: ToolCall, arguments: Arguments, consent: Consent) -> Approval | None:
    earlier = Approval.objects.filter(
        call__run=call.run_id,
        is_reconsidered=True,
        tool=call.name,
        scope=consent.scope,
        basis=consent.basis,
    )
    for approval in earlier.exclude(status=Approval.Status.CANCELLED):
        if repeats.fingerprint("", approval.arguments) == repeats.fingerprint("", arguments):
            approval.call, approval.is_reconsidered = call, False
            approval.save(update_fields=["call", "is_reconsidered"])
            return approval
    return None


def decide(
    *,
    approval: Approval,
    decision: str,
    by: Membership,
    via: str,
    comment: str = "",
    fixed: Iterable[str] | None = None,
    arguments: Arguments | None = None,
) -> None:
    """With "always", `fixed` names the arguments that later calls must share with this one.

    With "allow", `arguments` take the place of the agent's.
    """
    access.require(by, Membership.Role.RESPONDER)
    scopes.require_approve("answer an approval")
    if decision == Decision.ALWAYS and approval.is_repeat:
        raise Refusal("The repeat of an interrupted call can only be allowed once.")
    if decision == Decision.ALWAYS and not approval.offers_always:
        raise Refusal("No share can cover these words, so this call can only be allowed once.")
    if fixed is not None and not (decision == Decision.ALWAYS and approval.takes_conditions):
        raise Refusal("Only “always” for an MCP tool can fix arguments.", field="fixed")
    if arguments is not None and decision != Decision.ALLOW:
        raise Refusal("Only “allow” takes edited arguments.", field="arguments")
    if arguments is not None and approval.is_draft:
        arguments = _edited_draft(approval, arguments)
    condition = None if fixed is None else Condition.fixing(fixed, of=approval.arguments)
    comment = unix_newlines(storable(comment)).strip()
    if len(comment) > MAX_COMMENT_LENGTH:
        raise Refusal(f"The limit is {MAX_COMMENT_LENGTH:,} characters.", field="comment")
    status = Approval.Status.DENIED if decision == Decision.DENY else Approval.Status.ALLOWED
    if not (approval.session and approval.call):
        raise _too_late(approval)
    with conversations.lock(approval.session):
        if approval.expires_at <= timezone.now() or not close(
            approval, status, comment, by=by.user, via=via
        ):
            raise _too_late(approval)
        if arguments is not None and arguments != approval.arguments:
            _edit(approval, arguments)
        is_edited, is_always = approval.asked_arguments is not None, decision == Decision.ALWAYS
        _record(
            approval,
            f"approval.{status}",
            by=by.user,
            always=is_always or None,
            edited=is_edited or None,
        )
        if decision == Decision.ALWAYS:
            shares.add_all(approval.workspace_id, approval.shareable, approval.audience, by=by.user)
        if decision == Decision.ALWAYS and approval.is_risky:
            grant(
                workspace=approval.workspace,
                tool=approval.tool,
                scope=approval.scope,
                summary=approval.summary,
                connection_id=approval.connection_id,
                condition=condition,
                by=by.user,
            )
        lifecycle.resume(run_id=approval.call.run_id)
    log.info("approval.decided", approval=approval.pk, decision=decision)


def _edited_draft(approval: Approval, arguments: Arguments) -> Arguments:
    """Only the text can change, so the mail goes to whom the question named."""
    text = arguments.get("text")
    if not (isinstance(text, str) and text.strip()):
        raise Refusal("The answer has no text. To send nothing, deny it.", field="arguments")
    return approval.arguments | {"text": storable(text)}


def _too_late(approval: Approval) -> Conflict:
    message = f"This approval is no longer waiting for an answer. {approval.who_answered}"
    return Conflict(message.strip(), code="decided")


def _edit(approval: Approval, arguments: Arguments) -> None:
    """The tool checks them as the call is made, as it does the agent's."""
    approval.refresh_from_db(fields=["is_reconsidered"])
    if approval.is_reconsidered:
        raise Conflict(
            "The agent is reconsidering this call after a newer event, so it cannot be edited now.",
            code="reconsidered",
        )
    approval.asked_arguments, approval.arguments = approval.arguments, arguments
    if not approval.is_draft:  # whose summary names the recipient, and still holds
        approval.summary = f"Edited from: {approval.summary}"
    approval.diff = approval.note = ""  # They were about the agent's arguments.
    approval.save(update_fields=["asked_arguments", "arguments", "summary", "diff", "note"])


def close(
    approval: Approval, status: str, comment: str = "", *, by: User | None = None, via: str = ""
) -> bool:
    pending = Approval.objects.filter(pk=approval.pk, status=Approval.Status.PENDING)
    outcome = {"status": status, "comment": comment, "decided_by": by, "decided_via": via}
    closed = pending.update(decided_at=timezone.now(), **outcome)
    approval.refresh_from_db(fields=["decided_at", *outcome])
    if closed:
        escalations.end_with_approvals([approval.pk], by=by)
        copies.revise(approval_ids=[approval.pk])
    if closed and not by:
        _record(approval, f"approval.{status}")
    stream.changed(approval.workspace_id, "approvals")
    if approval.session:
        stream.sync(approval.session)
    return bool(closed)


def _record(approval: Approval, action: str, **details: Any) -> None:
    details = {"id": approval.pk, "session": approval.session_id} | details
    audit.record(approval.workspace_id, action, approval.subject, **details)


def withdraw(connection: Connection) -> None:
    """Cancel the questions about a connection that is deleted, or now leads somewhere else."""
    for approval in connection.approvals.filter(status=Approval.Status.PENDING):
        if not (approval.session and approval.call):
            continue  # Its session has just been deleted, which cancelled it.
        with conversations.lock(approval.session):
            if close(approval, Approval.Status.CANCELLED):
                lifecycle.resume(run_id=approval.call.run_id)


def pending_count(workspace_id: int) -> int:
    return Approval.objects.filter(
        workspace_id=workspace_id, status=Approval.Status.PENDING
    ).count()


def with_newer_events(approvals: models.QuerySet[Approval]) -> models.QuerySet[Approval]:
    """Adds `newer_events`: how many have come to its conversation since it was asked."""
    records = Message.objects.filter(
        session__conversation=models.OuterRef("session__conversation"),
        kind=Message.Kind.EVENT,
        created_at__gt=models.OuterRef("created_at"),
    )
    count = records.order_by().values(count=models.Func("pk", function="COUNT"))
    return approvals.annotate(newer_events=models.Subquery(count, models.IntegerField()))


def with_events(approvals: models.QuerySet[Approval]) -> list[Approval]:
    """Reads `event` and `events_since` for all of them at once."""
    records = Message.objects.filter(kind=Message.Kind.EVENT).order_by("-id").values("pk")
    asked_at = models.OuterRef("created_at")
    cause = records.filter(session=models.OuterRef("session"), created_at__lte=asked_at)
    newer = records.filter(
        session__conversation=models.OuterRef("session__conversation"), created_at__gt=asked_at
    )
    subqueries = {
        f"record_{n}": models.Subquery(newer[n : n + 1]) for n in range(NEWER_EVENTS_SHOWN)
    }
    found: list[Any] = list(approvals.annotate(cause=models.Subquery(cause[:1]), **subqueries))
    events = Message.objects.in_bulk(
        [getattr(each, name) for each in found for name in ("cause", *subqueries)]
    )
    for each in found:
        each.event = events.get(each.cause)
        each.events_since = [events[pk] for name in subqueries if (pk := getattr(each, name))]
    return found


def _digest(scope: str, condition: Condition | None = None) -> str:
    if condition:
        scope += json.dumps(asdict(condition), sort_keys=True)
    return hashlib.sha256(scope.encode()).hexdigest() if scope else ""
