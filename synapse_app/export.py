"""All that a workspace holds, as a ZIP of JSON Lines and files.

Tables are found by their foreign keys, so a new one is exported with no change here.
"""

import base64
import io
import json
import re
import zipfile
from collections.abc import AsyncIterator, Generator, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.apps import apps
from django.core.handlers.asgi import ASGIRequest
from django.db import models
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from sessions_app import bulk
from sessions_app.encryption import EncryptedTextField
from sessions_app.files import storage
from sessions_app.models import File, User, Workspace
from sessions_app.workspaces import audit
from synapse_app.models import Poller
from synapse_app.models.history import Words

CHUNK = 256 * 1024
LONGEST_NAME_IN_BYTES = 200

# A secret is stored encrypted, or else as a digest. A salt signs buttons.
_SECRET = re.compile(r"digest|salt|secret|password")
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


class Export:
    """Iterate over it for the ZIP's bytes. It takes no lock, so work goes on meanwhile."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.counts: dict[str, int] = {}
        self.unread: dict[int, str] = {}
        """The files whose bytes could not be read, and why."""
        audit.record(workspace, "data.exported", workspace)

    def __iter__(self) -> Generator[bytes, None, None]:
        pipe = _Pipe()
        with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name, parts in self._members():
                with archive.open(name, "w", force_zip64=True) as member:
                    for part in parts:
                        member.write(part)
                        if len(pipe.held) >= CHUNK:
                            yield pipe.take()
        yield pipe.take()

    def _members(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        workspace = self.workspace
        people = User.objects.filter(memberships__workspace=workspace)
        yield "people.jsonl", self._lines("people", people, ["id", "username"])
        for model, path in tables().items():
            name = str(model._meta.verbose_name_plural).replace(" ", "_")
            rows = model._default_manager.filter(**{path: workspace.pk})
            yield f"{name}.jsonl", self._lines(name, rows, columns(model))
        for pk, name, path in bulk.read(
            File.objects.of(workspace).exclude(path=""), "name", "path"
        ):
            try:
                opened = storage.open_file(path)
            except (storage.StorageFailed, storage.BytesMissing) as error:
                self.unread[pk] = str(error)
                continue
            with opened:
                yield f"files/{pk}/{_file_name(name)}", iter(partial(opened.read, CHUNK), b"")
        about = {"workspace": workspace.slug, "exported_at": timezone.now(), "rows": self.counts}
        yield "export.json", iter([_line(about | {"unread_files": self.unread})])

    def _lines(self, table: str, rows: models.QuerySet[Any], names: list[str]) -> Iterator[bytes]:
        self.counts[table] = 0
        for _, *values in bulk.read(rows, *names):
            self.counts[table] += 1
            yield _line(dict(zip(names, values, strict=True)))


def tables() -> dict[type[models.Model], str]:
    """Each model whose rows a workspace holds, and the lookup that leads from it to that one."""
    found: dict[type[models.Model], str] = {Workspace: "pk"}
    for model in apps.get_models(include_auto_created=True):
        # The index is made from other rows, and a poller's position may hold a service's token.
        is_derived = model._meta.proxy or issubclass(model, Words | Poller)
        if not is_derived and (path := _path_to_workspace(model)):
            found[model] = path
    return found


def columns(model: type[models.Model]) -> list[str]:
    return [
        field.attname
        for field in model._meta.concrete_fields
        if not (isinstance(field, EncryptedTextField) or _SECRET.search(field.name))
    ]


def response(request: HttpRequest, workspace: Workspace) -> StreamingHttpResponse:
    chunks = iter(Export(workspace))
    name = f"navi-{workspace.slug}-{workspace.today}.zip"
    return StreamingHttpResponse(
        # Django would first read all of a plain iterator.
        _without_blocking(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type="application/zip",
        headers={
            "Content-Disposition": content_disposition_header(True, name),
            "Cache-Control": "private, no-store",
        },
    )


async def _without_blocking(chunks: Generator[bytes, None, None]) -> AsyncIterator[bytes]:
    try:
        while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
            yield chunk
    finally:
        await sync_to_async(chunks.close)()


def _path_to_workspace(model: type[models.Model]) -> str | None:
    """By its own `workspace`, or else through a row without which it cannot exist."""
    keys = [field for field in model._meta.concrete_fields if field.is_relation]
    if any(key.name == "workspace" for key in keys):
        return "workspace"
    for key in keys:
        parent: Any = key.related_model
        if not key.null and parent is not model and (path := _path_to_workspace(parent)):
            return f"{key.name}__{path}"
    return None


def _line(row: dict[str, Any]) -> bytes:
    text = json.dumps(row, ensure_ascii=False, default=_plain)
    # Some readers take these for the end of a line.
    for character in "\x85\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return f"{text}\n".encode(errors="backslashreplace")


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _file_name(name: str) -> str:
    """One that any system can unpack. Its end is kept, for the extension."""
    short = _UNSAFE_IN_A_NAME.sub("_", name).encode()[-LONGEST_NAME_IN_BYTES:]
    return short.decode(errors="ignore").strip(". ") or "file"


class _Pipe(io.RawIOBase):
    """Holds what the ZIP has written, until that is taken."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def take(self) -> bytes:
        taken, self.held = bytes(self.held), bytearray()
        return taken
