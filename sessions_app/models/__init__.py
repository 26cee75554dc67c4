from sessions_app.models.accounts import ApiToken, DailyUsage, SharedKey, User
from sessions_app.models.approvals import Approval, Grant
from sessions_app.models.connections import Connection
from sessions_app.models.conversations import Conversation
from sessions_app.models.jobs import Job, ModelOutage, Probe, Uptime, WorkerProcess
from sessions_app.models.notes import Note
from sessions_app.models.notifications import Channel, Level, Notification, PushSubscription
from sessions_app.models.outbox import OutboxMessage
from sessions_app.models.runs import LongResult, Run, ToolCall
from sessions_app.models.sessions import Message, Session

__all__ = [
    "ApiToken",
    "Approval",
    "Channel",
    "Connection",
    "Conversation",
    "DailyUsage",
    "Grant",
    "Job",
    "Level",
    "LongResult",
    "Message",
    "ModelOutage",
    "Note",
    "Notification",
    "OutboxMessage",
    "Probe",
    "PushSubscription",
    "Run",
    "Session",
    "SharedKey",
    "ToolCall",
    "Uptime",
    "User",
    "WorkerProcess",
]
