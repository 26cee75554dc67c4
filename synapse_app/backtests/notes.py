"""Shows a backtest's state to its owner: on open pages, and on the approval that it checks."""

from sessions_app.live import stream
from sessions_app.models import Approval
from synapse_app.backtests import report
from synapse_app.models import Backtest

MOST_LISTED = 5


def announce(backtest: Backtest) -> None:
    stream.changed(backtest.workspace_id, "backtests")
    if approval := backtest.approval:
        note = _note(backtest)
        if Approval.objects.filter(pk=approval.pk).exclude(note=note).update(note=note):
            stream.changed(backtest.workspace_id, "approvals")
            if approval.session:
                stream.sync(approval.session)


def _note(backtest: Backtest) -> str:
    if not backtest.has_ended:
        return f"Checking your pinned cases… {backtest.detail}".strip()
    found = report.of(backtest)
    troubled = found.troubled
    lines = [f"{found.pin_summary} {backtest.detail}".strip()]
    lines += [f"{pin.case}: {pin.problem}" for pin in troubled[:MOST_LISTED]]
    if len(troubled) > MOST_LISTED:
        lines.append(f"Backtest {backtest.pk}, under Settings, lists the rest.")
    return "\n".join(lines)
