"""Has a speech model write down what is said in a recording."""

import filetype

from agents.llm.library import load
from agents.llm.model import Model
from agents.llm.model_errors import explain
from agents.text import clip, storable

LONGEST_TRANSCRIPT = 50_000


def transcribe(model: Model, recording: bytes) -> str:
    """Raises ModelError."""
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
    return clip(storable(answer.text or "").strip(), LONGEST_TRANSCRIPT)
