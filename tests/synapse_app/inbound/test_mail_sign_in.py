"""XOAUTH2 against Dovecot's IMAP and submission servers, which ask the issuer about each token."""

from pathlib import Path

import pytest

from agents.scripted import call
from sessions_app.connections import checks, connections
from sessions_app.errors import Refusal
from sessions_app.models import Approval
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory
from tests.servers import programs
from tests.servers.oauth_mcp import oauth_mcp
from tests.servers.programs import mail
from tests.sign_ins import shown, sign_in
from tests.stack import free_port

pytestmark = pytest.mark.once

INTROSPECTION = """
introspection_mode = post
introspection_url = {url}/introspect
username_attribute = username
active_attribute = active
active_value = true
"""
SETTINGS = """
protocols = imap submission
hostname = example.com
auth_mechanisms = plain xoauth2
submission_relay_host = 127.0.0.1
submission_relay_port = {relay}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {home}/oauth2
  result_failure = return-fail
}}
service submission-login {{
  inet_listener submission {{
    port = {port}
  }}
}}
"""


@pytest.fixture(scope="module")
def servers():
    if not Path("/usr/lib/dovecot/submission").exists():
        pytest.skip("Dovecot's submission server is not installed")
    with oauth_mcp() as issuer, programs.mailpit() as mailpit, programs.folder() as home:
        (home / "oauth2").write_text(INTROSPECTION.format(url=issuer.url))
        port = free_port()
        with programs.dovecot(SETTINGS.format(home=home, port=port, relay=mailpit.port)) as dovecot:
            smtp = {"smtp_host": "127.0.0.1", "smtp_port": port, "smtp_security": "none"}
            config = dovecot.config(
                oauth_issuer=issuer.url, sender_address="ann@example.com", **smtp
            )
            del config["password"]
            yield issuer, dovecot, mailpit, config


def test_a_mailbox_is_read_and_answered_through_expiry_and_revocation(servers, admin, model):
    issuer, dovecot, mailpit, config = servers
    RuleFactory(workspace=admin.workspace, action="route")
    box = connections.create(workspace=admin.workspace, kind="imap", name="mail", config=config)

    def receive(number):
        dovecot.deliver(mail(number))
        acts.poll()

    def notices():
        return [message for message in acts.told(admin) if "sign-in" in message]

    acts.poll()
    assert (shown(admin, box)["authorization"], acts.told(admin)) == ("needed", [])
    sign_in(admin, box)
    assert "ready to take answers" in checks.check(connection=box).detail

    issuer.access.clear()
    model.queue(call("reply", text="Thank you."), "Done.", "Done.")
    receive(1)
    first = Delivery.objects.get()
    assert (first.reason, len(issuer.spent)) == ("approval", 1)

    issuer.revoke_all()
    acts.decide(Approval.objects.get(), decision="allow")
    acts.work(first)
    receive(2)
    assert (first.reason, Delivery.objects.count(), len(notices())) == ("sign_in", 1, 1)

    sign_in(admin, box)
    acts.poll()
    assert [each.status for each in Delivery.objects.all()] == ["finished"] * 2
    assert mailpit.client.get("/api/v1/messages").json()["total"] == 1
    assert len(notices()) == 1


def test_a_refusal_of_a_new_token_is_told_in_the_servers_words(servers, admin):
    config = servers[3] | {"username": "bob"}
    box = connections.create(workspace=admin.workspace, kind="imap", name="mail", config=config)
    sign_in(admin, box)
    assert "refused the sign-in" in checks.check(connection=box).detail


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({}, "password"),
        ({"oauth_issuer": "google"}, "oauth_issuer"),
        ({"oauth_issuer": "gmail"}, "oauth_issuer"),
    ],
)
def test_a_mailbox_needs_a_password_or_a_way_to_sign_in(given, field):
    with pytest.raises(Refusal) as caught:
        connections.parse("imap", {"host": "imap.example.com", "username": "ann"} | given)
    assert caught.value.field == field
