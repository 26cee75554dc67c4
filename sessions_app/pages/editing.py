"""The base of every form that edits something stored, so that an old tab overwrites nothing."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.safestring import SafeString

from agents.text import clip, unix_newlines
from sessions_app.encryption import keyed_digest

LONGEST_QUOTE = 500


class EditForm(forms.BaseForm):
    """Merges what was typed with what has been stored since the page was shown.

    Give it the stored values as `initial` or `instance`, on a POST too. A field that the user left
    alone takes the stored value. One that both sides changed gets an error that quotes the other
    change, and saving again replaces it. `ui/form_errors.html` renders `baseline`.
    """

    has_conflict = False
    is_stored = True
    """False where `initial` only suggests values for something new. Then nothing is merged."""

    @property
    def baseline(self) -> SafeString:
        """A hidden input with a digest of each stored value that this page is based on."""
        digests = QueryDict(mutable=True)
        for field in self._merged_fields():
            digests[field.name] = _digest(field, _stored(field))
        return forms.HiddenInput().render(self.add_prefix("baseline"), digests.urlencode())

    @property
    def changes(self) -> dict[str, Any]:
        """The part of `cleaned_data` that differs from what is stored."""
        return {name: self.cleaned_data[name] for name in self.changed_data}

    @property
    def status(self) -> int:
        """The HTTP status of a page that shows this form."""
        if not self.errors:
            return 200
        return 409 if self.has_conflict else 400

    def full_clean(self) -> None:
        conflicts = self._merge() if self.is_bound and self.is_stored else []
        super().full_clean()
        self.has_conflict = bool(conflicts)
        if conflicts:
            self.add_error(None, "Not saved: this was changed elsewhere while you were editing.")
        for field in conflicts:
            self.add_error(
                field.name,
                f"Meanwhile this became {_quote(field)}. Save again to replace that with yours.",
            )

    def _merged_fields(self) -> list[forms.BoundField]:
        """Hidden fields, and those that carry their own initial value, are the form's affair."""
        return [field for field in self.visible_fields() if not field.field.show_hidden_initial]

    def _merge(self) -> list[forms.BoundField]:
        """Bring the untouched fields up to date, and return those that both sides changed."""
        shown = QueryDict(self.data.get(self.add_prefix("baseline"), ""))
        conflicts = []
        for field in self._merged_fields():
            stored = _digest(field, _stored(field))
            if shown.get(field.name, stored) == stored:
                continue
            typed = _digest(field, field.value())
            omitted = field.field.widget.value_omitted_from_data(self.data, {}, field.html_name)
            if omitted or typed == shown[field.name]:
                assert isinstance(self.data, QueryDict)
                self.data = self.data.copy()
                self.data.setlist(field.html_name, _as_sent(field, _stored(field)))
            elif typed != stored:
                conflicts.append(field)
        return conflicts


def _stored(field: forms.BoundField) -> Any:
    return field.field.prepare_value(field.form.get_initial_for_field(field.field, field.name))


def _as_sent(field: forms.BoundField, value: Any) -> list[str]:
    """What a browser sends for a field that shows this value."""
    widget = field.field.widget
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    if field.widget_type == "select" and value in (None, ""):
        value = next((choice for choice, _ in widget.choices), "")
    shown = value if isinstance(value, str | list) else widget.format_value(value)
    return [str(each) for each in shown] if isinstance(shown, list) else [shown or ""]


def _digest(field: forms.BoundField, value: Any) -> str:
    texts = [unix_newlines(text) for text in _as_sent(field, value)]
    if getattr(field.field, "strip", True):
        texts = [text.strip() for text in texts]
    return keyed_digest("baseline", ascii(sorted(filter(None, texts))))[:12]


def _quote(field: forms.BoundField) -> str:
    texts = _as_sent(field, _stored(field))
    if field.widget_type == "checkbox":
        return "on" if texts else "off"
    choices = getattr(field.field, "choices", [])
    labels = {str(value): str(label).partition("\n")[0] for value, label in choices}
    text = ", ".join(labels.get(text, text) for text in texts)
    return f"“{clip(text, LONGEST_QUOTE)}”" if text else "empty"
