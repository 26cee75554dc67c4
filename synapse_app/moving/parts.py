"""What becomes of each kind of row that a workspace holds when its set-up is moved.

A test fails until every model with a key to a workspace is named here. A row that has no such key
goes wherever its parent goes.
"""

from dataclasses import dataclass
from typing import Any

from django.db.models import Model, Q, QuerySet

from sessions_app import models as core
from synapse_app import models, wire

Rows = dict[type[Model], Q]

ALL = Q()

SET_UP: Rows = {
    models.Target: Q(deleted_at=None) & ~Q(scheme=wire.Clock.name),
    core.Connection: ALL,
    # The others read a person's own channel.
    models.Poller: Q(target__isnull=False),
    models.Rule: ALL,
    # A follow-up or a reminder is part of a conversation.
    models.Schedule: Q(depth=0, is_reminder=False),
    models.Expectation: ALL,
    # A grant for a whole tool, or a share of the notes or of members' words, would come to cover
    # the team's own hosts and words. The team is asked afresh.
    core.Grant: Q(connection__isnull=False),
    core.Share: Q(source__startswith="target:") | Q(source__startswith="connection:"),
}
NOTES: Rows = {core.Note: Q(deleted_at=None)}
HISTORY: Rows = {
    models.Delivery: ALL,
    models.Target: ~Q(scheme=wire.Clock.name),
    models.Schedule: ALL,
    models.Batch: ALL,
    models.Pin: ALL,  # It holds a copy of its event.
    models.Review: ALL,
    models.Backtest: ALL,
    core.Conversation: ALL,
    core.Session: ALL,
    core.File: ALL,
    core.Run: ALL,
    core.Approval: ALL,
    core.Notification: ALL,
    core.Escalation: ALL,
    core.OutboxMessage: ALL,
}
STAYING: dict[type[Model], str] = {
    models.UserSettings: "Each workspace has its own. `move` copies from it.",
    models.InstructionVersion: "The team gets today's text, and not what was taken out of it.",
    core.Membership: "Who belongs where does not change.",
    core.Invitation: "Only a shared workspace has any.",
    core.Rota: "The team decides who is on call.",
    core.Override: "It names a member of that workspace.",
    core.ApiToken: "A token for one workspace must not gain another.",
    core.Channel: "Its readers would come to hear the team, so an owner adds it there anew.",
    core.SlackSocket: "It serves the channels.",
    core.AuditEntry: "It says what was done in that workspace.",
    core.DailyUsage: "It says what that workspace has spent.",
    models.Erasure: "It names its rows by their ids, and so reaches them wherever they are.",
    core.Probe: "It is a test of the models, and is gone soon.",
}


@dataclass(frozen=True)
class Choice:
    """What is to go along with the set-up."""

    notes: bool = False
    history: bool = False

    @property
    def rows(self) -> Rows:
        return SET_UP | (NOTES if self.notes else {}) | (HISTORY if self.history else {})

    def of(self, model: type[Model], workspace: core.Workspace) -> QuerySet[Any]:
        """The rows of this kind that would leave the workspace."""
        held = model._base_manager.filter(workspace=workspace)
        return held.filter(self.rows[model]) if model in self.rows else held.none()
