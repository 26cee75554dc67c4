"""Synchronous clients for the services that tools act on.

They raise `ToolError`: `Unreachable` when an action could not be sent, and `OutcomeUnknown` when
it was sent and no answer came.

`feeds`, `http`, `imap`, `mcp` and `ssh` load large libraries. Reach them as `drivers.ssh` and so
on, and a process loads each only when it first uses it.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.drivers import feeds, http, imap, mcp, ssh

__all__ = ["feeds", "http", "imap", "mcp", "ssh"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
