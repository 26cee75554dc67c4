from dataclasses import dataclass, field

import pytest

from agents.loop import LimitReached, Limits, run
from agents.messages import Reply, ToolCall, Usage


def reply(*names):
    return Reply("Done", tuple(ToolCall(n, n, "{}") for n in names), Usage("m", 1, 1, None, 0))


@dataclass
class Host:
    """Each step takes ten seconds."""

    replies: list
    open_calls: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    model_calls: int = 0

    @property
    def seconds_worked(self):
        return 10 * len(self.steps)

    def has_open_calls(self):
        return bool(self.open_calls)

    def make_next_call(self):
        self.steps.append(self.open_calls.pop(0))

    def ask_model(self, timeout):
        self.model_calls += 1
        self.steps.append(timeout)
        return self.replies.pop(0)

    def plan(self, reply):
        self.open_calls += [call.name for call in reply.tool_calls]


def test_calls_are_made_in_order_and_the_model_gets_the_time_left():
    host = Host([reply("a", "b"), reply()])
    assert run(host, Limits(seconds=100)) == reply()
    assert host.steps == [100, "a", "b", 70]


def test_a_resumed_run_makes_its_open_calls_first():
    host = Host([reply()], open_calls=["a"])
    run(host, Limits(seconds=100))
    assert host.steps == ["a", 90]


def test_the_step_limit_leaves_no_call_open():
    host = Host([reply("a")] * 9)
    with pytest.raises(LimitReached, match="2 model calls") as caught:
        run(host, Limits(model_calls=2))
    assert (caught.value.reason, host.model_calls, host.open_calls) == ("step_limit", 2, [])


def test_no_call_starts_after_the_time_limit():
    host = Host([reply(*"abcd")])
    with pytest.raises(LimitReached, match=r"0\.5 minutes") as caught:
        run(host, Limits(seconds=30))
    assert (caught.value.reason, host.open_calls) == ("time_limit", ["c", "d"])
