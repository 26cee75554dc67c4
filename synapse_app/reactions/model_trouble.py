"""A failing model is told to the user once, however many events it fails."""

from sessions_app.notifications import inbox
from synapse_app.models import Reason

# The dispatcher's model and the agent's can differ, so one working says nothing of the other.
FAILURES = {Reason.DISPATCHER_FAILED.value: "skipped", Reason.MODEL_FAILED.value: "failed"}


def tell_owner(user_id: int, reason: str, detail: str) -> None:
    inbox.tell_once(
        user_id=user_id,
        topic=reason,
        message=(
            f"The model is failing: {detail}\n\n"
            "The events are kept. Once it works again, you can replay them together."
        ),
        link=f"/app/activity?status={FAILURES[reason]}",
    )


def settle(user_id: int, reason: str) -> None:
    if reason in FAILURES:
        inbox.settle(user_id=user_id, topic=reason)
