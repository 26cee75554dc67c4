"""Puts routed events into a session, fresh or continued, and starts their run."""

from datetime import timedelta

import structlog
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from sessions_app import commit_log
from sessions_app.accounts import usage
from sessions_app.consent import approvals
from sessions_app.conversations import conversations
from sessions_app.live import stream
from sessions_app.models import Conversation, Run, Session, Workspace
from sessions_app.notifications import inbox
from sessions_app.providers import catalogue
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle
from sessions_app.trust.names import Names
from sessions_app.trust.rule import Rule
from synapse_app.limits import budget, loop_breaker
from synapse_app.models import Delivery, Doc, Reason, UserSettings, WhenBusy
from synapse_app.reactions import event_records, ordering, states
from synapse_app.routing import dispatcher, origins

log = structlog.get_logger()


LOOK_AGAIN = timedelta(seconds=1)
LOOK_AGAIN_AFTER_APPROVAL = timedelta(seconds=10)
# A run that takes in a newer event must have calls left to deal with it.
CALLS_TO_RECONSIDER = 5
NOT_JOINED = "It began a new session, since the last one holds {whose}, which {whom} may not hear."
STILL_WAITING = "(The session that set this is waiting for the user, and its work is not done yet.)"


def start_or_wait(lease: Lease[Delivery], conversation: Conversation | None) -> Lease[Run] | None:
    """The caller holds the conversation's lock, so two events cannot race into two sessions."""
    delivery = lease.job
    if delivery.batch_id:
        lease.write()  # Its row's lock keeps its followers as they are, until they join the run.
    if delivery.wanted_session_id:
        sessions = Session.objects.select_for_update(no_key=True)
        if wanted := sessions.filter(pk=delivery.wanted_session_id).first():
            return _come_back(lease, conversation, wanted)
    if delivery.is_follow_up:
        return _come_back(lease, conversation, None)
    if conversation is None:
        return _start(lease, [delivery], None, None)

    queues = ordering.queues(delivery)
    session = conversations.session_to_continue(
        conversation, window=delivery.workspace.synapse.window
    )
    if session and (run := conversations.active_run(session)):
        if _reconsiders(lease, run, session):
            return None
        if queues and ordering.is_worth_waiting_for(run):
            states.wait(lease, Reason.BUSY)
            return None
        session = None

    if loop_breaker.holds(delivery, conversation, delivery.workspace.synapse):
        _hold_as_loop(lease)
        return None
    if queues:
        lease.write()  # The line is read from the rows, which must show this event's routing.
    events = ordering.next_batch(delivery) if queues else [delivery]
    if not events:
        ordering.wait_for_earlier(lease)
        return None
    if delivery not in events:
        states.wait(lease, Reason.ORDER)
    if session and not all(_may_join(event, session) for event in events):
        for event in events:
            event.withheld = f"{event.withheld}\n{_why_not_joined(event, session)}".strip()
        session = None
    return _start(lease, events, conversation, session)


def hold_if_no_model_may_be_called(lease: Lease[Delivery]) -> bool:
    workspace = lease.job.workspace
    if dispatcher.model() is None:
        with transaction.atomic():
            states.hold(lease, Reason.NO_MODEL)
            message = "No model is configured, so events are held. Resume them once there is one."
            link = "/app/activity?status=held"
            inbox.tell_of_stuck_events(
                workspace_id=workspace.pk, topic=Reason.NO_MODEL, message=message, link=link
            )
        return True
    spent = usage.spent_today(workspace)
    budget.tell_if_unpriced(workspace, workspace.synapse, spent)
    if why := budget.holds(workspace.synapse, spent, is_waived=lambda: lease.job.past_budget):
        with transaction.atomic():
            states.hold(lease, Reason.BUDGET, until=budget.tomorrow(workspace))
            budget.tell_owner(workspace, why)
        return True
    return False


def _may_join(event: Delivery, session: Session) -> bool:
    return Rule(event.workspace_id).may_hear(origins.known(event).audience, session.sources)


def _why_not_joined(event: Delivery, session: Session) -> str:
    rule, names = Rule(event.workspace_id), Names(event.workspace)
    audience = origins.known(event).audience
    unheard = [source for source in session.sources if not rule.may_hear(audience, [source])]
    return NOT_JOINED.format(whose=names.sources(unheard), whom=names.audiences([audience]))


def _hold_as_loop(lease: Lease[Delivery]) -> None:
    states.hold(lease, Reason.LOOP)
    ordering.wake_head(lease.job.conversation_id)


