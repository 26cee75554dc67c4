import hashlib
import json
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db import models
from django.utils import timezone

from agents.readers.files.attached import MOST_FILES
from agents.text import clip
from sessions_app.models import Conversation, Job, Notification, OutboxMessage, Run, Session, User
from sessions_app.models.fields import PackedTextField
from sessions_app.models.tries import AsksModel
from synapse_app.models.fields import CompressedField
from synapse_app.models.settings import WhenBusy
from synapse_app.models.targets import Target


class Status(models.TextChoices):
    ACCEPTED = "accepted"
    WAITING = "waiting"
    HELD = "held"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    SKIPPED = "skipped"
    DISCARDED = "discarded"


ENDINGS = [Status.FINISHED, Status.FAILED, Status.SKIPPED, Status.DISCARDED]


class Reason(models.TextChoices):
    REACTIONS_DISABLED = "reactions_disabled", "Reactions are switched off"
    ACCOUNT_INACTIVE = "account_inactive", "The account is deactivated"
    CHAT_NOT_ALLOWED = "chat_not_allowed", "The chat is not one of the bot's allowed chats"
    ECHO = "echo", "It is navi's own event, echoed back"
    RULE = "rule", "A rule decided"
    DISPATCHER_SKIP = "dispatcher_skip", "The dispatcher saw nothing to do"
    DISPATCHER_UNPARSEABLE = "dispatcher_unparseable", "The dispatcher's answer was unusable"
    DISPATCHER_FAILED = "dispatcher_failed", "The dispatcher's model failed"
    NO_MODEL = "no_model", "No model is configured"
    BUDGET = "budget", "The day's budget is spent"
    LOOP = "loop", "Its conversation started too many runs"
    BUSY = "busy", "Its conversation is busy"
    SESSION_BUSY = "session_busy", "The session that it goes on in is busy"
    ORDER = "order", "Earlier events go first"
    COLLECTING = "collecting", "It is being collected with others"
    PHONE_ANSWER = "phone_answer", "A button was pressed, or an account paired"
    TOOL_RETRY = "tool_retry", "A call could not be sent, and will be tried again"
    FILE_RETRY = "file_retry", "A file could not be fetched or heard, and will be tried again"
    SIGN_IN = "sign_in", "A connection needs a sign-in"
    APPROVAL = "approval", "A tool call needs approval"
    MODEL_RETRY = "model_retry", "The model failed, and will be tried again"
    MODEL_FAILED = "model_failed", "The model failed"
    STEP_LIMIT = "step_limit", "The run made too many model calls"
    TIME_LIMIT = "time_limit", "The run took too long"
    PROFILE_FORBIDDEN = "profile_forbidden", "The account can no longer use the profile"
    STOPPED = "stopped", "The run was stopped"
    SESSION_DELETED = "session_deleted", "Its session was deleted"
    USER_DISCARDED = "user_discarded", "Discarded while it was held"
    WORKER_CRASHED = "worker_crashed", "It kept killing its worker"
    INTERNAL_ERROR = "internal_error", "An error in navi"


