import pytest

from sessions_app.connections import connections
from tests.rest import client_of, listed, refusal


@pytest.mark.parametrize("tool", ["typo", "notify", "ssh_exec", "switch_profile", "mcp__cal__add"])
def test_asking_cannot_be_switched_off_for_a_tool_that_does_not_ask_the_user(user, tool):
    response = client_of(user).post("/grants", {"tool": tool})
    assert refusal(response) == (400, "invalid")
    assert response.json()["detail"].endswith("Choose from: synapse_instructions.")
    assert not user.workspace.grants.exists()


def test_a_built_in_tool_is_named_in_any_case_and_a_servers_tool_exactly(admin):
    connections.create(
        workspace=admin.workspace, kind="mcp_stdio", name="cal", config={"command": "calendar"}
    )
    api = client_of(admin)
    for tool in ("SSH_Exec", "mcp__cal__addEvent", "mcp__cal__", "mcp__mail__send"):
        api.post("/grants", {"tool": tool})
    assert listed(api, "/grants", "tool") == ["mcp__cal__addEvent", "ssh_exec"]