def _come_back(
    lease: Lease[Delivery], conversation: Conversation | None, session: Session | None
) -> Lease[Run] | None:
    """A follow-up, or a reply to a notification. It waits outside the conversation's line.

    A follow-up whose session is deleted, or could wait for a day, gets a session of its own.
    """
    delivery = lease.job
    run = session and conversations.active_run(session)
    if session and run:
        if _reconsiders(lease, run, session):
            return None
        if not delivery.is_follow_up or ordering.is_worth_waiting_for(run):
            pause = LOOK_AGAIN_AFTER_APPROVAL if run.awaits_a_person else LOOK_AGAIN
            states.wait(lease, Reason.SESSION_BUSY, due_at=timezone.now() + pause)
            return None
    if conversation and loop_breaker.holds(delivery, conversation, delivery.workspace.synapse):
        _hold_as_loop(lease)
        return None
    if not delivery.requested_profile_id:
        set_under = delivery.envelope["payload"].get("session_profile_id", "")
        lease.stage(requested_profile_id=session.profile_id if session else set_under)
    if run:
        lease.stage(task=f"{delivery.task}\n{STILL_WAITING}")
    # The conversation's next event still goes to its current session.
    return _start(lease, [delivery], None, None if run else session)


def _reconsiders(lease: Lease[Delivery], run: Run, session: Session) -> bool:
    """Join a run that awaits an approval, so that its model decides again."""
    delivery = lease.job
    if not (
        delivery.busy_choice == WhenBusy.RECONSIDER
        and run.awaits_approval
        and run.unattended
        and not delivery.is_reminder  # whose answer must be its own run's
        and run.model_calls < settings.NAVI_RUN_MAX_MODEL_CALLS - CALLS_TO_RECONSIDER
        and _may_join(delivery, session)
    ):
        return False
    if not approvals.reconsider(run):
        # The owner has just answered, so the run is about to go on.
        states.wait(lease, Reason.SESSION_BUSY, due_at=timezone.now() + LOOK_AGAIN)
        return True
    event_records.write([delivery], session=session, profile_id=session.profile_id)
    states.join_run(
        lease,
        run,
        profile_id=session.profile_id,
        requested_profile_id=session.profile_id,
        continued=True,
    )
    stream.sync(session)
    ordering.wake_head(delivery.conversation_id)
    return True


def _start(
    lease: Lease[Delivery],
    events: list[Delivery],
    conversation: Conversation | None,
    session: Session | None,
) -> Lease[Run]:
    workspace = lease.job.workspace
    if any(catalogue.resolve(workspace, event.requested_profile_id).admin_only for event in events):
        # The role may have changed while the dispatcher was thinking.
        workspace.refresh_from_db(fields=["role"])
    profile_ids = [resolve_profile(event, workspace) for event in events]
    continued = session is not None
    for event in events:
        event.workspace = workspace
    session = event_records.write(events, session=session, profile_id=profile_ids[-1])
    if conversation and not continued:
        conversations.move_to(conversation, session)
    owes_answer = any(event.is_reminder for event in events)
    run = new_run(
        session,
        workspace.synapse,
        title=_title_of(events),
        holder=lease.holder,
        owes_answer=owes_answer,
    )
    for index, (event, profile_id) in enumerate(zip(events, profile_ids, strict=True)):
        states.join_run(
            lease if event is lease.job else event,
            run,
            profile_id=profile_id,
            continued=continued or index > 0,
            withheld=event.withheld,
            instructions_version=workspace.synapse.instructions_version,
        )
        commit_log.info(
            "synapse.reaction_started", delivery=event.pk, run=run.pk, profile=profile_id
        )
    return Lease(run)


def _title_of(events: list[Delivery]) -> str:
    others = len(events) - 1 + sum(event.count_followers() for event in events)
    return f"{events[0]} (and {others:,} more)" if others else events[0].telling_title


def resolve_profile(delivery: Delivery, workspace: Workspace) -> str:
    profile = catalogue.resolve(workspace, delivery.requested_profile_id)
    if profile.id != delivery.requested_profile_id:
        log.warning(
            "synapse.reaction_profile_downgraded",
            delivery=delivery.pk,
            requested=delivery.requested_profile_id,
            resolved=profile.id,
        )
    return profile.id


def new_run(
    session: Session,
    in_force: UserSettings,
    *,
    title: str,
    holder: str,
    continues: Run | None = None,
    owes_answer: bool = False,
) -> Run:
    return lifecycle.start(
        session=session,
        title=title,
        instructions=in_force.instructions,
        # The run has now read the document, and may not overwrite a later edit unseen.
        versions_read={Doc.REACTION.field: in_force.instructions_version},
        continues=continues,
        unattended=True,
        owes_answer=continues.owes_answer if continues else owes_answer,
        holder=holder,
    )
