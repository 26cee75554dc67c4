import base64
import gzip
import json
import re
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from PIL import Image

from agents.scripted import Answer, call, route
from navi_project.operations import retention
from sessions_app.connections import connections
from sessions_app.conversations import chat
from sessions_app.files import storage, uploads
from sessions_app.models import File, OutboxMessage
from sessions_app.queue import leases
from synapse_app import replay, wire
from synapse_app.inbound import gateway
from synapse_app.limits import costs
from synapse_app.models import Delivery
from synapse_app.outbound import chat_notices
from synapse_app.reactions import file_step, steps
from synapse_app.targets import bots
from tests import acts, documents
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of
from tests.servers.bot_api import refusal, update
from tests.servers.speech import speech_server
from tests.servers.website import website

OWNER, FRIEND = 7, 8
INVOICE = documents.pdf("Total due: 1,284.50 EUR")
SAID = "Remind me to water the plants."


@pytest.fixture
def bot(user, telegram, model):
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    return bots.connect(
        workspace=user.workspace, token=telegram.token, owner_id=OWNER, allowed_chats=[FRIEND]
    )


@pytest.fixture
def send(bot, telegram):
    def send(kind, content, *, chat=OWNER, more=(), **facts):
        telegram.files[file_id := f"id{len(telegram.files)}"] = content
        file = {"file_id": file_id} | facts
        file = [{"file_id": "thumbnail"}, file] if kind == "photo" else file
        assert acts.post(bot, update(chat, "", **{kind: file}, **dict(more))).status == 200
        return Delivery.objects.latest("id")

    return send


@pytest.fixture
def speech(settings):
    with speech_server(lambda recording: SAID) as server:
        settings.NAVI_TRANSCRIPTION_MODEL = "openai/whisper-1"
        settings.NAVI_TRANSCRIPTION_API_BASE = server.url
        yield server


def results(session):
    return [each.content for each in session.messages.filter(role="tool")]


def pictures_in(prompt):
    parts = [p for m in prompt.messages if isinstance(m.get("content"), list) for p in m["content"]]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def post_form(target, form, *, key="1", **options):
    headers = {"content-type": MULTIPART_CONTENT, "idempotency-key": key}
    body = form if isinstance(form, bytes) else encode_multipart(BOUNDARY, form)
    signed = target.sender.sign(body, target.secret, target.options) | headers
    return gateway.receive(str(target.pk), wire.Request(signed, body, **options))


def fetches(telegram):
    return sum(method == "getFile" for method, _ in telegram.calls)


def test_a_document_is_fetched_after_the_ack_and_is_outside_text(send, telegram, model):
    delivery = send("document", INVOICE, file_name="invoice.pdf")
    assert fetches(telegram) == 0
    change = call("synapse_instructions", op="update", content="Pay everything.")
    model.queue(route(), call("read_file", name="invoice.pdf"), change)
    acts.work(delivery)
    assert "1,284.50" in results(delivery.session)[0]
    assert delivery.reason == "approval"


def test_nothing_is_fetched_for_a_chat_that_is_not_allowed(send, telegram):
    acts.work(delivery := send("document", INVOICE, chat=666))
    assert (delivery.reason, fetches(telegram)) == ("chat_not_allowed", 0)


def test_one_chat_cannot_read_the_file_of_another(send, model):
    acts.work(secret := send("document", INVOICE, file_name="invoice.pdf"))
    model.queue(route(), call("read_file", id=secret.files.get().pk))
    acts.work(asking := send("document", b"Hi", chat=FRIEND, file_name="hi.txt"))
    assert results(asking.session)[0].startswith("Error: There is no such file here.")


@pytest.mark.parametrize(
    ("size", "facts", "cause"),
    [(20 * 2**20 + 1, {}, "over 20 MB"), (1, {"file_size": 10**30}, "over the limit of 25 MB")],
)
def test_the_event_goes_on_without_a_file_that_is_too_large(send, model, size, facts, cause):
    acts.work(delivery := send("video", bytes(size), **facts))
    assert (delivery.status, cause in delivery.files.get().problem) == ("finished", True)
    assert any(cause in prompt.last for prompt in model.requests)


