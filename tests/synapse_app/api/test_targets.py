from copy import copy
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from synapse_app.models import Target
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of, listed, queries_of, refusal

EVENT = {"event_id": 1, "event_type": "todo.created"}


def accepts(target, secret):
    sender = copy(target)
    sender.secret = secret
    return acts.post(sender, EVENT).status == 200


def test_a_generated_secret_works_and_is_shown_once(user):
    api = client_of(user)
    response = api.post("/synapse-targets", {"token_ref": "hub"})
    made, target = response.json(), Target.objects.get()
    assert (response.status_code, made["scheme"], made["is_active"]) == (201, "synapse", True)
    assert accepts(target, made["secret"])
    url = f"/synapse-targets/{made['id']}"
    for later in api.get("/synapse-targets"), api.get(url), api.patch(url, {}):
        assert "secret" not in later.content.decode()


def test_a_given_secret_is_never_shown(user):
    response = client_of(user).post("/synapse-targets", {"token_ref": "a", "secret": "hunter2\n"})
    assert "secret" not in response.json()
    assert accepts(Target.objects.get(), "hunter2")


@pytest.mark.parametrize(
    ("public", "base"), [("", "http://testserver"), ("https://navi.test", "https://navi.test")]
)
def test_the_url_is_at_the_public_address_if_there_is_one(user, target, settings, public, base):
    settings.NAVI_PUBLIC_URL = public
    assert listed(client_of(user), "/synapse-targets", "url") == [f"{base}/webhooks/{target.pk}"]


def test_an_hmac_target_takes_options(user):
    fields = {"token_ref": "shop", "scheme": " HMAC ", "options": {"header": "X-Shop-Signature"}}
    made = client_of(user).post("/synapse-targets", fields).json()
    assert (made["scheme"], made["options"]["header"]) == ("hmac", "X-Shop-Signature")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"token_ref": " "}, "token_ref"),
        ({"scheme": "pigeon"}, "scheme"),
        ({"secret": "two\nlines"}, "secret"),
        ({"options": {"header": "X"}}, "options"),
        ({"scheme": "hmac", "options": {"encoding": "rot13"}}, "options"),
    ],
)
def test_a_bad_field_is_named(user, fields, field):
    response = client_of(user).post("/synapse-targets", {"token_ref": "a"} | fields)
    assert (response.status_code, [*response.json()["field_errors"]]) == (400, [field])


def test_two_active_targets_cannot_share_a_secret(user, admin_target):
    fields = {"token_ref": "copy", "secret": admin_target.secret}
    assert refusal(client_of(user).post("/synapse-targets", fields)) == (400, "shared_secret")


def test_a_patch_changes_only_what_it_names(user, target):
    api, url = client_of(user), f"/synapse-targets/{target.pk}"
    before = api.get(url).json()
    assert api.patch(url, {"is_active": False}).json() == before | {"is_active": False}
    assert api.patch(url, {"token_ref": "new"}).json()["is_active"] is False
    assert not accepts(target, target.secret)


def test_a_patched_secret_ends_the_old_one_at_once(user, target):
    client_of(user).patch(f"/synapse-targets/{target.pk}", {"secret": "new"})
    assert (accepts(target, "new"), accepts(target, target.secret)) == (True, False)


def test_a_rotation_says_until_when_the_old_secret_is_valid(user, target):
    earliest = timezone.now() + timedelta(hours=24)
    rotated = client_of(user).post(f"/synapse-targets/{target.pk}/rotate").json()
    until = datetime.fromisoformat(rotated["previous_valid_until"])
    assert earliest <= until <= timezone.now() + timedelta(hours=24)
    assert accepts(target, rotated["secret"])
    assert accepts(target, target.secret)


def test_a_rotation_may_bring_its_secret_and_allow_no_grace(user, target):
    fields = {"secret": "new", "grace_minutes": 0}
    rotated = client_of(user).post(f"/synapse-targets/{target.pk}/rotate", fields).json()
    assert "secret" not in rotated
    assert (accepts(target, "new"), accepts(target, target.secret)) == (True, False)


def test_the_owner_sees_why_a_request_was_refused(user, target):
    assert not accepts(target, "wrong")
    url = f"/synapse-targets/{target.pk}/refusals"
    assert listed(client_of(user), url, "cause") == ["wrong_secret"]


def test_a_deleted_target_is_gone_but_its_deliveries_stay(user, target):
    api, delivery = client_of(user), acts.send(target)
    assert api.delete(f"/synapse-targets/{target.pk}").status_code == 204
    assert api.get(f"/synapse-targets/{target.pk}").status_code == 404
    assert not accepts(target, target.secret)
    assert listed(api, "/synapse-deliveries") == [delivery.pk]


def test_the_list_is_newest_first_in_a_constant_number_of_queries(user, target):
    api = client_of(user)
    few = len(queries_of(api, "/synapse-targets"))
    made = [target, *TargetFactory.create_batch(3, workspace=user.workspace)]
    assert listed(api, "/synapse-targets") == [str(each.pk) for each in reversed(made)]
    assert len(queries_of(api, "/synapse-targets")) == few


@pytest.mark.parametrize(
    ("fields", "when_busy"),
    [
        ({"scheme": "slack"}, "queue"),
        ({"scheme": "telegram"}, "queue"),
        ({"scheme": "slack", "when_busy": ""}, ""),
        ({"scheme": "github"}, ""),
    ],
)
def test_a_chats_target_starts_with_queueing(user, fields, when_busy):
    target = client_of(user).post("/synapse-targets", {"token_ref": "new"} | fields).json()
    assert target["when_busy"] == when_busy
