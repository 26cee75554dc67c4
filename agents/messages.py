"""What a model is sent and what it answers, independent of any provider."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them: meant to be a JSON object, but not checked yet."""


@dataclass(frozen=True)
class ProviderData:
    """What came with a reply for the model's own use. Only that model is sent it again."""

    model: str
    reasoning: str = ""
    signed: dict[str, Any] = field(default_factory=dict)
    """Signed or encrypted reasoning, as fields of a message."""
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By a call's id: its signature, and the provider's id for it if that is another."""
    prompt: str = ""
    """A fingerprint of the request, where the signatures hold only for that."""


@dataclass(frozen=True)
class Picture:
    label: str
    jpeg: bytes = field(repr=False)


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    provider_data: ProviderData | None = None
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Usage:
    model: str
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """US dollars, or None where the model's price is unknown."""
    seconds: float
    estimated: bool = False
    """The provider did not report the tokens, so navi reckoned them from the text."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def unpriced_tokens(self) -> int:
        return self.tokens if self.cost is None else 0


@dataclass(frozen=True)
class Reply:
    content: str
    tool_calls: tuple[ToolCall, ...]
    usage: Usage
    cut_off: bool = False
    """The provider ended it, for its length or by a filter."""
    miswritten_call: bool = False
    """Its text is an attempt at a tool call, but not one that can be made."""
    provider_data: ProviderData | None = None
    unseen: tuple[str, ...] = ()
    """The labels of the pictures that were left out, since the model cannot see."""


@dataclass(frozen=True)
class FailedCall:
    """A call of a model that gave no reply. It may have cost tokens all the same."""

    usage: Usage
    error: str


def new_call_id() -> str:
    """Nine characters, which every provider accepts."""
    return secrets.token_hex(5)[:9]
