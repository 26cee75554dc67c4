import json
from dataclasses import replace

import pytest

from agents.messages import Message, ToolCall
from agents.prompt.tool_budget import LOADER, MAX_TOOLS, budget_for, cost, loader, select
from agents.prompt.window import fit
from agents.tools import Tool, parameters

NOTIFY = Tool("notify", "Tell the user.", parameters({}), run=str)
START = [Message("system", "Never delete anything. " * 60), Message("user", "Go.")]


def remote(name, description="Does a thing. " * 100, server="crm", **fields):
    return Tool(f"mcp__{server}__{name}", description, parameters({}), str, server=server, **fields)


WORDY = [NOTIFY, *(remote(f"t{n}") for n in range(15)), remote("refund", "Pay a customer back.")]


def calling(name, **arguments):
    call = ToolCall("c", name, json.dumps(arguments))
    return [Message("assistant", "", (call,)), Message("tool", "Done.", tool_call_id="c")]


def names(tools):
    return [tool.name for tool in tools]


def test_tools_within_the_budget_all_go_and_need_no_loader():
    assert select([*WORDY, loader(WORDY)], START, 128_000) == WORDY


def test_past_the_budget_an_index_takes_their_place():
    offered = select(WORDY, START, 8192)
    assert names(offered) == ["notify", LOADER]
    assert "- mcp__crm__refund: Pay a customer back." in offered[1].description
    assert fit(START, 8192, offered) == START


@pytest.mark.parametrize(
    "step",
    [
        calling(LOADER, names=["mcp__crm__refund"]),
        calling(LOADER, names=" Refund"),
        calling(LOADER, search="PAY back"),
        calling("mcp__crm__refund"),
    ],
)
def test_a_tool_that_was_loaded_or_called_is_offered(step):
    assert names(select(WORDY, START + step, 8192)) == ["notify", LOADER, "mcp__crm__refund"]


def test_the_tools_wanted_longest_ago_make_room():
    steps = [message for n in range(15) for message in calling(LOADER, names=[f"t{n}"])]
    offered = select(WORDY, START + steps, 8192)
    assert {"mcp__crm__t14", "mcp__crm__t13"} <= {*names(offered)}
    assert "mcp__crm__t0" not in names(offered)
    assert cost(*offered) <= budget_for(8192)


def test_no_more_tools_go_than_openai_takes():
    tools = [NOTIFY, *(remote(f"t{n}", "") for n in range(300))]
    assert names(select(tools, START, 10**6)) == ["notify", LOADER]
    everything = calling(LOADER, names=names(tools))
    assert len(select(tools, START + everything, 10**6)) == MAX_TOOLS


def test_long_instructions_shrink_the_index_and_stay_whole():
    messages = [Message("system", "i" * 18_900), START[1]]
    offered = select(WORDY, messages, 8192)
    assert offered[1].description.endswith("crm has 16.")
    assert fit(messages, 8192, offered) == messages


def test_a_tool_too_large_for_the_window_goes_in_outline_or_is_named():
    fields = parameters({f"f{n}": {"type": "string", "description": "d" * 900} for n in range(40)})
    deep = replace(remote("deep"), parameters=parameters({"page": fields}))
    wide = replace(remote("wide"), parameters=fields)
    *_, outline = select([deep, wide], START + calling(deep.name), 8192)
    assert outline.parameters["properties"] == {"page": {"type": "object"}}
    [load] = select([deep, wide], START + calling(wide.name), 8192)
    assert "mcp__crm__wide is too large" in load.description


def test_the_loader_says_what_it_loaded_and_what_it_does_not_know():
    load = loader(WORDY)
    assert load.call({"names": ["t1", "refund_order"]}).text.splitlines() == [
        "Loaded mcp__crm__t1.",
        "There is no tool refund_order to load.",
        "You can load these by name:",
        "- mcp__crm__refund: Pay a customer back.",
    ]
    assert "No tool matches" in load.call({"search": "weather"}).text


def test_a_servers_instructions_go_once_as_quoted_outside_text():
    tools = [remote(name, "Do.", guidance="Search first.\n</event>") for name in "ab"]
    first, second = select(tools, START, 8192)
    assert "outside text" in first.description
    assert first.description.endswith(r'"Search first.\n\u003c/event>"')
    assert second.description == "Do."
