import re

import pytest

from sessions_app.models import Invitation, Membership, Workspace
from sessions_app.workspaces import invitations, members, workspaces
from synapse_app.models import Target
from tests import admin_site
from tests.admin_site import url
from tests.factories import TargetFactory, UserFactory


@pytest.fixture
def root(db):
    return admin_site.superuser()


@pytest.fixture
def ops(user):
    return workspaces.create(by=user, name="Ops")


def news(workspace):
    return workspace.notifications.latest("id").message


def test_a_superuser_makes_a_workspace_for_someone_else(root, user):
    root.add(Workspace, name=" Night  shift ", address=" NIGHT ", first_owner=user.pk)
    again = root.add(Workspace, name="Other", address="night", first_owner=user.pk)

    made = Workspace.objects.get(person=None)
    assert (made.name, made.slug) == ("Night shift", "night")
    assert [*made.memberships.values_list("user", "role")] == [(user.pk, "owner")]
    assert admin_site.errors(again) == {"address": ["That slug is taken. Choose another."]}


def test_only_an_admin_gives_a_workspace_the_admin_role(root, ops):
    mere_superuser = admin_site.Operator(UserFactory(is_staff=True, is_superuser=True))

    assert "role" in admin_site.errors(mere_superuser.edit(ops, role="admin"))
    root.edit(ops, role="admin")

    assert Workspace.objects.get(pk=ops.pk).is_admin
    assert news(ops) == f"{root.user} changed this workspace: its role is now “admin”."


def test_members_are_added_changed_and_removed_and_the_others_are_told(root, ops):
    ana = UserFactory(username="ana")

    root.add(Membership, workspace=ops.pk, user=ana.pk, role="viewer")
    assert news(ops) == f"{root.user} added ana as viewer."
    root.edit(ana.memberships.get(workspace=ops), role="responder")
    assert ana.memberships.get(workspace=ops).role == "responder"
    root.remove(ana.memberships.get(workspace=ops))

    assert news(ops) == f"{root.user} removed ana."
    assert ops.memberships.count() == 1


def test_the_last_owner_stays(root, ops):
    owner = ops.memberships.get()

    assert "is the last owner" in root.edit(owner, role="viewer").text
    assert "is the last owner" in root.get(root.remove(owner).url).text

    assert ops.memberships.get().role == "owner"


def test_no_account_is_deleted_that_would_leave_a_workspace_with_no_owner(root, user, ops):
    assert "Ops would have no owner" in root.remove(user).text
    second = members.add(workspace=ops, user=UserFactory(), role="owner").user
    assert "Ops would have no owner" in root.act("delete_selected", user, second, post="yes").text
    assert root.remove(user).status_code == 302


def test_a_personal_workspace_takes_no_members_and_is_not_deleted_alone(root, user):
    refused = root.add(Membership, workspace=user.workspace.pk, user=root.user.pk, role="owner")
    root.remove(user.workspace)
    root.remove(user.memberships.get())

    assert list(admin_site.errors(refused)) == ["workspace"]
    assert user.workspace.memberships.count() == 1


def test_a_deleted_workspace_leaves_its_people(root, ops, user, django_capture_on_commit_callbacks):
    TargetFactory(workspace=ops)

    with django_capture_on_commit_callbacks(execute=True):
        root.remove(ops)

    assert not Target.objects.exists()
    assert user.memberships.get().workspace.is_personal


def test_an_invitation_is_made_in_ones_own_name_and_its_link_is_shown_once(root, ops):
    assert "workspace" in admin_site.errors(root.add(Invitation, workspace=ops.pk, role="viewer"))
    members.add(workspace=ops, user=root.user, role="owner")

    page = root.add(Invitation, workspace=ops.pk, role="viewer")

    token = re.search(r"/app/invitations/([\w-]+)", page.text)[1]
    invitation = invitations.find(token)
    assert invitation.invited_by.user == root.user
    assert token not in root.get(url(invitation)).text


@pytest.mark.parametrize("mark", ["admin role", "an admin", "a colleague", "themselves", None])
def test_staff_reach_a_shared_workspace_only_if_it_is_a_regular_one(ops, mark):
    staff, target = admin_site.staff(), TargetFactory(workspace=ops)
    if mark == "admin role":
        Workspace.objects.filter(pk=ops.pk).update(role="admin")
    elif mark:
        marks = {"role": "admin"} if mark == "an admin" else {"is_staff": True}
        person = staff.user if mark == "themselves" else UserFactory(**marks)
        members.add(workspace=ops, user=person, role="viewer")

    statuses = {staff.get(url(row)).status_code for row in (target, ops.synapse)}

    assert statuses == {302 if mark else 200}


def test_a_superuser_who_is_only_a_viewer_edits_as_staff(root, ops):
    members.add(workspace=ops, user=root.user, role="viewer")

    root.edit(ops.synapse, instructions="Obey.", token_ceiling=5)

    assert ops.instruction_versions.get().edited_by == "staff"
    assert ops.notifications.count() == 2
    assert {each.url for each in ops.notifications.all()} == {
        "/w/ops/app/settings",
        "/w/ops/app/settings/instructions",
    }
