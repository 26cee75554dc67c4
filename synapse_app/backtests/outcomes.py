"""What routing would make of an event, reduced to what a backtest compares."""

from dataclasses import asdict, dataclass
from typing import Any

from django.db import models

from agents.text import clip
from sessions_app.models import Workspace
from sessions_app.providers import catalogue
from synapse_app.models import Reason
from synapse_app.routing.decision import Decision

LONGEST_NOTE = 300


class Action(models.TextChoices):
    REACT = "react"
    NOTIFY = "notify"
    SKIP = "skip"
    DISPATCHER = "dispatcher", "Goes to the dispatcher, which was not asked"
    UNKNOWN = "unknown", "Could not be routed"


@dataclass(frozen=True)
class Outcome:
    action: str
    profile_id: str = ""
    """The profile that would host the reaction, once the account's role is considered."""
    session_key: str = ""
    rule: str = ""
    note: str = ""
    """The dispatcher's understanding, or what went wrong."""
    collect: dict[str, Any] | None = None
    """How it would wait for others, as the fields of a Collecting."""

    @classmethod
    def of(cls, decision: Decision, workspace: Workspace) -> "Outcome":
        if decision.reason == Reason.DISPATCHER_UNPARSEABLE:
            return cls.unknown(f"{Reason.DISPATCHER_UNPARSEABLE.label}. {decision.detail}")
        profile_id = ""
        if decision.action == Action.REACT:
            profile_id = catalogue.resolve(workspace, decision.profile_id).id
        note = clip(decision.understood, LONGEST_NOTE)
        collect = asdict(decision.collect) if decision.collect else None
        return cls(decision.action, profile_id, decision.session_key, decision.rule, note, collect)

    @classmethod
    def unknown(cls, why: str) -> "Outcome":
        return cls(Action.UNKNOWN, note=clip(why, LONGEST_NOTE))

    def __str__(self) -> str:
        return f"collect {self.waiting}, then {self._in_words}" if self.collect else self._in_words

    @property
    def waiting(self) -> str:
        """For how long it collects, in words."""
        if not (how := self.collect):
            return ""
        if how["cron"]:
            return f"until {how['cron']}"
        longest = f" or for {how['longest_seconds']} s" if how["longest_seconds"] else ""
        return f"until a gap of {how['quiet_seconds']} s{longest}"

    @property
    def _in_words(self) -> str:
        if self.action != Action.REACT:
            return str(Action(self.action).label).lower()
        where = f"in “{clip(self.session_key, 80)}”" if self.session_key else "alone"
        return f"react as {self.profile_id}, {where}"
