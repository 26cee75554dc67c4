"""Serializer fields that take input as people type it."""

from typing import Any

from rest_framework import serializers

LARGEST_ID = 2**63 - 1


class ChoiceField(serializers.ChoiceField):
    """Ignores case and stray spaces, and lists the choices when it refuses."""

    default_error_messages = {"invalid_choice": "Choose from: {choices}."}

    def to_internal_value(self, data: Any) -> Any:
        choice = str(data).strip().lower()
        if choice not in self.choices and (choice or not self.allow_blank):
            self.fail("invalid_choice", choices=", ".join(self.choices))
        return super().to_internal_value(choice)


class IdField(serializers.IntegerField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=0, max_value=LARGEST_ID, **kwargs)


class ModelSerializer(serializers.ModelSerializer[Any]):
    serializer_choice_field = ChoiceField
