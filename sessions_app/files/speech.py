"""Turns a recording into its transcript, once."""

from dataclasses import asdict

from agents.llm import speech
from agents.tools import ToolError
from sessions_app import locks
from sessions_app.accounts import usage
from sessions_app.files import storage
from sessions_app.models import File
from sessions_app.providers import catalogue

NO_MODEL = "No speech model is set (NAVI_TRANSCRIPTION_MODEL)."
NO_WORDS = "The speech model found no words in it."


def transcribe(file: File, *, unattended: bool) -> str:
    """Call it outside a transaction. Raises ToolError or ModelError."""
    if not file.transcript:
        if (model := catalogue.speech_model()) is None:
            raise ToolError(NO_MODEL)
        with storage.in_memory(file) as recording:
            file.transcript, spent = speech.transcribe(model, recording)
        stored = File.objects.filter(pk=file.pk)
        with locks.writing():
            usage.record(workspace=file.workspace, usage=spent, unattended=unattended)
            stored.update(transcription_usage=asdict(spent))
            if file.transcript:
                file.problem = ""
                stored.update(transcript=file.transcript, problem="")
        if not file.transcript:
            raise ToolError(NO_WORDS)
    return file.transcript


def not_heard(why: Exception) -> str:
    return f"It was not heard. {why}"
