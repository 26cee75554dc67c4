"""The follow-ups and schedules that a session knows of, and how they are told to its model."""

import json
from dataclasses import dataclass
from functools import cached_property

from django.db.models import F, Q

from agents.prompt import prompts
from agents.text import clip
from sessions_app.connections.audiences import Audiences
from sessions_app.models import Session
from sessions_app.providers import catalogue
from sessions_app.trust import record
from sessions_app.trust.parties import Party, merge
from sessions_app.trust.rule import Rule
from synapse_app.clock import schedules
from synapse_app.models.clock import Schedule
from synapse_app.outbound.chats import Address

MOST_IN_A_HEADING = 20
PENDING = "Pending here:"
NOT_SHOWN = "its task is not shown here; to read it, list it by its id"


@dataclass
class Agenda:
    session: Session

    def everything(self) -> list[Schedule]:
        return self._known(Q())

    def of_conversation(self) -> list[Schedule]:
        here = Q(set_in=self.session)
        if self.session.conversation_id:
            here |= Q(conversation=self.session.conversation_id)
        return self._known(here)

    def is_own(self, schedule: Schedule) -> bool:
        """Was it set in this conversation, or asked for in the chat that the session answers?"""
        session, chat = self.session, schedule.chat and Address.from_json(schedule.chat)
        return (
            schedule.set_in_id == session.pk
            or (schedule.conversation_id or 0) == session.conversation_id
            or bool(chat and chat.place.origin.chat == Party(session.audience).place_name)
        )

    def line(self, schedule: Schedule) -> str:
        """With the task, unless having read that would make the session's calls ask."""
        if self._holds(schedule) or self._rule.is_harmless(
            schedule.sources, held=self.session.sources, within_reach=self._within_reach
        ):
            record.has_read(self.session, schedule.sources)
            return describe(schedule)
        return f"{title(schedule)}: {NOT_SHOWN}"

    def read(self, schedule: Schedule) -> str:
        record.has_read(self.session, schedule.sources)
        return describe(schedule, length=len(schedule.task or schedule.name))

    def _known(self, which: Q) -> list[Schedule]:
        """Of the others, the session does not even learn that they exist."""
        coming = Schedule.objects.of(self.session.workspace_id).exclude(
            is_active=True, next_at=None
        )
        found = coming.filter(which).select_related("workspace")
        return [
            each
            for each in found.order_by(F("next_at").asc(nulls_last=True), "id")
            if self._has_set(each) or self._rule.may_hear(self.session.audience, each.sources)
        ]

    def _has_set(self, schedule: Schedule) -> bool:
        """And no member has edited it since, so the session holds all of its words already."""
        return schedule.set_in_id == self.session.pk and self._holds(schedule)

    def _holds(self, schedule: Schedule) -> bool:
        return merge(self.session.sources, schedule.sources) == merge(self.session.sources)

    @cached_property
    def _rule(self) -> Rule:
        return Rule(self.session.workspace_id)

    @cached_property
    def _within_reach(self) -> set[Party]:
        workspace = self.session.workspace
        profile = catalogue.resolve(workspace, self.session.profile_id)
        audiences = Audiences(workspace, self.session.audience)
        return audiences.within_reach(profile, workspace.connections.all())


def in_words(session: Session) -> list[str]:
    """What its conversation has pending, for the heading of a turn."""
    agenda = Agenda(session)
    pending = agenda.of_conversation()
    lines = [*map(agenda.line, pending[:MOST_IN_A_HEADING])]
    if more := len(pending) - len(lines):
        lines.append(f"and {more} more, which follow_up lists")
    return [f"{PENDING} {'; '.join(lines)}. Cancel what is no longer needed."] if lines else []


def describe(schedule: Schedule, *, length: int = 150) -> str:
    task = json.dumps(clip(schedule.task or schedule.name, length), ensure_ascii=False)
    return f"{title(schedule)}: {prompts.escaped(task)}"


def title(schedule: Schedule) -> str:
    kind = "follow-up" if schedule.is_follow_up else "schedule"
    state = "" if schedule.is_active else ", paused"
    return f"{kind} {schedule.pk} ({schedules.in_words(schedule)}{state})"
