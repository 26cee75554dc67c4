"""Which acknowledged events may cause a reaction at all."""

from collections import defaultdict
from typing import NamedTuple

from sessions_app.models import Run
from sessions_app.runs import lifecycle
from synapse_app import wire
from synapse_app.limits import budget
from synapse_app.models import Delivery, Reason, Status, UserSettings
from synapse_app.outbound import hub
from synapse_app.reactions import echoes
from synapse_app.targets import bot_webhooks


class Objection(NamedTuple):
    status: Status
    reason: Reason
    detail: str = ""


def objection(delivery: Delivery) -> Objection | None:
    """How the event ends here, if it does."""
    if not delivery.workspace.synapse.reactions_enabled:
        return Objection(Status.DISCARDED, Reason.REACTIONS_DISABLED)
    return objection_to_event(delivery)


def objection_to_event(delivery: Delivery) -> Objection | None:
    if _is_echo(delivery) or echoes.is_of_own_call(delivery):
        return Objection(Status.SKIPPED, Reason.ECHO)
    if detail := _why_unheard(delivery):
        return Objection(Status.SKIPPED, Reason.CHAT_NOT_ALLOWED, detail)
    return None


def judged_otherwise(leader: Delivery) -> list[int]:
    """The followers that the gate treats unlike their leader, by the bots and chats of today."""
    if not leader.batch_id:
        return []
    chats = defaultdict(list)
    rows = leader.followers.values_list("pk", "target", "target__is_bot", "natural_key")
    for pk, target_id, is_bot, chat in rows:
        chats[(target_id, chat) if is_bot else None].append(pk)
    events = Delivery.objects.select_related("target").defer(*Delivery.BULKY)
    verdict = _why_unheard(leader)
    unlike = (ids for ids in chats.values() if _why_unheard(events.get(pk=ids[0])) != verdict)
    return [pk for ids in unlike for pk in ids]


def still_admits(waiting: Delivery) -> bool:
    """For an event that another would take into its run, and so past the gate."""
    return not (_why_unheard(waiting) or judged_otherwise(waiting))


def _is_echo(delivery: Delivery) -> bool:
    target, envelope = delivery.target, delivery.envelope
    return hub.is_echo(envelope, from_hub=target.is_hub) or target.sender.is_echo(envelope)


def _why_unheard(delivery: Delivery) -> str:
    if not delivery.target.is_bot:
        return ""
    bot = bot_webhooks.bot_of(delivery.target)
    chat = wire.chat_of(delivery.envelope["payload"])
    if bot is None:
        return "The bot's connection has been deleted."
    if chat is None:
        return "The update came from no chat."
    if chat.id not in bot.chats:
        return f"To hear chat {chat.id}, allow it in the connection “{delivery.target.connection}”."
    return ""


def guard_run(run: Run) -> None:
    """Called before each of a run's model calls, however long the run has waited."""
    settings, spent = budget.read(run.workspace)
    run.workspace.synapse = settings  # where the run's end finds them
    if not run.unattended:
        if budget.ceiling_is_reached(settings, spent):
            raise lifecycle.AbortRun(Reason.BUDGET, budget.CEILING_REACHED)
        return
    _require_reactions_on(settings)
    budget.tell_if_unpriced(run.workspace, settings, spent)
    if why := budget.holds(settings, spent, is_waived=lambda: _is_past_budget(run)):
        raise lifecycle.Park(Reason.BUDGET, why, until=budget.tomorrow(run.workspace))


def _is_past_budget(run: Run) -> bool:
    return run.delivery_set.filter(past_budget=True).exists()


def guard_tool_call(run: Run) -> None:
    """Called before each tool call, since the model may have thought for minutes."""
    if run.unattended:
        _require_reactions_on(
            UserSettings.objects.only("reactions_enabled").get(workspace=run.workspace_id)
        )


def _require_reactions_on(settings: UserSettings) -> None:
    if not settings.reactions_enabled:
        raise lifecycle.AbortRun(
            Reason.REACTIONS_DISABLED, "Reactions were switched off meanwhile."
        )
