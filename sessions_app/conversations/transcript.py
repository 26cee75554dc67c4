"""A session's messages: writing them, and reading them back for a model."""

from dataclasses import asdict
from itertools import dropwhile
from typing import cast

from django.utils import timezone

from agents import messages
from agents.tools import Result
from sessions_app.live import stream
from sessions_app.models import Message, Run, Session, ToolCall

# More than any window is worth filling; the rest of a long session is not even read.
HISTORY_LENGTH = 500


def for_model(session: Session) -> list[messages.Message]:
    turns = session.messages.exclude(role=Message.Role.SYSTEM).order_by("-id")
    latest = list(turns.values_list("role", "content", "metadata")[:HISTORY_LENGTH])
    return [
        messages.Message(
            role=cast(messages.Role, role),
            content=content,
            tool_calls=tuple(messages.ToolCall(**call) for call in meta.get("tool_calls", ())),
            tool_call_id=meta.get("tool_call_id", ""),
        )
        for role, content, meta in dropwhile(lambda row: row[0] == "tool", reversed(latest))
    ]


def add_reply(*, run: Run, session: Session, reply: messages.Reply) -> list[ToolCall]:
    """Record the model's turn, and plan the calls that it asks for."""
    metadata = {"run_id": run.pk, "usage": asdict(reply.usage)}
    if reply.tool_calls:
        metadata |= {"tool_calls": [asdict(call) for call in reply.tool_calls]}
    message = session.messages.create(
        role=Message.Role.ASSISTANT, content=reply.content, metadata=metadata
    )
    for call in reply.tool_calls:
        stream.to_session(
            run,
            "tool_call",
            message_id=message.pk,
            call_id=call.id,
            name=call.name,
            arguments=call.arguments,
        )
    return ToolCall.objects.bulk_create(
        ToolCall(run=run, message=message, call_id=c.id, name=c.name, arguments=c.arguments)
        for c in reply.tool_calls
    )


def add_result(*, run: Run, call: ToolCall, result: Result, interrupted: bool = False) -> None:
    assert run.session_id
    result = result.storable()
    call.result = Message.objects.create(
        session_id=run.session_id,
        role=Message.Role.TOOL,
        content=result.text,
        metadata={"tool_call_id": call.call_id, "name": call.name, "is_error": result.is_error},
    )
    call.status = ToolCall.Status.INTERRUPTED if interrupted else ToolCall.Status.DONE
    call.is_error = result.is_error
    call.ended_at = timezone.now()
    call.save()


def announce_result(*, run: Run, call: ToolCall) -> None:
    assert call.result
    stream.to_session(
        run,
        "tool_result",
        message_id=call.result.pk,
        call_id=call.call_id,
        name=call.name,
        content=call.result.content,
        is_error=call.is_error,
    )


def put_aside(run: Run) -> None:
    """Close an unfinished turn, or the session's next run would take it for a task of its own."""
    assert run.session_id
    Message.objects.create(
        session_id=run.session_id,
        role=Message.Role.ASSISTANT,
        content="(That run was cut short. I will leave its task undone, unless asked to go on.)",
        is_display=False,
        metadata={"puts_aside": run.pk},
    )


def take_up(run: Run) -> bool:
    """Reopen a turn that was put aside, if nothing has been said since."""
    last = Message.objects.filter(session__runs=run).last()
    if last is None or last.metadata.get("puts_aside") != run.pk:
        return False
    last.delete()
    return True


def last_answer(run: Run) -> str:
    replies = Message.objects.filter(session__runs=run, role=Message.Role.ASSISTANT)
    return replies.values_list("content", flat=True).last() or ""
