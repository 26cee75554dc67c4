"""Turns a mail into its fields, within the readers' limits."""

from typing import Any

from agents.readers import bounded, mail_headers, mime

MAX_BYTES = 35 * 1024 * 1024


def read(raw: bytes, *, missing: str = "") -> dict[str, Any]:
    """Any bytes give every field. The text ends by saying what it lacks.

    `missing` is a sentence on what `raw` itself lacks of the mail.
    """
    reading = bounded.read("agents.readers.mail_parts:read", raw)
    blank = mail_headers.fields(mime.parse(b"")) | {"text": "", "attachments": []}
    fields: dict[str, Any] = blank | reading.found
    stopped = reading.problem and f"Some of this mail could not be read, because {reading.problem}."
    statements = [f"[{each}]" for each in (*fields.pop("missing", ()), missing, stopped) if each]
    text = "\n\n".join([fields["text"], *statements]).strip()
    return fields | {"text": text, "shortened": bool(statements)}
