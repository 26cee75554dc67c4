"""Which acknowledged events may cause a reaction at all."""

from synapse_app import outbound
from synapse_app.models import Delivery, Reason, Status


def objection(delivery: Delivery) -> tuple[Status, Reason] | None:
    """How the event ends here, if it does."""
    if not delivery.user.is_active:
        return Status.DISCARDED, Reason.ACCOUNT_INACTIVE
    if not delivery.user.synapse.reactions_enabled:
        return Status.DISCARDED, Reason.REACTIONS_DISABLED
    return objection_to_event(delivery)


def objection_to_event(delivery: Delivery) -> tuple[Status, Reason] | None:
    if outbound.is_echo(delivery.envelope, from_hub=delivery.target.is_hub):
        return Status.SKIPPED, Reason.ECHO
    return None
