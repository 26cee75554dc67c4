"""Knows a forge's report of what navi itself did there, by the tool call that did it.

A call accounts for one event of each kind, so the same deed done again by hand is heard.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from agents import drivers
from agents.calls.arguments import coerce
from agents.drivers.configs import HttpApi
from agents.tools import ToolError, read_object
from sessions_app.connections import connections
from sessions_app.models import Connection, ToolCall
from sessions_app.tools import http
from synapse_app.models import Delivery
from synapse_app.wire.forge_changes import Change, Write

# How long after a call its echo may come. A label or a state is easily set again by hand.
WAIT_FOR_WORDS = timedelta(hours=1)
WAIT_FOR_OTHERS = timedelta(minutes=2)
LONGEST_CALL = timedelta(minutes=15)
MCP_KINDS = (Connection.Kind.MCP_HTTP, Connection.Kind.MCP_STDIO)


class Call(NamedTuple):
    started_at: datetime
    write: Write


def is_of_own_call(event: Delivery) -> bool:
    """An event that a member has replayed is wanted, whoever caused it."""
    if not (event.pk and event.attempt == 1):
        return False
    if (change := event.target.sender.change(event.envelope)) is None:
        return False
    unused = [*_calls_before(event, change)]
    if not _cause(event, change, unused):
        return False
    earlier = event.target.deliveries.filter(
        workspace=event.workspace_id,
        natural_key=event.natural_key,
        created_at__gte=unused[0].started_at,
        pk__lt=event.pk,
    )
    for other in earlier.defer("body").order_by("id").iterator(chunk_size=20):
        twin = event.target.sender.change(other.envelope)
        if twin and twin == change and (call := _cause(other, twin, unused)):
            if change.comment_id and twin.comment_id == change.comment_id:
                return True  # The forge has sent it again, or through a second webhook.
            unused.remove(call)
    return _cause(event, change, unused) is not None


def _cause(event: Delivery, change: Change, calls: list[Call]) -> Call | None:
    before = (call for call in calls if call.started_at <= event.created_at)
    return next((call for call in before if change.could_come_from(call.write)), None)


def _calls_before(event: Delivery, change: Change) -> Iterator[Call]:
    """Oldest first. One may still be under way, since a webhook can overtake its answer."""
    since = event.created_at - (WAIT_FOR_WORDS if change.has_words else WAIT_FOR_OTHERS)
    calls = ToolCall.objects.filter(
        Q(ended_at=None) | Q(ended_at__gte=since),
        run__workspace=event.workspace_id,
        connection__kind__in=(Connection.Kind.HTTP, *MCP_KINDS),
        started_at__range=(since - LONGEST_CALL, event.created_at),
    ).exclude(status=ToolCall.Status.DONE, is_error=True)
    for call in calls.select_related("connection").order_by("started_at", "id"):
        assert call.started_at
        with suppress(ToolError):  # Its connection has been given another URL since.
            yield Call(call.started_at, _write_of(call))


def _write_of(call: ToolCall) -> Write:
    arguments, connection = read_object(call.arguments), call.connection
    config = connection and connections.config_of(connection)
    if call.name == http.SEND and isinstance(config, HttpApi):
        arguments = coerce(arguments, http.SEND_PARAMETERS)
        url = drivers.http.locate(config, arguments["path"], arguments.get("query"))
        return Write.of_request(arguments["method"], str(url), arguments.get("body", ""))
    return Write.of_tool(call.name.rpartition("__")[2], arguments)
