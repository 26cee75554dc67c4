from django.db import models
from django.utils import timezone

from sessions_app.models.sessions import Session
from sessions_app.models.workspaces import Held, Workspace


class File(Held):
    """A file of a session, or of an event. Its bytes are in Django's storage."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="files")
    session = models.ForeignKey(
        Session,
        models.CASCADE,
        null=True,
        related_name="own_files",
        help_text="The session that it is deleted with. An event's file has none.",
    )
    offered_in = models.ManyToManyField(
        Session, related_name="files", help_text="The sessions whose agent may read it."
    )
    name = models.TextField()
    media_type = models.CharField(max_length=100, help_text="As its content shows.")
    charset = models.CharField(max_length=40, blank=True, help_text="As its sender named it.")
    size = models.PositiveBigIntegerField(help_text="In bytes.")
    path = models.CharField(
        max_length=100, blank=True, db_index=True, help_text="Empty if its bytes are not kept."
    )
    sources = models.JSONField(default=list, help_text="Whose words it holds.")
    transcript = models.TextField(blank=True, help_text="What a speech model heard in it.")
    transcription_usage = models.JSONField(null=True, help_text="Model, tokens, cost and seconds.")
    problem = models.TextField(blank=True, help_text="Why it could not be kept, read or heard.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/files/{self.pk}")

    @property
    def is_kept(self) -> bool:
        return bool(self.path)


class LooseFile(models.Model):
    """Bytes in the storage that may have no row. They go if they have none by `due_at`."""

    path = models.CharField(max_length=100)
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.path