class Receipt(AsksModel):
    """What became of one attempt at a delivery, and why."""

    status = models.CharField(max_length=10, choices=Status, default=Status.ACCEPTED)
    reason = models.CharField(max_length=40, choices=Reason, blank=True)
    detail = models.TextField(blank=True)
    replayed_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    started_at = models.DateTimeField(default=timezone.now)
    routed_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    rule = models.CharField(max_length=220, blank=True, help_text="The rule that decided, if any.")
    understood = models.TextField(blank=True)
    task = models.TextField(blank=True)
    withheld = models.TextField(blank=True, help_text="What of the routing was not used, and why.")
    requested_profile_id = models.CharField(max_length=100, blank=True)
    profile_id = models.CharField(max_length=100, blank=True)
    session_key = models.TextField(blank=True)
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="%(class)s_set")
    continued = models.BooleanField(default=False, help_text="It joined an existing session.")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="%(class)s_set")
    notification = models.ForeignKey(Notification, models.SET_NULL, null=True, related_name="+")
    outbox_event = models.ForeignKey(OutboxMessage, models.SET_NULL, null=True, related_name="+")
    instructions_version = models.PositiveBigIntegerField(default=0)
    dispatcher_instructions_version = models.PositiveBigIntegerField(default=0)
    dispatcher_usage = models.JSONField(null=True, help_text="Model, tokens, cost and seconds.")

    class Meta:
        abstract = True

    # A rule sends with no run, so the receipt itself points at what it sent.

    @property
    def sent_notifications(self) -> list[Notification]:
        of_run = self.run.notifications.all() if self.run else ()
        return [self.notification] if self.notification else sorted(of_run, key=attrgetter("pk"))

    @property
    def sent_hub_events(self) -> list[OutboxMessage]:
        of_run = self.run.outbox_events.all() if self.run else ()
        return [self.outbox_event] if self.outbox_event else sorted(of_run, key=attrgetter("pk"))

    @property
    def all_withheld(self) -> list[str]:
        """Says what was kept from the agent, so that words reach only those who may hear them."""
        return f"{self.withheld}\n{self.run.withheld if self.run else ''}".strip().splitlines()

    @property
    def downgraded(self) -> bool:
        return bool(self.profile_id) and self.requested_profile_id != self.profile_id


