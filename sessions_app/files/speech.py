"""Turns a recording into its transcript, once."""

from agents.llm import speech
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.files import storage
from sessions_app.models import File
from sessions_app.providers import catalogue

NO_MODEL = "No speech model is set (NAVI_TRANSCRIPTION_MODEL)."
NO_WORDS = "The speech model found no words in it."


def transcribe(file: File) -> str:
    """Call it outside a transaction. Raises ToolError or ModelError."""
    if not file.transcript:
        if (model := catalogue.speech_model()) is None:
            raise ToolError(NO_MODEL)
        with storage.in_memory(file) as recording:
            file.transcript = speech.transcribe(model, recording)
        if not file.transcript:
            raise ToolError(NO_WORDS)
        file.problem = ""
        with locks.writing():
            File.objects.filter(pk=file.pk).update(transcript=file.transcript, problem="")
    return file.transcript


def not_heard(why: Exception) -> str:
    return f"It was not heard. {why}"
