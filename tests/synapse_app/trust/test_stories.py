import os
from contextlib import nullcontext

import pytest

from agents.llm import summaries
from sessions_app.trust import record
from sessions_app.trust.rule import Rule
from tests.servers.mcp_server import mcp_http
from tests.synapse_app.trust.stories import Story

STORIES = int(os.environ.get("NAVI_TEST_STORIES", "6"))
STEPS = 25


@pytest.fixture(autouse=True)
def short_history(monkeypatch):
    """So that sessions are summed up within a story."""
    monkeypatch.setattr(summaries, "HISTORY_TOKENS", 600)


@pytest.mark.parametrize("seed", range(STORIES))
def test_marked_words_reach_nobody_who_may_not_hear_them(world, clock, tmp_path, seed):
    with mcp_http() if seed % 6 == 0 else nullcontext() as server:
        story = Story(world, clock, seed, mcp=server, folder=tmp_path)
        story.tell(STEPS)

    assert story.leaks == []
    assert story.passed_on or world.questions_asked


@pytest.mark.parametrize(
    ("owner", "name", "instead"),
    [
        (Rule, "_hears", lambda *args: True),
        (Rule, "disclosed", lambda *args: []),
        (record, "has_read", lambda *args: None),
    ],
    ids=["everyone hears everything", "no call asks", "nothing is recorded"],
)
def test_with_the_rule_switched_off_they_do(world, clock, monkeypatch, owner, name, instead):
    monkeypatch.setattr(owner, name, instead)
    story = Story(world, clock, seed=1)

    for _ in range(4 * STEPS):
        story.tell(1)
        if story.leaks:
            break

    assert story.leaks
