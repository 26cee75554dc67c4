"""Finds the earlier call that a tool call would repeat."""

import hashlib
import json

from django.db.models import Q

from agents.tools import Arguments, Result
from sessions_app.models import Message, Run, ToolCall

ALREADY_MADE = "This call was made before the run was cut short, so it was not made again."


def fingerprint(name: str, arguments: Arguments) -> str:
    return hashlib.sha256(json.dumps([name, arguments], sort_keys=True).encode()).hexdigest()


def earlier_result(run: Run, call: ToolCall) -> Result | None:
    """If the run goes on from a failed one that completed this very call, its result."""
    if not run.continues_id:
        return None
    twins = ToolCall.objects.filter(run__in=run.earlier_runs(), fingerprint=call.fingerprint)
    twin = twins.filter(completed=True).select_related("result").last()
    if twin is None or twin.result is None:
        return None
    return Result(f"{ALREADY_MADE} Its result was:\n{twin.result.content}", twin.is_error)


def may_repeat_interrupted(run: Run, call: ToolCall) -> bool:
    """Could this call do again what an interrupted one may already have done?

    A model rewords its retries, or takes another tool. So until the next turn, every call of the
    same tool or through the same connection counts. After that, only an identical call does.
    """
    same_way = Q(name=call.name)
    if call.connection_id:
        same_way |= Q(connection=call.connection_id)
    made = ToolCall.objects.filter(same_way, run__session=run.session_id, started_at__isnull=False)
    interrupted = made.filter(status=ToolCall.Status.INTERRUPTED).last()
    if interrupted is None:
        return False
    later_turns = Message.objects.filter(
        session=run.session, role=Message.Role.USER, pk__gt=interrupted.message_id
    )
    if interrupted.run_id in [r.pk for r in run.earlier_runs()] or not later_turns.exists():
        return True
    twin = made.filter(fingerprint=call.fingerprint).last()
    return twin is not None and twin.status == ToolCall.Status.INTERRUPTED
