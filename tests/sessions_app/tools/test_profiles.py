import pytest

from agents.scripted import call, route
from tests import acts


def test_list_profiles_shows_what_the_role_may_use(user, admin, model):
    (for_user,) = acts.results_of(model, user, call("list_profiles"))
    (for_admin,) = acts.results_of(model, admin, call("list_profiles"))
    assert "sysadmin (" not in for_user
    assert "sysadmin (" in for_admin
    assert "dispatcher (" not in for_admin


def test_switch_profile_changes_the_prompt_from_the_next_call_on(admin, model):
    acts.results_of(model, admin, call("switch_profile", profile_id=" Sysadmin"))
    assert admin.workspace.sessions.get().profile_id == "sysadmin"
    assert model.requests[0].system != model.requests[1].system


@pytest.mark.parametrize("profile_id", ["sysadmin", "dispatcher", "unheard-of"])
def test_switch_profile_refuses_what_the_role_may_not_use(user, model, profile_id):
    (result,) = acts.results_of(model, user, call("switch_profile", profile_id=profile_id))
    assert result.startswith("Error")
    assert user.workspace.sessions.get().profile_id == "assistant"


def test_an_event_needs_approval_to_reach_an_admin_only_profile(admin_target, model):
    model.queue(route("assistant"), call("switch_profile", profile_id="sysadmin"))
    delivery = acts.react(admin_target)
    assert (delivery.reason, delivery.session.profile_id) == ("approval", "assistant")


def test_so_does_a_switch_between_two_of_them_that_gains_a_tool(admin_target, model):
    model.queue(route("secretary"), call("switch_profile", profile_id="sysadmin"))
    delivery = acts.react(admin_target)
    assert (delivery.reason, delivery.session.profile_id) == ("approval", "secretary")
    assert "the tool ssh_exec" in delivery.detail
