import pytest

from agents.prompt import tool_budget
from agents.scripted import call, route
from sessions_app.connections import connections
from tests import acts
from tests.servers import programs

pytestmark = pytest.mark.once


def test_at_a_small_window_the_instructions_arrive_whole_and_a_tool_is_loaded(
    admin_target, model, settings, tmp_path
):
    settings.NAVI_MODEL_CONTEXT = 8192
    (tmp_path / "found.txt").touch()
    instructions = "Never delete anything. " * 40
    acts.configure(admin_target.workspace.person, instructions=instructions)
    servers = {
        "everything": ("mcp-server-everything", []),
        "files": ("mcp-server-filesystem", [str(tmp_path)]),
        "notion": ("notion-mcp-server", []),
    }
    for name, (program, args) in servers.items():
        config = {"command": programs.find(program), "args": args, "safe_tools": ["list_directory"]}
        connections.create(
            workspace=admin_target.workspace, kind="mcp_stdio", name=name, config=config
        )
    tool = "mcp__files__list_directory"
    model.queue(
        route(), call(tool_budget.LOADER, names=[tool]), call(tool, path=str(tmp_path)), "Done."
    )
    event = acts.react(admin_target)
    _, *steps = model.requests
    assert (event.status, event.run.problems) == ("finished", [])
    assert [tool in step.tool_names for step in steps] == [False, True, True]
    assert all(
        instructions.strip() in step.system and "[Ground rules]" in step.system for step in steps
    )
    assert "found.txt" in steps[-1].last