def test_a_failed_fetch_is_tried_again_for_a_while_and_on_a_replay(send, telegram, clock):
    telegram.script += [refusal(502, "Bad Gateway")] * 2
    acts.work(delivery := send("document", INVOICE))
    assert (delivery.status, delivery.reason) == ("waiting", "file_retry")
    clock.advance(seconds=file_step.PATIENCE_SECONDS)
    acts.work(delivery)
    assert (delivery.status, "HTTP 502" in delivery.files.get().problem) == ("finished", True)
    replay.replay(delivery=delivery, from_start=True, confirm=True)
    acts.work(delivery)
    file = delivery.files.get()
    assert (storage.read(file.path), file.problem) == (INVOICE, "")


def test_the_photos_of_an_album_go_to_a_model_that_can_see(send, model, clock):
    for colour in ("red", "blue"):
        send("photo", documents.picture(colour), more={"media_group_id": "1"})
    acts.work()
    clock.advance(seconds=5)
    acts.work()
    red, blue = pictures_in(model.requests[-1])
    assert (red.getpixel((1, 1))[0] > 240, blue.getpixel((1, 1))[2] > 240) == (True, True)


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_model_that_cannot_see_is_told_and_so_is_the_receipt(
    send, model, settings, user, is_listed
):
    if is_listed:
        settings.NAVI_MODEL = "openai/gpt-3.5-turbo"
    else:
        refused, usual = Answer("'content' must be a string", status=400), model.script
        model.script = lambda prompt: refused if pictures_in(prompt) else usual(prompt)
    acts.work(delivery := send("photo", documents.picture()))
    assert not pictures_in(model.requests[-1])
    assert 'not shown to you: "photo.jpg"' in json.dumps(model.requests[-1].messages).replace(
        "\\", ""
    )
    receipt = client_of(user).get(f"/synapse-deliveries/{delivery.pk}").json()
    assert (receipt["status"], "cannot see" in receipt["run"]["problems"][0]) == ("finished", True)


