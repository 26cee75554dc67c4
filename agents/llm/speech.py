"""Has a speech model write down what is said in a recording."""

import time
from typing import Any

import filetype

from agents.llm.library import load
from agents.llm.listings import price_of_speech
from agents.llm.model import Model
from agents.llm.model_errors import explain
from agents.messages import Usage
from agents.prompt.window import estimate_tokens
from agents.text import clip, storable

LONGEST_TRANSCRIPT = 50_000


def transcribe(model: Model, recording: bytes) -> tuple[str, Usage]:
    """Raises ModelError."""
    started = time.monotonic()
    # OpenAI goes by the ending of the name, and refuses the `.opus` that some apps give.
    name = f"recording.{filetype.guess_extension(recording) or 'bin'}"
    try:
        answer = load().transcription(
            model=model.name,
            file=(name, recording),
            api_base=model.api_base or None,
            api_key=model.api_key or None,
            timeout=model.timeout,
            max_retries=0,
        )
    except Exception as error:
        raise explain(error, api_key=model.api_key) from None
    text = storable(answer.text or "").strip()
    return clip(text, LONGEST_TRANSCRIPT), _usage(model, answer, time.monotonic() - started)


def _usage(model: Model, answer: Any, seconds: float) -> Usage:
    """Most bill by the second and report no tokens. The transcript's stand in for them."""
    read, reported = (getattr(answer.usage, f"{way}_tokens", 0) for way in ("input", "output"))
    written = reported or max(estimate_tokens(answer.text or ""), 1)
    cost = price_of_speech(model, read, written, seconds=getattr(answer.usage, "seconds", 0))
    return Usage(model.name, read, written, cost, seconds, estimated=not reported)
