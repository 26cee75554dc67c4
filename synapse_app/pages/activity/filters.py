"""Which deliveries the list shows. What a page of it costs does not grow with the history."""

import re
from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import BigIntegerField, Q, QuerySet
from django.utils.http import urlencode

from sessions_app.models import Workspace
from synapse_app.history import search, words
from synapse_app.models import Delivery, Reason, Status

PAGE_SIZE = 50
SCAN_LENGTH = 5000
SEARCHED = ("event_type", "event_id", "understood", "task", "session_key", "rule", "detail")
SHOWN = (
    *("created_at", "event_type", "event_id", "status", "reason", "rule", "understood", "task"),
    *("profile_id", "session_key", "natural_key", "title", "target__token_ref", "target__scheme"),
)


@dataclass(frozen=True)
class Page:
    deliveries: list[Delivery]
    older: int | None = None
    """The cursor of the next page, if there may be one."""
    cut_short: bool = False
    """The search stopped after SCAN_LENGTH deliveries."""


class CodeField(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").strip().lower()


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=500)
    status = CodeField(required=False, choices=Status.choices)
    reason = CodeField(required=False, choices=Reason.choices)
    target = forms.UUIDField(required=False)
    session = forms.UUIDField(required=False)
    profile = forms.CharField(required=False, max_length=100)
    before = forms.IntegerField(required=False, min_value=1, max_value=BigIntegerField.MAX_BIGINT)

    @property
    def narrows(self) -> bool:
        return any(self.cleaned_data.values())

    @property
    def query(self) -> str:
        """The query string that leads back to this list, with its "?", or else nothing."""
        self.is_valid()
        chosen = urlencode({name: value for name, value in self.cleaned_data.items() if value})
        return f"?{chosen}" if chosen else ""

    @property
    def scans(self) -> bool:
        """Does it ask for something that no index gives in order?"""
        chosen = {name for name, value in self.cleaned_data.items() if value} - {"before"}
        return chosen not in (set(), {"status"}, {"status", "reason"}, {"target"}, {"session"})

    @property
    def reads_all_history(self) -> bool:
        return self.scans and bool(self.cleaned_data["before"])

    def matching(self, workspace: Workspace) -> QuerySet[Delivery]:
        """Those of every page."""
        chosen = Delivery.objects.filter(self._columns(), workspace=workspace)
        return chosen.filter(self._words() | self._indexed(chosen, workspace, most=SCAN_LENGTH))

    def page(self, workspace: Workspace) -> Page:
        """The first page is refreshed live, so it scans only the latest deliveries."""
        owned = Delivery.objects.filter(workspace=workspace).order_by("-id")
        before = self.cleaned_data["before"]
        older = owned.filter(pk__lt=before) if before else owned
        chosen = older.filter(self._columns()).select_related("target").only(*SHOWN)
        indexed = self._indexed(chosen, workspace, most=PAGE_SIZE + 1, before=before)
        floor = None
        if self.scans and not self.reads_all_history:
            floor = owned.values_list("id", flat=True)[SCAN_LENGTH:].first()
        scanned = chosen.filter(self._words(), pk__gt=floor or 0)[: PAGE_SIZE + 1]
        by_words = chosen.filter(indexed) if indexed else []
        found = sorted({*scanned, *by_words}, key=lambda delivery: -delivery.pk)
        if len(found) > PAGE_SIZE:
            return Page(found[:PAGE_SIZE], older=found[PAGE_SIZE - 1].pk)
        if floor is None:
            return Page(found)
        # A whole event id has an index, and is found however old it is.
        named = chosen.filter(event_id_digest=Delivery.digest_of(self.cleaned_data["q"]))
        found += [old for old in named.order_by()[:PAGE_SIZE] if old not in found]
        return Page(found, older=floor + 1, cut_short=True)

    def _columns(self) -> Q:
        chosen = self.cleaned_data
        wanted = {name: chosen[name] for name in ("status", "reason", "target", "session")}
        wanted |= {"profile_id": chosen["profile"].lower()}
        return Q(**{lookup: value for lookup, value in wanted.items() if value})

    def clean_q(self) -> str:
        if len(words.to_find(self.cleaned_data["q"])) > search.MOST_WORDS:
            raise forms.ValidationError(f"A search has at most {search.MOST_WORDS} words.")
        return str(self.cleaned_data["q"])

    def _indexed(self, chosen: QuerySet[Delivery], workspace: Workspace, **limits: Any) -> Q:
        """Whole words, anywhere in the event, however old."""
        query = self.cleaned_data["q"]
        return Q(pk__in=search.among(chosen, workspace, query, **limits)) if query else Q()

    def _words(self) -> Q:
        """Parts of words too, in the receipt."""
        every = Q()
        for word in set(self.cleaned_data["q"].split()):
            # SQLite's LIKE ignores the case of ASCII letters only.
            lookup, value = ("icontains", word) if word.isascii() else ("iregex", re.escape(word))
            every &= Q(*((f"{name}__{lookup}", value) for name in SEARCHED), _connector=Q.OR)
        return every
