"""Which deliveries the list shows. What a page of it costs does not grow with the history."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django import forms
from django.db.models import BigIntegerField, Q, QuerySet
from django.utils.http import urlencode

from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app.history import queries, search
from synapse_app.history.matches import Snippet
from synapse_app.models import Delivery, Reason, Review, Status

PAGE_SIZE = 50
SCAN_LENGTH = 5000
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
    """The filters stopped after SCAN_LENGTH deliveries."""
    snippets: dict[int, Snippet] = field(default_factory=dict)
    still_indexing: bool = False

    @property
    def rows(self) -> list[tuple[Delivery, Snippet | None]]:
        return [(delivery, self.snippets.get(delivery.pk)) for delivery in self.deliveries]


class CodeField(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").strip().lower()


class Filters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=queries.LONGEST)
    status = CodeField(required=False, choices=Status.choices)
    reason = CodeField(required=False, choices=Reason.choices)
    review = CodeField(required=False, choices=Review.Status.choices)
    target = forms.UUIDField(required=False)
    session = forms.UUIDField(required=False)
    batch = forms.IntegerField(required=False, min_value=1, max_value=BigIntegerField.MAX_BIGINT)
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
        if not chosen or "q" in chosen:
            return False
        indexed = ({"status"}, {"status", "reason"}, {"target"}, {"session"}, {"batch"}, {"review"})
        return chosen not in indexed

    @property
    def reads_all_history(self) -> bool:
        return self.scans and bool(self.cleaned_data["before"])

    def matching(self, workspace: Workspace) -> QuerySet[Delivery]:
        """Those of every page."""
        chosen = Delivery.objects.filter(self._columns(), workspace=workspace)
        if not (typed := self.cleaned_data["q"]):
            return chosen
        ids = [each.pk for each in islice(search.among(chosen, workspace, typed), SCAN_LENGTH + 1)]
        if len(ids) > SCAN_LENGTH:
            raise Refusal(
                f"Nothing was done: over {SCAN_LENGTH:,} events match. Narrow the search."
            )
        return chosen.filter(pk__in=ids)

    def page(self, workspace: Workspace) -> Page:
        """The first page is refreshed live, so it scans only the latest deliveries."""
        owned = Delivery.objects.filter(workspace=workspace).order_by("-id")
        before = self.cleaned_data["before"]
        older = owned.filter(pk__lt=before) if before else owned
        chosen = older.filter(self._columns()).select_related("target").only(*SHOWN)
        if self.cleaned_data["q"]:
            return self._searched(chosen, workspace)
        floor = None
        if self.scans and not self.reads_all_history:
            floor = owned.values_list("id", flat=True)[SCAN_LENGTH:].first()
        found = list(chosen.filter(pk__gt=floor or 0)[: PAGE_SIZE + 1])
        if len(found) > PAGE_SIZE:
            return Page(found[:PAGE_SIZE], older=found[PAGE_SIZE - 1].pk)
        return Page(found) if floor is None else Page(found, older=floor + 1, cut_short=True)

    def _searched(self, chosen: QuerySet[Delivery], workspace: Workspace) -> Page:
        typed, before = self.cleaned_data["q"], self.cleaned_data["before"]
        found = islice(search.among(chosen, workspace, typed, before=before), PAGE_SIZE + 1)
        snippets = {each.pk: each.snippet() for each in found}
        ids = [*snippets][:PAGE_SIZE]
        return Page(
            sorted(chosen.filter(pk__in=ids).order_by(), key=lambda delivery: -delivery.pk),
            older=ids[-1] if len(snippets) > PAGE_SIZE else None,
            snippets=snippets,
            still_indexing=search.is_incomplete(workspace),
        )

    def _columns(self) -> Q:
        chosen = self.cleaned_data
        wanted = {name: chosen[name] for name in ("status", "reason", "target", "session", "batch")}
        wanted |= {"profile_id": chosen["profile"].lower(), "review__status": chosen["review"]}
        return Q(**{lookup: value for lookup, value in wanted.items() if value})

    def clean_q(self) -> str:
        try:
            queries.parse(self.cleaned_data["q"])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return str(self.cleaned_data["q"])
