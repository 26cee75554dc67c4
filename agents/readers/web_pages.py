"""Turns a web page into text, within the readers' limits."""

from agents.readers import bounded


def as_text(page: bytes, charset: str | None = None) -> str:
    reading = bounded.read("agents.readers.html:read", page, charset or "")
    if reading.problem:
        return f"[This page could not be read, because {reading.problem}.]"
    return str(reading.found["text"])
