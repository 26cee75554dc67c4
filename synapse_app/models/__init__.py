from synapse_app.models.attachments import Attachment
from synapse_app.models.backtests import Backtest, BacktestCase, Pin
from synapse_app.models.clock import Batch, Expectation, Schedule, Timer
from synapse_app.models.deliveries import Attempt, DedupeKey, Delivery, Reason, Receipt, Status
from synapse_app.models.erasures import Erasure
from synapse_app.models.history import DeletedWords, DeliveryWords, IndexRebuild, MessageWords
from synapse_app.models.outbox import OutboxEvent
from synapse_app.models.reviews import Doubt, Review
from synapse_app.models.rules import Rule
from synapse_app.models.settings import Doc, InstructionVersion, UserSettings, WhenBusy
from synapse_app.models.targets import Poller, RefusedRequest, Target

__all__ = [
    "Attachment",
    "Attempt",
    "Backtest",
    "BacktestCase",
    "Batch",
    "DedupeKey",
    "DeletedWords",
    "Delivery",
    "DeliveryWords",
    "Doc",
    "Doubt",
    "Erasure",
    "Expectation",
    "IndexRebuild",
    "InstructionVersion",
    "MessageWords",
    "OutboxEvent",
    "Pin",
    "Poller",
    "Reason",
    "Receipt",
    "RefusedRequest",
    "Review",
    "Rule",
    "Schedule",
    "Status",
    "Target",
    "Timer",
    "UserSettings",
    "WhenBusy",
]
