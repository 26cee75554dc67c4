"""A user's instructions and events with their right routing, as a JSON file gives them."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sessions_app.conversations import conversations
from sessions_app.models import Workspace
from synapse_app.models import Delivery, Pin, UserSettings
from synapse_app.routing import similarity
from synapse_app.routing.decision import SKIP

SHIPPED = sorted((Path(__file__).parent / "users").glob("*.json"))
HALVES = {"odd": slice(0, None, 2), "even": slice(1, None, 2)}


class LabelledEvent(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    event_type: str
    source: str = "hub"
    payload: dict[str, Any]
    sender_key: str = ""
    right: str
    """The id of the profile that should react, or "skip"."""
    conversation: str = ""
    """Events with one name belong together. Without a name, the event stands alone."""
    pinned: bool = False
    """It is an example, and is never scored."""

    def delivery(self, workspace: Workspace, event_id: str) -> Delivery:
        envelope = {"event_id": event_id} | self.model_dump(
            include={"event_type", "source", "payload"}
        )
        return Delivery(
            workspace=workspace,
            event_id=event_id,
            event_type=self.event_type,
            natural_key=self.sender_key,
            envelope_json=json.dumps(envelope),
        )

    def pin(self, workspace: Workspace) -> Pin:
        skips = self.right == SKIP
        return Pin(
            action=Pin.Action.SKIP if skips else Pin.Action.REACT,
            profile_id="" if skips else self.right,
            session_key=conversations.fold(self.conversation),
            stands_alone=not (skips or self.conversation),
            event_type=self.event_type,
            natural_key=self.sender_key,
            gist=similarity.gist_of(self.delivery(workspace, "pinned")),
        )


class LabelledUser(BaseModel):
    """Nothing that is made from it is saved."""

    model_config = ConfigDict(extra="forbid")

    name: str
    role: Literal["admin", "user"] = "user"
    instructions: str = ""
    dispatcher_instructions: str = ""
    events: list[LabelledEvent]

    @property
    def account(self) -> Workspace:
        return Workspace(role=self.role)

    @property
    def settings(self) -> UserSettings:
        return UserSettings(**self.model_dump(include={"instructions", "dispatcher_instructions"}))

    @property
    def pins(self) -> list[Pin]:
        return [event.pin(self.account) for event in self.events if event.pinned]

    @property
    def scored(self) -> list[LabelledEvent]:
        return [event for event in self.events if not event.pinned]

    def part(self, half: str | None, limit: int | None) -> list[LabelledEvent]:
        """Of the scored events. One half serves to shape a prompt, and the other to judge it."""
        return self.scored[HALVES[half] if half else slice(None)][:limit]
