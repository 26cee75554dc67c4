"""Which of a user's past calls a pattern or a condition would have let run unasked."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from agents import drivers
from agents.drivers import ssh_patterns
from agents.drivers.configs import HttpApi
from agents.tools import Arguments, ToolError, checked, read_object
from sessions_app.consent.conditions import Condition
from sessions_app.models import Approval, Connection, ToolCall
from sessions_app.tools import http

CALLS_READ = 200


@dataclass(frozen=True)
class PastCall:
    """The latest call with these arguments, standing for all of them."""

    arguments: Arguments
    would_allow: bool
    count: int
    was_denied: bool
    last_at: datetime


def of_patterns(*, connection: Connection, patterns: Iterable[str]) -> list[PastCall]:
    """The commands that were asked of this host."""
    patterns = list(patterns)
    calls = ToolCall.objects.filter(run__workspace=connection.workspace_id, name="ssh_exec")

    def on_host(call: ToolCall, arguments: Arguments) -> Arguments | None:
        is_its = call.connection_id == connection.pk or (
            str(arguments.get("host")).strip().lower() == connection.name
        )
        return {"command": str(arguments.get("command", ""))} if is_its else None

    found = ((call, on_host(call, arguments)) for call, arguments in _latest(calls))
    return _judged(
        ((call, arguments) for call, arguments in found if arguments),
        lambda arguments: ssh_patterns.allows(patterns, arguments["command"]),
    )


def of_requests(*, connection: Connection, patterns: list[str]) -> list[PastCall]:
    """The requests that the agent wanted to send through this connection."""
    api = HttpApi.model_validate_json(connection.config).model_copy(
        update={"safe_requests": patterns}
    )
    calls = ToolCall.objects.filter(run__workspace=connection.workspace_id, name=http.SEND)
    found, allowed = [], set()
    for call, arguments in _latest(calls):
        is_named = str(arguments.get("connection")).strip().lower() == connection.name
        if not (is_named or call.connection_id == connection.pk):
            continue
        with suppress(ToolError):  # It was never a request that could be sent.
            arguments = checked(arguments, http.SEND_PARAMETERS)
            url = drivers.http.locate(api, arguments["path"], arguments.get("query"))
            request = f"{arguments['method']} {url.raw_path.decode()}"
            found.append((call, {"request": request}))
            if http.is_safe(api, arguments):
                allowed.add(request)
    return _judged(found, lambda shown: shown["request"] in allowed)


def of_condition(*, approval: Approval, condition: Condition) -> list[PastCall]:
    """The calls of this approval's tool that came before it."""
    calls = ToolCall.objects.filter(
        run__workspace=approval.workspace_id, name=approval.tool, pk__lt=approval.call_id or 0
    )
    return _judged(_latest(calls), condition.allows)


def _latest(calls: QuerySet[ToolCall]) -> Iterator[tuple[ToolCall, Arguments]]:
    """An approval holds the arguments as they were checked; a call, as the model wrote them."""
    latest = calls.select_related("approval", "message").defer("message__content")
    for call in latest.order_by("-id")[:CALLS_READ]:
        approval = getattr(call, "approval", None)
        with suppress(ToolError):
            yield call, approval.arguments if approval else read_object(call.arguments)


def _judged(
    calls: Iterable[tuple[ToolCall, Arguments]], allows: Callable[[Arguments], bool]
) -> list[PastCall]:
    alike: dict[str, list[tuple[ToolCall, Arguments]]] = {}
    for call, arguments in calls:
        alike.setdefault(json.dumps(arguments, sort_keys=True), []).append((call, arguments))
    return [
        PastCall(
            arguments=group[0][1],
            would_allow=allows(group[0][1]),
            count=len(group),
            was_denied=any(_was_denied(call) for call, _ in group),
            last_at=group[0][0].message.created_at,
        )
        for group in alike.values()
    ]


def _was_denied(call: ToolCall) -> bool:
    return hasattr(call, "approval") and call.approval.status == Approval.Status.DENIED
