"""Puts a risky call into the audit trail, whether or not it had to ask first."""

from sessions_app.models import Approval, AuditEntry, Connection, Run, ToolCall
from sessions_app.workspaces import audit, doors

ACTION = "call.started"


def record_start(run: Run, call: ToolCall) -> None:
    """Before the call is made, so that a crash cannot hide it. Its arguments are left out."""
    if _is_recorded(run, call):
        return  # It has waited for its server or for a sign-in, and this is another try.
    connection = Connection.objects.filter(pk=call.connection_id or 0).first()
    approval = Approval.objects.filter(call=call).select_related("decided_by").first()
    with doors.through(doors.Via.AGENT):
        audit.record(
            run.workspace_id,
            ACTION,
            f"{call.name} on {connection}" if connection else call.name,
            id=call.pk,
            session=run.session_id,
            approval=approval and approval.pk,
            allowed_by=approval and approval.decided_by,
        )


def _is_recorded(run: Run, call: ToolCall) -> bool:
    """Only the entries since the run began are read, however long the trail is."""
    entries = AuditEntry.objects.of(run.workspace_id)
    older = (
        entries.filter(created_at__lt=run.created_at).order_by("-id").values_list("pk", flat=True)
    )
    return entries.filter(pk__gt=older.first() or 0, action=ACTION, details__id=call.pk).exists()
