"""A dispatcher that does as its instructions say, and a count of what a backtest must not touch."""

import json
import re

from agents.scripted import route, skip
from sessions_app.models import Approval, Message, Notification, Run, Session, ToolCall
from synapse_app.models import Delivery, InstructionVersion, OutboxEvent, Rule


def obedient(prompt):
    """Obeys "skip TYPE", "profile ID" and "key FIELD", and the agent only says that it is done."""
    if not prompt.is_dispatch:
        return "Done."
    event = json.loads(re.search(r"<event>\n(.*)\n</event>", prompt.last)[1])
    document = prompt.system.partition("[Dispatcher instructions]")[2]
    orders = dict(re.findall(r"^(skip|profile|key) (\S+)$", document, re.MULTILINE))
    if orders.get("skip") == event["event_type"]:
        return skip()
    key = event["payload"].get(orders.get("key", "chat"))
    return route(orders.get("profile", "assistant"), session_key=key)


def effects():
    kinds = (Session, Message, Run, ToolCall, Approval, Notification, OutboxEvent)
    rows = (InstructionVersion, Rule, Delivery)
    # A live worker indexes for search at a time of its own choosing.
    return [
        [row | {"to_index": None} for row in kind.objects.order_by("pk").values()]
        for kind in (*kinds, *rows)
    ]