class Delivery(Job, Receipt):
    """An acknowledged event, with the receipt of its latest attempt."""

    UNFINISHED = (Status.ACCEPTED, Status.WAITING, Status.HELD, Status.RUNNING)
    BULKY = ("envelope_json", "body")

    target = models.ForeignKey(Target, models.CASCADE, related_name="deliveries", db_index=False)
    event_id = models.TextField()
    event_id_digest = models.CharField(max_length=64, editable=False)
    event_type = models.TextField()
    title = models.TextField(blank=True, help_text="What it is, in one line.")
    natural_key = models.TextField(blank=True, help_text="The sender's own conversation key.")
    conversation = models.ForeignKey(
        Conversation,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="deliveries",
        db_index=False,
    )
    when_busy = models.CharField(
        max_length=12, choices=WhenBusy, blank=True, help_text="Empty follows the user's setting."
    )
    sources = models.JSONField(default=list, blank=True, help_text="Whose words it holds.")
    audience = models.TextField(blank=True, help_text="Who hears an answer. Empty until routed.")
    dispatcher_sources = models.JSONField(
        default=list, blank=True, help_text="Whose pins and keys the dispatcher read beside it."
    )
    wanted_session = models.ForeignKey(
        Session,
        models.SET_NULL,
        null=True,
        related_name="+",
        db_index=False,
        help_text="The session that it comes back to, whatever its age.",
    )
    batch = models.ForeignKey(
        "Batch", models.SET_NULL, null=True, related_name="deliveries", db_index=False
    )
    to_index = models.BooleanField(default=True, editable=False, help_text="Search is behind it.")
    attempt = models.PositiveIntegerField(default=1)
    waived = models.BooleanField(default=False, help_text="Let past the loop breaker by its owner.")
    past_budget = models.BooleanField(
        default=False, db_default=False, help_text="Let past the spent budget by its owner."
    )
    needs_model = models.BooleanField(
        default=False, editable=False, help_text="No rule ends it, so it waits for a model slot."
    )
    file_count = models.PositiveIntegerField(
        default=0, db_default=0, editable=False, help_text="Also those past the limit."
    )
    files_ready_for = models.PositiveIntegerField(
        default=0,
        db_default=0,
        editable=False,
        help_text="The last attempt that fetched files.",
    )
    # Text, because jsonb would reorder the keys and respell the numbers.
    envelope_json = PackedTextField()
    body = CompressedField()

    class Meta(Job.Meta):
        verbose_name_plural = "deliveries"
        indexes = [
            *Job.Meta.indexes,
            models.Index(fields=["workspace", "-id"], name="delivery_by_age"),
            models.Index(fields=["workspace", "status", "id"], name="delivery_by_status"),
            models.Index(fields=["workspace", "event_id_digest"], name="delivery_by_event_id"),
            models.Index(fields=["target", "-id"], name="delivery_by_target"),
            models.Index(
                fields=["ended_at"],
                condition=models.Q(ended_at__isnull=False),
                name="delivery_by_end",
            ),
            models.Index(fields=["workspace", "status", "reason", "id"], name="delivery_by_reason"),
            models.Index(fields=["workspace", "created_at", "status"], name="delivery_by_day"),
            models.Index(
                fields=["conversation", "ended_at", "id"],
                condition=models.Q(conversation__isnull=False),
                name="delivery_in_line",
            ),
            models.Index(
                fields=["workspace", "due_at", "id"],
                condition=models.Q(due_at__isnull=False, needs_model=False),
                name="delivery_unscreened",
            ),
            # Few rows have these, and each full index would slow every ack.
            *(
                models.Index(
                    fields=[name],
                    condition=models.Q(**{f"{name}__isnull": False}),
                    name=f"delivery_by_{name}",
                )
                for name in ("batch", "wanted_session")
            ),
            models.Index(
                fields=["id"], condition=models.Q(to_index=True), name="delivery_to_index"
            ),
            models.Index(fields=["id"], condition=models.Q(title=""), name="delivery_untitled"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(status__in=ENDINGS, ended_at__isnull=False)
                | (~models.Q(status__in=ENDINGS) & models.Q(ended_at__isnull=True)),
                name="delivery_ended_at_matches_status",
            )
        ]

    def __str__(self) -> str:
        """An event from before there were titles has none until `history.titles` reaches it."""
        return self.title or clip(self.event_type, 120)

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/activity/{self.pk}")

    @staticmethod
    def digest_of(event_id: str) -> str:
        return hashlib.sha256(event_id.encode()).hexdigest()

    @cached_property
    def envelope(self) -> dict[str, Any]:
        return json.loads(self.envelope_json)

    @property
    def files_left_out(self) -> int:
        return max(self.file_count - MOST_FILES, 0)

    @property
    def conversation_key(self) -> str:
        """Empty until it is routed into a conversation."""
        return self.session_key if self.conversation_id else ""

    @property
    def telling_title(self) -> str:
        """Empty if the scheme found nothing better than the type."""
        return "" if self.title == self.event_type else self.title

    @property
    def readable_key(self) -> str:
        """Its conversation's key, unless that is only an id, such as a mail's Message-ID."""
        key = self.session_key or self.natural_key
        is_senders = key.casefold() == self.natural_key.casefold()
        return "" if is_senders and not self.target.sender.has_readable_keys else key

    @property
    def busy_choice(self) -> str:
        return self.when_busy or self.target.when_busy or self.workspace.synapse.when_busy

    @property
    def followers(self) -> "models.QuerySet[Delivery]":
        """If it leads a released batch: the others, which go where it goes."""
        if not self.batch_id:
            return Delivery.objects.none()
        led = Delivery.objects.filter(batch=self.batch_id, batch__leader=self.pk)
        return led.filter(ended_at=None, run=None).exclude(pk=self.pk)

    def count_followers(self) -> int:
        """Even an empty queryset takes long to build, and most events lead no batch."""
        return self.followers.count() if self.batch_id else 0

    @property
    def is_own(self) -> bool:
        """navi's clock made it. A pin's copy of an event may have lost its target."""
        return bool(self.target_id) and self.target.is_clock

    @property
    def is_follow_up(self) -> bool:
        return self.event_type == "follow_up.due" and self.is_own

    @property
    def is_reminder(self) -> bool:
        """Somebody asked the agent for it, and is waiting for the answer."""
        return self.is_own and bool(self.envelope["payload"].get("is_reminder"))

    @property
    def has_ended(self) -> bool:
        return self.status not in self.UNFINISHED

    @property
    def can_replay(self) -> bool:
        return self.has_ended or self.status == Status.HELD


class Attempt(Receipt):
    """The receipt of an attempt that a replay has followed."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="earlier_attempts")
    number = models.PositiveIntegerField()

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"Attempt {self.number}"


class DedupeKey(models.Model):
    """Proof that an event was seen. It is kept apart so that it outlives the pruned delivery."""

    digest = models.CharField(max_length=64, primary_key=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    body_digest = models.CharField(
        max_length=64, blank=True, help_text="Tells a retry from other content under the same id."
    )

    def __str__(self) -> str:
        return self.digest
