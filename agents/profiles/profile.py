"""What a profile is."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from agents.text import storable

# The code asks for these by id.
ASSISTANT = "assistant"
SECRETARY = "secretary"
DISPATCHER = "dispatcher"


def fold_id(profile_id: str) -> str:
    return profile_id.strip().lower()


Text = Annotated[str, Field(min_length=1), AfterValidator(storable)]
Line = Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))]
ToolNames = Annotated[
    tuple[str, ...], AfterValidator(lambda names: tuple(dict.fromkeys(map(str.lower, names))))
]


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    id: str = Field(pattern=r"^[\w-]+$", max_length=64)
    name: Line
    description: Line
    prompt: Text
    tools: ToolNames = ()
    admin_only: bool = False
    hidden: bool = False
    temperature: float | None = Field(default=None, ge=0, le=2)
    model: str = ""
    """A litellm model name. Empty means the installation's model."""

    @property
    def line(self) -> str:
        return f"{self.id} ({self.name}) — {self.description}"
