"""Files' bytes in Django's storage, which no transaction covers.

So a LooseFile row is committed before bytes are written, and together with the deletion of a File.
`sweep` then deletes the bytes that no File names, whenever and wherever a process has died.
"""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import structlog
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.tools import ToolError, Unreachable
from sessions_app import locks
from sessions_app.models import File, LooseFile

log = structlog.get_logger()

# Far longer than it takes from writing a file's bytes to committing its row.
TIME_TO_CLAIM = timedelta(hours=1)
SWEPT_AT_ONCE = 200
LARGE_BYTES = 2**20

_room_for_large = threading.Semaphore(4)


class StorageFailed(Unreachable):
    pass


class BytesMissing(ToolError):
    def __init__(self) -> None:
        super().__init__(
            "A file's bytes are not in navi's storage. All of navi's processes need the same "
            "NAVI_FILE_STORAGE, and a restored backup needs its files."
        )


class SyncedFolder(FileSystemStorage):
    """Its files are on the disk before the commit that names them is."""

    def _save(self, name: str, content: Any) -> str:
        name = super()._save(name, content)  # type: ignore[misc]
        file = Path(self.path(name))
        for each in (file, file.parent, file.parent.parent):
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return name


def write(content: bytes) -> str:
    """Returns the path. Call it outside a transaction. Raises StorageFailed."""
    name = secrets.token_hex(16)
    path = f"{name[:2]}/{name}"
    with locks.writing():
        LooseFile.objects.create(path=path, due_at=timezone.now() + TIME_TO_CLAIM)
    try:
        with _reported():
            return default_storage.save(path, ContentFile(content))
    except StorageFailed:
        let_go(path)  # On a full disk, half a file must not lie there for an hour.
        raise


def open_file(path: str) -> IO[bytes]:
    """Raises StorageFailed or BytesMissing."""
    with _reported():
        if default_storage.exists(path):
            return default_storage.open(path)
    raise BytesMissing


def read(path: str) -> bytes:
    with open_file(path) as opened, _reported():
        return opened.read()


def check() -> None:
    """Can this process write, and read what others wrote? Raises StorageFailed or BytesMissing."""
    let_go(write(b"A trial."))
    sweep()
    if newest := File.objects.exclude(path="").order_by("pk").last():
        open_file(newest.path).close()


def room_for(size: int | None) -> AbstractContextManager[Any]:
    """Few large files are in a process's memory at once. One of unknown size may be large."""
    return _room_for_large if size is None or size > LARGE_BYTES else nullcontext()


@contextmanager
def in_memory(file: File) -> Iterator[bytes]:
    with room_for(file.size):
        yield read(file.path)


def let_go(path: str) -> None:
    """Have the next sweep delete these bytes, unless a file's row names them."""
    if path:
        LooseFile.objects.create(path=path, due_at=timezone.now())


@receiver(post_delete, sender=File)
def follow_the_row(instance: File, **kwargs: Any) -> None:
    let_go(instance.path)


def sweep() -> None:
    """Every worker does this every few seconds. Call it outside a transaction."""
    due = LooseFile.objects.filter(due_at__lte=timezone.now())
    while loose := dict(due.values_list("pk", "path")[:SWEPT_AT_ONCE]):
        claimed = File.objects.filter(path__in=loose.values()).values_list("path", flat=True)
        unclaimed = set(loose.values()).difference(claimed)
        try:
            with _reported():
                for path in unclaimed:
                    default_storage.delete(path)
        except StorageFailed:
            return
        with locks.writing():
            LooseFile.objects.filter(pk__in=loose).delete()


@contextmanager
def _reported() -> Iterator[None]:
    """Each kind of storage has errors of its own, whose words may hold its address or a key."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        log.error("files.storage_failed", error=repr(error))
        raise StorageFailed(f"navi's file storage failed ({cause}).") from None
