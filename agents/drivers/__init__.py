"""Synchronous clients for the services that tools act on.

They raise `ToolError`: `Unreachable` when an action could not be sent, and `OutcomeUnknown` when
it was sent and no answer came.

`feeds`, `http`, `imap`, `mcp`, `oauth` and `ssh` load large libraries. Reach them as `drivers.ssh`
and so on, and a process loads each only when it first uses it.
"""

import threading
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.drivers import feeds, http, imap, mcp, oauth, ssh

__all__ = ["feeds", "http", "imap", "mcp", "oauth", "ssh"]

# Two threads that enter the MCP SDK's circular imports at different modules would deadlock.
_loading = threading.RLock()


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    with _loading:
        return import_module(f"{__name__}.{name}")
