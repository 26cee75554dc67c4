from synapse_app.models.backtests import Backtest, BacktestCase, Pin
from synapse_app.models.deliveries import Attempt, DedupeKey, Delivery, Reason, Receipt, Status
from synapse_app.models.outbox import OutboxEvent
from synapse_app.models.rules import Rule
from synapse_app.models.settings import Doc, InstructionVersion, UserSettings, WhenBusy
from synapse_app.models.targets import RefusedRequest, Target

__all__ = [
    "Attempt",
    "Backtest",
    "BacktestCase",
    "DedupeKey",
    "Delivery",
    "Doc",
    "InstructionVersion",
    "OutboxEvent",
    "Pin",
    "Reason",
    "Receipt",
    "RefusedRequest",
    "Rule",
    "Status",
    "Target",
    "UserSettings",
    "WhenBusy",
]
