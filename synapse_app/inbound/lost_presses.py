"""Telegram keeps a message for a day until navi fetches it, but drops a button's press early."""

from datetime import datetime, timedelta

from sessions_app.models import Approval, Level, OutboxMessage
from sessions_app.notifications import inbox
from synapse_app.models.targets import Poller

KEPT_FOR = timedelta(seconds=150)


def tell(poller: Poller, *, asked_at: datetime) -> None:
    """After a gap in a bot's polling, tell its owner if a press may have been dropped."""
    target, too_old = poller.target, asked_at - KEPT_FOR
    if not (target and target.is_bot and poller.worked_at and poller.worked_at < too_old):
        return
    asking = OutboxMessage.objects.filter(
        channel__connection=target.connection_id,
        notification__approval__status=Approval.Status.PENDING,
        sent_at__lt=too_old,
    )
    if asking.exists():
        inbox.create(
            workspace_id=poller.workspace_id,
            message=(
                f"navi could not hear “{target}” for a while, and Telegram drops a press that is "
                "not fetched in time. An approval is still waiting: if you pressed one of its "
                "buttons, press it again."
            ),
            level=Level.WARNING,
            link="/app/approvals",
        )
