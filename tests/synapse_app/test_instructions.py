import pytest

from sessions_app.errors import Conflict, Refusal
from synapse_app import instructions
from synapse_app.models import Doc
from synapse_app.preferences import user_settings
from tests import acts


def history(user, doc="reaction"):
    return [version.content for version in user.workspace.instruction_versions.filter(doc=doc)]


def test_only_a_document_that_changed_gets_a_version(user):
    acts.configure(user, instructions="a\nb", dispatcher_instructions="x", reason="Why not")
    acts.configure(user, instructions="\ufeffa\r\nb", dispatcher_instructions="y")
    assert (history(user), history(user, "dispatcher")) == (["a\nb"], ["y", "x"])
    first = user.workspace.instruction_versions.last()
    assert (first.edited_by, first.editor, first.reason) == ("user", user.username, "Why not")


def test_an_omitted_field_is_left_as_it_is(user):
    acts.configure(user, dispatcher_instructions="x", reaction_session_ttl_minutes=5)
    settings = acts.configure(user, instructions="a")
    assert (settings.dispatcher_instructions, settings.reaction_session_ttl_minutes) == ("x", 5)


def test_the_last_100_versions_are_kept_for_each_document_and_user(user, admin):
    acts.configure(user, dispatcher_instructions="x")
    acts.configure(admin, instructions="theirs")
    for number in range(102):
        instructions.write(
            workspace=user.workspace, doc=Doc.REACTION, content=str(number), editor=user
        )
    assert history(user) == [str(number) for number in range(101, 1, -1)]
    assert (history(user, "dispatcher"), history(admin)) == (["x"], ["theirs"])


def test_restoring_makes_a_new_version(user):
    acts.configure(user, instructions="old")
    acts.configure(user, instructions="new")
    instructions.restore(version=user.workspace.instruction_versions.last(), editor=user)
    assert history(user) == ["old", "new", "old"]


def test_an_edit_of_a_stale_copy_is_refused_and_changes_nothing(user):
    read = acts.configure(user, dispatcher_instructions="one").dispatcher_instructions_version
    acts.configure(user, dispatcher_instructions="two")
    with pytest.raises(Conflict):
        acts.configure(
            user,
            instructions="also",
            dispatcher_instructions="three",
            dispatcher_instructions_version=read,
        )
    assert (history(user), history(user, "dispatcher")) == ([], ["two", "one"])


def test_a_document_past_the_limit_is_refused_by_name(user):
    acts.configure(user, instructions="x" * 50_000)
    with pytest.raises(Refusal, match="50,000"):
        acts.configure(user, instructions="x" * 50_001)


def test_an_edit_by_staff_names_the_editor_and_tells_the_owner(user, admin):
    user_settings.update(workspace=user.workspace, editor=admin, instructions="Be brief.")
    version = user.workspace.instruction_versions.get()
    assert (version.edited_by, version.editor) == ("staff", admin.username)
    assert admin.username in user.workspace.notifications.get().message
