from sessions_app.models.accounts import ApiToken, ChatAccount, DailyUsage, SharedKey, User
from sessions_app.models.approvals import Approval, Grant
from sessions_app.models.audit import AuditEntry
from sessions_app.models.connections import Authorization, Connection
from sessions_app.models.conversations import Conversation
from sessions_app.models.files import File, LooseFile
from sessions_app.models.jobs import Job, ModelOutage, Probe, Uptime, WorkerProcess
from sessions_app.models.notes import Note
from sessions_app.models.notifications import (
    Channel,
    Level,
    Notification,
    PushSubscription,
    UnreadMark,
)
from sessions_app.models.on_call import Escalation, Override, Page, Rota
from sessions_app.models.outbox import Backoff, OutboxMessage
from sessions_app.models.runs import LongResult, Run, ToolCall
from sessions_app.models.sessions import Message, Session
from sessions_app.models.shares import Share
from sessions_app.models.slack import PairingCode, SlackSocket
from sessions_app.models.workspaces import Held, Invitation, Membership, Role, Workspace

__all__ = [
    "ApiToken",
    "Approval",
    "AuditEntry",
    "Authorization",
    "Backoff",
    "Channel",
    "ChatAccount",
    "Connection",
    "Conversation",
    "DailyUsage",
    "Escalation",
    "File",
    "Grant",
    "Held",
    "Invitation",
    "Job",
    "Level",
    "LongResult",
    "LooseFile",
    "Membership",
    "Message",
    "ModelOutage",
    "Note",
    "Notification",
    "OutboxMessage",
    "Override",
    "Page",
    "PairingCode",
    "Probe",
    "PushSubscription",
    "Role",
    "Rota",
    "Run",
    "Session",
    "Share",
    "SharedKey",
    "SlackSocket",
    "ToolCall",
    "UnreadMark",
    "Uptime",
    "User",
    "WorkerProcess",
    "Workspace",
]
