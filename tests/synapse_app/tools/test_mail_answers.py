import email
import subprocess
from email import policy
from itertools import count

import pytest
from django.urls import reverse

from agents.drivers import mail_answers, smtp
from agents.drivers.configs import Mailbox
from agents.scripted import call, skip
from agents.tools import ToolError
from sessions_app.connections import checks, connections
from sessions_app.errors import Refusal
from sessions_app.models import Approval, Message, Note
from synapse_app.backtests import pins
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory
from tests.servers import programs
from tests.servers.programs import mail
from tests.servers.shaky_smtp import shaky_smtp

pytestmark = pytest.mark.once

FOLDERS = count()


@pytest.fixture(scope="module")
def servers():
    with programs.dovecot() as dovecot, programs.mailpit() as mailpit:
        yield dovecot, mailpit


class Desk:
    """A folder of its own, whose every mail the agent answers."""

    def __init__(self, dovecot, mailpit, model, owner):
        self.dovecot, self.mailpit, self.model = dovecot, mailpit, model
        self.folder = f"Desk{next(FOLDERS)}"
        with dovecot.client() as client:
            client.create(self.folder)
            client.delete("Sent")
        mailpit.client.delete("/api/v1/messages")
        server = {"smtp_host": "127.0.0.1", "smtp_port": mailpit.port, "smtp_security": "none"}
        config = dovecot.config(folder=self.folder, sender_address="ann@example.com", **server)
        self.connection = connections.create(
            workspace=owner.workspace, kind="imap", name="mail", config=config
        )

    def receive(self, raw, *answers):
        self.model.queue(*answers, "Done.")
        self.dovecot.deliver(raw, folder=self.folder)
        acts.poll()
        return Approval.objects.filter(status="pending").last()

    def send_through(self, port):
        changes = {"smtp_port": port, "password": "secret"}
        connections.update(connection=self.connection, config=changes)

    def filed(self):
        with self.dovecot.client() as client:
            client.select("Sent")
            return [part[1] for part in client.fetch("1:*", "(RFC822)")[1] if part != b")"]


@pytest.fixture
def desk(servers, model, admin, django_capture_on_commit_callbacks):
    RuleFactory(workspace=admin.workspace, action="route", session_key="one for all")
    with django_capture_on_commit_callbacks(execute=True):
        return Desk(*servers, model, admin)


def send(draft):
    acts.decide(draft, "allow")
    acts.work()
    return Message.objects.filter(role="tool").last().content


def test_the_edited_draft_goes_to_reply_to_in_the_thread_and_is_filed(desk, admin, client):
    headers = {"Reply-To": "Office <office@example.com>", "References": "<a@x> <b@x>"}
    draft = desk.receive(mail(0, **headers), call("reply", text="No.", to="eve@example.com"))
    assert draft.summary == "Answer office@example.com as ann@example.com: Re: 请求 0"
    assert desk.mailpit.messages() == []

    client.force_login(admin)
    assert "No.</textarea>" in client.get(reverse("approvals")).text
    url, text = reverse("approval-decide", args=[draft.pk]), "Grüße,\r\n.\r\n  Ja. "
    assert client.post(url, {"decision": "allow", "text": " "}).status_code == 400
    assert client.post(url, {"decision": "always", "text": text}).status_code == 400
    taps = [client.post(url, {"decision": "allow", "text": text}).status_code for _ in range(2)]
    assert taps == [200, 409]
    acts.work()

    [sent], [filed] = desk.mailpit.messages(), desk.filed()
    assert ([to["Address"] for to in sent["To"]], sent["Bcc"]) == (["office@example.com"], [])
    assert sent["Text"] == f"{text}\r\n"
    copy = email.message_from_bytes(filed, policy=policy.default)
    assert (copy["Message-ID"], copy["Subject"]) == (f"<{sent['MessageID']}>", "Re: 请求 0")
    assert copy["In-Reply-To"] == "<0@example.com>"
    assert copy["References"].split() == ["<a@x>", "<b@x>", "<0@example.com>"]


def test_its_own_answer_is_an_echo_and_the_answer_to_it_is_in_the_thread(desk):
    send(desk.receive(mail(0), call("reply", text="Yes.")))
    [own], [sent] = desk.filed(), desk.mailpit.messages()
    desk.receive(own)
    desk.receive(mail(3, **{"In-Reply-To": f"<{sent['MessageID']}>"}))
    desk.receive(mail(6, **{"X-Navi-Answer": "that of another navi"}))
    first, echo, answer, other = Delivery.objects.order_by("id")
    assert (echo.reason, other.status) == ("echo", "finished")
    assert (answer.natural_key, answer.session) == (first.natural_key, first.session)


@pytest.mark.parametrize(
    "headers",
    [
        {"From": "MAILER-DAEMON@example.com"},
        {"Auto-Submitted": "auto-replied"},
        {"Precedence": "bulk"},
    ],
)
def test_mail_from_a_program_cannot_be_answered(desk, model, headers):
    assert desk.receive(mail(0, **headers), call("reply", text="Thanks.")) is None
    assert "reply" not in model.requests[0].tool_names


