"""A search for an erasure reads the files too, which no agent need ever have opened."""

import base64
import json
from dataclasses import replace

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from agents.readers import bounded
from agents.readers.files.attached import Attached
from agents.scripted import call
from sessions_app.conversations import chat
from sessions_app.files import files
from sessions_app.models import File
from synapse_app import wire
from synapse_app.erasure import inside_files
from synapse_app.erasure.plan import ERASED
from synapse_app.inbound import intake
from synapse_app.models import Delivery
from tests import acts
from tests.documents import endless_pdf, mail_with, pdf, picture, sample, zipped
from tests.factories import RuleFactory, SessionFactory, UserFactory
from tests.rest import client_of

pytestmark = pytest.mark.once


@pytest.fixture
def bring(target):
    RuleFactory(workspace=target.workspace, action="ignore")

    def bring(name, content):
        body = json.dumps({"event_id": name, "event_type": "mail.received", "payload": {}}).encode()
        [event] = target.sender.parse(wire.Request({}, body), target.options)
        event = replace(event, files=[Attached(name, content)])
        intake.store([intake.admit(target=target, event=event, body=body)])
        acts.work()
        return File.objects.latest("id").pk

    return bring


def erase(user, q):
    answer = client_of(user).post("/erasures", {"q": q, "confirm": True})
    assert answer.status_code == 200, answer.text
    return answer.json()


def events():
    return {*Delivery.objects.values_list("event_id", flat=True)}


def test_an_event_goes_if_its_file_has_the_words(user, bring, monkeypatch):
    monkeypatch.setattr(inside_files, "FILES_AT_ONCE", 4)
    bring("word", sample("invoice.docx"))
    bring("other", pdf("Anna", "Berg"))
    bring("pages", pdf("Anna", "GRUNWALD"))
    bring("packed", zipped({"a.eml": mail_with({"b.txt": "Grünwald".encode("utf-16")})}))
    bring("member", zipped({"Grünwald.txt": "Nothing."}))
    bring("text", b"Nothing.")
    session = SessionFactory(workspace=UserFactory().workspace)
    anothers = files.keep(session=session, name="a", content=b"Grunwald", sources=["members"])

    assert erase(user, "anna grünwald")["counts"]["events"] == 1
    assert erase(user, "grünwald")["counts"]["files"] == 3
    assert events() == {"other", "text"}
    assert File.objects.filter(pk=anothers.pk).exists()


def wrapped(first, second):
    return pdf(f"{first}) Tj 0 -14 Td ({second}")


@pytest.mark.parametrize(
    ("q", "content"),
    [
        ('"Anna Berg"', wrapped("Dear Anna", "Berg, welcome")),
        ("holzenberger", wrapped("Dear Holzen-", "berger, welcome")),
        ("holzenberger", sample("hyphenated.pdf")),
        ("berg-holz", wrapped("Dear Berg-", "Holz, welcome")),
        ("grünwald", json.dumps({"name": "Grünwald"}).encode()),
        ("anna", b"From: a@b.c\nTo: b@b.c\nSubject: Long\n\n" + b"A line.\n" * 10_000 + b"Anna"),
        ("ab" * 32, b"ab" * 32 + b"\n"),
    ],
    ids=["line", "syllable", "typeset", "double name", "escape", "long mail", "checksum"],
)
def test_words_are_found_however_a_file_writes_them(user, bring, q, content):
    bring("file", content)
    erase(user, q)
    assert events() == set()


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_a_name_that_turns_up_by_chance_in_an_encoded_picture_erases_nothing(user, bring, encode):
    photo = base64.b64decode("Qx7k" * 100 + "aNnA" + "Qx7k" * 100)
    bring("card", b"BEGIN:VCARD\nFN:Bob\nPHOTO;ENCODING=b:\n" + encode(photo))
    erase(user, "anna")
    assert events() == {"card"}


def test_files_that_cannot_be_searched_are_named_and_hide_no_other(
    user, bring, client, monkeypatch
):
    monkeypatch.setattr(bounded, "MAX_MEGABYTES", 150)
    bring("plain", b"Nothing.")
    unread = {
        "endless": endless_pdf(),
        "photo": picture(),
        "scan": picture("blue", (600, 800), "PDF"),
        "locked": sample("locked.pdf"),
        "partly locked": sample("bundle.zip"),
        "lost": b"Lost.",
    }
    ids = [bring(name, content) for name, content in unread.items()]
    default_storage.delete(File.objects.get(name="lost").path)
    bring("last", zipped({"a.png": picture(), "b.txt": "A picture of Anna."}))

    client.force_login(user)
    shown = client.post("/app/settings/data", {"q": "picture"}).text
    assert "6 files could not be searched" in shown
    assert f'{Delivery.objects.get(event_id="scan").get_absolute_url()}">scan<' in shown
    assert erase(user, "picture")["unsearched_files"] == ids
    assert events() == {"plain", *unread}


@pytest.mark.parametrize("answers", [["Thanks."], [call("read_file", name="a.pdf"), "Thanks."]])
def test_an_upload_goes_with_the_message_that_brought_it(user, model, answers):
    session = chat.create(workspace=user.workspace)
    model.queue("Hello.", *answers)
    for text, upload in (("Hi", ("b.txt", b"Nothing.")), ("See this", ("a.pdf", pdf("Anna")))):
        chat.send(session=session, content=text, attached=[SimpleUploadedFile(*upload)])
        acts.work()
    erase(user, "anna")
    assert [file.name for file in File.objects.all()] == ["b.txt"]
    said = [message.content for message in session.messages.filter(is_display=True)]
    assert (said[:2], {*said[2:]}) == (["Hi", "Hello."], {ERASED})
