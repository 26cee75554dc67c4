from sessions_app.models.accounts import ApiToken, DailyUsage, SharedKey, User
from sessions_app.models.approvals import Approval, Grant
from sessions_app.models.connections import Connection
from sessions_app.models.conversations import Conversation
from sessions_app.models.jobs import Job, Probe, WorkerProcess
from sessions_app.models.notifications import Level, Notification, PushMessage, PushSubscription
from sessions_app.models.runs import Run, ToolCall
from sessions_app.models.sessions import Message, Session

__all__ = [
    "ApiToken",
    "Approval",
    "Connection",
    "Conversation",
    "DailyUsage",
    "Grant",
    "Job",
    "Level",
    "Message",
    "Notification",
    "Probe",
    "PushMessage",
    "PushSubscription",
    "Run",
    "Session",
    "SharedKey",
    "ToolCall",
    "User",
    "WorkerProcess",
]
