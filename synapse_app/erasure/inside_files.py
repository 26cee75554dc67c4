"""Searches the contents of a workspace's files, which no table and no index holds."""

from collections.abc import Iterator

from agents.readers.files import media_types, searching
from agents.readers.files.searching import Outcome
from sessions_app import bulk
from sessions_app.files import storage
from sessions_app.models import File, Workspace
from synapse_app.history.queries import Query

FILES_AT_ONCE = 200
BYTES_AT_ONCE = 8 * 2**20


def search(workspace: Workspace, query: Query) -> Iterator[tuple[int, Outcome]]:
    """The id of each file whose bytes are kept, and whether it has the words."""
    patterns = [[term.pattern.pattern for term in terms] for terms in query]
    batch: dict[int, tuple[bytes, str]] = {}

    def searched() -> list[tuple[int, Outcome]]:
        return [*zip(batch, searching.search([*batch.values()], patterns), strict=True)]

    # What was heard in a voice note is searched with the rows.
    kept = File.objects.of(workspace).exclude(path="").filter(transcript="")
    for pk, path, media_type, charset in bulk.read(kept, "path", "media_type", "charset"):
        if media_types.is_picture(media_type) or media_types.is_sound(media_type):
            yield pk, Outcome.UNKNOWN
            continue
        try:
            batch[pk] = storage.read(path), charset
        except (storage.StorageFailed, storage.BytesMissing):
            yield pk, Outcome.UNKNOWN
        size = sum(len(data) for data, _ in batch.values())
        if len(batch) == FILES_AT_ONCE or size > BYTES_AT_ONCE:
            yield from searched()
            batch.clear()
    yield from searched()
