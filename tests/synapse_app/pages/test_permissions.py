import pytest
from pytest_django.asserts import assertContains, assertNotContains

from agents.scripted import call, route
from sessions_app.consent import approvals
from tests import acts

URL = "/app/settings/permissions"


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")


def test_asking_is_switched_off_and_on_again(client, user, model, target):
    def rewrite(content):
        model.queue(route(), call("synapse_instructions", op="update", content=content), "Done.")
        return acts.react(target)

    client.post(f"{URL}/tools/synapse_instructions")
    assertContains(client.get(URL), "Never asks")
    assert rewrite("One").status == "finished"
    client.post(f"{URL}/{user.workspace.grants.get().pk}/revoke")
    assert rewrite("Two").reason == "approval"


def test_a_standing_grant_is_shown_as_text_and_revoked(client, user):
    grant = approvals.grant(
        workspace=user.workspace, tool="mcp__a__b", scope="s", summary="Call <b> on a"
    )
    assertContains(client.get(URL), "Call &lt;b&gt; on a")
    client.post(f"{URL}/{grant.pk}/revoke")
    assertContains(client.get(URL), "Nothing yet")
    assertContains(client.post(f"{URL}/{grant.pk}/revoke", follow=True), "already been revoked")


def test_nothing_of_an_admins_is_within_a_users_reach(client, admin):
    grant = approvals.grant(workspace=admin.workspace, tool="ssh_exec")
    assertNotContains(client.get(URL), "ssh_exec")
    assert client.post(f"{URL}/{grant.pk}/revoke").status_code == 404
    assert client.post(f"{URL}/tools/ssh_exec").status_code == 404


def test_switching_to_an_admin_only_profile_is_listed_and_has_a_switch(client, admin_target, model):
    def switch(profile_id):
        model.reset()
        model.queue(route("assistant"), call("switch_profile", profile_id=profile_id), "Done.")
        return acts.react(admin_target)

    admin = admin_target.workspace.person
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    switch("sysadmin")
    acts.decide(admin.workspace.approvals.get(), decision="always")
    acts.work()
    assertContains(client.get(URL), "Switch to the profile sysadmin, and so gain")
    assert switch("secretary").reason == "approval"
    client.post(f"{URL}/tools/switch_profile")
    assertContains(client.get(URL), "Never asks")
    assert switch("secretary").status == "finished"
