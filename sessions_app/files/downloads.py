"""Sends a file so that a browser saves it, and can never run it in navi's origin."""

from collections.abc import AsyncIterator
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest

from sessions_app.errors import Conflict
from sessions_app.files import storage
from sessions_app.models import File

CHUNK = 256 * 1024


def response(request: HttpRequest, file: File) -> FileResponse:
    """Raises Conflict if there are no bytes to send."""
    if not file.is_kept:
        raise Conflict(file.problem or "It has not been fetched.", code="not_kept")
    try:
        opened = storage.open_file(file.path)
    except (storage.StorageFailed, storage.BytesMissing) as error:
        raise Conflict(str(error), code="storage_failed") from None
    # Under its true type, a script or a style sheet could be loaded by one of navi's pages.
    sent = FileResponse(
        opened, as_attachment=True, filename=file.name, content_type="application/octet-stream"
    )
    sent["Content-Security-Policy"] = "sandbox; default-src 'none'"
    sent["Cache-Control"] = "private, no-store"
    if isinstance(request, ASGIRequest):
        sent.streaming_content = _chunks(opened)  # Django would first read all of a plain file.
    return sent


async def _chunks(opened: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(opened.read, thread_sensitive=False)(CHUNK):
        yield chunk