def test_a_correspondent_hears_no_notes_no_other_thread_and_nothing_from_before_they_joined(
    desk, model, admin
):
    Note.objects.create(workspace=admin.workspace, text="The code is 4711.", accepted=True)
    desk.receive(mail(0, Subject="Salaries", Cc="cy@example.com"))
    in_thread = {"References": "<0@example.com>"}
    desk.receive(mail(3, From="cy@example.com", **in_thread))
    assert "Salaries" in str(model.requests[-1].messages)
    desk.receive(mail(6, From="eve@example.com", **in_thread))
    desk.receive(mail(9))
    assert not any("Salaries" in str(prompt.messages) for prompt in model.requests[2:])
    assert not any("4711" in str(prompt.messages) for prompt in model.requests)


def test_a_pin_of_another_thread_is_kept_from_the_dispatcher_but_checks_its_skip(
    desk, model, admin
):
    desk.receive(mail(0, Subject="Salaries"))
    pins.pin(delivery=Delivery.objects.get(), action="react")
    admin.workspace.rules.all().delete()
    desk.receive(mail(3, From="eve@example.com"), skip())
    assert "Salaries" not in str(model.requests[-1].messages)
    review = Delivery.objects.latest("id").review
    assert (review.doubt, review.notification.question) == ("contested", "review")


def test_always_covers_one_recipient_in_one_thread(desk):
    acts.decide(desk.receive(mail(0), call("reply", text="One.")), "always")
    acts.work()
    assert not desk.receive(mail(3, References="<0@example.com>"), call("reply", text="Two."))
    assert desk.receive(mail(6), call("reply", text="Three."))
    assert len(desk.mailpit.messages()) == 2


def test_a_send_with_no_verdict_is_not_repeated(desk):
    with shaky_smtp("") as server:
        desk.send_through(server.port)
        draft = desk.receive(mail(0), call("reply", text="Yes."), call("reply", text="Yes!"))
        assert "may have sent it" in send(draft)
    assert len(server.mails) == 1
    assert Approval.objects.get(status="pending").is_repeat


def test_a_send_that_is_put_off_is_tried_again_and_a_refusal_is_told(desk):
    with shaky_smtp("451 later", "550 no such user") as server:
        desk.send_through(server.port)
        acts.decide(desk.receive(mail(0), call("reply", text="Yes.")), "allow")
        acts.work()
        acts.skip_waits()
        acts.work()
    assert "refused: 550 no such user" in Message.objects.get(role="tool").content


def test_the_test_button_reaches_smtp_and_the_password_follows_to_no_other_server(desk):
    assert "SMTP server is ready" in checks.check(connection=desk.connection).detail
    with pytest.raises(Refusal, match="Give them again"):
        connections.update(connection=desk.connection, config={"smtp_host": "localhost"})


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_a_server_that_wants_tls_and_a_login_gets_both(security, tmp_path, monkeypatch):
    key, certificate, logins = (tmp_path / name for name in ("key", "certificate", "logins"))
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    logins.write_text("ann:secret")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    files = [
        f"--smtp-tls-key={key}",
        f"--smtp-tls-cert={certificate}",
        f"--smtp-auth-file={logins}",
    ]

    with programs.mailpit(f"--smtp-require-{security}", *files) as mailpit:
        login = {"host": "localhost", "username": "ann", "password": "secret"}
        server = {"smtp_host": "localhost", "smtp_port": mailpit.port, "smtp_security": security}

        def send_with(**changes):
            box = Mailbox(**login | server | changes)
            raw = b"Subject: Hi\r\n\r\nHi\r\n"
            smtp.send(box, raw, sender="a@x.org", recipient="b@x.org", allow_private=True)

        with pytest.raises(ToolError, match="refused: 535"):
            send_with(password="wrong")
        with pytest.raises(ToolError, match="certificate is not valid"):
            send_with(smtp_host="127.0.0.1")
        if security == "starttls":
            with pytest.raises(ToolError, match="Try starttls"):
                send_with(smtp_security="tls")
        send_with()
        assert [sent["Username"] for sent in mailpit.messages()] == ["ann"]


def test_what_a_sender_wrote_cannot_add_a_header():
    long_id = f"{'x' * 200}@example.com"
    subject = "=?utf-8?q?a=0D=0ABcc:_eve@example.com?="
    heading = mail_answers.Heading("a@x.org", "b@x.org", subject, long_id, ["é"], "1@x.org", "m")
    raw = mail_answers.compose(heading, "Hi", name='Ann "Ä", Ltd')
    written = email.message_from_bytes(raw, policy=policy.default)
    assert (written["Bcc"], written["From"].addresses[0].display_name) == (None, 'Ann "Ä", Ltd')
    assert f"References: <{long_id}>\r\n".encode() in raw
