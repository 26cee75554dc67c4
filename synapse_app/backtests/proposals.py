"""Checks a workspace's pins against an instruction edit that the agent proposes."""

from typing import Any

from django.dispatch import receiver

from sessions_app import signals
from sessions_app.errors import Refusal
from sessions_app.models import Approval
from synapse_app.backtests import lifecycle
from synapse_app.tools import instructions as tool


@receiver(signals.approval_requested)
def check_pins(approval: Approval, **kwargs: Any) -> None:
    if approval.tool != tool.NAME or not approval.workspace.pins.exists():
        return
    request = tool.Request.of(approval.arguments)
    document: dict[str, Any] = {request.doc.field: request.content}
    try:
        lifecycle.create(
            workspace=approval.workspace,
            limit=0,
            reason=request.reason,
            approval=approval,
            **document,
        )
    except Refusal as refusal:
        # The user is still to be asked.
        approval.note = f"Could not check your pinned cases. {refusal}"
        approval.save(update_fields=["note"])
