from dataclasses import dataclass
from typing import Literal

from agents.messages import Usage
from sessions_app.models import Level

MAX_TASK_LENGTH = 10_000


@dataclass(frozen=True)
class Decision:
    action: Literal["skip", "notify", "react"]
    reason: str = ""
    detail: str = ""
    understood: str = ""
    task: str = ""
    """For `notify`, the message."""
    level: str = Level.INFO
    profile_id: str = ""
    """As asked for: the account's role has not been considered yet."""
    session_key: str = ""
    """Folded. Empty means that the event stands alone."""
    rule: str = ""
    usage: Usage | None = None
