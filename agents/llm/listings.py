"""A model's window and price, from the list that comes with litellm."""

import functools
import pkgutil
from collections.abc import Iterator
from typing import Any

from agents.llm.library import load
from agents.llm.model import Model

DEFAULT_WINDOW = 32_768
# Ollama allocates the whole window in memory.
OLLAMA_WINDOW = 8192

# The maker in a name such as openrouter/google/gemini-2.5-pro, as litellm's list calls it.
_MAKERS = {"google": "gemini", "mistralai": "mistral", "x-ai": "xai", "moonshotai": "moonshot"}
# These run on the operator's own machine, at no price and with a window that the operator chose.
_SELF_HOSTED = ("ollama", "ollama_chat", "hosted_vllm", "lm_studio", "llamafile")


def window_of(model: Model) -> int:
    if model.context:
        return model.context
    if model.is_ollama:
        return OLLAMA_WINDOW
    return int(_listing(model.name).get("max_input_tokens") or DEFAULT_WINDOW)


def may_see(model: Model) -> bool:
    """A model that is not listed is tried, and refuses a picture if it cannot see."""
    listing = _listing(model.name)
    return not listing or bool(listing.get("supports_vision"))


def price(
    model: Model,
    prompt_tokens: int,
    completion_tokens: int,
    *,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
) -> float | None:
    """US dollars for one call, or None for a model with no price. A long prompt may cost more.

    The tokens read from the provider's cache, and written to it, are part of `prompt_tokens`.
    """
    if model.prices:
        return (prompt_tokens * model.prices[0] + completion_tokens * model.prices[1]) / 1_000_000
    if model.name.endswith(":free"):
        return 0
    listing = _listing(model.name)
    if not listing.keys() & {"input_cost_per_token", "tiered_pricing"}:
        return None
    usage = load().Usage(
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        prompt_tokens_details={
            "cached_tokens": cached_tokens,
            "cache_write_tokens": cache_write_tokens,
        },
    )
    # Given the listing, it looks nothing up. The public cost_per_token may ask a server.
    calculate = pkgutil.resolve_name("litellm.cost.shared.utils:generic_cost_per_token")
    provider = listing.get("litellm_provider", "")
    return float(sum(calculate(model.name, usage, provider, model_info=listing)))


def price_of_speech(model: Model, heard: int, written: int, *, seconds: float) -> float | None:
    """A provider reports what it bills by: the recording's seconds, or the tokens it has heard."""
    if model.prices:
        return price(model, heard, written)
    listings = load().model_cost
    entries = (listings[name] for name in _names(model.name) if name in listings)
    listing: dict[str, Any] = next(entries, {})
    per_token = listing.get("input_cost_per_audio_token") or listing.get("input_cost_per_token")
    if heard and per_token:
        return float(heard * per_token + written * listing.get("output_cost_per_token", 0))
    if seconds and "input_cost_per_second" in listing:
        return float(seconds * listing["input_cost_per_second"])
    return None


@functools.lru_cache(maxsize=256)
def list_ollama_model(name: str) -> None:
    """Unlisted, it would be looked up on a server, not always the one at `api_base`."""
    provider = name.partition("/")[0]
    listing = {"litellm_provider": provider, "mode": "chat", "supports_function_calling": True}
    load().model_cost.setdefault(name, listing)


@functools.lru_cache(maxsize=256)
def _listing(name: str) -> dict[str, Any]:
    """Read from the list itself, because litellm's `get_model_info` may ask a server."""
    listings = load().model_cost
    entries = (listings.get(candidate, {}) for candidate in _names(name))
    return next((entry for entry in entries if entry.get("max_input_tokens")), {})


def _names(name: str) -> Iterator[str]:
    """The name, then those of the model behind it, from the most exact to the least."""
    yield name
    parts = [_MAKERS.get(part, part) for part in name.lower().split("/")]
    if parts[0] in _SELF_HOSTED:
        return
    for start in range(len(parts)):
        # OpenRouter appends variants (":nitro"), and writes claude-haiku-4-5 with a dot.
        underlying = "/".join(parts[start:]).partition(":")[0]
        yield from (underlying, underlying.replace(".", "-"), f"{underlying}-latest")
