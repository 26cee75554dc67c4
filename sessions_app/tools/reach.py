"""Which connections a tool may act through, and which of them a model means."""

from collections.abc import Mapping
from typing import TypeVar

from agents.tools import ToolError
from sessions_app.models import Connection
from sessions_app.toolbox import ToolContext

T = TypeVar("T")


def admin_connections(context: ToolContext) -> list[Connection]:
    """None outside an admin's admin-only profile, whichever tools an operator's file lists."""
    return context.connections if context.profile.admin_only and context.workspace.is_admin else []


def named(name: str, among: Mapping[Connection, T], *, what: str) -> tuple[Connection, T]:
    for connection, config in among.items():
        if connection.name == name.strip().lower():
            return connection, config
    raise ToolError(f"There is no such {what}. Choose from: {', '.join(map(str, among))}.")
