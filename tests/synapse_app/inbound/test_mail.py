import time
from email.message import EmailMessage

import pytest

from agents.drivers import imap
from sessions_app.connections import connections
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory
from tests.servers import programs
from tests.servers.imap_proxy import imap_proxy
from tests.servers.programs import mail


@pytest.fixture
def server(request):
    with programs.dovecot(getattr(request, "param", "")) as server:
        yield server


@pytest.fixture
def watch(admin, server, django_capture_on_commit_callbacks):
    RuleFactory(workspace=admin.workspace, action="ignore")

    def watch(**changes):
        with django_capture_on_commit_callbacks(execute=True):
            return connections.create(
                workspace=admin.workspace, kind="imap", name="mail", config=server.config(**changes)
            )

    return watch


def payloads():
    return [delivery.envelope["payload"] for delivery in Delivery.objects.order_by("id")]


def test_it_starts_from_now_reads_any_shape_and_marks_nothing(server, watch):
    server.deliver(mail(99))
    watch()
    listed = mail(
        3,
        **{"List-Id": "<news>", "References": "<0@example.com>", "Auto-Submitted": "auto-replied"},
    )
    server.deliver(
        mail(0), mail(1), mail(2), listed, b"\xff\x01 not a mail", mail(6) + b"long\r\n" * 30_000
    )
    acts.poll()
    acts.poll()
    plain, html, attached, reply, _, long = payloads()
    assert (plain["subject"], html["text"], attached["attachments"]) == (
        "请求 0",
        "счёт number 1",
        ["Grüße.pdf"],
    )
    assert (reply["thread"], reply["is_list"], reply["is_automatic"]) == (
        plain["thread"],
        True,
        True,
    )
    assert long["shortened"]
    with server.client() as client:
        client.select(readonly=True)
        assert client.search(None, "SEEN")[1] == [b""]


def test_a_renumbered_folder_loses_and_repeats_nothing(server, watch):
    with server.client() as client:
        client.create("Work")
        watch(folder="Work")
        time.sleep(1)  # The server's times are whole seconds.
        server.deliver(mail(1), folder="Work")
        acts.poll()
        client.delete("Work")
        client.create("Work")
    server.deliver(mail(1), mail(2), folder="Work")
    acts.poll()
    assert [payload["message_id"] for payload in payloads()] == ["1@example.com", "2@example.com"]


def test_a_lost_login_is_reported_once(watch, admin):
    watch(password="wrong")
    acts.poll()
    acts.poll()
    [told] = acts.told(admin)
    assert "The mail server refused" in told


def test_navis_own_mail_is_an_echo(server, watch):
    watch()
    server.deliver(mail(1, **{"X-Navi-Notification": "1"}))
    acts.poll()
    assert Delivery.objects.get().reason == "echo"


def ids():
    return [payload["message_id"].partition("@")[0] for payload in payloads()]


@pytest.mark.parametrize(
    "server",
    ["imap_fetch_failure = no-after", "imap_fetch_failure = disconnect-immediately"],
    indirect=True,
)
def test_a_mail_that_the_server_withholds_comes_later_and_holds_up_none(server, watch, monkeypatch):
    watch()
    server.deliver(mail(0), mail(3))
    server.file_of(mail(0)).chmod(0)
    acts.poll()
    acts.poll()
    assert ids() == ["3"]
    monkeypatch.setattr(imap, "TELL_AFTER_SECONDS", 0)
    acts.poll()
    acts.poll()
    assert "navi keeps asking" in payloads()[1]["text"]
    server.file_of(mail(0)).chmod(0o644)
    acts.poll()
    assert ids() == ["3", "", "0"]


@pytest.mark.parametrize("refused", ["LOGIN", "EXAMINE", "UID SEARCH", "UID FETCH"])
def test_a_passing_refusal_loses_nothing_and_alarms_nobody(server, watch, admin, refused):
    busy = []

    def refusal(commands):
        return busy and commands[-1].startswith(refused) and "[UNAVAILABLE] Try again later"

    with imap_proxy(server.port, refusal) as port:
        watch(port=port)
        server.deliver(mail(0))
        busy.append(True)
        acts.poll()
        assert ids() == []
        busy.clear()
        acts.poll()
    assert (ids(), acts.told(admin)) == (["0"], [])


def test_a_server_that_wants_to_know_its_client_is_told(server, watch):
    def refusal(commands):
        is_known = any(command.startswith("ID (") for command in commands)
        return commands[-1].startswith("EXAMINE") and not is_known and "Unsafe Login."

    with imap_proxy(server.port, refusal) as port:
        watch(port=port)
        server.deliver(mail(0))
        acts.poll()
    assert ids() == ["0"]


