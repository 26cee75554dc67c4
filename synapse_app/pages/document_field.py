"""The form field in which an instruction document is edited."""

from typing import Any

from django import forms

from synapse_app.models import Doc


def document_field(doc: Doc, attrs: dict[str, Any], *, help_text: str = "") -> forms.CharField:
    """A document may be emptied, and keeps its indentation."""
    return forms.CharField(
        label=f"{doc.label} instructions",
        help_text=help_text,
        widget=forms.Textarea(attrs),
        required=False,
        strip=False,
    )
