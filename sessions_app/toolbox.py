"""Gathers the tools that a run may use at this moment."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from agents.profiles import Profile
from agents.prompt import tool_budget
from agents.tools import Tool
from sessions_app import prepared
from sessions_app.connections.audiences import Audiences
from sessions_app.models import Connection, Run, Session, Workspace
from sessions_app.runs import long_results
from sessions_app.tools import read_file
from sessions_app.trust.parties import NOTES
from sessions_app.trust.rule import Rule


@dataclass
class Resources:
    """What tools keep for as long as one worker stays with the run."""

    opened: dict[Any, Any] = field(default_factory=dict)
    cleanup: ExitStack = field(default_factory=ExitStack)


@dataclass
class ToolContext:
    """Read afresh before each step, so that a change of role or connection counts at once."""

    run: Run
    """Changes to its `versions_read` are saved with the call's result."""
    session: Session
    profile: Profile
    resources: Resources
    problems: dict[str, str] = field(default_factory=dict)
    """What is missing, and why. Only the owner is told why, as that can be a stranger's text."""
    unreachable: set[int] = field(default_factory=set)
    """The ids of the connections whose tools are missing only for now."""

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace

    @cached_property
    def all_connections(self) -> list[Connection]:
        found = _connections_of(self.workspace.pk)
        for connection in found:
            connection.workspace = self.workspace
        return found

    @cached_property
    def connections(self) -> list[Connection]:
        """Those that the profile may use."""
        return [c for c in self.all_connections if self.profile.id in c.profiles]

    @cached_property
    def rule(self) -> Rule:
        return Rule(self.workspace.pk)

    @cached_property
    def audiences(self) -> Audiences:
        return Audiences(self.workspace, self.session.audience)

    @property
    def answers_a_stranger(self) -> bool:
        """One with whom the notes are not shared. Such a run has no tools to fetch memory."""
        return not self.rule.may_hear(self.session.audience, [NOTES])


@prepared.query
def _connections_of(workspace_id: int) -> QuerySet[Connection]:
    return Connection.objects.of(workspace_id).order_by("name")


ToolSource = Callable[[ToolContext], Iterable[Tool]]


def gather(context: ToolContext) -> dict[str, Tool]:
    sources: list[ToolSource] = [
        import_string(settings.NAVI_TOOLS[name])
        for name in context.profile.tools
        if name in settings.NAVI_TOOLS
    ]
    tools = [tool for source in sources for tool in source(context)]
    if any(tool.server for tool in tools):
        tools.append(tool_budget.loader(tools))
    if context.session.has_long_results:
        tools.append(long_results.reader(context.session, context.profile))
    if context.session.has_files:
        tools.append(
            read_file.tool(context.session, context.profile, unattended=context.run.unattended)
        )
    return {tool.name: tool for tool in tools}