@pytest.mark.parametrize(
    ("server", "name", "typed"),
    [
        ("", "Work.Bills", "Work/Bills"),
        ("", "&BCEERwQ1BEIEMA-", "счета"),
        ("namespace {\ninbox = yes\nseparator = /\n}", "Work/Bills", "work.bills"),
        ("namespace {\ninbox = yes\nprefix = INBOX.\n}", "INBOX.Work.Bills", "Work/Bills"),
    ],
    indirect=["server"],
)
def test_a_folder_is_found_whatever_the_server_calls_it(server, watch, name, typed):
    with server.client() as client:
        client.create(name)
    watch(folder=typed)
    server.deliver(mail(0), folder=name)
    acts.poll()
    assert ids() == ["0"]


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"host": "localhost"}), ({"folder": "Inbx"}, {"folder": "INBOX"})],
    ids=["a renamed host", "a mended folder"],
)
def test_mail_that_waits_outlasts_a_change_of_the_connection(server, watch, before, after):
    server.deliver(mail(9), received=time.time() - 60)
    connection = watch(**before)
    server.deliver(mail(0))
    connections.update(connection=connection, config=server.config(**after))
    acts.poll()
    assert ids() == ["0"]


def test_old_mail_that_is_moved_in_is_not_new(server, watch):
    with server.client() as client:
        client.create("Archive")
        server.deliver(mail(9), folder="Archive", received=time.time() - 30 * 86_400)
        watch()
        client.select("Archive")
        assert client.copy("1", "INBOX")[0] == "OK"
    server.deliver(mail(0), received=time.time() - 3600)  # by a clock that is wrong
    acts.poll()
    assert ids() == ["0"]


@pytest.mark.parametrize("clock_is_behind", [0, 5 * 3600])
def test_todays_mail_that_is_moved_in_is_new_only_if_it_is_unread(server, watch, clock_is_behind):
    now = time.time() - clock_is_behind
    server.deliver(mail(9), received=now)
    with server.client() as client:
        client.create("Other")
        server.deliver(mail(8), folder="Other", received=now - 7200, is_read=True)
        server.deliver(mail(7), folder="Other", received=now - 7200)
        watch()
        client.select("Other")
        assert client.copy("1:2", "INBOX")[0] == "OK"
    server.deliver(mail(0), received=now, is_read=True)  # on a phone, before navi has looked
    acts.poll()
    assert ids() == ["7", "0"]


def test_answers_that_name_only_the_last_mail_are_one_thread(server, watch):
    def answer(number):
        return mail(number, **{"In-Reply-To": f"<{number - 1}@example.com>"})

    watch()
    server.deliver(mail(0), answer(1), answer(2))
    acts.poll()
    server.deliver(answer(3), mail(7))
    acts.poll()
    keys = Delivery.objects.order_by("id").values_list("natural_key", flat=True)
    assert [*keys] == ["mail:0@example.com"] * 4 + ["mail:7@example.com"]


@pytest.mark.parametrize("limit", [imap.MAX_BYTES, 1_000_000], ids=["whole", "over the limit"])
def test_a_large_mail_keeps_its_text_and_the_names_of_its_files(server, watch, monkeypatch, limit):
    monkeypatch.setattr(imap, "MAX_BYTES", limit)
    note, forwarded, message = EmailMessage(), EmailMessage(), EmailMessage()
    note.set_content("A short note.")
    forwarded.set_content("View this in a browser.")
    forwarded.add_alternative("<p>Der Vertrag läuft aus.</p>", subtype="html")
    forwarded.add_attachment(b"%PDF", "application", "pdf", filename="Vertrag.pdf")
    message["Subject"] = "Scans"
    message.set_content("See the scans.")
    message.add_attachment(bytes(1_500_000), "image", "png", filename="scan.png")
    message.add_attachment(forwarded, filename="Vertrag.eml")
    message.add_attachment(note, filename="note.eml")
    watch()
    server.deliver(message.as_bytes())
    acts.poll()
    [payload] = payloads()
    assert payload["attachments"] == ["scan.png", "Vertrag.eml", "Vertrag.pdf", "note.eml"]
    for words in ("See the scans.", "Der Vertrag läuft aus.", "A short note."):
        assert words in payload["text"]
    assert payload["shortened"] == ("over the limit" in payload["text"]) == (limit == 1_000_000)
