"""Form fields that several pages use."""

from typing import Any

from django import forms


class MinutesField(forms.FloatField):
    """Shows minutes for a value that is kept in seconds."""

    def prepare_value(self, value: Any) -> Any:
        return f"{value / 60:.10g}" if isinstance(value, int) else value

    def clean(self, value: Any) -> Any:
        minutes = super().clean(value)
        return None if minutes is None else round(minutes * 60)
