"""What the agent reads of a batch: its events whole while they fit, and what is left out."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from django.db.models import QuerySet

from agents.prompt import prompts
from agents.text import clip
from synapse_app.models import Delivery
from synapse_app.routing.content import content_excerpt, gist

ROOM_FOR_WHOLE = 48_000
ROOM_FOR_SHORT = 15_000
ROOM_FOR_TASKS = 2000
MOST_IN_SHORT = 50
# The turn is written under the conversation's lock, so huge events are not all parsed.
MOST_CHARACTERS_READ = 5_000_000


@dataclass(frozen=True)
class Shown:
    arrived: str
    content: Any
    is_whole: bool

    def as_json(self) -> dict[str, Any]:
        return {"arrived": self.arrived, "event" if self.is_whole else "in_short": self.content}


def turn_of(leader: Delivery, *, longest_event: int, fresh: bool) -> str:
    events = Delivery.objects.filter(
        pk__in=[leader.pk, *leader.followers.values_list("pk", flat=True)]
    )
    kinds = Counter(clip(kind, 100) for kind in events.values_list("event_type", flat=True))
    count = kinds.total()
    shown = _newest(events, leader, count=count, longest_event=longest_event)
    lines = [
        leader.task,
        *_other_tasks(events, leader),
        f"These {count} events were collected. Handle them together, as one.",
    ]
    if short := sum(not each.is_whole for each in shown):
        lines.append(f"For lack of room, {short} of them are given only in short.")
    if left_out := count - len(shown):
        lines.append(f"For lack of room, the oldest {left_out} are left out, and only counted.")
    batch = {
        "count_by_type": dict(kinds.most_common(20)),
        "events": [each.as_json() for each in reversed(shown)],
    }
    as_json = json.dumps(batch, ensure_ascii=False, separators=(",", ":"))
    return prompts.event_turn(task="\n".join(lines), envelope_json=as_json, fresh=fresh)


def _newest(
    events: QuerySet[Delivery], leader: Delivery, *, count: int, longest_event: int
) -> list[Shown]:
    shown: list[Shown] = []
    room, short_share, in_short, read = ROOM_FOR_WHOLE, 0, 0, 0
    for event in events.order_by("-id").defer("body").iterator(chunk_size=5):
        arrived = f"{leader.workspace.local(event.created_at):%Y-%m-%d %H:%M}"
        whole = content_excerpt(event.envelope, longest_event)
        if len(whole) <= room:
            room -= len(whole)
            shown.append(Shown(arrived, json.loads(whole), is_whole=True))
        else:
            short_share = short_share or ROOM_FOR_SHORT // min(count - len(shown), MOST_IN_SHORT)
            in_short += 1
            shown.append(Shown(arrived, gist(event.envelope, short_share), is_whole=False))
        read += len(event.envelope_json)
        if in_short == MOST_IN_SHORT or read > MOST_CHARACTERS_READ:
            break
    return shown


def _other_tasks(events: QuerySet[Delivery], leader: Delivery) -> list[str]:
    """A rule's task may quote its event, and then differs from one to the next."""
    tasks = events.exclude(task__in=("", leader.task)).order_by("id").values_list("task", flat=True)
    distinct = list(dict.fromkeys(tasks))
    fitting = sum(size <= ROOM_FOR_TASKS for size in accumulate(map(len, distinct)))
    more = len(distinct) - fitting
    return distinct[:fitting] + [f"{more} more tasks like these are left out."] * bool(more)