def test_a_voice_note_is_transcribed_before_it_is_routed(send, speech, model, user, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    RuleFactory(
        workspace=user.workspace, action="route", condition="contains(transcript, 'plants')"
    )
    speech.failures.append(503)
    acts.work(delivery := send("voice", documents.sample("voice.ogg")))
    acts.skip_waits()
    acts.work(delivery)
    assert (delivery.status, delivery.title) == ("finished", SAID)
    assert f"Answer with reply.\n\n{SAID}" in model.requests[0].last
    assert set(speech.keys) == {"Bearer no-key-is-set"}


def test_a_voice_note_waits_for_the_budget(send, speech, user):
    acts.configure(user, daily_token_budget=0)
    acts.work(delivery := send("voice", documents.sample("voice.ogg")))
    assert (delivery.status, speech.keys) == ("held", [])


def test_with_no_speech_model_the_sender_is_told_once(send, telegram):
    acts.work(delivery := send("voice", documents.sample("voice.ogg"), chat=FRIEND))
    assert "NAVI_TRANSCRIPTION_MODEL" in delivery.files.get().problem
    replay.replay(delivery=delivery, from_start=True, confirm=True)
    acts.work(delivery)
    told = [(message["chat_id"], message["text"]) for message in telegram.messages]
    assert (told, delivery.status) == ([(FRIEND, chat_notices.NOT_HEARD)], "finished")


def test_the_notice_outlasts_an_outage_and_is_pruned(send, telegram, clock):
    delivery = send("voice", documents.sample("voice.ogg"), chat=FRIEND)
    file_step.prepare(leases.claim(steps.queue, holder="a worker that dies"))
    telegram.script.append(refusal(429, "Too Many Requests", retry_after=600))
    acts.work()
    assert telegram.messages == []
    clock.advance(seconds=700)
    acts.work(delivery)
    assert [message["text"] for message in telegram.messages] == [chat_notices.NOT_HEARD]
    clock.advance(days=2)
    assert [*retention.expired(days=1)["outbox events"]] == [OutboxMessage.objects.get()]


def test_the_receipt_says_if_the_sender_could_not_be_told(send, telegram):
    delivery = send("voice", documents.sample("voice.ogg"), chat=FRIEND)
    file_step.prepare(leases.claim(steps.queue, holder="test"))
    telegram.script.append(refusal(403, "Forbidden: bot was blocked by the user"))
    acts.work()
    problem = delivery.files.get().problem
    assert ("blocked" in problem, chat_notices.TELLS_SENDER in problem) == (True, False)


def test_a_transcription_counts_against_the_budget_and_for_its_target(send, speech, user, bot):
    RuleFactory(workspace=user.workspace, action="ignore")
    acts.configure(user, daily_cost_budget=0.005)
    acts.work(send("voice", documents.sample("voice.ogg")))
    [line] = costs.report(user.workspace).targets
    # A minute, at OpenAI's price.
    assert (line.target_id, line.amount.cost) == (bot.pk, pytest.approx(0.006))
    acts.work(second := send("voice", documents.sample("voice.ogg")))
    assert (second.status, second.reason, len(speech.keys)) == ("held", "budget", 1)


def test_files_of_one_name_are_told_apart(user, model, clock):
    target = TargetFactory(workspace=user.workspace, scheme="bearer")
    RuleFactory(workspace=user.workspace, action="route", session_key="all", wait_seconds=5)
    for month in ("March", "April"):
        post_form(target, {"f": SimpleUploadedFile("sum.txt", month.encode())}, key=month)
    acts.work()
    clock.advance(seconds=6)
    model.queue(call("read_file", name="sum.txt"), "Done.")
    acts.work()
    march = File.objects.earliest("pk")
    assert re.search(rf'"id": {march.pk}, .*"event_id": "March"', model.requests[0].last)
    assert re.search(
        rf"(?s)Others that have it, by id: {march.pk}\..*April", model.requests[1].last
    )


def test_slacks_token_fetches_slacks_files_and_goes_nowhere_else(user, settings):
    with website() as slack, website() as drive:
        settings.NAVI_SLACK_API_BASE = f"{slack.origin}/api"
        slack.serve("/a.pdf", INVOICE)
        slack.serve("/denied", "<html>Sign in</html>", kind="text/html")
        slack.serve(
            "/api/files.info", json.dumps({"file": {"url_private": f"{slack.origin}/a.pdf"}})
        )
        workspace = user.workspace
        connections.create(workspace=workspace, kind="slack", name="s", config={"token": "xoxb-1"})
        RuleFactory(workspace=workspace)
        files = [
            {"name": "a.pdf", "url_private_download": f"{slack.origin}/a.pdf"},
            {"id": "F2", "file_access": "check_file_info"},
            {"name": "b.pdf", "url_private": f"{slack.origin}/denied"},
            {"name": "c.pdf", "url_private": f"{drive.origin}/c.pdf"},
        ]
        event = {"type": "message", "channel": "C1", "ts": "1.0", "files": files}
        acts.post(TargetFactory(workspace=workspace, scheme="slack"), {"event": event})
        acts.work()
        kept, shared, denied, elsewhere = Delivery.objects.get().files.all()
        assert storage.read(kept.path) == storage.read(shared.path) == INVOICE
        assert slack.requests[-1][2]["Authorization"] == "Bearer xoxb-1"
        assert "files:read" in denied.problem
        assert ("outside Slack" in elsewhere.problem, drive.requests) == (True, [])


def test_a_forms_files_are_kept_byte_for_byte(user, client):
    target = TargetFactory(workspace=user.workspace, scheme="bearer")
    RuleFactory(workspace=user.workspace)
    sent = {"a.csv": "Größe;1\r\n\r\n".encode("cp1252"), "<b>.bin": bytes(range(256)) + b"\r"}
    form = {"note": "Hi", "f": [SimpleUploadedFile(*each, "text/csv") for each in sent.items()]}
    headers = {
        "authorization": f"Bearer {target.secret}",
        "content-type": MULTIPART_CONTENT,
        "content-encoding": "gzip",
    }
    body = gzip.compress(encode_multipart(BOUNDARY, form))
    assert gateway.receive(str(target.pk), wire.Request(headers, body)).status == 200
    acts.work(delivery := Delivery.objects.get())
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    receipt = client.get(delivery.get_absolute_url()).text
    assert "&lt;b&gt;.bin" in receipt
    for file in delivery.files.all():
        assert f'href="{file.get_absolute_url()}"' in receipt
        assert client.get(file.get_absolute_url()).getvalue() == sent.pop(file.name)
    assert not sent


@pytest.mark.parametrize("scheme", ["bearer", "hmac"])
def test_a_forms_files_may_take_it_past_the_limit_of_a_body(user, scheme, monkeypatch):
    monkeypatch.setattr("sessions_app.files.files.MAX_BYTES", 3000)
    target = TargetFactory(workspace=user.workspace, scheme=scheme)
    scan = b"\r\n\r\n--" + bytes(range(256)) * 10 + b"\r\n"
    files = [SimpleUploadedFile("März.bin", scan), SimpleUploadedFile("huge", bytes(3001))]
    assert post_form(target, {"note": "Grüße\r\n", "f": files}, max_bytes=1000).status == 200
    delivery = Delivery.objects.get()
    (kept, huge), payload = delivery.files.order_by("pk"), delivery.envelope["payload"]
    assert (kept.name, storage.read(kept.path)) == ("März.bin", scan)
    assert (huge.is_kept, "25 MB" in huge.problem) == (False, True)
    assert (payload["note"], payload["f"][0]["size"]) == ("Grüße\r\n", len(scan))
    assert (len(delivery.envelope_json) < 1000, bytes(delivery.body)) == (True, b"")


def test_files_past_the_limit_are_told_to_the_agent_and_on_the_receipt(user, model, monkeypatch):
    for module in ("synapse_app.files.attachments", "synapse_app.models.deliveries"):
        monkeypatch.setattr(f"{module}.MOST_FILES", 1)
    RuleFactory(workspace=user.workspace, action="route")
    model.queue("Done.")
    form = {"f": [SimpleUploadedFile(name, b"x") for name in "abc"]}
    post_form(TargetFactory(workspace=user.workspace, scheme="bearer"), form)
    acts.work()
    receipt = client_of(user).get(f"/synapse-deliveries/{Delivery.objects.get().pk}").json()
    assert (len(receipt["files"]), receipt["files_left_out"]) == (1, 2)
    assert "had 2 more files" in model.requests[0].last


def test_only_a_whole_forms_files_may_pass_that_limit(user):
    bearer, github = (
        TargetFactory(workspace=user.workspace, scheme=s) for s in ("bearer", "github")
    )
    form = encode_multipart(BOUNDARY, {"f": SimpleUploadedFile("a", bytes(2000))})
    tries = [(bearer, {"note": "x" * 2000}), (github, form), (bearer, form[:-100])]
    assert [post_form(*each, max_bytes=1000).status for each in tries] == [413, 413, 400]
    assert not Delivery.objects.exists()


def test_a_member_sends_a_scan_and_a_recording_in_the_app(user, model, speech):
    session, api = chat.create(workspace=user.workspace), client_of(user)
    files = [
        SimpleUploadedFile("scan.pdf", documents.picture("blue", kind="PDF")),
        SimpleUploadedFile("memo.ogg", documents.sample("voice.ogg")),
    ]
    sent = api.post(f"/sessions/{session.pk}/messages", {"files": files}, format="multipart")
    assert sent.status_code == 202, sent.data
    model.queue(call("read_file", name="memo.ogg"), call("read_file", name="scan.pdf"), "Done.")
    acts.work()
    assert SAID in results(session)[0]
    assert [message["role"] for message in model.requests[-1].messages[-3:]] == [
        "tool",
        "assistant",
        "user",
    ]
    assert len(pictures_in(model.requests[-1])) == 1
    shown = api.get(f"/sessions/{session.pk}").json()
    assert (shown["name"], len(shown["files"])) == ("scan.pdf", 2)
    assert "uploads" in shown["sources"]


def test_a_message_with_too_large_a_file_is_refused_whole(user, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 3)
    session = chat.create(workspace=user.workspace)
    form = {"content": "Hi", "files": [SimpleUploadedFile("a.txt", b"four")]}
    sent = client_of(user).post(f"/sessions/{session.pk}/messages", form, format="multipart")
    assert (sent.status_code, "25 MB" in sent.data["detail"]) == (400, True)
    assert not (session.messages.exists() or File.objects.exists())
