"""/ws/user and /ws/sessions/{id}."""

from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.urls import path, re_path

from agents.profiles import policy
from sessions_app.live import snapshots
from sessions_app.live.base import Close, CloseSocket, Socket
from sessions_app.live.facts import Facts
from sessions_app.live.position import Gap, Position
from sessions_app.live.stream import Frame
from sessions_app.models import Session
from sessions_app.providers import catalogue


class UserSocket(Socket):
    """All of a workspace's frames, with its counts of unread notifications and open approvals."""

    def snapshot(self) -> Frame:
        self._counts = snapshots.of_member(self.membership)
        return self._counts

    def is_behind(self, facts: Facts) -> bool:
        told = self._counts["unread"], self._counts["approvals"]
        unread = facts.unread.get(self.membership.pk, 0)
        return told != (unread, facts.approvals.get(self.membership.workspace_id, 0))

    def translate(self, frames: list[Frame]) -> list[Frame]:
        if any(frame["type"] in ("session_sync", "notification") for frame in frames):
            self.snapshot()
        counts = {name: self._counts[name] for name in ("unread", "approvals")}
        return [
            frame | counts if frame["type"] in ("session_sync", "notification") else frame
            for frame in frames
        ]


class SessionSocket(Socket):
    """One session: a snapshot, then whatever that lacks, once and in order."""

    async def connect(self) -> None:
        self.session_id = str(self.scope["url_route"]["kwargs"]["pk"])
        await super().connect()

    def concerns(self, frame: Frame) -> bool:
        return frame.get("session_id") == self.session_id

    def admit(self) -> None:
        super().admit()
        session = Session.objects.of(self.membership.workspace).filter(pk=self.session_id).first()
        if session is None:
            raise CloseSocket(Close.GONE)
        profile = catalogue.profiles().get(session.profile_id)
        if profile and policy.admin_only_blocked(profile, self.membership.workspace.role):
            raise CloseSocket(Close.FORBIDDEN)
        self._session = session

    def snapshot(self, starting_run: int = 0) -> Frame:
        snapshot = snapshots.of_session(self._session)
        if starting_run:
            snapshot = snapshots.rewound(snapshot, run_id=starting_run)
        self._position = Position(snapshot)
        self._profile_id = snapshot["profile_id"]
        return snapshot

    def is_behind(self, facts: Facts) -> bool:
        told = self._profile_id, self._position.run_id, self._position.status
        return told != facts.sessions.get(self.session_id)

    def translate(self, frames: list[Frame]) -> list[Frame]:
        followers: list[Frame] = [*frames[1:], {"type": None}]
        return [
            news
            for frame, follower in zip(frames, followers, strict=True)
            for news in self._news_in(frame, follower)
        ]

    def _news_in(self, frame: Frame, follower: Frame) -> list[Frame]:
        match frame["type"], follower["type"]:
            case "session_sync", "session_sync":
                return []
            case "session_sync", "run_started" if follower["run_id"] > self._position.run_id:
                return [self.snapshot(starting_run=follower["run_id"])]
            case "session_sync", _:
                return [self.snapshot()]
            case "run_finished", _:
                # Whatever was lost on the way, a client has the whole run by its last frame.
                return [self.snapshot(), frame]
            case "notification", _:
                return [frame]
        try:
            news = self._position.news_in(frame)
        except Gap:
            return [self.snapshot()]
        return [news] if news else []


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


routes: list[Any] = [
    path("ws/user", UserSocket.as_asgi()),
    path("ws/sessions/<uuid:pk>", SessionSocket.as_asgi()),
    re_path("", NoSuchSocket.as_asgi()),
]
application = URLRouter(routes)
