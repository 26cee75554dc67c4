from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import RESPONDER, Collection, routes, summaries
from sessions_app.errors import Refusal
from sessions_app.memory import notes
from sessions_app.models import Note


class NoteSerializer(ModelSerializer):
    session_id = serializers.UUIDField(
        read_only=True, allow_null=True, help_text="Where the agent wrote it."
    )
    accepted = serializers.BooleanField(required=False, help_text="Runs read it only once it is.")
    origin = ChoiceField(
        Note.Origin.values, required=False, help_text="It is set when the note is added."
    )

    class Meta:
        model = Note
        read_only_fields = ["by_agent", "created_at", "updated_at"]
        fields = ["id", "text", "origin", "accepted", "session_id", *read_only_fields]


@extend_schema(tags=["notes"])
@summaries("a note", "notes")
class Notes(Collection[Note]):
    """Short lasting facts that every run reads."""

    open_to = dict.fromkeys(["create", "partial_update", "destroy", "undo"], RESPONDER)
    serializer_class = NoteSerializer

    def get_queryset(self) -> QuerySet[Note]:
        return notes.of(self.workspace)

    @transaction.atomic
    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        fields = dict(serializer.validated_data)
        accepted = fields.pop("accepted", None)
        serializer.instance = notes.update(
            note=notes.add(workspace=self.workspace, by=self.user, **fields),
            accepted=accepted,
            by=self.user,
        )

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        note, fields = self.get_object(), dict(serializer.validated_data)
        if fields.pop("origin", note.origin) != note.origin:
            raise Refusal("A note's origin cannot be changed.", field="origin")
        serializer.instance = notes.update(note=note, by=self.user, **fields)

    def perform_destroy(self, instance: Note) -> None:
        notes.delete(note=instance)

    @extend_schema(summary="Undo a note's deletion, or else its last edit", request=None)
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, pk: str) -> Response:
        note = get_object_or_404(Note.objects.of(self.workspace), pk=pk)
        return Response(NoteSerializer(notes.undo(note=note)).data)


urlpatterns = routes("notes", Notes, "api-notes")
