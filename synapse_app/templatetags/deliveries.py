"""Leads from the record of an event in a session to its delivery, which may have been pruned."""

from collections.abc import Iterable

from django import template

from sessions_app.models import Approval, Message
from synapse_app.models import Delivery

register = template.Library()


@register.simple_tag(takes_context=True)
def find_deliveries(context: template.RequestContext, turns: Iterable[Message] | Message) -> str:
    """Give each record that lacks it its `delivery`, or None, in one query."""
    workspace = vars(context.request)["workspace"]
    records = [
        turn
        for turn in ([turns] if isinstance(turns, Message) else turns)
        if turn.kind == Message.Kind.EVENT and "delivery" not in vars(turn)
    ]
    # A record that a script wrote may name no delivery.
    named = [record.metadata.get("delivery_id") for record in records]
    ids = [pk if isinstance(pk, int) else 0 for pk in named]
    kept = Delivery.objects.of(workspace).only("title", "event_type").in_bulk(ids)
    for record, pk in zip(records, ids, strict=True):
        vars(record)["delivery"] = kept.get(pk)
    return ""


@register.filter
def event_records(approvals: Iterable[Approval]) -> list[Message]:
    """Those that the approvals' cards show."""
    return [record for each in approvals for record in (each.event, *each.events_since) if record]
