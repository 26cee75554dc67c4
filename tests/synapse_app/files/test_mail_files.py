from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from agents.drivers import imap
from agents.scripted import call
from navi_project.operations import retention
from navi_project.settings import service_urls
from sessions_app.accounts import removal
from sessions_app.connections import connections
from sessions_app.conversations import chat
from sessions_app.files import files, storage
from sessions_app.models import File, LooseFile
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Poller
from tests import acts, documents
from tests.factories import RuleFactory
from tests.rest import client_of
from tests.servers import programs

INVOICE = documents.pdf("Invoice 17", "Total due: 1,284.50 EUR")


@pytest.fixture(scope="module")
def server():
    with programs.dovecot("") as server:
        yield server


@pytest.fixture
def receive(admin, server, model, settings, tmp_path, django_capture_on_commit_callbacks):
    settings.STORAGES = settings.STORAGES | {"default": service_urls.file_storage(str(tmp_path))}
    RuleFactory(workspace=admin.workspace, action="route", profile_id="assistant")
    with django_capture_on_commit_callbacks(execute=True):
        connections.create(
            workspace=admin.workspace, kind="imap", name="mail", config=server.config()
        )

    def receive(attached, *calls):
        model.queue(*calls, "Done.")
        server.deliver(documents.mail_with(attached))
        acts.poll()
        return Delivery.objects.order_by("id").last()

    return receive


def results(delivery):
    return [each.content for each in delivery.session.messages.filter(role="tool")]


def stored():
    return [path for path in Path(default_storage.location).rglob("*") if path.is_file()]


def test_a_mails_files_are_listed_read_and_downloaded(receive, admin, model):
    logs = documents.zipped({"build/1_setup.txt": "fine", "build/2_test.txt": "FAILED test_tax"})
    delivery = receive(
        {"Rechnung März.bin": INVOICE, "logs.zip": logs, "broken.pdf": INVOICE[:60]},
        call("read_file", name="rechnung märz.bin", page=2),
        call("read_file", name="logs.zip"),
        call("read_file", name="broken.pdf"),
    )
    page, archive, broken = results(delivery)
    assert page.endswith("Page 2 of 2.]\n--- Page 2 ---\nTotal due: 1,284.50 EUR")
    assert "--- Member build/2_test.txt ---\n\nFAILED test_tax" in archive
    assert broken == 'Error: "broken.pdf" could not be read, because it is damaged or incomplete.'
    assert delivery.status == "finished"
    assert '"name": "logs.zip"' in model.requests[0].last

    api = client_of(admin)
    invoice, _, damaged = api.get(f"/synapse-deliveries/{delivery.pk}").json()["files"]
    assert (invoice["name"], invoice["media_type"], invoice["size"]) == (
        "Rechnung März.bin",
        "application/pdf",
        len(INVOICE),
    )
    assert "damaged" in damaged["problem"]
    download = api.get(f"/files/{invoice['id']}", headers={"Accept": "application/pdf"})
    assert download.getvalue() == INVOICE
    assert download["Content-Disposition"].startswith("attachment")
    assert download["Content-Type"] == "application/octet-stream"
    assert download["X-Content-Type-Options"] == "nosniff"
    assert download["Content-Security-Policy"].startswith("sandbox")


def test_a_file_of_another_session_is_read_only_by_way_of_the_history(receive, admin, model):
    delivery = receive({"invoice.pdf": INVOICE})
    read = call("read_file", id=delivery.files.get().pk)
    [own] = results(receive({"note.txt": b"Hello"}, read))
    assert own.startswith("Error: There is no such file here.")
    assert "invoice" not in own

    _, text = acts.results_of(
        model, admin, call("search_history", open=f"event:{delivery.pk}"), read
    )
    assert "1,284.50" in text
    assert delivery.files.get().sources == delivery.sources


def test_files_past_the_limits_are_named_and_the_event_goes_on(receive, admin, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    attached = {"big.txt": b"x" * 101} | {f"{n}.txt": b"small" for n in range(50)}
    delivery = receive(attached, call("read_file", name="big.txt"))
    assert "over the limit of 25 MB" in results(delivery)[0]
    assert "Only the first 50 files are kept." in delivery.envelope["payload"]["text"]
    assert (delivery.status, delivery.files.count(), len(stored())) == ("finished", 50, 49)
    refused = client_of(admin).get(f"/files/{delivery.files.first().pk}")
    assert (refused.status_code, "25 MB" in refused.json()["detail"]) == (409, True)

    monkeypatch.setattr(imap, "MAX_BYTES", 100)
    file = receive({"scan.pdf": INVOICE}).files.get()
    assert (file.name, file.is_kept, "35 MB" in file.problem) == ("scan.pdf", False, True)


@pytest.mark.parametrize("how", ["prune", "target", "account"])
def test_bytes_go_with_their_row(receive, admin, clock, how):
    delivery = receive({"invoice.pdf": INVOICE})
    files.keep(session=delivery.session, name="build.log", content=b"log", sources=[])
    clock.advance(days=40)
    storage.sweep()
    assert len(stored()) == 2
    if how == "prune":
        retention.prune(days=30)
    elif how == "target":
        chat.delete(session=delivery.session)
        delivery.target.delete()
    else:
        removal.delete(user=admin)
    storage.sweep()
    assert (stored(), File.objects.count(), LooseFile.objects.count()) == ([], 0, 0)


def test_a_crash_before_the_commit_loses_no_file_and_leaves_none(receive, monkeypatch, clock):
    with monkeypatch.context() as broken:
        broken.setattr(intake, "store", lambda arrivals: 1 / 0)
        assert receive({"invoice.pdf": INVOICE}) is None
    acts.poll()
    assert len(stored()) == 2
    clock.advance(hours=2)
    storage.sweep()
    assert [path.read_bytes() for path in stored()] == [INVOICE]
    assert storage.read(File.objects.get().path) == INVOICE


def test_a_mail_waits_on_its_server_while_the_storage_fails(receive, tmp_path):
    tmp_path.rmdir()
    tmp_path.touch()
    assert receive({"invoice.pdf": INVOICE}) is None
    assert "file storage failed" in Poller.objects.get().problem
    tmp_path.unlink()
    acts.poll()
    assert storage.read(Delivery.objects.get().files.get().path) == INVOICE
