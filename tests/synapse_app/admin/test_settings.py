import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management.sql import emit_post_migrate_signal

from synapse_app import instructions
from synapse_app.admin import staff_group
from synapse_app.models import Doc, InstructionVersion
from synapse_app.preferences import user_settings
from tests import acts, admin_site
from tests.admin_site import errors, url


@pytest.fixture
def member(db):
    return admin_site.staff()


def agent_writes(user, content):
    instructions.write(workspace=user.workspace, doc=Doc.REACTION, content=content, editor=None)


def test_an_edit_makes_a_version_naming_the_editor_and_tells_the_owner(member, user):
    member.edit(
        user.workspace.synapse, dispatcher_instructions="Skip pings.\r\nΑντίο.", reason="Noise."
    )
    version = user.workspace.instruction_versions.get()
    assert (version.doc, version.content) == ("dispatcher", "Skip pings.\nΑντίο.")
    assert (version.edited_by, version.editor) == ("staff", member.user.username)
    told = f"{member.user} edited your dispatcher instructions. Noise."
    assert user.workspace.notifications.get().message == told


def test_saving_an_untouched_form_changes_nothing(member, user):
    acts.configure(user, instructions="\n  One.\nTwo.\n")
    assert member.edit(user.workspace.synapse).status_code == 302
    assert (user.workspace.instruction_versions.count(), user.workspace.notifications.count()) == (
        1,
        0,
    )


def test_an_old_form_does_not_undo_what_it_did_not_touch(member, user):
    page = member.get(url(user.workspace.synapse))
    agent_writes(user, "Newer.")
    acts.configure(user, reactions_enabled=False, when_busy="queue")
    assert member.submit(page, token_ceiling=500).status_code == 302
    now = user_settings.of(user.workspace)
    assert (now.instructions, now.reactions_enabled, now.when_busy) == ("Newer.", False, "queue")
    assert now.token_ceiling == 500
    assert (
        user.workspace.notifications.get().message
        == f"{member.user} changed your settings: token ceiling is now 500."
    )


def test_a_stale_edit_shows_what_changed_keeps_the_text_and_can_then_be_saved(member, user):
    page = member.get(url(user.workspace.synapse))
    agent_writes(user, "The agent's line.")
    conflict = member.submit(page, instructions="My line.", token_ceiling=500)
    assert "has changed since you opened it" in errors(conflict)["instructions"][0]
    assert "The agent&#x27;s line.</ins>" in conflict.text
    assert user_settings.of(user.workspace).token_ceiling is None

    member.submit(conflict)
    now = user_settings.of(user.workspace)
    assert (now.instructions, now.token_ceiling) == ("My line.", 500)


def test_a_document_past_the_limit_is_refused_and_the_other_is_not_saved(member, user):
    page = member.edit(
        user.workspace.synapse, instructions="Fine.", dispatcher_instructions="x" * 50_001
    )
    assert "the limit is 50,000" in errors(page)["dispatcher_instructions"][0]
    assert (user.workspace.instruction_versions.count(), user.workspace.notifications.count()) == (
        0,
        0,
    )


def test_a_budget_above_the_ceiling_is_refused(member, user):
    page = member.edit(user.workspace.synapse, token_ceiling=1000, daily_token_budget=1001)
    assert "ceiling of 1,000" in errors(page)["daily_token_budget"][0]


def test_a_ceiling_holds_events_until_it_is_lifted(
    member, model, target, django_capture_on_commit_callbacks
):
    member.edit(target.workspace.synapse, token_ceiling=0)
    delivery = acts.react(target)
    assert (delivery.status, delivery.reason) == ("held", "budget")
    with django_capture_on_commit_callbacks(execute=True):
        member.edit(target.workspace.synapse, token_ceiling="")
    delivery.refresh_from_db()
    assert delivery.status == "accepted"


def test_a_version_is_compared_with_the_one_before_it_of_the_same_document(member, user):
    acts.configure(user, instructions="Stays.\nGoes.")
    acts.configure(user, dispatcher_instructions="Another document.")
    acts.configure(user, instructions="Stays.\nComes.")
    page = member.get(url(user.workspace.instruction_versions.first())).text
    assert "Goes.</del>" in page
    assert "Comes.</ins>" in page
    assert "Another document." not in page
    listing = member.get(url(InstructionVersion, "changelist"), {"workspace": user.workspace.pk})
    assert listing.context["cl"].result_count == 3


def test_staff_who_may_only_view_see_the_documents(member, user):
    acts.configure(user, instructions="For reading.")
    Group.objects.get().permissions.remove(Permission.objects.get(codename="change_usersettings"))
    assert "For reading." in member.get(url(user.workspace.synapse)).text
    assert member.edit(user.workspace.synapse, instructions="Mine.").status_code == 403


def test_migrating_makes_the_group_once_and_then_leaves_it_alone(db):
    group = Group.objects.get(name=staff_group.NAME)
    assert {each.codename for each in group.permissions.all()} == {*staff_group.PERMISSIONS}
    group.permissions.clear()
    emit_post_migrate_signal(verbosity=0, interactive=False, db="default")
    assert not group.permissions.exists()
