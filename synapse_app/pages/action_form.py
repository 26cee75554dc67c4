"""A form whose page hides the fields that do not apply to the chosen action."""

from collections.abc import Collection
from typing import Any, ClassVar

from django import forms

from sessions_app.pages.editing import EditForm


class ActionForm(EditForm, forms.Form):
    """It saves only what it shows: a hidden field counts as blank, whatever the browser sends."""

    SHOWN_FOR: ClassVar[dict[str, Collection[str]]]
    """For each such field, the actions with which routing.css shows it."""
    BLANKS: ClassVar[dict[str, Any]] = {}
    """What blank is, where it is not an empty text."""

    def is_shown(self, name: str, action: str) -> bool:
        return action in self.SHOWN_FOR[name]

    def clean(self) -> None:
        for name in self.SHOWN_FOR:
            if not self.is_shown(name, self.cleaned_data.get("action", "")):
                self.errors.pop(name, None)
                self.cleaned_data[name] = self.BLANKS.get(name, "")
