"""Tells a model when an event came, and by which way."""

import json

from agents.prompt import prompts
from synapse_app.models import Delivery


def in_words(event: Delivery) -> str:
    when = prompts.time_in_words(event.workspace.local(event.created_at))
    if not event.target_id:
        return f"The event arrived on {when}."
    name = json.dumps(event.target.token_ref, ensure_ascii=False)
    return f"The event arrived on {when}, through the target {name}."
