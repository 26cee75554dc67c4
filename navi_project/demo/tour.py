"""The demo's scenes. Each line that one yields is read back from the database, not assumed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from agents.text import clip
from navi_project.demo import samples
from navi_project.demo.stage import Stage
from synapse_app.backtests import lifecycle, pins, report
from synapse_app.models import Backtest, Delivery, Pin, Reason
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
    usual = user_settings.of(stage.user).loop_limit_runs
    stage.configure(loop_limit_runs=len(samples.AUTO_REPLIES) - 1)
    for sample in samples.AUTO_REPLIES:
        yield from map(_told, stage.send(sample))
    stage.configure(loop_limit_runs=usual)


def approval(stage: Stage) -> Iterator[Line]:
    yield from map(_told, stage.send(samples.RULE_CHANGE))


def backtest(stage: Stage) -> Iterator[Line]:
    firing = Delivery.objects.get(event_id=samples.FIRING.event_id)
    pins.pin(delivery=firing, action=Pin.Action.REACT, profile_id="sysadmin")
    yield Line(firing.event_type, "pinned", "This event should always get a reaction, as sysadmin.")
    saved = [rulebook.as_data(rule) for rule in stage.user.rules.all()]
    trial = lifecycle.create(user=stage.user, rules=[samples.CARELESS_RULE, *saved])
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


SCENES: dict[str, Callable[[Stage], Iterator[Line]]] = {
    "The dispatcher lets routine noise pass": noise,
    "An alert fires and resolves, in one conversation": alert,
    "The sender delivers the same event again": duplicate,
    "Rules decide without the dispatcher": rules,
    "A burst of chat messages queues up in its conversation": burst,
    f"An auto-responder meets the loop breaker, set to {len(samples.AUTO_REPLIES) - 1} runs": loop,
    "A stranger's mail asks for a change to the instructions": approval,
    "A draft is tried before it is saved": backtest,
}


def _told(event: Delivery) -> Line:
    parts = []
    if event.rule:
        parts.append(f"By the rule “{event.rule}”, at no dispatcher cost.")
    if event.run:
        verb = "Continued" if event.continued else "Began"
        parts.append(f"{verb} {event.session_key or 'a session'} as {event.profile_id}.")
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
