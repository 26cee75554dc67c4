from typing import Any

from django.db import models
from django.db.models.functions import NullIf

from agents.text import clip
from sessions_app.models import Approval, Held, Job, Workspace
from synapse_app.models.deliveries import Delivery
from synapse_app.models.targets import Target

# Of a pin or a case. Null once its delivery is pruned, or if it says no more than the type.
DELIVERY_TITLE = NullIf("delivery__title", "event_type", output_field=models.TextField())


class Pin(Held):
    """The right routing of one event. It holds a copy of the event, and so survives pruning."""

    class Action(models.TextChoices):
        REACT = "react"
        NOTIFY = "notify"
        SKIP = "skip"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="pins")
    delivery = models.OneToOneField(Delivery, models.SET_NULL, null=True, related_name="pin")
    created_at = models.DateTimeField(auto_now_add=True)
    action = models.CharField(max_length=10, choices=Action)
    profile_id = models.CharField(max_length=100, blank=True, help_text="Empty accepts any.")
    session_key = models.TextField(
        blank=True,
        help_text="Names its conversation. Pins of one name must share one, and others must not.",
    )
    stands_alone = models.BooleanField(
        default=False, help_text="It must share a conversation with no other event."
    )
    teaches = models.BooleanField(
        default=True, help_text="The dispatcher gets it as an example for similar events."
    )
    from_review = models.BooleanField(
        default=False, help_text="A review's answer made it, and a later answer may replace it."
    )
    gist = models.TextField(blank=True, help_text="The event in short, as JSON, if it teaches.")
    target = models.ForeignKey(Target, models.SET_NULL, null=True, related_name="+")
    event_id = models.TextField()
    event_type = models.TextField()
    received_at = models.DateTimeField()
    natural_key = models.TextField(blank=True)
    sources = models.JSONField(
        default=list, editable=False, help_text="Whose words the event holds."
    )
    envelope_json = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{clip(self.event_type, 80)} ({clip(self.event_id, 40)})"

    @property
    def event(self) -> Delivery:
        """The copy, as an unsaved delivery that rules and the dispatcher can read."""
        return Delivery(
            workspace=self.workspace,
            target_id=self.target_id,
            created_at=self.received_at,
            event_id=self.event_id,
            event_type=self.event_type,
            natural_key=self.natural_key,
            sources=self.sources,
            envelope_json=self.envelope_json,
        )


class Backtest(Job):
    """A trial of draft instructions or rules on stored events."""

    class Status(models.TextChoices):
        ESTIMATING = "estimating"
        ESTIMATED = "estimated"
        RUNNING = "running"
        HELD = "held"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (Status.ESTIMATING, Status.RUNNING, Status.HELD)
    ENDED = (Status.FINISHED, Status.FAILED, Status.CANCELLED)
    BULKY = ("draft", "baseline")

    status = models.CharField(max_length=10, choices=Status, default=Status.ESTIMATING)
    detail = models.TextField(blank=True, help_text="Why it waits, or why it failed.")
    confirmed = models.BooleanField(default=False, help_text="It may call the model.")
    ended_at = models.DateTimeField(null=True)
    saved_at = models.DateTimeField(null=True, help_text="When its draft was saved.")
    approval = models.ForeignKey(Approval, models.SET_NULL, null=True, related_name="+")
    limit = models.PositiveIntegerField()
    reason = models.TextField(blank=True, help_text="For the history, if the draft is saved.")
    total = models.PositiveIntegerField(default=0, help_text="Recent events and pins.")
    done = models.PositiveIntegerField(default=0)
    estimated_calls = models.PositiveIntegerField(default=0)
    estimated_tokens = models.PositiveBigIntegerField(default=0)
    estimated_cost = models.FloatField(null=True, default=0, help_text="Null with no known price.")
    calls = models.PositiveIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(null=True, default=0, help_text="Null with no known price.")
    based_on = models.JSONField(default=dict, help_text="The versions that the draft was made on.")
    draft = models.JSONField(help_text="Any of instructions, dispatcher_instructions and rules.")
    baseline = models.JSONField(help_text="All three as they were saved, and their versions.")

    def __str__(self) -> str:
        return f"Backtest {self.pk}"

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/settings/backtests/{self.pk}")

    @property
    def has_ended(self) -> bool:
        return self.status in self.ENDED

    @property
    def edits(self) -> dict[str, Any]:
        """The parts of the draft that differ from what was saved when it was made."""
        return {name: part for name, part in self.draft.items() if part != self.baseline[name]}

    @property
    def tries_only_rules(self) -> bool:
        return "rules" in self.draft and self.edits.keys() <= {"rules"}

    @property
    def proposal(self) -> dict[str, Any]:
        """What would be in force if the draft were saved."""
        return self.baseline | self.draft


class BacktestCase(models.Model):
    """One event of a backtest. An outcome is null until it is known."""

    backtest = models.ForeignKey(Backtest, models.CASCADE, related_name="cases")
    delivery = models.ForeignKey(Delivery, models.SET_NULL, null=True, related_name="+")
    pin = models.ForeignKey(Pin, models.SET_NULL, null=True, related_name="+")
    event_id = models.TextField()
    event_type = models.TextField()
    is_recent = models.BooleanField(help_text="One of the recent events, and not only a pin.")
    is_planned = models.BooleanField(default=False, help_text="All that is free has been decided.")
    expected = models.JSONField(null=True, help_text="What its pin said when the backtest began.")
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{clip(self.event_type, 80)} ({clip(self.event_id, 40)})"
