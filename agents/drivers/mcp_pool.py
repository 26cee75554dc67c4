"""The MCP sessions that a process keeps: one for each server in use, shared by all its callers."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

from agents import drivers
from agents.drivers.configs import McpServer, McpStdioServer
from agents.drivers.mcp_listing import Listing
from agents.tools import Arguments, Result, Unreachable

if TYPE_CHECKING:
    from agents.drivers.mcp import Session

Key = TypeVar("Key", bound=Hashable)

IDLE_SECONDS = 120


@dataclass(frozen=True)
class Server(Generic[Key]):
    key: Key
    """Callers share a session only if their keys are equal."""
    config: McpServer
    allow_private: bool

    @property
    def is_program(self) -> bool:
        return isinstance(self.config, McpStdioServer)


@dataclass(eq=False)
class _Kept(Generic[Key]):
    server: Server[Key]
    session: "Future[Session]" = field(default_factory=Future)
    stack: ExitStack = field(default_factory=ExitStack)
    users: int = 0
    called_at: float = field(default_factory=time.monotonic)


class Pool(Generic[Key]):
    def __init__(self, max_programs: Callable[[], int]) -> None:
        self._max_programs = max_programs
        self._state = threading.Condition()
        """Guards all of the following. Nothing slow is done under it."""
        self._current: dict[Key, _Kept[Key]] = {}
        self._open: set[_Kept[Key]] = set()
        """Also those that have been replaced, until they have ended."""
        self._holds: Counter[Key] = Counter()

    def keys(self) -> set[Key]:
        with self._state:
            return {*self._current}

    def call(self, server: Server[Key], name: str, arguments: Arguments) -> Result:
        """A call is sent again only if a session that was over never took it."""
        with suppress(drivers.mcp.SessionOver), self._session(server) as session:
            return session.call(name, arguments, server.config)
        with self._session(server) as session:
            return session.call(name, arguments, server.config)

    def listing(self, server: Server[Key]) -> Listing:
        """The server's tools. It is started if it does not run."""
        with self._session(server) as session:
            session.renew_listing()
            return session.listing

    def listing_if_connected(self, key: Key) -> Listing | None:
        with self._state:
            kept = self._current.get(key)
            if not (kept and kept.session.done()):
                return None
            kept.users += 1
        try:
            session = kept.session.result()
            session.renew_listing()
            return session.listing
        finally:
            self._leave(kept)

    @contextmanager
    def holding(self, key: Key) -> Iterator[None]:
        """Meanwhile the server does not count as idle, so it keeps what it knows between calls."""
        with self._state:
            self._holds[key] += 1
        try:
            yield
        finally:
            with self._state:
                self._holds -= Counter([key])

    def end(self, is_outdated: Callable[[Key], bool] = lambda key: True) -> None:
        """End these sessions, each as soon as its calls under way have their answers."""
        self._end_where(lambda kept: is_outdated(kept.server.key))

    def end_idle(self) -> None:
        def is_idle(kept: _Kept[Key]) -> bool:
            is_wanted = kept.users or kept.server.key in self._holds
            return not is_wanted and time.monotonic() - kept.called_at > IDLE_SECONDS

        self._end_where(is_idle)

    @contextmanager
    def _session(self, server: Server[Key]) -> Iterator["Session"]:
        kept, is_new = self._enter(server)
        try:
            if is_new:
                self._connect(kept)
            session = kept.session.result()
            try:
                yield session
            finally:
                kept.called_at = time.monotonic()
                session.forget_output()
                if session.is_over:
                    self._retire(kept)
        finally:
            self._leave(kept)

    def _enter(self, server: Server[Key]) -> tuple[_Kept[Key], bool]:
        """The server's session, and whether the caller is the one to connect it."""
        deadline = time.monotonic() + server.config.time_limit
        while True:
            with self._state:
                is_new = server.key not in self._current
                if not is_new or self._has_room_for(server):
                    kept = self._current.setdefault(server.key, _Kept(server))
                    self._open.add(kept)
                    kept.users += 1
                    return kept, is_new
                if spare := self._least_wanted_program():
                    self._retire(spare)
                elif not self._state.wait(deadline - time.monotonic()):
                    raise Unreachable(
                        f"All {self._max_programs()} MCP programs that may run at once are busy."
                    )
            if spare:
                self._close(spare)

    def _has_room_for(self, server: Server[Key]) -> bool:
        programs = sum(kept.server.is_program for kept in self._open)
        return not server.is_program or programs < self._max_programs()

    def _least_wanted_program(self) -> _Kept[Key] | None:
        idle = (k for k in self._current.values() if k.server.is_program and not k.users)
        return min(idle, key=lambda k: (k.server.key in self._holds, k.called_at), default=None)

    def _connect(self, kept: _Kept[Key]) -> None:
        """All who came meanwhile share the outcome, so a burst starts a program once."""
        server = kept.server
        try:
            connecting = drivers.mcp.connect(server.config, allow_private=server.allow_private)
            kept.session.set_result(kept.stack.enter_context(connecting))
        except BaseException as error:
            self._retire(kept)
            kept.session.set_exception(error)

    def _retire(self, kept: _Kept[Key]) -> None:
        """It takes no more callers, and the last one to leave closes it."""
        with self._state:
            if self._current.get(kept.server.key) is kept:
                del self._current[kept.server.key]

    def _leave(self, kept: _Kept[Key]) -> None:
        with self._state:
            kept.users -= 1
            is_last = not kept.users and self._current.get(kept.server.key) is not kept
            self._state.notify_all()
        if is_last:
            self._close(kept)

    def _end_where(self, should_end: Callable[[_Kept[Key]], bool]) -> None:
        with self._state:
            ending = [kept for kept in self._current.values() if should_end(kept)]
            for kept in ending:
                self._retire(kept)
            unused = [kept for kept in ending if not kept.users]
        for kept in unused:
            self._close(kept)

    def _close(self, kept: _Kept[Key]) -> None:
        try:
            kept.stack.close()
        finally:
            with self._state:
                self._open.remove(kept)
                self._state.notify_all()
