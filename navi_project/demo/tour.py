"""The demo's scenes. Each line that one yields is read back from the database, not assumed."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from agents.text import clip
from navi_project.demo import samples
from navi_project.demo.stage import Stage
from navi_project.demo.team import Team
from sessions_app.on_call import acknowledgements
from sessions_app.on_call.shifts import Roster
from synapse_app.backtests import lifecycle, pins, report
from synapse_app.clock import batches, expectations, schedules, timers
from synapse_app.models import Backtest, Batch, Delivery, Pin, Reason, Schedule
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook


class Line(NamedTuple):
    subject: str
    outcome: str
    story: str


def noise(stage: Stage) -> Iterator[Line]:
    yield from map(_told, stage.send(samples.BACKUP))


def alert(stage: Stage) -> Iterator[Line]:
    yield from map(_told, stage.send(samples.FIRING))
    yield from map(_told, stage.send(samples.RESOLVED))


def duplicate(stage: Stage) -> Iterator[Line]:
    outcome = "duplicate" if stage.post(samples.FIRING) else "accepted"
    stored = Delivery.objects.filter(event_id=samples.FIRING.event_id).count()
    story = f"Sent twice; deliveries stored for it: {stored}."
    yield Line(samples.FIRING.event_type, outcome, story)


def rules(stage: Stage) -> Iterator[Line]:
    yield from map(_told, stage.send(samples.HEARTBEAT, samples.PULL_REQUEST))


def burst(stage: Stage) -> Iterator[Line]:
    events = stage.send(*samples.CHAT_BURST)
    runs = {event.run_id for event in events} - {None}
    sessions = {event.session_id for event in events} - {None}
    yield Line(
        f"{events[0].event_type} ×{len(events)}",
        ", ".join(sorted({event.status for event in events})),
        f"Runs: {len(runs)}. Sessions: {len(sessions)}. Receipts: {len(events)}.",
    )


def loop(stage: Stage) -> Iterator[Line]:
    usual = user_settings.of(stage.workspace).loop_limit_runs
    stage.configure(loop_limit_runs=len(samples.AUTO_REPLIES) - 1)
    for sample in samples.AUTO_REPLIES:
        yield from map(_told, stage.send(sample))
    stage.configure(loop_limit_runs=usual)


def follow_up(stage: Stage) -> Iterator[Line]:
    [event] = stage.send(samples.CERTIFICATE)
    yield _told(event)
    # A real model may have set none.
    for schedule in Schedule.objects.filter(session__isnull=False, session=event.session_id):
        yield from map(_told, stage.ended(pk=schedules.run_now(schedule=schedule).pk))


def missed_backup(stage: Stage) -> Iterator[Line]:
    day = timedelta(days=1)
    expected = expectations.create(
        workspace=stage.workspace,
        name="Offsite backup",
        event_type="offsite.*",
        every_seconds=int(day.total_seconds()),
    )
    with timers.editing(expected):
        expected.deadline = expected.due_at = timezone.now()
    for event in stage.ended(event_type="expectation.missed"):
        yield Line(event.event_type, event.status, event.task)


def digest(stage: Stage) -> Iterator[Line]:
    events = stage.send(*samples.STARS)
    batches.release(batch=Batch.objects.get(is_open=True))
    first, *_ = stage.ended(pk__in=[event.pk for event in events])
    sent = "; ".join(" ".join(each.message.split()) for each in first.sent_notifications)
    yield Line(f"{first.event_type} ×{len(events)}", first.status, f"One notification: “{sent}”")
    schedules.create(
        workspace=stage.workspace,
        name="Weekly summary",
        cron="0 9 * * 1",
        task="Sum up last week's events.",
    )


def approval(stage: Stage) -> Iterator[Line]:
    yield from map(_told, stage.send(samples.RULE_CHANGE))


def backtest(stage: Stage) -> Iterator[Line]:
    firing = Delivery.objects.get(event_id=samples.FIRING.event_id)
    pins.pin(delivery=firing, action=Pin.Action.REACT, profile_id="sysadmin")
    yield Line(firing.event_type, "pinned", "This event should always get a reaction, as sysadmin.")
    saved = [rulebook.as_data(rule) for rule in stage.workspace.rules.all()]
    trial = lifecycle.create(workspace=stage.workspace, rules=[samples.CARELESS_RULE, *saved])
    ended = Backtest.objects.filter(pk=trial.pk, status__in=Backtest.ENDED)
    stage.wait(ended.exists, "The backtest did not end.")
    found = report.of(trial)
    findings = [
        f"A draft rule that ignores {samples.CARELESS_RULE['event_type']} would change "
        f"{len(found.changes)} of {found.compared} events.",
        found.pin_summary,
        *(pin.problem for pin in found.broken),
    ]
    yield Line("backtest", ended.get().status, " ".join(findings))


def on_call(stage: Stage) -> Iterator[Line]:
    team = Team(stage)
    names = " and ".join(person.username for person in Roster(team.workspace).people)
    yield Line("rota", "saved", f"{names} are the demo's made-up accounts, with stand-in phones.")
    [event] = stage.send(samples.OUTAGE)
    [page] = event.sent_notifications
    yield Line(event.event_type, "paged", f"{team.woken(page, count=1)} is on call, and is woken.")
    team.let_the_wait_pass()
    second = team.woken(page, count=2)
    yield Line(event.event_type, "escalated", f"Nobody answered in time, so {second} is woken.")
    acknowledgements.acknowledge(notification=page, by=team.workspace.memberships.get(user=second))
    yield Line(event.event_type, "taken", f"Acknowledged by {page.acknowledged_by}.")
    [event] = stage.send(samples.OPEN_OUTAGE)
    where = stage.server.url + team.workspace.page_url("/app/on-call")
    woken = team.woken(event.sent_notifications[0], count=1)
    yield Line(event.event_type, "paged", f"{woken} is woken again. Take this one at {where}")


SCENES: dict[str, Callable[[Stage], Iterator[Line]]] = {
    "The dispatcher lets routine noise pass": noise,
    "An alert fires and resolves, in one conversation": alert,
    "The sender delivers the same event again": duplicate,
    "Rules decide without the dispatcher": rules,
    "A burst of chat messages queues up in its conversation": burst,
    f"An auto-responder meets the loop breaker, set to {len(samples.AUTO_REPLIES) - 1} runs": loop,
    "The agent sets a follow-up, and the demo brings it forward": follow_up,
    "An expected backup stays away, its deadline brought forward too": missed_backup,
    "A digest is collected for the morning, and released early": digest,
    "A stranger's mail asks for a change to the instructions": approval,
    "A draft is tried before it is saved": backtest,
    "A team is on call, and the demo brings an escalation forward": on_call,
}


def _told(event: Delivery) -> Line:
    parts = []
    if event.rule and not event.is_own:
        parts.append(f"By the rule “{event.rule}”, at no dispatcher cost.")
    if event.run:
        verb = "Continued" if event.continued else "Began"
        parts.append(
            f"{verb} "
            f"{event.session_key or ('its session' if event.continued else 'a session')} as "
            f"{event.profile_id}."
        )
        parts += [
            f"Called {call.name}: “{call.result.content}”."
            for call in event.run.tool_calls.all()
            if call.result
        ]
    if event.reason == Reason.DISPATCHER_SKIP:
        parts.append(event.understood)
    elif event.reason not in ("", Reason.RULE):
        parts.append(f"{event.get_reason_display()}{': ' if event.detail else '.'}{event.detail}")
    return Line(event.event_type, event.status, clip(" ".join(parts), 400))
