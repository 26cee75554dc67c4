"""A session's messages: writing them, and reading them back for a model."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import dropwhile
from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from agents import messages
from agents.prompt import prompts
from agents.tools import Result
from sessions_app import prepared
from sessions_app.live import stream
from sessions_app.models import Message, Run, Session, ToolCall, User, Workspace
from sessions_app.on_call.shifts import Roster

# More than any window is worth filling; the rest of a long session is not even read.
HISTORY_LENGTH = 500


def unsummarised(session: Session) -> dict[int, messages.Message]:
    """The turns that the summary does not cover, by their ids, oldest first."""
    rows = reversed(_latest_turns(session.pk, session.summarised_until))
    return {
        pk: _turn(role, content, metadata)
        for pk, role, content, metadata in dropwhile(lambda row: row[1] == "tool", rows)
    }


@prepared.query
def _latest_turns(session_id: UUID, after: int) -> QuerySet[Message, Any]:
    turns = Message.objects.filter(session=session_id, pk__gt=after)
    latest = turns.exclude(role=Message.Role.SYSTEM).order_by("-id")[:HISTORY_LENGTH]
    return latest.values_list("pk", "role", "content", "metadata")


def for_model(session: Session, turns: dict[int, messages.Message]) -> list[messages.Message]:
    first, *rest = [turn for pk, turn in turns.items() if pk > session.summarised_until]
    if session.summary:
        # Not a message of its own: some chat templates insist that roles alternate.
        first = replace(
            first, content=f"{prompts.summary_turn(session.summary)}\n\n{first.content}"
        )
    return [first, *rest]


def _turn(role: str, content: str, metadata: dict[str, Any]) -> messages.Message:
    heading, data = metadata.get("heading"), metadata.get("provider_data")
    if listing := metadata.get("file_listing"):
        content = f"{content}\n\n{listing}".strip()
    return messages.Message(
        role=cast(messages.Role, role),
        content=f"{heading}\n{content}" if heading else content,
        tool_calls=tuple(messages.ToolCall(**call) for call in metadata.get("tool_calls", ())),
        tool_call_id=metadata.get("tool_call_id", ""),
        provider_data=messages.ProviderData(**data) if data else None,
    )


def heading(session: Session, *more: str, is_new: bool = False) -> str:
    """What opens a turn for the model: the time, whom it works for, and what is pending.

    A team's also says who is on call, which is part of the set-up that every audience may hear.
    """
    has_past = session.conversation_id or not is_new
    pending = import_string(settings.NAVI_TURN_NOTES)(session) if has_past else []
    workspace = session.workspace
    on_call = [] if workspace.is_personal else Roster(workspace).in_words()
    return prompts.heading(workspace.local(), workspace.name, *on_call, *more, *pending)


def byline(workspace: Workspace, people: Iterable[User | None]) -> list[str]:
    """For a heading: which members of a team have written the turn."""
    names = ", ".join(dict.fromkeys(person.username for person in people if person))
    return [f"Written by: {names}."] if names and not workspace.is_personal else []


def add_reply(*, run: Run, session: Session, reply: messages.Reply) -> list[ToolCall]:
    """Record the model's turn, and plan the calls that it asks for."""
    metadata = {"run_id": run.pk, "usage": asdict(reply.usage)}
    if reply.tool_calls:
        metadata |= {"tool_calls": [asdict(call) for call in reply.tool_calls]}
    if reply.provider_data:
        metadata |= {"provider_data": asdict(reply.provider_data)}
    message = Message(
        session=session,
        role=Message.Role.ASSISTANT,
        content=reply.content,
        metadata=metadata,
        to_index=bool(reply.content),
    )
    prepared.insert(message)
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
    metadata = {"tool_call_id": call.call_id, "name": call.name, "is_error": result.is_error}
    call.result = Message.objects.create(
        session_id=run.session_id,
        role=Message.Role.TOOL,
        content=result.text,
        metadata=metadata | ({"pictures": result.pictures} if result.pictures else {}),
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


def keep_draft(run: Run, text: str) -> None:
    """What the model had written when its run was stopped."""
    assert run.session_id
    Message.objects.create(
        session_id=run.session_id,
        role=Message.Role.ASSISTANT,
        content=text,
        metadata={"run_id": run.pk, "stopped": True},
        to_index=True,
    )


def remind(run: Run, reminder: str) -> bool:
    """Add a reminder for the model, unless this run has had one."""
    assert run.session_id
    if Message.objects.filter(session=run.session_id, metadata__reminds=run.pk).exists():
        return False
    Message.objects.create(
        session_id=run.session_id,
        role=Message.Role.USER,
        content=f"{prompts.REMINDER} {reminder}",
        is_display=False,
        metadata={"reminds": run.pk},
    )
    return True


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


def close_with(answer: Message) -> None:
    """End a turn whose answer was sent by a call. Some providers take no turn after a result."""
    answer.session.messages.create(
        role=Message.Role.ASSISTANT, content=answer.content, is_display=False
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
