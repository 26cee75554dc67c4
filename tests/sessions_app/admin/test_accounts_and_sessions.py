import json

import pytest

from agents.drivers.configs import McpHttpServer
from agents.drivers.mcp_names import tool_prefix
from agents.scripted import call, route
from sessions_app.accounts import accounts
from sessions_app.consent import approvals
from sessions_app.conversations import chat
from sessions_app.models import Approval, Connection, Grant, Message, Run, Session, User
from synapse_app.models import Delivery, Target
from tests import acts, admin_site
from tests.admin_site import url
from tests.factories import PASSWORD, SessionFactory, UserFactory

# Deletions happen after the admin's own transaction has committed.
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def root():
    return admin_site.superuser()


@pytest.fixture
def parked(model, target):
    model.queue(route(), call("synapse_instructions", op="update", content="New.", reason="r"))
    delivery = acts.react(target)
    assert delivery.reason == "approval"
    return delivery


def test_a_new_account_has_its_role_and_settings(root):
    root.add(User, username="Ada", role="admin", password1=PASSWORD, password2=PASSWORD)
    ada = accounts.named("ada")
    assert (ada.role, ada.is_staff, ada.workspace.synapse.reactions_enabled) == (
        "admin",
        False,
        False,
    )
    assert ada.check_password(PASSWORD)


def test_a_name_that_differs_only_in_case_is_refused(root, user):
    assert admin_site.errors(root.edit(user, username=root.user.username.upper()))


def test_a_role_can_be_taken_away(root, admin):
    root.edit(admin, role="user")
    assert accounts.named(admin.username).role == "user"


def test_a_superuser_cannot_lock_themselves_out(root, user):
    root.edit(root.user, is_superuser=None, is_staff=None, is_active=None, email="a@example.com")
    assert root.remove(root.user).status_code == 403
    assert root.act("delete_selected", root.user, user, post="yes").status_code == 403
    assert User.objects.get(is_superuser=True, is_staff=True, is_active=True).email


def test_deleting_an_account_stops_its_runs_and_takes_all_that_is_its(root, parked, logs):
    bystander = SessionFactory(workspace=UserFactory().workspace)
    assert "its runs are stopped" in root.get(url(parked.workspace.person, "delete")).text
    root.remove(parked.workspace.person)
    assert [entry["status"] for entry in logs if entry["event"] == "run.ended"] == ["stopped"]
    assert not User.objects.filter(pk=parked.workspace_id).exists()
    assert [kind for kind in (Target, Delivery, Run, Message) if kind.objects.exists()] == []
    assert Session.objects.get() == bystander


@pytest.mark.parametrize("in_bulk", [False, True])
def test_deleting_a_session_ends_its_run_and_keeps_the_receipt(root, parked, in_bulk):
    if in_bulk:
        root.act("delete_selected", parked.session, post="yes")
    else:
        root.remove(parked.session)
    parked.refresh_from_db()
    assert (parked.status, parked.reason, parked.session) == ("failed", "session_deleted", None)
    assert parked.run.status == "stopped"


def test_stopping_a_run_cancels_its_approval(root, parked):
    assert "Runs stopped: 1." in root.act("stop", parked.session).text
    assert Approval.objects.get().status == "cancelled"


def test_a_transcript_shows_hidden_turns_and_tool_calls(root, parked):
    page = root.get(url(parked.session)).text
    assert "not shown to the owner" in page
    assert "Calls synapse_instructions with" in page


def test_a_long_transcript_is_paged(root, user):
    session = SessionFactory(workspace=user.workspace)
    Message.objects.bulk_create(Message(session=session, content=f"n{n}.") for n in range(100))
    chat.send(session=session, content="The last word.")
    assert "The last word.</pre>" not in root.get(url(session)).text
    assert "The last word.</pre>" in root.get(url(session), {"page": 2}).text


def test_a_sessions_link_lists_its_own_runs(root, parked, user):
    chat.send(session=SessionFactory(workspace=user.workspace), content="Hello.")
    listing = root.get(url(Run, "changelist"), {"session": parked.session_id})
    assert list(listing.context["cl"].result_list) == [parked.run]


def test_a_deleted_token_stops_working(root, user):
    token = accounts.create_token(user=user)
    root.remove(user.api_tokens.get())
    assert accounts.find_token(token) is None


def test_a_deleted_connection_takes_its_grants_along(root, user):
    config = json.dumps(McpHttpServer(url="https://mcp.example.com/").revealed())
    connection = user.workspace.connections.create(kind="mcp_http", name="mail", config=config)
    approvals.grant(
        workspace=user.workspace, tool=f"{tool_prefix('mail')}send", connection_id=connection.pk
    )
    root.remove(connection)
    assert (Connection.objects.count(), Grant.objects.count()) == (0, 0)


@pytest.mark.parametrize(("taken", "typed"), [("ann", "ann"), ("ann", "ANN"), ("яна", "ЯНА")])
def test_a_name_that_is_taken_is_refused_on_the_form(root, taken, typed):
    UserFactory(username=taken)
    page = root.add(User, username=typed, password1=PASSWORD, password2=PASSWORD)
    assert "exists" in str(admin_site.errors(page))
    assert User.objects.count() == 2
