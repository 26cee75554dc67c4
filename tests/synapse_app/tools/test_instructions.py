from functools import partial

import pytest

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from synapse_app.preferences import user_settings
from tests import acts

tool = partial(call, "synapse_instructions")


def test_it_reads_the_reaction_document_unless_told_otherwise(user, model):
    acts.configure(user, instructions="What", dispatcher_instructions="Where")
    reads = tool(op="read"), tool(op="READ", doc=" Dispatcher")
    assert acts.results_of(model, user, *reads) == ["What", "Where"]


def test_reading_an_empty_document_is_a_success(user, model):
    assert "configured yet" in acts.results_of(model, user, tool(op="read"))[0]
    assert user.workspace.run_set.get().had_errors is False


def test_an_update_replaces_the_document_in_navis_name(user, model):
    acts.configure(user, dispatcher_instructions="Old")
    acts.results_of(model, user, tool(op="update", doc="dispatcher", content="New", reason="Asked"))
    version = user.workspace.instruction_versions.first()
    assert (version.doc, version.edited_by, version.reason) == ("dispatcher", "navi", "Asked")
    assert user_settings.of(user.workspace).dispatcher_instructions == "New"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"op": "read", "doc": "diary"}, "doc must be"),
        ({"op": "append"}, "op must be"),
        ({"op": "update", "reason": "x"}, "needs content"),
        ({"op": "update", "content": "x" * 50_001}, "50,000"),
    ],
    ids=["doc", "op", "no content", "too long"],
)
def test_its_failures_name_the_cause(user, model, arguments, cause):
    assert cause in acts.results_of(model, user, tool(**arguments))[0]
    assert not user.workspace.instruction_versions.exists()


def test_it_cannot_overwrite_an_edit_made_since_it_read(user, model):
    update = tool(op="update", content="The agent's")
    acts.results_of(model, user, tool(op="read"), Answer(status=500), update, tool(op="read"))
    acts.configure(user, instructions="The user's")
    acts.skip_waits()
    acts.work()
    results = [m["content"] for m in model.requests[-1].messages if m["role"] == "tool"]
    assert "has changed since" in results[1]
    assert results[2] == "The user's"


def test_a_reaction_has_read_the_instructions_in_its_prompt(target, user, model):
    model.queue(route(), Answer(status=500), tool(op="update", content="The agent's"), "Done.")
    acts.react(target)
    acts.configure(user, instructions="The user's")
    acts.skip_waits()
    acts.work()
    assert "has changed since" in model.requests[-1].last


def test_what_it_read_in_an_earlier_turn_of_a_chat_counts_too(user, model):
    acts.results_of(model, user, tool(op="read"))
    acts.configure(user, instructions="The user's")
    model.queue(tool(op="update", content="The agent's"), "Done.")
    chat.send(session=user.workspace.sessions.get(), content="Add a rule.")
    acts.work()
    assert user_settings.of(user.workspace).instructions == "The user's"
