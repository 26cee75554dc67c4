"""Makes the admin's forms and delete pages doors onto the functions that every other door uses."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from sessions_app.admin.access import operator
from sessions_app.errors import Refusal
from sessions_app.notifications import inbox


class RefusableForm(forms.ModelForm[Any]):
    refusal: Refusal | None = None

    def clean(self) -> dict[str, Any] | None:
        if self.refusal:
            self.show(self.refusal)
        return super().clean()

    def show(self, refusal: Refusal) -> None:
        self.add_error(refusal.field if refusal.field in self.fields else None, str(refusal))


class ShowsRefusals(admin.ModelAdmin[Any]):
    """A Refusal from `save_model` undoes the save, and comes back on the form as it was typed."""

    form = RefusableForm

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            request.META["navi.refusal"] = refusal
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)  # a new class at each call
        form.refusal = request.META.get("navi.refusal")
        return form


class DeletesOneByOne(admin.ModelAdmin[Any]):
    """The list's action deletes each row as that row's own page would."""

    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)


class DeletesProperly(DeletesOneByOne):
    """Deletes through `remove`."""

    consequence: str

    @abstractmethod
    def remove(self, obj: Any) -> None: ...

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django would list every dependent row, and refuse because most of them are read-only.
        lines = [f"{obj}: {self.consequence}" for obj in objs]
        return lines, {self.opts.verbose_name_plural: len(lines)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        # After the admin's own transaction, which must not span locks or a call to another server.
        transaction.on_commit(partial(self.remove, obj))


def tell_owner(request: HttpRequest, *, owner_id: int, deed: str, link: str = "") -> None:
    """A shared workspace is always told, since the editor's role there may not allow the deed."""
    editor = operator(request)
    if editor.workspace.pk != owner_id:
        inbox.create(workspace_id=owner_id, message=f"{editor} {deed}.", link=link)
