"""One mail's words, copied to every place that navi copies words to."""

import json
from dataclasses import replace
from types import SimpleNamespace

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType

from agents.readers.files.attached import Attached
from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.files import files
from sessions_app.memory import notes
from sessions_app.models import Session
from synapse_app import replay, wire
from synapse_app.backtests import lifecycle, pins
from synapse_app.clock import batches, schedules
from synapse_app.history import index
from synapse_app.inbound import intake, rejected
from synapse_app.models import Delivery, Schedule
from synapse_app.routing import rulebook
from tests import acts
from tests.factories import TargetFactory

MARK = "zqxwojtyla"
KEPT = "marmalade"
# Long enough for its copies to be packed.
PAYLOAD = {"subject": f"Complaint of {MARK}", "text": f"{'word ' * 1000}{MARK}"}
ENVELOPE = {"event_id": f"id-{MARK}", "event_type": "mail.received", "payload": PAYLOAD}


def arrive(target):
    body = json.dumps(ENVELOPE).encode()
    [event] = target.sender.parse(wire.Request({}, body), target.options)
    event = replace(event, files=[Attached(f"{MARK}.txt", f"Signed, {MARK}".encode())])
    intake.store([intake.admit(target=target, event=event, body=body)])
    return Delivery.objects.latest("id")


def ask(model, workspace, question, *answers):
    session = chat.create(workspace=workspace)
    model.queue(*answers)
    chat.send(session=session, content=question)
    acts.work()
    return session


def tell(model, user):
    workspace = user.workspace
    acts.configure(user, push_target="app_synapse", completion_notify="always")
    target = TargetFactory(workspace=workspace)
    about = {"task": f"Answer {MARK}.", "understood": f"{MARK} complains."}
    key = f"case-{MARK}"

    model.queue(route(session_key=key), f"Earlier {KEPT}.")
    earlier = acts.react(target, {"text": KEPT})
    # It fails, and its replay reads its file, tells of it, remembers it and asks for something.
    model.queue(route(session_key=key, **about), Answer(f"No {MARK}.", status=400))
    event = arrive(target)
    acts.work(event)
    assert event.status == "failed"
    replay.replay(delivery=event, from_start=True)
    model.queue(
        route(session_key=key, **about),
        call("read_file", name=f"{MARK}.txt"),
        call("notify", message=f"{MARK} has written."),
        call("notes", op="add", text=f"{MARK} prefers letters."),
        call("follow_up", task=f"Remind {MARK}.", in_seconds=600),
        call("follow_up", task=f"Write to {MARK}.", in_seconds=900),
        call("follow_up", task=f"Look after {MARK}.", cron="0 8 29 2 *"),
        f"I have answered {MARK}.",
    )
    acts.work()
    acts.decide(workspace.approvals.get(), "always")
    acts.work(event)
    assert event.status == "finished", event.detail
    session = event.session
    files.keep(session=session, name="log.txt", content=MARK.encode(), sources=["members"])
    notes.update(note=workspace.notes.get(), accepted=True)
    pins.pin(delivery=event, action="react", session_key=key)
    rejected.record_reused_id(target=target, event_id=event.event_id)
    LogEntry.objects.create(
        user=user,
        content_type=ContentType.objects.get_for_model(Delivery),
        object_id=event.pk,
        object_repr=str(event),
        action_flag=2,
    )

    # A later event joins its session, a follow-up fires there, and a summary is written.
    model.queue(
        route(session_key=key),
        call("follow_up", task=f"Order {KEPT}.", in_seconds=3600),
        call("notify", message=f"As with {MARK}."),
        f"It is like {MARK}.",
    )
    later = acts.react(target, {"text": f"More {KEPT}"})
    model.queue(f"{MARK} is reminded.")
    schedules.run_now(schedule=Schedule.objects.get(task__startswith="Remind"))
    acts.work()
    last = session.messages.last().pk
    Session.objects.filter(pk=session.pk).update(summary=f"On {MARK}.", summarised_until=last)

    # The dispatcher quotes its pin, and another run the note.
    model.queue(route(task=f"Do as for {MARK}.", understood=f"Like {MARK}."), "Done.")
    taught = acts.react(target, {"text": "A parcel"})
    noted = ask(model, workspace, "Who likes post?", f"That is {MARK}.")
    # One chat finds it and reads its file, and a second finds what the first said.
    index.catch_up()
    reader = ask(
        model,
        workspace,
        "Any news?",
        call("search_history", open=f"event:{event.pk}"),
        call("read_file", id=event.files.get().pk),
        f"Yes, from {MARK[::-1]} or {MARK}.",
    )
    hearsay = ask(
        model,
        workspace,
        "What did you say?",
        call("search_history", open=f"message:{reader.messages.last().pk}"),
        "Something.",
    )
    bystander = ask(model, workspace, "What is for breakfast?", f"Toast and {KEPT}.")
    lifecycle.create(workspace=workspace, rules=[{"action": "ignore"}], limit=10)
    acts.work()
    while not index.catch_up():
        pass
    return SimpleNamespace(**locals())


def collected(target, action, *texts):
    """Events that one batch has handled."""
    rulebook.create(
        workspace=target.workspace,
        action=action,
        task="Got {payload.text}",
        wait_seconds=60,
        profile_id="assistant" if action == "route" else "",
    )
    events = [acts.react(target, {"text": text}) for text in texts]
    batches.release(batch=events[0].batch)
    acts.work(*events)
    return events
