"""Against a real server, whose worker takes the events."""

import json
from functools import partial

import pytest

from agents.scripted import Answer, call, route, skip
from synapse_app import wire
from synapse_app.models import Delivery, Target
from tests import acts
from tests.factories import TargetFactory
from tests.navi_project.commands import manage
from tests.stack import free_port

EVENT = {"event_id": "e1", "event_type": "todo.created", "payload": {"title": "Γάλα"}}
BODY = json.dumps(EVENT, ensure_ascii=False, indent=1)


@pytest.fixture
def send(live):
    return partial(manage, "send_event", "--url", live.url)


def test_wait_prints_the_outcome_and_a_repeat_is_a_duplicate(send, model, target, tmp_path):
    file = tmp_path / "event.json"
    file.write_text(BODY, encoding="utf-8")
    model.queue(route(session_key="todo:1"), "Milk is\x1b on the list.")
    first = send(target.token_ref.upper(), file, "--wait")
    assert first.error == ""
    assert first.out.startswith("Accepted: e1\n  Status        finished\n")
    assert "Conversation  todo:1\n  Answer        Milk is\ufffd on the list.\n" in first.out
    again = send(target.pk, file, "--wait")
    assert again.out == first.out.replace("Accepted", "Duplicate, not acted on again")


def test_every_schemes_sample_is_accepted(send, user):
    acts.configure(user, reactions_enabled=False)
    for scheme in wire.SCHEMES:
        out = send(TargetFactory(workspace=user.workspace, scheme=scheme).pk, "--wait").out
        assert "reactions_disabled (Reactions are switched off)" in out, scheme


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_is_sent_as_it_is(send, model, target, encoding):
    model.queue(skip())
    body = BODY.replace("\n", "\r\n").encode(encoding)
    send(target.pk, "-", "--wait", stdin=body)
    delivery = Delivery.objects.get()
    assert (bytes(delivery.body), delivery.envelope) == (body, EVENT)


def test_a_failed_reaction_exits_non_zero(send, model, target):
    model.queue(route(), Answer("Wrong key.", status=401))
    outcome = send(target.pk, "--wait")
    assert "model_failed" in outcome.out
    assert outcome.error == "The reaction failed."


def test_it_does_not_wait_for_an_approval(send, model, target):
    model.queue(route(), call("synapse_instructions", op="update", content="New.", reason="r"))
    outcome = send(target.pk, "--wait")
    assert "A tool call needs approval" in outcome.out
    assert outcome.error == ""


def test_it_gives_up_waiting_at_the_timeout(send, model, target):
    model.queue(Answer("Busy.", status=429, headers={"Retry-After": "3000"}))
    assert "has not ended in time" in send(target.pk, "--wait", "--timeout", 2).error


def test_a_handshake_is_no_event(send, user):
    body = b'{"type": "url_verification", "challenge": "c"}'
    assert (
        "handshake"
        in send(TargetFactory(workspace=user.workspace, scheme="slack").pk, "-", stdin=body).out
    )


def test_what_cannot_be_sent_is_named(send, target, hub, settings, tmp_path):
    assert "not JSON" in send(target.pk, "-", stdin=b"{'a': 1}").error
    assert "no event_id" in send(target.pk, "-", stdin=b"{}").error
    assert "No such file" in send(target.pk, tmp_path / "none.json").error
    assert "no target “nobody”" in send("nobody").error
    assert "No ack from" in send(target.pk, "--url", hub.url).error
    assert "Start `serve`" in send(target.pk, "--url", f"http://127.0.0.1:{free_port()}").error
    settings.NAVI_MAX_BODY_BYTES = 10
    assert "limit of 10 bytes" in send(target.pk, "-", stdin=BODY.encode()).error
    Target.objects.update(is_active=False)
    assert "switched off" in send(target.pk).error
    assert not Delivery.objects.exists()


def test_a_name_that_two_accounts_use_needs_the_account(send):
    mine, _ = TargetFactory.create_batch(2, token_ref="hub")
    assert "Several targets" in send("hub").error
    send("hub", "--user", mine.workspace.person, "--wait")
    assert Delivery.objects.get().target == mine


def test_doctor_finds_the_running_server_at_its_public_url(live, settings):
    settings.NAVI_PUBLIC_URL = live.url
    assert f"{live.url} answers as a healthy navi" in manage("doctor", "--skip-model").out
