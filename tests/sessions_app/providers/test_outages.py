from agents.scripted import Answer, route
from sessions_app.models import ModelOutage
from sessions_app.providers import outages
from tests import acts

DOWN = Answer("Overloaded.", status=503)


def working(prompt):
    return route() if prompt.is_dispatch else "Done."


def test_an_outage_costs_a_few_calls_is_told_once_and_ends_for_all(target, model, clock, client):
    model.script = lambda prompt: DOWN
    events = [acts.send(target) for _ in range(30)]
    acts.work()
    assert len(model.requests) <= 5
    for _ in range(12):
        clock.advance(seconds=10)
        outages.watch()
        acts.work()
    assert len(model.requests) <= 20
    assert len(acts.told(target.workspace.person)) == 1
    client.force_login(target.workspace.person)
    assert "Try now" in client.get("/app/activity").text

    model.script = working
    client.post("/app/activity/outage/try")
    acts.work(*events)
    assert {event.status for event in events} == {"finished"}
    assert "Try now" not in client.get("/app/activity").text


def test_a_row_that_parks_just_after_the_end_is_woken_too(target, model, clock):
    model.queue(Answer(status=429, headers={"Retry-After": "90"}))
    acts.react(target)
    late = acts.react(target)
    ModelOutage.objects.all().delete()
    model.script = working
    clock.advance(seconds=5)
    outages.watch()
    acts.work(late)
    assert late.status == "finished"


def test_retry_after_holds_for_every_row(target, model):
    model.script = lambda prompt: Answer(status=429, headers={"Retry-After": "90"})
    for _ in range(5):
        acts.react(target)
    assert len(model.requests) == 1


def test_a_fallback_takes_over_and_the_receipt_names_it(target, model, settings, client):
    settings.NAVI_FALLBACK_MODELS = ["openai/spare"]
    model.script = lambda prompt: working(prompt) if prompt.body["model"] == "spare" else DOWN
    event = acts.react(target)
    assert (event.status, event.dispatcher_usage["model"]) == ("finished", "openai/spare")
    client.force_login(target.workspace.person)
    assert client.get(event.get_absolute_url()).text.count("openai/spare") == 2


def fails_on_poison(prompt):
    return Answer("Oops.", status=500) if "poison" in prompt.last else working(prompt)


def test_events_that_the_model_fails_on_do_not_stall_another_workspace(target, admin_target, model):
    model.script = fails_on_poison
    for _ in range(12):
        acts.react(target, {"text": "poison"})
    assert len(model.requests) == 3
    assert acts.react(admin_target).status == "finished"


def test_nor_their_own_workspace_for_longer_than_one_probe(target, model, clock):
    model.script = fails_on_poison
    for _ in range(12):
        acts.react(target, {"text": "poison"})
    sound = acts.react(target)
    clock.advance(seconds=outages.LONGEST_PAUSE)
    outages.watch()
    acts.work(sound)
    assert sound.status == "finished"


def test_retry_after_holds_for_every_workspace(target, admin_target, model):
    model.script = lambda prompt: Answer(status=429, headers={"Retry-After": "90"})
    acts.react(target)
    assert (acts.react(admin_target).reason, len(model.requests)) == ("model_retry", 1)
