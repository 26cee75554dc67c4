"""How much of a session one client has been told, so that it is told nothing twice."""

from sessions_app.live.stream import Frame

NO_RUN: Frame = {"id": 0, "status": "", "active": False, "step": 0, "draft": ""}


class Gap(Exception):
    """The frame does not follow on from what the client has."""


class Position:
    """Frames may still be under way for what a snapshot already holds."""

    def __init__(self, snapshot: Frame) -> None:
        run = snapshot["run"] or NO_RUN
        self.run_id: int = run["id"]
        self.status: str = run["status"]
        self._active = run["active"]
        self._step = run["step"]
        self._length = len(run["draft"])
        self._last_message = max((message["id"] for message in snapshot["messages"]), default=0)

    def news_in(self, frame: Frame) -> Frame | None:
        """The part of a run's frame that the client lacks. Raises Gap."""
        if frame["run_id"] > self.run_id:
            raise Gap
        if frame["run_id"] < self.run_id or not self._active:
            return None
        if frame["type"] == "text_delta":
            return self._new_text(frame)
        if frame["type"] in ("tool_call", "tool_result"):
            return frame if frame["message_id"] > self._last_message else None
        return frame

    def _new_text(self, frame: Frame) -> Frame | None:
        if frame["step"] < self._step:
            return None
        known = self._length if frame["step"] == self._step else 0
        if frame["offset"] > known:
            raise Gap
        text = frame["text"][known - frame["offset"] :]
        self._step, self._length = frame["step"], known + len(text)
        return frame | {"text": text, "offset": known} if text else None
