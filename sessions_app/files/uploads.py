"""The files that a member sends with a message in the app."""

from collections.abc import Sequence

from django.core.files.uploadedfile import UploadedFile

from agents.readers.files.attached import MAX_BYTES, MOST_FILES, TOO_LARGE, Attached, plain_name
from sessions_app.errors import Conflict, Refusal
from sessions_app.files import files, storage

MAX_TOTAL_BYTES = 35 * 2**20
MAX_FORM_BYTES = MAX_TOTAL_BYTES + 2**20  # The text and the form take room too.
TOO_MUCH = f"The files are over the limit of {MAX_TOTAL_BYTES // 2**20} MB in all."


def put_away(uploads: Sequence[UploadedFile]) -> list[Attached]:
    """Their sender is there to be told, so one that is past a limit refuses them all."""
    if len(uploads) > MOST_FILES:
        raise Refusal(f"A message has at most {MOST_FILES} files.", field="files")
    for upload in uploads:
        if (upload.size or 0) > MAX_BYTES:
            name = plain_name(upload.name or "")
            raise Refusal(f"“{name}” cannot be sent, because {TOO_LARGE}.", field="files")
    if sum(upload.size or 0 for upload in uploads) > MAX_TOTAL_BYTES:
        raise Refusal(TOO_MUCH, field="files")
    try:
        return [
            files.put_away(Attached(upload.name or "", upload.read(), upload.charset or ""))
            for upload in uploads
        ]
    except storage.StorageFailed as error:
        raise Conflict(str(error), code="storage_failed") from None
