"""Turns a mail into its fields, within the readers' limits."""

from typing import Any

from agents.readers import bounded, mail_headers, mime
from agents.readers.files.attached import MOST_FILES, Attached

MAX_BYTES = 35 * 1024 * 1024

_ONLY_NAMED = f"its mail is over the limit of {MAX_BYTES // 2**20} MB"
_TOO_MANY_FILES = f"Only the first {MOST_FILES} files are kept."


def read(raw: bytes, *, missing: str = "") -> dict[str, Any]:
    """Any bytes give every field. The text ends by saying what it lacks.

    `missing` is a sentence on what `raw` itself lacks of the mail. `files` is a list of Attached.
    """
    reading = bounded.read("agents.readers.mail_parts:read", raw)
    blank = mail_headers.fields(mime.parse(b"")) | {"text": "", "attachments": []}
    fields: dict[str, Any] = blank | reading.found
    stopped = reading.problem and f"Some of this mail could not be read, because {reading.problem}."
    too_many = _TOO_MANY_FILES if fields.pop("file_count", 0) > MOST_FILES else ""
    lacks = (*fields.pop("missing", ()), too_many, missing, stopped)
    statements = [f"[{each}]" for each in lacks if each]
    fields["files"] = [
        Attached(name, problem=_ONLY_NAMED) if missing else Attached(name, content, charset)
        for name, content, charset in fields.get("files", ())
    ]
    text = "\n\n".join([fields["text"], *statements]).strip()
    return fields | {"text": text, "shortened": bool(statements)}
