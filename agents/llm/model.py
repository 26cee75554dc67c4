import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Model:
    name: str
    api_base: str = ""
    api_key: str = field(default="", repr=False)
    context: int | None = None
    timeout: float = 120
    """The longest wait for the provider's next bytes, in seconds."""
    prices: tuple[float, float] | None = None
    """US dollars for a million tokens in, and out. None takes them from litellm's list."""

    @property
    def is_ollama(self) -> bool:
        return self.name.startswith(("ollama/", "ollama_chat/"))

    # A maker's rules follow its models to every host, so these go by the whole name.

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name.lower()

    @property
    def is_deepseek(self) -> bool:
        return "deepseek" in self.name.lower() and not self.is_ollama

    @property
    def is_mistral(self) -> bool:
        """Also Codestral, Devstral, Magistral, Ministral, Mixtral and Pixtral."""
        return bool(re.search("[sx]tral", self.name.lower()))
