import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from synapse_app import wire
from synapse_app.inbound import gateway
from synapse_app.models import Delivery, Target
from synapse_app.models.targets import Poller
from synapse_app.preferences import user_settings
from tests import acts
from tests.factories import TargetFactory

PAGE = "/app/settings/targets"
HMAC = {f"options-{name}": value for name, value in wire.HmacOptions().model_dump().items()}


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


def add(client, **fields):
    return client.post(f"{PAGE}/new", {"token_ref": "mine", "scheme": "github"} | fields)


def accepts(target):
    """Is an event accepted that is signed with the secret that this copy of the target has?"""
    return acts.post(target, target.sender.sample(target.options)).status == 200


def test_a_generated_secret_is_shown_once_and_kept_nowhere(client, user):
    response = add(client)
    target = user.workspace.targets.get()
    assert target.secret in response.text
    assert "no-store" in response["Cache-Control"]
    assert target.secret not in f"{client.cookies}{dict(client.session)}"
    assert target.secret not in client.get(response["HX-Push-Url"]).text + client.get(PAGE).text


def test_a_pasted_secret_is_trimmed_and_never_sent_back(client, user):
    assert "pasted-secret" not in add(client, secret=" pasted-secret\n").text
    assert user.workspace.targets.get().secret == "pasted-secret"
    again = add(client, token_ref="second", secret="pasted-secret").text
    assert "Another active target has this secret." in again
    assert 'value="second"' in again
    assert "pasted-secret" not in again


def test_the_url_uses_the_public_address_if_there_is_one(client, target, settings):
    assert f"http://testserver{target.path}" in client.get(f"{PAGE}/{target.pk}").text
    settings.NAVI_PUBLIC_URL = "https://navi.example.org"
    assert f"https://navi.example.org{target.path}" in client.get(PAGE).text


@pytest.mark.parametrize(("scheme", "when_busy"), [("slack", "queue"), ("github", "")])
def test_queueing_is_offered_for_chat_senders_only(client, user, scheme, when_busy):
    add(client, scheme=scheme, queue="on")
    assert user.workspace.targets.get().when_busy == when_busy
    assert user_settings.of(user.workspace).when_busy == "new_session"


def test_hmac_options_are_set_and_edited_as_a_form(client, user):
    add(client, scheme="hmac", **HMAC | {"options-header": " X-Sig ", "options-prefix": "v1="})
    target = user.workspace.targets.get()
    assert (target.options["header"], target.options["prefix"]) == ("X-Sig", "v1=")
    assert 'value="X-Sig"' in client.get(f"{PAGE}/{target.pk}").text
    edited = HMAC | {"token_ref": "renamed", "options-encoding": "base64"}
    client.post(f"{PAGE}/{target.pk}", edited)
    target.refresh_from_db()
    assert (target.token_ref, target.options["encoding"]) == ("renamed", "base64")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"options-header": "X_Sig"}, "only letters, digits and hyphens"),
        ({"options-signed_string": "{timestamp}.{body}"}, "need each other"),
        ({"options-algorithm": "md5"}, "Select a valid choice"),
    ],
)
def test_wrong_hmac_options_are_explained_in_place(client, user, wrong, message):
    assert message in add(client, scheme="hmac", **HMAC | wrong).text
    assert not user.workspace.targets.exists()


@pytest.mark.parametrize("scheme", wire.SCHEMES)
def test_each_test_event_is_a_new_delivery_and_leads_to_its_receipt(client, user, scheme):
    target = TargetFactory(workspace=user.workspace, scheme=scheme)
    receipts = [client.post(f"{PAGE}/{target.pk}/test").url for _ in range(2)]
    assert receipts == [f"/app/activity/{each.pk}" for each in target.deliveries.order_by("id")]


@pytest.mark.parametrize(
    ("state", "message"),
    [({"is_bot": True}, "send it a message"), ({"is_active": False}, "Enable it first")],
)
def test_a_target_that_cannot_take_a_test_event_says_why(client, target, state, message):
    Target.objects.update(**state)
    assert message in client.post(f"{PAGE}/{target.pk}/test", follow=True).text
    assert not Delivery.objects.exists()


def test_the_last_delivery_and_the_cause_of_a_refusal_are_shown(client, target):
    acts.send(target, event_type="<i>todo</i>")
    gateway.receive(str(target.pk), wire.Request({}, b"{}"))
    page = client.get(f"{PAGE}/{target.pk}").text
    assert "&lt;i&gt;todo&lt;/i&gt;" in page
    assert "Missing header" in page
    assert "Last request refused" in client.get(PAGE).text


@pytest.mark.parametrize("keep_old", [True, False])
def test_rotating_keeps_the_old_secret_only_if_asked(client, target, keep_old):
    page = client.post(f"{PAGE}/{target.pk}/rotate", {"keep_old": keep_old}).text
    rotated = Target.objects.get()
    assert rotated.secret in page
    assert ("previous secret stops working" in page) is keep_old
    assert (accepts(rotated), accepts(target)) == (True, keep_old)


def test_a_disabled_target_refuses_until_it_is_enabled(client, target):
    client.post(f"{PAGE}/{target.pk}/disable")
    assert not accepts(target)
    client.post(f"{PAGE}/{target.pk}/enable")
    assert accepts(target)


def test_a_deleted_target_is_gone_and_its_history_stays(client, target):
    acts.send(target)
    assert "No targets yet" in client.post(f"{PAGE}/{target.pk}/delete", follow=True).text
    assert client.get(f"{PAGE}/{target.pk}").status_code == 404
    assert not accepts(target)
    assert Delivery.objects.count() == 1


@pytest.mark.parametrize("action", ["", "/test", "/rotate", "/enable", "/disable", "/delete"])
def test_another_users_target_is_not_found(client, admin_target, action):
    assert client.post(f"{PAGE}/{admin_target.pk}{action}").status_code == 404


def test_more_targets_take_no_more_queries(client, user, target, django_assert_num_queries):
    with CaptureQueriesContext(connection) as few:
        client.get(PAGE)
    expected = len(few)
    for other in TargetFactory.create_batch(5, workspace=user.workspace):
        acts.send(other)
    with django_assert_num_queries(expected):
        client.get(PAGE)


def test_a_mailbox_has_no_url_and_is_not_listed_as_active_while_it_fails(client, user):
    mailbox = Target.objects.create(
        workspace=user.workspace, scheme="imap", token_ref="mail", is_polled=True
    )
    Poller.objects.create(workspace=user.workspace, target=mailbox, problem="Wrong password.")
    listed = client.get(PAGE).text
    assert "Cannot be read" in listed
    assert mailbox.path not in listed
    assert "Its URL" not in client.get(mailbox.get_absolute_url()).text
